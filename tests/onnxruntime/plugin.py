"""What the plugin's tests share. They run under `cudasim healthy`."""

import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper, numpy_helper

import denserun.onnxruntime as plugin

NAME = plugin.get_ep_name()
ort.register_execution_provider_library(NAME, plugin.get_library_path())
(DEVICE,) = [device for device in ort.get_ep_devices() if device.ep_name == NAME]
RANDOM = np.random.default_rng(1)


def open_alone(model):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_with_plugin(model, settings=None, log_level=3):
    options = ort.SessionOptions()
    options.log_severity_level = log_level
    options.add_provider_for_devices([DEVICE], settings or {})
    return ort.InferenceSession(model, options, enable_fallback=False)


def count_parts():
    """Of all sessions that are open."""
    return sum(len(health.models) for health in plugin.get_health())


def assert_same(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, np.ndarray) and theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
        elif isinstance(theirs, list):
            assert_same(ours, theirs)
        elif isinstance(theirs, dict):
            assert ours == pytest.approx(theirs, abs=tolerance)
        else:
            np.testing.assert_equal(ours, theirs)


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def node(op_type, inputs, output, **attributes):
    return helper.make_node(op_type, inputs.split(), output.split(), **attributes)


def model_of(nodes, inputs, outputs, hints=None, **constants):
    """`inputs` and `hints` map names to shapes, and `outputs` has names with spaces between."""

    def declare(name, shapes):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, (shapes or {}).get(name))

    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, inputs) for name in inputs],
        [
            declare(name, hints)
            if name in (hints or {})
            else helper.make_empty_tensor_value_info(name)
            for name in outputs.split()
        ],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
        value_info=[declare(name, hints) for name in hints or {} if name not in outputs.split()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
