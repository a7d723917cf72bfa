"""Keras 3, through Model.export, on any of its backends."""

import contextlib
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array, in_model_order
from .._errors import InvalidArgumentError
from . import Export, random_rows, require_modules, require_rows
from .ports import name_ports, rearrange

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
    if sample is not None:
        _fix_free_axes(model.graph, inputs)
    name_ports(model.graph, _input_names(source, batch), _output_names(source, answers))
    inputs = _in_declared_order(model.graph.input, inputs, _declared_inputs(source))
    expected = _in_declared_order(model.graph.output, expected, getattr(source, "output", None))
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


def _fix_free_axes(graph: Any, inputs: list[Array]) -> None:
    """Sizes within a row must be known. An axis that turns out to count rows stays free anyway."""
    for port, array in zip(graph.input, inputs, strict=False):
        for axis, size in zip(port.type.tensor_type.shape.dim[1:], array.shape[1:], strict=False):
            axis.dim_value = axis.dim_value or size


def _input_names(source: Any, batch: Any) -> list[str]:
    names = [each.name for each in getattr(source, "inputs", None) or []]
    # Keras numbers what has no name by all that the process has built before.
    made_up = any(re.fullmatch(r"(keras_tensor|input_layer)(_\d+)?", name) for name in names)
    return _names(batch, [] if made_up else names, "input")


def _output_names(source: Any, answers: Any) -> list[str]:
    layers = getattr(source, "output_names", [])
    return _names(answers, layers if len(layers) > 1 else [], "output")


def _names(nest: Any, layers: list[str], stem: str) -> list[str]:
    """The keys of a dict; or else the layers' names, if they differ; or else numbers."""
    import keras

    paths = [list(map(str, path)) for path, _ in keras.tree.flatten_with_path(nest)]
    if isinstance(nest, Mapping):
        return ["_".join(path) for path in paths]
    if len(set(layers)) == len(paths):
        return list(layers)
    return ["_".join([stem, *path]) for path in paths]


def _in_declared_order(ports: Any, arrays: list[Array], declared: Any) -> list[Array]:
    """Keras sorts a dict's keys, but a caller goes by the order in which they were written."""
    if not isinstance(declared, Mapping) or not len(declared) == len(arrays) == len(ports):
        return arrays
    positions = [sorted(declared).index(key) for key in declared]
    rearrange(ports, positions)
    return [arrays[position] for position in positions]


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

    declared = _declared_inputs(source)
    if declared is None:
        if isinstance(sample, Mapping):
            return {name: _as_array(values) for name, values in sample.items()}
        is_several = isinstance(sample, list | tuple) and all(np.ndim(each) > 1 for each in sample)
        return list(map(_as_array, sample)) if is_several else _as_array(sample)

    if isinstance(sample, Mapping):
        keys = (
            sorted(declared)
            if isinstance(declared, Mapping)
            else [each.name for each in source.inputs]
        )
        batches = in_model_order([sample], keys)
    elif len(source.inputs) > 1:
        batches = in_model_order(sample, [each.name for each in source.inputs])
    else:
        is_wrapped = len(sample) == 1 and np.ndim(sample) > len(source.inputs[0].shape)
        batches = [sample[0] if is_wrapped else sample]
    return keras.tree.pack_sequence_as(declared, list(map(_as_array, batches)))


def _as_array(values: Any) -> Array:
    array = np.asarray(values)
    return array if array.dtype.kind in "iub" else array.astype(np.float32)
