"""The modules in which `transformers` keeps a layer's experts."""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from hone._packing.operands import A_TYPES, BLOCK, Operands, of_fp8
from hone.torch import _calls
from hone.torch._calls import Declined
from hone.torch._moe.activation import UnknownOpError, epilogue_of
from hone.torch._moe.experts import Experts, experts_of

_NEEDS_GRADIENT = Declined("the experts need a gradient")
_OTHER_TYPE = Declined("experts take tokens of their own type: bf16, f16, or on a CPU f32")
_OTHER_FP8 = Declined("FP8 experts must have blocks of 128, and no fixed scales for their inputs")
_OTHER_ACTIVATION = Declined("an epilogue cannot say the experts' activation or norm")
_NOT_DENSE = Declined("the experts' weights are not contiguous, or not on the tokens' device")


def is_experts(module: nn.Module) -> bool:
    """Whether transformers' interface for experts describes the module."""
    return all(hasattr(module, name) for name in ("has_gate", "has_bias", "is_transposed"))


def experts_modules(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    if "transformers.integrations.moe" in sys.modules:
        yield from ((name, each) for name, each in model.named_modules() if is_experts(each))


def activation_of(module: Any) -> str:
    """Empty if no epilogue says all that lies between and after the two products."""
    if getattr(module, "has_post_expert_norm", False):
        return ""
    try:
        return epilogue_of(
            module._apply_gate if module.has_gate else module.act_fn, module.has_bias
        )
    except UnknownOpError:
        return ""


def _of_fp8(module: Any, name: str) -> Operands | None:
    weight, scales = getattr(module, name), getattr(module, f"{name}_scale_inv")
    groups, n, k = weight.shape
    if scales.shape != (groups, -(-n // BLOCK), -(-k // BLOCK)):
        return None
    return of_fp8(weight, scales, None, quantises=True)


def experts_in(module: Any, x: Tensor, router_weights: Tensor) -> Experts | Declined:
    """What hone would run for these tokens."""
    names = "gate_up_proj" if module.has_gate else "up_proj", "down_proj"
    up, down = getattr(module, names[0]), module.down_proj
    if declined := _calls.why_not_tensors(x, up, down):
        return declined
    others = {}
    if module.has_bias:
        others = {"bias": getattr(module, f"{names[0]}_bias"), "down_bias": module.down_proj_bias}
    is_fp8 = up.dtype == torch.float8_e4m3fn
    trained = [x, router_weights, *others.values(), *(() if is_fp8 else (up, down))]
    if torch.is_grad_enabled() and any(each.requires_grad for each in trained):
        return _NEEDS_GRADIENT
    takes_type = (x.dtype in A_TYPES and (x.is_cuda or x.is_cpu)) or (
        x.dtype == torch.float32 and x.is_cpu and not is_fp8
    )
    types = [each.dtype for each in (*others.values(), *(() if is_fp8 else (up, down)))]
    if not takes_type or {*types, _calls.autocast_type(x) or x.dtype} - {x.dtype}:
        return _OTHER_TYPE
    if not (up.is_contiguous() and down.is_contiguous() and up.device == down.device == x.device):
        return _NOT_DENSE
    if not (activation := activation_of(module)):
        return _OTHER_ACTIVATION
    if is_fp8:
        is_usual = tuple(module.block_size or ()) == (BLOCK, BLOCK)
        up, down = _of_fp8(module, names[0]), _of_fp8(module, names[1])
        if not is_usual or module.activation_scheme != "dynamic" or up is None or down is None:
            return _OTHER_FP8
    elif not module.is_transposed:
        up, down = up.mT, down.mT
    return experts_of(up, down, x.dtype, {"epilogue": activation}, others)
