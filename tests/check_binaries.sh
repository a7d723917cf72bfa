#!/usr/bin/env bash
# usage: check_binaries.sh BUILD_FOLDER KERNEL_OBJECT...
set -euo pipefail
build=$1
shift

expect_none() {
  [[ -z $2 ]] && return
  printf '%s:\n%s\n' "$1" "$2" >&2
  exit 1
}

for binary in "$build"/{libdenserun.so,denserun} "$build"/denserun-{worker,serve}; do
  [[ -e $binary || $binary != *-serve ]] || continue
  needed=$(ldd "$binary")
  expect_none "$binary needs more than the C and C++ runtimes" \
    "$(grep -vE 'linux-vdso|ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+|denserun)\.so' <<<"$needed")"
done

exported=$(nm --dynamic --defined-only --demangle "$build/libdenserun.so" | cut -d' ' -f3-)
grep -q 'denserun::Session::run' <<<"$exported"
expect_none "the library exports symbols that are not denserun's" \
  "$(grep -vE '^((typeinfo|typeinfo name|vtable) for )?denserun(::|_)' <<<"$exported")"

# A function shared with the rest of the program could bring AVX-512 to a processor without it.
for object in "$@"; do
  symbols=$(nm --defined-only --extern-only "$object" | cut -d' ' -f3)
  name=$(grep -oP 'k\K\w+(?=Kernels)' <<<"$symbols")
  expect_none "the $name kernels share symbols with other code" \
    "$(grep -vE "Eigen$name|k${name}Kernels|^DW\.ref\.|^__clang_call_terminate" <<<"$symbols")"
done
