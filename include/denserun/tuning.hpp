#pragma once

// Trades a stated error for speed on the CPU, by running dense layers in integers.

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "denserun/export.hpp"
#include "denserun/model.hpp"
#include "denserun/view.hpp"

namespace denserun {

/// "fp32", "int16" or "int8".
DENSERUN_API std::string_view name_of(Precision precision);

/// At least one must be given.
struct TuningOptions {
  /// The most that OutputError::error may be, for each output.
  std::optional<double> max_error = {};
  /// For every layer. Without it, each gets the quickest that keeps within `max_error`.
  std::optional<Precision> precision = {};
};

/// How one output differs from the same in fp32, over many rows.
struct OutputError {
  /// The largest difference, over the largest value. For integers, the share of rows that changed.
  double error = 0;
  /// The rows in which an integer changed, or else the place of the largest value.
  std::size_t changed_rows = 0;
};

struct Tuning {
  Model model;
  /// How many dense layers are in each Precision.
  std::size_t float32_layers = 0;
  std::size_t int16_layers = 0;
  std::size_t int8_layers = 0;
  /// For each output, on the rows that were kept aside while the layers were chosen.
  std::vector<OutputError> outputs = {};
  std::size_t judged_rows = 0;
  /// How many times as fast as in fp32 its layers are on one core of this processor.
  double gain_for_one_row = 1;
  double gain_for_batch = 1;
};

/// The same model with other arithmetic, which is measured on `rows`. They are given as for
/// Session::run, should be like those that it will serve, and are not stored. A GPU still computes
/// in fp32, as does a processor that has no quicker instruction.
///
/// Throws Error (kInvalidArgument) if the rows are too few to choose by, if one has no answer, or
/// if `precision` goes beyond `max_error`.
DENSERUN_API Tuning tune(const Model& model, const Inputs& rows, const TuningOptions& options);

}  // namespace denserun
