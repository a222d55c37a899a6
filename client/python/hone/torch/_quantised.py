"""A quantised layer's product, in eager code and in compiled graphs."""

import functools
import json
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.nn import functional

from hone import _client
from hone._packing.operands import A_TYPES, Form, Operands
from hone._tracing import assume_constant_result
from hone._types import Choice, Error, Problem, is_tuned
from hone.torch import _calls
from hone.torch._calls import Declined, Layer


class Rival(NamedTuple):
    """Another library's kernel, which reads a quantised weight as hone keeps it."""

    name: str  # With its version, since verdicts are stored under it.
    multiply: Callable[[Tensor, Operands, Tensor | None], Tensor]  # The last is the bias.


# The weight's form, A's type and B's shape.
RivalKey = tuple[Form, torch.dtype, tuple[int, ...]]

# Where there is one, the op `hone::quantised` runs it, and hone's tuned kernels have to beat it.
rivals: dict[RivalKey, Rival] = {}
# Each is told of every uncompiled call's problem. If one returns true, the call runs no kernel of
# hone's.
watchers: list[Callable[[nn.Module, Problem], bool]] = []
# By the layer's name, the problem, and whether hone's kernel ran. Layers of experts count here too.
calls: Counter[tuple[str, Problem, bool]] = Counter()

_OTHER_TYPE = Declined("quantised weights take an input of bf16 or f16, on a CPU or a CUDA GPU")
_NOT_BF16 = Declined("MXFP4 weights take an input of bf16")
_NEEDS_GRADIENT = Declined("the input or the bias needs a gradient")


def input_for(input: Tensor) -> Tensor:
    lower = _calls.autocast_type(input) if torch._C._is_any_autocast_enabled() else None
    return input if lower is None else _calls.autocast(input, lower)


def why_not(input: Tensor, weight: Operands, bias: Tensor | None) -> Declined | None:
    if declined := _calls.why_not_tensors(input, input, bias):
        return declined
    if input.dtype not in A_TYPES or not (input.is_cuda or input.is_cpu):
        return _OTHER_TYPE
    if weight.form.b_dtype == "mxfp4" and input.dtype != torch.bfloat16:
        return _NOT_BF16
    return _NEEDS_GRADIENT if _calls.needs_gradient(input, input, bias) else None


def by_dequantising(input: Tensor, weight: Operands, bias: Tensor | None) -> Tensor:
    bias = None if bias is None else bias.to(input.dtype)
    return functional.linear(input, weight.dequantised(input.dtype).T, bias)


def choice_of(problem: Problem) -> Choice:
    """A daemon that does not answer has none."""
    try:
        return _client.lookup(problem)
    except Error:
        return Choice("none", "", 0, 0, False)


def run(
    module: nn.Module, input: Tensor, weight: Operands, bias: Tensor | None, has_own_path: bool
) -> Tensor | None:
    """None if the call is left to the layer's own path, which an untuned problem is."""
    layer: Layer = module._hone or ("", False, False)
    if declined := why_not(input, weight, bias):
        if module._hone and not is_dynamo_compiling():
            _client.declined_calls[layer[0], declined.reason] += 1
        return None
    *batches, k = input.shape
    rows, n = input.reshape(-1, k).contiguous(), weight.b.shape[-1]
    bias = None if bias is None else bias.to(input.dtype)
    if is_dynamo_compiling():
        if _calls.is_exporting():
            return None
        output = multiply(rows, weight, layer[2])
        return (output if bias is None else output + bias).view(*batches, n)

    words = {"epilogue": "" if bias is None else "bias", "constant": "b" if layer[2] else ""}
    device = rows.device.index if rows.is_cuda else "cpu"
    problem = _problem(len(rows), n, k, device=device, **words, **weight.fields(rows.dtype))
    answers = [watch(module, problem) for watch in tuple(watchers)]
    if any(answers):
        return by_dequantising(input, weight, bias)
    if module._hone is None:
        return None
    output = None
    if not has_own_path or is_tuned(choice_of(problem)):
        named = {} if bias is None else {"bias": bias.detach()}
        output = _multiply(rows.detach(), weight, warns=not has_own_path, **words, **named)
    calls[layer[0], problem, output is not None] += 1
    return None if output is None else output.view(*batches, n)


_problem = functools.lru_cache(4096)(Problem)


def _multiply(a: Tensor, weight: Operands, warns: bool, **keywords: Any) -> Tensor | None:
    try:
        return _client.matmul(a, weight.b, **weight.keywords(a), **keywords)
    except Error as error:
        if error.code != "FAILED_PRECONDITION":
            raise
        if warns and not _warned:
            _warned.append(True)
            message = (
                "hone: quantised layers without a kernel widen their weights at each call, which "
                f"is slow; hone.torch.tune gives them kernels. The first had {error}"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None


_warned: list[bool] = []


def _text(form: tuple[str, ...], names: tuple[str, ...], constant: bool) -> str:
    return json.dumps([form, names, constant])


assume_constant_result(_text)
_parse = functools.cache(json.loads)


def operands_of(b: Any, tensors: list[Any], text: str) -> Operands:
    """From the arguments of the op `hone::quantised`."""
    form, names, _ = _parse(text)
    return Operands(Form(*form), b, dict(zip(names, tensors, strict=True)))


def multiply(a: Tensor, weight: Operands, constant: bool = False) -> Tensor:
    """In a graph, by that op."""
    text = _text(tuple(weight.form), tuple(weight.named), constant)
    return torch.ops.hone.quantised.default(a, weight.b, list(weight.named.values()), text)


def _rival_of(a: Tensor, weight: Operands) -> Rival | None:
    return rivals.get((weight.form, a.dtype, weight.b.shape))


def multiply_and_add(a: Tensor, weight: Operands, bias: Tensor) -> Tensor:
    """Outside a graph. A rival adds the bias itself, which may save a launch and a rounding."""
    rival = _rival_of(a, weight)
    return rival.multiply(a, weight, bias) if rival else multiply(a, weight) + bias


def _run_op(a: Tensor, b: Tensor, tensors: list[Tensor], text: str) -> Tensor:
    weight = operands_of(b, tensors, text)
    if rival := _rival_of(a, weight):
        return rival.multiply(a, weight, None)
    output = _multiply(a, weight, warns=True, constant="b" if _parse(text)[2] else "")
    with torch._C._DisableAutocast():
        return by_dequantising(a, weight, None) if output is None else output


def _on_new_choices(is_new_source: bool) -> None:
    if is_new_source:
        calls.clear()
        rivals.clear()
        _warned.clear()


# Inductor must leave the columns of B, and of its scales, contiguous.
KEEPS_STRIDES = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
torch.library.define(
    "hone::quantised",
    "(Tensor a, Tensor b, Tensor[] tensors, str text) -> Tensor",
    tags=[KEEPS_STRIDES],
)
torch.library.impl("hone::quantised", ("cpu", "cuda"), _run_op)
torch.library.register_fake("hone::quantised", lambda a, b, *_: a.new_empty(a.shape[0], b.shape[1]))
_client.listeners.append(_on_new_choices)
