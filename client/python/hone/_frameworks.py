"""What DLPack leaves to each library: new arrays, the current stream, and autograd."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

TYPE_NAMES = {
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "s8": "int8",
    "s32": "int32",
}
# DLPack's codes for them. PyTorch's own export has none before 2.9.
_FLOAT8_CODES = {"float8_e4m3fn": 10, "float8_e5m2": 12, "float8_e8m0fnu": 14}
_DEFAULT_STREAM = 1  # In DLPack and in CUDA alike.
_DLPACK_GPUS = (2, 13)  # CUDA's plain and managed memory.


class Export(NamedTuple):
    capsule: object
    type_code: int | None = None  # DLPack's, if the capsule has its bytes as another type.
    is_unordered: bool = False  # Its library's later work does not follow the call's stream.


class Framework:
    """Any other library. Its GPU arrays are multiplied on the default stream."""

    allocates = False  # Whether `empty` gives GPU memory that follows the current stream.

    def export(self, array: Any) -> object:
        """A DLPack capsule, something that gives one at once, or an `Export`.

        The array may be any library's. It is ready for work on this one's stream.
        """
        own = framework_of(type(array))
        kind, device = getattr(array, "__dlpack_device__", lambda: (None, 0))()
        if kind not in _DLPACK_GPUS:
            return own.lend(array, None)
        exported = own.lend(array, self.stream(device))
        if not isinstance(exported, Export):
            exported = Export(exported)
        return exported._replace(is_unordered=True)

    def lend(self, array: Any, stream: int | None) -> object:
        """One of this library's arrays, for another's stream if it is on a GPU."""
        return array if stream is None else array.__dlpack__(stream=stream)

    def wrote(self, array: Any) -> None:
        """Tells the array's library, whichever it is, that the array has been written."""
        framework_of(type(array)).note_write(array)

    def note_write(self, array: Any) -> None:
        pass

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        raise TypeError(f"hone cannot make a {type(like).__name__}; pass one as out")

    def zeros(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        array = self.empty(like, shape, dtype)
        array.fill(0)
        return array

    def stream(self, device: int) -> int:
        return _DEFAULT_STREAM


class NumPy(Framework):
    def __init__(self, numpy: Any) -> None:
        self._numpy = numpy

    def export(self, array: Any) -> object:
        return array if type(array) is self._numpy.ndarray else super().export(array)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        if TYPE_NAMES[dtype] not in self._numpy.sctypeDict:
            raise TypeError(f"NumPy has no {dtype}; pass an out of another type")
        return self._numpy.empty(shape, TYPE_NAMES[dtype])


class CuPy(Framework):
    allocates = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def export(self, array: Any) -> object:
        if not isinstance(array, self._cupy.ndarray):
            return super().export(array)
        return self.lend(array, self.stream(array.device.id))

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        with like.device:
            return self._cupy.empty(shape, TYPE_NAMES[dtype])

    def zeros(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        with like.device:
            return self._cupy.zeros(shape, TYPE_NAMES[dtype])

    def stream(self, device: int) -> int:
        return self._cupy.cuda.get_current_stream(device).ptr or _DEFAULT_STREAM


class PyTorch(Framework):
    allocates = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._types = {name: getattr(torch, its) for name, its in TYPE_NAMES.items()}
        self._float8_codes = {
            getattr(torch, name): code
            for name, code in _FLOAT8_CODES.items()
            if hasattr(torch, name)
        }

    def export(self, array: Any) -> object:
        if not isinstance(array, self._torch.Tensor):
            return super().export(array)
        # A lazy negation is a flag that DLPack would drop.
        if array.is_neg():
            raise ValueError("a tensor is lazily negated; call its resolve_neg()")
        code = self._float8_codes.get(array.dtype)
        if code is None:
            return self._to_dlpack(array)
        return Export(self._to_dlpack(array.view(self._torch.uint8)), code)

    def lend(self, array: Any, stream: int | None) -> object:
        if stream is not None:
            self._torch.cuda.current_stream(array.device).synchronize()
        return self.export(array)

    def note_write(self, array: Any) -> None:
        self._torch.autograd.graph.increment_version(array)

    def empty(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        return like.new_empty(shape, dtype=self._types[dtype])

    def zeros(self, like: Any, shape: Sequence[int], dtype: str) -> Any:
        return like.new_zeros(shape, dtype=self._types[dtype])

    def stream(self, device: int) -> int:
        # The public current_stream() takes as long as a launch.
        stream: int = self._torch._C._cuda_getCurrentRawStream(device)
        return stream or _DEFAULT_STREAM


def is_being_compiled() -> bool:
    """Whether `torch.compile` is tracing the caller."""
    return "torch" in sys.modules and bool(sys.modules["torch"].compiler.is_dynamo_compiling())


def check_autograd(arrays: dict[str, Any]) -> None:
    """Raises if autograd or a tracer follows one of them, since the result would cut its graph."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if torch._C._get_tracing_state():
        raise ValueError("torch.jit.trace cannot record matmul; use hone.torch.linear")
    backward = torch.is_grad_enabled()
    forward = torch.autograd.forward_ad._current_level >= 0  # It has no public form.
    if not (backward or forward):
        return
    for name, array in arrays.items():
        if isinstance(array, torch.Tensor) and (
            (backward and array.requires_grad)
            or (forward and torch.autograd.forward_ad.unpack_dual(array).tangent is not None)
        ):
            raise ValueError(
                f"{name} needs a gradient, and matmul records none; detach it, call under "
                "torch.no_grad(), or use hone.torch.linear"
            )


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
