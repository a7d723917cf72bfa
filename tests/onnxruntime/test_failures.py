"""The plugin's options, its health and its log, beside a GPU that fails."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from plugin import assert_same, floats, model_of, node, open_alone, open_with_plugin

from denserun.onnxruntime import get_health

BUILD = Path(os.environ["DENSERUN_BUILD"])
NETWORK = model_of(
    [
        node("Conv", "x k", "image"),
        node("Relu", "image", "bright"),
        node("Flatten", "bright", "flat"),
        node("Gemm", "flat w b", "hidden"),
        node("Tanh", "hidden", "bent"),
        node("MatMul", "bent v", "y"),
    ],
    {"x": ["n", 3, 10, 10]},
    "y",
    k=floats(4, 3, 3, 3),
    w=floats(256, 16) / 16,
    b=floats(16),
    v=floats(16, 5),
)
IMAGES = {"x": floats(4, 3, 10, 10)}
SCORES = open_alone(NETWORK).run(None, IMAGES)


@pytest.fixture
def set_trouble():
    def set_to(trouble):
        subprocess.run([BUILD / "set_trouble", trouble], check=True)

    yield set_to
    set_to("none")


def call_until(session, is_done):
    while not is_done(*get_health()):
        assert_same(session.run(None, IMAGES), SCORES)


@pytest.mark.parametrize(
    ("trouble", "failure"), [("poison", "context_lost"), ("hang", "timeout"), ("crash", "crash")]
)
def test_every_call_is_answered_and_the_gpu_comes_back(
    trouble, failure, set_trouble, tmp_path, capfd
):
    policy = tmp_path / "policy.toml"
    policy.write_text("gpu.call_timeout = '1s'\ngpu.startup_timeout = '3s'")
    session = open_with_plugin(NETWORK, {"policy": str(policy), "recovery.cooldown": "50ms"})
    call_until(session, lambda health: health.gpu_rows > 0)
    set_trouble(trouble)
    call_until(session, lambda health: failure in [each.failure for each in health.incidents])
    set_trouble("none")
    rows = get_health()[0].gpu_rows
    call_until(session, lambda health: health.state == "healthy" and health.gpu_rows > rows)
    assert "[W:onnxruntime:" in capfd.readouterr().err


def test_sessions_with_one_policy_share_a_runtime_and_take_calls_from_many_threads():
    sessions = [open_with_plugin(NETWORK, {"gpu.mode": "require", "name": name}) for name in "ab"]
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda session: session.run(None, IMAGES), sessions * 20):
            assert_same(scores, SCORES)
    (health,) = get_health()
    assert ([model.name for model in health.models], health.gpu_rows) == (["a", "b"], 160)
    sessions.clear()
    assert get_health() == []


def test_the_environment_names_a_policy_and_the_file_names_the_model(tmp_path, monkeypatch):
    (tmp_path / "ranker.onnx").write_bytes(NETWORK)
    (tmp_path / "policy.toml").write_text("model.ranker.mode = 'off'")
    monkeypatch.setenv("DENSERUN_POLICY", str(tmp_path / "policy.toml"))
    session = open_with_plugin(tmp_path / "ranker.onnx")
    assert_same(session.run(None, IMAGES), SCORES)
    assert (get_health()[0].gpus, get_health()[0].cpu_rows) == ([], 4)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"gpu.mood": "off"}, "did you mean gpu.mode"),
        ({"policy": "absent.toml"}, "absent.toml"),
        ({"polcy": "a"}, 'no option "polcy"'),
        ({"min_weights": "many"}, "whole number"),
    ],
)
def test_a_bad_option_is_refused(settings, reason):
    with pytest.raises(Exception, match=reason):
        open_with_plugin(NETWORK, settings)


@pytest.mark.parametrize("scenario", ["healthy", "no_driver", "hang"])
def test_python_may_exit_with_a_session_open(scenario):
    script = "from test_failures import *; s = open_with_plugin(NETWORK); s.run(None, IMAGES)"
    command = [BUILD / "cudasim", scenario, "--", sys.executable, "-B", "-c", script]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)
