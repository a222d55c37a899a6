"""Recognises a gated MLP by tracing what it computes, since its names promise nothing."""

import operator
from dataclasses import dataclass, replace
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

import torch
from torch import fx, nn
from torch.nn import functional

_ACTIVATIONS = {functional.silu: "silu", functional.relu: "relu", functional.gelu: "gelu"}
_SETTING_TYPES = (bool, int, float, str, NoneType, FunctionType, BuiltinFunctionType)
_BOOKKEEPING = set(vars(nn.Module()))

# Attributes by name. A child that is no linear layer has its type and its own settings.
Settings = tuple[tuple[str, type, Any], ...]


@dataclass(frozen=True)
class Gating:
    """`down(activation(gate(x)) * up(x))`. If `gate` and `up` are one layer, its halves."""

    gate: str
    up: str
    down: str
    activation: str
    settings: Settings = ()  # Those with which it was traced.


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, nn.Linear)


def is_wrapped(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks) or "forward" in module.__dict__


def _settings_of(module: nn.Module) -> Settings:
    own = [
        (name, type(value), value)
        for name, value in vars(module).items()
        if name not in _BOOKKEEPING and type(value) in _SETTING_TYPES
    ]
    children = [
        (name, type(child), _settings_of(child))
        for name, child in module.named_children()
        if not isinstance(child, nn.Linear)
    ]
    return (*own, *children)


def still_has(module: nn.Module, settings: Settings) -> bool:
    for name, kind, was in settings:
        now: Any = getattr(module, name, None)
        if type(now) is not kind:
            return False
        if isinstance(now, nn.Module):
            if is_wrapped(now) or not still_has(now, was):
                return False
        elif now != was:
            return False
    return True


def gating_of(module: nn.Module) -> Gating | None:
    layers = [child for child in module.children() if isinstance(child, nn.Linear)]
    parts = list(module.modules())
    if (
        len(layers) not in (2, 3)
        or any(next(child.children(), None) is not None for child in module.children())
        or any(is_wrapped(part) for part in parts[1:])
        or "forward" in vars(module)
    ):
        return None
    modes = [part.training for part in parts]
    try:
        found = {_match(_Tracer().trace(module.train(mode))) for mode in (False, True)}
    except Exception:  # Tracing runs the model's own code, and a gated MLP's does not fail.
        return None
    finally:
        for part, mode in zip(parts, modes, strict=True):
            part.training = mode
    gating = found.pop() if len(found) == 1 else None
    if gating is None:
        return None
    has_bias = any(getattr(module, name).bias is not None for name in (gating.gate, gating.up))
    return None if has_bias else replace(gating, settings=_settings_of(module))


def _match(graph: fx.Graph) -> Gating | None:
    nodes = list(graph.nodes)
    input, output = nodes[0], nodes[-1]
    if [node for node in nodes if not node.users] != [output] or nodes[1].op == "placeholder":
        return None
    match output.args:
        case (
            fx.Node(
                op="call_module",
                target=str(down),
                args=(fx.Node(target=operator.mul | torch.mul, args=(first, second)),),
            ),
        ):
            for gated, other in ((first, second), (second, first)):
                activation = _activation_of(gated)
                if activation and (layers := _layers_of(gated.args[0], other, input)):
                    return Gating(*layers, down, activation)
    return None


def _activation_of(node: object) -> str | None:
    if not isinstance(node, fx.Node) or len(node.args) != 1:
        return None
    name = _ACTIVATIONS.get(node.target)
    return "gelu_tanh" if name == "gelu" and node.kwargs.get("approximate") == "tanh" else name


def _layers_of(gate: object, up: object, input: fx.Node) -> tuple[str, str] | None:
    def layer_of(node: object) -> str:
        match node:
            case fx.Node(op="call_module", target=str(name), args=(source,)) if source is input:
                return name
        return ""

    match gate, up:
        case (
            fx.Node(target=operator.getitem, args=(fx.Node(target="chunk") as halves, 0)),
            fx.Node(target=operator.getitem, args=(same, 1)),
        ) if same is halves:
            chunk: fx.Node = halves
            name = layer_of(chunk.args[0])
            cut = [*chunk.args[1:], *chunk.kwargs.values()]
            return (name, name) if name and cut == [2, -1] else None
    names = layer_of(gate), layer_of(up)
    return names if all(names) and names[0] != names[1] else None
