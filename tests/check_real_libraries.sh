#!/usr/bin/env bash
# With NVIDIA's real libraries and no GPU, denserun says why and answers on the CPU.
# usage: check_real_libraries.sh DENSERUN MODEL STUB_DRIVER
set -euo pipefail
denserun=$1 model=$2 stub=$3
[[ -e /dev/nvidiactl ]] && echo "this machine has a GPU" && exit 77

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
ln -s "$stub" "$folder/libcuda.so.1"

# expect STATUS PATTERN COMMAND...
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  # shellcheck disable=SC2053
  [[ $status == "$1" && $output == $2 ]] && return
  printf 'expected status %s and %s, but got status %s and:\n%s\n' "$1" "$2" "$status" "$output" >&2
  exit 1
}

for isolation in process thread; do
  run=("$denserun" "$model" --set "gpu.isolation=$isolation")
  with_stub=(env "LD_LIBRARY_PATH=$folder" "${run[@]}")
  expect 0 '*no_gpu*on the CPU; the answers are right' "${run[@]}"
  expect 0 "*CUDA_ERROR_STUB_LIBRARY*stub_driver*$folder*on the CPU; the answers are right" "${with_stub[@]}"
  expect 1 '*forbids the CPU (no_gpu*' "${run[@]}" --set gpu.mode=require
  expect 1 '*forbids the CPU (stub_driver*' "${with_stub[@]}" --set gpu.mode=require
done
