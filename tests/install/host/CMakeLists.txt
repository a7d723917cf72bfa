# Somebody else's project. It finds an installed denserun, or fetches DENSERUN_GIT_URL.
cmake_minimum_required(VERSION 3.22)
project(host LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)

if(DENSERUN_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(denserun GIT_REPOSITORY ${DENSERUN_GIT_URL} GIT_TAG ${DENSERUN_GIT_TAG})
  FetchContent_MakeAvailable(denserun)
else()
  find_package(denserun 0.1 REQUIRED)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Werror)
link_libraries(denserun::denserun)

add_executable(cpp_host main.cpp)
denserun_embed_policy(cpp_host kHostPolicy host.toml)

add_executable(c_host ../../../examples/embed/main.c)

# It takes a while to compile, so it is built on request.
add_executable(crowded_host EXCLUDE_FROM_ALL crowded.cpp)
find_path(EIGEN_INCLUDE_DIR Eigen/Core PATH_SUFFIXES eigen3 REQUIRED)
find_package(spdlog REQUIRED)
target_include_directories(crowded_host SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR})
target_link_libraries(crowded_host spdlog::spdlog)
target_compile_options(crowded_host PRIVATE -march=native)
# Its symbols would then win over any of the same name that the library looked up.
set_target_properties(crowded_host PROPERTIES ENABLE_EXPORTS ON)
