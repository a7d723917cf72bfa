#!/usr/bin/env bash
# ./dev release [x86_64 | aarch64 | check]
# Makes and tests the release for one architecture or both, in build/release. It publishes nothing.
# `check` is for CI: an x86-64 archive that is quick to compile, and is not kept.
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=tools/release/toolchain.bash
source tools/release/toolchain.bash

readonly OUTPUT=$ROOT/build/release OLD_COMPILER=$ROOT/build-release/toolchains/gcc7

# make_archive ARCHITECTURE BUILD_FOLDER OUTPUT_FOLDER [CMAKE_OPTION...]
make_archive() {
  local name build=$2 output=$3
  name=denserun-$(version)-linux-$1
  use_toolchain "$1"
  configure release --fresh -B "$build" "${@:4}"
  cmake --build "$build" -j "$JOBS" --target denserun_cli integrations cudasim >&2
  rm -rf "${build:?}/$name"
  cmake --install "$build" --strip --prefix "$build/$name" >/dev/null
  tar --create --gzip --file "$output/$name.tar.gz" --directory "$build" \
    --owner=0 --group=0 --sort=name --mtime="@$SOURCE_DATE_EPOCH" "$name"
  DENSERUN_ARCHIVE=$output/$name.tar.gz DENSERUN_BUILD=$build DENSERUN_OLD_COMPILER=$OLD_COMPILER \
    PYTHONDONTWRITEBYTECODE=1 pytest --quiet tests/release/test_archive.py >&2
}

make_archive_and_package() {
  local build=$ROOT/build-release/$1
  make_archive "$1" "$build" "$OUTPUT"
  (cd "$build" && cpack -D CMAKE_SUPPRESS_DEVELOPER_WARNINGS=ON >&2 && mv denserun_*.deb "$OUTPUT")
}

# They share the archive's build folder, so only the module is compiled for each.
make_wheels() {
  local version python build=$ROOT/build-release/x86_64
  for version in 3.10 3.11 3.12; do
    python=$ROOT/build-release/toolchains/python$version
    [[ -x $python/bin/pip ]] || conda_create "$python" "python=$version" pip
    "$python/bin/pip" install --quiet --root-user-action=ignore -r requirements/wheel.txt
    rm -f "$build"/CMakeCache.txt "$build"/denserun-*.whl
    CMAKE_BUILD_PARALLEL_LEVEL=$JOBS "$python/bin/pip" wheel --quiet --no-deps --no-build-isolation \
      --config-settings "build-dir=$build" --config-settings cmake.args=--toolchain=cmake/release.cmake \
      --config-settings install.strip=true --wheel-dir "$build" . >&2
    auditwheel repair --plat manylinux_2_27_x86_64 --only-plat --wheel-dir "$OUTPUT" "$build"/denserun-*.whl
    tests/release/check_wheel.sh "$python/bin/python" "$OUTPUT" "$build" >&2
  done
}

[[ $(uname -m) == x86_64 ]] || { say "a release is built on x86-64, for Arm too" && exit 1; }
unshare --map-root-user --mount true || { say "its tests take user namespaces" && exit 1; }
umask 022
(($# > 0)) || set -- x86_64 aarch64
need git dpkg-dev file
need_listed debian-build
need_listed debian-server
conda_peer onnxruntime include/onnxruntime
python_tools release
mapfile -t packages < <(listed conda-old-compiler)
[[ -d $OLD_COMPILER/conda-meta ]] || conda_create "$OLD_COMPILER" "${packages[@]}"
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH
[[ -z $(git status --porcelain) ]] || say "the checkout has changes, and they go into the release"

mkdir -p "$OUTPUT"
for part in "$@"; do
  case $part in
    x86_64)
      rm -f "$OUTPUT"/denserun*{x86_64,amd64}*
      make_archive_and_package x86_64
      make_wheels
      ;;
    aarch64)
      rm -f "$OUTPUT"/denserun*{aarch64,arm64}*
      need qemu-user-static
      make_archive_and_package aarch64
      ;;
    check)
      make_archive x86_64 "$ROOT/build-release/check" "$ROOT/build-release/check" \
        -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=
      exit
      ;;
    *) say "name x86_64 or aarch64, not '$part'" && exit 2 ;;
  esac
done
cp "$DENSERUN_TOOLCHAIN/NOTICES" "$OUTPUT"
(cd "$OUTPUT" && sha256sum NOTICES denserun* | tee SHA256SUMS)
