#!/usr/bin/env python3
"""Measures how soon hone and Kernel Tuner each find a config of 95% of the best known speed.

hone verifies each config, and Kernel Tuner verifies nothing.
"""

import argparse
import contextlib
import functools
import json
import math
import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driver import PROGRAMS, Json, private_daemon
from hub_kernels import CASES, load

TARGET = 0.95
# A config whose own tuner timed it this much above the best cannot be within the target.
CONTENDER = 1.2
SEEDS = (1, 2, 3)


class Trial(NamedTuple):
    seconds: float  # Since its tuner was called.
    config: Json
    time_ms: float


class OutOfTimeError(BaseException):
    """Kernel Tuner catches any plain exception from a trial."""


def run_hone(case: str, seed: int, arguments: argparse.Namespace) -> list[Trial]:
    import hone

    keywords, check = load(arguments.hub, case)
    with private_daemon(arguments.programs) as daemon:
        hone.configure(server=daemon.address)
        began = time.time()
        options = {"cache": "warm", "budget_s": arguments.budget, "seed": seed}
        kernel = hone.tune_kernel(**keywords, **check, **options)
        listed = daemon("trials", "--kernel", kernel.name, "--cache=warm")
    trials = []
    for each in listed:
        knobs = (knob.split("=") for knob in each["config"]["text"].partition(":")[2].split(","))
        config = {name: json.loads(value) for name, value in knobs}
        time_ms = each["time_us"] / 1e3 or math.inf
        trials.append(Trial(int(each["unix_ms"]) / 1e3 - began, config, time_ms))
    return sorted(trials, key=lambda each: each.seconds)


def share_gpu() -> None:
    """Prepares a process to run Kernel Tuner beside others, which take turns to time."""
    from kernel_tuner.core import DeviceInterface

    from torch_timer import gpu_turn

    with gpu_turn():  # The first turn starts PyTorch's CUDA, which is not the tuner's to pay for.
        DeviceInterface.benchmark = gpu_turn()(DeviceInterface.benchmark)


@contextlib.contextmanager
def recording(budget_s: float) -> Iterator[list[Trial]]:
    """The clock is the process's CPU time, which leaves out every wait for a core or a turn."""
    from kernel_tuner.core import DeviceInterface

    began, trials, tried = time.process_time(), [], DeviceInterface.compile_and_benchmark

    def record(self: Any, source: Any, gpu_arguments: Any, config: Json, *rest: Any) -> Any:
        if time.process_time() - began > budget_s:
            raise OutOfTimeError
        result = tried(self, source, gpu_arguments, config, *rest)
        time_ms = math.inf if "__error__" in result else float(result["time"])
        values = {name: np.asarray(value).item() for name, value in config.items()}
        trials.append(Trial(time.process_time() - began, values, time_ms))
        return result

    DeviceInterface.compile_and_benchmark = record
    try:
        with contextlib.suppress(OutOfTimeError):
            yield trials
    finally:
        DeviceInterface.compile_and_benchmark = tried


def run_peer(case: str, seed: int, arguments: argparse.Namespace) -> list[Trial]:
    import kernel_tuner

    keywords, _ = load(arguments.hub, case)
    random.seed(seed)
    np.random.seed(seed)
    search = {"strategy": arguments.strategy, "strategy_options": {"max_fevals": 4000}}
    with recording(arguments.peer_budget) as trials:
        kernel_tuner.tune_kernel(**keywords, **search, lang="cupy", quiet=True)
    return trials


def time_again(hub: Path, case: str, config: Json) -> float:
    """By Kernel Tuner's timer, for both sides' configs."""
    import kernel_tuner

    keywords = load(hub, case)[0] | {"tune_params": {key: [value] for key, value in config.items()}}
    keywords["restrictions"] = None
    results, _ = kernel_tuner.tune_kernel(**keywords, lang="cupy", quiet=True, iterations=9)
    return float(statistics.median(results[0]["times"]))


def records_of(trials: list[Trial]) -> list[Trial]:
    """Those that were the best so far."""
    records: list[Trial] = []
    for trial in trials:
        if trial.time_ms < (records[-1].time_ms if records else math.inf):
            records.append(trial)
    return records


def compare(
    hub: Path, case: str, runs: dict[str, list[list[Trial]]], pool: ProcessPoolExecutor
) -> None:
    records = {side: [records_of(each) for each in trials] for side, trials in runs.items()}
    everything = [trial for side in records.values() for run in side for trial in run]
    bar = CONTENDER * min(trial.time_ms for trial in everything)
    contenders = {str(each.config): each.config for each in everything if each.time_ms < bar}
    timed = pool.map(functools.partial(time_again, hub, case), contenders.values())
    times = dict(zip(contenders, timed, strict=True))
    good = {key for key, time_ms in times.items() if TARGET * time_ms <= min(times.values())}
    print(f"{case}: the best takes {min(times.values()):.4g} ms")
    medians = {}
    for side, trials in runs.items():
        seconds, texts = [], []
        for run, best in zip(trials, records[side], strict=True):
            found = next((each for each in best if str(each.config) in good), None)
            seconds.append(found.seconds if found else math.inf)
            last = found or run[-1]
            texts.append(f"{'' if found else '>'}{last.seconds:.1f} s ({run.index(last) + 1})")
        medians[side] = statistics.median(seconds)
        print(
            f"  {side:18} median {medians[side]:6.1f} s; by seed, with trials: {', '.join(texts)}"
        )
    ours = medians.pop("hone", math.nan)
    print(f"  the ratio is {min(medians.values(), default=math.nan) / ours:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hub", type=Path, help="a checkout of AutoTuningAssociation/benchmark_hub")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--budget", type=float, default=15, help="seconds; 0 leaves hone out")
    parser.add_argument("--peer-budget", type=float, default=200, help="the same, in CPU time")
    parser.add_argument("--strategy", default="bayes_opt", help="the peer's")
    parser.add_argument("--json", type=Path, help="a file that keeps each side's latest runs")
    arguments = parser.parse_args()
    # Seeds must not share compiled kernels, and the peer's runs have a core each.
    os.environ.update(CUDA_CACHE_DISABLE="1", CUPY_CACHE_IN_MEMORY="1", OMP_NUM_THREADS="1")

    has_runs = arguments.json and arguments.json.exists()
    runs: Json = json.loads(arguments.json.read_text()) if has_runs else {}

    def keep(case: str, side: str, trials: list[list[Trial]]) -> None:
        runs.setdefault(case, {})[side] = trials
        if arguments.json:
            arguments.json.write_text(json.dumps(runs))

    for case in arguments.cases if arguments.budget else ():
        keep(case, "hone", [run_hone(case, seed, arguments) for seed in SEEDS])
    context = multiprocessing.get_context("spawn")
    workers = len(SEEDS) * len(arguments.cases)
    with ProcessPoolExecutor(workers, context, share_gpu) as pool:
        futures = {
            case: [pool.submit(run_peer, case, seed, arguments) for seed in SEEDS]
            for case in (arguments.cases if arguments.peer_budget else ())
        }
        for case, seeds in futures.items():
            keep(case, arguments.strategy, [each.result() for each in seeds])
        for case in arguments.cases:
            sides = runs[case].items()
            read = {side: [[Trial(*each) for each in run] for run in own] for side, own in sides}
            compare(arguments.hub, case, read, pool)


if __name__ == "__main__":
    main()
