"""The Predictor on batches of NumPy arrays. Arrow and Ray are in installed/."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import DATA, assert_close, cpu_policy

import denserun


def as_lists(array):
    """As Ray gives a Parquet column of lists."""
    column = np.empty(len(array), object)
    column[:] = list(array)
    return column


def test_a_batch_comes_back_with_its_outputs_and_where_they_were_made(agent):
    x = agent.inputs[0]
    batch = {"id": np.arange(len(x)), "input": x}
    scored = denserun.Predictor(agent.model, outputs=["logits", "value", "action"])(batch)
    assert list(batch) == ["id", "input"] and scored["id"] is batch["id"]
    for name, expected in zip(["logits", "value", "action"], agent.outputs, strict=True):
        assert_close(scored[name], expected)
    assert scored["model_processor"].tolist() == ["gpu"] * len(x)
    assert scored["model_cause"].tolist() == [""] * len(x)
    assert scored["model_actor"][0].endswith(f":{os.getpid()}")


def test_a_fallback_is_reported_with_its_cause(agent):
    policy = denserun.Policy().set("gpu.library_dirs=[/]")
    scored = denserun.Predictor(agent.model, policy=policy, name="a")({"input": agent.inputs[0]})
    assert (scored["a_processor"][0], scored["a_cause"][0]) == ("cpu", "library_missing")


@pytest.mark.parametrize("rows", [0, 1, 6, 20])
def test_columns_may_be_numbers_lists_or_both(critic, rows):
    state, action = (array[:rows] for array in critic.inputs)
    batch = {"head": as_lists(state[:, :16]), "tail": state[:, 16], "action": as_lists(action)}
    inputs = {"input1": "action", "input0": ["head", "tail"]}
    scored = denserun.Predictor(critic.model, inputs, policy=cpu_policy())(batch)
    assert_close(scored["output"], critic.outputs[0][:rows, 0])


def test_a_row_of_the_batch_may_hold_several_of_the_models(series):
    scored = denserun.Predictor(series.model)({"input": series.inputs[0]})
    assert_close(scored["output"], series.outputs[0])
    assert len(scored["model_actor"]) == len(series.inputs[0])


def test_each_copy_has_one_runtime_however_many_threads_call_it(agent):
    batch, rows = {"input": agent.inputs[0]}, len(agent.inputs[0])
    original = denserun.Predictor(agent.model, policy=denserun.Policy().set("gpu.mode=require"))
    original(batch)
    copy = pickle.loads(pickle.dumps(original))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(copy, [batch] * 8))
    assert (original.health().gpu_rows, copy.health().gpu_rows) == (rows, 8 * rows)
    assert original.health().policy_hash == copy.health().policy_hash


@pytest.mark.parametrize(
    ("batch", "complaint"),
    [
        ({"x": np.ones((2, 8))}, r"lacks the columns \['input'\]; it has \['x'\]"),
        ({"input": np.ones((2, 8)), "output": np.ones(2)}, r"already has the columns \['output'\]"),
        ({"input": np.ones(8)}, "takes 8 values a row, but .* have 1"),
        ({"input": as_lists([np.ones(8), np.ones(7)])}, '"input" has lists of different lengths'),
        ({"input": as_lists([np.ones(8), None])}, "or missing ones"),
        ({"input": np.array(["a", "b"], object)}, 'column "input" must hold real numbers'),
    ],
)
def test_a_bad_batch_is_refused_by_column(series, batch, complaint):
    with pytest.raises(denserun.InvalidArgumentError, match=complaint):
        denserun.Predictor(series.model, policy=cpu_policy())(batch)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"inputs": ["a", "b"]}, "must be a dict"),
        ({"inputs": {"input0": "a"}}, "inputs are .'input0', 'input1'."),
        ({"inputs": {"input0": "a", "input1": []}}, "empty"),
        ({"outputs": ["a", "b"]}, "one column for each of .'output'."),
        ({"outputs": "model_cause"}, "must differ"),
    ],
)
def test_bad_arguments_are_refused_at_once(critic, arguments, complaint):
    with pytest.raises(denserun.InvalidArgumentError, match=complaint):
        denserun.Predictor(critic.model, **arguments)


@pytest.mark.parametrize("rows", range(1, 9))
def test_a_batch_has_its_rows_first_however_many_they_are(rows):
    model = denserun.Model.load(DATA / "two_layer_state.onnx")
    x = np.arange(rows, dtype=np.float32).reshape(rows, 1)
    h = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2, 1) * 10
    scored = denserun.Predictor(model, policy=cpu_policy())({"x": x, "h": h})
    assert_close(scored["next"], h + x[:, np.newaxis])
