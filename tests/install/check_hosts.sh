#!/usr/bin/env bash
# Builds other people's programs against denserun, and runs them on the simulator.
#
# usage: check_hosts.sh BUILD_FOLDER HOW [--crowded]
#   moved      install BUILD_FOLDER, and move the prefix
#   system     use what is installed in /usr, as from the Debian package
#   fetched    have FetchContent build the repository's last commit
#   --crowded  also try a host with its own Eigen, spdlog and toml++
set -euo pipefail
build=$(realpath "$1")
how=$2
crowded=${3:-}
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
model=$PWD/examples/models/fashion_mnist.onnx
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace

# Under this policy, an answer proves that the worker was found.
on_simulator() {
  DENSERUN_POLICY=$PWD/tests/install/host/host.toml "$build/cudasim" healthy -- "$@"
}

# check_cmake_hosts [CMAKE_OPTION...]
check_cmake_hosts() {
  cmake -S tests/install/host -B "$work/host" -G Ninja --log-level=WARNING "$@"
  cmake --build "$work/host" -j "${JOBS:-1}" --target all ${crowded:+crowded_host}
  "$build/cudasim" healthy -- "$work/host/cpp_host" "$model" | cmp - tests/install/host/host.toml
  on_simulator "$work/host/c_host" "$model" | grep 'from the GPU'
  [[ -z $crowded ]] || "$work/host/crowded_host" 2>&1 | grep 'denserun: warning.*novel'
}

check_pkg_config() {
  local flags
  read -ra flags <<<"$(pkg-config --cflags --libs denserun)"
  "${CC:-cc}" examples/embed/main.c "${flags[@]}" -o "$work/c_host" \
    -Wl,-rpath,"$(pkg-config --variable=libdir denserun)"
  on_simulator "$work/c_host" "$model" | grep 'from the GPU'
  "${CXX:-c++}" -x c++ -fno-exceptions -fsyntax-only -Wno-narrowing \
    -I"$(pkg-config --variable=includedir denserun)" examples/embed/main.c
}

check_bad_policy_fails_the_build() {
  mkdir -p "$work/typo/app"
  printf '[gpu]\nmood = "off"\n' >"$work/typo/typo.toml"
  cat >"$work/typo/CMakeLists.txt" <<CMAKE
cmake_minimum_required(VERSION 3.22)
project(typo C)
find_package(denserun REQUIRED)
add_subdirectory(app)
denserun_embed_policy(typo policy typo.toml)
CMAKE
  cat >"$work/typo/app/CMakeLists.txt" <<CMAKE
add_executable(typo "$PWD/examples/embed/main.c")
target_link_libraries(typo denserun::denserun)
CMAKE
  cmake -S "$work/typo" -B "$work/typo/build" -G Ninja -DCMAKE_PREFIX_PATH="$1" >/dev/null
  if cmake --build "$work/typo/build" >"$work/typo/log"; then false; fi
  grep 'typo.toml:2.*mood' "$work/typo/log"
}

# complete_words PREFIX WORD...
complete_words() {
  # shellcheck disable=SC2016
  bash -c 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
    _denserun "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf "%s\n" "${COMPREPLY[@]}"' \
    "$1/share/bash-completion/completions/denserun" "$1/bin/denserun" "${@:2}"
}

check_command() {
  local prefix=$1 manual command commands word
  on_simulator "$prefix/bin/denserun" "$model"
  for word in default edge strict; do
    "$prefix/bin/denserun" policy "$prefix/share/denserun/$word.toml" 2>&1 >/dev/null | cmp - /dev/null
  done
  [[ $(complete_words "$prefix" status --p) == --prometheus ]]
  [[ $(complete_words "$prefix" doctor --set gpu.call) == gpu.call_timeout= ]]

  # The man page names every command and option.
  manual=$(zcat -f "$prefix"/share/man/man1/denserun.1* | tr -d "\\\\")
  mkdir "$work/empty"
  mapfile -t commands < <(cd "$work/empty" && complete_words "$prefix" '')
  [[ " ${commands[*]} " == *' doctor '* ]]
  for command in MODEL "${commands[@]}"; do
    for word in "$command" $(complete_words "$prefix" "$command" --); do
      grep -qwF -e "$word" <<<"$manual" || { echo "the man page lacks $word" >&2 && false; }
    done
  done
}

check_prefix() {
  check_cmake_hosts -DCMAKE_PREFIX_PATH="$1"
  check_pkg_config
  check_bad_policy_fails_the_build "$1"
  check_command "$1"
}

case $how in
  moved)
    for component in runtime development; do
      cmake --install "$build" --prefix "$work/first" --component $component >/dev/null
    done
    mv "$work/first" "$work/second"
    PKG_CONFIG_PATH=$(dirname "$(find "$work/second" -name denserun.pc)") check_prefix "$work/second"
    ;;
  system) check_prefix /usr ;;
  fetched)
    check_cmake_hosts -DDENSERUN_GIT_URL="file://$PWD" -DDENSERUN_GIT_TAG="$(git rev-parse HEAD)" \
      -DDENSERUN_WARNINGS_AS_ERRORS=ON
    ;;
  *) false ;;
esac
