#!/usr/bin/env bash
# Runs a command where aarch64 programs start under qemu-user, as do the programs that they start.
# Unless the machine already does that, it takes Linux 6.7, which lets a user namespace have binary
# formats of its own. Nothing outside the command changes.
# usage: with_aarch64.sh COMMAND...
set -euo pipefail
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
# With GLib's own allocator, the child of an emulated program with threads can deadlock in qemu.
export G_SLICE=always-malloc
[[ ! -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ]] || exec "$@"

# shellcheck disable=SC2016
exec unshare --map-root-user --mount sh -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
  exec "$@"' sh "$@"
