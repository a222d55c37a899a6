"""Times a linear layer's choice against PyTorch on a CPU, where PyTorch does not run the baseline.

For 16-bit types, oneDNN can be several times as fast as OpenBLAS.
"""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from hone import _core
from hone._types import Problem
from hone.torch._calls import TYPE_NAMES

_MAX_COPIES = 64
_MAX_COPIED_BYTES = 256 << 20
_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}


def _measure(problem: Problem, hits: list[bool]) -> float:
    from hone.torch._fused import race

    dtype, generator = _TYPES[problem.a_dtype], torch.Generator()

    def made_up(*shape: int, order: str = "r") -> Tensor:
        lines = torch.empty(shape if order == "r" else shape[::-1], dtype=dtype, device="cpu")
        lines.uniform_(-1, 1, generator=generator)
        return lines if order == "r" else lines.T

    a = made_up(problem.m, problem.k, order=problem.layout[0])
    b = made_up(problem.k, problem.n, order=problem.layout[1])
    biases = [made_up(problem.n)] if problem.epilogue else []
    product = _core.FusedProduct(problem, ["A", "B", "D", *["bias"] * len(biases)], True)
    # A model's weights are seldom in the cache, so each call gets a copy that has waited longest.
    copies = min(_MAX_COPIES, _MAX_COPIED_BYTES // b.nbytes)
    weights = itertools.cycle([b, *(b.clone() for _ in range(copies))])

    def ours(_: object) -> None:
        hits.append(product.run([a, next(weights), a.new_empty(problem.m, problem.n), *biases]))

    def theirs(_: object) -> Tensor:
        return torch.addmm(biases[0], a, next(weights)) if biases else a @ next(weights)

    ours(None)
    theirs(None)
    return race.ratio(a.device, ours, theirs, [[]]) if all(hits) else 0


def gain(config: str, m: int, n: int, k: int, **fields: str) -> tuple[float, int]:
    """PyTorch's time over the choice's, and the number of calls that it took to find that.

    It is timed once for each span of M, and kept for later runs.
    """
    from hone.torch._fused import race

    problem = Problem(m, n, k, device="cpu", **fields)  # type: ignore[arg-type]
    cpu = torch.device("cpu")
    of_span = replace(problem, m=race.span_of(m, cpu)[1])
    hits: list[bool] = []
    measure = functools.cache(functools.partial(_measure, problem, hits))

    def find() -> float:
        try:
            return race.Verdict(cpu, of_span, config).find(measure)
        except OSError:  # A model that is served from a bundle may have nowhere to write.
            return measure()

    # The caller may be under autocast or a mode, and a new thread is not.
    with ThreadPoolExecutor(1, "hone") as thread:
        return thread.submit(find).result(), sum(hits)
