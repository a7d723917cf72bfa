// ONNX's own conformance data, as Debian's libonnx-testdata installs it. Every case is tried, and
// must be refused or else give the stored outputs on both processors.

#include <cmath>
#include <filesystem>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "api/internals.hpp"
#include "denserun/runtime.hpp"
#include "import/onnx_constant.hpp"
#include "import/onnx_operators.hpp"
#include "support/axes.hpp"
#include "support/file.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"
#include "testing/networks.hpp"

namespace denserun::testing {
namespace {

namespace fs = std::filesystem;

std::string field_of(int number, const std::string& message) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_message(number, message);
  return bytes;
}

/// Appended to an ONNX file, this gives its graph one more initializer.
std::string as_initializer(const std::string& tensor) { return field_of(7, field_of(5, tensor)); }

std::vector<std::string> stored_tensors(const fs::path& folder, std::string_view stem) {
  std::vector<std::string> tensors;
  const auto next = [&] {
    return folder / "test_data_set_0" / cat(stem, '_', tensors.size(), ".pb");
  };
  while (is_there(next())) tensors.push_back(contents_of(next()));
  return tensors;
}

struct StoredTensor {
  explicit StoredTensor(const std::string& bytes) {
    const std::string file = as_initializer(bytes);
    onnx::TensorProto stored = onnx::parse_model(file).initializers.at(0);
    // NumPy had no bfloat16, so the cases store its bits as uint16.
    if (stored.type == onnx::DataType::kUint16) stored.type = onnx::DataType::kBfloat16;
    onnx::TensorGraph graph({});
    values = *to_floats(graph, decode_constant(stored, std::nullopt)).reals();
    // Rounding to 16 bits is not imitated.
    if (stored.type == onnx::DataType::kFloat16 || stored.type == onnx::DataType::kBfloat16)
      tolerance = 1e-2F;
  }

  [[nodiscard]] StoredTensor rows_first(const TensorSpec& spec) const {
    const std::size_t outer = axes::product(std::span(spec.row_shape).first(spec.source_row_axis));
    const std::size_t inner = spec.width() / outer;
    const std::size_t rows = values.size() / spec.width();
    StoredTensor moved = *this;
    for (std::size_t i = 0; i < values.size() && outer > 1; ++i)
      moved.values[(i / inner % rows * outer + i / inner / rows) * inner + i % inner] = values[i];
    return moved;
  }

  /// A constant output comes once for each row.
  [[nodiscard]] bool matches(const auto& got, bool repeated) const {
    if (repeated ? got.size() % values.size() != 0 : got.size() != values.size()) return false;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const auto is = static_cast<float>(got[i]);
      const float wanted = values[i % values.size()];
      const bool close =
          std::isfinite(wanted) && std::abs(is - wanted) <= tolerance * (1 + std::abs(wanted));
      if (!close && is != wanted && !(std::isnan(is) && std::isnan(wanted))) return false;
    }
    return true;
  }

  Floats values;
  float tolerance = 1e-4F;
};

class Conformance {
 public:
  /// The cases give weights and shapes as inputs, so all inputs but the first are also tried as
  /// constants. Returns whether either way loaded.
  bool check(const fs::path& folder) {
    const std::vector<std::string> inputs = stored_tensors(folder, "input");
    std::string file = contents_of(folder / "model.onnx");
    const bool loaded = check(file, inputs, folder);
    if (inputs.size() < 2) return loaded;
    for (std::size_t i = 1; i < inputs.size(); ++i) file += as_initializer(inputs[i]);
    return check(file, inputs, folder) || loaded;
  }

 private:
  bool check(const std::string& file, const std::vector<std::string>& inputs,
             const fs::path& folder) {
    std::optional<Model> model;
    try {
      model = Model::from_bytes(file.data(), file.size());
    } catch (const Error&) {
      return false;
    }
    const Graph& graph = Internals::loaded_form(*model)->graph;
    std::size_t count = 0;
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      count =
          std::max(count, StoredTensor(inputs.at(i)).values.size() / model->inputs()[i].width());
    }
    Rows blank(graph, count);
    for (std::size_t i = 0; i < blank.inputs.size(); ++i) {
      const Floats values = StoredTensor(inputs.at(i)).rows_first(model->inputs()[i]).values;
      // An input that declares one row, where another declares more, stands for every row.
      for (std::size_t at = 0; at < blank.inputs[i].size(); ++at)
        blank.inputs[i][at] = values.at(at % values.size());
    }
    for (const Runtime* runtime : {&cpu_, &gpu_}) {
      Rows rows = blank;
      runtime->open(*model).run(rows.input_views(), rows.output_views());
      compare(rows, folder);
    }
    return true;
  }

  static void compare(const Rows& rows, const fs::path& folder) {
    const std::vector<std::string> outputs = stored_tensors(folder, "output");
    REQUIRE(outputs.size() == rows.floats.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const TensorSpec& spec = rows.graph.outputs()[i].spec;
      const StoredTensor wanted = StoredTensor(outputs[i]).rows_first(spec);
      const bool right = spec.type != ElementType::kInt64
                             ? wanted.matches(rows.floats[i], spec.is_constant)
                             : wanted.matches(rows.integers[i], spec.is_constant);
      CHECK_MESSAGE(right, folder.string(), ", output ", i);
    }
  }

  Runtime cpu_{Policy().set("gpu.mode=off")};
  Runtime gpu_{Policy().set("gpu.mode=require").set("gpu.isolation=thread")};
};

TEST_CASE("ONNX's conformance cases are refused or right") {
  const fs::path data = DENSERUN_ONNX_TEST_DATA;
  Conformance conformance;
  const std::string listed = contents_of(source_path("tests/import/conformance_cases.txt"));
  std::ptrdiff_t passed = 0;
  for (const char* suite : {"node", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& folder : list_folder(data / suite)) {
      const std::string name = cat(suite, '/', folder.filename().string());
      INFO(name);
      const bool loads = conformance.check(folder);
      CHECK_MESSAGE(loads == contains(listed, cat('\n', name, '\n')), "see conformance_cases.txt");
      passed += loads ? 1 : 0;
    }
  }
  CHECK(passed == std::ranges::count(listed, '\n') - 1);
  check_mentions(contents_of(source_path("docs/onnx.md")), cat(' ', passed, ' '));
}

TEST_CASE("the manual lists exactly the supported operators") {
  const std::string manual = contents_of(source_path("docs/onnx.md"));
  const std::size_t start = manual.find("| Operators |");
  std::set<std::string> listed;
  std::string_view table =
      std::string_view(manual).substr(start, manual.find("\n\n", start) - start);
  for (int heading = 0; heading < 2; ++heading) take_until(table, '\n');
  while (!table.empty()) {
    std::string_view row = take_until(table, '\n').substr(1);
    for (std::string_view names = take_until(row, '|'); !names.empty();)
      listed.emplace(trim(take_until(names, ',')));
  }
  std::set<std::string> supported;
  for (const auto family :
       {onnx::classical_operators(), onnx::encoder_operators(), onnx::microsoft_operators()}) {
    for (const onnx::Translator& each : family) supported.emplace(each.op_type);
  }
  for (const auto family : onnx::standard_operators()) {
    for (const onnx::Translator& each : family) supported.emplace(each.op_type);
  }
  CHECK(join(listed, " ") == join(supported, " "));
}

}  // namespace
}  // namespace denserun::testing
