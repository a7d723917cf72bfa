#pragma once

// A model as a graph of row-wise operations. Every value is a matrix of floats with one row per
// input row, and no operation looks at a second row, so any run of rows can be computed alone.

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "denserun/activation.hpp"
#include "denserun/model.hpp"

namespace denserun {

/// The widest value. It also keeps every column index exact as a float.
inline constexpr std::size_t kMaxWidth = std::size_t{1} << 24;

/// A value is named by the position of the node that makes it.
using ValueId = std::uint32_t;

/// Rows from the caller. The nth Input node reads the graph's nth input.
struct Input {};

/// `activation(x * weights + bias)`. `weights` has one row per column of x.
struct Dense {
  std::vector<float> weights;
  std::vector<float> bias;
  Activation activation;
};

struct Activate {
  Activation activation;
};

/// `x * scale + shift`, with one constant of each kind per column.
struct Affine {
  std::vector<float> scale;
  std::vector<float> shift;
};

/// Combines two values column by column. An operand of width one stands for every column.
struct Arithmetic {
  enum class Kind : std::uint32_t { kAdd, kSubtract, kMultiply, kDivide };
  Kind kind = Kind::kAdd;
};

struct Softmax {
  bool logarithm = false;
};

/// The column of the first largest value, as a float. NaN counts as the largest.
struct ArgMax {};

/// model.bin stores the index of the alternative, so new operations go at the end.
using Operation = std::variant<Input, Dense, Activate, Affine, Arithmetic, Softmax, ArgMax>;

struct Node {
  Operation operation;
  std::vector<ValueId> operands;  ///< All of them are earlier nodes.
  std::size_t width = 0;
};

/// A value that the caller supplies or receives.
struct Port {
  TensorSpec spec;
  ValueId value = 0;
};

/// A graph that is valid at every step: each function that adds to it checks what it adds, and
/// throws Error (kBadModel) with the reason.
class Graph {
 public:
  ValueId add_input(TensorSpec spec);
  ValueId add(Operation operation, std::vector<ValueId> operands);
  void add_output(TensorSpec spec, ValueId value);

  /// Throws unless there is at least one input and one output.
  void require_complete() const;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }
  [[nodiscard]] std::size_t width(ValueId value) const;

 private:
  std::vector<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

/// The number of values in one row of all of `ports` together.
std::size_t total_width(const std::vector<Port>& ports);

/// Turns weights stored as one row of `inputs` values per output into the order of Dense.
std::vector<float> transpose(std::span<const float> weights, std::size_t inputs);

}  // namespace denserun
