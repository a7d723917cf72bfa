"""The container image, run as packaging/kubernetes.yaml would have it. `./dev image` runs these."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
CONFIG, DEPLOYMENT, _ = yaml.safe_load_all((ROOT / "packaging/kubernetes.yaml").read_text())
CONTAINER = DEPLOYMENT["spec"]["template"]["spec"]["containers"][0]
CONFINED = ["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
SIMULATOR = [
    f"--volume={ROOT}/build-release/x86_64:/simulator:ro",
    f"--volume={ROOT}/build-release/toolchains/x86_64/libraries/usr/lib/libblas.so.3:/usr/lib/libblas.so.3:ro",
    "--entrypoint=/simulator/cudasim",
]
IMAGES = json.dumps({"instances": [[0.5] * 784] * 50})


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def volumes(tmp_path):
    for name in ("config", "token", "models", "tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / "tmp").chmod(0o777)
    (tmp_path / "config/serve.toml").write_text(CONFIG["data"]["serve.toml"])
    (tmp_path / "token/token").write_text("a-token-for-this-test\n")
    shutil.copy(ROOT / "examples/models/fashion_mnist.onnx", tmp_path / "models/fashion.onnx")
    return [
        f"--volume={tmp_path / mount['name']}:{mount['mountPath']}"
        + (":ro" if mount.get("readOnly") else "")
        for mount in CONTAINER["volumeMounts"]
    ]


@pytest.fixture
def container(volumes):
    command = ["segfault", "--after", "2000", "--", "denserun", *CONTAINER["args"]]
    name = output_of(
        "podman", "run", "--detach", *CONFINED, *volumes, *SIMULATOR, CONTAINER["image"], *command
    ).strip()
    yield name
    subprocess.run(["podman", "logs", name])
    output_of("podman", "rm", "--force", name)


def inspect(container, field):
    return output_of("podman", "inspect", "--format={{" + field + "}}", container).strip()


def curl(container, path, *options, body=None):
    """From within its network, which has only loopback."""
    enter = ["podman", "unshare"] if os.geteuid() != 0 else []
    enter += ["nsenter", "--net", "--target", inspect(container, ".State.Pid")]
    return output_of(*enter, "curl", "--silent", *options, f"127.0.0.1:8080{path}", input=body)


def test_it_has_cublas_and_runs_as_an_ordinary_user():
    run = ["podman", "run", "--rm", *CONFINED]
    assert output_of(*run, "--entrypoint=id", CONTAINER["image"], "-u") == "65532\n"
    doctor = subprocess.run([*run, CONTAINER["image"], "doctor", "--json"], stdout=subprocess.PIPE)
    [library] = json.loads(doctor.stdout)["libraries"]
    assert library["path"].startswith("/opt/cuda/") and library["version"].startswith("12.")


def test_it_serves_through_a_crash_and_stops_cleanly(container):
    def assert_probes_pass():
        for probe in ("readinessProbe", "livenessProbe"):
            curl(
                container,
                CONTAINER[probe]["httpGet"]["path"],
                "--fail",
                "--retry",
                "30",
                "--retry-all-errors",
                "--retry-delay",
                "1",
            )

    def predict(*options):
        return json.loads(
            curl(
                container,
                "/v1/models/fashion:predict",
                "--data-binary",
                "@-",
                *options,
                body=IMAGES,
            )
        )

    assert_probes_pass()
    assert "predictions" not in predict()
    replies = []
    while len(replies) < 200 and not any(reply["parameters"]["degraded"] for reply in replies):
        replies.append(predict("--header", "Authorization: Bearer a-token-for-this-test"))
    on_gpu = next(reply for reply in replies if reply["parameters"]["processor"] == "gpu")
    assert replies[-1]["parameters"]["processor"] == "cpu"
    assert replies[-1]["predictions"][0] == pytest.approx(on_gpu["predictions"][0], abs=1e-3)
    assert_probes_pass()

    output_of("podman", "stop", container)
    assert inspect(container, ".State.ExitCode") == "0"
