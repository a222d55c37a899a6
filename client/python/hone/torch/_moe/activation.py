"""Turns an activation's Python code into an epilogue, by calling it on a stand-in for the product.

It is plain Python, so `torch.compile` follows it, and guards each number that it reads.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional


class UnknownOpError(Exception):
    """The code does what an epilogue cannot."""


def _text(value: Any) -> str:
    if isinstance(value, _Value):
        return value.text
    if not isinstance(value, int | float):
        raise UnknownOpError(f"it reads a {type(value).__name__}")
    return f"({float(value)})"


def _call(name: str, *inputs: Any) -> "_Value":
    return _Value(f"{name}({', '.join([_text(each) for each in inputs])})")


def _operation(a: Any, sign: str, b: Any) -> "_Value":
    return _Value(f"({_text(a)} {sign} {_text(b)})")


class _Value:
    """One number for each column. Its arithmetic is in f32, so it passes over casts."""

    dtype = torch.float32

    def __init__(self, text: str) -> None:
        self.text = text

    def __add__(self, other: Any) -> "_Value":
        return _operation(self, "+", other)

    def __radd__(self, other: Any) -> "_Value":
        return _operation(other, "+", self)

    def __sub__(self, other: Any) -> "_Value":
        return _operation(self, "-", other)

    def __mul__(self, other: Any) -> "_Value":
        return _operation(self, "*", other)

    def __rmul__(self, other: Any) -> "_Value":
        return _operation(other, "*", self)

    def __truediv__(self, other: Any) -> "_Value":
        return _operation(self, "/", other)

    def clamp(self, min: Any = None, max: Any = None) -> "_Value":
        value = self if min is None else _call("maximum", self, min)
        return value if max is None else _call("minimum", value, max)

    def float(self) -> "_Value":
        return self

    def to(self, dtype: Any) -> "_Value":
        if dtype is not self.dtype:
            raise UnknownOpError(f"it converts to {dtype}")
        return self

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> "_Value":
        kwargs = kwargs or {}
        if function in _FUNCTIONS and not kwargs.get("inplace"):
            return _call(_FUNCTIONS[function], *args)
        if function is functional.gelu:
            return _call("gelu_tanh" if kwargs.get("approximate") == "tanh" else "gelu", *args)
        if function is torch.square:
            return _operation(args[0], "*", args[0])
        if function is torch.clamp:
            return _Value.clamp(*args, **kwargs)
        raise UnknownOpError(f"it calls {function.__name__}")


_FUNCTIONS = {
    functional.silu: "silu",
    functional.relu: "relu",
    torch.relu: "relu",
    torch.sigmoid: "sigmoid",
    torch.tanh: "tanh",
}


class _Product(_Value):
    def __init__(self, has_bias: bool) -> None:
        self._has_bias = has_bias
        self.text = self._part("").text

    def _part(self, part: str) -> _Value:
        return _Value(f"(acc{part} + bias{part}[b,n])" if self._has_bias else f"acc{part}")

    def chunk(self, chunks: int, dim: int = 0) -> tuple[_Value, _Value]:
        if chunks != 2 or dim != -1:
            raise UnknownOpError("it cuts the product into other parts than halves")
        return self._part(".lo"), self._part(".hi")

    def __getitem__(self, index: Any) -> _Value:
        is_of_columns = isinstance(index, tuple) and len(index) == 2 and index[0] is Ellipsis
        columns = index[1] if is_of_columns else None
        if not isinstance(columns, slice) or (
            columns.start or 0,
            columns.stop,
            columns.step,
        ) not in ((0, None, 2), (1, None, 2)):
            raise UnknownOpError("it takes other columns than alternate ones")
        return self._part(".odd" if columns.start else ".even")


def epilogue_of(activation: Callable[[Any], Any], has_bias: bool) -> str:
    """With a bias, it first adds the tensor `bias`, which has a row for each expert."""
    try:
        return f"D = {_text(activation(_Product(has_bias)))}"
    except (AttributeError, TypeError) as error:
        raise UnknownOpError("it uses an op that hone does not know") from error
