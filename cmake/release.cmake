# The release's toolchain, in the folder that tools/release/toolchain.bash has made. The environment
# names it, since CMake reads this file again for each trial compilation.

set(toolchain $ENV{DENSERUN_TOOLCHAIN})
cmake_path(GET toolchain FILENAME processor)
set(triplet ${processor}-conda-linux-gnu)

if(processor STREQUAL aarch64)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
set(CMAKE_CXX_COMPILER ${toolchain}/bin/${triplet}-g++)
# GCC 14 sees an overflow in fmt 9 that is not there.
set(CMAKE_CXX_FLAGS_INIT "-pthread -Wno-array-bounds -Wno-stringop-overflow")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,--exclude-libs,ALL,--enable-new-dtags)
endforeach()

# Nothing is taken from the build machine, whose C library is too new.
set(CMAKE_FIND_ROOT_PATH ${toolchain}/libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")
set(DENSERUN_NOTICES ${toolchain}/NOTICES CACHE FILEPATH "")

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.27), libstdc++6 (>= 7)")
