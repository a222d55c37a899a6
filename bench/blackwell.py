#!/usr/bin/env python3
"""Checks sm100 on a real B200 or B300, and then times it beside cuBLASLt."""

import argparse
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from driver import PROGRAMS, SUITES, Hone, Row, private_daemon, problem_of, read_suite
from hopper_runs import VERIFIED, retime_own

# Spills are to be expected at the edges of a search.
HARMLESS = (VERIFIED, "OUTCOME_SPILLED")
REFUSED = 2  # The exit status where the family's rules exclude a row.
TIMED_SUITES = ["llm", "awkward", "fused", "fp8", "weights", "experts"]
SQUARE_TYPES = ["tf32", "s8", "mxfp8", "mxfp4", "nvfp4"]


def failed_trials(hone: Hone, row: Row) -> int:
    failed = [
        trial
        for trial in hone("trials", *problem_of(row))
        if trial["config"]["family"] == "sm100" and trial["outcome"] not in HARMLESS
    ]
    for trial in failed:
        print(f"FAILED {trial['config']['text']}: {trial['reason']}")
    return len(failed)


def measure(hone: Hone, row: Row, budget: str) -> float | None:
    """The speed-up over cuBLASLt, if that has such a kernel."""
    [choice] = hone("tune", *problem_of(row), "--families=sm100", "--budget", budget)
    ours = retime_own(hone, row, choice)
    baseline = ours["baseline"]
    is_vendors = baseline["config"]["family"] == "cublaslt"
    peer_us = baseline["time_us"] if is_vendors else baseline["bare_time_us"]
    ratio = peer_us / ours["time_us"] if peer_us else None
    shown = f"{ratio:8.3f}" if ratio else "  no peer"
    print(f"{' '.join(problem_of(row)):64}{ours['time_us']:9.1f} us{shown}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--budget", default="5s", help="hone's tuning time for each row")
    arguments = parser.parse_args()

    with private_daemon(arguments.programs) as hone:
        arch = hone("devices")[0]["device_class"]["arch"]
        if arch not in ("sm_100a", "sm_103a"):
            raise SystemExit(f"The first device is {arch}, and sm100 needs a B200 or a B300.")
        # The model's cases again, on the device. They are written for a B200, and skip elsewhere.
        tests = [arguments.programs.parent / "tests/bin/gpu_kernels_test", "--gtest_brief=1"]
        failures = int(subprocess.run([*tests, "--gtest_filter=Gpu/Blackwell*"]).returncode != 0)

        suites = {name: read_suite(SUITES / f"{name}.csv") for name in TIMED_SUITES}
        for dtype in SQUARE_TYPES:
            if (arch, dtype) != ("sm_103a", "s8"):
                suites[dtype] = [{"m": "4096", "n": "4096", "k": "4096", "dtype": dtype}]
        ratios = defaultdict(list)
        for name, rows in suites.items():
            for row in rows:
                try:
                    if ratio := measure(hone, row, arguments.budget):
                        ratios[name].append(ratio)
                except subprocess.CalledProcessError as error:
                    failures += error.returncode != REFUSED
                failures += failed_trials(hone, row)
    print("\nsm100 over cuBLASLt's first pick, which for weights is in bf16:")
    for name, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(f"{name:12}{mean:8.3f} on {len(each)} of {len(suites[name])} rows")
    if failures:
        raise SystemExit(f"{failures} checks failed.")


if __name__ == "__main__":
    main()
