# The tests here take a real Triton, and are for ./dev triton.
add_library(two_gpus MODULE EXCLUDE_FROM_ALL two_gpus.cpp)
denserun_configure(two_gpus)
