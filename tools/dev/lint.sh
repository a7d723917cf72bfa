#!/usr/bin/env bash
# ./dev lint
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

need clang-format-14 shellcheck
need_listed debian-server
need clang-tidy-22 || need clang-tidy-14
configure_with_python
python_tools lint
if ! command -v ptxas >/dev/null; then
  python_tools ptxas
  PATH=$PATH:$(echo "$ROOT"/build/tools/lib/*/site-packages/nvidia/cuda_nvcc/bin)
fi

say "formatting, layering and scripts"
sources | xargs clang-format-14 --dry-run --Werror
python3 tools/check_layers.py
shellcheck -x dev .ci/run packaging/*.bash packaging/debian/p* tests/*.sh tests/*/*.sh tools/*.sh tools/dev/* tools/release/*
ruff check --quiet
ruff format --check --quiet
mypy --no-error-summary

say "the PTX"
PTX_OUTPUT=build/kernels.ptx tools/dev/ptx.sh
cmp build/kernels.ptx runtime/cuda/kernels.ptx || { say "run ./dev ptx" && exit 1; }
python3 -B tests/ptx/check.py runtime/cuda/kernels.ptx
for architecture in sm_75 sm_80 sm_90; do
  ptxas --warning-as-error -arch "$architecture" runtime/cuda/kernels.ptx -o /dev/null
  ptxas --warning-as-error -arch "$architecture" tests/qualification/mischief.ptx -o /dev/null
done

say "clang-tidy"
python3 tools/run_clang_tidy.py build "$JOBS"
