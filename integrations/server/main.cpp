// denserun-serve, which `denserun serve` runs. docs/serving.md is its manual.

#include "program.hpp"

int main(int argc, char** argv) {
  return denserun::server::run_program({"denserun serve", "denserun"}, argc, argv);
}
