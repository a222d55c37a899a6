#!/usr/bin/env python3
"""Counts the trials that Kernel Tuner's strategies need to reach 95% of a recording's best speed.

It takes the same files as build/bench/replay, and needs no GPU: `pip install kernel_tuner`.
"""

import argparse
import contextlib
import csv
import json
import random
import statistics
import tempfile
import warnings
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np

MAX_TRIALS = 1000
SHARE = 0.95
STRATEGIES = (
    "bayes_opt diff_evo dual_annealing firefly_algorithm genetic_algorithm greedy_ils greedy_mls "
    "mls pso random_sample simulated_annealing"
)


class ReachedError(Exception):
    """Ends a search early."""


class Recording:
    def __init__(self, path: Path) -> None:
        (*self.names, _), *rows = csv.reader(path.read_text().splitlines())
        self.times = {tuple(map(int, row[:-1])): float(row[-1]) for row in rows}
        columns = zip(self.names, zip(*self.times, strict=True), strict=True)
        self.values = {name: sorted(set(column)) for name, column in columns}

    def has(self, config: dict[str, int]) -> bool:
        return tuple(config[name] for name in self.names) in self.times

    def as_cache(self) -> str:
        costs = dict.fromkeys(["compile_time", "verification_time", "benchmark_time"], 0)
        results = {
            ",".join(map(str, config)): dict(zip(self.names, config, strict=True), time=time)
            | costs
            for config, time in self.times.items()
        }
        return json.dumps(
            {
                "device_name": "recorded",
                "kernel_name": "recorded",
                "problem_size": [1],
                "tune_params_keys": self.names,
                "tune_params": self.values,
                "objective": "time",
                "cache": results,
            }
        )


def trials_to_reach(recording: Recording, cache: Path, strategy: str, seed: int) -> int:
    """A config that is visited twice counts once. A search that fails counts as MAX_TRIALS."""
    random.seed(seed)
    np.random.seed(seed)
    goal = min(recording.times.values()) / SHARE
    tried = set()

    def note(result: dict[str, Any]) -> int:
        tried.add(tuple(result[name] for name in recording.names))
        if result["time"] <= goal:
            raise ReachedError
        return len(tried)

    with contextlib.suppress(ReachedError):
        kernel_tuner.tune_kernel(
            "recorded",
            "__global__ void recorded() {}",
            [1],
            [],
            recording.values,
            restrictions=recording.has,
            metrics={"trials": note},
            strategy=strategy,
            strategy_options={"max_fevals": MAX_TRIALS},
            cache=str(cache),
            simulation_mode=True,
            quiet=True,
        )
        return MAX_TRIALS
    return len(tried)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES.split())
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    recording = Recording(options.recording)
    print("strategy             trials to 95%: lower quartile, median, upper quartile")
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache.json")
        cache.write_text(recording.as_cache())
        for strategy in options.strategies:
            trials = [trials_to_reach(recording, cache, strategy, s) for s in range(options.seeds)]
            quartiles = statistics.quantiles(trials, method="inclusive")
            print(f"{strategy:20}", *(f"{each:6.0f}" for each in quartiles), flush=True)


if __name__ == "__main__":
    main()
