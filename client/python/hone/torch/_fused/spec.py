"""What a compiled graph says of a product. It is text, so that Inductor's caches keep it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import torch
from torch import Tensor

from hone._packing.operands import Form
from hone._types import Device, Problem

Kind = Literal["plain", "batched", "scaled", "grouped", "quantised"]
# The dynamic sizes of a call, by their letters: "b", "m", "n" or "k".
Sizes = Mapping[str, int]


@dataclass(frozen=True)
class TensorSpec:
    name: str  # As the problem's operand.
    dtype: str  # PyTorch's name.
    shape: tuple[int | str, ...]  # A letter stands for a dynamic size.
    column_major: bool = False
    leading: int = 0  # Zero if it is packed.

    def extents(self, sizes: Sizes) -> list[int]:
        return [sizes[each] if isinstance(each, str) else each for each in self.shape]

    def empty(self, sizes: Sizes, device: torch.device) -> Tensor:
        extents, dtype = self.extents(sizes), getattr(torch, self.dtype)
        if not (self.column_major or self.leading):
            return torch.empty(extents, dtype=dtype, device=device)
        *batch, outer, inner = extents
        if self.column_major:
            outer, inner = inner, outer
        padded = torch.empty((*batch, outer, self.leading or inner), dtype=dtype, device=device)
        lines = padded[..., :inner] if self.leading else padded
        return lines.mT if self.column_major else lines


@dataclass(frozen=True)
class Origin:
    """Where in a model a product comes from, for `hone.torch.report()`."""

    layer: str = ""
    direction: str = ""  # "forward" or "backward".
    fused: str = ""  # The ops that its epilogue computes.
    left: str = ""  # Those after it that it does not, each with the reason.


@dataclass(frozen=True)
class Spec:
    kind: Kind
    device: str  # The graph's name for it.
    inputs: tuple[TensorSpec, ...]  # A and the parts of B come first.
    outputs: tuple[TensorSpec, ...]
    scratch: tuple[TensorSpec, ...]  # Outputs of the epilogue that the graph does not need.
    symbols: dict[str, str]  # The graph's expression for each dynamic size.
    fields: dict[str, Any]  # Of the problem, beside those that the tensors give.
    is_wide: bool = False  # Its sums must reach the epilogue in f32, also in the fallback.
    origin: Origin = field(default_factory=Origin)
    budget_s: float = 0

    def text(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Spec":
        given = json.loads(text)
        for name in ("inputs", "outputs", "scratch"):
            given[name] = tuple(
                TensorSpec(**each | {"shape": tuple(each["shape"])}) for each in given[name]
            )
        return cls(**given | {"origin": Origin(**given["origin"])})

    def computation(self) -> "Spec":
        """All that decides its results."""
        fields = {x: y for x, y in self.fields.items() if x not in ("overlap", "constant")}
        return replace(self, symbols={}, fields=fields, origin=Origin(), budget_s=0)

    @property
    def parts(self) -> list[TensorSpec]:
        return [each for each in self.inputs if each.name in ("B", "b_1", "b_2")]

    @property
    def form(self) -> Form:
        """Of a quantised B."""
        return Form(*(self.fields[name] for name in Form._fields))

    def sizes_of(self, tensors: Sequence[Tensor]) -> Sizes:
        return {
            letter: size
            for spec, tensor in zip(self.inputs[:2], tensors, strict=False)
            for letter, size in zip(spec.shape, tensor.shape, strict=True)
            if isinstance(letter, str)
        }

    def problem(self, sizes: Sizes, device: Device) -> Problem:
        a, b = self.inputs[:2]
        *batch, m, k = a.extents(sizes)
        widths = [part.extents(sizes)[-1] for part in self.parts]
        return Problem(
            m,
            sum(widths),
            k,
            batch=batch[0] if batch else 0,
            layout="".join("c" if each.column_major else "r" for each in (a, b)) + "r",
            lda=a.leading,
            ldb=b.leading
            * (k // b.extents(sizes)[-2] if b.leading else 0),  # Two may share a byte.
            parts=",".join(map(str, widths)) if len(widths) > 1 else "",
            device=device,
            **self.fields,
        )


@dataclass(frozen=True)
class Graph:
    counts: dict[str, int]  # Of its ops, by the texts of their specs.
    left_alone: list[Origin]  # The products that hone has not taken.

    def text(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Graph":
        given = json.loads(text)
        return cls(given["counts"], [Origin(**each) for each in given["left_alone"]])
