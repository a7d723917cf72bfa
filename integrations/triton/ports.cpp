#include "ports.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "calls.hpp"
#include "common/protocol_names.hpp"
#include "support/axes.hpp"
#include "support/elements.hpp"

namespace denserun::triton {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kAnySize = -1;

template <class... Pieces>
[[noreturn]] void misfit(const Pieces&... complaint) {
  reject("config.pbtxt: ", complaint...);
}

Json from_batcher(const Json& configuration, const char* list) {
  return configuration.value("sequence_batching", Json::object()).value(list, Json::array());
}

std::string describe(const Dims& dims) { return cat('[', join(dims, ", "), ']'); }

/// A row may be written in full, flat, or without its axes of size one.
std::array<Shape, 3> forms_of(const Shape& row_shape) {
  Shape squeezed = row_shape;
  std::erase(squeezed, 1);
  return {row_shape, {axes::product(row_shape)}, squeezed};
}

bool agree(std::span<const std::int64_t> dims, const Shape& shape, bool allows_any) {
  return std::ranges::equal(dims, shape, [&](std::int64_t dim, std::size_t size) {
    return dim == kAnySize ? allows_any : std::cmp_equal(dim, size);
  });
}

/// Reads each `dims` as one of the two orders of axes, and holds them all to the same one.
class OrderFinder {
 public:
  explicit OrderFinder(bool is_batched) : is_batched_(is_batched) {}

  void add(const Dims& dims, const TensorSpec& spec) {
    // A -1 is for an axis of a row only if it cannot be for the rows.
    for (const bool allows_any : {false, true}) {
      const bool is_first = has_rows_first(dims, spec, allows_any);
      const bool is_source = has_rows_later(dims, spec, allows_any);
      if (!is_first && !is_source) continue;
      if (is_first && is_source && orders_differ(spec))
        misfit(describe(dims), " does not show which axis of ", quote(spec.name),
               " counts its rows; write -1 for that axis, and for no other");
      if (is_first != is_source && spec.source_row_axis > 0)
        (is_first ? first_ : source_) = spec.name;
      return;
    }
    misfit(quote(spec.name), " has the shape ", describe(dims),
           is_batched_ ? " with its batch" : "", ", but the model has ",
           axes::describe_rows(spec.row_shape, is_batched_ ? 0 : spec.source_row_axis));
  }

  [[nodiscard]] AxisOrder order() const {
    if (!first_.empty() && !source_.empty())
      misfit(quote(first_), " has its rows first, but ", quote(source_),
             " has them where the model's source does; give both the same order");
    return source_.empty() ? AxisOrder::kRowsFirst : AxisOrder::kSource;
  }

 private:
  [[nodiscard]] bool has_rows_first(const Dims& dims, const TensorSpec& spec,
                                    bool allows_any) const {
    if (allows_any && spec.source_row_axis > 0 && !dims.empty() && dims[0] != kAnySize)
      return false;
    return std::ranges::any_of(forms_of(spec.row_shape), [&](const Shape& form) {
      const std::size_t batch_axes = is_batched_ ? 1 : 0;
      // A row of one value may lack its axis only in a plain list.
      if (form.empty() && !spec.row_shape.empty() && dims.size() > 1) return false;
      return dims.size() >= form.size() + batch_axes &&
             agree(std::span(dims).last(form.size()), form, allows_any);
    });
  }

  [[nodiscard]] bool has_rows_later(Dims dims, const TensorSpec& spec, bool allows_any) const {
    if (is_batched_ || spec.source_row_axis == 0 || dims.size() <= spec.source_row_axis)
      return false;
    if (allows_any && dims[spec.source_row_axis] != kAnySize) return false;
    dims.erase(dims.begin() + static_cast<std::ptrdiff_t>(spec.source_row_axis));
    return agree(dims, spec.row_shape, allows_any);
  }

