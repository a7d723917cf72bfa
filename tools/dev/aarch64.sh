#!/usr/bin/env bash
# ./dev aarch64 [CTEST_OPTION...]
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

need g++-aarch64-linux-gnu qemu-user-static libonnx-testdata
blas=$ROOT/build-aarch64/blas
modules=$blas/usr/lib/aarch64-linux-gnu/gconv
# The simulator needs an Arm BLAS, and iconv its modules.
[[ -d $modules ]] || unpack_debian arm64 "$blas" libblas3 libblas-dev libc6
ln -sf cblas-netlib.h "$blas/usr/include/aarch64-linux-gnu/cblas.h"
configure aarch64 -DCMAKE_BUILD_TYPE="${BUILD_TYPE:-Release}" -DCMAKE_CXX_FLAGS_DEBUG= \
  -DDENSERUN_CBLAS_INCLUDE_DIR="$blas/usr/include/aarch64-linux-gnu" \
  -DDENSERUN_BLAS_LIBRARY="$blas/usr/lib/aarch64-linux-gnu/blas/libblas.so"
cmake --build --preset aarch64 -j "$JOBS"
GCONV_PATH=$modules tools/with_aarch64.sh ctest --preset aarch64 -j "$JOBS" "$@"
