"""One spec at one set of sizes, and what runs its calls."""

import functools
from dataclasses import replace

import torch
from torch import Tensor

from hone import _core
from hone._types import Choice, Device, Problem, is_tuned
from hone.torch import _quantised
from hone.torch._fused import race, server
from hone.torch._fused.fallback import Fallback, Function
from hone.torch._fused.spec import Sizes, Spec


class Site:
    def __init__(self, spec: Spec, sizes: Sizes, device: torch.device, fallback: Fallback) -> None:
        self.spec, self.sizes, self.device, self.fallback = spec, sizes, device, fallback
        self._ordinal: Device = "cpu" if device.type == "cpu" else device.index
        self.problem = spec.problem(sizes, self._ordinal)
        written = (*spec.outputs, *spec.scratch)
        self.refusal = ""  # Why hone has no such problem, as when a size passes its limits.
        try:
            names = [each.name for each in (*spec.inputs, *written)]
            self._product = _core.FusedProduct(self.problem, names, True)
        except ValueError as error:
            self.refusal = str(error)
        self._written = [
            (x.extents(sizes), getattr(torch, x.dtype), x.column_major) for x in written
        ]

        self.is_settled = False
        self.config = ""  # That of the choice that runs, if any does.
        self.speedup = 0.0  # Over the fallback. Zero if the two were not timed.
        self.beats_products = False  # The speed-up is then over the fallback's products alone.
        self.theirs: Function | None = None
        self.calls = 0
        self.declined_calls = 0  # Those among them whose operands were not aligned for the choice.

    def run(self, inputs: list[Tensor]) -> list[Tensor] | None:
        """By hone's kernel. None if there is none for these operands."""
        like = inputs[0]
        written = [
            like.new_empty(shape[::-1], dtype=dtype).T
            if by_columns
            else like.new_empty(shape, dtype=dtype)
            for shape, dtype, by_columns in self._written
        ]
        return written[: len(self.spec.outputs)] if self._product.run(inputs + written) else None

    def choice(self) -> tuple[Choice, bool]:
        """And whether it is pinned."""
        fields, is_pinned = self._product.choice()
        return Choice(*fields), is_pinned

    @functools.cached_property
    def tuned_as(self) -> Problem:
        """The problem whose choice serves all sizes near these.

        That is a range if only M varies. Otherwise it has the greatest sizes of their ranges, and
        serves the others as their nearest match.
        """
        ranges = {letter: _core.range_around(size) for letter, size in self.sizes.items()}
        greatest = self.spec.problem({x: most for x, (_, most) in ranges.items()}, self._ordinal)
        a, b = self.spec.inputs[:2]
        if list(ranges) == ["m"] and a.shape[-2] == "m" not in (*a.shape[:-2], *b.shape):
            return greatest if a.column_major else replace(greatest, min_m=ranges["m"][0])
        return greatest

    def is_covered(self) -> bool:
        choice = self.choice()[0]
        # Only hone's own kernels give the same bits, and a warm server can have no others.
        has_to_serve = self.problem.numerics == "batch-invariant" and bool(
            server.current and server.current.is_warm
        )
        if is_tuned(choice) or (has_to_serve and choice.match == "nearest"):
            return True
        if self.tuned_as.min_m or self.tuned_as == self.problem:
            return False
        return is_tuned(Choice(*_core.FusedProduct(self.tuned_as, [], True).choice()[0]))

    def rival(self) -> str:
        """Whose product the fallback runs. Empty if it is an untuned kernel of hone's."""
        if self.spec.kind != "quantised":
            return "PyTorch"
        a, b = self.spec.inputs[:2]
        key = self.spec.form, getattr(torch, a.dtype), tuple(b.extents(self.sizes))
        return _quantised.rivals[key].name if key in _quantised.rivals else ""

    def verdict(self, of_products: bool) -> race.Verdict:
        problem = replace(self.tuned_as, device=None)
        spans = [race.span_of(size, self.device) for size in self.sizes.values()]
        return race.Verdict(
            self.device, problem, spans, self.choice()[0].config, self.rival(), of_products
        )
