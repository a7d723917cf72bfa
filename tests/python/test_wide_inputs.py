"""Ids, times and recurrent states."""

import numpy as np
import pytest
from support import DATA, Case, assert_close, on_cpu

import denserun
from denserun._row_order import put_rows_first


def test_ids_keep_their_digits_however_they_are_given():
    case = Case.named("large_ids")
    assert [spec.exact_dtype for spec in case.model.inputs] == [np.int64, np.int64]
    assert case.model.inputs[0].dtype == np.float32
    session = on_cpu(case.model)
    ids = np.array([[2**62 + 1], [123456789]])
    others = np.array([[2**62], [123456789]])
    for form in (
        np.asarray,
        np.ndarray.tolist,
        lambda a: a.astype(np.uint64),
        lambda a: a.astype(object),
        lambda a: a.astype(">i8"),
    ):
        same, passed = session(form(ids), form(others))
        assert (same.tolist(), passed.tolist()) == ([[0], [1]], ids.tolist())
    assert session(np.float32([[3]]), [[3]])[0] == 1
    assert session([[2**62 + 1], [1.0]], others)[1].tolist() == [[2**62 + 1], [1]]
    for inexact in ([[2**62 + 1], [np.nan]], np.uint64([[2**63 + 1], [1]]), [[2**64], [1]]):
        with pytest.raises(denserun.InvalidArgumentError, match="int64"):
            session(inexact, others)


def test_times_keep_their_digits_in_named_columns():
    case = Case.named("double_timestamps")
    named = denserun.Model.load(DATA / "double_timestamps/model.onnx", columns=["time", "latitude"])
    rows = case.inputs[0]
    assert_close(on_cpu(case.model)(rows), case.outputs[0])
    assert_close(on_cpu(named)({"latitude": rows[:, 1], "time": rows[:, 0]}), case.outputs[0])


def test_large_ids_beside_a_column_of_floats_are_refused():
    columns = [*"abcde", "i", "j", "k"]
    session = on_cpu(denserun.Model.load(DATA / "hashed_ids/model.onnx", columns=columns))
    table = {name: np.array([1]) for name in columns} | {"i": np.array([2**60 + 1])}
    assert session(table) == session(table | {"i": np.array([(2**60 + 1) % 997])})
    with pytest.raises(denserun.InvalidArgumentError, match="would lose digits"):
        session(table | {"j": np.array([1.0])})


def test_a_state_comes_back_in_the_order_that_it_was_given_in():
    case = Case.named("lstm_step_policy")
    session = on_cpu(case.model)
    x, h, c = case.inputs
    assert_close(session(x, h[np.newaxis], c[np.newaxis])[1], case.outputs[1][np.newaxis])
    assert_close(session(x, h[:, np.newaxis], c[:, np.newaxis])[1], case.outputs[1][:, np.newaxis])


def test_an_input_that_fits_one_order_settles_it_for_those_that_fit_both():
    specs = [
        denserun.TensorSpec("", np.float32, shape, False, source_row_axis=1)
        for shape in ((5, 4), (2, 3))
    ]
    state = np.arange(12).reshape(2, 2, 3)
    assert (put_rows_first([np.zeros((2, 5, 4)), state], specs)[0][1] == state).all()
    assert (put_rows_first([np.zeros((5, 2, 4)), state], specs)[0][1] == state.swapaxes(0, 1)).all()


def test_dims_must_name_an_open_axis():
    with pytest.raises(denserun.InvalidArgumentError, match='no open axis named "steps"'):
        denserun.Model.load(DATA / "gru_window/model.onnx", dims={"steps": 3})
