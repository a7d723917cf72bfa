"""Arrays in and out of a session."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest
from support import DATA, ROOT, assert_close, on_cpu

import denserun


def test_one_output_is_an_array_that_keeps_the_leading_axes(series):
    x, y = series.inputs[0], series.outputs[0]
    session = on_cpu(series.model)
    answer = session(x)
    assert (type(answer), answer.dtype, answer.flags.writeable) == (np.ndarray, np.float32, True)
    assert_close(answer, y)
    assert_close(session(x[0]), y[0])
    assert_close(session(x[0, 0]), y[0, 0])
    assert session(x[:0]).shape == (0, *y.shape[1:])
    assert_close(answer, y)


def test_several_outputs_are_a_tuple(agent):
    session = on_cpu(agent.model)
    answers = session(agent.inputs[0])
    assert type(answers) is tuple
    assert [answer.dtype for answer in answers] == [np.float32, np.float32, np.int64]
    for answer, expected in zip(answers, agent.outputs, strict=True):
        assert_close(answer, expected)
    assert [answer.shape for answer in session(agent.inputs[0][0])] == [(15,), (), ()]


def test_inputs_go_in_order_or_by_name(critic):
    state, action = critic.inputs
    session = on_cpu(critic.model)
    assert_close(session(state, action), critic.outputs[0])
    assert_close(session({"input1": action, "id": "unused", "input0": state}), critic.outputs[0])
    for arguments, complaint in [
        ((), "but the call has 0"),
        ((state,), "one argument for each of .'input0', 'input1'."),
        (({"input0": state, "typo": action},), "typo"),
        (
            (action, state),
            r'input "input0" has the shape .*6\), but its rows have the shape \(17,\)',
        ),
        ((state, action[:5]), r'"input1" has its rows laid out as \(5,\)'),
        ((state[:6].reshape(2, 3, 17), action[:6].reshape(3, 2, 6)), r"as \(3, 2\)"),
    ]:
        with pytest.raises(denserun.InvalidArgumentError, match=complaint):
            session(*arguments)


def test_images_may_be_flat():
    session = on_cpu(denserun.Model.load(ROOT / "examples/models/fashion_mnist.onnx"))
    images = np.load(ROOT / "examples/models/fashion_mnist_images.npy")
    assert np.array_equal(session(images.reshape(-1, 784)), session(images.reshape(-1, 28, 28)))


def test_a_constant_is_given_for_every_row():
    model = denserun.Model.load(DATA / "format_v2.bin", outputs="version")
    answer = on_cpu(model)(np.ones((3, 2, 3)), [1, 2, 3])
    assert model.outputs[0].is_constant
    assert answer.shape == (3, 2)
    assert (answer == answer[0]).all()


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), np.float32, offset=1).reshape(array.shape)


FORMS = {
    **{
        dtype: lambda x, dtype=dtype: x.astype(dtype)
        for dtype in ("f2", "f8", "longdouble", ">f4", "i1", "i4", "u8", "bool", "object")
    },
    "Fortran order": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": unaligned,
    "read-only": lambda x: np.frombuffer(x.tobytes(), np.float32).reshape(x.shape),
    "subclass": np.ma.array,
    "memoryview": memoryview,
    "lists": lambda x: x.tolist(),
    "decimals": lambda x: [[Decimal(value) for value in row] for row in x.tolist()],
}


@pytest.mark.parametrize("form", FORMS)
def test_real_numbers_in_any_form_are_converted(series, form):
    x = np.random.default_rng(1).integers(0, 2, (8, 8)).astype(np.float32)
    session = on_cpu(series.model)
    assert np.array_equal(session(FORMS[form](x)), session(x))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (np.ones(8, complex), "not complex128"),
        (np.ones(8, "datetime64[s]"), "not datetime64"),
        (np.ones(8, "timedelta64[s]"), "not timedelta64"),
        (["1"] * 8, "not <U1"),
        (np.array([1.0] * 7 + ["2"], object), "not str"),
        ([1.0] * 7 + [None], "not NoneType"),
        ([[1] * 8, [1] * 7], "not an array of numbers|not list"),
        (np.ma.masked_equal(np.arange(8, dtype=np.float32), 3), "masked"),
        (np.ones((8, 3), np.float32), r"shape \(8, 3\)"),
        (1.0, r"shape \(\)"),
    ],
)
def test_anything_else_is_refused_by_name(series, values, complaint):
    with pytest.raises(denserun.InvalidArgumentError, match=f'input "input".*({complaint})'):
        on_cpu(series.model)(values)


def test_a_contiguous_array_is_not_copied(series):
    session = on_cpu(series.model)

    def bytes_allocated(array):
        tracemalloc.start()
        session(array)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    x = np.ones((10_000, 8), np.float32)
    subclass = x.view(np.recarray)
    assert max(bytes_allocated(x), bytes_allocated(subclass)) < x.nbytes
    assert bytes_allocated(x.astype(np.float64)) < x.nbytes < bytes_allocated(x[::-1])


def test_a_call_keeps_no_reference(critic):
    session = on_cpu(critic.model)
    state, action = critic.inputs
    before = sys.getrefcount(state)
    answer, fresh = session(state, action), np.empty(1)
    session(state, action.tolist())
    with pytest.raises(denserun.InvalidArgumentError):
        session(state, state)
    assert (sys.getrefcount(state), sys.getrefcount(answer)) == (before, sys.getrefcount(fresh))


def lets_another_thread_run(work, tries):
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The GIL now changes hands only when it is released.
    try:
        other.start()
        go.set()
        for _ in range(tries):
            work()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(usual)
        other.join()


def test_other_threads_run_during_a_call(series):
    session, x = on_cpu(series.model), np.ones((50_000, 8), np.float32)
    assert lets_another_thread_run(lambda: session(x), 5000)
    assert not lets_another_thread_run(lambda: sum(range(10_000)), 100)


def test_other_threads_run_while_a_runtime_waits_for_its_worker_to_end(series):
    sessions = [denserun.Runtime().open(series.model) for _ in range(10)]
    assert all(session.wait_ready() for session in sessions)
    assert lets_another_thread_run(sessions.pop, len(sessions))


def test_threads_share_a_session_on_the_gpu(critic):
    runtime = denserun.Runtime()
    session = runtime.open(critic.model, max_rows=64)
    assert session.wait_ready()
    with ThreadPoolExecutor(4) as pool:
        for answer in pool.map(lambda _: session(*critic.inputs), range(40)):
            assert_close(answer, critic.outputs[0])
    assert runtime.health().gpu_rows == 40 * len(critic.inputs[0])


def test_run_says_where_the_rows_ran(critic):
    rows = len(critic.inputs[0])
    session = denserun.Runtime().open(critic.model)
    session.wait_ready(float("inf"))
    outcome = session.run(*critic.inputs, timeout=float("inf"))
    assert (outcome.gpu_rows, outcome.cpu_rows) == (rows, 0)
    assert outcome.verified and not (outcome.degraded or outcome.late)

    outcome = session.run(*critic.inputs, timeout=-1)
    assert (outcome.cpu_rows, outcome.verified, outcome.late) == (rows, True, True)
    assert_close(outcome.outputs[0], critic.outputs[0])
    with pytest.raises(denserun.InvalidArgumentError, match="NaN"):
        session.run(*critic.inputs, timeout=float("nan"))
