#!/usr/bin/env python3
"""Draws hopper.py's results: the speed-up over cuBLASLt's first pick, against M."""

import argparse
import json
from pathlib import Path

from matplotlib import pyplot

SERIES = {
    "default": ("llm.csv", "o"),
    "held_out": ("other models' shapes", "s"),
    "overlap": ("llm.csv with --constant b (not like for like)", "+"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file of hopper.py's --json")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()

    results = json.loads(arguments.results.read_text())
    figure, axes = pyplot.subplots(figsize=(7.5, 3.8), layout="constrained")
    for step, (label, marker) in SERIES.items():
        shapes = results[step]["shapes"]
        axes.scatter(
            [int(shape["shape"].partition("x")[0]) for shape in shapes],
            [shape["first_us"] / shape["time_us"] for shape in shapes],
            label=label,
            marker=marker,
            alpha=0.75,
        )
    axes.axhline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set(xlabel="M", ylabel="cuBLASLt's time over hone's")
    axes.legend()
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
