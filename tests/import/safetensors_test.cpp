#include "testing/checks.hpp"
#include "testing/networks.hpp"
#include "testing/onnx_checks.hpp"

namespace denserun::testing {
namespace {

std::string with_header(const std::string& header, const std::string& data) {
  const std::uint64_t size = header.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data;
}

class StateDict {
 public:
  template <class Stored = float>
  StateDict& add(const std::string& name, const std::string& shape,
                 const std::vector<Stored>& values, const std::string& type = "F32") {
    const std::size_t start = data_.size();
    data_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Stored));
    header_ += cat(',', quote(name), R"(:{"dtype":)", quote(type), R"(,"shape":[)", shape,
                   R"(],"data_offsets":[)", start, ',', data_.size(), "]}");
    return *this;
  }

  [[nodiscard]] std::string bytes() const { return with_header(header_ + "}  ", data_); }

 private:
  std::string header_ = R"({"__metadata__":{"format":"pt"})";
  std::string data_;
};

Model load_state(const std::string& bytes, std::vector<std::string> activations) {
  return Model::from_bytes(bytes.data(), bytes.size(), {{}, std::move(activations)});
}

TEST_CASE("layers follow in natural order, which a note gives") {
  const StateDict state = StateDict()
                              .add("net.10.weight", "1,1", {3})
                              .add("net.2.weight", "1,2", {1, 10})
                              .add("net.2.bias", "1", {-50})
                              .add("net.9.weight", "1,1", {-1});
  const Model model = load_state(state.bytes(), {"none", "relu", "none"});
  CHECK(model.notes().at(0) ==
        R"(layer order: "net.2" (2 -> 1), "net.9" (1 -> 1), "net.10" (1 -> 1))");
  check_output(model, {1, 2, 1, 20}, {87, 0});
}

TEST_CASE("layers with names of their own go by their widths, or in the order that is given") {
  const auto state = [](const char* first_shape, const Floats& first) {
    return StateDict()
        .add("hidden.weight", "1,1", {-1})
        .add("input_layer.weight", first_shape, first)
        .add("output_layer.weight", "2,1", {1, 3})
        .bytes();
  };
  const std::vector<std::string> activations{"relu", "none", "none"};
  check_output(load_state(state("1,3", {1, 1, 1}), activations), {1, 2, 3}, {-6, -18});

  const std::string doubtful = state("1,1", {2});
  check_error(ErrorCode::kInvalidArgument, "--layers", [&] { load_state(doubtful, activations); });
  const LoadOptions options{.activations = activations,
                            .layers = {"input_layer", "hidden", "output_layer"}};
  check_output(Model::from_bytes(doubtful.data(), doubtful.size(), options), {1}, {-2, -6});
}

TEST_CASE("weights may be F16, BF16 or F64") {
  using Bits = std::uint16_t;
  const auto check = [](const StateDict& state) {
    check_output(load_state(state.bytes(), {"none"}), {1, 10}, {-18.5F});
  };
  check(StateDict().add<Bits>("weight", "1,2", {0x3E00, 0xC000}, "F16"));
  check(StateDict().add<Bits>("weight", "1,2", {0x3FC0, 0xC000}, "BF16"));
  check(StateDict().add<double>("weight", "1,2", {1.5, -2}, "F64"));
}

TEST_CASE("activations are named as PyTorch names them, one for each layer") {
  const std::string same = StateDict().add("fc.weight", "2,2", {1, 0, 0, 1}).bytes();
  check_output(load_state(same, {"selu"}), {-1, 2}, {-1.1113307F, 2.1014020F});
  check_output(load_state(same, {"gelu"}), {-1, 0}, {-0.1586553F, 0});
  check_output(load_state(same, {"softmax"}), {1, 1}, {0.5F, 0.5F});
  check_error(ErrorCode::kInvalidArgument, "0 given for 1 layer, \"fc\" (2 -> 2)",
              [&] { load_state(same, {}); });
  check_error(ErrorCode::kInvalidArgument, "no activation \"rlu\", only none, relu",
              [&] { load_state(same, {"rlu"}); });
}

TEST_CASE("a state dict that is more than a chain of linear layers is refused") {
  const auto refuses = [](const StateDict& state, std::string_view part) {
    check_error(ErrorCode::kUnsupportedModel, part, [&] { load_state(state.bytes(), {"none"}); });
  };
  const StateDict one = StateDict().add("a.weight", "1,2", {1, 2});
  refuses(StateDict(one).add("norm.weight", "1", {1}).add("norm.bias", "1", {1}),
          R"(not "norm.bias", "norm.weight")");
  refuses(StateDict(one).add("b.weight", "1,2", {1, 2}), "do not form a chain");
  refuses(StateDict().add<char>("a.weight", "1,1", {1}, "I8"), "its dtype is \"I8\"");
}

TEST_CASE("no size in a safetensors file is trusted") {
  const auto refuses = [](const std::string& bytes, std::string_view part) {
    check_error(ErrorCode::kBadModel, part, [&] { load_state(bytes, {"none"}); });
  };
  const std::string whole = StateDict().add("a.weight", "1,2", {1, 2}).bytes();
  for (std::size_t size = 9; size < whole.size(); ++size)
    refuses(whole.substr(0, size), "cut short");
  refuses(StateDict().add("a.weight", "9,2", {1, 2}).bytes(), "its shape needs 72");
  refuses(StateDict().add("a.weight", "4611686018427387904,2", {1, 2}).bytes(), "impossibly large");
  refuses(StateDict().add("a.weight", "-1,2", {1, 2}).bytes(), "whole numbers");
  refuses(StateDict().add("a.weight", "1,2", {1, 2}).add("a.bias", "2", {1, 2}).bytes(),
          "its bias does not fit");
  refuses(with_header("{" + std::string(9, ' '), ""), "not a JSON object");
  refuses(with_header(R"({"a":)" + std::string(20000, '[') + std::string(20000, ']') + '}', ""),
          "no dtype");
}

}  // namespace
}  // namespace denserun::testing
