"""A release's archive on a box with glibc 2.17. `./dev release` runs these."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE, BUILD, TOOLCHAIN, OLD_COMPILER = (
    Path(os.environ[f"DENSERUN_{name}"])
    for name in ("ARCHIVE", "BUILD", "TOOLCHAIN", "OLD_COMPILER")
)
IS_ARM = TOOLCHAIN.name == "aarch64"
PREFIX = "/some where/" + ARCHIVE.name.removesuffix(".tar.gz")
# Those of Ubuntu 18.04's C library, and of GCC 7.
NEWEST = {"GLIBC": (2, 27), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
IMAGES = np.load(ROOT / "tests/data/fashion_mnist/images.npy").reshape(-1, 784) / np.float32(255)
LABELS = np.load(ROOT / "tests/data/fashion_mnist/labels.npy")
# An emulated processor is slow, and would lose the GPU its rows.
POLICY = (
    "[gpu]\nmax_batch_rows = 500\nhedge = false\ncall_timeout = '60s'\nstartup_timeout = '200s'\n"
)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    root = tmp_path_factory.mktemp("box") / "root"
    shutil.copytree(next(TOOLCHAIN.glob("*/sysroot")), root, symlinks=True)
    for folder in ("proc", "dev", "sys", "tmp", "build", "some where"):
        (root / folder).mkdir()
    # conda-forge has no old C++ library for Arm.
    cpp = next(TOOLCHAIN.glob("lib/gcc/*/14.*")) if IS_ARM else OLD_COMPILER / "lib"
    for library in ("libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(cpp / library, root / "lib64")
    shutil.copy(TOOLCHAIN / "libraries/usr/lib/libblas.so.3", root / "lib64")
    subprocess.run(["tar", "-xf", ARCHIVE, "-C", root / "some where"], check=True)
    shutil.copy(ROOT / "examples/models/fashion_mnist.onnx", root / "model.onnx")
    (root / "policy.toml").write_text(POLICY)
    return root


def on(box, scenario, *command):
    enter = [ROOT / "tests/release/on_old_box.sh", box, BUILD]
    emulate = [ROOT / "tools/with_aarch64.sh"] if IS_ARM else []
    return [*emulate, *enter, "/build/cudasim", scenario, "--", *command]


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    return done.stdout


def right_answers(scores):
    return int((np.reshape(scores, (-1, len(LABELS), 10)).argmax(2) == LABELS).sum())


def test_no_binary_needs_more_than_an_old_system_has(box):
    files = [
        file for file in (box / PREFIX[1:]).rglob("*") if file.is_file() and not file.is_symlink()
    ]
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) == 6
    for binary in binaries:
        text = run(["readelf", "--wide", "--dynamic", "--version-info", binary])
        versions = re.findall(r"Name: ([A-Z]+)_([\d.]+)", text)
        assert versions
        for library, version in versions:
            assert tuple(map(int, version.split("."))) <= NEWEST[library], (binary, library)
        for needed in re.findall(r"Shared library: \[(.*)\]", text):
            assert re.match(r"ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+|denserun)\.so", needed)
        for path in re.findall(r"Library r(?:un)?path: \[(.*)\]", text):
            assert all(folder.startswith("$ORIGIN") for folder in path.split(":")), binary
    assert "Mozilla Public License" in (box / PREFIX[1:] / "share/doc/denserun/NOTICES").read_text()


@pytest.mark.parametrize(
    "scenario, repeats, failures", [("healthy", 1, []), ("segfault", 15, ["crash"])]
)
def test_the_command_classifies(box, scenario, repeats, failures):
    np.save(box / "images.npy", np.tile(IMAGES, (repeats, 1)))
    files = [
        "-i",
        "images.npy",
        "-o",
        "scores.npy",
        "--report",
        "report.json",
        "--policy",
        "policy.toml",
    ]
    run(on(box, scenario, PREFIX + "/bin/denserun", "model.onnx", *files))
    assert right_answers(np.load(box / "scores.npy")) == 867 * repeats
    report = json.loads((box / "report.json").read_text())
    assert [incident["failure"] for incident in report["incidents"]] == failures
    assert report["gpu"]["isolation"] == "process" and report["rows"]["gpu"] > 0
    assert (report["rows"]["cpu"] > 0) == bool(failures)


def test_the_command_reads_a_spreadsheets_utf16(box):
    text = "\r\n".join("\t".join(map(str, image)) for image in IMAGES)
    (box / "images.tsv").write_text(text, encoding="utf-16")
    scores = run(on(box, "no_driver", PREFIX + "/bin/denserun", "model.onnx", "-i", "images.tsv"))
    assert right_answers(np.loadtxt(scores.splitlines(), delimiter=",")) == 867


def test_the_server_answers_through_a_crash(box):
    flags = ["--port=0", "--policy=policy.toml", "--max-wait=60s"]
    command = on(box, "segfault", PREFIX + "/bin/denserun", "serve", "model.onnx", *flags)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(
                found[1]
                for line in server.stderr
                if (found := re.search(r"listening on (\S+)", line))
            )
            assert_serves_through_a_crash(url)
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def assert_serves_through_a_crash(url):
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Inference-Header-Content-Length": "0"}
    request = urllib.request.Request(url + "/v2/models/model/infer", IMAGES.tobytes(), headers)
    gpu_rows = 0
    for _ in range(500):
        with client.open(request, timeout=200) as reply:
            length, body = int(reply.headers["Inference-Header-Content-Length"]), reply.read()
        assert right_answers(np.frombuffer(body[length:], np.float32)) == 867
        outcome = json.loads(body[:length])["parameters"]
        gpu_rows += outcome["gpu_rows"]
        if outcome["degraded"]:
            break
    with client.open(url + "/readyz") as reply:
        assert [incident["failure"] for incident in json.load(reply)["incidents"]] == ["crash"]
    assert gpu_rows > 0 and outcome["cpu_rows"] > 0


@pytest.mark.skipif(IS_ARM, reason="conda-forge has no old compiler for Arm")
def test_a_host_built_with_gcc_7_links_it_and_catches_its_errors(box):
    os.environ["PKG_CONFIG_PATH"] = str(box / "here/lib/pkgconfig")
    shutil.copytree(box / PREFIX[1:], box / "here", symlinks=True)
    flags = run(["pkg-config", "--cflags", "--libs", "denserun"]).split()
    compiler = OLD_COMPILER / "bin/x86_64-conda-linux-gnu-g++"
    strict = ["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", "-Wl,-rpath,/here/lib"]
    run([compiler, *strict, ROOT / "tests/release/old_host.cpp", *flags, "-o", box / "host"])
    assert run(on(box, "handle_oom", "/host", "model.onnx")) == "handle_oom free_mib=73\n"
