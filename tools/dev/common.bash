# What ./dev and its commands share. It moves to the top of the repository.
# shellcheck shell=bash
set -euo pipefail
export CALLERS_FOLDER=${CALLERS_FOLDER:-$PWD} JOBS=${JOBS:-$(nproc)}
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
readonly ROOT=$PWD PEERS=$PWD/build/peers

say() { echo "dev: $*" >&2; }

version() { grep -oP 'project\(denserun VERSION \K[0-9.]+' CMakeLists.txt; }

# need DEBIAN_PACKAGE...
need() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu; make sure that you have the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "installing ${missing[*]}${as_root[*]:+ (with sudo)}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# listed NAME
# Prints the entries of requirements/NAME.txt.
listed() { grep -v '^#' "requirements/$1.txt"; }

need_listed() {
  local packages
  mapfile -t packages < <(listed "$1")
  need "${packages[@]}"
}

# unpack_debian ARCHITECTURE FOLDER PACKAGE...
# Unpacks packages into FOLDER, so that the machine need not take on a second architecture.
unpack_debian() {
  local package apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1"
    -o "Dir::State=$2/apt" -o "Dir::Cache=$2/apt" -o Dir::State::status=/dev/null
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$2/apt/lists/partial"
  "${apt[@]}" update
  (cd "$2/apt" && "${apt[@]}" download "${@:3}")
  for package in "$2"/apt/*.deb; do dpkg-deb --extract "$package" "$2"; done
  rm -r "$2/apt"
}

# configure PRESET [CMAKE_OPTION...]
configure() {
  need_listed debian-build
  cmake --preset "$@" --log-level=WARNING >/dev/null
}

# build [TARGET...]
build() {
  configure default
  cmake --build --preset default -j "$JOBS" ${1:+--target "$@"} >&2
}

# The server takes a while to compile, so only those who use it wait for that.
build_with_server() {
  need_listed debian-server
  build denserun_cli cudasim denserun-serve "$@"
}

# python_tools NAME
# Installs requirements/NAME.txt into build/tools, and puts that first in the path.
python_tools() {
  need python3 python3-venv
  [[ -x build/tools/bin/pip ]] || python3 -m venv build/tools
  PATH=$ROOT/build/tools/bin:$PATH
  pip install --quiet --disable-pip-version-check -r "requirements/$1.txt" >&2
}

# configure_with_python [CMAKE_OPTION...]
# Adds the Python module, its tests and the test of NVML's prototypes to build/.
# A box that cannot reach PyPI can do without them.
configure_with_python() {
  need python3-dev python3-venv
  if python_tools test; then
    configure default "$@" -DDENSERUN_BUILD_PYTHON=ON -DPython_EXECUTABLE="$ROOT/build/tools/bin/python" \
      -DCMAKE_INCLUDE_PATH="$(echo "$ROOT"/build/tools/lib/*/site-packages/nvidia/nvml_dev/include)"
  else
    say "nanobind, NumPy or pytest could not be installed, so the Python module is left out"
    [[ -z ${CI:-} ]]
  fi
}

# test_with PYTHON_FOLDER PYTEST_ARGUMENT...
test_with() {
  DENSERUN_BUILD=$ROOT/build PYTHONPATH=$ROOT/build/python-package:$ROOT/tests/service PYTHONDONTWRITEBYTECODE=1 \
    build/cudasim healthy -- "$1/bin/pytest" --quiet "${@:2}"
}

# conda_create FOLDER PACKAGE...
conda_create() { micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >&2; }

# conda_peer NAME SIGN
# Installs requirements/conda-NAME.txt into build/peers, unless the path SIGN shows that it is there.
conda_peer() {
  local action=create
  [[ ! -e $PEERS/$2 ]] || return 0
  [[ ! -d $PEERS ]] || action=install
  micromamba $action --yes --quiet --prefix "$PEERS" --channel conda-forge "$(listed "conda-$1")" >&2 &&
    return
  say "$1 comes from conda-forge by micromamba, and could not be installed"
  return 1
}

build_plugin() {
  need libonnx-testdata
  need_listed debian-server
  conda_peer onnxruntime include/onnxruntime
  configure_with_python -DCMAKE_PREFIX_PATH="$PEERS"
  build onnxruntime_host python_package set_trouble
}

sources() {
  find include support runtime examples integrations python tests bench \
    \( -name '*.[ch]' -o -name '*.[ch]pp' -o -name '*.cu' -o -name '*.cuh' \) | sort
}
