#pragma once

namespace denserun::cli {

/// Puts denserun-serve, which lies beside this program, in its place. `arguments` start with the
/// word "serve" and end with a null. Throws Error.
[[noreturn]] void become_server(char** arguments);

}  // namespace denserun::cli
