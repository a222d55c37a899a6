"""Layers of experts in bf16, f16 or block FP8, whose weights hone reads where vLLM keeps them.

vLLM calls them from inside one opaque op, so each call can pick its side by its size.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import hone
from hone import _core
from hone._packing.operands import BLOCK, Operands, of_fp8
from hone._types import Problem, is_tuned
from hone.torch._fused import server, tuning
from hone.torch._moe import op
from hone.torch._moe.experts import TYPE_NAMES, Experts, experts_of
from hone.vllm import _rivals, _summary
from hone.vllm._settings import Settings

_FUNCTIONS = {
    "silu": "silu({0})",
    "gelu": "gelu({0})",
    "gelu_tanh": "gelu_tanh({0})",
    "relu2": "relu({0}) * relu({0})",
}
# Each of vLLM's kernels reorders the weights as it likes, and may keep their shape and type. These
# are the kernels whose order is known, and whether they put the up projection before the gate.
_SWAPS = {"TRITON": False, "DEEPGEMM": False, "VLLM_CUTLASS": False, "FLASHINFER_CUTLASS": True}
# For each range of M: why vLLM's kernel runs, or nothing.
_Reasons = dict[tuple[int, int], str]


def _backend(layer: Any) -> str:
    method = layer.quant_method
    backend = getattr(method, "unquantized_backend", None) or getattr(method, "fp8_backend", None)
    if backend is None:
        raise ValueError("hone takes vLLM's experts in 16 bits or in FP8 blocks")
    if backend.name not in _SWAPS:
        raise ValueError(
            f"{backend.name} keeps the weights in its own order; --moe-backend triton does not"
        )
    return str(backend.name)


def _activation(layer: Any, has_bias: bool) -> str:
    def part(which: str) -> str:
        return f"(acc{which} + bias{which}[b,n])" if has_bias else f"acc{which}"

    name, is_swapped = layer.activation.value, _SWAPS[_backend(layer)]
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


def _weight(layer: Any, name: str) -> Tensor | Operands:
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
        raise ValueError("hone takes vLLM's experts in 16 bits or in FP8 blocks")
    return of_fp8(weight.data, scales.data, None, quantises=True)


def _experts_of(layer: Any, dtype: torch.dtype, settings: Settings) -> Experts:
    method, parallel = layer.quant_method, layer.moe_config.moe_parallel_config
    if parallel.use_all2all_kernels or method.mk_can_overlap_shared_experts:
        raise ValueError("its kernel also moves tokens between ranks")
    if layer.apply_router_weight_on_input:
        raise ValueError("it weighs a token before its experts")
    others = {}
    if getattr(layer, "w13_bias", None) is not None:
        others = {"bias": layer.w13_bias.data, "down_bias": layer.w2_bias.data}
    fields = {
        "epilogue": _activation(layer, bool(others)),
        "numerics": settings.numerics,
        "all_groups": layer.global_num_experts,
    }
    return experts_of(_weight(layer, "w13"), _weight(layer, "w2"), dtype, fields, others)


def _local_ids(layer: Any, ids: Tensor) -> Tensor:
    table = layer.expert_map
    return ids if table is None else torch.where(ids >= 0, table[ids.long()], -1)


def _choices(problem: Problem, ranges: list[tuple[int, int]]) -> list[str]:
    """The config of each range, after tuning. It is empty where there is none."""

    def config_of(least: int, most: int) -> str:
        found = [hone.lookup(replace(problem, m=m)) for m in (most, least)]
        return found[0].config if all(map(is_tuned, found)) else ""

    def configs() -> list[str]:
        try:
            return [config_of(*each) for each in ranges]
        except hone.Error:
            return [""] * len(ranges)

    missing = [each for each, config in zip(ranges, configs(), strict=True) if not config]
    if missing and not _core.has_bundle():
        if problem.device != "cpu":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        tuning.tune(Counter(replace(problem, min_m=x, m=y) for x, y in missing), 0)
    return configs()


def _decide(
    layer: Any,
    experts: Experts,
    like: list[Tensor],
    ours: _rivals.Call,
    theirs: _rivals.Call,
    settings: Settings,
) -> _Reasons:
    """`like` is a real call's tokens, ids and weights."""
    x, ids, weights = like

    def inputs(m: int, prefers_own: bool = False) -> list[Tensor]:
        scores = _rivals.random_rows(m, layer.global_num_experts, torch.float32, x.device)
        if prefers_own and layer.expert_map is not None:
            scores += 10 * (layer.expert_map[: layer.global_num_experts] >= 0)
        top = scores.softmax(-1).topk(ids.shape[-1])
        rows = _rivals.random_rows(m, x.shape[-1], x.dtype, x.device)
        return [rows, top.indices.to(ids.dtype), top.values.to(weights.dtype)]

    most = max(settings.max_tokens, len(x))
    ranges = list(dict.fromkeys(map(_core.range_around, server.sizes_up_to(most))))
    problem = experts.problem(x, ids.shape[-1])
    configs = _choices(problem, ranges)
    if not (all(configs) if settings.numerics else any(configs)):
        return dict.fromkeys(ranges, "it is not tuned")
    tuned = next(m for (_, m), config in zip(ranges, configs, strict=True) if config)
    sample = inputs(min(most, tuned), prefers_own=True)
    if not _rivals.agree(ours, theirs, sample, quantises=bool(problem.quantise)):
        return dict.fromkeys(ranges, _rivals.DISAGREES)

    def reason(m: int, config: str) -> str:
        if not config or settings.numerics:
            return "" if config else "it is not tuned"
        subject = replace(problem, m=m, device=None), _backend(layer), config
        gain = _rivals.stored_gain(x.device, subject, lambda: _rivals.gain(ours, theirs, inputs(m)))
        return "" if gain > 1 else "hone's kernel was slower"

    reasons = {
        each: reason(min(each[1], most), config)
        for each, config in zip(ranges, configs, strict=True)
    }
    # vLLM's workspace grows with its kernel's calls, and is locked once the server has started.
    for (_, m), why in reasons.items():
        if why:
            theirs(inputs(min(m, most)))
    return reasons


