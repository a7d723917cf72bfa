#!/usr/bin/env bash
# Installs a release's wheel into a fresh environment that has no compiler in its path, and runs the
# wheel's tests there.
# usage: check_wheel.sh PYTHON RELEASE_FOLDER BUILD_FOLDER
set -euo pipefail
tests=$(realpath "$(dirname "$0")/../python")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$1" -m venv env
install() { PATH=$work/env/bin pip install --quiet --disable-pip-version-check --only-binary :all: "$@"; }
install numpy pytest
install --no-index --find-links "$2" denserun
[[ -f $(echo env/lib/python3.1?/site-packages/denserun/lib/libdenserun_onnxruntime.so) ]]
DENSERUN_BUILD=$3 PYTHONDONTWRITEBYTECODE=1 "$3/cudasim" healthy -- \
  env/bin/pytest --quiet "$tests/installed/test_wheel.py" "$tests/test_calls.py" -k 'not git'
