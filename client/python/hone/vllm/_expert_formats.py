"""Reads a layer of experts. A `ValueError` says why hone cannot."""

from typing import Any

import torch
from torch import Tensor

from hone._packing.operands import A_TYPES, BLOCK, Operands, of_fp8
from hone._packing.weight import PackedWeight, pack
from hone.torch._moe.experts import TYPE_NAMES, Experts, experts_of

_FUNCTIONS = {
    "silu": "silu({0})",
    "gelu": "gelu({0})",
    "gelu_tanh": "gelu_tanh({0})",
    "relu2": "relu({0}) * relu({0})",
}
# Each of vLLM's kernels reorders the weights as it likes, and may keep their shape and type. These
# are the kernels whose order is known, and whether they put the up projection before the gate.
_SWAPS = {"TRITON": False, "DEEPGEMM": False, "VLLM_CUTLASS": False, "FLASHINFER_CUTLASS": True}
# The kernels for integers and MXFP4 that keep their weights in the layer's parameters alone, so
# that hone can free them.
_RIVALS_OF_COPIES = ("MARLIN", "EMULATION")
_BACKENDS_OF_COPIES = ("wna16_backend", "wna16_moe_backend", "mxfp4_backend")
_OTHER_FORMAT = "hone takes vLLM's experts in 16 bits, FP8 blocks, integers or MXFP4"


def _backend_in(layer: Any, attributes: tuple[str, ...]) -> str:
    found = (getattr(layer.quant_method, each, None) for each in attributes)
    return next((str(each.name) for each in found if each is not None), "")


def is_copied(layer: Any) -> bool:
    """Whether hone needs a copy, which it must make before vLLM's kernel reorders the weights."""
    return bool(_backend_in(layer, _BACKENDS_OF_COPIES))


def backend(layer: Any) -> str:
    return _backend_in(layer, ("unquantized_backend", "fp8_backend", *_BACKENDS_OF_COPIES))


def _check_is_local_sum(layer: Any) -> None:
    """hone's op is the weighted sum of this rank's experts on this rank's tokens, and no more."""
    config, parallel = layer.moe_config, layer.moe_config.moe_parallel_config
    if (
        # Without expert parallelism too, the kernel of a data-parallel rank gathers all tokens.
        parallel.dp_size > 1
        or parallel.use_all2all_kernels
        or getattr(parallel, "use_passthrough_all2all", False)
        or layer.quant_method.mk_can_overlap_shared_experts
    ):
        raise ValueError("its kernel also moves tokens between ranks")
    if layer.apply_router_weight_on_input:
        raise ValueError("it weighs a token before its experts")
    if getattr(config, "use_deferred_moe_finalize", False):
        raise ValueError("the model sums its experts' outputs itself")
    if type(layer).forward_modular.__qualname__ != "RoutedExperts.forward_modular":
        raise ValueError(f"{type(layer).__name__} does more than call its kernel")


def _activation(layer: Any, has_bias: bool, is_swapped: bool) -> str:
    def part(which: str) -> str:
        return f"(acc{which} + bias{which}[b,n])" if has_bias else f"acc{which}"

    name = layer.activation.value
    is_changed = any(getattr(layer, f"swiglu_{x}") is not None for x in ("limit", "alpha", "beta"))
    if is_changed or (is_swapped and (has_bias or name == "swigluoai")):
        raise ValueError(f"hone does not know this form of its activation, {name}")
    if name == "swigluoai":
        gate = f"minimum({part('.even')}, 7)"
        return f"D = (clamp({part('.odd')}, -7, 7) + 1) * {gate} * sigmoid(1.702 * {gate})"
    function = _FUNCTIONS.get(name.removesuffix("_no_mul"))
    if function is None:
        raise ValueError(f"hone does not know its activation, {name}")
    if name.endswith("_no_mul"):
        return f"D = {function.format(part(''))}"
    gate, up = (".hi", ".lo") if is_swapped else (".lo", ".hi")
    return f"D = {function.format(part(gate))} * {part(up)}"


