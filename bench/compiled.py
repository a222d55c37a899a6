#!/usr/bin/env python3
"""Times whole models under the backend "hone", beside `torch.compile`'s own best modes."""

import argparse
import copy
import functools
import io
import json
import multiprocessing
import random
import statistics
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch._inductor.runtime.benchmarking import benchmarker
from torch._inductor.utils import fresh_cache

import hone.torch
import hone.transformers
from driver import PROGRAMS, Hone, Json, private_daemon
from hone.torch._fused import fallback, race, tuning
from model_steps import CASES, OTHERS, Step, eagerly
from torch_timer import IDLE_FACTOR, gpu_turn, memory_bytes_per_us, print_kernels

PEERS = ("reduce-overhead", "max-autotune")
# For a mixture of experts, the peers are these implementations of them, in the first mode.
EXPERTS_PEERS = ("grouped_mm", "batched_mm")
OURS = {"hone": {"backend": "hone", "mode": "reduce-overhead"}}
ROUNDS = 21
# A step's launches are enqueued while the GPU waits this long, so the host's speed does not count.
WAIT_CYCLES = 20_000_000
PARTS_S: defaultdict[str, float] = defaultdict(float)  # Of hone's first call in this process.
# The rows of the summary: how their cases' ratios are combined, and those cases.
SUMMARY: dict[str, tuple[Callable[[list[float]], float], tuple[str, ...]]] = {
    "Llama 3 8B, decoding": (min, ("decode-llama-8b",)),
    "the same with joined weights, the worse of two batches": (min, ("plain-1", "plain-32")),
    "Qwen3 0.6B and Llama 3.2 1B, decoding": (
        statistics.geometric_mean,
        ("decode-qwen3-0.6b", "decode-llama-1b"),
    ),
    "Qwen3-30B-A3B, decoding, the worse of two batches": (min, ("moe-1", "moe-32")),
    "Llama 3 8B, prefill": (min, ("prefill",)),
    "BERT and ViT": (statistics.geometric_mean, ("bert", "vit")),
    "training": (statistics.geometric_mean, ("train-gpt2", "train-llama-1b")),
    "the worst of the other architectures": (min, OTHERS),
}


def sample_us(step: Step) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.compiler.cudagraph_mark_step_begin()
    torch.cuda._sleep(WAIT_CYCLES)
    start.record()
    step()
    end.record()
    end.synchronize()
    milliseconds = float(start.elapsed_time(end))
    time.sleep(1e-3 * IDLE_FACTOR * milliseconds)
    return 1e3 * milliseconds


def error_of(results: list[Tensor], precise: list[Tensor]) -> float:
    pairs = zip(results, precise, strict=True)
    return statistics.mean(float((x.float() - y).norm() / y.norm()) for x, y in pairs)


def clocked(function: Callable[..., Any], part: str) -> Callable[..., Any]:
    def call(*given: Any, **keywords: Any) -> Any:
        began = time.monotonic()
        try:
            return function(*given, **keywords)
        finally:
            PARTS_S[part] += time.monotonic() - began

    return call


def print_first_call(daemon: Hone) -> None:
    print("  hone's first call, whose fallbacks compile while it tunes")
    for part, seconds in PARTS_S.items():
        print(f"    {seconds:8.1f} s   {part}")
    for job in daemon("jobs"):
        problem = job["problem"]
        shape = "x".join(str(problem[size]) for size in "mnk")
        about = f"{job['trials']} trials of {shape} {problem.get('epilogue', '')[:60]}"
        print(f"    {job['elapsed_s']:8.1f} s   {about}")


def start_compiler() -> float:
    """Returns the seconds that only a process's first compile takes, as for imports."""

    def seconds(function: Callable[[Tensor], Tensor]) -> float:
        began = time.monotonic()
        with fresh_cache():
            torch.compile(function)(torch.ones(8, device="cuda"))
        return time.monotonic() - began

    return seconds(lambda x: x.sin()) - seconds(lambda x: x.cos())


