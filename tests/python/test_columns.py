"""Tables that go to a model by the names of their columns. Real frames are in installed/."""

import pickle

import numpy as np
import pytest
from support import DATA, assert_close, cpu_policy, on_cpu

import denserun

NAMES = [f"sensor {i}" for i in range(8)]


class Frame:
    """As much of a DataFrame as denserun uses."""

    def __init__(self, columns):
        self._columns = columns
        self.columns = list(columns)

    def __getitem__(self, name):
        return self._columns[name]

    def __array__(self, dtype=None, copy=None):
        return np.stack(list(self._columns.values()), axis=-1)


@pytest.fixture(scope="module")
def named():
    return denserun.Model.load(DATA / "rank3_time_series" / "model.onnx", columns=NAMES)


@pytest.fixture
def rows(series):
    return series.inputs[0].reshape(-1, 8)[:20], series.outputs[0].reshape(-1, 1)[:20]


def reversed_columns(x, names=NAMES):
    return {name: x[:, i] for i, name in reversed(list(enumerate(names)))}


def test_a_model_keeps_its_columns(named):
    assert pickle.loads(pickle.dumps(named)).inputs[0].columns == tuple(NAMES)
    with pytest.raises(denserun.Error, match="7 column"):
        denserun.Model.from_bytes(named.to_bytes(), columns=NAMES[:7])


@pytest.mark.parametrize("table", [dict, Frame])
def test_columns_come_in_any_order_among_others(named, rows, table):
    x, y = rows
    assert_close(on_cpu(named)(table({"id": ["a"] * len(x), **reversed_columns(x)})), y)


def test_a_missing_column_is_refused_by_name(named, rows):
    columns = reversed_columns(rows[0])
    columns["sensor 33"] = columns.pop("sensor 3")
    with pytest.raises(denserun.InvalidArgumentError, match='"sensor 3"'):
        on_cpu(named)(Frame(columns))


def test_a_frame_with_none_of_the_names_is_refused_unless_it_has_no_names(named, rows):
    x, y = rows
    session = on_cpu(named)
    assert_close(session(x), y)
    assert_close(session(Frame(dict(enumerate(x.T)))), y)
    with pytest.raises(denserun.InvalidArgumentError, match="has none of the columns"):
        session(Frame(dict(zip("abcdefgh", x.T, strict=True))))


def test_one_table_feeds_several_inputs(critic):
    names = [f"c{i}" for i in range(23)]
    model = denserun.Model.from_bytes(critic.model.to_bytes(), columns=names)
    table = Frame(reversed_columns(np.hstack(critic.inputs), names))
    assert_close(on_cpu(model)(table), critic.outputs[0])


@pytest.mark.parametrize("inputs", [None, NAMES[::-1]])
def test_the_predictor_goes_by_name(named, rows, inputs):
    x, y = rows
    predictor = denserun.Predictor(named, inputs=inputs, outputs="y", policy=cpu_policy())
    assert_close(predictor(reversed_columns(x))["y"].reshape(y.shape), y)


def test_a_replacement_brings_its_columns_and_must_have_the_same_rows(series, named, critic, rows):
    runtime = denserun.Runtime()
    session = runtime.open(series.model)
    session.replace(named)
    assert session.wait_ready()
    assert_close(session(reversed_columns(rows[0])), rows[1])
    health = runtime.health()
    assert [model.hash for model in health.models] == [named.hash]
    assert [(gpu.device, gpu.state, gpu.info) for gpu in health.gpus] == [
        (0, "healthy", health.gpu)
    ]
    with pytest.raises(denserun.InvalidArgumentError, match="2 inputs"):
        session.replace(critic.model)
