"""Loads and launches the config that won for a user's kernel."""

import operator
import os
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from hone import _core
from hone._frameworks import check_autograd, framework_of
from hone._types import Choice, Device

_FORMATS = {"bool": "?", "half": "e", "float": "f", "double": "d"}


class KernelOptions(NamedTuple):
    file: str
    sizes: dict[str, int]
    name: str
    cache: str
    objective: str
    device: Device


def bytes_of(value: Any, dtype: str) -> bytes:
    """A scalar as a kernel takes it. OverflowError or TypeError if its type cannot hold it."""
    if dtype in _FORMATS:
        return struct.pack("<" + _FORMATS[dtype], float(value))
    if dtype == "bfloat16":
        (bits,) = struct.unpack("<I", struct.pack("<f", float(value)))
        return struct.pack("<H", (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 & 0xFFFF)
    size = int(dtype.partition("int")[2]) // 8
    return operator.index(value).to_bytes(size, "little", signed=dtype.startswith("int"))


def _value_of(text: str) -> int | float | str:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


class TunedKernel:
    """Call it with the kernel's arguments, to enqueue it on the current stream.

    Arrays must have the types and sizes that it was tuned with, and integers the same values.
    """

    def __init__(self, options: KernelOptions) -> None:
        self._loaded = _core.LoadedKernel(options)
        self._arguments = self._loaded.arguments()
        self.name: str = self._loaded.name()
        self.choice = Choice(*self._loaded.choice())
        knobs = self.choice.config.partition(":")[2].split(",")
        pairs = (knob.split("=", 1) for knob in knobs if knob)
        self.config: dict[str, int | float | str] = {key: _value_of(text) for key, text in pairs}

    def __repr__(self) -> str:
        return f"TunedKernel({self.name}, {self.config}, {self.choice.time_us:.4g} us)"

    def __call__(self, *arguments: Any) -> None:
        if len(arguments) != len(self._arguments):
            raise TypeError(f"{self.name} takes {len(self._arguments)} arguments")
        values, arrays, written = list(arguments), {}, []
        for position, (name, dtype, is_scalar, is_written) in enumerate(self._arguments):
            value = arguments[position]
            if is_written:
                written.append(value)
            if not is_scalar:
                arrays[name] = value
                continue
            try:
                values[position] = bytes_of(value, dtype)
            except (OverflowError, TypeError) as error:
                raise ValueError(f"{name} must be a scalar of type {dtype}: {error}") from None
        check_autograd(arrays)
        framework = framework_of(type(next(iter(arrays.values()), None)))
        self._loaded.launch(framework, values)
        for array in written:
            framework.wrote(array)


def load_kernel(
    file: str | os.PathLike[str] = "",
    *,
    sizes: Mapping[str, int] | None = None,
    name: str = "",
    cache: str = "",
    objective: str = "",
    device: Device = None,
) -> TunedKernel:
    """The stored choice for a T1 file at these sizes, or for a `TunedKernel`'s name.

    It never tunes, and raises Error("NOT_FOUND") if there is no choice.
    """
    known = {key: operator.index(size) for key, size in (sizes or {}).items()}
    return TunedKernel(KernelOptions(os.fspath(file), known, name, cache, objective, device))
