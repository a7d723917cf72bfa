"""The Parquet example, on a cluster with one good GPU and one that fails."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import DATA, ROOT, assert_close

FILES, ROWS_IN_FILE = 24, 10_000


@pytest.mark.parametrize(
    ("scenario", "cause"), [("poisoned", "context_poisoned"), ("handle_oom", "handle_oom")]
)
def test_every_row_comes_back_once_and_right(agent, tmp_path, scenario, cause):
    ids = np.arange(FILES * ROWS_IN_FILE)
    picks = np.random.default_rng(1).integers(len(agent.inputs[0]), size=len(ids))
    (tmp_path / "rows").mkdir()
    for index, part in enumerate(np.split(ids, FILES)):
        features = pa.array(list(agent.inputs[0][picks[part]]))
        table = pa.table({"id": part, "features": features})
        pyarrow.parquet.write_table(table, tmp_path / f"rows/{index}.parquet")
    # Hedges go by real time, so a busy machine would move rows of the good GPU to the CPU.
    (tmp_path / "policy.toml").write_text("gpu.hedge = false")

    subprocess.run(
        [Path(__file__).with_name("on_two_nodes.sh"), "healthy", scenario]
        + [sys.executable, ROOT / "examples/python/score_parquet.py"]
        + [DATA / "ppo_actor_critic/model.onnx", "rows", "scored", "--columns", "features"]
        + ["--actors", "2", "--gpus", "1", "--batch-rows", "2000", "--policy", "policy.toml"],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        check=True,
        timeout=600,
    )

    scored = pyarrow.parquet.read_table(tmp_path / "scored").sort_by("id").to_pandas()
    assert np.array_equal(scored["id"], ids)
    for index, expected in enumerate(agent.outputs):
        assert_close(np.array(scored[f"output{index}"].tolist()), expected[picks])

    healthy, failing = sorted(
        (
            set(rows["model_processor"] + " " + rows["model_cause"])
            for _, rows in scored.groupby("model_actor")
        ),
        key=lambda reports: reports != {"gpu "},
    )
    assert healthy == {"gpu "}
    assert f"cpu {cause}" in failing
