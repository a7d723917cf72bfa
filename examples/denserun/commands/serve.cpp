#include "commands/serve.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "files/array.hpp"
#include "support/file.hpp"

namespace denserun::cli {

void become_server(char** arguments) {
  std::string program = real_path("/proc/self/exe").replace_filename("denserun-serve");
  arguments[0] = program.data();
  ::execv(program.c_str(), arguments);
  const int error = errno;
  reject("cannot run ", printable(program), ": ", std::generic_category().message(error),
         error == ENOENT ? "; it is built where libboost-dev and zlib1g-dev are installed" : "");
}

}  // namespace denserun::cli
