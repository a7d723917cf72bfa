#pragma once

#include <optional>
#include <string>

namespace denserun::cuda {

/// A library that stays loaded for the life of the process: unloading CUDA is not safe.
class SharedLibrary {
 public:
  /// `name` is a soname or a path. On failure, `error` gets the loader's reason.
  static std::optional<SharedLibrary> open(const std::string& name, std::string& error);

  static bool is_loaded(const std::string& name);

  /// Null if there is no such symbol.
  [[nodiscard]] void* find(const char* symbol) const;

  [[nodiscard]] std::string path() const;
  /// The file in which this library, or one that it needs, has `symbol`. Empty if none has.
  [[nodiscard]] std::string path_of(const char* symbol) const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace denserun::cuda
