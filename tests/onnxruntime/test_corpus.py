"""Every case that ONNX Runtime runs alone gives the same answers with the plugin.

DENSERUN_MODELS may name another folder of cases that are laid out as those of tests/data.
"""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from plugin import assert_same, count_parts, open_alone, open_with_plugin

EXPORTED = Path(os.environ.get("DENSERUN_MODELS", Path(__file__).parents[1] / "data"))
CONFORMANCE = Path("/usr/share/libonnx-testdata/data")
RANDOM_OPERATORS = {
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
    "Multinomial",
    "Bernoulli",
}


def numbered(folder, pattern):
    return sorted(folder.glob(pattern), key=lambda path: int(path.stem.rpartition("_")[2]))


def as_declared(array, declared):
    """Some cases store a batch for a model that takes one row, or a state without its layers."""
    array = array.astype(np.float64) if declared.type == "tensor(double)" else array
    shape = [size if isinstance(size, int) else -1 for size in declared.shape]
    if shape and -1 not in shape:
        array = array.reshape(-1)[: np.prod(shape)]
    return array.reshape(shape) if shape and shape.count(-1) <= 1 else array


def compare_all(cases, settings):
    """Each case is a name, a model and its inputs. Counts those that ran and were claimed."""
    ran, claimed = 0, 0
    for name, model, arrays in cases:
        if "training_dropout" in name or RANDOM_OPERATORS & {
            each.op_type for each in model.graph.node
        }:
            continue
        try:
            alone = open_alone(model.SerializeToString())
            ports = zip(alone.get_inputs(), arrays, strict=True)
            inputs = {port.name: as_declared(array, port) for port, array in ports}
            expected = alone.run(None, inputs)
        except Exception as error:
            print(f"{name} does not run alone: {error}")
            continue
        print(name)
        session = open_with_plugin(model.SerializeToString(), settings)
        assert_same(session.run(None, inputs), expected)
        ran += 1
        claimed += count_parts() > 0
        del session
    print(f"{ran} cases ran, and the plugin took nodes of {claimed}")
    return ran, claimed


def test_exported_models():
    files = sorted(EXPORTED.rglob("model.onnx"))
    cases = (
        (str(file), onnx.load(file), map(np.load, numbered(file.parent, "input_*.npy")))
        for file in files
    )
    ran, claimed = compare_all(cases, {"gpu.mode": "require"})
    assert ran >= 14 and claimed >= 11


def conformance_cases():
    """Each as it is, and with all inputs but the first as constants, as a network has them."""
    for file in sorted(CONFORMANCE.glob("*/*/model.onnx")):
        model = onnx.load(file)
        if not all(each.type.HasField("tensor_type") for each in model.graph.input):
            continue
        tensors = [
            onnx.load_tensor(each)
            for each in numbered(file.parent / "test_data_set_0", "input_*.pb")
        ]
        arrays = [numpy_helper.to_array(tensor) for tensor in tensors]
        yield str(file), model, arrays
        if len(arrays) > 1 and not model.graph.initializer:
            for array, declared in zip(arrays[1:], model.graph.input[1:], strict=True):
                model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
            del model.graph.input[1:]
            model.ir_version = max(model.ir_version, 4)
            yield f"{file} with constants", model, arrays[:1]


def test_conformance_cases():
    """With no least number of weights, it claims all that it believes it can run."""
    ran, claimed = compare_all(conformance_cases(), {"gpu.mode": "off", "min_weights": "0"})
    assert ran >= 1000 and claimed >= 400
