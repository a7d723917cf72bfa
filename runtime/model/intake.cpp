#include "model/intake.hpp"

#include <algorithm>
#include <limits>

#include "model/refusal.hpp"
#include "model/wide_evaluation.hpp"

namespace denserun {
namespace {

constexpr std::size_t kFloatsPerSlice = std::size_t{4} << 20;
constexpr std::size_t kNumbersPerBlock = 4096;

/// A table on the host writes its floats straight to the core's input.
const Lookup* as_table_of_floats(const Node& node) {
  return node.is_wide() ? nullptr : std::get_if<Lookup>(&node.operation);
}

/// What is no integer comes out as it would from the core.
std::int64_t as_output(WideNumber number) {
  return as_integer(number).value_or(to_index(rounded_to<float>(number)));
}

/// Writes rows of a view to `y` through `convert`. A view of one row stands for every row.
void read_rows(const InputView& view, std::size_t width, RowRange rows, auto y, auto convert) {
  visit_values(view, [&](const auto* values) {
    const std::size_t stride = view.size() == width ? 0 : width;
    for (std::size_t row = rows.first; row < rows.end(); ++row)
      y = std::transform(values + row * stride, values + row * stride + width, y, convert);
  });
}

}  // namespace

Intake::Intake(const Graph& graph)
    : graph_(graph),
      is_plain_(std::ranges::none_of(graph.nodes(), &Node::is_wide) &&
                std::ranges::none_of(graph.inputs(),
                                     [](const Port& input) { return input.spec.broadcasts; })) {
  find_crossings();
  find_steps();
  std::size_t floats = total_width(graph.outputs());
  for (const Crossing& crossing : crossings_) floats += graph.width(crossing.value);
  slice_rows_ = std::max<std::size_t>(kFloatsPerSlice / floats, 1);
}

std::optional<std::size_t> Intake::input_behind(ValueId value) const {
  const Node& node = graph_.nodes()[value];
  const auto* narrow = std::get_if<Narrow>(&node.operation);
  if (narrow != nullptr && !narrow->must_be_exact) value = node.operands[0];
  if (!graph_.nodes()[value].is_input()) return std::nullopt;
  return std::ranges::find(graph_.inputs(), value, &Port::value) - graph_.inputs().begin();
}

void Intake::find_crossings() {
  const std::vector<Node>& nodes = graph_.nodes();
  std::vector<bool> core_reads(nodes.size());
  for (const Port& output : graph_.outputs()) core_reads[output.value] = true;
  for (ValueId value = 0; value < nodes.size(); ++value) {
    if (graph_.is_on_host(value)) continue;
    for (const ValueId operand : nodes[value].operands) core_reads[operand] = true;
  }
  for (ValueId value = 0; value < nodes.size(); ++value) {
    if (graph_.is_on_host(value) ? core_reads[value] : nodes[value].is_input())
      crossings_.push_back({value, nodes[value].is_wide() ? std::nullopt : input_behind(value)});
  }
  // Even a core that gives only constants counts its rows by an input.
  if (crossings_.empty()) crossings_.push_back({graph_.inputs()[0].value, 0});
  require_within(crossings_.size(), kMaxPorts, "inputs and values that it makes from wide ones");
}

void Intake::find_steps() {
  const std::vector<Node>& nodes = graph_.nodes();
  std::vector<std::optional<std::size_t>> crossing_of(nodes.size());
  std::vector<bool> is_needed(nodes.size());
  for (std::size_t i = 0; i < crossings_.size(); ++i) {
    if (crossings_[i].input) continue;
    crossing_of[crossings_[i].value] = i;
    is_needed[crossings_[i].value] = true;
  }
  offsets_.resize(nodes.size());
  for (auto value = static_cast<ValueId>(nodes.size()); value-- > 0;) {
    if (!is_needed[value]) continue;
    const Node& node = nodes[value];
    for (const ValueId operand : node.operands) is_needed[operand] = true;
    steps_.push_back(
        {value, node.is_input() ? input_behind(value) : std::nullopt, crossing_of[value]});
    offsets_[value] = numbers_per_row_;
    if (as_table_of_floats(node) == nullptr) numbers_per_row_ += node.width;
  }
  std::ranges::reverse(steps_);
}

bool Intake::is_needless(std::span<const InputView> inputs) const {
  const auto has_floats = [](const InputView& view) {
    return view.type() == ElementType::kFloat32;
  };
  return is_plain_ && std::ranges::all_of(inputs, has_floats);
}

Graph Intake::make_core() const {
  Graph core;
  std::vector<ValueId> renamed(graph_.nodes().size());
  for (const Crossing& crossing : crossings_) {
    renamed[crossing.value] = core.add_input(
        {cat(crossing.value), ElementType::kFloat32, {graph_.width(crossing.value)}});
  }
  for (ValueId value = 0; value < graph_.nodes().size(); ++value) {
    if (graph_.nodes()[value].is_input() || graph_.is_on_host(value)) continue;
    Node node = graph_.nodes()[value];
    for (ValueId& operand : node.operands) operand = renamed[operand];
    renamed[value] = core.add(std::move(node.operation), std::move(node.operands), node.groups);
  }
  for (auto [spec, value] : graph_.outputs()) {
    if (graph_.nodes()[value].is_wide()) spec = {spec.name, ElementType::kFloat32, spec.row_shape};
    core.add_output(std::move(spec), renamed[value]);
  }
  return core;
}

std::shared_ptr<const ModelFile> Intake::core_of(std::shared_ptr<const ModelFile> file) const {
  if (is_plain_) return file;
  Samples samples = file->samples;
  samples.inputs = take_in(samples.inputs);
  return std::make_shared<ModelFile>(ModelFile{make_core(), std::move(samples)});
}

std::vector<std::vector<float>> Intake::take_in(
    const std::vector<std::vector<float>>& inputs) const {
  const std::vector<InputView> views(inputs.begin(), inputs.end());
  IntakeSlice slice(*this);
  slice.take(views, {}, {0, count_rows(graph_, views)});
  std::vector<std::vector<float>> taken;
  for (const InputView& view : slice.core_inputs())
    taken.emplace_back(view.data(), view.data() + view.size());
  return taken;
}

IntakeSlice::IntakeSlice(const Intake& intake)
    : intake_(intake),
      graph_(intake.graph_),
      block_rows_(1 + kNumbersPerBlock / (1 + intake.numbers_per_row_)),
      numbers_(block_rows_ * intake.numbers_per_row_),
      floats_(intake.crossings_.size()),
      ignored_(graph_.outputs().size()) {}

void IntakeSlice::take(std::span<const InputView> inputs, std::span<const OutputView> outputs,
                       RowRange rows, const OnStray& on_stray) {
  rows_ = rows;
  first_inexact_.reset();
  make_views(inputs, outputs);
  for (std::size_t first = rows.first; first < rows.end(); first += block_rows_) {
    const RowRange block{first, std::min(block_rows_, rows.end() - first)};
    for (const Intake::Step& step : intake_.steps_) {
      run(step, inputs, block);
      if (on_stray) find_strays(graph_.nodes()[step.value], block, on_stray);
    }
    store_wide(outputs, block);
  }
}

/// The core reads a caller's floats where they lie, and other inputs are only rounded.
void IntakeSlice::make_views(std::span<const InputView> inputs,
                             std::span<const OutputView> outputs) {
  core_inputs_.clear();
  for (std::size_t i = 0; i < floats_.size(); ++i) {
    const auto [value, input] = intake_.crossings_[i];
    const std::size_t width = graph_.width(value);
    if (input && inputs[*input].data() != nullptr && inputs[*input].size() >= rows_.end() * width) {
      core_inputs_.emplace_back(inputs[*input].data() + rows_.first * width, rows_.count * width);
      continue;
    }
    floats_[i].resize(std::max(floats_[i].size(), rows_.count * width));
    core_inputs_.emplace_back(floats_[i].data(), rows_.count * width);
    const auto to_float = [](auto number) { return static_cast<float>(number); };
    if (input) read_rows(inputs[*input], width, rows_, floats_[i].begin(), to_float);
  }
  core_outputs_.clear();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Node& node = graph_.nodes()[graph_.outputs()[i].value];
    const std::size_t first = rows_.first * node.width;
    const std::size_t size = rows_.count * node.width;
    if (node.is_wide()) {
      ignored_[i].resize(size);
      core_outputs_.emplace_back(ignored_[i]);
    } else if (outputs[i].type() == ElementType::kInt64) {
      core_outputs_.emplace_back(static_cast<std::int64_t*>(outputs[i].data()) + first, size);
    } else {
      core_outputs_.emplace_back(static_cast<float*>(outputs[i].data()) + first, size);
    }
  }
}

