#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "denserun/runtime.hpp"
#include "support/axes.hpp"
#include "without_gil.hpp"

namespace denserun::python {

/// A Session that takes and returns NumPy arrays. It reaches them through the buffer protocol, so
/// one build works with every version of NumPy.
class ArraySession {
 public:
  ArraySession(const Model& model, Session session);

  /// Returns (outputs, gpu_rows, cpu_rows, degraded, verified, late). Or returns None, having done
  /// nothing, unless `arrays` are one contiguous ndarray for each input, of a type that it reads in
  /// place.
  [[nodiscard]] nanobind::object run(const nanobind::tuple& arrays,
                                     std::optional<double> timeout_seconds) const;

  [[nodiscard]] bool wait_ready(std::int64_t milliseconds) const {
    return session_->wait_ready(std::chrono::milliseconds(milliseconds));
  }

  /// It needs the GIL, and lets go of that meanwhile.
  void replace(const Model& model) {
    without_gil([&] { session_->replace(model); });
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].exact_type = model.inputs()[i].exact_type;
      inputs_[i].broadcasts = model.inputs()[i].broadcasts;
    }
  }

 private:
  [[nodiscard]] nanobind::object make_array(axes::Sizes leading, const TensorSpec& spec) const;

  // A replacement has the same shapes and types, so these hold for it too.
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  SlowToEnd<Session> session_;
  // NumPy's, looked up once.
  nanobind::object ndarray_;
  nanobind::object empty_;
  nanobind::object float32_;
  nanobind::object int64_;
};

}  // namespace denserun::python
