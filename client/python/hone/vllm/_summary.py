"""What is decided for each kind of layer, and what the log says of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from hone._types import Problem
from hone.torch._fused import op, race
from hone.torch._fused.site import Site
from hone.torch._quantised import Rival, RivalKey
from hone.torch._report import shape_of

NOT_CALLED = "its kernel does its own routing"
# For a quantised layer that has no kernel of vLLM's to fall back on.
_UNTUNED = "but slowly, since it is not tuned"

# The layers that keep vLLM's kernel at all sizes, by their names and the reasons.
left: dict[tuple[str, str], None] = {}
# By a quantised layer's text and its kernel's class: why it is left to vLLM, or nothing.
quantised: dict[tuple[str, type], str] = {}
# vLLM's kernels for the FP8 layers that hone has taken. They run at sizes where they are faster.
rivals: dict[RivalKey, Rival] = {}
# For each kind of layer of experts and each range of M: why vLLM's kernel runs, or nothing.
experts: dict[tuple[str, Problem], dict[tuple[int, int], str]] = {}


def forget() -> None:
    """A process may start one engine after another."""
    for each in (left, quantised, rivals, experts):
        each.clear()


def forget_trials() -> None:
    """The calls so far were not the model's."""
    for site in op.sites.values():
        site.calls = 0


def leave(name: str, reason: str) -> bool:
    """Returns false, for a caller that says whether it has taken the layer."""
    left[name, reason] = None
    return False


def note_other(layer: Any, name: str, reason: str) -> None:
    """Attention has a quantisation method too, but no product to take."""
    if hasattr(layer, "skip_bias_add") or hasattr(layer, "num_embeddings"):
        leave(name, reason)


def _by_sizes(reasons: Mapping[tuple[int, int], str]) -> str:
    runs = []
    for reason, group in groupby(sorted(reasons), reasons.__getitem__):
        ranges = list(group)
        least, most = ranges[0][0], max(end for _, end in ranges)
        sizes = f"{least} to {most} tokens" if least < most else f"{most} token{'s' * (most > 1)}"
        if reason == _UNTUNED:
            runs.append(f"hone for {sizes}, {reason}")
        else:
            runs.append(f"vLLM for {sizes}, since {reason}" if reason else f"hone for {sizes}")
    return "; ".join(runs)


def _line(
    name: str, problem: Problem, reasons: Mapping[tuple[int, int], str], fused: str = ""
) -> str:
    shape = shape_of(replace(problem, m=0)).replace("0", "M", 1)
    return f"{name} ({shape}{f', with {fused}' if fused else ''}): {_by_sizes(reasons)}"


def _reason_of(site: Site) -> str:
    if site.config:
        return ""
    if not site.rival():
        return _UNTUNED
    return "hone's kernel was slower" if site.speedup else site.refusal or "it is not tuned"


def lines() -> Iterator[str]:
    def key_of(site: Site) -> tuple[str, Problem, str]:
        return site.spec.origin.layer, replace(site.problem, m=0), site.spec.origin.fused

    # Some have no calls, such as an embedding's.
    products: dict[tuple[str, Problem, str], dict[tuple[int, int], str]] = {
        key_of(x): {} for x in op.sites.values() if x.calls
    }
    for site in op.sites.values():
        m = site.problem.m
        sizes = race.span_of(m, site.device) if site.sizes else (m, m)
        products.get(key_of(site), {})[sizes] = _reason_of(site)
    for (name, problem, fused), reasons in products.items():
        yield _line(name, problem, reasons, fused)
    for (name, problem), reasons in experts.items():
        yield _line(name, problem, reasons)
    for name, reason in [*left, *((x.layer, x.left) for x in op.left_alone)]:
        yield f"{name}: vLLM, since {reason}"
