#pragma once

// The operations on int64s and doubles, as loops over some rows. Each gives something for any
// operand, such as zero for a division by zero; it is for a check to refuse that row.

#include <span>

#include "denserun/view.hpp"
#include "model/graph.hpp"

namespace denserun {

struct HostOperand {
  const void* rows;
  ElementType type;
  std::size_t width;
  std::size_t stride;  ///< From a row to the next: the width, or zero for one that stands for all.
};

/// Whether the node's operation takes operands whose stride is zero.
bool takes_constants(const Node& node);

/// Computes the rows that fill `y`. The operands have its type, but for a Lookup, which takes
/// int64s and gives floats.
void compute_on_host(const Node& node, std::span<const HostOperand> x, OutputView y);

/// Fills `y` with the rows of x, in its own type. Integers drop their fractions.
void cast_on_host(const HostOperand& x, OutputView y);

}  // namespace denserun
