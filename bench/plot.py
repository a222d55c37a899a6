#!/usr/bin/env python3
"""Draws hopper.py's results: the speed-up over cuBLASLt's first pick, against M."""

import argparse
from pathlib import Path

from matplotlib import pyplot

from driver import read_suite

SERIES = {
    "default": ("Llama 3 8B's shapes, and squares", "o"),
    "held_out": ("other models' shapes", "s"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path, help="the file of hopper.py's --shapes")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()

    rows = read_suite(arguments.shapes)
    figure, axes = pyplot.subplots(figsize=(7.5, 3.8), layout="constrained")
    for step, (label, marker) in SERIES.items():
        shapes = [row for row in rows if row["step"] == step]
        axes.scatter(
            [int(shape["shape"].partition("x")[0]) for shape in shapes],
            [float(shape["over_first"]) for shape in shapes],
            label=label,
            marker=marker,
            alpha=0.75,
        )
    axes.axhline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set(xlabel="M (tokens)", ylabel="cuBLASLt's time over hone's")
    axes.legend()
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