  bool is_batched_;
  std::string first_;  // A port that has each order.
  std::string source_;
};

Port read_port(const Json& declared, const std::string& name, bool is_batched) {
  const std::string type_name = declared.at("data_type");
  const std::optional<ElementType> type = find_datatype(type_name.substr(type_name.find('_') + 1));
  if (!type) misfit(quote(name), " must have a type of numbers, and not ", type_name);
  Dims dims = declared.contains("reshape") ? declared["reshape"].at("shape") : declared.at("dims");
  if (is_batched) dims.insert(dims.begin(), kAnySize);
  return {*type, std::move(dims)};
}

/// In the form of an entry of `input`.
Json control_as_input(const Json& input) {
  const Json& control = input.at("control").at(0);
  const auto has = [&](const char* key) { return !control.value(key, Json::array()).empty(); };
  return {{"dims", {1}},
          {"data_type", has("int32_false_true")  ? "TYPE_INT32"
                        : has("fp32_false_true") ? "TYPE_FP32"
                        : has("bool_false_true") ? "TYPE_BOOL"
                                                 : control.at("data_type")}};
}

/// By name. A control that the model does not read is left out.
std::map<std::string, Json> declared_inputs(const Json& configuration, const Model& model) {
  std::map<std::string, Json> inputs;
  for (const Json& input : configuration.at("input")) inputs[input.at("name")] = input;
  for (const Json& state : from_batcher(configuration, "state"))
    inputs[state.at("input_name")] = state;
  for (const Json& input : from_batcher(configuration, "control_input")) {
    if (std::ranges::count(model.inputs(), input.at("name").get<std::string>(), &TensorSpec::name) >
        0)
      inputs[input.at("name")] = control_as_input(input);
  }
  return inputs;
}

void require_sound_states(const Json& configuration, const std::map<std::string, Json>& inputs) {
  const bool sees_starts =
      std::ranges::any_of(from_batcher(configuration, "control_input"), [&](const Json& input) {
        return inputs.contains(input.at("name")) &&
               input.at("control").at(0).value("kind", "") == "CONTROL_SEQUENCE_START";
      });
  std::map<std::string, std::string> output_of;
  for (const Json& state : from_batcher(configuration, "state")) {
    const std::string name = state.at("input_name");
    output_of[name] = state.at("output_name");
    if (!sees_starts && state.value("initial_state", Json::array()).empty())
      misfit("state ", quote(name),
             " would start as whatever is in memory; give it an initial_state");
  }
  // Triton pairs the inputs with the outputs in the order of their names, whatever it is told.
  const auto crossed = std::ranges::adjacent_find(
      output_of, [](const auto& left, const auto& right) { return left.second > right.second; });
  if (crossed != output_of.end())
    misfit("Triton would mix up the states ", quote(crossed->first), " and ",
           quote(std::next(crossed)->first),
           "; rename them in the model, so that their outputs' names sort as theirs do");
}

}  // namespace

Ports::Ports(const Json& configuration, const Model& model)
    : inputs_(model.inputs().size()), outputs_(model.outputs().size()) {
  const bool is_batched = configuration.at("max_batch_size") > 0;
  OrderFinder finder(is_batched);
  const std::map<std::string, Json> inputs = declared_inputs(configuration, model);
  for (const auto& [name, declared] : inputs) {
    const std::size_t index = find_port(model.inputs(), name, "input");
    inputs_[index] = read_port(declared, name, is_batched);
    finder.add(inputs_[index].dims, model.inputs()[index]);
  }
  for (const TensorSpec& spec : model.inputs()) {
    if (!inputs.contains(spec.name)) misfit("input ", quote(spec.name), " is missing");
  }
  const auto add_output = [&](const Json& declared, const std::string& name) -> Port& {
    const std::size_t index = find_port(model.outputs(), name, "output");
    const TensorSpec& spec = model.outputs()[index];
    Port& port = outputs_[index] = read_port(declared, name, is_batched);
    if (traits_of(port.type).is_integer != traits_of(spec.type).is_integer)
      misfit("output ", quote(name), " must be TYPE_", datatype_of(spec.type), " or of its kind");
    finder.add(port.dims, spec);
    return port;
  };
  for (const Json& output : configuration.at("output")) add_output(output, output.at("name"));
  for (const Json& state : from_batcher(configuration, "state"))
    add_output(state, state.at("output_name")).is_state = true;
  require_sound_states(configuration, inputs);
  order_ = finder.order();
}

std::vector<std::string> inputs_from_batcher(const Json& configuration) {
  std::vector<std::string> names;
  for (const Json& state : from_batcher(configuration, "state"))
    names.push_back(state.at("input_name"));
  for (const Json& input : from_batcher(configuration, "control_input"))
    names.push_back(input.at("name"));
  return names;
}

Dims shape_for(const Port& port, const TensorSpec& spec, const Layout& layout) {
  for (const Shape& form : forms_of(layout.row_shape)) {
    const Shape shape = Layout{layout.row_axes, layout.first_row_axis, form}.shape();
    if (agree(port.dims, shape, true)) return {shape.begin(), shape.end()};
    if (layout.first_row_axis > 0) break;
  }
  reject("output ", quote(spec.name), " has the shape ", axes::describe(layout.shape()),
         " for these inputs, but config.pbtxt has ", describe(port.dims));
}

}  // namespace denserun::triton
