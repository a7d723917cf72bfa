#pragma once

#include <denserun/denserun.hpp>
#include <string>

namespace service {

/// A model that takes and gives JSON. Safe from many threads.
class Predictor {
 public:
  /// The session is named after the model's file, which is the name for [model.NAME].
  Predictor(const denserun::Runtime& runtime, const std::filesystem::path& model_file);

  /// From {"inputs": {NAME: [ROW, ...], ...}} to {"outputs": {NAME: [ROW, ...], ...}} with the
  /// outcome added. A ROW is a flat list of numbers. Throws denserun::Error.
  [[nodiscard]] std::string predict(const std::string& request) const;

 private:
  denserun::Model model_;
  denserun::Session session_;
};

/// {"error": message}
std::string error_json(const std::string& message);

}  // namespace service
