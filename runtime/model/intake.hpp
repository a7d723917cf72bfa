#pragma once

// Ids and times do not fit in fp32, and both processors compute in nothing else. So a graph is cut
// in two. Its intake, which reads the wide inputs, runs exactly on the host, and keeps the large
// tables there. Its core, which is all the rest, takes floats from the intake and is what the
// processors run. Where nothing is wide, the core is the graph.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/batch.hpp"
#include "model/model_file.hpp"

namespace denserun {

/// The part of a graph that is on the host. It refers to the graph.
class Intake {
 public:
  /// Throws Error (kUnsupportedModel) if the core would have too many inputs.
  explicit Intake(const Graph& graph);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// Whether the core is the graph itself, and can read these views as they are.
  [[nodiscard]] bool is_needless(std::span<const InputView> inputs) const;
  /// How many rows to take in at a time, so that a call of any size needs only some megabytes.
  [[nodiscard]] std::size_t slice_rows() const { return slice_rows_; }

  /// It has the graph's outputs. Those that the host computes only pass through it, rounded.
  [[nodiscard]] Graph make_core() const;
  /// The core of `file`, which has this graph, with the same sample rows.
  [[nodiscard]] std::shared_ptr<const ModelFile> core_of(
      std::shared_ptr<const ModelFile> file) const;
  /// Rows for the core's inputs, from whole rows for the graph's.
  [[nodiscard]] std::vector<std::vector<float>> take_in(
      const std::vector<std::vector<float>>& inputs) const;

 private:
  friend class IntakeSlice;

  /// A value that the core takes as an input.
  struct Crossing {
    ValueId value;
    /// The input that it is, but for rounding. If there is none, it is computed.
    std::optional<std::size_t> input;
  };

  /// A node that the host computes.
  struct Step {
    ValueId value;
    std::optional<std::size_t> input;     // If it is one.
    std::optional<std::size_t> crossing;  // If the core takes it.
  };

  [[nodiscard]] std::optional<std::size_t> input_behind(ValueId value) const;
  void find_crossings();
  void find_steps();

  const Graph& graph_;
  bool is_plain_;
  std::vector<Crossing> crossings_;
  std::vector<Step> steps_;
  /// For each value that steps keep, where its rows start, in numbers for each row.
  std::vector<std::size_t> offsets_;
  std::size_t numbers_per_row_ = 0;
  std::size_t slice_rows_ = 1;
};

/// Some of a call's rows, as the core takes them. It keeps its memory from one slice to the next.
class IntakeSlice {
 public:
  /// An integer that the core needs exactly, and that a float cannot hold.
  struct Inexact {
    std::size_t row;
    std::int64_t value;
  };

  /// Told of each index that misses a table on the host.
  using OnStray = std::function<void(std::size_t row, WideNumber index, const Lookup& table)>;

  /// Refers to `intake`.
  explicit IntakeSlice(const Intake& intake);

  /// Takes in these rows of views that fit the graph. Wide outputs get their values at once, unless
  /// `outputs` is empty.
  void take(std::span<const InputView> inputs, std::span<const OutputView> outputs, RowRange rows,
            const OnStray& on_stray = {});

  // These are about the last slice.
  [[nodiscard]] std::span<const InputView> core_inputs() const { return core_inputs_; }
  [[nodiscard]] std::span<const OutputView> core_outputs() const { return core_outputs_; }
  [[nodiscard]] const std::optional<Inexact>& first_inexact() const { return first_inexact_; }

 private:
  void make_views(std::span<const InputView> inputs, std::span<const OutputView> outputs);
  [[nodiscard]] std::span<WideNumber> numbers_of(ValueId value, RowRange block);
  [[nodiscard]] float* floats_of(std::size_t crossing, RowRange block);
  void run(const Intake::Step& step, std::span<const InputView> inputs, RowRange block);
  void hand_over(const Intake::Step& step, RowRange block);
  void find_strays(const Node& node, RowRange block, const OnStray& on_stray);
  void store_wide(std::span<const OutputView> outputs, RowRange block);

  const Intake& intake_;
  const Graph& graph_;
  const std::size_t block_rows_;  // Few enough that their numbers stay in the cache.
  RowRange rows_;
  std::vector<WideNumber> numbers_;
  std::vector<std::span<const WideNumber>> operands_;
  std::vector<std::vector<float>> floats_;   // By crossing.
  std::vector<std::vector<float>> ignored_;  // The core's copy of each wide output.
  std::vector<InputView> core_inputs_;
  std::vector<OutputView> core_outputs_;
  std::optional<Inexact> first_inexact_;
};

}  // namespace denserun
