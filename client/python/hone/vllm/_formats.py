"""Finds a quantised linear layer's kernel, and reads its weight.

Whatever the checkpoint's format, vLLM gives such a layer to a *kernel* object in a standard form,
so that is where hone takes it.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from hone._packing.operands import A_TYPES, Operands
from hone._packing.weight import pack
from hone.vllm import _fp8

# The names of the kernels' base classes, which differ between releases.
_OF_INTEGERS = {"MPLinearKernel"}
_OF_BLOCKS = {"Fp8BlockScaledMMLinearKernel", "Fp8BlockLinearKernel"}
_OF_ROWS = {"FP8ScaledMMLinearKernel", "Fp8LinearKernel"}
# Exact classes. Other FP4 kernels may be given activations in FP4, or rotate them.
_OF_NVFP4 = {"MarlinNvFp4LinearKernel", "HummingNvFp4LinearKernel"}
_OF_MXFP4 = {"MarlinMxFp4LinearKernel", "HummingMxFp4LinearKernel"}


@dataclasses.dataclass(frozen=True)
class Weight:
    operands: Operands
    k: int
    dtype: torch.dtype  # Of its input.
    order: Tensor | None = None  # Of the input's columns, under act-order.


def _is_a(kernel: object, names: set[str]) -> bool:
    return any(each.__name__ in names for each in type(kernel).__mro__)


def kernel_of(layer: Any) -> Any:
    holders = (layer.quant_method, getattr(layer, "scheme", None))
    members = (each for holder in holders for each in getattr(holder, "__dict__", {}).values())
    return next((x for x in members if is_copied(x) or _is_a(x, _OF_BLOCKS | _OF_ROWS)), None)


def is_copied(kernel: object) -> bool:
    """Whether hone needs a copy, which it must make before the kernel reorders the weight."""
    return _is_a(kernel, _OF_INTEGERS) or type(kernel).__name__ in _OF_NVFP4 | _OF_MXFP4


def is_in_blocks(kernel: object) -> bool:
    return _is_a(kernel, _OF_BLOCKS)


def _by_outputs(parameter: Any) -> Tensor:
    """With N as its first axis."""
    inputs = getattr(parameter, "input_dim", None)
    is_first = getattr(parameter, "output_dim", 1 if inputs == 0 else 0) == 0
    tensor: Tensor = parameter.data if is_first else parameter.data.T
    return tensor.contiguous()


def _of_integers(kernel: Any, layer: Any) -> Weight:
    config, kind = kernel.config, kernel.config.weight_type
    middle = 0 if config.zero_points else 1 << kind.size_bits - 1
    if (
        not kind.is_integer()
        or kind.is_signed()
        or kind.size_bits not in (4, 8)
        or kind.bias != middle
    ):
        raise ValueError(f"hone has no weights of {kind}")
    if config.act_type not in A_TYPES or config.out_type not in (None, config.act_type):
        raise ValueError("its activations are not of bf16 or f16")
    k, n = config.partition_weight_shape
    values, scales, zeros, *groups = kernel._get_weight_params(layer)
    tensors = {"weight_packed": _by_outputs(values), "weight_scale": _by_outputs(scales)}
    if config.zero_points:
        tensors["weight_zero_point"] = _by_outputs(zeros)
    if getattr(config, "has_g_idx", False):
        tensors["weight_g_idx"] = groups[0].data
    words = {"bits": kind.size_bits, "group_size": config.group_size, "dtype": config.act_type}
    packed = pack("compressed-tensors", **words, weight_shape=torch.tensor([n, k]), **tensors)
    return Weight(
        packed._operands(config.act_type), k, config.act_type, packed._tensors.get("order")
    )


def _of_fp4(kernel: Any, layer: Any) -> Weight:
    dtype, values, scales = layer.params_dtype, layer.weight.data, layer.weight_scale.data
    k = layer.input_size_per_partition
    if values.shape != (layer.output_size_per_partition, k // 2):
        raise ValueError("its weight is padded")
    if type(kernel).__name__ in _OF_NVFP4:
        of_tensor = layer.weight_global_scale.data.clone()
        packed = pack(
            "modelopt", dtype=dtype, weight=values, weight_scale=scales, weight_scale_2=of_tensor
        )
    elif dtype == torch.bfloat16:
        packed = pack("compressed-tensors", weight_packed=values, weight_scale=scales)
    else:
        raise ValueError("hone takes MXFP4 weights only with activations of bf16")
    return Weight(packed._operands(dtype), k, dtype)


def weight_of(kernel: Any, layer: Any) -> Weight:
    """A `ValueError` says why hone cannot read it."""
    if _is_a(kernel, _OF_INTEGERS):
        return _of_integers(kernel, layer)
    if is_copied(kernel):
        return _of_fp4(kernel, layer)
    operands = _fp8.operands_of(kernel, layer, is_in_blocks(kernel))
    return Weight(operands, layer.input_size_per_partition, kernel.config.out_dtype)
