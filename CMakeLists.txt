cmake_minimum_required(VERSION 3.22)
project(denserun VERSION 0.3.0 LANGUAGES CXX
  DESCRIPTION "Runs dense networks through cuBLAS, and survives GPU failures")

option(DENSERUN_BUILD_EXAMPLES "Build the denserun command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(DENSERUN_BUILD_INTEGRATIONS "Build the server and the plugins" ${PROJECT_IS_TOP_LEVEL})
option(DENSERUN_BUILD_TESTS "Build the tests, the simulator and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(DENSERUN_BUILD_PYTHON "Build the Python module, which takes nanobind; see ./dev wheel" OFF)
option(DENSERUN_BUILD_FUZZERS "Link the fuzz targets, which takes Clang; see ./dev fuzz" OFF)
option(DENSERUN_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
option(DENSERUN_REQUIRE_TEST_DATA "Fail where a suite of tests would be left out" OFF)
set(DENSERUN_SANITIZE "" CACHE STRING "What to give -fsanitize=, such as address,undefined")
set(DENSERUN_NOTICES "" CACHE FILEPATH "The notices of what is compiled in, to install; see ./dev release")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The library looks for the worker beside itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(cmake/Dependencies.cmake)
include(cmake/EmbedPolicy.cmake)
include(cmake/Targets.cmake)

add_subdirectory(support)
add_subdirectory(runtime)
if(DENSERUN_BUILD_EXAMPLES OR DENSERUN_BUILD_TESTS OR DENSERUN_BUILD_PYTHON)
  add_subdirectory(examples)
endif()
if(DENSERUN_BUILD_INTEGRATIONS OR DENSERUN_BUILD_TESTS OR DENSERUN_BUILD_PYTHON)
  add_subdirectory(integrations)
endif()

include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Package.cmake)
endif()

if(DENSERUN_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(DENSERUN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
