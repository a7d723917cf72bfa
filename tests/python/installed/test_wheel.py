"""The package as pip installs it, used from outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, on_box

import denserun

CLASSIFY = """
import sys, numpy as np, denserun
runtime = denserun.Runtime(denserun.Policy().set("gpu.max_batch_rows=500"))
session = runtime.open(denserun.Model.load(sys.argv[1] + "/examples/models/fashion_mnist.onnx"))
session.wait_ready()
images = np.load(sys.argv[1] + "/tests/data/fashion_mnist/images.npy").reshape(-1, 784) / 255
labels = np.load(sys.argv[1] + "/tests/data/fashion_mnist/labels.npy")
right = {int((session(images).argmax(1) == labels).sum()) for _ in range(15)}
health = runtime.health()
failures = [incident.failure for incident in health.incidents]
print(*right, health.gpu_rows > 0, health.gpu.isolation, *failures)
"""


@pytest.fixture(params=["wheel", "git"])
def programs(request, tmp_path):
    """The folder with an environment's python and denserun. From git, that is the last commit."""
    if request.param == "wheel":
        assert "site-packages" in denserun.__file__
        return Path(sys.executable).parent
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", f"git+{ROOT.as_uri()}"], check=True)
    return tmp_path / "env/bin"


def test_it_runs_the_example_model_and_outlives_a_crash(programs, tmp_path):
    def classify(scenario):
        done = on_box(scenario, programs / "python", "-I", "-c", CLASSIFY, ROOT, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    assert classify("healthy") == "867 True process"
    assert classify("segfault") == "867 True process crash"
    model = ROOT / "examples/models/fashion_mnist.onnx"
    assert "on the GPU" in on_box("healthy", programs / "denserun", model, cwd=tmp_path).stderr
