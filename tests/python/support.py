"""What the Python tests share. They run under `cudasim healthy`."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import denserun

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
BUILD = Path(os.environ["DENSERUN_BUILD"])


@dataclass
class Case:
    """A stored model, with rows and ONNX Runtime's answers to them."""

    model: denserun.Model
    inputs: list
    outputs: list

    @staticmethod
    def named(name):
        def arrays(kind):
            return [np.load(file) for file in sorted((DATA / name).glob(f"{kind}_*.npy"))]

        model = denserun.Model.load(DATA / name / "model.onnx")
        return Case(model, arrays("input"), arrays("output"))


def assert_close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def cpu_policy():
    return denserun.Policy().set("gpu.mode=off")


def on_cpu(model):
    return denserun.Runtime(cpu_policy()).open(model)


def on_box(scenario, *command, **options):
    """Runs a command on a simulated box of its own."""
    words = [BUILD / "cudasim", scenario, "--", *command]
    return subprocess.run(words, capture_output=True, text=True, timeout=500, **options)


PRELUDE = f"""
import logging, os, sys, threading
sys.path.append({str(Path(__file__).parent)!r})
import numpy as np, pytest, denserun
from support import *
case = Case.named("rank3_time_series")
x, y = case.inputs[0], case.outputs[0]
"""


def script_on(scenario, script, **options):
    """Runs Python that must succeed, and returns the process."""
    done = on_box(scenario, sys.executable, "-c", PRELUDE + textwrap.dedent(script), **options)
    assert done.returncode == 0, done.stderr
    return done