def take(layer: Any, name: str, settings: Settings) -> bool:
    """Returns whether the layer is of this kind."""
    if not hasattr(layer, "forward_modular"):
        return False
    their_forward: Callable[..., Tensor] = layer.forward_modular
    reasons: _Reasons | None = None

    def ours(inputs: list[Tensor]) -> Tensor:
        x, ids, weights = inputs
        return op.run(
            name, _experts_of(layer, x.dtype, settings), x, _local_ids(layer, ids), weights
        )

    def theirs(inputs: list[Tensor]) -> Tensor:
        x, ids, weights = inputs
        return their_forward(x=x, topk_weights=weights, topk_ids=ids)

    def decide(inputs: list[Tensor]) -> _Reasons:
        _summary.left.pop((name, _summary.NOT_CALLED), None)
        try:
            experts = _experts_of(layer, inputs[0].dtype, settings)
            key = name, experts.problem(inputs[0][:0], inputs[1].shape[-1])
            if key not in _summary.experts:
                _summary.experts[key] = _decide(layer, experts, inputs, ours, theirs, settings)
        except ValueError as error:
            _summary.leave(name, str(error))
            return {}
        return _summary.experts[key]

    def forward(x: Tensor, topk_weights: Tensor, topk_ids: Tensor, **others: Any) -> Tensor:
        nonlocal reasons
        inputs = [x, topk_ids, topk_weights]
        if reasons is None and isinstance(x, Tensor):
            is_starting = server.current is not None and not server.current.is_warm
            reasons = decide(inputs) if is_starting else {}
        if (
            isinstance(x, Tensor)
            and len(x)
            and (reasons or {}).get(_core.range_around(len(x))) == ""
        ):
            return ours(inputs)
        return their_forward(x=x, topk_weights=topk_weights, topk_ids=topk_ids, **others)

    _summary.leave(name, _summary.NOT_CALLED)
    layer.forward_modular = forward
    return True
