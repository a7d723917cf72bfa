#pragma once

// A model as a graph of row-wise operations. Every value is a matrix with one row per input row,
// and no operation looks at a second row, so any run of rows can be computed alone.
//
// Values are floats, but for those that come straight from int64 and float64 inputs. These are
// wide, and the host works them out before either processor sees the rows: see intake.hpp.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_set>
#include <variant>
#include <vector>

#include "denserun/activation.hpp"
#include "denserun/model.hpp"
#include "model/limits.hpp"
#include "model/shared_floats.hpp"
#include "support/wide_number.hpp"

namespace denserun {

/// A value is named by the position of the node that makes it.
using ValueId = std::uint32_t;

/// Rows from the caller. The nth Input node reads the graph's nth input.
struct Input {};

/// `activation(x * weights + bias)`. `weights` has one row per column of x.
struct Dense {
  SharedFloats weights;
  std::vector<float> bias;
  Activation activation;
};

struct Activate {
  Activation activation;
};

/// SELU is an ELU with this alpha, times this scale.
inline constexpr float kSeluAlpha = 1.67326324F;
inline constexpr float kSeluScale = 1.05070099F;

/// `x * scale + shift`, with one constant of each kind per column.
struct Affine {
  std::vector<float> scale;
  std::vector<float> shift;
};

/// Combines two values column by column. An operand of width one stands for every column.
struct Arithmetic {
  enum class Kind : std::uint32_t {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kPower,
    kMin,        ///< NaN if either is.
    kMax,        ///< NaN if either is.
    kGreater,    ///< One or zero.
    kEqual,      ///< One or zero.
    kMask,       ///< The second operand, or zero where the first is zero.
    kModulo,     ///< With the sign of the second operand. For wide values only.
    kRemainder,  ///< With the sign of the first. For wide values only.
  };
  Kind kind = Kind::kAdd;

  [[nodiscard]] bool is_comparison() const {
    return kind == Kind::kGreater || kind == Kind::kEqual;
  }
};

struct Softmax {
  bool logarithm = false;
};

/// The column of the first largest value, as a float. NaN counts as the largest.
struct ArgMax {};

/// The same values in every row. It has no operand.
struct Fill {
  std::vector<float> values;
};

/// The columns of each operand in turn.
struct Concat {};

/// Columns in any order, with any repeats.
struct Select {
  std::vector<std::uint32_t> columns;
};

/// One value from all the columns. It is NaN if any of them is.
struct Reduce {
  enum class Kind : std::uint32_t { kSum, kMean, kProduct, kMin, kMax };
  Kind kind = Kind::kSum;
};

/// `d / sqrt(mean(d * d) + epsilon)`, where d is `x - mean(x)` if centred, or else x.
struct LayerNorm {
  float epsilon = 0;
  bool centred = true;
};

/// The entry of a table that a single column names, rounded to a whole number. A negative index
/// counts from the end, and one outside the table gives NaN.
struct Lookup {
  SharedFloats table;
  std::size_t entry_width = 1;

  [[nodiscard]] std::size_t entries() const { return table.size() / entry_width; }
  /// Null if `index` is outside the table.
  [[nodiscard]] const float* find(WideNumber index) const;
  /// Writes the entry, or NaNs in its place, and returns the end of what it wrote.
  float* copy_entry(WideNumber index, float* y) const;
};

/// The product of two matrices within a row, of m x `depth` and `depth` x n values.
struct Product {
  std::size_t depth = 1;
};

/// Fill, for a wide value.
struct WideFill {
  std::vector<WideNumber> values;
};

/// A wide value as floats.
struct Narrow {
  /// A call is refused if an integer would lose digits.
  bool must_be_exact = false;
};

/// model.bin stores the index of the alternative, so new operations go at the end.
using Operation =
    std::variant<Input, Dense, Activate, Affine, Arithmetic, Softmax, ArgMax, Fill, Concat, Select,
                 Reduce, LayerNorm, Lookup, Product, WideFill, Narrow>;

/// Those that a processor has no work for. An input is read as it is, and a core has nothing wide.
template <class Kind>
concept NotComputed =
    std::is_same_v<Kind, Input> || std::is_same_v<Kind, WideFill> || std::is_same_v<Kind, Narrow>;

struct Node {
  Operation operation;
  std::vector<ValueId> operands;  ///< All of them are earlier nodes.
  std::size_t width = 0;
  /// The operation sees each row, of its operands and its result, as this many shorter rows. That
  /// is how it works along the last axis of a row that has several.
  std::size_t groups = 1;
  /// Of its result. Integers wrap around, and are divided towards zero.
  ElementType type = ElementType::kFloat32;

  [[nodiscard]] bool is_wide() const { return type != ElementType::kFloat32; }
  [[nodiscard]] bool is_input() const { return std::holds_alternative<Input>(operation); }
  [[nodiscard]] std::size_t group_width() const { return width / groups; }
};

/// A value that the caller supplies or receives.
struct Port {
  TensorSpec spec;
  ValueId value = 0;
};

/// A graph that is valid at every step: each function that adds to it checks what it adds, and
/// throws Error with the reason: kUnsupportedModel beyond a limit, and else kBadModel.
class Graph {
 public:
  ValueId add_input(TensorSpec spec);
  ValueId add(Operation operation, std::vector<ValueId> operands, std::size_t groups = 1,
              ElementType type = ElementType::kFloat32);
  void add_output(TensorSpec spec, ValueId value);
  /// Names each value in a row of the inputs. Throws Error (kInvalidArgument) if they do not fit.
  void name_columns(std::span<const std::string> names);

  /// Throws unless there is at least one input and one output.
  void require_complete() const;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }
  [[nodiscard]] std::size_t width(ValueId value) const;
  /// Whether the value is wide, or is made from one that is.
  [[nodiscard]] bool is_on_host(ValueId value) const { return is_on_host(nodes_[value]); }
  /// About the multiply-adds of one row: its products' terms, and the other constants that it uses.
  [[nodiscard]] std::size_t weights_per_row() const { return total_weights_; }
  /// The widths of all values together.
  [[nodiscard]] std::size_t values_per_row() const { return total_width_; }

 private:
  [[nodiscard]] bool is_on_host(const Node& node) const;
  [[nodiscard]] std::size_t weights_of(const Node& node) const;
  void check_types(const Node& node) const;
  ValueId append(Node node);

  std::size_t total_width_ = 0;
  std::size_t total_weights_ = 0;
  std::vector<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

/// Whether a node with this operation may have a wide result.
bool has_wide_form(const Operation& operation);

/// The arrays of numbers that an operation holds, added up.
std::size_t count_parameters(const Operation& operation);

/// Counts parameters as they are stored, which is once for an array that several operations share.
class SharedArrays {
 public:
  std::size_t count_new_parameters(const Operation& operation);

 private:
  std::unordered_set<const float*> seen_;
};

/// The most rows that one of the graph's products has for each row of its input.
inline std::size_t product_rows_per_row(const Graph& graph) {
  std::size_t most = 1;
  for (const Node& node : graph.nodes()) {
    if (std::holds_alternative<Dense>(node.operation)) most = std::max(most, node.groups);
  }
  return most;
}

/// The value that fills an array, if one does. NaN never does.
std::optional<float> only_value(const std::vector<float>& values);

/// The number of values in one row of all of `ports` together.
std::size_t total_width(const std::vector<Port>& ports);

/// Turns weights stored as one row of `inputs` values per output into the order of Dense.
std::vector<float> transpose(std::span<const float> weights, std::size_t inputs);

}  // namespace denserun