std::span<WideNumber> IntakeSlice::numbers_of(ValueId value, RowRange block) {
  return std::span(numbers_).subspan(intake_.offsets_[value] * block_rows_,
                                     block.count * graph_.width(value));
}

float* IntakeSlice::floats_of(std::size_t crossing, RowRange block) {
  const std::size_t width = graph_.width(intake_.crossings_[crossing].value);
  return floats_[crossing].data() + (block.first - rows_.first) * width;
}

void IntakeSlice::run(const Intake::Step& step, std::span<const InputView> inputs, RowRange block) {
  const Node& node = graph_.nodes()[step.value];
  if (step.input) {
    read_rows(inputs[*step.input], node.width, block, numbers_of(step.value, block).begin(),
              [&](auto number) { return held_as(node.type, number); });
  } else if (const Lookup* lookup = as_table_of_floats(node); lookup != nullptr && step.crossing) {
    float* y = floats_of(*step.crossing, block);
    for (const WideNumber index : numbers_of(node.operands[0], block))
      y = lookup->copy_entry(index, y);
    return;
  } else {
    operands_.clear();
    for (const ValueId operand : node.operands) operands_.emplace_back(numbers_of(operand, block));
    evaluate_wide(node, operands_, numbers_of(step.value, block));
  }
  hand_over(step, block);
}

