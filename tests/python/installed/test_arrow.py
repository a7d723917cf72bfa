"""The Predictor on Arrow tables."""

from decimal import Decimal

import numpy as np
import pandas
import pyarrow as pa
import pytest
from support import DATA, ROOT, Case, assert_close, cpu_policy, on_cpu

import denserun

LAYOUTS = {
    "list": lambda x: pa.array(x.tolist()),
    "large list": lambda x: pa.array(x.tolist(), pa.large_list(pa.float32())),
    "fixed list": lambda x: pa.array(x.tolist(), pa.list_(pa.float64(), x.shape[1])),
    "nested list": lambda x: pa.array(x[:, None].tolist()),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_in_any_layout_are_scored_and_other_columns_pass_untouched(agent, layout):
    x = agent.inputs[0]
    ids = pa.array([None, *range(2**60, 2**60 + len(x) - 1)])
    whole = pa.table({"id": ids, "input": LAYOUTS[layout](x)})
    table = pa.concat_tables([whole[1:3], whole[3:]])
    predictor = denserun.Predictor(agent.model, policy=cpu_policy())

    scored = predictor(table)
    assert scored.select(table.column_names).equals(table)
    for index, expected in enumerate(agent.outputs):
        assert_close(np.array(scored[f"output{index}"].to_pylist()), expected[1:])
    assert predictor(whole[:0]).schema == scored.schema


def test_a_missing_number_is_nan_and_a_missing_row_is_refused(series):
    columns = {name: pa.array([1, 2]) for name in "abcdefg"}
    predictor = denserun.Predictor(series.model, [*columns, "h"], policy=cpu_policy())
    for last in (pa.array([3, None]), pa.array([True, None]), pa.array([Decimal(1), None])):
        scored = predictor(pa.table({**columns, "h": last}))
        assert np.isnan(scored["output"].to_numpy()).tolist() == [False, True]

    assert np.isnan(predictor(pa.table({**columns, "h": pa.nulls(2)}))["output"]).all()

    table = pa.table({"input": pa.array([[1.0] * 8, None], pa.list_(pa.float32(), 8))})
    with pytest.raises(denserun.InvalidArgumentError, match="missing"):
        denserun.Predictor(series.model, policy=cpu_policy())(table)
    with pytest.raises(TypeError, match="batch_format"):
        predictor(table.to_pandas())


def test_a_tensor_whose_axes_are_stored_in_another_order():
    model = denserun.Model.load(ROOT / "examples/models/fashion_mnist.onnx")
    images = np.random.default_rng(1).random((3, 28, 28)).transpose(0, 2, 1)
    table = pa.table({"input": pa.FixedShapeTensorArray.from_numpy_ndarray(images)})
    scored = denserun.Predictor(model, policy=cpu_policy())(table)
    assert_close(scored["output"].to_pylist(), on_cpu(model)(images))


@pytest.mark.parametrize(
    "make", [pa.table, lambda columns: pandas.DataFrame(columns, dtype="Int64")]
)
def test_a_gap_among_ids_is_refused_by_its_row_and_rounds_no_other(make):
    model = denserun.Model.load(DATA / "large_ids/model.onnx", columns=["a", "b"])
    session, large = on_cpu(model), 2**60 + 1
    assert session(make({"b": [1, 1], "a": [large, 2]}))[1].tolist() == [[large], [2]]
    for first in (large, 5):
        with pytest.raises(denserun.InvalidArgumentError, match=r"row 2: .* cannot hold (nan|NaN)"):
            session(make({"a": [first, None], "b": [1, 1]}))
    with pytest.raises(denserun.InvalidArgumentError, match=r"row 2: .* cannot hold nan"):
        denserun.Predictor(model, policy=cpu_policy())(pa.table({"a": [large, None], "b": [1, 1]}))


@pytest.mark.parametrize("make", [pa.table, pandas.DataFrame])
def test_a_table_that_is_read_in_order_keeps_ids_beside_floats(make):
    case = Case.named("hashed_ids")
    session, large = on_cpu(case.model), 2**60 + 1
    dense = case.inputs[0][:1]
    table = make({"i": [large], "j": [1.0], "k": np.uint64([2])})
    assert session(dense, table) == session(dense, [[large, 1, 2]])
    assert session(dense, table) != session(dense, [[large - 1, 1, 2]])
