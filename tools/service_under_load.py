"""Loads a server of two models with wrk, while the simulated GPU fails and a model is swapped.

It fails unless every request is answered, the metrics show each step, and the GPU comes back.

Usage: cudasim healthy -- python3 service_under_load.py BUILD_FOLDER PLOT
"""

import csv
import http.client
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

TOOLS = Path(__file__).resolve().parent
MODEL = TOOLS.parent / "examples/models/fashion_mnist.onnx"
POLICY = """
gpu.call_timeout = "500ms"
gpu.startup_timeout = "2s"
recovery.cooldown = "500ms"
recovery.max_cooldown = "1s"
"""
CONNECTIONS = 4
STEP_SECONDS = 2
LABELS_OF = {
    "poison": 'failure="context_lost"',
    "hang": 'failure="timeout"',
    "crawl": 'failure="timeout",cause="gpu_slow"',
    "crash": 'failure="crash"',
}
GPU_ROWS = 'denserun_rows_total{processor="gpu"}'
CPU_ROWS = 'denserun_rows_total{processor="cpu"}'


@dataclass
class Request:
    start: float
    milliseconds: float
    status: int
    on_gpu: bool


@dataclass
class Step:
    name: str
    start: float
    end: float


class Service:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        (folder / "policy.toml").write_text(POLICY)
        shutil.copy(MODEL, folder / "a.onnx")
        self.convert(folder / "b.bin", "fp16")
        self.process = subprocess.Popen(
            [build / "denserun", "serve", folder, folder / "policy.toml", "--port", "0"],
            stderr=subprocess.PIPE,
            text=True,
        )
        self.address = self.await_log("listening on").strip().rpartition("//")[2]

    def convert(self, file: Path, weights: str) -> None:
        command = [
            str(self.build / "denserun"),
            "convert",
            str(MODEL),
            str(file),
            "--weights",
            weights,
        ]
        subprocess.run(command, check=True, capture_output=True)

    def await_log(self, part: str) -> str:
        assert self.process.stderr
        return next(str(line) for line in self.process.stderr if part in line)

    def metrics(self) -> dict[str, float]:
        connection = http.client.HTTPConnection(self.address)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        connection.close()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def await_metric(self, start: str, at_least: float = 1) -> None:
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            for name, value in self.metrics().items():
                if name.startswith(start) and value >= at_least:
                    print(f"    {name} {value:.0f}")
                    return
            time.sleep(0.05)
        sys.exit(f"the metrics never showed {start}")

    def await_rows(self, state: str, rows: str) -> None:
        self.await_metric(f'denserun_state{{state="{state}"}}')
        self.await_metric(rows, self.metrics()[rows] + 1)

    def suffer(self, trouble: str) -> None:
        subprocess.run([self.build / "set_trouble", trouble], check=True)
        self.await_metric("denserun_incident_active{" + LABELS_OF[trouble])
        self.await_rows("degraded", CPU_ROWS)
        time.sleep(STEP_SECONDS)
        subprocess.run([self.build / "set_trouble", "none"], check=True)

    def swap_model(self) -> None:
        self.convert(self.folder / "b.bin", "bf16")
        self.process.send_signal(signal.SIGHUP)
        print("   ", self.await_log('replaced model "b"').strip())

    def serve_from_gpu(self) -> None:
        print("  back on the GPU")
        self.await_rows("healthy", GPU_ROWS)
        time.sleep(STEP_SECONDS)


def take_steps(service: Service) -> list[Step]:
    steps = []
    service.serve_from_gpu()
    for name in [*LABELS_OF, "swap"]:
        print(name)
        start = time.monotonic()
        if name == "swap":
            service.swap_model()
        else:
            service.suffer(name)
        steps.append(Step(name, start, time.monotonic()))
        service.serve_from_gpu()
    return steps


def take_steps_under_load(service: Service, folder: Path) -> list[Step]:
    options = [f"-t{CONNECTIONS}", f"-c{CONNECTIONS}", "-d10m", "--timeout=10s"]
    script = ["-s", str(TOOLS / "service_under_load.lua")]
    url = f"http://{service.address}"
    with subprocess.Popen(["wrk", *options, *script, url, "--", folder]) as wrk:
        try:
            return take_steps(service)
        finally:
            wrk.send_signal(signal.SIGINT)


def read_requests(folder: Path) -> list[Request]:
    return [
        Request(float(start), 1000 * (float(end) - float(start)), int(status), gpu_rows != "0")
        for file in folder.glob("requests*.csv")
        for start, end, status, gpu_rows in csv.reader(file.read_text().splitlines())
    ]


def plot(requests: list[Request], steps: list[Step], file: str) -> None:
    zero = min(each.start for each in requests)
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    for on_gpu, label, colour in [(True, "simulated GPU", "#0072b2"), (False, "CPU", "#d55e00")]:
        chosen = [each for each in requests if each.on_gpu == on_gpu]
        axes.scatter(
            [each.start - zero for each in chosen],
            [each.milliseconds for each in chosen],
            s=[2 if each.milliseconds < 100 else 14 for each in chosen],
            linewidths=0,
            color=colour,
            label=f"answered by the {label}",
        )
    for step in steps:
        axes.axvspan(step.start - zero, step.end - zero, color="0.9", zorder=0)
        axes.text(step.start - zero, 1.01, step.name, transform=axes.get_xaxis_transform())
    axes.set(xlabel="seconds", ylabel="latency of each request (ms)", yscale="log")
    axes.set_title("Simulated GPU: these are not a real card's times", pad=18)
    figure.legend(loc="outside lower center", ncols=2, markerscale=2, frameon=False)
    figure.savefig(file, dpi=100)


def print_latencies(requests: list[Request], steps: list[Step]) -> None:
    for step in [*steps, Step("whole run", 0, float("inf"))]:
        times = [
            each.milliseconds
            for each in requests
            if each.start <= step.end and step.start <= each.start + each.milliseconds / 1000
        ]
        median = statistics.median(times)
        print(
            f"{step.name}: {len(times)} requests, median {median:.2f} ms, most {max(times):.0f} ms"
        )


def main(build: str, plot_file: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        service = Service(Path(build), folder)
        try:
            steps = take_steps_under_load(service, folder)
        finally:
            service.process.terminate()
            service.process.communicate()
        requests = read_requests(folder)
        errors = int((folder / "errors").read_text())
    refused = sum(each.status != 200 for each in requests)
    print_latencies(requests, steps)
    print(f"{refused} requests refused, {errors} errors seen by wrk")
    plot(requests, steps, plot_file)
    return 1 if refused or errors or service.process.returncode else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
