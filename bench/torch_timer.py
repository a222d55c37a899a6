"""Times PyTorch functions by hone's own method, which docs/timing.md describes."""

import fcntl
import math
import os
import random
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch

BURST_US = 1000
MOST_TIMED_CALLS = 256
IDLE_FACTOR = 3
ROUNDS = 15

Function = Callable[..., object]
Copies = Sequence[Sequence[torch.Tensor]]


_has_turn = ContextVar("has_turn", default=False)


@contextmanager
def gpu_turn() -> Iterator[None]:
    """Holds the lock that hone's workers time under, so that benchmarks can run at once."""
    path = f"/dev/shm/hone-GPU-{torch.cuda.get_device_properties().uuid}.lock"
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT, 0o444)) as file:
        if not _has_turn.get():
            fcntl.flock(file, fcntl.LOCK_EX)
        token = _has_turn.set(True)
        try:
            yield
        finally:
            _has_turn.reset(token)


def l2_bytes() -> int:
    return int(torch.cuda.get_device_properties().L2_cache_size)


def memory_bytes_per_us() -> float:
    """As the card's data sheet has it."""
    card = torch.cuda.get_device_properties()
    return float(2 * card.memory_clock_rate * card.memory_bus_width / 8 / 1e3)


def copies_of(inputs: Sequence[torch.Tensor], output_bytes: int) -> list[list[torch.Tensor]]:
    """Enough that twice the L2 passes between two uses of one."""
    call_bytes = output_bytes + sum(tensor.nbytes for tensor in inputs)
    count = 1 + math.ceil(2 * l2_bytes() / call_bytes)
    return [[tensor.clone() for tensor in inputs] for _ in range(count)]


class Burst:
    """A CUDA graph of untimed calls, and then twice as many between two events."""

    def __init__(self, function: Function, copies: Copies, timed_calls: int) -> None:
        self._timed_calls = timed_calls
        self._start = torch.cuda.Event(enable_timing=True, external=True)
        self._end = torch.cuda.Event(enable_timing=True, external=True)
        self._graph = torch.cuda.CUDAGraph()
        # Holding the results makes the allocator rotate the outputs too.
        results: deque[object] = deque(maxlen=len(copies))
        untimed_calls = (timed_calls + 1) // 2
        with torch.cuda.graph(self._graph):
            for call in range(untimed_calls + timed_calls):
                if call == untimed_calls:
                    self._start.record()
                results.append(function(*copies[call % len(copies)]))
            self._end.record()

    def sample_us(self, flush: torch.Tensor) -> float:
        began = time.perf_counter()
        flush.fill_(1)
        self._graph.replay()
        torch.cuda.synchronize()
        time.sleep(IDLE_FACTOR * (time.perf_counter() - began))
        return 1e3 * float(self._start.elapsed_time(self._end)) / self._timed_calls


def race(
    functions: Mapping[str, Function], inputs: Sequence[torch.Tensor], output_bytes: int
) -> dict[str, float]:
    """Each function's median time in microseconds, from rounds in random order."""
    copies = copies_of(inputs, output_bytes)
    return race_on_copies({name: (function, copies) for name, function in functions.items()})


@gpu_turn()
def race_on_copies(contenders: Mapping[str, tuple[Function, Copies]]) -> dict[str, float]:
    """The same for functions that each have inputs of their own."""
    flush = torch.empty(2 * l2_bytes(), dtype=torch.uint8, device="cuda")
    bursts = {}
    for name, (function, copies) in contenders.items():
        function(*copies[0])
        rough_us = Burst(function, copies, 2).sample_us(flush)
        calls = min(math.ceil(BURST_US / rough_us), MOST_TIMED_CALLS)
        bursts[name] = Burst(function, copies, calls)
    samples: dict[str, list[float]] = {name: [] for name in bursts}
    for _ in range(ROUNDS):
        for name in random.sample(list(bursts), len(bursts)):
            samples[name].append(bursts[name].sample_us(flush))
    return {name: statistics.median(times) for name, times in samples.items()}


def print_kernels(name: str, run: Callable[[], object]) -> None:
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with gpu_turn(), torch.profiler.profile(activities=activities) as profile:
        run()
        torch.cuda.synchronize()
    kernels = [x for x in profile.events() if x.device_type.name == "CUDA" and "spin" not in x.name]
    kernels.sort(key=lambda each: each.time_range.start)
    print(f"  {name}: the time from each kernel's predecessor's end to its own")
    last_end = kernels[0].time_range.start
    for each in kernels:
        print(f"    {each.time_range.end - last_end:8.1f} us  {each.name[:90]}")
        last_end = each.time_range.end
