"""Layers of experts. vLLM calls them from inside one opaque op, which hone replaces.

Where both sides read the same weights, each call picks its side by its size. Where hone repacks
them, one side runs at all sizes.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

import hone
from hone import _core
from hone._types import Problem, is_tuned
from hone.torch._fused import race, server, tuning
from hone.torch._moe import op
from hone.torch._moe.experts import Experts
from hone.vllm import _expert_formats, _rivals, _summary
from hone.vllm._settings import Settings, reload_by_layers

_PREFIX = "hone_"
_NOT_TUNED = "it is not tuned"
# For each range of M: why vLLM's kernel runs, or nothing.
_Reasons = dict[tuple[int, int], str]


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
        tuning.make_way([problem])
        tuning.tune(Counter(replace(problem, min_m=x, m=y) for x, y in missing), 0)
    return configs()


def _run(layer: Any, name: str, experts: Experts, inputs: list[Tensor]) -> Tensor:
    x, ids, weights = inputs
    return op.run(name, experts, x, _local_ids(layer, ids), weights)


def _decide(
    layer: Any,
    name: str,
    experts: Experts,
    like: list[Tensor],
    their_forward: Callable[..., Tensor],
    settings: Settings,
) -> _Reasons:
    """`like` has the widths and types of a real call's tokens, ids and weights."""
    x, ids, weights = like

    def ours(inputs: list[Tensor]) -> Tensor:
        return _run(layer, name, experts, inputs)

    def theirs(inputs: list[Tensor]) -> Tensor:
        return their_forward(x=inputs[0], topk_ids=inputs[1], topk_weights=inputs[2])

    def inputs(m: int, prefers_own: bool = False) -> list[Tensor]:
        scores = _rivals.random_rows(m, layer.global_num_experts, torch.float32, x.device)
        if prefers_own and layer.expert_map is not None:
            scores += 10 * (layer.expert_map[: layer.global_num_experts] >= 0)
        top = scores.softmax(-1).topk(ids.shape[-1])
        rows = _rivals.random_rows(m, x.shape[-1], x.dtype, x.device)
        return [rows, top.indices.to(ids.dtype), top.values.to(weights.dtype)]

    def gain_at(m: int) -> float:
        return _rivals.gain(ours, theirs, inputs(m))

    most = max(settings.max_tokens, len(x))
    ranges = list(dict.fromkeys(map(_core.range_around, race.sizes_up_to(most, x.device))))
    problem, rival = experts.problem(x, ids.shape[-1]), _expert_formats.backend(layer)
    configs, is_copied = _choices(problem, ranges), _expert_formats.is_copied(layer)
    if not (all(configs) if settings.numerics or is_copied else any(configs)):
        return dict.fromkeys(ranges, _NOT_TUNED)
    tuned = next(m for (_, m), config in zip(ranges, configs, strict=True) if config)
    sample = inputs(min(most, tuned), prefers_own=True)
    if not _rivals.agree(ours, theirs, sample, quantises=problem.quantise == "on"):
        return dict.fromkeys(ranges, _rivals.DISAGREES)
    if settings.numerics:
        return dict.fromkeys(ranges, "")
    if is_copied:
        subject = replace(problem, m=0, device=None), configs
        why = _rivals.why_slower(x.device, subject, rival, settings.graph_sizes, gain_at)
        return dict.fromkeys(ranges, why)

    def reason(m: int, config: str) -> str:
        if not config:
            return _NOT_TUNED
        subject = replace(problem, m=m, device=None), rival, config
        gain = _rivals.stored_gain(x.device, subject, lambda: gain_at(m))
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


def _reasons_of(
    layer: Any,
    name: str,
    experts: Experts,
    like: list[Tensor],
    their_forward: Callable[..., Tensor],
    settings: Settings,
) -> _Reasons:
    """All layers of one kind go the same way."""
    key = name, experts.problem(like[0][:0], like[1].shape[-1])
    if key not in _summary.experts:
        _summary.experts[key] = _decide(layer, name, experts, like, their_forward, settings)
    return _summary.experts[key]


