"""A patched layer is one with one more attribute, which its class's `forward` reads.

So importing this module wraps that method of `nn.Linear`, once. Nothing less survives other tools.
They pass over a subclass, since they test `type(layer) is nn.Linear`. A `forward` on the instance
would be a reference cycle, and a shallow copy would run it with the original's weights.
"""

import functools
import importlib
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling
from torch.nn import functional as F  # noqa: N812 - TorchScript looks for PyTorch's name here.

from hone._client import declined_calls
from hone._packing.operands import BLOCK, of_fp8
from hone.torch import _quantised
from hone.torch._calls import Layer
from hone.torch._moe.modules import experts_modules
from hone.torch._ops import run
from hone.torch._packed_linear import PackedLinear

Model = TypeVar("Model", bound=nn.Module)

# Each is told of every uncompiled call of a layer, patched or not: its input, weight and bias.
# If one returns true, the call is PyTorch's.
watchers: list[Callable[[nn.Module, Tensor, Tensor, Tensor | None], bool]] = []

_LINEARS_FORWARD = nn.Linear.forward

# For each class whose `forward` is wrapped: its own, and whether its weight is K by N.
_wrapped: dict[Any, tuple[Callable[..., Tensor], bool]] = {}


def _linear_forward(self: nn.Linear, input: Tensor) -> Tensor:
    if self._hone is None and (is_dynamo_compiling() or not watchers):
        return _LINEARS_FORWARD(self, input)
    weight, bias = self.weight, self.bias  # A parametrization runs at each read.
    output = _run(self, input, weight, bias)
    return F.linear(input, weight, bias) if output is None else output


def _run(module: nn.Module, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor | None:
    if not is_dynamo_compiling() and watchers:
        answers = [watch(module, input, weight, bias) for watch in tuple(watchers)]
        if any(answers):
            return None
    layer = module._hone
    return None if layer is None else run(layer, input, weight, bias, module.training)


def _wrap(kind: Any, module: str, wrapper: Any, k_by_n: bool) -> None:
    theirs = kind.forward
    # Another library's replacement may do more than multiply, so hone cannot stand in for it.
    if kind in _wrapped or getattr(theirs, "__globals__", None) is not vars(sys.modules[module]):
        return
    # Tools that go by source must still find the class's own. TorchScript compiles that of the
    # wrapped function. Dynamo goes by a frame's file, and would compile each layer after a break.
    code = theirs.__code__
    wrapper.__code__ = wrapper.__code__.replace(
        co_name=code.co_name, co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )
    kind._hone = None  # A patched layer has a `Layer`.
    kind.forward = functools.update_wrapper(wrapper, theirs)
    _wrapped[kind] = theirs, k_by_n


def _wrap_conv1d() -> None:
    """That is the linear layer of GPT-2 and its kin, if `transformers` has been imported."""
    name = "transformers.pytorch_utils"
    if name not in sys.modules:
        return
    kind = sys.modules[name].Conv1D
    theirs = kind.forward

    def forward(self: nn.Module, x: Tensor) -> Tensor:
        if self._hone is None and (is_dynamo_compiling() or not watchers):
            return theirs(self, x)
        output = _run(self, x, self.weight, self.bias)
        return theirs(self, x) if output is None else output

    _wrap(kind, name, forward, k_by_n=True)


def _wrap_fp8(name: str, class_name: str, scales: str) -> None:
    """A layer of `transformers` with an FP8 weight, if its module has been imported."""
    kind = getattr(sys.modules.get(name), class_name, None)
    if kind is None:
        return
    theirs = kind.forward

    def forward(self: nn.Module, input: Tensor) -> Tensor:
        if self._hone is None and (is_dynamo_compiling() or not _quantised.watchers):
            return theirs(self, input)
        output = None
        block = getattr(self, "block_size", None) or (BLOCK, BLOCK)
        if self.weight.dtype == torch.float8_e4m3fn and tuple(block) == (BLOCK, BLOCK):
            static = getattr(self, "activation_scale", None)
            given = self.weight.detach(), getattr(self, scales).detach()
            weight = of_fp8(*given, None if static is None else static.detach(), quantises=True)
            output = _quantised.run(self, input, weight, self.bias, has_own_path=True)
        return theirs(self, input) if output is None else output

    _wrap(kind, name, forward, k_by_n=False)


_wrap(nn.Linear, "torch.nn.modules.linear", _linear_forward, k_by_n=False)


def shared_name(name: str, module: nn.Module) -> str:
    """Repeated blocks get one name, so that one compiled graph serves them all."""
    return re.sub(r"(?<![^.])\d+(?=\.)", "*", name) or type(module).__name__


def linear_layers(model: nn.Module, constant: bool) -> Iterator[tuple[str, nn.Module, Layer]]:
    """The layers that hone can stand in for, by name, each made to run the wrapped method."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model is a {type(model).__name__}, and not a torch.nn.Module")
    if nn.Linear not in _wrapped:
        message = "another library has replaced nn.Linear.forward, so hone leaves the layers alone"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return
    _wrap_conv1d()
    _wrap_fp8("transformers.integrations.finegrained_fp8", "FP8Linear", "weight_scale_inv")
    _wrap_fp8(
        "transformers.integrations.compressed_tensors", "CompressedTensorsFP8Linear", "weight_scale"
    )
    for name, module in model.named_modules():
        if isinstance(module, PackedLinear):
            yield name, module, (shared_name(name, module), False, bool(constant))
        for kind, (theirs, k_by_n) in _wrapped.items():
            if not isinstance(module, kind) or type(module).forward is not vars(kind)["forward"]:
                continue
            # A hook from before the wrapping, such as Accelerate's, holds the bare method.
            for key, value in list(vars(module).items()):
                if isinstance(value, MethodType) and value.__func__ is theirs:
                    vars(module)[key] = MethodType(type(module).forward, value.__self__)
            yield name, module, (shared_name(name, module), k_by_n, bool(constant))


def _patch_experts(model: nn.Module) -> bool:
    """Returns whether it has any."""
    found = list(experts_modules(model))
    for name, module in found:
        importlib.import_module("hone.transformers")
        # That one has reordered the weights for its own kernel.
        if module.config._experts_implementation != "deepgemm_megamoe":
            module.config._experts_implementation_internal = "hone"
            module._hone_name = shared_name(name, module)
    return bool(found)


def patch(model: Model, *, constant_weights: bool = False) -> Model:
    """Makes the model's linear layers use hone wherever it is the faster, and its experts always.

    It changes the model in place, and returns it. `constant_weights` promises that no kernel that
    may still be running writes a weight, and selects the choices tuned with `--constant b`.
    """
    layers = list(linear_layers(model, constant_weights))
    for _, module, layer in layers:
        module._hone = layer
    for name, module in model.named_modules():
        if isinstance(module, tuple(_wrapped)) and module._hone is None:
            reason = f"{type(module).__name__} has a forward of its own"
            declined_calls.setdefault((shared_name(name, module), reason), 0)
    if not _patch_experts(model) and not layers and nn.Linear in _wrapped:
        message = f"{type(model).__name__} has no nn.Linear or Conv1D that hone can stand in for"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return model
