#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "denserun/export.hpp"
#include "denserun/file_path.hpp"

namespace denserun {

/// The values of gpu.mode.
enum class GpuMode { kPrefer, kRequire, kOff, kAuto };

/// The keys of [gpu] that [model.NAME] can override, as they apply to one session.
struct SessionPolicy {
  GpuMode mode = GpuMode::kPrefer;
  std::size_t min_rows = 0;
  std::size_t max_batch_rows = 0;
};

/// What a Runtime does with the GPU, and when the GPU fails. docs/policy.md lists the keys.
///
/// A policy is a stack of TOML layers, later over earlier: the built-in policy, the files and text
/// added here, the file named by DENSERUN_POLICY, and the keys given to set(). That order holds
/// whatever the order of the calls.
///
/// A bad layer throws Error (kBadPolicy, or kIo for an unreadable file) and changes nothing.
class DENSERUN_API Policy {
 public:
  /// Whether the operator may override the program through DENSERUN_POLICY.
  enum class Environment { kUse, kIgnore };

  Policy();
  explicit Policy(Environment environment);

  static Policy load(const FilePath& file, Environment environment = Environment::kUse);

  Policy& add_file(const FilePath& file);

  /// `origin` stands for the file name in messages.
  Policy& add_text(std::string_view toml, std::string_view origin = "policy text");

  /// Sets one key, as in "gpu.mode=require". The value is TOML; plain words need no quotes.
  Policy& set(std::string_view assignment);

  /// Names the site-packages folders and conda environments in which pip or conda may have put
  /// CUDA. What they have is preferred to the system's, unless gpu.library_dirs is set. They
  /// describe the process, so they are no part of the TOML, and a reload keeps a runtime's own.
  Policy& set_package_dirs(const std::vector<FilePath>& folders);
  template <class Folder>
  Policy& set_package_dirs(const std::vector<Folder>& folders) {
    return set_package_dirs(std::vector<FilePath>(folders.begin(), folders.end()));
  }

  [[nodiscard]] SessionPolicy for_session(const std::string& name) const;

  /// The effective policy, with every key.
  [[nodiscard]] std::string to_toml() const;

  /// What was accepted but looks like a mistake. A Runtime logs these.
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept;

  /// For a program that knows the names of all its sessions: a warning for each [model.NAME] that
  /// applies to none of them.
  [[nodiscard]] std::vector<std::string> warnings_for(
      const std::vector<std::string>& sessions) const;

 private:
  friend struct Internals;
  struct Impl;

  std::shared_ptr<const Impl> impl_;
};

}  // namespace denserun
