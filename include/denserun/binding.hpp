#pragma once

// Arrays of any shape as a call's rows. The command, the Python package, the server, the Triton
// backend and the ONNX Runtime plugin all read their arrays by these rules.
//
//     const Binding call(model, {{x, ElementType::kFloat32, {5, 8}}}, AxisOrder::kSource);
//     std::vector<float> y(call.rows() * model.outputs()[0].width());  // Of call.output_shape(0).
//     call.run(session, y);

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "denserun/export.hpp"
#include "denserun/model.hpp"
#include "denserun/runtime.hpp"
#include "denserun/view.hpp"

namespace denserun {

using Shape = std::vector<std::size_t>;

/// Where arrays have their rows, for a model whose source has them on a later axis, as in a
/// recurrent state of (layers, rows, size). A shape cannot tell, since there may be as many rows as
/// layers. Flat rows, as (rows, width), are taken under each of these.
enum class AxisOrder {
  kSource,     ///< Outputs too, but a state that came flat goes back flat.
  kRowsFirst,  ///< Outputs too.
  kUnstated,   ///< Wherever the two orders differ, only flat rows are taken and given.
};

/// Whether the source's order and rows first put its values in different places.
DENSERUN_API bool orders_differ(const TensorSpec& spec);

/// How an array holds the rows of an input or an output.
struct Layout {
  /// The sizes of the axes that count rows. None for a single row that has no axis.
  Shape row_axes;
  /// How many axes come before those.
  std::size_t first_row_axis = 0;
  /// The sizes of all its other axes.
  Shape row_shape;

  [[nodiscard]] DENSERUN_API Shape shape() const;
  [[nodiscard]] DENSERUN_API std::size_t rows() const noexcept;
  /// How many pieces each row lies in. The first piece of every row comes first, and so on.
  [[nodiscard]] DENSERUN_API std::size_t pieces() const noexcept;
};

// These throw Error (kInvalidArgument) for what does not fit the model.

/// The position of `name` among `specs`. `kind` is "input" or "output".
DENSERUN_API std::size_t find_port(const std::vector<TensorSpec>& specs, std::string_view name,
                                   std::string_view kind);

DENSERUN_API Layout input_layout(const TensorSpec& input, const Shape& shape, AxisOrder order);

/// The layout of each of the model's outputs, from that of each of its inputs. They keep the axes
/// that count rows of the first input that does not broadcast.
DENSERUN_API std::vector<Layout> output_layouts(const Model& model,
                                                const std::vector<Layout>& inputs, AxisOrder order);

/// A caller's array, in row-major order.
struct Tensor {
  const void* data = nullptr;
  ElementType type = ElementType::kFloat32;
  Shape shape;
  /// The input that it is for. Without one, it goes to the input at its own position.
  std::string name = {};
};

/// One call's tensors, known to fit a model. It refers to their memory.
class DENSERUN_API Binding {
 public:
  Binding(const Model& model, const std::vector<Tensor>& tensors, AxisOrder order);
  Binding(Binding&&) = default;
  Binding& operator=(Binding&&) = default;

  [[nodiscard]] std::size_t rows() const noexcept { return outputs_[0].rows(); }
  [[nodiscard]] const Layout& output_layout(std::size_t index) const { return outputs_[index]; }
  [[nodiscard]] Shape output_shape(std::size_t index) const { return outputs_[index].shape(); }

  /// Session::run, into outputs of those shapes.
  Outcome run(const Session& session, const Outputs& outputs, const Deadline& deadline = {}) const;

  // The two halves of that, for a host that joins several calls into one.

  /// In the model's order, with whole rows one after another.
  [[nodiscard]] const std::vector<InputView>& inputs() const noexcept { return inputs_; }
  /// Moves an output's whole rows to where its layout has them.
  void arrange_output(std::size_t index, OutputView rows) const;

 private:
  std::vector<InputView> inputs_;
  std::vector<std::vector<std::byte>> copies_;  // Of the inputs that cannot be read in place.
  std::vector<Layout> outputs_;
};

}  // namespace denserun
