"""`hone.moe`."""

import torch
from torch import Tensor

from hone._packing.operands import A_TYPES, Operands
from hone._packing.weight import PackedWeight
from hone.torch._moe import op
from hone.torch._moe.experts import TYPE_NAMES, experts_of


def _weight(
    name: str, given: object, x: Tensor, transposed: bool, quantise: str
) -> Tensor | Operands:
    if not isinstance(given, Tensor | PackedWeight):
        raise TypeError(
            f"{name} is a {type(given).__name__}, and no PyTorch tensor or packed weight"
        )
    if len(given.shape) != 3:
        raise ValueError(
            f"{name} has the shape {tuple(given.shape)}; give a matrix for each expert"
        )
    if isinstance(given, Tensor):
        if quantise == "on":
            raise ValueError("quantise: it goes with FP8 weights from hone.pack")
        return given if transposed else given.mT
    if x.dtype not in A_TYPES:
        raise ValueError(f"with packed weights, x must be bf16 or f16, and is {x.dtype}")
    if transposed or "order" in given._tensors:
        raise ValueError(f"{name} is packed, so it cannot be transposed or have act-order")
    return given._operands(x.dtype, quantise)


def _check_routing(x: Tensor, ids: Tensor, weights: Tensor) -> None:
    if x.dtype not in TYPE_NAMES or not (x.is_cuda or x.is_cpu):
        raise ValueError(f"x is {x.dtype} on {x.device}; give bf16, f16 or f32 on a CPU or CUDA")
    if ids.dtype not in (torch.int32, torch.int64) or not weights.is_floating_point():
        raise ValueError(
            f"topk_ids and topk_weights are {ids.dtype} and {weights.dtype}; give int32 or int64, "
            "and floats"
        )
    has_ids = x.dim() > 0 and ids.dim() == x.dim() and ids.shape[-1] > 0
    if not has_ids or ids.shape[:-1] != x.shape[:-1] or weights.shape != ids.shape:
        raise ValueError(
            f"x, topk_ids and topk_weights have the shapes {tuple(x.shape)}, {tuple(ids.shape)} "
            f"and {tuple(weights.shape)}; give (..., H), and (..., topk) for both of the others"
        )


def moe(
    x: Tensor,
    gate_up: Tensor | PackedWeight,
    down: Tensor | PackedWeight,
    topk_ids: Tensor,
    topk_weights: Tensor,
    *,
    activation: str = "swiglu",
    transposed: bool = False,
    down_bias: Tensor | None = None,
    numerics: str = "",
    quantise: str = "",
    spread: str = "",
    all_groups: int = 0,
    **tensors: Tensor,
) -> Tensor:
    """Returns, for each token, the weighted sum of what its experts make of it.

    `x` is (..., H), and `topk_ids` and `topk_weights` are (..., topk). An id that is negative or
    too large adds nothing. `gate_up` is (experts, N, H) and `down` is (experts, H, I), or each has
    its last two axes swapped if `transposed`. Both may come from `pack`.

    `activation` is an epilogue that makes I columns of the N, and `tensors` are its inputs by name.
    `down_bias` is (experts, H). `numerics`, `quantise` and `spread` are as for `matmul`, and
    `all_groups` is the number of experts on all ranks, which picks among the choices.

    It records no gradient. An untuned layer has a kernel built, and starts a daemon if need be.
    """
    others = tensors if down_bias is None else {**tensors, "down_bias": down_bias}
    given = {"x": x, "topk_ids": topk_ids, "topk_weights": topk_weights, **others}
    for name, each in given.items():
        if not isinstance(each, Tensor):
            raise TypeError(f"{name} is a {type(each).__name__}, and not a PyTorch tensor")
    if not isinstance(activation, str):
        raise TypeError(
            'activation is the text of an epilogue, such as "swiglu" or "D = relu(acc)"'
        )
    _check_routing(x, topk_ids, topk_weights)
    experts = experts_of(
        _weight("gate_up", gate_up, x, transposed, quantise),
        _weight("down", down, x, transposed, quantise),
        x.dtype,
        {"epilogue": activation, "numerics": numerics, "spread": spread, "all_groups": all_groups},
        others,
    )
    for name, each in {**given, **experts.tensors}.items():
        shown = "gate_up" if name == "B" else name
        if each.device != x.device:
            raise ValueError(f"{shown} and x are on different devices")
        if each.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{shown} needs a gradient, and moe records none; call it under torch.no_grad()"
            )
    if topk_ids.dtype == torch.int64:  # So that none wraps round to an expert's.
        topk_ids = topk_ids.clamp(-1, gate_up.shape[0])
    rows = [
        each.flatten(0, -2) if x.dim() > 1 else each[None] for each in (x, topk_ids, topk_weights)
    ]
    return op.run("hone.moe", experts, *rows).view(x.shape)
