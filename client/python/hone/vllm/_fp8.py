"""How vLLM's FP8 kernels keep a weight, and how hone calls them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from vllm.version import __version__

from hone._packing.operands import A_TYPES, BLOCK, Form, Operands, of_fp8
from hone.torch._quantised import Rival


def _scales_of(layer: Any) -> Tensor:
    scales = getattr(layer, "weight_scale_inv", None)
    return layer.weight_scale if scales is None else scales


def operands_of(kernel: Any, layer: Any, in_blocks: bool) -> Operands:
    """The weight where it lies, after vLLM's kernel has had it."""
    weight = layer.weight.data if in_blocks else layer.weight.data.T
    scales = _scales_of(layer)
    n, k = layer.output_size_per_partition, layer.input_size_per_partition
    is_plain = (
        weight.dtype == torch.float8_e4m3fn and weight.shape == (n, k) and weight.is_contiguous()
    )
    if not (is_plain and scales.dtype == torch.float32 and scales.is_contiguous()):
        raise ValueError(f"{type(kernel).__name__} keeps the weight in an order of its own")
    if in_blocks and tuple(kernel.config.weight_quant_key.scale.group_shape) != (BLOCK, BLOCK):
        raise ValueError(f"its blocks are not {BLOCK} by {BLOCK}")
    if kernel.config.out_dtype not in A_TYPES or getattr(layer, "input_scale_ub", None) is not None:
        raise ValueError("its activations are not of bf16 or f16, or their scales have a limit")
    fixed = getattr(layer, "input_scale", None)
    return of_fp8(weight, scales.data, None if fixed is None else fixed.data, True)


def share_scales(layer: Any, weight: Operands) -> None:
    """hone repeats a tensor's scale for each row. An update in place must reach them all."""
    if _scales_of(layer).numel() < weight.named["b_scale"].numel():
        _scales_of(layer).data = weight.named["b_scale"]


@contextmanager
def quantising_in_one_launch(kernel: Any) -> Iterator[None]:
    """Outside its compiled graph, vLLM would quantise by several of PyTorch's ops."""
    quantiser = getattr(kernel, "quant_fp8", None)
    if quantiser is None or not torch.cuda.is_available():
        yield
        return
    usual, quantiser._forward_method = quantiser._forward_method, quantiser.forward_cuda
    try:
        yield
    finally:
        quantiser._forward_method = usual


def _as_layer(weight: Operands) -> SimpleNamespace:
    """All that a kernel reads of a layer."""
    b, scales = weight.b, weight.named["b_scale"]
    if weight.form.scaling == "block":
        b, scales = b.T, scales.T
    elif weight.form.scaling == "row":
        scales = scales[:, None]
    return SimpleNamespace(weight=b, weight_scale=scales, input_scale=weight.named.get("a_scale"))


def as_rival(kernel: Any, apply: Callable[..., Tensor], form: Form) -> Rival | None:
    """`apply` is the kernel's. None if it scales activations otherwise than the form says."""
    scale = kernel.config.activation_quant_key.scale
    shape = scale.group_shape
    fits = {"tensor": scale.static, "row": shape.is_per_token(), "block": shape.is_per_group()}
    if not fits[form.scaling]:
        return None

    def multiply(a: Tensor, weight: Operands, bias: Tensor | None) -> Tensor:
        with quantising_in_one_launch(kernel):
            return apply(_as_layer(weight), a.contiguous(), bias)

    return Rival(f"{type(kernel).__name__} {__version__}", multiply)
