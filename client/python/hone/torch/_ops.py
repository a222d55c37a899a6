"""A linear layer's products, in eager code and in compiled graphs."""

import math
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import _is_any_autocast_enabled, _len_torch_function_stack
from torch.compiler import is_dynamo_compiling
from torch.nn import functional

from hone import _core
from hone._client import declined_calls
from hone.torch import _calls
from hone.torch._calls import FORWARD, INPUT_GRADIENT, PLAIN_TYPES, WEIGHT_GRADIENT, Declined, Layer


def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, constant_weight: bool = False
) -> Tensor:
    """`torch.nn.functional.linear`, by hone's kernel wherever that is the faster.

    `constant_weight` promises that no kernel that may still be running writes the weight.
    """
    output = run(("hone.torch.linear", False, bool(constant_weight)), input, weight, bias, True)
    return functional.linear(input, weight, bias) if output is None else output


def run(layer: Layer, input: Any, weight: Any, bias: Any, training: bool) -> Tensor | None:
    """The layer's output, or None if the call is all PyTorch's.

    Only a layer that is `training` is expected to have a backward pass.
    """
    if is_dynamo_compiling():
        return _trace(layer, input, weight, bias)
    # Most calls end in this block, so it asks only what decides their problems.
    passes, lower = FORWARD, ""
    if (
        type(input) in PLAIN_TYPES
        and type(weight) in PLAIN_TYPES
        and (bias is None or type(bias) in PLAIN_TYPES)
        and (not _len_torch_function_stack() or not _calls.why_not_tensors(input, weight, bias))
    ):
        casts = _is_any_autocast_enabled()
        if not casts and not (is_grad_enabled() and _calls.needs_gradient(input, weight, bias)):
            output: Tensor | None = _core.infer(layer, input, weight, bias)
            if output is not NotImplemented:
                return output
        if training and is_grad_enabled():
            passes |= _calls.gradient_passes(input, weight)
        if casts and input.dtype != torch.float64:
            lower = _calls.TYPE_NAMES.get(_calls.autocast_type(input), "")
        if not _core.faster_passes(layer, input, weight, bias is not None, lower, passes, False):
            return None

    call = _calls.eager_call(layer, input, weight, bias)
    if isinstance(call, Declined):
        declined_calls[layer[0], call.reason] += 1
        return None
    input, weight, bias, dtype = call
    if not _calls.needs_gradient(input, weight, bias):
        return _core.run_pass(layer, FORWARD, input.contiguous(), weight, bias, dtype)
    if not _core.faster_passes(layer, input, weight, bias is not None, dtype, passes, True):
        return None
    output = _core.run_pass(layer, FORWARD, input, weight, bias, dtype)
    if output is None:
        with torch.no_grad():
            output = pytorchs(layer, input, weight, bias)
    return _Product.apply(_rows(input), weight if layer[1] else weight.T, bias, [output, layer])