def _share_weights(layer: Any, name: str, settings: Settings) -> None:
    their_forward: Callable[..., Tensor] = layer.forward_modular
    reasons: _Reasons | None = None

    def decide(inputs: list[Tensor]) -> _Reasons:
        _summary.left.pop((name, _summary.NOT_CALLED), None)
        try:
            experts = _expert_formats.in_place(layer, inputs[0].dtype, settings.numerics)
            return _reasons_of(layer, name, experts, inputs, their_forward, settings)
        except ValueError as error:
            _summary.leave(name, str(error))
            return {}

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
            experts = _expert_formats.in_place(layer, x.dtype, settings.numerics)
            return _run(layer, name, experts, inputs)
        return their_forward(x=x, topk_weights=topk_weights, topk_ids=topk_ids, **others)

    _summary.leave(name, _summary.NOT_CALLED)
    layer.forward_modular = forward


def _no_tokens(layer: Any, device: torch.device) -> list[Tensor]:
    config = layer.moe_config
    of_ids = layer.quant_method.topk_indices_dtype or torch.int32
    return [
        torch.empty(0, config.hidden_dim, dtype=config.in_dtype, device=device),
        torch.empty(0, config.experts_per_token, dtype=of_ids, device=device),
        torch.empty(0, config.experts_per_token, dtype=torch.float32, device=device),
    ]


def _hold(layer: Any, experts: Experts) -> None:
    """As parameters, which is what vLLM moves when it sleeps and updates when it reloads."""
    for name, parameter in layer.named_parameters(recurse=False):
        if name.startswith(("w13_", "w2_")):  # The router's correction bias may be here too.
            parameter.data = parameter.data.new_empty(0)
    for name, each in experts.tensors.items():
        layer.register_parameter(_PREFIX + name, nn.Parameter(each, requires_grad=False))


def _repack_weights(layer: Any, name: str, settings: Settings) -> None:
    their_forward: Callable[..., Tensor] = layer.forward_modular
    their_process: Callable[[Any], None] = layer.quant_method.process_weights_after_loading
    # The names of hone's tensors, and the problem's other fields. Empty while vLLM's kernel runs.
    names: list[str] = []
    fields: dict[str, Any] = {}

    def process(layer: Any) -> None:
        nonlocal names, fields
        names, experts = [], None
        try:
            experts = _expert_formats.copied(layer, settings.numerics)
        except ValueError as error:
            _summary.leave(name, str(error))
        except torch.OutOfMemoryError:
            _summary.leave(name, "the GPU has no room to repack one layer")
        # Also where hone will run, since vLLM's runner asks the kernel that this makes.
        their_process(layer)
        if experts is None:
            return
        like = _no_tokens(layer, experts.tensors["B"].device)
        try:
            reasons = _reasons_of(layer, name, experts, like, their_forward, settings)
        except ValueError as error:
            _summary.leave(name, str(error))
            return
        if not any(reasons.values()):
            _hold(layer, experts)
            names, fields = list(experts.tensors), experts.fields

    def forward(x: Tensor, topk_weights: Tensor, topk_ids: Tensor, **others: Any) -> Tensor:
        if not names:
            return their_forward(x=x, topk_weights=topk_weights, topk_ids=topk_ids, **others)
        tensors = {each: getattr(layer, _PREFIX + each).data for each in names}
        return _run(layer, name, Experts(tensors, fields), [x, topk_ids, topk_weights])

    layer.quant_method.process_weights_after_loading = process
    layer.forward_modular = forward


def take(layer: Any, name: str, settings: Settings) -> bool:
    """Returns whether the layer is of this kind."""
    if not hasattr(layer, "forward_modular"):
        return False
    if not _expert_formats.is_copied(layer):
        _share_weights(layer, name, settings)
    elif reason := reload_by_layers(settings):
        _summary.leave(name, reason)
    else:
        _repack_weights(layer, name, settings)
    return True
