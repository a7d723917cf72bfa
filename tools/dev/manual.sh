#!/usr/bin/env bash
# ./dev manual [PYTEST_OPTION...]
# build/python-package stands in for the wheel that a reader installs.
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

need curl
configure_with_python
python_tools tables
build_with_server integrations python_package set_trouble
mkdir -p build/manual
printf '#!/bin/sh\nexec python -m denserun "$@"\n' >build/manual/denserun
chmod +x build/manual/denserun
PATH=$ROOT/build/manual:$PATH:$ROOT/build DENSERUN_BUILD=$ROOT/build PYTHONDONTWRITEBYTECODE=1 \
  PYTHONPATH=$ROOT/build/python-package pytest --quiet tests/manual "$@"
