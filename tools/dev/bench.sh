#!/usr/bin/env bash
# ./dev bench
# It installs those that it can of the runtimes that the CPU path is compared with.
# shellcheck source=tools/dev/common.bash
source "$(dirname "$0")/common.bash"

need hyperfine
[[ $(uname -m) != x86_64 ]] || need libxsmm-dev
configure_with_python
python_tools plots
python_tools onnxruntime
python_tools tables
python_tools openvino || say "OpenVINO could not be installed, so it is left out"
conda_peer onnxruntime include/onnxruntime || true
conda_peer onednn include/oneapi || true
configure default -DCMAKE_PREFIX_PATH="$PEERS;$(echo "$ROOT"/build/tools/lib/*/site-packages/openvino)"
build benchmarks denserun_cli python_package
build/cpu_bench | tee build/speed.md
python tools/plot_speed.py build/speed.md build/speed.png
build/precision_bench --write build/networks
python bench/quantise.py build/networks
build/precision_bench build/networks | tee build/precision.md
python tools/plot_precision.py build/precision.md build/precision.png
[[ ! -x build/exports_bench ]] || build/exports_bench tests/data/*/model.onnx
[[ ! -x build/cold_bench ]] || build/cold_bench build/networks
[[ ! -x build/plugin_bench ]] || build/plugin_bench
released=build-release/x86_64/denserun-$(version)-linux-x86_64/bin/denserun
[[ ! -x $released ]] || python bench/release_bench.py build/denserun "$released" build/networks/{fashion,mnist,ppo,robot,wide}{,.qdq}.onnx
build/scaling_bench
PYTHONPATH=build/python-package python bench/python_call.py
PYTHONPATH=$ROOT/build/python-package python bench/parquet_bench.py
build/denserun convert examples/models/fashion_mnist.onnx build/model.bin
hyperfine --shell=none --warmup 3 --runs 100 'build/denserun build/model.bin --set gpu.mode=off'
build/cudasim healthy -- build/recovery_bench 2>build/recovery_bench.log
build/cudasim healthy -- build/scheduler_bench
build/cudasim healthy -- build/slowness_bench
build/cudasim healthy -- build/realtime_bench tests/data/lstm_step_policy/model.onnx
build/cudasim healthy -- build/checks_bench
python -B tests/ptx/count.py runtime/cuda/kernels.ptx
