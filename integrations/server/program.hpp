#pragma once

#include "options.hpp"

namespace denserun::server {

/// One of the commands that start the server.
struct Program {
  const char* command;  ///< For its help.
  const char* name;     ///< For its messages.
  Options defaults = {};
  /// A lower limit on connections is raised to this.
  std::size_t least_connections = 0;
};

/// Serves until SIGTERM or SIGINT. Returns the exit status.
int run_program(const Program& program, int argc, char** argv);

}  // namespace denserun::server