void IntakeSlice::hand_over(const Intake::Step& step, RowRange block) {
  if (!step.crossing) return;
  const Node& node = graph_.nodes()[step.value];
  const std::span<const WideNumber> numbers = numbers_of(step.value, block);
  // What crosses while it is still wide is an output.
  std::ranges::transform(numbers, floats_of(*step.crossing, block), [&](WideNumber number) {
    return rounded_to<float>(node.is_wide() ? as_output(number) : number);
  });
  const auto* narrow = std::get_if<Narrow>(&node.operation);
  if (narrow == nullptr || !narrow->must_be_exact || first_inexact_) return;
  const auto found = std::ranges::find_if(numbers, loses_digits_as<float>);
  if (found == numbers.end()) return;
  const auto position = static_cast<std::size_t>(found - numbers.begin());
  first_inexact_ = {block.first + position / node.width, std::get<std::int64_t>(*found)};
}

void IntakeSlice::find_strays(const Node& node, RowRange block, const OnStray& on_stray) {
  const auto* lookup = std::get_if<Lookup>(&node.operation);
  if (lookup == nullptr) return;
  const std::span<const WideNumber> indices = numbers_of(node.operands[0], block);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (lookup->find(indices[i]) == nullptr)
      on_stray(block.first + i / node.groups, indices[i], *lookup);
  }
}

void IntakeSlice::store_wide(std::span<const OutputView> outputs, RowRange block) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const ValueId value = graph_.outputs()[i].value;
    if (!graph_.nodes()[value].is_wide()) continue;
    auto* y = static_cast<std::int64_t*>(outputs[i].data()) + block.first * graph_.width(value);
    std::ranges::transform(numbers_of(value, block), y, as_output);
  }
}

}  // namespace denserun
