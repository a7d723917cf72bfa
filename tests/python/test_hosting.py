"""Life in a Python process: failing GPUs, logging, signals, forks and exits."""

import json
import logging
import os
import sys
import threading

import pytest
from support import BUILD, DATA, cpu_policy, on_box, script_on

import denserun

ODD_POLICY = "[on_cause]\n'100%s novel' = ['cpu']"


def test_a_crash_in_cublas_costs_no_row_and_is_logged():
    done = script_on(
        "segfault",
        """
        runtime = denserun.Runtime(denserun.Policy().set("gpu.max_batch_rows=500"))
        session = runtime.open(case.model)
        session.wait_ready()
        copies = 30_000 // y.size + 1
        outcome = session.run(np.tile(x, (copies, 1, 1)))
        assert_close(outcome.outputs[0], np.tile(y, (copies, 1, 1)))
        assert outcome.degraded and outcome.gpu_rows > 0 and outcome.cpu_rows > 0
        assert [incident.failure for incident in runtime.health().incidents] == ["crash"]
        os._exit(0)  # The warning must be out already.
        """,
    )
    assert "cause:" in done.stderr


def test_a_policy_that_forbids_the_cpu_raises():
    script_on(
        "handle_oom",
        """
        session = denserun.Runtime(denserun.Policy().set("gpu.mode=require")).open(case.model)
        with pytest.raises(denserun.GpuUnavailableError, match="handle_oom"):
            session(x)
        """,
    )


HUNG_START = """
        import subprocess
        subprocess.run([BUILD / "set_trouble", "hang"], check=True)
        policy = denserun.Policy().set("gpu.mode=require").set("gpu.startup_timeout=1h")
        session = denserun.Runtime(policy).open(case.model)
"""


def test_waits_for_a_hung_gpu_end_with_a_timeout_or_ctrl_c():
    script_on(
        "healthy",
        HUNG_START
        + """
        assert session.wait_ready(0) is False and session.wait_ready(0.15) is False
        with pytest.raises(denserun.DeadlineExceededError):
            session.run(x, timeout=0.01)

        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            session.wait_ready()
        """,
    )


def test_the_log_goes_to_logging_with_its_level_and_its_text_intact(caplog, capfd):
    caplog.set_level(logging.INFO, "denserun")
    runtime = denserun.Runtime(cpu_policy().add_text(ODD_POLICY))
    runtime.reload(cpu_policy())
    [(name, level, warning), (_, later_level, news)] = caplog.record_tuples
    assert (name, level, later_level) == ("denserun", logging.WARNING, logging.INFO)
    assert "100%s novel" in warning and "in force" in news
    assert capfd.readouterr().err == ""


@pytest.fixture
def filter_log():
    """Installs one function that sees each record."""
    logger = logging.getLogger("denserun")
    yield logger.addFilter
    logger.filters.clear()


def test_a_handler_may_use_the_runtime(series, filter_log):
    runtime = denserun.Runtime(denserun.Policy().set("gpu.library_dirs=[/]"))
    counts, seen = [], threading.Event()
    filter_log(lambda _: counts.append(len(runtime.health().incidents)) or seen.set())
    session = runtime.open(series.model)
    assert seen.wait(60) and session.wait_ready()
    assert counts == [1] and session.run(series.inputs[0]).degraded


def test_a_stuck_handler_loses_no_call_and_no_message(series, filter_log):
    release, messages = threading.Event(), threading.Semaphore(0)
    filter_log(lambda _: release.wait() and messages.release())
    policy = denserun.Policy().set("gpu.library_dirs=[/]").add_text(ODD_POLICY)
    try:
        session = denserun.Runtime(policy).open(series.model)
        assert session.wait_ready() and session.run(series.inputs[0]).degraded
    finally:
        release.set()
    assert messages.acquire(timeout=60) and messages.acquire(timeout=60)


def test_a_filter_that_raises_is_reported_and_harms_nothing(filter_log, monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda failure: reported.append(failure.exc_type))
    filter_log(lambda _: 1 / 0)
    denserun.Runtime(cpu_policy().add_text(ODD_POLICY))
    assert reported == [ZeroDivisionError]


def test_the_interpreter_may_end_under_busy_daemon_threads():
    done = script_on(
        "healthy",
        f"""
        session, busy = denserun.Runtime().open(case.model), threading.Barrier(4)
        logging.disable()
        def repeat(work):
            work()
            busy.wait()
            while True:
                work()
        odd = cpu_policy().add_text({ODD_POLICY!r})
        for work in (lambda: session(x), lambda: session(x), lambda: denserun.Runtime(odd)):
            threading.Thread(target=repeat, args=[work], daemon=True).start()
        busy.wait()
        """,
    )
    assert all("novel" in line for line in done.stderr.splitlines())


def test_a_forked_child_answers_logs_and_may_start_its_own_gpu():
    done = script_on(
        "healthy",
        f"""
        inherited = denserun.Runtime().open(case.model)
        inherited.wait_ready()
        predictor = denserun.Predictor(case.model)
        predictor(dict(input=x))
        if os.fork() == 0:
            assert predictor(dict(input=x))["model_processor"][0] == "gpu"
            assert inherited.run(x).cpu_rows == y.size
            own = denserun.Runtime(denserun.Policy().add_text({ODD_POLICY!r})).open(case.model)
            own.wait_ready()
            assert own.run(x).gpu_rows == y.size
            sys.exit(0)
        assert os.wait()[1] == 0
        assert inherited.run(x).gpu_rows == y.size
        """,
    )
    assert "novel" in done.stderr


@pytest.mark.parametrize(
    ("variable", "cudart", "cublas"),
    [
        ("PYTHONPATH", "nvidia/cuda_runtime/lib", "nvidia/cublas/lib"),
        ("CONDA_PREFIX", "lib", "lib"),
    ],
)
def test_cuda_is_found_among_this_pythons_packages(tmp_path, variable, cudart, cublas):
    root = tmp_path / "cudasim-libs"  # The simulator lets only such paths be loaded.
    for library in (BUILD / "cudasim-libs/cuda12").iterdir():
        folder = root / (cudart if "cudart" in library.name else cublas)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / library.name).symlink_to(library)
    if variable == "CONDA_PREFIX":
        (root / "conda-meta").mkdir()
    others = os.environ.get("PYTHONPATH", "")
    environment = {**os.environ, variable: f"{root}:{others}" if variable == "PYTHONPATH" else root}

    script_on(
        "library_missing",
        """
        runtime = denserun.Runtime(cpu_policy())
        session = runtime.open(case.model)
        runtime.reload(denserun.Policy().set("gpu.mode=require"))
        assert session.run(x).gpu_rows == y.size
        assert not denserun.doctor().found_trouble
        """,
        env=environment,
    )
    doctor = [sys.executable, "-m", "denserun", "doctor", "--json"]
    found = json.loads(on_box("library_missing", *doctor, env=environment).stdout)
    assert found["verdict"] == "The GPU works."
    assert on_box("library_missing", *doctor).returncode == 1


def test_the_command_comes_with_the_package():
    command = [sys.executable, "-m", "denserun"]
    done = on_box("healthy", *command, DATA / "format_v2.bin", "--set", "gpu.isolation=process")
    assert done.returncode == 0 and "on the GPU" in done.stderr
    assert denserun.__version__ in on_box("healthy", *command, "--version").stdout
    assert on_box("healthy", *command, "absent.bin").returncode == 2
