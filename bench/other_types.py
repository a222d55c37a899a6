#!/usr/bin/env python3
"""Measures hone's own kernels on FP8, quantised weights, experts, s8, tf32, f32 and f64."""

import argparse
import itertools
import statistics
from collections import defaultdict
from pathlib import Path

import torch

import torch_timer
from driver import PROGRAMS, SUITES, Hone, Json, Row, problem_of, read_suite, write_csv
from hopper_runs import recorded, retime_own, warm_daemon

OWN_FAMILIES = ["sm90", "sm80", "simt"]
SM80_ROW = {"name": "sm80", "m": "4096", "n": "4096", "k": "4096", "dtype": "bf16"}


def stated_ends(row: Row) -> list[int]:
    """The groups' ends that hone times; docs/types.md states them."""
    shares = [1 / (i + 1) if row["spread"] == "skewed" else 1 for i in range(int(row["groups"]))]
    return [int(end / sum(shares) * int(row["m"]) + 0.5) for end in itertools.accumulate(shares)]


def grouped_mm_us(row: Row) -> float:
    m, n, k, groups = (int(row[size]) for size in ("m", "n", "k", "groups"))
    ends = torch.tensor(stated_ends(row), dtype=torch.int32, device="cuda")
    inputs = [
        torch.randn(shape, device="cuda", dtype=torch.bfloat16)
        for shape in [(m, k), (groups, n, k)]
    ]
    functions = {"peer": lambda a, weights: torch._grouped_mm(a, weights.mT, ends)}
    return torch_timer.race(functions, inputs, 2 * m * n)["peer"]


def int_mm_us(row: Row) -> float:
    m, n, k = (int(row[size]) for size in "mnk")
    inputs = [
        torch.randint(-128, 128, (rows, k), device="cuda", dtype=torch.int8) for rows in (m, n)
    ]
    functions = {"peer": lambda a, weight: torch._int_mm(a, weight.T)}
    return torch_timer.race(functions, inputs, 4 * m * n)["peer"]


def figure_and_peer_us(row: Row, baseline: Json) -> tuple[str, float]:
    if "groups" in row:
        return "grouped bf16, over torch._grouped_mm", grouped_mm_us(row)
    if row["dtype"] == "s8":
        return "s8, over torch._int_mm", int_mm_us(row)
    if "," in row["dtype"]:
        order = " interleaved" if "interleaved" in row else ""
        return f"{row['dtype']}{order}, over cuBLASLt in bf16", baseline["bare_time_us"]
    if baseline["config"]["family"] != "cublaslt":
        raise SystemExit(f"cuBLASLt cannot run {' '.join(problem_of(row))}")
    scales = {"block": "FP8 per block", "tensor": "FP8 per tensor or row"}
    kind = scales.get(row.get("scaling", "").replace("row", "tensor"), row["name"])
    return f"{kind}, over cuBLASLt", baseline["time_us"]


def measure(hone: Hone, row: Row, budget: str, recording: list[Row]) -> Row:
    families = ["sm80"] if row is SM80_ROW else OWN_FAMILIES
    [choice] = hone("tune", *problem_of(row), "--families", ",".join(families), "--budget", budget)
    # Before the race, which adds a trial of the winner.
    recording += recorded(row, hone("trials", *problem_of(row)))
    ours = retime_own(hone, row, choice)
    figure, peer_us = figure_and_peer_us(row, ours["baseline"])
    return {
        "problem": " ".join(problem_of(row)),
        "figure": figure,
        "time_us": f"{ours['time_us']:.1f}",
        "ratio": f"{peer_us / ours['time_us']:.3f}",
    }


def main() -> None:
    suites = ["fp8", "weights", "experts", "types"]
    rows = {name: read_suite(SUITES / f"{name}.csv") for name in suites} | {"sm80": [SM80_ROW]}
    rows["interleaved"] = [row | {"interleaved": "on"} for row in rows["weights"]]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"only these of: {' '.join(rows)}")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--db", type=Path, help="a store to keep; by default an empty one")
    parser.add_argument("--budget", default="5s", help="hone's tuning time for each row")
    parser.add_argument("--shapes", type=Path, help="a CSV file for each shape's figures")
    parser.add_argument("--record", type=Path, help="a CSV file for every trial's time")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(rows):
        parser.error(f"unknown step {unknown.pop()}; use {', '.join(rows)}")

    results: list[Row] = []
    recording: list[Row] = []
    ratios = defaultdict(list)
    with warm_daemon(arguments.programs, arguments.db) as hone:
        for row in itertools.chain(*(rows[step] for step in arguments.steps or rows)):
            results.append(result := measure(hone, row, arguments.budget, recording))
            ratios[result["figure"]].append(float(result["ratio"]))
            print(
                f"{result['problem']:64}{result['time_us']:>9} us{result['ratio']:>8}", flush=True
            )
            if arguments.shapes:
                write_csv(arguments.shapes, results)
            if arguments.record and recording:
                write_csv(arguments.record, recording, last="time_us")
    print()
    for figure, each in ratios.items():
        print(f"{figure:45}{statistics.geometric_mean(each):8.3f}")


if __name__ == "__main__":
    main()
