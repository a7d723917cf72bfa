#include <algorithm>
#include <numeric>

#include "cli/arrays.hpp"
#include "files/fortran_order.hpp"

namespace denserun::testing {
namespace {

using namespace std::string_literals;

/// `code` is a dtype without its byte order.
template <class Stored>
void check_dtype(const char* code, const std::vector<Stored>& stored, const Floats& wanted) {
  INFO(std::string(code));
  std::string data = bytes_of(stored);
  CHECK(read_rows(npy_file({cat('<', code), false, {stored.size()}}, data), {}).values == wanted);
  for (auto value = data.begin(); value != data.end(); value += sizeof(Stored)) {
    std::reverse(value, value + sizeof(Stored));
  }
  CHECK(read_rows(npy_file({cat('>', code), false, {stored.size()}}, data), {}).values == wanted);
}

std::string with_dictionary(const std::string& text, const std::string& data = "") {
  return cat(cli::kNpyMagic, '\1', '\0', static_cast<char>(text.size()), '\0', text, data);
}

/// From a file and from a pipe, with rows of two.
void check_npy_refused(const std::string& bytes, std::string_view part) {
  check_error(ErrorCode::kInvalidArgument, part, [&] { read_rows(bytes, {2}); });
  check_error(ErrorCode::kInvalidArgument, part, [&] { read_rows(pipe_holding(bytes), {2}); });
}

/// An array in Fortran order whose every element is its own index in C order.
Floats numbered_in_fortran_order(const Shape& shape) {
  Floats elements{0};
  std::size_t stride = cli::product(shape);
  for (const std::size_t axis : shape) {
    stride /= axis;
    const Floats inner = std::exchange(elements, {});
    for (std::size_t i = 0; i < axis; ++i) {
      for (const float element : inner)
        elements.push_back(element + static_cast<float>(i * stride));
    }
  }
  return elements;
}

TEST_CASE("every real dtype, in both byte orders") {
  check_dtype<std::uint8_t>("b1", {0, 1, 255}, {0, 1, 1});
  check_dtype<std::int8_t>("i1", {-128, 5}, {-128, 5});
  check_dtype<std::int16_t>("i2", {-1, 256}, {-1, 256});
  check_dtype<std::int32_t>("i4", {-70000, 1}, {-70000, 1});
  check_dtype<std::int64_t>("i8", {-(1LL << 40), 1}, {-0x1p40F, 1});
  check_dtype<std::uint8_t>("u1", {255}, {255});
  check_dtype<std::uint16_t>("u2", {65534}, {65534});
  check_dtype<std::uint32_t>("u4", {1U << 31}, {0x1p31F});
  check_dtype<std::uint64_t>("u8", {1ULL << 63}, {0x1p63F});
  check_dtype<std::uint16_t>("f2", {0x3E00, 0xFC00, 1}, {1.5, -kInfinity, 0x1p-24F});
  check_dtype<float>("f4", {0.1F, kInfinity}, {0.1F, kInfinity});
  check_dtype<double>("f8", {0.1, 1e-300}, {0.1F, 0});
  check_dtype<long double>("f16", {0.1L, -3}, {0.1F, -3});
}

TEST_CASE("Fortran order, from a file and from a pipe") {
  const std::string bytes = npy_file({"|u1", true, {3, 2}}, "\1\3\5\2\4\6");
  CHECK(read_rows(bytes, {2}).values == Floats{1, 2, 3, 4, 5, 6});
  CHECK(read_rows(pipe_holding(bytes), {2}).values == Floats{1, 2, 3, 4, 5, 6});
}

TEST_CASE("Fortran order, wherever the tiles split the array") {
  const TempFolder folder;
  for (const Shape& shape : {Shape{7, 5}, {3, 1, 4, 5}, {2, 1500, 2}, {1100, 2, 3}}) {
    const std::string path = folder.write("data", bytes_of(numbered_in_fortran_order(shape)));
    Floats wanted(cli::product(shape));
    std::iota(wanted.begin(), wanted.end(), 0.0F);
    for (const std::size_t tile_bytes : {4, 12, 44, 200, 1 << 20}) {
      InputFile file(path);
      std::string bytes(wanted.size() * sizeof(float), '\0');
      cli::FortranOrder(file, shape, sizeof(float), tile_bytes).read(bytes);
      CHECK_MESSAGE((bytes == bytes_of(wanted)), cli::describe(shape), " by ", tile_bytes);
    }
  }
}

TEST_CASE("a header as other writers spell it") {
  const std::string bytes =
      with_dictionary(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "\1\2");
  CHECK(read_rows(bytes, {2}).values == Floats{1, 2});
}

TEST_CASE("nothing in a header is trusted") {
  for (const bool fortran : {false, true}) {
    const auto with_shape = [&](const Shape& shape, const char* data) {
      return npy_file({"|u1", fortran, shape}, data);
    };
    check_npy_refused(with_shape({2, 3}, "123456"),
                      "shape (2, 3), but its rows have the shape (2,)");
    check_npy_refused(with_shape({2, 2}, "123"), "needs 1 more byte");
    check_npy_refused(with_shape({1, 2}, "123"), "more data after");
    check_npy_refused(with_shape({99999999999999, 2}, ""), "cut short");
    check_npy_refused(with_shape({9999999999999999999U, 2}, ""), "impossible");
    check_npy_refused(with_shape({0, 1UL << 40, 1UL << 40, 2}, ""), "impossible");
    check_npy_refused(with_shape(Shape(65, 1), ""), "more axes than the limit of 64");
  }
  check_npy_refused(npy_file({"<c8", false, {2}}, ""), "dtype \"<c8\" is not one of real numbers");
  check_npy_refused(with_dictionary("{'descr': [('a', '<f4')]}"), "a record");
  check_npy_refused(with_dictionary("{'descr': '<f4', 'shape': (1, x)}"), "header is damaged");
  check_npy_refused(with_dictionary("{'descr': '<f4', 'shape': (2,)}"), "header is damaged");
  check_npy_refused(cat(cli::kNpyMagic, "\2\0\xFF\xFF\xFF\xFF"s), "longer than the limit");
  check_npy_refused(cat(cli::kNpyMagic, "\1\0\x40\0{"s), "cut short in its .npy header");
}

}  // namespace
}  // namespace denserun::testing
