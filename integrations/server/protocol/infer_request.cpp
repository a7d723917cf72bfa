#include "protocol/infer_request.hpp"

#include <algorithm>
#include <charconv>

#include "support/axes.hpp"

namespace denserun::server {
namespace {

using Shape = std::vector<std::size_t>;

std::size_t json_length_of(const Request& request) {
  const std::string_view text = request.json_length;
  std::size_t length = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), length);
  if (!text.empty() && (error != std::errc() || end != text.end() || length > request.body.size()))
    reject(kJsonLengthHeader, " is ", excerpt(text), ", but the body has ",
           count_of(request.body.size(), "byte"));
  return text.empty() ? request.body.size() : length;
}

std::string_view text_in(const ParsedJson& json, const char* key) {
  const ParsedJson& value = member(json, key);
  if (!value.is_string()) reject('"', key, "\" must be there, as text");
  return value.get_ref<const std::string&>();
}

const ParsedJson& parameter(const ParsedJson& json, const char* name) {
  return member(member(json, "parameters"), name);
}

std::optional<bool> flag_in(const ParsedJson& json, const char* name) {
  const ParsedJson& value = parameter(json, name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) reject("the parameter ", name, " must be true or false");
  return value.get<bool>();
}

std::optional<std::size_t> count_in(const ParsedJson& json, const char* name) {
  const ParsedJson& value = parameter(json, name);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number_unsigned()) reject("the parameter ", name, " must be a whole number");
  return value.get<std::size_t>();
}

/// To ignore these would give the client something other than it expects.
void refuse_extensions(const ParsedJson& tensor) {
  for (const char* name : {"shared_memory_region", "classification"}) {
    if (!parameter(tensor, name).is_null())
      reject("this server does not support the parameter ", name);
  }
}

std::size_t find_port(const std::vector<TensorSpec>& specs, const ParsedJson& tensor,
                      const char* kind) {
  const std::string_view name = text_in(tensor, "name");
  const auto spec = std::ranges::find(specs, name, &TensorSpec::name);
  if (spec != specs.end()) return spec - specs.begin();
  std::vector<std::string_view> names(specs.size());
  std::ranges::transform(specs, names.begin(), &TensorSpec::name);
  reject("the model has no ", kind, ' ', excerpt(name), "; it has ", quote_all(names));
}

/// It is known to hold `values` values.
Shape read_shape(const ParsedJson& tensor, std::size_t values, const TensorSpec& spec) {
  constexpr std::size_t kMostAxes = 32;
  const ParsedJson& sizes = member(tensor, "shape");
  if (!sizes.is_array() || sizes.size() > kMostAxes ||
      !std::all_of(sizes.begin(), sizes.end(), std::mem_fn(&ParsedJson::is_number_unsigned)))
    reject("input ", quote(spec.name), " needs a shape, as a list of whole numbers");
  auto shape = sizes.get<Shape>();
  double product = 1;  // Which cannot wrap around.
  for (const std::size_t size : shape)
    product = size == 0 ? 0 : product * static_cast<double>(size);
  if (product != static_cast<double>(values))
    reject("input ", quote(spec.name), " has ", count_of(values, "value"),
           ", which does not fit its shape ", axes::describe(shape));
  return shape;
}

class InferReader {
 public:
  InferReader(const Request& request, const Model& model)
      : model_(model),
        binary_(request.body.substr(json_length_of(request))),
        json_(parse_body(request.body.substr(0, request.body.size() - binary_.size()))) {}

  InferRequest read() && {
    if (!member(json_, "id").is_null()) result_.id = text_in(json_, "id");
    constexpr std::size_t kLongestTimeout = std::chrono::microseconds(std::chrono::days(1)).count();
    if (const std::size_t timeout = count_in(json_, "timeout").value_or(0))
      result_.timeout = std::chrono::microseconds(std::min(timeout, kLongestTimeout));
    read_inputs();
    read_outputs();
    return std::move(result_);
  }

