#pragma once

#include <cstddef>

#pragma GCC visibility push(default)
extern "C" {
#include "prototypes.inc"
}
#pragma GCC visibility pop
