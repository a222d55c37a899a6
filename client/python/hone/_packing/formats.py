"""What each format of checkpoint calls its tensors, and what they mean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hone._packing.layout import Layout
from hone._packing.operands import FP4_GROUPS

_AWQ_ORDER = (0, 4, 1, 5, 2, 6, 3, 7)
# They say how to quantise activations that hone may leave in 16 bits.
_OF_INPUTS = {"input_scale", "input_zero_point", "input_global_scale"}


@dataclass(frozen=True)
class Source:
    """The tensors of one weight, as its format reads them."""

    dtype: str  # hone's name for the values' type.
    batch: tuple[int, ...]
    n: int
    k: int
    values: Layout
    scales: Layout
    zeros: Layout | None = None
    group_size: int | None = None  # If the format fixes it.
    groups: Tensor | None = None  # That of each of the K inputs.
    tensor_scale: Tensor | None = None
    input_scale: Tensor | None = None


class Tensors:
    """Remembers which of them a format has asked for."""

    def __init__(self, format: str, tensors: Mapping[str, Tensor]) -> None:
        self._format, self._tensors = format, tensors
        self.unread = tensors.keys() - _OF_INPUTS

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            given = ", ".join(self._tensors) or "none"
            raise ValueError(f"{self._format} needs the tensor {name}; it was given {given}")
        self.unread.discard(name)
        return self._tensors[name]

    def get(self, *names: str) -> Tensor | None:
        return next((self[name] for name in names if name in self), None)

    def layout(self, name: str, **fields: Any) -> Layout:
        return Layout(name, self[name].dtype, tuple(self[name].shape), **fields)

    def sizes(self, name: str, axes: int = 2) -> tuple[Any, ...]:
        """Its batch, and then the sizes of its last axes."""
        shape = tuple(self[name].shape)
        if len(shape) - axes not in (0, 1) or 0 in shape:
            raise ValueError(
                f"{name} has the shape {shape}; it must be a matrix, or a batch of them"
            )
        return shape[:-axes], *shape[-axes:]


def _integer_type(bits: int) -> str:
    if bits not in (4, 8):
        raise ValueError(f"bits: hone has weights of 4 or 8 bits, and not of {bits!r}")
    return "u4" if bits == 4 else "s8"


def _gptq(tensors: Tensors, bits: int, addend: int = 0) -> Source:
    dtype, groups = _integer_type(bits), tensors.get("g_idx")
    batch, words, n = tensors.sizes("qweight")
    return Source(
        dtype,
        batch,
        n,
        words * 32 // bits if groups is None or not groups.numel() else groups.shape[-1],
        tensors.layout("qweight", n_is_last=True, bits=bits, packed_axis=-2),
        tensors.layout("scales", n_is_last=True),
        tensors.layout("qzeros", n_is_last=True, bits=bits, addend=addend),
        groups=groups,
    )


def _first_gptq(tensors: Tensors, bits: int) -> Source:
    """It stores each zero point less one."""
    return _gptq(tensors, bits, 0x11111111 if bits == 4 else 0x01010101)


def _awq(tensors: Tensors, bits: int) -> Source:
    if bits != 4:
        raise ValueError(f"bits: hone reads AWQ of 4 bits, and not of {bits!r}")
    batch, k, words = tensors.sizes("qweight")
    if tensors["qweight"].dtype != torch.int32 or tensors["scales"].shape[-1:] != (8 * words,):
        raise ValueError("qweight is not K by N/8 int32s; hone reads only AWQ's version gemm")
    values, zeros = (
        tensors.layout(name, n_is_last=True, bits=4, order=_AWQ_ORDER)
        for name in ("qweight", "qzeros")
    )
    return Source(
        "u4", batch, 8 * words, k, values, tensors.layout("scales", n_is_last=True), zeros
    )


def _fp4(tensors: Tensors, values: str, tensor_scale: Tensor | None) -> Source:
    batch, n, pairs = tensors.sizes(values)
    scales = tensors.layout("weight_scale")
    dtype = "nvfp4" if scales.dtype == torch.float8_e4m3fn else "mxfp4"
    if dtype == "mxfp4" and not str(scales.dtype).endswith(("uint8", "e8m0fnu")):
        raise ValueError(f"weight_scale is {scales.dtype}; FP4 has scales of e4m3, or of bytes")
    return Source(
        dtype,
        batch,
        n,
        2 * pairs,
        tensors.layout(values, bits=4),
        scales,
        group_size=FP4_GROUPS[dtype],
        tensor_scale=tensor_scale,
    )


def _bytes(tensors: Tensors, _: int = 8) -> Source:
    """FP8 or int8, which lie as they would in 16 bits."""
    batch, n, k = tensors.sizes("weight")
    values = tensors.layout("weight")
    if values.dtype not in (torch.float8_e4m3fn, torch.int8):
        raise ValueError(f"weight is {values.dtype}, and not float8_e4m3fn or int8")
    is_integer = values.dtype == torch.int8
    has_zeros = is_integer and "weight_zero_point" in tensors
    return Source(
        "s8" if is_integer else "e4m3",
        batch,
        n,
        k,
        values,
        tensors.layout("weight_scale_inv" if "weight_scale_inv" in tensors else "weight_scale"),
        tensors.layout("weight_zero_point") if has_zeros else None,
        groups=tensors.get("weight_g_idx"),
        input_scale=tensors.get("activation_scale", "input_scale"),
    )


def _compressed_tensors(tensors: Tensors, bits: int) -> Source:
    if "weight_packed" not in tensors:
        return _bytes(tensors)
    if tensors["weight_packed"].dtype == torch.uint8:
        divisor = tensors.get("weight_global_scale")
        return _fp4(tensors, "weight_packed", None if divisor is None else 1 / divisor.float())
    batch, n, _ = tensors.sizes("weight_packed")
    has_zeros = "weight_zero_point" in tensors
    return Source(
        _integer_type(bits),
        batch,
        n,
        int(tensors["weight_shape"].flatten()[-1]),
        tensors.layout("weight_packed", bits=bits),
        tensors.layout("weight_scale"),
        tensors.layout("weight_zero_point", bits=bits, packed_axis=-2) if has_zeros else None,
        groups=tensors.get("weight_g_idx"),
    )


def _modelopt(tensors: Tensors, _: int) -> Source:
    if tensors["weight"].dtype != torch.uint8:
        return _bytes(tensors)
    return _fp4(tensors, "weight", tensors["weight_scale_2"])


def _mxfp4(tensors: Tensors, _: int) -> Source:
    batch, n, blocks, _ = tensors.sizes("blocks", 3)
    values = tensors.layout("blocks", bits=4, block_bytes=16)
    if tensors["scales"].itemsize != 1:
        raise ValueError(f"scales is {tensors['scales'].dtype}; MXFP4 has a byte for each")
    return Source("mxfp4", batch, n, 32 * blocks, values, tensors.layout("scales"), group_size=32)


# Each takes the bits of an integer weight too.
FORMATS: dict[str, Callable[[Tensors, int], Source]] = {
    "gptq": _first_gptq,
    "gptq_v2": _gptq,
    "awq": _awq,
    "compressed-tensors": _compressed_tensors,
    "fp8": _bytes,
    "modelopt": _modelopt,
    "mxfp4": _mxfp4,
}
