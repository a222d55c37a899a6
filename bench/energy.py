#!/usr/bin/env python3
"""Measures the joules of a call for the fastest config, the one of least energy and cuBLASLt."""

import argparse
from pathlib import Path

from driver import PROGRAMS, Json, private_daemon

SHAPES = ["16x6144x4096", "512x28672x4096", "4096x4096x4096"]


def cell(use: Json) -> str:
    low, high = (1e3 * use["joules_interval"][end] for end in ("low", "high"))
    family = use["config"]["family"]
    return f"{1e3 * use['joules']:.4g} [{low:.4g}, {high:.4g}], {use['time_us']:.1f} µs, `{family}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--objective", default="energy")
    arguments = parser.parse_args()
    columns = ["fastest", "thriftiest", "baseline"]
    print(f"| mJ a call | {' | '.join(columns)} |\n|---|---|---|---|")
    with private_daemon(arguments.programs) as hone:
        for shape in arguments.shapes:
            [choice] = hone("tune", shape, "--objective", arguments.objective)
            cells = [cell(choice["energy"][column]) for column in columns]
            print(f"| {shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