def measure(name: str, arguments: argparse.Namespace) -> Json:
    torch.manual_seed(0)
    with torch.device("cuda"):
        case = CASES[name](arguments.layers)
    precise = case.stepper(copy.deepcopy(case.model).float(), eagerly)()
    sides = OURS | {mode: {"mode": mode} for mode in arguments.peers}
    has_experts = name.startswith("moe")
    if has_experts:
        sides = OURS | {each: {"mode": arguments.peers[0]} for each in EXPERTS_PEERS}
    steps, errors, first_call_s = {}, {}, {}
    start_s = start_compiler()  # A user would pay it on any side.
    for side, options in sides.items():
        model = copy.deepcopy(case.model) if has_experts else case.model
        if has_experts:
            model.set_experts_implementation(side)
        compiler = functools.partial(torch.compile, fullgraph=False, dynamic=False, **options)
        steps[side] = case.stepper(model, compiler)
        with fresh_cache():
            began = time.monotonic()
            torch.compiler.cudagraph_mark_step_begin()
            errors[side] = error_of(steps[side](), precise)
            first_call_s[side] = start_s + time.monotonic() - began
            for _ in range(3):
                sample_us(steps[side])
    samples: dict[str, list[float]] = {side: [] for side in steps}
    with gpu_turn():
        for _ in range(ROUNDS):
            for side in random.sample(list(steps), len(steps)):
                samples[side].append(sample_us(steps[side]))
    times = {side: statistics.median(each) for side, each in samples.items()}
    result: Json = {"us": times, "errors": errors, "start_s": start_s}
    result["first_call_s"] = first_call_s if arguments.jobs == 1 else {}
    result |= {"ratio": min(times[mode] for mode in sides.keys() - OURS) / times["hone"]}
    if case.floor_bytes:
        result |= {"of_floor": case.floor_bytes / memory_bytes_per_us() / times["hone"]}
    print(name, json.dumps(result, default=float))
    if arguments.profile:
        hone.torch.report()
        for side, step in steps.items():
            print_kernels(side, functools.partial(sample_us, step))
    return result


def run_case(name: str, arguments: argparse.Namespace) -> tuple[Json, str]:
    """It needs a process of its own. It returns the result, and the text to print."""
    benchmark_gpu = gpu_turn()(benchmarker.benchmark_gpu)

    def benchmark_when_loaded(kernel: Callable[[], object], *given: Any, **keywords: Any) -> Any:
        kernel()  # A Triton kernel's first call is slow on the host, and need not hold up others.
        return benchmark_gpu(kernel, *given, **keywords)

    benchmarker.benchmark_gpu = benchmark_when_loaded
    race.speedup = clocked(gpu_turn()(race.speedup), "timing against the fallbacks")
    tuning.settle = clocked(tuning.settle, "all that follows Inductor's own compiling")
    tuning.tune = clocked(tuning.tune, "tuning")
    fallback.Fallback.compile = clocked(fallback.Fallback.compile, "compiling fallbacks")  # type: ignore[method-assign]
    store = arguments.stores and arguments.stores / f"{name}.db"
    with (
        private_daemon(arguments.programs, store, yields=arguments.jobs == 1) as daemon,
        redirect_stdout(io.StringIO()) as text,
    ):
        hone.configure(server=daemon.address, tune_on_miss=False)
        try:
            result = measure(name, arguments)
            if arguments.profile:
                print_first_call(daemon)
            return result, text.getvalue()
        except Exception:  # Dynamo's errors cannot be pickled.
            raise RuntimeError(traceback.format_exc()) from None


def print_summary(results: dict[str, Json]) -> None:
    for row, (combine, names) in SUMMARY.items():
        if ratios := [results[name]["ratio"] for name in names if name in results]:
            note = "" if len(ratios) == len(names) else f"  ({len(ratios)} of {len(names)} cases)"
            print(f"{row:56}{combine(ratios):7.3f}{note}")
    calls = [each["first_call_s"] for each in results.values()]
    if ratios := [each["max-autotune"] / each["hone"] for each in calls if "max-autotune" in each]:
        print(f"{'the first call of max-autotune':56}{statistics.geometric_mean(ratios):7.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--stores", type=Path, help="a folder to keep each case's choices in")
    parser.add_argument(
        "--jobs", type=int, default=1, help="cases that compile at once; first calls need 1"
    )
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--profile",
        action="store_true",
        help="list what was fused, each kernel, and the first call's parts",
    )
    parser.add_argument("--json", type=Path, help="a file for the results")
    arguments = parser.parse_args()

    print(torch.cuda.get_device_name())
    results = {}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.jobs, context, max_tasks_per_child=1) as pool:
        names = {pool.submit(run_case, name, arguments): name for name in arguments.cases or CASES}
        for future in as_completed(names):
            if error := future.exception():
                print(names[future], "failed:", error, flush=True)
                continue
            results[names[future]], text = future.result()
            print(text, end="", flush=True)
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=1))
    print_summary(results)
    raise SystemExit(len(results) < len(names))


if __name__ == "__main__":
    main()
