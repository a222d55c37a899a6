"""Layers change their class in place, so parameters, ties, hooks and keys all stay."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from hone.torch._gating import Gating, gating_of, is_wrapped, still_has
from hone.torch._ops import gated, is_plain, linear

Model = TypeVar("Model", bound=nn.Module)


class Linear(nn.Linear):
    constant_weight = False

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, constant_weight=self.constant_weight)


def fusable_weights(mlp: nn.Module, gating: Gating, input: Tensor) -> tuple[Tensor, Tensor] | None:
    """None if the call needs a gradient, or if the module has changed since it was traced."""
    if not still_has(mlp, gating.settings):
        return None
    gate, up = getattr(mlp, gating.gate), getattr(mlp, gating.up)
    for layer in (gate, up):
        if type(layer) not in (Linear, nn.Linear) or is_wrapped(layer) or layer.bias is not None:
            return None
        needs_gradient = input.requires_grad or layer.weight.requires_grad
        if not is_plain(input, layer.weight) or (needs_gradient and torch.is_grad_enabled()):
            return None
    gate_weight, up_weight = gate.weight.chunk(2) if gate is up else (gate.weight, up.weight)
    return gate_weight, up_weight


class GatedMlp(nn.Module):
    """Comes before the module's own class, whose forward runs whenever it cannot be fused."""

    gating: Gating
    constant_weight = False

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        given = [*inputs, *named.values()]  # The module's own class chose the name.
        weights = fusable_weights(self, self.gating, given[0]) if len(given) == 1 else None
        if weights is None:
            return super().forward(*inputs, **named)
        hidden = gated(given[0], *weights, self.gating.activation, self.constant_weight)
        return getattr(self, self.gating.down)(hidden)

    def join_weights(self, *_: object) -> None:
        """Lays the two weights side by side, so that one kernel reads them as one matrix."""
        layers = getattr(self, self.gating.gate), getattr(self, self.gating.up)
        if any(type(layer) is not Linear for layer in layers):
            return
        gate, up = (layer.weight for layer in layers)
        alike = (gate.shape, gate.dtype, gate.device) == (up.shape, up.dtype, up.device)
        if gate is up or not alike or not type(gate) is type(up) is nn.Parameter:
            return
        if (
            gate.data_ptr() + gate.nbytes != up.data_ptr()
            or gate.untyped_storage().nbytes() < 2 * gate.nbytes
        ):
            with torch.inference_mode(gate.is_inference()):
                gate.data, up.data = torch.cat([gate.data, up.data]).chunk(2)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "GatedMlp":
        super()._apply(fn, recurse)  # Moving or converting the weights parts them.
        self.join_weights()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank_mlp, (type(self).__bases__[1],), self.__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.join_weights()


@functools.cache
def _gated_class(own: Any) -> Any:
    return type(own.__name__, (GatedMlp, own), {})


def _blank_mlp(own: Any) -> object:
    return object.__new__(_gated_class(own))


def patch(model: Model, *, constant_weights: bool = False) -> Model:
    """Makes the model's linear layers and gated MLPs use hone wherever it is the faster.

    It changes the model in place, and returns it. `constant_weights` promises that no kernel that
    may still be running writes a weight, and selects the choices tuned with `--constant b`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"patch takes a torch.nn.Module, not a {type(model).__name__}")
    modules = list(model.modules())
    for module in modules:
        if type(module) is nn.Linear:
            module.__class__ = Linear
        elif not isinstance(module, GatedMlp) and (gating := gating_of(module)):
            own: Any = type(module)
            module.__class__ = _gated_class(own)
            module.register_load_state_dict_post_hook(GatedMlp.join_weights)
            vars(module)["gating"] = gating
    for module in modules:
        if isinstance(module, Linear | GatedMlp):
            module.constant_weight = constant_weights
        if isinstance(module, GatedMlp):
            module.join_weights()
    return model
