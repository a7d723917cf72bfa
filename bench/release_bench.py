"""Times the CPU path of a release's command beside that of an ordinary build, in turns.

Usage: release_bench.py BUILT_COMMAND RELEASED_COMMAND MODEL...
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 9


def median_us(command: str, model: Path, rows: int) -> float:
    options = [f"--rows={rows}", "--seconds=0.05", "--set=gpu.mode=off", "--set=cpu.threads=1"]
    printed = subprocess.check_output([command, "bench", model, "--json", *options])
    return float(json.loads(printed)["median_us"])


def speed_up(built: str, released: str, model: Path, rows: int) -> float:
    """Neighbours in time are compared, since a shared machine changes its pace."""
    rounds = [[median_us(each, model, rows) for each in (built, released)] for _ in range(ROUNDS)]
    return statistics.median(ours / theirs for ours, theirs in rounds)


def main(built: str, released: str, *sources: str) -> None:
    print("| The release is this many times as fast | One row | 256 rows |\n|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.bin"
        for source in sources:
            subprocess.run([built, "convert", source, model], check=True, capture_output=True)
            ratios += [speed_up(built, released, model, rows) for rows in (1, 256)]
            print(f"| {source} | {ratios[-2]:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nThe geometric mean is {statistics.geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
