"""scikit-learn, through skl2onnx."""

from typing import Any

import numpy as np

from .._arrays import Array, as_float32
from .._errors import InvalidArgumentError
from . import Export, random_rows, require_modules, require_rows
from .names import name_inputs, name_outputs

NAME = "scikit-learn"

_FURTHER_OUTPUTS = {
    "predict_proba": "probabilities",
    "decision_function": "scores",
    "transform": "transformed",
}


def export(source: Any, sample: Any) -> Export:
    require_modules("sklearn", "sklearn", "skl2onnx")
    import skl2onnx
    from skl2onnx.common.data_types import FloatTensorType

    width = getattr(source, "n_features_in_", None)
    if width is None:
        raise InvalidArgumentError(
            f"expected a fitted estimator of numbers, but this {type(source).__name__} is not one"
        )
    names = list(getattr(source, "feature_names_in_", []))
    if names and hasattr(sample, "columns"):
        sample = sample[names]
    rows = random_rows((width,)) if sample is None else as_float32(sample, "the sample")
    require_rows(len(rows))
    if names and _picks_columns(source):
        inputs = {name: rows[:, [index]] for index, name in enumerate(names)}
    else:
        inputs = {"input": rows}
    types = [(name, FloatTensorType([None, each.shape[1]])) for name, each in inputs.items()]
    onnx = skl2onnx.convert_sklearn(source, "model", types)
    try:
        answers = _answers(source, _as_fitted(rows.astype(np.float64), names))
    except ValueError:  # KMeans takes only the precision that it was fitted in.
        answers = _answers(source, _as_fitted(rows.copy(), names))
    expected = dict(list(answers.items())[: len(onnx.graph.output)])
    if "label" in expected and "scores" in expected and expected["scores"].ndim == 1:
        _keep_last_score(onnx.graph)
    name_inputs(onnx.graph, inputs)
    name_outputs(onnx.graph, expected)
    return Export(onnx.SerializeToString(), list(inputs.values()), list(expected.values()))


def _picks_columns(source: Any) -> bool:
    """The exporter can pick a column by name only if each is an input of its own."""
    from sklearn.compose import ColumnTransformer

    return any(
        isinstance(each, ColumnTransformer) for each in [source, *source.get_params().values()]
    )


def _as_fitted(rows: Array, names: list[str]) -> Any:
    if not names:
        return rows
    import pandas

    return pandas.DataFrame(rows, columns=names)


def _answers(source: Any, rows: Any) -> dict[str, Array]:
    """What the exporter makes its outputs: the first of these, or the first two."""
    from sklearn.base import is_classifier

    answers = {}
    if is_classifier(source):
        answers["label"] = _labels(source, rows)
    elif hasattr(source, "predict"):
        answers["prediction"] = source.predict(rows)
    for method, name in _FURTHER_OUTPUTS.items():
        if hasattr(source, method):
            return {**answers, name: _dense(getattr(source, method)(rows))}
    return answers


def _labels(source: Any, rows: Any) -> Array:
    """Labels that are texts come out of denserun as their positions."""
    labels = np.asarray(source.predict(rows))
    if labels.dtype.kind in "biuf":
        return labels
    positions = {label: position for position, label in enumerate(source.classes_)}
    return np.array([positions[label] for label in labels])


def _keep_last_score(graph: Any) -> None:
    """For two classes, decision_function gives one score. Some converters add its negative."""
    from onnx import helper, numpy_helper

    scores = graph.output[1]
    graph.initializer.append(numpy_helper.from_array(np.array(-1, np.int64), "last column"))
    graph.node.append(
        helper.make_node("Gather", [scores.name, "last column"], ["last score"], axis=1)
    )
    scores.CopyFrom(helper.make_tensor_value_info("last score", helper.TensorProto.FLOAT, [None]))


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
