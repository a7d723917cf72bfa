#pragma once

// Tells rounding from a wrong answer, for any graph. A row is evaluated with ideal rounding, and
// again in trials that exaggerate the errors of an honest processor. How far the trials spread is
// how far rounding can move each value. A worst-case bound would instead grow with every layer,
// until a deep network admitted anything.

#include <limits>
#include <span>
#include <vector>

#include "denserun/view.hpp"
#include "model/device_graph.hpp"
#include "model/evaluation.hpp"

namespace denserun {

struct Estimate {
  static constexpr float kUndecided = std::numeric_limits<float>::infinity();

  float value = 0;
  /// kUndecided where rounding decides the answer, so that nothing can be ruled out.
  float tolerance = 0;

  [[nodiscard]] bool is_decided() const { return tolerance != kUndecided; }

  /// NaN and the infinities are matched only by themselves.
  [[nodiscard]] bool admits(float candidate) const;
};

/// The reference values of one row. It refers to the graph.
class ReferenceRow {
 public:
  /// The number of trials. Whatever fewer admit, more do too, so only a refusal needs them all.
  enum class Trials : unsigned { kNone = 0, kFew = 4, kAll = 16 };

  ReferenceRow(const DeviceGraph& graph, std::span<const InputView> inputs, std::size_t row,
               Trials trials = Trials::kAll);

  [[nodiscard]] std::vector<Estimate> output(std::size_t index) const;

  /// Whether `values` is a right row for that output. An argmax is judged by its scores, so it may
  /// name any column that rounding could make the largest.
  [[nodiscard]] bool admits(std::size_t index, std::span<const float> values) const;

  /// Whether every output has one right answer, give or take its tolerance.
  [[nodiscard]] bool is_decided() const;

 private:
  /// One node's result.
  struct Value {
    std::vector<float> ideal;
    std::vector<float> tolerances;
    float magnitude = 0;  ///< The largest that is finite.
    float loosest = 0;    ///< The largest tolerance, apart from choices among whole numbers.
    bool is_decided = true;

    [[nodiscard]] Estimate at(std::size_t column) const;
  };

  void add(const DeviceNode& node, const Versions& versions);
  [[nodiscard]] bool misses_equality(const DeviceNode& node, const Value& result) const;

  const DeviceGraph& graph_;
  std::vector<Value> values_;
};

}  // namespace denserun
