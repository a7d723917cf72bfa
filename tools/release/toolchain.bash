# Makes a toolchain whose programs run on old systems. The compiler is from conda-forge, and the
# libraries are Debian's, as in every other build. It is sourced after tools/dev/common.bash.
# shellcheck shell=bash

# The C++ library is compiled in, except for its core: exceptions, type information, new and delete.
# Those must be the host's own, or a host that caught an Error would count its exceptions wrongly,
# and one with its own operator new would free what another had allocated. What is kept of the core
# is newer than GCC 7, or is needed by that part, as is a terminate handler of its own.
split_cpp_library() {
  local folder members
  folder=$(echo "$1"/lib/gcc/*/14.*)
  mapfile -t members < <(ar t "$folder/libsupc++.a" |
    grep -vxE 'eh_(call|ptr|terminate|term_handler|unex_handler)\.o')
  cp "$folder/libstdc++.a" "$folder/libstdc++_upper.a"
  "$1/bin/${1##*/}-conda-linux-gnu-ar" d "$folder/libstdc++_upper.a" "${members[@]}"
  rm "$folder/libstdc++.so"
  echo 'INPUT(libstdc++_upper.a libstdc++.so.6)' >"$folder/libstdc++.so"
  # It would have every program look for libraries in this toolchain.
  rm "$folder/specs"
}

# gather_libraries FOLDER ARCHITECTURE
gather_libraries() {
  local debian=amd64 header
  [[ $2 == x86_64 ]] || debian=arm64
  unpack_debian $debian "$1" zlib1g-dev libblas3 libblas-dev
  cp "$1/usr/lib/$2-linux-gnu"/{libz.a,blas/libblas.so*} --no-dereference "$1/usr/lib"
  cp "$1/usr/include/$2-linux-gnu/cblas-netlib.h" "$1/usr/include/cblas.h"
  cp "$1/usr/include/$2-linux-gnu/cblas_mangling.h" "$1/usr/include"
  for header in boost CLI doctest eigen3 fmt nlohmann protozero spdlog toml++ xxhash.h; do
    ln -s "/usr/include/$header" "$1/usr/include"
  done
  ln -s "$PEERS/include/onnxruntime" "$1/usr/include"
}

# use_toolchain ARCHITECTURE
# Sets DENSERUN_TOOLCHAIN, which cmake/release.cmake reads.
use_toolchain() {
  local packages
  export DENSERUN_TOOLCHAIN=$ROOT/build-release/toolchains/$1
  [[ ! -e $DENSERUN_TOOLCHAIN/NOTICES ]] || return 0
  rm -rf "$DENSERUN_TOOLCHAIN"
  mapfile -t packages < <(listed conda-release | sed "s/ARCHITECTURE/${1#x86_}/")
  conda_create "$DENSERUN_TOOLCHAIN" "${packages[@]}"
  split_cpp_library "$DENSERUN_TOOLCHAIN"
  gather_libraries "$DENSERUN_TOOLCHAIN/libraries" "$1"
  tools/release/notices.sh "$DENSERUN_TOOLCHAIN" >"$DENSERUN_TOOLCHAIN/NOTICES.part"
  mv "$DENSERUN_TOOLCHAIN"/NOTICES{.part,}
}