def pytorchs(layer: Layer, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return functional.linear(input, weight.T if layer[1] else weight, bias)


def _rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def _gradient(layer: Layer, which: int, gradient: Tensor, other: Tensor) -> Tensor:
    """That of the input, given the weight, or that of the weight, given the input's rows."""
    # With gradients on, this product needs a graph of its own.
    if not is_grad_enabled() and not _calls.why_not_tensors(gradient, other, None):
        alike = gradient.dtype == other.dtype and not _is_any_autocast_enabled()
        dtype = _calls.problem_type(gradient, other, None) if alike else None
        if isinstance(dtype, str):
            product = _core.run_pass(layer, which, gradient.contiguous(), other, None, dtype)
            if product is not None:
                return product
    if which == INPUT_GRADIENT:
        return gradient @ (other.T if layer[1] else other)
    return other.T @ gradient if layer[1] else gradient.T @ other


class _Product(torch.autograd.Function):
    """Gives a finished product `a @ b + bias` its place in autograd's graph.

    It saves the tensors that PyTorch's `mm` and `addmm` save, in their orders, since a checkpoint
    may run a layer by one path and run it again by the other.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bias: Tensor | None, held: list[Any]) -> Tensor:
        for_a, for_b = ctx.needs_input_grad[:2]
        output, ctx.layer = held
        ctx.order = -1 if bias is None else 1
        ctx.save_for_backward(*(a if for_b else None, b if for_a else None)[:: ctx.order])
        # Not a view, whose hooks a write would drop; nor an argument, which could not be written.
        return output.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors[:: ctx.order]
        layer, rows = ctx.layer, _rows(gradient)
        of_a = of_b = None
        if b is not None:
            of_a = _gradient(layer, INPUT_GRADIENT, rows, b if layer[1] else b.T)
        if a is not None:
            of_weight = _gradient(layer, WEIGHT_GRADIENT, rows, a)
            of_b = of_weight if layer[1] else of_weight.T
        return of_a, of_b, rows.sum(0) if ctx.needs_input_grad[2] else None, None


def _trace(layer: Layer, input: Any, weight: Any, bias: Any) -> Tensor | None:
    if _calls.is_exporting() or _calls.why_not_tensors(input, weight, bias) is not None:
        return None
    lower = _calls.autocast_type(input)
    if lower is not None:
        input, weight = _calls.autocast(input, lower), _calls.autocast(weight, lower)
        bias = None if bias is None else _calls.autocast(bias, lower)
    if _calls.why_not_product(layer, input, weight, bias) is not None:
        return None
    # Autograd's wrapper around an op takes as long as a launch.
    ops = torch.ops.hone
    op = ops.linear if _calls.needs_gradient(input, weight, bias) else ops.linear_no_gradient
    return op.default(input, weight, bias, *layer)


def _run_op(input: Tensor, weight: Tensor, bias: Tensor | None, *fields: Any) -> Tensor:
    """It decides at run time, so one compiled graph serves every choice and number of tokens."""
    layer: Layer = fields
    if _is_any_autocast_enabled():  # As when a backward pass computes this again.
        with torch._C._DisableAutocast():
            return _run_op(input, weight, bias, *fields)
    output = None
    if _core.faster_passes(layer, input, weight, bias is not None, "", FORWARD, False):
        dtype = _calls.problem_type(input, weight, bias)
        if isinstance(dtype, Declined):
            declined_calls[layer[0], dtype.reason] += 1
        else:
            output = _core.run_pass(layer, FORWARD, input.contiguous(), weight, bias, dtype)
    return pytorchs(layer, input, weight, bias).contiguous() if output is None else output


def _fake_op(input: Tensor, weight: Tensor, bias: Tensor | None, *layer: Any) -> Tensor:
    return input.new_empty((*input.shape[:-1], _calls.sizes(layer, weight)[0]))


def _save_op(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, weight, _, _, ctx.k_by_n, _ = inputs
    for_input, for_weight = ctx.needs_input_grad[:2]
    ctx.save_for_backward(input if for_weight else None, weight if for_input else None)


def _differentiate_op(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    rows = _rows(gradient)
    of_input = of_weight = None
    if weight is not None:
        of_input = gradient @ (weight.T if ctx.k_by_n else weight)
    if input is not None:
        of_weight = _rows(input).T @ rows if ctx.k_by_n else rows.T @ _rows(input)
    return of_input, of_weight, rows.sum(0) if ctx.needs_input_grad[2] else None, None, None, None


# torch.library.custom_op would add several launches' worth of host time to each call.
for _name in ("hone::linear", "hone::linear_no_gradient"):
    torch.library.define(
        _name,
        "(Tensor input, Tensor weight, Tensor? bias, str name, bool k_by_n, bool constant)"
        " -> Tensor",
    )
    torch.library.impl(_name, ("cpu", "cuda"), _run_op)
    torch.library.register_fake(_name, _fake_op)
torch.library.register_autograd("hone::linear", _differentiate_op, setup_context=_save_op)
