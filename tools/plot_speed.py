"""Draws the tables of cpu_bench as bars: each contender's speed, with the fastest peer's as one.

Usage: plot_speed.py TABLE.md CHART.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

# The table's columns of times, in order.
CONTENDERS = {
    "denserun": "#1f5fa8",
    "ONNX Runtime": "#e08a2c",
    "OpenVINO": "#7b5ea7",
    "oneDNN": "#3f9b6e",
    "libxsmm": "#c4514d",
    "Plain Eigen": "#9aa0a6",
}


def read_speeds(table: Path) -> dict[str, list[float]]:
    rows = [line.strip("| ").split(" | ") for line in table.read_text().splitlines()]
    speeds = {}
    for workload, *cells in rows:
        if " x " in workload:
            times = [float(cell) for cell in cells[: len(CONTENDERS)]]
            speed_up = float(cells[len(CONTENDERS)])  # More exact than the rounded times.
            speeds[workload] = [speed_up * times[0] / time for time in times]
    return speeds


def main(table: str, chart: str) -> None:
    speeds = read_speeds(Path(table))
    figure, axes = plt.subplots(figsize=(12, 4), layout="constrained")
    for index, (name, colour) in enumerate(CONTENDERS.items()):
        places = [place + (index - 2.5) / 7 for place in range(len(speeds))]
        heights = [each[index] for each in speeds.values()]
        bars = axes.bar(places, heights, 1 / 7, label=name, color=colour)
        if name == "denserun":
            axes.bar_label(bars, fmt="%.2f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.6)
    labels = [name.replace(" x ", "\nx ").replace(", ", "\n") for name in speeds]
    axes.set_xticks(range(len(speeds)), labels)
    axes.set_ylabel("Speed (the fastest peer = 1)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=len(CONTENDERS))
    figure.savefig(chart, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
