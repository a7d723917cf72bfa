"""Keras 3, through Model.export, on any of its backends."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InvalidArgumentError
from . import Export, random_rows, require_modules, require_rows
from .names import name_outputs

NAME = "Keras"

# For an axis that may have any size, such as time.
_SOME_STEPS = 5


def export(source: Any, sample: Any) -> Export:
    require_modules("keras", "keras", "onnx")
    import keras
    import onnx

    if not isinstance(source, keras.Model) or not hasattr(keras, "tree"):
        raise InvalidArgumentError(
            f"expected a model of Keras 3, but got {type(source).__module__}."
            f"{type(source).__name__}; Keras 3 loads the .h5 files of Keras 2"
        )
    if not source.built:
        raise InvalidArgumentError("the model has not been built, so it has no weights")
    batch = _random_batch(source) if sample is None else _as_batch(source, sample)
    inputs = keras.tree.flatten(batch)
    require_rows(len(inputs[0]))

    # On a GPU, TensorFlow rounds to TF32, and its cuBLAS may be the very thing that fails.
    on_tensorflow = keras.backend.backend() == "tensorflow"
    with keras.device("cpu") if on_tensorflow else contextlib.nullcontext():
        answers = source(batch, training=False)
    expected = [keras.ops.convert_to_numpy(answer) for answer in keras.tree.flatten(answers)]

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        source.export(str(file), format="onnx", verbose=False)
        model = onnx.load(file)
    if on_tensorflow and len(model.graph.input) > len(inputs):
        _restore_constants(model.graph, source, batch)
    name_outputs(model.graph, _output_names(source, answers))
    return Export(model.SerializeToString(), inputs, expected)


def _restore_constants(graph: Any, source: Any, batch: Any) -> None:
    """tf2onnx makes inputs of a layer's plain tensors, such as Normalization's mean."""
    import onnx
    import tensorflow

    traced = tensorflow.function(lambda rows: source(rows)).get_concrete_function(batch)
    captured = {inner.name: outer for outer, inner in traced.graph.captures}
    for value in [value for value in graph.input if value.name in captured]:
        graph.input.remove(value)
        array = np.asarray(captured[value.name])
        graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))


def _output_names(source: Any, answers: Any) -> list[str]:
    """The keys of a dict, or else the names of the last layers if they tell the outputs apart."""
    import keras

    paths = [path for path, _ in keras.tree.flatten_with_path(answers)]
    layers = getattr(source, "output_names", [])
    if isinstance(answers, Mapping):
        return ["_".join(map(str, path)) for path in paths]
    if len(set(layers)) == len(paths) > 1:
        return list(layers)
    return ["_".join(["output", *map(str, path)]) for path in paths]


def _declared_inputs(source: Any) -> Any:
    """The model's Input layers, nested as it takes them. A subclassed model has none."""
    inputs = getattr(source, "inputs", None)
    if not inputs:
        return None
    return getattr(source, "input", inputs[0])


def _random_batch(source: Any) -> Any:
    import keras

    declared = _declared_inputs(source)
    if declared is None:
        raise InvalidArgumentError("the model does not declare its inputs; give a `sample`")
    arrays = [
        random_rows(tuple(size or _SOME_STEPS for size in each.shape[1:]), each.dtype, seed)
        for seed, each in enumerate(keras.tree.flatten(declared))
    ]
    rows = source.inputs[0].shape[0] or min(map(len, arrays))
    resized = [np.resize(array, (rows, *array.shape[1:])) for array in arrays]
    return keras.tree.pack_sequence_as(declared, resized)


def _as_batch(source: Any, sample: Any) -> Any:
    import keras

    if isinstance(sample, Mapping):
        batch: Any = {name: _as_array(values) for name, values in sample.items()}
    elif isinstance(sample, list | tuple) and all(np.ndim(each) > 1 for each in sample):
        batch = [_as_array(values) for values in sample]
    else:
        batch = _as_array(sample)
    declared = _declared_inputs(source)
    if declared is None:
        return batch
    # Keras also takes a dict by the names of the layers, whose order is not that of its keys.
    if isinstance(batch, dict) and not isinstance(declared, Mapping):
        batch = [batch[each.name] for each in source.inputs]
    return keras.tree.pack_sequence_as(declared, keras.tree.flatten(batch))


def _as_array(values: Any) -> Array:
    array = np.asarray(values)
    return array if array.dtype.kind in "iub" else array.astype(np.float32)
