"""A layer's weights, and all else about it but its tokens."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hone._packing.operands import Operands
from hone._types import Problem

TYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}


class Experts(NamedTuple):
    # By their names in the problem. B and down are K by N for each expert, as `matmul` takes them.
    tensors: dict[str, Tensor]
    fields: dict[str, Any]  # Of the problem, beside those that the tensors give.

    def problem(self, x: Tensor, topk: int) -> Problem:
        b = self.tensors["B"]
        return Problem(
            len(x),
            b.shape[-1],
            x.shape[-1],
            groups=len(b),
            topk=topk,
            layout="" if b.mT.is_contiguous() else "rrr",
            down_bias="on" if "down_bias" in self.tensors else "",
            device=x.device.index if x.is_cuda else "cpu",
            **self.fields,
        )


def _grouped_like(other: Operands, own: Operands) -> Operands:
    """`pack` scales a weight by rows if its K is a single group."""
    group = other.form.scaling.partition("group:")[2]
    if own.form.scaling != "row" or not group or own.b.shape[-2] * 8 > int(group) * own.form.bits:
        return own
    named = own.named | {"b_scale": own.named["b_scale"][..., None, :]}
    return Operands(own.form._replace(scaling=other.form.scaling), own.b, named)


def _of_quantised(up: Operands, down: Operands, dtype: torch.dtype) -> Experts:
    up, down = _grouped_like(down, up), _grouped_like(up, down)
    if up.fields(dtype) != down.fields(dtype):
        raise ValueError(
            f"gate_up and down must be stored alike, and are {up.fields(dtype)} and "
            f"{down.fields(dtype)}"
        )
    of_down = {f"down_{name.removeprefix('b_')}": each for name, each in down.named.items()}
    return Experts({"B": up.b, "down": down.b, **up.named, **of_down}, up.fields(dtype))


def _of_plain(up: Tensor, down: Tensor, dtype: torch.dtype) -> Experts:
    if up.dtype != dtype or down.dtype != dtype:
        raise ValueError(
            f"x, gate_up and down are {dtype}, {up.dtype} and {down.dtype}; give them one type, "
            "or pass quantised weights through hone.pack"
        )
    by_columns = up.mT.is_contiguous()
    if not (down.mT.is_contiguous() if by_columns else up.is_contiguous() and down.is_contiguous()):
        raise ValueError("gate_up and down must both be contiguous, or both be transposes of such")
    return Experts({"B": up, "down": down}, {"a_dtype": TYPE_NAMES[dtype]})


def experts_of(
    up: Tensor | Operands,
    down: Tensor | Operands,
    dtype: torch.dtype,
    fields: Mapping[str, Any],
    others: Mapping[str, Tensor],
) -> Experts:
    """For tokens of that type. `others` are the activation's tensors, and `down_bias`."""
    if isinstance(up, Operands) and isinstance(down, Operands):
        weights = _of_quantised(up, down, dtype)
    elif isinstance(up, Tensor) and isinstance(down, Tensor):
        weights = _of_plain(up, down, dtype)
    else:
        raise TypeError("gate_up and down must both be PyTorch tensors, or both be packed")
    for name, each in others.items():
        if name in weights.tensors:
            raise ValueError(f"{name} is a name of the layer's own; rename the tensor")
        weights.tensors[name] = each.contiguous()
    return Experts(weights.tensors, {**weights.fields, **fields})
