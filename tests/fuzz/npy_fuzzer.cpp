#include "files/npy.hpp"
#include "row_oracle.hpp"

namespace denserun::fuzzing {
namespace {

std::string in_c_order(std::string_view data, const Shape& shape, std::size_t element_size,
                       std::size_t tile_bytes) {
  const MemoryFile memory(data);
  InputFile file(memory.path());
  std::string bytes(data.size(), '\0');
  cli::FortranOrder(file, shape, element_size, tile_bytes).read(bytes);
  return bytes;
}

/// `file` is at the end of the magic of `bytes`.
void check_npy(std::string_view bytes, InputFile& file) {
  std::optional<cli::NpyHeader> header = unless_refused([&] { return cli::read_npy_header(file); });
  if (!header) return;
  const bool has_width = !header->shape.empty() && header->shape.back() > 0;
  const TensorSpec spec{"x", ElementType::kFloat32, {has_width ? header->shape.back() : 1}};
  const std::optional<Floats> values = read_all(bytes, spec, {}, 3);
  if (!values) return;

  std::string data(bytes.substr(file.position()));
  if (header->fortran_order && has_width && !data.empty()) {
    const std::size_t element_size = data.size() / values->size();
    data = in_c_order(data, header->shape, element_size, element_size * (1 + bytes.size() % 7));
  }
  header->fortran_order = false;
  expect(same(values, read_all(cli::format_npy_header(*header) + data, spec, {}, 1000)),
         "the memory order, the tile and the step change nothing");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const MemoryFile memory(as_text(data, size));
  InputFile file(memory.path());
  if (file.read_up_to(cli::kNpyMagic.size()) == cli::kNpyMagic)
    check_npy(as_text(data, size), file);
  return 0;
}

}  // namespace denserun::fuzzing
