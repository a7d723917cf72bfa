#!/usr/bin/env bash
# Runs a command in a copy of the sources, on a minimal Debian 12 with no compiler and no CUDA.
# That system is made in build-bare/ and kept; remove the folder to start afresh. It takes root.
# usage: in_bare_debian.sh COMMAND...
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD/build-bare

[[ -d $root ]] || debootstrap --variant=minbase bookworm "$root"
cp /etc/hosts /etc/resolv.conf "$root/etc"
mkdir -p "$root/src"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp -p --parents -t "$root/src"

# The mounts are private, and go when the command ends.
# shellcheck disable=SC2016
exec unshare --mount sh -ec 'mount --rbind /proc "$0/proc"; mount --rbind /dev "$0/dev"
  exec chroot "$0" "$@"' "$root" \
  env -i -C /src HOME=/root PATH=/usr/sbin:/usr/bin ${JOBS:+"JOBS=$JOBS"} ${CI:+"CI=$CI"} "$@"
