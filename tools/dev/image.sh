#!/usr/bin/env bash
# ./dev image
# BASE names another Debian or Ubuntu image to start from.
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

need podman curl
python_tools image
[[ -f build/release/denserun-$(version)-linux-x86_64.tar.gz ]] || tools/dev/release.sh x86_64
podman build -f packaging/Containerfile -t "denserun:$(version)" ${BASE:+--build-arg "BASE=$BASE"} build/release
kubernetes-validate --strict packaging/kubernetes.yaml
PYTHONDONTWRITEBYTECODE=1 pytest --quiet tests/release/test_image.py
