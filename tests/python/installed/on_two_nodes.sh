#!/usr/bin/env bash
# Runs a command against a Ray cluster of two nodes with one GPU each, on two simulated boxes.
# It all lives in namespaces of its own, so its only network is loopback and no process is left.
# usage: on_two_nodes.sh SCENARIO SCENARIO COMMAND...
set -euo pipefail
if (($$ != 1)); then
  exec unshare --map-root-user --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi
ip link set lo up
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
export RAY_TMPDIR=$HOME RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS=127.0.0.1:6379 RAY_AUTH_MODE=token
# Otherwise the first actor that is up may finish a small job alone.
export RAY_DATA_DEFAULT_WAIT_FOR_MIN_ACTORS_S=300
ray get-auth-token --generate >/dev/null

# start_node SCENARIO RAY_OPTION...
# The box lasts as long as its command, and the FIFO tells when the node is up.
start_node() {
  mkfifo "$RAY_TMPDIR/started"
  # shellcheck disable=SC2016
  "$DENSERUN_BUILD/cudasim" "$1" -- sh -c 'ray start "$@" >&2; echo $? >"$0"; sleep infinity' \
    "$RAY_TMPDIR/started" --node-ip-address 127.0.0.1 --num-cpus 2 --num-gpus 1 \
    --object-store-memory 500000000 --disable-usage-stats "${@:2}" &
  [[ $(<"$RAY_TMPDIR/started") == 0 ]]
  rm "$RAY_TMPDIR/started"
}

start_node "$1" --head --include-dashboard false
start_node "$2" --address "$RAY_ADDRESS"
"${@:3}"