 private:
  void read_inputs() {
    const ParsedJson& tensors = member(json_, "inputs");
    if (!tensors.is_array()) reject("the request needs \"inputs\", as a list of tensors");
    const std::vector<TensorSpec>& specs = model_.inputs();
    result_.inputs.resize(specs.size());
    std::vector<std::optional<Shape>> row_axes(specs.size());
    for (const ParsedJson& tensor : tensors) {
      const std::size_t index = find_port(specs, tensor, "input");
      if (row_axes[index]) reject("input ", quote(specs[index].name), " is given twice");
      result_.inputs[index] = read_values(tensor, specs[index]);
      row_axes[index] = find_row_axes(
          read_shape(tensor, size_of(result_.inputs[index]), specs[index]), specs[index]);
    }
    if (!binary_.empty())
      reject("the body has ", count_of(binary_.size(), "byte"), " beyond its tensors");
    result_.row_axes = common_row_axes(row_axes);
  }

  Values read_values(const ParsedJson& tensor, const TensorSpec& spec) {
    refuse_extensions(tensor);
    const std::optional<std::size_t> bytes = count_in(tensor, "binary_data_size");
    if (!bytes) return read_json_values(member(tensor, "data"), spec);
    if (*bytes > binary_.size())
      reject("input ", quote(spec.name), " should have ", count_of(*bytes, "byte"),
             ", but the body has only ", binary_.size(), " left");
    const std::string_view own = binary_.substr(0, *bytes);
    binary_.remove_prefix(*bytes);
    return read_binary_values(own, text_in(tensor, "datatype"), spec);
  }

  static Shape find_row_axes(const Shape& shape, const TensorSpec& spec) {
    const std::optional<axes::Sizes> leading = axes::find_leading(shape, spec.row_shape);
    if (!leading) {
      reject("input ", quote(spec.name), " has the shape ", axes::describe(shape),
             ", but its rows have the shape ", axes::describe(spec.row_shape));
    }
    return {leading->begin(), leading->end()};
  }

  /// Those of the first input that does not stand for all rows with one.
  [[nodiscard]] Shape common_row_axes(const std::vector<std::optional<Shape>>& row_axes) const {
    const std::vector<TensorSpec>& specs = model_.inputs();
    std::optional<Shape> common;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const std::optional<Shape>& own = row_axes[i];
      if (!own) reject("input ", quote(specs[i].name), " is missing");
      if (specs[i].broadcasts && axes::product(*own) == 1) continue;
      if (!common) common = own;
      if (axes::product(*own) != axes::product(*common) || axes::conflict(*own, *common)) {
        reject("the rows of input ", quote(specs[i].name), " are laid out as ",
               axes::describe(*own), ", but an earlier one's as ", axes::describe(*common));
      }
    }
    return common.value_or(Shape{1});
  }

  void read_outputs() {
    const bool are_binary = flag_in(json_, "binary_data_output").value_or(false);
    const ParsedJson& tensors = member(json_, "outputs");
    if (!tensors.is_null() && !tensors.is_array()) reject("\"outputs\" must be a list");
    for (const ParsedJson& tensor : tensors) {
      refuse_extensions(tensor);
      const std::size_t index = find_port(model_.outputs(), tensor, "output");
      if (std::ranges::count(result_.outputs, index, &InferRequest::Output::index) > 0)
        reject("output ", quote(model_.outputs()[index].name), " is asked for twice");
      result_.outputs.push_back({index, flag_in(tensor, "binary_data").value_or(are_binary)});
    }
    for (std::size_t index = 0; tensors.empty() && index < model_.outputs().size(); ++index)
      result_.outputs.push_back({index, are_binary});
  }

  const Model& model_;
  std::string_view binary_;  // The tensors that are yet to be read.
  const ParsedJson json_;
  InferRequest result_;
};

}  // namespace

InferRequest read_infer_request(const Request& request, const Model& model) {
  return InferReader(request, model).read();
}

}  // namespace denserun::server
