#pragma once

#include <climits>
#include <string>
#include <string_view>

#include "support/standard_error.hpp"
#include "support/text.hpp"

namespace denserun::server {

/// The server's own messages, beside the runtime's. Safe from many threads, and it never waits.
class Log {
 public:
  explicit Log(std::string_view program) : program_(program) {}

  template <class... Pieces>
  void say(const Pieces&... pieces) const {
    // A pipe that is not full takes this much at once.
    write_to_standard_error(printable(cat(program_, ": ", pieces...)).substr(0, PIPE_BUF - 1) +
                            '\n');
  }

 private:
  std::string_view program_;
};

}  // namespace denserun::server
