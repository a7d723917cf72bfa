#!/usr/bin/env bash
# ./dev extended [SUITE...]
# The suites that take too long for CI. A failure does not stop the rest.
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

readonly LOGS=build/extended

run_suite() {
  local source
  [[ $1 == fuzz ]] || { ./dev "$1"; return; }
  for source in tests/fuzz/*_fuzzer.cpp; do
    ./dev fuzz "$(basename "$source" _fuzzer.cpp)" "${FUZZ_SECONDS:-60}" || return
  done
}

(($# > 0)) || set -- soak campaign load fuzz python aarch64 release image
mkdir -p $LOGS
echo "commit $(git describe --always --dirty)"
status=0
for suite in "$@"; do
  SECONDS=0 verdict=passed
  run_suite "$suite" >"$LOGS/$suite.log" 2>&1 || { verdict=FAILED && status=1; }
  printf '%-9s %s in %4d s   %s\n' "$suite" $verdict $SECONDS "$LOGS/$suite.log"
done
exit $status
