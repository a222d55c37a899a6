"""Which calls of a linear layer hone may take, and as which problems.

It takes only those where PyTorch would multiply and do nothing else. Most of these questions have
no public form, or one that takes as long as a launch.
"""

import os
import sys
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _get_tracing_state,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter, functional
from torch.utils._device import DeviceContext

from hone._tracing import assume_constant_result
from hone._types import Device, Problem

# A layer's name, whether its weight is K by N as in `Conv1D`, and whether that is constant. A plain
# tuple, so that a saved model loads without hone.
Layer = tuple[str, bool, bool]

# A layer's products, as bits.
FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT = 1, 2, 4

PLAIN_TYPES = (Tensor, Parameter)
TYPE_NAMES = {
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f64",
}
MAX_SIZE = 2**31 - 1
_LINEAR = torch._C._nn.linear

# From PyTorch 2.9 on, the older getters raise once the newer setters have been used.
_HAS_FP32_PRECISION = hasattr(torch._C, "_get_fp32_precision_getter")
_HAS_F16_SUMS = hasattr(torch._C, "_get_cublas_allow_fp16_accumulation")
_HAS_NAMES = hasattr(Tensor, "has_names")  # Newer releases have no named tensors.
_CUBLAS_MAY_USE_TF32 = os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"


class Declined(NamedTuple):
    """Why a call is PyTorch's, whatever has been tuned."""

    reason: str


_NOT_TENSORS = Declined("an operand is a tensor subclass, or no tensor")
_INTERCEPTED = Declined("a mode, a transform or a tracer is active")
_INVALID = Declined("the operands' types, devices or shapes do not match")
_OTHER_TYPE = Declined("hone has no layers of this type or on this device")
_NOT_DENSE = Declined("an operand is sparse, nested, named, empty or not contiguous")
_KEPT_BY_AUTOCAST = Declined("on a CPU, only PyTorch can reuse autocast's copy of the weight")
_LOWER_PRECISION = Declined("PyTorch has been allowed a lower precision")


def why_not_tensors(input: Any, weight: Any, bias: Any) -> Declined | None:
    """This and the next ask only what `torch.compile` can answer while it traces."""
    if (
        type(input) not in PLAIN_TYPES
        or type(weight) not in PLAIN_TYPES
        or (bias is not None and type(bias) not in PLAIN_TYPES)
    ):
        return _NOT_TENSORS
    for level in range(torch._C._len_torch_function_stack()):
        # The mode behind `torch.set_default_device` acts only where tensors are made.
        if type(torch._C._get_function_stack_at(level)) is not DeviceContext:
            return _INTERCEPTED
    return _INTERCEPTED if _is_intercepted() else None


def _is_intercepted() -> bool:
    return bool(
        _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or functional.linear is not _LINEAR  # DeepSpeed, for one, replaces it.
        or (not is_dynamo_compiling() and (_len_torch_dispatch_stack() or _get_tracing_state()))
    )


def _has_flags(tensor: Tensor) -> bool:
    """DLPack would drop these."""
    return bool(tensor.is_neg() or tensor._is_zerotensor() or (_HAS_NAMES and tensor.has_names()))


