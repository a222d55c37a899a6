"""Gives the quantised layers of a loaded model hone's own order and kernels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from hone._packing.operands import A_TYPES, BLOCK
from hone.torch._layers import Model, patch
from hone.torch._packed_linear import PackedLinear, lowered_zeros

# GPTQModel's layers that hold a checkpoint's tensors as they were, at least until their first call.
_PLAIN_GPTQ = {"TorchLinear", "TritonV2Linear", "TorchAtenLinear", "TorchFusedLinear"}
_PLAIN_AWQ = {
    "AwqTorchLinear",
    "AwqGEMMLinear",
    "AwqGEMMTritonLinear",
    "TorchAtenAwqLinear",
    "TorchFusedAwqLinear",
}
_FP8_LAYERS = {"FP8Linear", "CompressedTensorsFP8Linear"}


class _Checkpoint(NamedTuple):
    format: str
    tensors: dict[str, Tensor]
    settings: dict[str, Any]
    quantise: str = ""


@dataclass(frozen=True)
class _AsConfigSays:
    """Gives a layer's tensors in the form that a compressed-tensors model's config claims.

    At a model's first call, that library widens the layers that it still has, and notes in the
    config that all are widened. A checkpoint with some that are not would load without them.
    """

    config: Any
    scheme: Any

    def __call__(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.config.quantization_status != "decompressed":
            return tensors
        from compressed_tensors.compressors import BaseCompressor

        compressor = BaseCompressor.get_value_from_registry(self.scheme.format)
        return dict(compressor.decompress(tensors, self.scheme))


def _compression_config(model: nn.Module) -> Any:
    """That of compressed-tensors, if `transformers` has loaded the model with one."""
    configs = (getattr(vars(x).get("config"), "quantization_config", None) for x in model.modules())
    return next(filter(None, (getattr(x, "quantization_config", None) for x in configs)), None)


def _keep_compressed(model: nn.Module) -> None:
    """Removes the hooks that would mark a config as widened, where they have nothing to widen."""
    for owner in (each for each in model.modules() if "ct_decompress_hook" in vars(each)):
        if all(getattr(x, "quantization_status", None) != "compressed" for x in owner.modules()):
            vars(owner).pop("ct_decompress_hook").remove()


def _tensors_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: each for name, each in module.state_dict().items() if name != "bias"}


def _of_gptqmodel(module: Any) -> _Checkpoint:
    kind = type(module).__name__
    if kind not in _PLAIN_GPTQ | _PLAIN_AWQ or getattr(module, "linear_mode", None) == "inference":
        raise ValueError(
            f"{kind} has put the weight in an order of its own. Load the model on the CPU, repack "
            "it before its first call, and then move it to the GPU"
        )
    if module.adapter or module.online_full_had or module.online_partial_had:
        raise ValueError("it has an adapter or a rotation")
    tensors, settings = _tensors_of(module), {"bits": module.bits, "group_size": module.group_size}
    if kind in _PLAIN_AWQ:
        return _Checkpoint("awq", tensors, settings)
    if module.qzero_format() == 1:
        return _Checkpoint("gptq_v2", tensors, settings)
    # It marks the zero points that it has raised by one at loading.
    tensors["qzeros"] = lowered_zeros(tensors["qzeros"], module.bits)
    return _Checkpoint("gptq", tensors, settings)


def _of_compressed_tensors(module: Any) -> _Checkpoint:
    scheme = module.quantization_scheme
    weights = scheme.weights
    if module.quantization_status != "compressed":
        raise ValueError("its weight has been widened. Repack a model before its first call")
    if scheme.output_activations:
        raise ValueError("its outputs are quantised")
    if weights.type == "float" and weights.num_bits not in (4, 8):
        raise ValueError(f"its weights are floats of {weights.num_bits} bits")
    if weights.block_structure and (weights.type, *weights.block_structure) != (
        "float",
        BLOCK,
        BLOCK,
    ):
        raise ValueError(f"its {weights.type} weights are in blocks of {weights.block_structure}")
    settings = {"bits": weights.num_bits, "group_size": weights.group_size}
    quantise = "" if scheme.input_activations else "off"
    return _Checkpoint("compressed-tensors", _tensors_of(module), settings, quantise)


def _checkpoint_of(module: Any) -> _Checkpoint | None:
    """None if it is no quantised linear layer. It raises if it is one that hone cannot take."""
    kind = type(module)
    if kind.__module__.startswith("gptqmodel.nn_modules.qlinear") and hasattr(module, "bits"):
        return _of_gptqmodel(module)
    if kind.__module__.startswith("transformers.") and kind.__name__ in _FP8_LAYERS:
        if (block := getattr(module, "block_size", None)) and tuple(block) != (BLOCK, BLOCK):
            raise ValueError(f"its weights are in blocks of {tuple(block)}")
        return _Checkpoint("fp8", _tensors_of(module), {}) if module.weight.itemsize == 1 else None
    if kind is nn.Linear and getattr(getattr(module, "quantization_scheme", None), "weights", None):
        return _of_compressed_tensors(module)
    return None


def _replacement(module: Any, checkpoint: _Checkpoint, dtype: torch.dtype | None) -> PackedLinear:
    if any(module.children()):
        raise ValueError("it holds other modules, such as a transform")
    settings = checkpoint.settings | {"dtype": dtype}
    new = PackedLinear(
        checkpoint.format, settings, checkpoint.tensors, module.bias, checkpoint.quantise
    )
    # The tables themselves, so that a hook's handle still removes it.
    for name, table in vars(module).items():
        if name.startswith(("_forward_", "_backward_", "_is_full_backward_", "_state_dict_")):
            setattr(new, name, table)
    if hook := getattr(module, "_hf_hook", None):
        from accelerate.hooks import add_hook_to_module

        add_hook_to_module(new, hook)
    new.train(module.training)
    return new


def _paths(model: nn.Module) -> Iterator[list[str]]:
    """Those of each module. Holding the modules themselves would keep their weights alive."""
    paths: dict[int, list[str]] = {}
    for path, module in model.named_modules(remove_duplicate=False):
        paths.setdefault(id(module), []).append(path)
    return iter(list(paths.values())[1:])


def repack(model: Model, *, constant_weights: bool = False) -> Model:
    """Replaces each quantised linear layer by one that runs hone's kernels, and patches the rest.

    It changes the model in place, one layer at a time, and returns it. The state dict still has the
    checkpoint's tensors. `constant_weights` is as for `patch`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model is a {type(model).__name__}, and not a torch.nn.Module")
    dtype = getattr(model, "dtype", None)
    config = _compression_config(model)
    left: dict[str, list[str]] = {}
    for paths in _paths(model):
        module = model.get_submodule(paths[0])
        try:
            if (checkpoint := _checkpoint_of(module)) is None:
                continue
            new = _replacement(module, checkpoint, dtype if dtype in A_TYPES else None)
        except ValueError as error:
            left.setdefault(str(error), []).append(paths[0])
            continue
        if config and checkpoint.format == "compressed-tensors":
            new.as_saved = _AsConfigSays(config, module.quantization_scheme)
        for path in paths:
            parent, _, name = path.rpartition(".")
            setattr(model.get_submodule(parent), name, new)
        for name in ("forward", "_old_forward"):  # These cycles would keep the old weight alive.
            vars(module).pop(name, None)
        del module, checkpoint

    reasons = "; ".join(
        f"{first}{f' and {len(others)} more' if others else ''}, since {why}"
        for why, (first, *others) in left.items()
    )
    if not any(isinstance(each, PackedLinear) for each in model.modules()):
        raise ValueError(
            f"hone cannot repack {reasons}"
            if left
            else f"{type(model).__name__} has no quantised "
            "linear layer of GPTQ, AWQ, compressed-tensors or FP8"
        )
    if left:
        warnings.warn(f"hone has not repacked {reasons}", RuntimeWarning, stacklevel=2)
    _keep_compressed(model)
    return patch(model, constant_weights=constant_weights)
