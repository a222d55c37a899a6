"""Unquantised linear layers, and the head. The op races PyTorch in each range of M."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.nn import functional
from vllm.model_executor.layers.linear import LinearBase, UnquantizedLinearMethod
from vllm.model_executor.layers.vocab_parallel_embedding import (
    ParallelLMHead,
    UnquantizedEmbeddingMethod,
    VocabParallelEmbedding,
)

from hone.torch._fused import linear, op
from hone.vllm import _summary
from hone.vllm._settings import Settings

_TYPES = (torch.bfloat16, torch.float16, torch.float32)


def added_bias(layer: Any) -> Tensor | None:
    """The bias that the layer's own `forward` gives to its product, or a model to its head's."""
    # Where ranks share K, only the first adds it.
    is_later_rank = hasattr(layer, "reduce_results") and layer.tp_rank > 0
    adds = isinstance(layer, LinearBase) and not (layer.skip_bias_add or is_later_rank)
    bias: Tensor | None = layer.bias if adds or isinstance(layer, ParallelLMHead) else None
    return bias


def fits(layer: Any, x: object, bias: Tensor | None) -> bool:
    """Whether a call is one that the layer's text describes."""
    if not (layer._hone_text and isinstance(x, Tensor) and x.dtype == layer._hone_dtype):
        return False
    return (
        bias.dtype == x.dtype and layer._hone_has_bias
        if bias is not None
        else not layer._hone_has_bias
    )


def adopt(layer: Any, text: str, dtype: torch.dtype) -> None:
    layer._hone_text, layer._hone_dtype = text, dtype
    layer._hone_has_bias = added_bias(layer) is not None


def _decide(layer: Any, name: str, settings: Settings) -> bool:
    weight = layer.weight
    if weight.dim() != 2 or weight.dtype not in _TYPES or not weight.is_contiguous():
        return _summary.leave(name, "its weight is no contiguous matrix of bf16, f16 or f32")
    text = linear.text_of(
        name, weight, added_bias(layer), weight.shape[1], weight.dtype, settings.numerics
    )
    # Each size must then run hone's kernel, or none.
    if settings.numerics and not all(
        x.config for x in op.prepare(text, settings.max_tokens, weight.device)
    ):
        return _summary.leave(name, "it is not tuned for all sizes")
    adopt(layer, text, weight.dtype)
    return True


def run_heads(model: nn.Module, rows: int) -> None:
    """An embedding counts as one if a step has multiplied by it."""
    called = {text for (text, *_), site in op.sites.items() if site.calls}
    for layer in model.modules():
        text = getattr(layer, "_hone_text", "") if isinstance(layer, VocabParallelEmbedding) else ""
        if text and (isinstance(layer, ParallelLMHead) or text in called):
            x = layer.weight.new_zeros(rows, layer.weight.shape[1])
            layer.quant_method.apply(layer, x, added_bias(layer))


def take(layer: Any, name: str, settings: Settings) -> bool:
    """Returns whether the layer is of this kind. An embedding is, since it may be the head."""
    method = layer.quant_method
    is_head = (
        isinstance(layer, VocabParallelEmbedding) and type(method) is UnquantizedEmbeddingMethod
    )
    if not is_head and not (
        isinstance(layer, LinearBase) and type(method) is UnquantizedLinearMethod
    ):
        return False
    their_process, their_apply = method.process_weights_after_loading, method.apply
    layer._hone_text = ""
    fuses = settings.fuses

    def process(layer: Any) -> None:
        if _decide(layer, name, settings) and layer.weight.is_cpu:
            layer.cpu_linear = functional.linear  # vLLM's own would keep a second copy.
        else:
            their_process(layer)

    def apply(layer: Any, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if not fits(layer, x, bias):
            return their_apply(layer, x, bias)
        if fuses and is_dynamo_compiling():
            return functional.linear(x, layer.weight, bias)
        return linear.run(
            layer._hone_text, x, layer.weight.data, bias if bias is None else bias.data
        )

    # A copy, since layers may share a method.
    layer.quant_method = method = copy.copy(method)
    method.process_weights_after_loading, method.apply = process, apply
    return True
