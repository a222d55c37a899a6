"""The layer that holds a packed weight."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from hone._packing.weight import PackedWeight, pack
from hone.torch import _quantised
from hone.torch._calls import Layer


def lowered_zeros(qzeros: Tensor, bits: int) -> Tensor:
    """As the first version of GPTQ stores them, from those of a layer that GPTQModel has loaded."""
    return qzeros - (0x11111111 if bits == 4 else 0x01010101)


def _copy_like(tensor: Tensor, old: Tensor) -> Tensor:
    return tensor.to(tensor.device if old.is_meta else old.device, old.dtype, copy=True)


class PackedLinear(nn.Module):
    """Its state dict has the tensors of the checkpoint, which are made when they are asked for."""

    # A state dict records this, which tells it from one that the replaced layer made.
    _version = 2

    def __init__(
        self,
        format: str,
        settings: Mapping[str, Any],
        tensors: Mapping[str, Tensor],
        bias: Tensor | None,
        quantise: str,
    ) -> None:
        """`settings` are for `pack`, and `quantise` is for `matmul`."""
        super().__init__()
        self._format, self._settings, self._quantise = format, dict(settings), quantise
        self._checkpoint_names = tuple(tensors)
        self._hone: Layer | None = None
        self.as_saved: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict
        is_parameter = bias is None or isinstance(bias, nn.Parameter)
        (self.register_parameter if is_parameter else self.register_buffer)("bias", bias)
        self._hold(tensors)
        self.in_features, self.out_features = self._weight().shape

    def forward(self, input: Tensor) -> Tensor:
        weight, input = self._weight(), _quantised.input_for(input)
        input, own = weight._in_order(input), weight._operands(input.dtype, self._quantise)
        output = _quantised.run(self, input, own, self.bias, has_own_path=False)
        return _quantised.by_dequantising(input, own, self.bias) if output is None else output

    def extra_repr(self) -> str:
        return f"{self._weight()}, bias={self.bias is not None}"

    def _weight(self) -> PackedWeight:
        return PackedWeight(self._description, {name: self._buffers[name] for name in self._names})

    def _hold(self, tensors: Mapping[str, Tensor]) -> None:
        weight = pack(self._format, **self._settings, **tensors)
        for name in getattr(self, "_names", ()):
            delattr(self, name)
        self._description, self._names = weight._description, tuple(weight._tensors)
        for name, each in weight._tensors.items():
            self.register_buffer(name, each, persistent=False)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """The weight follows the model to a device, but to no other type."""
        own = {id(self._buffers[name]) for name in self._names}

        def apply(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            is_converted = id(tensor) in own and result.dtype != tensor.dtype
            return tensor.to(result.device) if is_converted else result

        return super()._apply(apply, recurse)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        tensors = self._weight().unpack()
        saved = self.as_saved({name: tensors[name] for name in self._checkpoint_names})
        destination.update({prefix + name: each for name, each in saved.items()})
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(self, state: Any, prefix: str, *others: Any) -> None:
        metadata, _, missing, _, errors = others
        names = self._checkpoint_names
        given = {name: state[prefix + name] for name in names if prefix + name in state}
        missing += (prefix + name for name in names if name not in given)
        if self._format == "gptq" and "qzeros" in given and metadata.get("version") == 1:
            given["qzeros"] = lowered_zeros(given["qzeros"], self._settings["bits"])
        if given:
            tensors = self._weight().unpack()
            if wrong := [x for x in given if given[x].shape != tensors[x].shape]:
                errors.append(f"size mismatch for {prefix}{wrong[0]}")
            else:
                self._load(tensors | {x: _copy_like(y, tensors[x]) for x, y in given.items()})
        rest = {key: each for key, each in state.items() if key.removeprefix(prefix) not in given}
        super()._load_from_state_dict(rest, prefix, *others)

    def _load(self, tensors: Mapping[str, Tensor]) -> None:
        """Into the memory that it has, which a CUDA graph may know, as far as that fits."""
        before = self._weight()._tensors
        self._hold(tensors)
        with torch.no_grad():
            for name in before.keys() & self._names:
                old, new = before[name], self._buffers[name]
                if (old.shape, old.dtype, old.device) == (new.shape, new.dtype, new.device):
                    self._buffers[name] = old.copy_(new)
