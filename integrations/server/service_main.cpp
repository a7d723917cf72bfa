// build/service: the same server, under the name and with the limits that its users rely on.

#include "program.hpp"

int main(int argc, char** argv) {
  using namespace denserun::server;
  // Its --connections has never closed one, however low it was set.
  return run_program({"service", "service", {.max_request = 1 << 20}, Options().connections}, argc,
                     argv);
}
