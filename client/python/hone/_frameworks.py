"""What DLPack leaves to each library: new arrays, and the current stream."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

_TYPE_NAMES = {
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "s8": "int8",
    "s32": "int32",
}
_DEFAULT_STREAM = 1  # In DLPack and in CUDA alike.
_DLPACK_CPU = 1


class Framework:
    """Any other library. Its GPU arrays are multiplied on the default stream."""

    allocates = False  # Whether `empty` gives GPU memory that follows the current stream.

    def export(self, array: Any) -> object:
        """A DLPack capsule, or something that gives one at once."""
        if not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] == _DLPACK_CPU:
            return array
        return array.__dlpack__(stream=self.stream(array.__dlpack_device__()[1]))

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> object:
        raise TypeError(f"hone cannot make a {type(like).__name__}; pass one as out")

    def stream(self, device: int) -> int:
        return _DEFAULT_STREAM


class NumPy(Framework):
    def __init__(self, numpy: Any) -> None:
        self._numpy = numpy

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> object:
        if _TYPE_NAMES[dtype] not in self._numpy.sctypeDict:
            raise TypeError(f"NumPy has no {dtype}; pass an out of another type")
        return self._numpy.empty(shape, _TYPE_NAMES[dtype])


class CuPy(Framework):
    allocates = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> object:
        with like.device:
            return self._cupy.empty(shape, _TYPE_NAMES[dtype])

    def stream(self, device: int) -> int:
        return self._cupy.cuda.get_current_stream(device).ptr or _DEFAULT_STREAM


class PyTorch(Framework):
    allocates = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._types = {name: getattr(torch, its) for name, its in _TYPE_NAMES.items()}

    def export(self, array: Any) -> object:
        if not isinstance(array, self._torch.Tensor):
            return super().export(array)
        # A lazy negation is a flag that DLPack would drop.
        if array.is_neg():
            raise ValueError("a tensor is lazily negated; call its resolve_neg()")
        return self._to_dlpack(array)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> object:
        return like.new_empty(shape, dtype=self._types[dtype])

    def stream(self, device: int) -> int:
        # The public current_stream() takes as long as a launch.
        stream: int = self._torch._C._cuda_getCurrentRawStream(device)
        return stream or _DEFAULT_STREAM


def _framework_of(array_type: type) -> Framework:
    for name, base, framework in [
        ("torch", "Tensor", PyTorch),
        ("cupy", "ndarray", CuPy),
        ("numpy", "ndarray", NumPy),
    ]:
        module = sys.modules.get(name)
        if module is not None and issubclass(array_type, getattr(module, base)):
            return framework(module)
    return Framework()


framework_of: Callable[[type], Framework] = functools.cache(_framework_of)
