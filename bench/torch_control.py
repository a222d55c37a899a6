#!/usr/bin/env python3
"""Times torch.mm on the shapes of hopper.py's results, as a control of cuBLASLt's times there."""

import argparse
import json
import statistics
from pathlib import Path

import torch

from torch_timer import race


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from hopper.py --json, with its default step")
    shapes = json.loads(parser.parse_args().results.read_text())["default"]["shapes"]

    ratios = []
    for shape in shapes:
        m, n, k = map(int, shape["shape"].split("x"))
        inputs = [torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n)]
        time_us = race({"mm": lambda a, weight: a @ weight.T}, inputs, 2 * m * n)["mm"]
        ratios.append(time_us / shape["first_us"])
        print(f"{shape['shape']:18}{time_us:8.1f} us, {ratios[-1]:.3f} of the first pick's")
    print(f"mean {statistics.geometric_mean(ratios):.3f}, median {statistics.median(ratios):.3f}")


if __name__ == "__main__":
    main()
