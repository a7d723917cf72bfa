#!/usr/bin/env bash
# Checks `denserun doctor` against NVIDIA's real libraries, which needs no GPU. It downloads about
# 3 GB from conda-forge with micromamba, so it is not part of CI.
# usage: check_nvidia_libraries.sh DENSERUN FOLDER
set -euo pipefail
denserun=$1
folder=$(realpath -m "$2")

# expect FOLDER WANTED UNWANTED: patterns for what the doctor says of the cuBLAS in that folder.
expect() {
  local listing
  listing=$("$denserun" doctor --set "gpu.library_dirs=[\"$1\"]" | sed -n '/cuBLAS:$/,/^$/p') || true
  echo "$listing"
  if ! grep -qE "$2" <<<"$listing" || grep -qE "$3" <<<"$listing"; then
    echo "expected /$2/ and not /$3/" >&2
    exit 1
  fi
}

install() { [[ -d $folder/$1 ]] || micromamba create -q -y -p "$folder/$1" -c conda-forge "${@:2}"; }

install 10.2 cudatoolkit=10.2
install 11.2 cudatoolkit=11.2
install 11.8 cudatoolkit=11.8
install 12 libcublas=12 cuda-cudart=12

# A missing symbol would make a library "unusable".
expect "$folder/10.2/lib" '^  10\.2\.2 ' 'unusable|known issue'
expect "$folder/11.2/lib" '^  11\.4\.1 ' 'unusable'
expect "$folder/11.2/lib" 'cublas_gemv_large_dim' 'unusable'
expect "$folder/11.8/lib" '^  11\.11\.3 ' 'unusable|cublas_gemv_large_dim'
expect "$folder/12/lib" '^  12\.' 'unusable|cublas_gemv_large_dim'

# mix CUBLAS CUBLASLT
mix() {
  mkdir -p "$folder/mixed"
  ln -sf "$folder/$1/lib/libcublas.so.11" "$folder/$2/lib/libcublasLt.so.11" "$folder/mixed"
}
mix 11.2 11.8
expect "$folder/mixed" 'its cuBLASLt is from another install' '^  11\.'
mix 11.8 11.2
expect "$folder/mixed" 'unusable: .*symbol' '^  11\.'
echo "all as expected"
