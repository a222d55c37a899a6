"""Custom ops. Each decides at run time, so one compiled graph serves every number of tokens."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Parameter, functional

from hone import _core
from hone._frameworks import framework_of

TYPE_NAMES = {
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f64",
}

# By their names in an epilogue.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}

_FRAMEWORK = framework_of(Tensor)


def gated_epilogue(activation: str) -> str:
    return f"D = {activation}(acc.lo) * acc.hi"


def is_plain(input: Tensor, weight: Tensor) -> bool:
    """Whether PyTorch would do no more than multiply: no subclass, autocast or transform."""
    return (
        type(input) in (Tensor, Parameter)
        and type(weight) in (Tensor, Parameter)
        and weight.dtype in TYPE_NAMES
        and input.layout == weight.layout == torch.strided
        and not input.is_nested
        and weight.dim() == 2
        and (input.is_cuda or input.is_cpu)
        and not torch.is_autocast_enabled("cuda" if input.is_cuda else "cpu")
        # The ops have a rule for the backward pass alone. Neither test has a public form.
        and not torch._C._are_functorch_transforms_active()
        and forward_ad._current_level < 0
    )


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, constant_weight: bool = False
) -> Tensor:
    """`torch.nn.functional.linear`, by hone's kernel wherever that is the faster.

    `constant_weight` promises that no kernel that may still be running writes the weight.
    """
    if not is_plain(input, weight) or (bias is not None and bias.shape != weight.shape[:1]):
        return functional.linear(input, weight, bias)
    output: Tensor = _LINEAR(input, weight, bias, constant_weight)
    return output


def gated(input: Tensor, gate: Tensor, up: Tensor, activation: str, constant: bool) -> Tensor:
    """`activation(input @ gate.T) * (input @ up.T)`, for plain tensors. It has no gradient."""
    output: Tensor = _GATED(input, gate, up, activation, constant)
    return output


def _if_faster(
    input: Tensor, weight: Tensor, epilogue: str, constant: bool, **operands: Tensor
) -> Tensor | None:
    """Whatever is amiss is left for PyTorch to do or to refuse."""
    for tensor in (weight, *operands.values()):
        if tensor.dtype != input.dtype or tensor.device != input.device:
            return None
        if not tensor.is_contiguous():
            return None
    if input.shape[-1:] != weight.shape[1:]:
        return None
    a, b, mode = input.contiguous(), weight.T, "b" if constant else ""
    output: Tensor | None = _core.matmul(_FRAMEWORK, a, b, None, epilogue, "", mode, operands, True)
    return output


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None, constant: bool) -> Tensor:
    if bias is None:
        output = _if_faster(input, weight, "", constant)
    else:
        output = _if_faster(input, weight, "bias", constant, bias=bias)
    return functional.linear(input, weight, bias).contiguous() if output is None else output


def _joined(gate: Tensor, up: Tensor) -> Tensor | None:
    """Both as one matrix, if they lie so."""
    if (
        gate.shape != up.shape
        or gate.dtype != up.dtype
        or not (gate.is_contiguous() and up.is_contiguous())
        or gate.data_ptr() + gate.nbytes != up.data_ptr()
        or gate.untyped_storage().data_ptr() != up.untyped_storage().data_ptr()
    ):
        return None
    rows, columns = gate.shape
    return gate.as_strided((2 * rows, columns), (columns, 1))


def _gated(input: Tensor, gate: Tensor, up: Tensor, activation: str, constant: bool) -> Tensor:
    both = _joined(gate, up)
    output = None if both is None else _if_faster(input, both, gated_epilogue(activation), constant)
    if output is not None:
        return output
    gates = ACTIVATIONS[activation](_linear(input, gate, None, constant))
    return gates.mul_(_linear(input, up, None, constant))


def _fake(input: Tensor, weight: Tensor, *_: object) -> Tensor:
    return input.new_empty((*input.shape[:-1], weight.shape[0]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, weight = inputs[:2]
    for_input, for_weight = ctx.needs_input_grad[:2]
    ctx.save_for_backward(input if for_weight else None, weight if for_input else None)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    rows = torch.atleast_2d(gradient).flatten(0, -2)
    return (
        None if weight is None else gradient @ weight,
        None if input is None else rows.T @ torch.atleast_2d(input).flatten(0, -2),
        rows.sum(0) if ctx.needs_input_grad[2] else None,
        None,
    )


def _define(name: str, arguments: str, kernel: Callable[..., Tensor]) -> Any:
    # torch.library.custom_op would add several launches' worth of host time to each call.
    torch.library.define(f"hone::{name}", f"({arguments}, bool constant) -> Tensor")
    torch.library.impl(f"hone::{name}", ("cpu", "cuda"), kernel)
    torch.library.register_fake(f"hone::{name}", _fake)
    return getattr(torch.ops.hone, name).default


_LINEAR = _define("linear", "Tensor input, Tensor weight, Tensor? bias", _linear)
_GATED = _define("gated", "Tensor input, Tensor gate, Tensor up, str activation", _gated)
torch.library.register_autograd("hone::linear", _backward, setup_context=_save)