def only_multiplies(input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    """What is left to ask once the binding has found the tensors plain, dense and matching."""
    return not (
        _is_intercepted()
        or _has_flags(input)
        or _has_flags(weight)
        or (bias is not None and _has_flags(bias))
        or (input.dtype is not torch.bfloat16 and type_name(input) is _LOWER_PRECISION)
    )


def why_not_product(
    layer: Layer, input: Tensor, weight: Tensor, bias: Tensor | None
) -> Declined | None:
    dtype, device = input.dtype, input.device
    if dtype not in TYPE_NAMES or not (input.is_cuda or input.is_cpu):
        return _OTHER_TYPE
    for tensor in (input, weight) if bias is None else (input, weight, bias):
        if tensor.layout != torch.strided or tensor.is_nested:
            return _NOT_DENSE
        if tensor is not input and (tensor.dtype != dtype or tensor.device != device):
            return _INVALID
    if weight.dim() != 2 or input.dim() == 0:
        return _INVALID
    n, k = sizes(layer, weight)
    return None if input.shape[-1] == k and (bias is None or bias.shape == (n,)) else _INVALID


def sizes(layer: Layer, weight: Tensor) -> tuple[int, int]:
    """N and K."""
    rows, columns = weight.shape
    return (columns, rows) if layer[1] else (rows, columns)


def autocast_type(input: Tensor) -> torch.dtype | None:
    device = "cuda" if input.is_cuda else "cpu"
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None


def autocast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """The tensor as autocast gives it to a product."""
    if tensor.dtype in (dtype, torch.float64) or not tensor.is_floating_point():
        return tensor
    if not is_dynamo_compiling() and tensor.is_cuda and _autocast_keeps(tensor):
        tensor = torch.einsum("...->...", tensor)  # On a GPU, this is a view of autocast's copy.
    return tensor.to(dtype)


def _autocast_keeps(tensor: Tensor) -> bool:
    """Whether autocast converts it only once until its block ends."""
    is_parameter = tensor.is_leaf and tensor.requires_grad and tensor.layout == torch.strided
    return bool(is_parameter and tensor.dtype == torch.float32)


def is_exporting() -> bool:
    """Whether the graph that Dynamo is tracing is for export.

    `torch.compiler.is_exporting` is newer than 2.6, and Dynamo takes it to be always true.
    """
    tracer = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx()
    return bool(tracer.export)


assume_constant_result(is_exporting)


def gradient_passes(input: Tensor, weight: Tensor) -> int:
    """The products of the backward pass, if gradients are on."""
    return (INPUT_GRADIENT if input.requires_grad else 0) | (
        WEIGHT_GRADIENT if weight.requires_grad else 0
    )


def needs_gradient(input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    return bool(
        torch.is_grad_enabled()
        and (
            input.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
        )
    )


class EagerCall(NamedTuple):
    """The operands that PyTorch would multiply, and the type of their problem."""

    input: Tensor
    weight: Tensor
    bias: Tensor | None
    dtype: str


def eager_call(layer: Layer, input: Any, weight: Any, bias: Any) -> EagerCall | Declined:
    if declined := why_not_tensors(input, weight, bias):
        return declined
    if torch._C._is_any_autocast_enabled() and (lower := autocast_type(input)):
        # Training uses a weight once in a block, but decoding does so for each token.
        if weight.is_cpu and _autocast_keeps(weight) and not torch.is_grad_enabled():
            return _KEPT_BY_AUTOCAST
        input, weight = autocast(input, lower), autocast(weight, lower)
        bias = None if bias is None else autocast(bias, lower)
    if declined := why_not_product(layer, input, weight, bias):
        return declined
    # What PyTorch saves for such an input depends on its strides; see `_ops._Product`. And `Conv1D`
    # may refuse it.
    if not input.is_contiguous() and (layer[1] or needs_gradient(input, weight, bias)):
        return _NOT_DENSE
    dtype = problem_type(input, weight, bias)
    return dtype if isinstance(dtype, Declined) else EagerCall(input, weight, bias, dtype)


def problem_type(input: Tensor, weight: Tensor, bias: Tensor | None) -> str | Declined:
    """The type of a valid call's problem under PyTorch's present settings."""
    for tensor in (input, weight) if bias is None else (input, weight, bias):
        if _has_flags(tensor) or not (tensor is input or tensor.is_contiguous()):
            return _NOT_DENSE
        if tensor.numel() == 0:
            return _NOT_DENSE
    return type_name(input)


def type_name(input: Tensor) -> str | Declined:
    name = TYPE_NAMES[input.dtype]
    # Where the user has traded precision for speed, a choice in full precision would undo that.
    if name == "f32":
        if input.is_cuda:
            return "tf32" if gpu_rounds_f32() else name
        return _LOWER_PRECISION if cpu_rounds_f32() else name
    return _LOWER_PRECISION if name == "f16" and input.is_cuda and gpu_sums_in_f16() else name


def problems(layer: Layer, call: EagerCall, passes: int) -> list[Problem]:
    """Those of some passes, as `layers.cc` has them."""
    _, k_by_n, constant = layer
    n, k = sizes(layer, call.weight)
    m = call.input.numel() // k
    if max(m, n, k) > MAX_SIZE:
        return []
    device: Device = call.input.device.index if call.input.is_cuda else "cpu"
    forward = {"epilogue": "" if call.bias is None else "bias", "constant": "b" if constant else ""}
    forms: dict[int, tuple[tuple[int, int, int], dict[str, Any]]] = {
        FORWARD: ((m, n, k), {"layout": "rrr" if k_by_n else "", **forward}),
        INPUT_GRADIENT: ((m, k, n), {"layout": "" if k_by_n else "rrr"}),
        WEIGHT_GRADIENT: ((k, n, m) if k_by_n else (n, k, m), {"layout": "crr"}),
    }
    return [
        Problem(*shape, a_dtype=call.dtype, device=device, **fields)
        for which, (shape, fields) in forms.items()
        if which & passes
    ]


def gpu_sums_in_f16() -> bool:
    return _HAS_F16_SUMS and bool(torch._C._get_cublas_allow_fp16_accumulation())


def gpu_rounds_f32() -> bool:
    if not _CUBLAS_MAY_USE_TF32:
        return False
    if _HAS_FP32_PRECISION:
        return bool(torch._C._get_fp32_precision_getter("cuda", "matmul") == "tf32")
    return bool(torch._C._get_cublas_allow_tf32())


def cpu_rounds_f32() -> bool:
    """PyTorch heeds these settings only on a CPU that has the instructions for them."""
    if _HAS_FP32_PRECISION:
        precision = torch._C._get_fp32_precision_getter("mkldnn", "matmul")
    else:
        precision = "bf16" if torch.get_float32_matmul_precision() == "medium" else "ieee"
    if precision not in ("bf16", "tf32") or not torch._C._has_mkldnn:
        return False
    if precision == "tf32":
        return bool(torch.cpu._is_amx_fp16_supported())
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
