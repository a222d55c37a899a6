"""The kernels that servers use for quantised products, as vLLM 0.26 and Humming ship them.

Each takes a product's tensors, puts the weights in its own order, and returns its contender.
"""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor

GROUP = 128


class Product(NamedTuple):
    a: Tensor
    weight: Tensor  # N by K of FP8, or N by K/2 bytes.
    weight_scale: Tensor  # N by its groups of K, or by blocks of both.
    a_scale: Tensor | None = None  # M by its groups of K, column-major.
    overlaps: bool = False


class Contender(NamedTuple):
    function: Callable[..., Tensor]
    inputs: list[Tensor]


def _sizes(product: Product) -> tuple[int, int, int]:
    return len(product.a), len(product.weight), product.a.shape[1]


def _fp8_inputs(product: Product) -> list[Tensor]:
    return [product.a, product.weight, product.a_scale, product.weight_scale]


def deep_gemm(product: Product) -> Contender:
    from vllm.third_party import deep_gemm as library

    library.set_pdl(product.overlaps)

    def multiply(a: Tensor, weight: Tensor, a_scale: Tensor, weight_scale: Tensor) -> Tensor:
        d = a.new_empty(len(a), len(weight), dtype=torch.bfloat16)
        library.fp8_gemm_nt((a, a_scale), (weight, weight_scale), d, disable_ue8m0_cast=True)
        return d

    return Contender(multiply, _fp8_inputs(product))


def cublaslt(product: Product) -> Contender:
    """By rows it sums as vLLM's CUTLASS does, in the tensor cores alone."""
    is_fast = product.weight_scale.shape == (len(product.weight), 1)

    def multiply(a: Tensor, weight: Tensor, a_scale: Tensor, weight_scale: Tensor) -> Tensor:
        operands = a, weight.T, a_scale, weight_scale.T
        return torch._scaled_mm(*operands, out_dtype=torch.bfloat16, use_fast_accum=is_fast)

    return Contender(multiply, _fp8_inputs(product))


def cutlass(product: Product) -> Contender:
    from vllm import _custom_ops as ops

    def multiply(a: Tensor, weight: Tensor, a_scale: Tensor, weight_scale: Tensor) -> Tensor:
        return ops.cutlass_scaled_mm(a, weight.T, a_scale, weight_scale, torch.bfloat16)

    return Contender(multiply, _fp8_inputs(product))


def machete(product: Product) -> Contender:
    from vllm import _custom_ops as ops
    from vllm.scalar_type import scalar_types

    kind, dtype = scalar_types.uint4b8, product.a.dtype
    packed = ops.machete_prepack_B(product.weight.view(torch.int32).T, dtype, kind, dtype)

    def multiply(a: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return ops.machete_mm(a, weight, kind, b_group_scales=scales, b_group_size=GROUP)

    return Contender(multiply, [product.a, packed, product.weight_scale.T.contiguous()])


def marlin(product: Product) -> Contender:
    from vllm import _custom_ops as ops
    from vllm.model_executor.layers.quantization.utils import marlin_utils as utilities
    from vllm.scalar_type import scalar_types

    _, n, k = _sizes(product)
    none = product.a.new_empty(0, dtype=torch.int32)
    packed = ops.gptq_marlin_repack(product.weight.view(torch.int32).T.contiguous(), none, k, n, 4)
    scales = utilities.marlin_permute_scales(product.weight_scale.T.contiguous(), k, n, GROUP)
    rest = utilities.marlin_make_workspace_new(product.a.device), scalar_types.uint4b8, n, k, True

    def multiply(a: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return utilities.apply_gptq_marlin_linear(a, weight, scales, none, none, none, *rest)

    return Contender(multiply, [product.a, packed, scales])


def marlin_mxfp4(product: Product) -> Contender:
    from vllm.model_executor.layers.quantization.utils import marlin_utils_fp4 as utilities

    _, n, k = _sizes(product)
    layer = SimpleNamespace(
        weight=product.weight,
        weight_scale=product.weight_scale,
        output_size_per_partition=n,
        input_size_per_partition=k,
        params_dtype=product.a.dtype,
    )
    utilities.prepare_fp4_layer_for_marlin(layer)

    def multiply(a: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return utilities.apply_fp4_marlin_linear(a, weight, scales, None, layer.workspace, n, k)

    return Contender(multiply, [product.a, layer.weight.data, layer.weight_scale.data])


def humming(product: Product) -> Contender:
    from humming.forward import humming_forward
    from humming.layer import HummingLayer
    from humming.tune import get_heuristics_config

    m, n, k = _sizes(product)
    scales, config = product.weight_scale, {"dtype": "int4", "group_size": GROUP}
    if scales.dtype == torch.uint8:
        scales = scales.view(torch.float8_e8m0fnu)
        config = {"dtype": "float4e2m1", "scale_dtype": "float8e8m0", "group_size": 32}
    padding = {"pad_n_to_multiple": 256, "pad_k_to_multiple": 128}
    layer = HummingLayer(n, k, config, **padding, torch_dtype=product.a.dtype).cuda()
    layer.load_from_tensors({"weight": product.weight.view(torch.int32), "weight_scale": scales})
    layer.transform()
    tuning = get_heuristics_config(layer.humming_config, m) | {"use_pdl": product.overlaps}
    rest = {"locks": layer.locks, "tuning_config": json.dumps(tuning)}
    rest["weight_scale_2"] = getattr(layer, "weight_scale_2", None)

    def multiply(a: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
        return humming_forward(layer.humming_config, a, weight, scales, **rest)

    return Contender(multiply, [product.a, layer.weight.data, layer.weight_scale.data])
