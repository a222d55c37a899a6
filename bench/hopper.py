#!/usr/bin/env python3
"""Measures hone's own kernels against cuBLASLt on a Hopper, and its search against a long one."""

import argparse
import json
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from driver import PROGRAMS, SUITES, Json, Row, read_suite, write_csv
from hopper_runs import Runs

# Measured on an H100 SXM: by a kernel that only reads, and by a loop of wgmma on random data.
CARD_OF_FLOOR = "NVIDIA H100 80GB HBM3"
BYTES_PER_US = 3.225e6
FLOPS_PER_US = 935e6


def steps_of(runs: Runs, budget_s: float) -> dict[str, Callable[[], object]]:
    """In the order in which they run. The first has an empty store."""
    llm = read_suite(SUITES / "llm.csv")
    short = [row for row in llm if int(row["m"]) <= 128]

    def tune(rows: list[Row], *flags: str) -> Json:
        return runs.tune(rows, f"--budget={budget_s}s", *flags)

    return {
        "default": lambda: runs.tune(llm),
        "llm": lambda: tune(llm, "--force"),
        "overlap": lambda: tune([row | {"constant": "b"} for row in short]),
        "awkward": lambda: tune(read_suite(SUITES / "awkward.csv")),
        "invariant": lambda: runs.tune([row | {"numerics": "batch-invariant"} for row in llm[::3]]),
        "held_out": lambda: runs.tune(read_suite(SUITES / "held_out.csv")),
        "sweep": lambda: runs.sweep(read_suite(SUITES / "sweep.csv")),
    }


def mean(shapes: list[Json], over: str, under: str = "time_us") -> float:
    return statistics.geometric_mean(shape[over] / shape[under] for shape in shapes)


def floor_us(shape: Json) -> float:
    m, n, k = map(int, shape["shape"].split("x"))
    each = max(2 * (m * k + k * n + m * n) / BYTES_PER_US, 2 * m * n * k / FLOPS_PER_US)
    return each * int(shape["batch"])


def figures(results: Json) -> Iterator[tuple[str, float]]:
    for step, result in results.items():
        if step == "sweep":
            yield "sweep: default search over it", mean(result, "sweep_us", "default_us")
            yield "sweep: best estimate over it", mean(result, "sweep_us", "estimate_us")
            yield "sweep: fewest configs", min(shape["configs"] for shape in result)
            continue
        odd = [shape for shape in result["shapes"] if shape["name"].startswith("odd_")]
        shapes = [shape for shape in result["shapes"] if shape not in odd]
        if odd:
            yield f"{step}: worst odd row", min(mean([shape], "first_us") for shape in odd)
        yield f"{step}: over cuBLASLt's first pick", mean(shapes, "first_us")
        yield f"{step}: over its best algorithm", mean(shapes, "best_us")
        yield f"{step}: worst choice", min(mean([s], "first_us", "served_us") for s in shapes)
        drifts = [abs(math.log(shape["stored_us"] / shape["time_us"])) for shape in shapes]
        yield f"{step}: median drift from stored time", statistics.median(drifts)
        yield f"{step}: seconds per shape", result["seconds_per_shape"]


def rows_of(step: str, shapes: list[Json], card: str) -> list[Row]:
    has_floor = card == CARD_OF_FLOOR
    return [
        {
            "step": step,
            "name": shape["name"],
            "shape": shape["shape"],
            "time_us": f"{shape['time_us']:.1f}",
            "over_first": f"{shape['first_us'] / shape['time_us']:.3f}",
            "over_best": f"{shape['best_us'] / shape['time_us']:.3f}",
            "of_floor": f"{floor_us(shape) / shape['time_us']:.2f}" if has_floor else "",
        }
        for shape in shapes
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help="only these, such as: default overlap")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--budget", type=float, default=10, help="seconds for each shape")
    parser.add_argument("--json", type=Path, help="a file for the results")
    parser.add_argument("--shapes", type=Path, help="a CSV file for each shape's figures")
    parser.add_argument("--record", type=Path, help="a CSV file for every trial's time")
    arguments = parser.parse_args()

    results: Json = {}
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(arguments.programs, Path(folder, "hone.db"))
        steps = steps_of(runs, arguments.budget)
        if unknown := set(arguments.steps) - set(steps):
            parser.error(f"unknown step {unknown.pop()}; use {', '.join(steps)}")
        with runs.daemon() as hone:
            card = next(each["name"] for each in hone("devices") if each["id"] != "cpu")
        print(card)
        table: dict[str, float] = {}
        for step in [each for each in steps if each in (arguments.steps or steps)]:
            results[step] = steps[step]()
            if step != "sweep":
                rows += rows_of(step, results[step]["shapes"], card)
            if arguments.shapes and rows:
                write_csv(arguments.shapes, rows)
            table = dict(figures(results)) | {"peak host memory, GiB": runs.peak_bytes / 2**30}
            if arguments.json:
                arguments.json.write_text(json.dumps({"table": table} | results, indent=1))
            if arguments.record:
                write_csv(arguments.record, runs.recording, last="time_us")
    for name, value in table.items():
        print(f"{name:45}{value:8.3f}")


if __name__ == "__main__":
    main()
