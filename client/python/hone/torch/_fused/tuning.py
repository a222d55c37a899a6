"""Decides what runs at some sites: has their problems tuned, and times each choice."""

import contextvars
import functools
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import torch

from hone import _client, _core
from hone._types import Error, Problem, is_tuned
from hone.torch._fused import race, server
from hone.torch._fused.site import Site

# Those that the daemon has been asked for. One that failed is not asked for again.
asked: set[Problem] = set()


def _on(device: torch.device, work: Callable[[], None]) -> Callable[[], None]:
    """For another thread. Newer PyTorch keeps Inductor's settings in the caller's context."""

    def run() -> None:
        with torch.no_grad(), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            work()

    return functools.partial(contextvars.copy_context().run, run)


def make_way(problems: Iterable[Problem]) -> None:
    """The tuner waits until the GPU is idle, and needs the memory that PyTorch only caches."""
    for gpu in {each.device for each in problems} - {"cpu"}:
        torch.cuda.synchronize(gpu)
        torch.cuda.empty_cache()


def tune(
    problems: Counter[Problem], budget_s: float, otherwise: str = "as Inductor compiles them"
) -> None:
    """The caller has made way. `otherwise` is how the problems run if that fails."""
    try:
        if server.current:
            server.current.tune(problems)
        else:
            _client.tune(problems, budget_s=budget_s, progress=True)
    except (Error, ValueError) as error:
        if server.current:
            server.current.log(f"some products are not tuned: {error}")
        else:
            message = f"hone: some products will run {otherwise}: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        with suppress(Error):  # The others may have choices now.
            _client.refresh()


def _race(site: Site, of_products: bool) -> float:
    theirs = site.fallback.products if of_products else site.fallback.compile(site.sizes)
    try:
        return race.speedup(site.spec, site.sizes, site.device, site.run, lambda x: theirs(*x))
    except torch.OutOfMemoryError:
        return site.choice()[0].speedup  # Its baseline is the nearest thing to the fallback.


def _compare(site: Site, may_wait: bool) -> bool:
    """Sets the site's speed-up, unless that needs a timing which it may not wait for.

    A kernel that beats the fallback's products alone has won, and saves seconds of compiling.
    """
    for of_products in (
        (True, False) if site.fallback.is_slower_than_products(site.sizes) else (False,)
    ):
        verdict = site.verdict(of_products)
        if not may_wait and verdict.read() is None:
            return False
        speedup = verdict.find(functools.partial(_race, site, of_products))
        if speedup > 1:
            break
    site.speedup, site.beats_products = speedup, of_products
    return True


def _is_unrivalled(site: Site) -> bool:
    """Its fallback has no product but one of hone's, untuned, or would give other bits."""
    return not site.rival() or site.problem.numerics == "batch-invariant"


def _judge(site: Site, may_wait: bool) -> bool:
    """Returns whether the site is settled."""
    had_won = bool(site.config)
    site.config, site.speedup = "", 0
    if not site.refusal:
        choice, is_pinned = site.choice()
        if (is_pinned and is_tuned(choice)) or (_is_unrivalled(site) and site.is_covered()):
            site.config = choice.config
        elif site.is_covered():
            if not _compare(site, may_wait):
                # A capture keeps what it gets, so a new choice stands in for the one it replaces.
                site.config = choice.config if had_won else ""
                return False
            site.config = choice.config if site.speedup > 1 else ""
        elif not may_wait and _needs_tuning(site):
            return False
    if not site.config:
        site.theirs = (site.fallback.compile if may_wait else site.fallback.find)(site.sizes)
    return bool(site.config or site.theirs)


def _needs_tuning(site: Site) -> bool:
    return not (site.refusal or site.tuned_as in asked or _core.has_bundle() or site.is_covered())


def compile_fallback(site: Site) -> None:
    """For a CPU site whose choice has declined a call."""

    def work() -> None:
        site.theirs = site.fallback.compile(site.sizes)

    with ThreadPoolExecutor(1, "hone") as thread:
        thread.submit(_on(site.device, work)).result()


def settle(counts: Mapping[Site, int], may_wait: bool) -> None:
    """The sites are on one device, and each has its count of calls.

    While a CUDA graph is captured, nothing `may_wait` for the GPU, so only what is known is used.
    """
    device = next(iter(counts)).device
    if may_wait and device.type == "cuda":
        # A fallback's first call may come in a capture, where cuBLAS cannot start on this thread.
        with torch.cuda.device(device):
            torch.cuda.current_blas_handle()
    for site in counts:
        site.is_settled = _judge(site, may_wait=False)
    sites = [each for each in counts if not each.is_settled]
    if server.current and server.current.is_warm:
        for site in sites:
            site.is_settled = True
    if not (sites and may_wait):
        return
    missing = list(filter(_needs_tuning, sites))
    problems: Counter[Problem] = Counter()
    for site in missing:
        problems[site.tuned_as] += counts[site]
    asked.update(problems)

    tuned = threading.Event()

    def compile_fallbacks() -> None:
        """While the daemon tunes. On a CPU, that would disturb its timing."""
        # With many rows, a fused kernel is least likely to beat the products alone.
        for site in sorted(missing, key=lambda each: -each.problem.m):
            if device.type == "cuda" and not (tuned.is_set() or _is_unrivalled(site)):
                site.fallback.compile(site.sizes)

    def judge() -> None:
        for site in sites:
            site.is_settled = _judge(site, may_wait=True)

    make_way(each.problem for each in sites)  # The races need that too.
    # This thread is inside an op, and perhaps a CUDA graph's memory pool. A new one is not.
    with ThreadPoolExecutor(1, "hone") as thread:
        compiling = thread.submit(_on(device, compile_fallbacks))
        try:
            if problems:
                tune(problems, sites[0].spec.budget_s)
        finally:
            tuned.set()
        compiling.result()
        thread.submit(_on(device, judge)).result()
