#!/usr/bin/env bash
# Runs a command with nothing of this machine's libraries: its root is a copy of a toolchain's old
# system, in which BUILD_FOLDER is /build. The mounts are private, and go when the command ends.
# usage: on_old_box.sh ROOT BUILD_FOLDER COMMAND...

# A missing symbol then shows at once. And glibc 2.17 on Arm crashes if it binds late under an auditor.
export LD_BIND_NOW=1
# shellcheck disable=SC2016
exec unshare --map-root-user --mount sh -ec '
  for folder in proc dev sys; do mount --rbind /$folder "$0/$folder"; done
  mount --bind "$1" "$0/build"
  shift
  exec /usr/sbin/chroot "$0" "$@"' "$@"
