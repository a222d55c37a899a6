"""Checks and times hone's kernel against vLLM's own, on a layer's real weights."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from vllm.version import __version__

from hone.torch._fused import race

Call = Callable[[list[Tensor]], Tensor]

DISAGREES = "a trial did not show that hone's result is the same"


def agree(ours: Call, theirs: Call, inputs: list[Tensor], quantises: bool) -> bool:
    """A misread weight gives an error as large as the result, and rounding a few percent.

    A result of zeros shows nothing, so it does not pass.
    """
    got, wanted = ours(inputs).float(), theirs(inputs).float()
    share = 0.15 if quantises else 0.03
    return got.shape == wanted.shape and bool((got - wanted).norm() < share * wanted.norm())


def gain(ours: Call, theirs: Call, inputs: list[Tensor]) -> float:
    for call in (ours, theirs):
        call(inputs)
    return race.ratio(inputs[0].device, ours, theirs, [inputs])


def stored_gain(device: torch.device, subject: object, measure: Callable[[], float]) -> float:
    """The first that any rank on this host has measured."""
    return race.Verdict(device, __version__, subject).find(measure)


def _mean_over(
    sizes: Sequence[int], device: torch.device, gain_at: Callable[[int], float]
) -> float:
    """The geometric mean. The greatest size in each span of M stands for the others there."""
    counts = Counter(race.span_of(size, device) for size in sizes)
    mean = 1.0
    for (_, most), count in counts.items():
        mean *= gain_at(max(size for size in sizes if size <= most)) ** (count / len(sizes))
    return mean


def why_slower(
    device: torch.device,
    subject: object,
    rival: str,
    sizes: Sequence[int],
    gain_at: Callable[[int], float],
) -> str:
    """Decides between two packings. Empty if hone's is faster in the mean over those sizes."""
    mean = stored_gain(device, (subject, rival, sizes), lambda: _mean_over(sizes, device, gain_at))
    return "" if mean > 1 else f"hone's kernel had {mean:.2f} of {rival}'s speed"


def random_rows(m: int, k: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """They leave the process's own generator alone."""
    return torch.randn(m, k, dtype=dtype, device=device, generator=torch.Generator(device))
