"""Runs NVIDIA's tritonserver and perf_analyzer, from their wheels."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
from pathlib import Path

import tritonclient.http
from server import BUILD

PACKAGES = Path(sysconfig.get_path("purelib"))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Triton:
    """On loopback, with no model loaded yet."""

    def __init__(self, repository, *options, before=()):
        self.repository = repository
        self.ports = dict(zip(["http", "grpc", "metrics"], free_ports(3), strict=True))
        command = [
            "env",
            f"LD_PRELOAD={BUILD / 'libtwo_gpus.so'}",
            PACKAGES / "pytriton/tritonserver/bin/tritonserver",
            f"--model-repository={repository}",
            f"--backend-directory={BUILD / 'backends'}",
            "--model-control-mode=explicit",
            "--allow-gpu-metrics=false",
            *(f"--cuda-memory-pool-byte-size={gpu}:0" for gpu in (0, 1)),
            *(f"--{kind}-address=127.0.0.1" for kind in self.ports),
            *(f"--{kind}-port={port}" for kind, port in self.ports.items()),
        ]
        self.process = subprocess.Popen(
            [*before, *command, *options], stderr=subprocess.PIPE, text=True
        )
        has_metrics = "--allow-metrics=false" not in options
        last_to_start = "Metrics Service" if has_metrics else "HTTPService"
        assert any(f"Started {last_to_start}" in line for line in self.process.stderr)
        # It says that a moment before it listens.
        while self.process.poll() is None and not is_listening(
            self.ports["metrics" if has_metrics else "http"]
        ):
            pass
        self.client = tritonclient.http.InferenceServerClient(self.address("http"), concurrency=8)

    def address(self, kind):
        return f"127.0.0.1:{self.ports[kind]}"

    def load(self, name, model, configuration=""):
        folder = self.repository / name
        (folder / "1").mkdir(parents=True, exist_ok=True)
        shutil.copy(model, folder / "1" / f"model{model.suffix}")
        for weights in model.parent.glob("*.data"):
            shutil.copy(weights, folder / "1")
        (folder / "config.pbtxt").write_text(f'backend: "denserun"\n{configuration}')
        self.client.load_model(name)

    def metric(self, name, *labels):
        """The sum of its series that have those labels."""
        with urllib.request.urlopen(f"http://{self.address('metrics')}/metrics") as reply:
            lines = reply.read().decode().splitlines()
        chosen = [
            line
            for line in lines
            if line.startswith(name + "{") and all(each in line for each in labels)
        ]
        return sum(float(line.split()[-1]) for line in chosen)

    def stop(self):
        """Returns the rest of its log."""
        self.client.close()
        self.process.terminate()
        log = self.process.communicate()[1]
        assert self.process.returncode == 0, log
        return log


@contextlib.contextmanager
def perf_analyzer(model, address, *options):
    """It needs a cudart only in order to start, and is no part of the simulated box."""
    with tempfile.TemporaryDirectory() as folder:
        (cudart,) = PACKAGES.glob("nvidia_pytriton.libs/libcudart-*")
        (Path(folder) / "libcudart.so.12").symlink_to(cudart)
        command = [
            Path(sys.prefix) / "perf/bin/perf_analyzer",
            "-m",
            model,
            "-u",
            address,
            *options,
        ]
        with subprocess.Popen(
            command,
            env={"LD_LIBRARY_PATH": folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def rate_of(model, address, *options):
    """Requests per second, from eight clients with one row each."""
    measuring = [
        "--concurrency-range=8",
        "--measurement-interval=1500",
        "--stability-percentage=50",
    ]
    with perf_analyzer(model, address, *measuring, *options) as process:
        report = process.communicate()[0]
    assert process.returncode == 0, report
    return float(re.search(r"Throughput: ([\d.e+]+) infer/sec", report)[1])
