#!/usr/bin/env bash
# Prints the notices of the libraries that are compiled into a release, as their packages give them.
# usage: notices.sh TOOLCHAIN_FOLDER
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/../dev/common.bash"

heading() { printf '\n======== %s ========\n\n' "$*"; }

echo "denserun's binaries hold parts of the following libraries."
echo "Eigen is used unchanged, and its source is at https://eigen.tuxfamily.org."
for package in libeigen3-dev libtomlplusplus-dev libspdlog-dev libfmt-dev libcli11-dev \
  nlohmann-json3-dev libxxhash-dev libprotozero-dev zlib1g-dev; do
  heading "$(dpkg-query -W -f '${source:Package} ${source:Upstream-Version}' $package)"
  cat /usr/share/doc/$package/copyright
done

heading "Boost (Asio and Beast), in the server"
# The whole file has two megabytes on the parts that are not used.
awk -v RS= '/^License: BSL-1.0\n/ { print; found = 1 } END { exit !found }' \
  /usr/share/doc/libboost[0-9]*-dev/copyright

heading "ONNX Runtime's headers, in its plugin"
cat "$(grep -ohP '"extracted_package_dir": "\K[^"]+' "$PEERS"/conda-meta/onnxruntime-cpp-*)/info/licenses/LICENSE"

heading "nanobind, in the Python module"
cat build/tools/lib/*/site-packages/nanobind-*.dist-info/licenses/LICENSE
heading "robin-map, in the Python module"
sed -n '1,/\*\//p' build/tools/lib/*/site-packages/nanobind/ext/robin_map/include/tsl/robin_map.h

heading "GCC's libstdc++ and libgcc, under GPL-3 with this exception"
cat "$1/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"

for license in Apache-2.0 GPL-3 LGPL-2.1 MPL-2.0; do
  heading "/usr/share/common-licenses/$license"
  cat /usr/share/common-licenses/$license
done
