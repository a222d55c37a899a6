"""Times hone's kernel against the fallback, and keeps the verdict for later runs."""

import hashlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from hone import _core
from hone.torch._fused import server
from hone.torch._fused.spec import Sizes, Spec

Call = Callable[[list[Tensor]], object]

_ROUNDS = 7
# On a GPU, a sample is a chain of calls, each with weights that are not in the cache.
_CALLS_IN_CHAIN = 4
_MAX_COPIED_BYTES = 128 << 20
_FIRST_WAIT_CYCLES = 1 << 20
_MAX_WAIT_CYCLES = 1 << 27


def _operands(spec: Spec, sizes: Sizes, device: torch.device, count: int) -> list[list[Tensor]]:
    """Sets of made-up inputs. They have random values, since power and so speed depend on those."""
    generator = torch.Generator(device)

    def make(index: int) -> Tensor:
        tensor = spec.inputs[index].empty(sizes, device)
        if spec.inputs[index].name == "offsets":
            rows, groups = spec.inputs[0].extents(sizes)[0], len(tensor)
            return tensor.copy_(torch.arange(1, groups + 1, device=device) * rows // groups)
        if tensor.itemsize == 1:
            return tensor.copy_(torch.rand(tensor.shape, device=device, generator=generator))
        return tensor.uniform_(-1 if index <= len(spec.parts) else 0, 1, generator=generator)

    first = [make(i) for i in range(len(spec.inputs))]
    parts = range(1, 1 + len(spec.parts))
    if sum(first[i].nbytes for i in parts) > _MAX_COPIED_BYTES:
        return [first] * count
    copies = ([make(i) if i in parts else x for i, x in enumerate(first)] for _ in range(count - 1))
    return [first, *copies]


def _cpu_us(call: Call, operands: Sequence[list[Tensor]]) -> float:
    began = time.perf_counter()
    call(operands[0])
    return 1e6 * (time.perf_counter() - began)


class _GpuTimer:
    def __init__(self, device: torch.device) -> None:
        cache_bytes = torch.cuda.get_device_properties(device).L2_cache_size
        self._filler = torch.zeros(cache_bytes // 2, dtype=torch.float32, device=device)
        self._wait_cycles = _FIRST_WAIT_CYCLES

    def __call__(self, call: Call, operands: Sequence[list[Tensor]]) -> float:
        """The GPU waits until the whole chain is enqueued, so the host's speed does not count."""
        while True:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            self._filler.sum()
            torch.cuda._sleep(self._wait_cycles)
            start.record()
            for each in operands:
                call(each)
            end.record()
            was_ahead = not start.query()
            end.synchronize()
            if was_ahead or self._wait_cycles >= _MAX_WAIT_CYCLES:
                return 1e3 * float(start.elapsed_time(end)) / len(operands)
            self._wait_cycles *= 2


def speedup(spec: Spec, sizes: Sizes, device: torch.device, ours: Call, theirs: Call) -> float:
    """The time of `theirs` over that of `ours`. Zero if `ours` declines the call."""
    operands = _operands(spec, sizes, device, _CALLS_IN_CHAIN if device.type == "cuda" else 1)
    if ours(operands[0]) is None:
        return 0
    theirs(operands[0])
    return ratio(device, ours, theirs, operands)


def ratio(
    device: torch.device, ours: Call, theirs: Call, operands: Sequence[list[Tensor]]
) -> float:
    """The time of `theirs` over that of `ours`, on a chain of calls. Each must have run before."""
    sample = _GpuTimer(device) if device.type == "cuda" else _cpu_us
    rounds = [(sample(ours, operands), sample(theirs, operands)) for _ in range(_ROUNDS)]
    our_us, their_us = map(statistics.median, zip(*rounds, strict=True))
    return float(their_us / our_us)


def span_of(size: int, device: torch.device) -> tuple[int, int]:
    """The least and the greatest of the sizes that share a verdict with this one.

    That is its range, except that a CPU's first range is cut at each power of two. A GPU waits for
    the weights there, however many rows it has. A CPU's time can grow with each row.
    """
    least, most = _core.range_around(size)
    if device.type == "cpu" and least == 1:
        most = 1 << (size - 1).bit_length()
        least = most // 2 + 1
    return least, most


def sizes_up_to(most: int, device: torch.device) -> Iterator[int]:
    """Both ends of each span. Inductor compiles a size of 1 apart, for one."""
    least = 1
    while least <= most:
        greatest = min(span_of(least, device)[1], most)
        yield from dict.fromkeys((greatest, least))
        least = greatest + 1


def verdicts_folder() -> Path:
    if server.current:
        return server.current.folder
    from torch._inductor.runtime.runtime_utils import cache_dir

    return Path(cache_dir(), "hone")


# The verdicts whose files could not be written.
_unsaved: dict[Path, float] = {}


class Verdict:
    """A speed-up, in a file among Inductor's caches. The first that is written stays, so that all
    runs and ranks on a host take the same kernel."""

    def __init__(self, device: torch.device, *subject: object) -> None:
        is_gpu = device.type == "cuda"
        kind = torch.cuda.get_device_name(device) if is_gpu else torch.get_num_threads()
        key = hashlib.sha256(repr((torch.__version__, kind, subject)).encode()).hexdigest()
        self._path = verdicts_folder() / key

    def read(self) -> float | None:
        try:
            return float(self._path.read_text())
        except (OSError, ValueError):
            return _unsaved.get(self._path)

    def find(self, measure: Callable[[], float]) -> float:
        stored = self.read()
        return self.settle(measure()) if stored is None else stored

    def settle(self, speedup: float) -> float:
        """Returns the verdict that holds. In a read-only folder, that is each process's own."""
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._path.parent) as file:
                file.write(repr(speedup))
                file.flush()
                os.link(file.name, self._path)
        stored = self.read()
        return _unsaved.setdefault(self._path, speedup) if stored is None else stored