def _in_place(layer: Any, name: str) -> Tensor | Operands:
    weight = getattr(layer, f"{name}_weight", None)
    if not isinstance(weight, Tensor) or weight.dim() != 3 or not weight.is_contiguous():
        raise ValueError("its weights are packed, or in a kernel's own order")
    if weight.dtype in TYPE_NAMES:
        return weight.data.mT
    scales = getattr(
        layer, f"{name}_weight_scale_inv", getattr(layer, f"{name}_weight_scale", None)
    )
    groups, n, k = weight.shape
    grid = (groups, -(-n // BLOCK), -(-k // BLOCK))
    if (
        weight.dtype != torch.float8_e4m3fn
        or scales is None
        or (scales.shape, scales.dtype) != (grid, torch.float32)
    ):
        raise ValueError(_OTHER_FORMAT)
    return of_fp8(weight.data, scales.data, None, quantises=True)


def _of_integers(layer: Any, name: str, dtype: torch.dtype) -> PackedWeight:
    method = layer.quant_method
    kind = type(method).__name__

    def tensor(ending: str) -> Tensor:
        found: Tensor = getattr(layer, f"{name}_{ending}").data
        return found

    if kind == "AutoAWQMoEMethod" and method.quant_config.zero_point:
        tensors = {each: tensor(each) for each in ("qweight", "qzeros", "scales")}
        return pack(
            "awq", bits=4, group_size=method.quant_config.group_size, dtype=dtype, **tensors
        )
    if kind == "AutoGPTQMoEMethod" and method.quant_config.is_sym:
        config = method.quant_config
        bits, group_size = config.weight_bits, config.group_size
        has_act_order, is_transposed = getattr(config, "desc_act", False), True
        tensors = {"weight_packed": tensor("qweight"), "weight_scale": tensor("scales")}
    elif kind.startswith("CompressedTensorsWNA16"):
        bits, group_size = method.num_bits, method.group_size
        has_act_order = method.weight_quant.actorder == "group"
        is_transposed = getattr(layer, f"{name}_weight_packed").is_transposed
        names = ["weight_packed", "weight_scale"] + ["weight_zero_point"] * (not method.symmetric)
        tensors = {each: tensor(each) for each in names}
    else:
        raise ValueError(f"hone does not take these weights of {kind}")
    if has_act_order:
        raise ValueError("hone takes no experts with act-order")
    if is_transposed:
        tensors = {key: each.mT for key, each in tensors.items()}
    n, words = tensors["weight_packed"].shape[-2:]
    tensors["weight_shape"] = torch.tensor([n, words * 32 // bits])
    return pack("compressed-tensors", bits=bits, group_size=group_size, dtype=dtype, **tensors)


def _copy(layer: Any, name: str, dtype: torch.dtype) -> Operands:
    if not hasattr(layer.quant_method, "mxfp4_backend"):
        return _of_integers(layer, name, dtype)._operands(dtype)
    kind = type(layer.quant_method).__name__
    if kind not in ("GptOssMxfp4MoEMethod", "Mxfp4MoEMethod") or dtype != torch.bfloat16:
        raise ValueError(f"hone does not take these weights of {kind}")
    values, scales = (getattr(layer, f"{name}_{each}").data for each in ("weight", "weight_scale"))
    return pack("compressed-tensors", weight_packed=values, weight_scale=scales)._operands(dtype)


def _has_bias(layer: Any) -> bool:
    # Newer releases give GPTQ's experts biases, and drop them again unless the checkpoint has some.
    is_gptq = type(layer.quant_method).__name__ == "AutoGPTQMoEMethod"
    is_dropped = is_gptq and not getattr(layer, "_loaded_expert_biases", True)
    return getattr(layer, "w13_bias", None) is not None and not is_dropped


def _experts(
    layer: Any,
    weights: list[Tensor | Operands],
    dtype: torch.dtype,
    numerics: str,
    is_swapped: bool,
) -> Experts:
    others = {}
    if _has_bias(layer):
        others = {"bias": layer.w13_bias.data, "down_bias": layer.w2_bias.data}
    fields = {
        "epilogue": _activation(layer, bool(others), is_swapped),
        "numerics": numerics,
        "all_groups": layer.global_num_experts,
    }
    return experts_of(weights[0], weights[1], dtype, fields, others)


def in_place(layer: Any, dtype: torch.dtype, numerics: str) -> Experts:
    """The weights where vLLM's kernel keeps them."""
    _check_is_local_sum(layer)
    if not (rival := backend(layer)):
        raise ValueError(_OTHER_FORMAT)
    if rival not in _SWAPS:
        raise ValueError(
            f"{rival} keeps the weights in its own order; --moe-backend triton does not"
        )
    weights = [_in_place(layer, name) for name in ("w13", "w2")]
    return _experts(layer, weights, dtype, numerics, _SWAPS[rival])


def copied(layer: Any, numerics: str) -> Experts:
    """The weights as they have just been loaded, in memory of their own."""
    _check_is_local_sum(layer)
    dtype, parallel = layer.moe_config.in_dtype, layer.moe_config.moe_parallel_config
    if (rival := backend(layer)) not in _RIVALS_OF_COPIES:
        raise ValueError(f"hone cannot take the weights from {rival}; try --moe-backend marlin")
    if parallel.enable_eplb or parallel.pcp_size > 1:
        raise ValueError("hone repacks no experts under load balancing or context parallelism")
    if dtype not in A_TYPES:
        raise ValueError("its activations are not of bf16 or f16")
    weights: list[Tensor | Operands] = [_copy(layer, name, dtype) for name in ("w13", "w2")]
    experts = _experts(layer, weights, dtype, numerics, is_swapped=False)
    # Marlin reorders the biases too.
    biases = {x: experts.tensors[x].clone() for x in ("bias", "down_bias") if x in experts.tensors}
    return experts._replace(tensors=experts.tensors | biases)
