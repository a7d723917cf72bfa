#pragma once

#include <string_view>

namespace denserun {

enum class FileKind { kModelFile, kOnnx, kSafetensors };

/// Tells a model's format from its first bytes. For anything else it throws Error (kBadModel),
/// saying what the file seems to be.
FileKind identify(std::string_view bytes);

}  // namespace denserun
