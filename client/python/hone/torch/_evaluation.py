"""An epilogue as PyTorch's ops, for where no kernel of hone's runs it.

Its text is also valid Python syntax, so `ast` parses it. Nothing of it is executed.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "dgelu": lambda x: torch.ops.aten.gelu_backward(torch.ones_like(x), x),
    "dgelu_tanh": lambda x: torch.ops.aten.gelu_backward(torch.ones_like(x), x, approximate="tanh"),
    "silu": functional.silu,
    "where": lambda condition, a, b: torch.where(condition != 0, a, b),
}
_REDUCERS = {"sum": (torch.sum, 0), "max": (torch.amax, -math.inf), "min": (torch.amin, math.inf)}
_TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}


def parse(text: str) -> list[ast.stmt]:
    # Python has no empty index.
    return ast.parse((text or "D = acc").replace("[]", "[all]")).body


def evaluate(
    statements: Sequence[ast.stmt], named: dict[str, Tensor], products: list[Tensor], width: int
) -> dict[str, Tensor]:
    """Each assigned value, in f32 or wider. `products` are those with the parts of B."""
    epilogue = _Epilogue(named, products, width)
    for statement in statements:
        epilogue.assign(statement)
    return epilogue.values


class _Epilogue:
    def __init__(self, named: dict[str, Tensor], products: list[Tensor], width: int) -> None:
        self._named, self._products, self._width = named, products, width
        self._real = torch.promote_types(products[0].dtype, torch.float32)
        self.values: dict[str, Tensor] = {}

    def assign(self, statement: Any) -> None:
        (target,) = getattr(statement, "targets", None) or [statement.target]
        if statement.value is None:
            return
        if isinstance(target, ast.Name):
            result = self._evaluate(statement.value)
            if hasattr(statement, "annotation"):
                result = result.to(_TYPES[statement.annotation.id]).to(self._real)
            self.values[target.id] = result
            return
        indices = ast.unparse(target.slice).strip("()").replace(" ", "")
        if indices == "m,n":
            self.values[target.value.id] = self._evaluate(statement.value)
            return
        terms = self.full(self._evaluate(statement.value.args[0]))
        reduce, neutral = _REDUCERS[statement.value.func.id]
        axes = {"m": [-1], "n": [-2], "all": [-2, -1]}.get(indices, [-1])
        if "/" in indices:
            block = int(indices.partition("/")[2])
            terms = functional.pad(terms, (0, -self._width % block), value=neutral)
            terms = terms.unflatten(-1, (-1, block))
        self.values[target.value.id] = reduce(terms, axes)

    def full(self, tensor: Tensor) -> Tensor:
        return tensor.expand(*self._products[0].shape[:-1], self._width)

    def _evaluate(self, node: Any) -> Tensor:
        like = self._products[0]
        if isinstance(node, ast.Constant) or getattr(node, "id", "") == "inf":
            return like.new_full((), getattr(node, "value", math.inf), dtype=self._real)
        if isinstance(node, ast.Name) and node.id in self.values:
            return self.values[node.id]
        if isinstance(node, ast.Name) and node.id == "n":
            return torch.arange(self._width, device=like.device).to(self._real)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            return self._read(node)
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            if name == "sum":
                return self._named[ast.unparse(node.args[0]).partition("[")[0]].sum(-1, True)
            return (_FUNCTIONS.get(name) or getattr(torch, name))(*map(self._evaluate, node.args))
        # An operator, which lies among its operands.
        children = list(ast.iter_child_nodes(node))
        (op,) = (each for each in children if not isinstance(each, ast.expr))
        operands = (self._evaluate(each) for each in children if each is not op)
        return _OPERATORS[type(op)](*operands).to(self._real)

    def _read(self, node: Any) -> Tensor:
        """Such as `acc`, `acc.lo`, `bias.hi[n]`, `cos[m,n%128]` or `gain[n^64%128]`."""
        reference, _, indices = ast.unparse(node).replace(" ", "").rstrip("]").partition("[")
        name, _, part = reference.partition(".")
        are_halves = [each.shape[-1] for each in self._products] == [self._width] * 2
        if name == "acc" and part in ("lo", "hi") and are_halves:
            return self._products[part == "hi"].to(self._real)
        if name == "acc":
            tensor, indices = torch.cat(self._products, -1), "m," + (indices or "n")
        else:
            tensor = self.values[name] if name in self.values else self._named[name]
        tensor = tensor.to(self._real)
        column = next((each for each in indices.split(",") if each.startswith("n")), "")
        if not column:
            return tensor[..., None] if "m" in indices else tensor[..., None, None]
        tensor = tensor if "m" in indices else tensor[..., None, :]
        if "/" in column:
            return tensor.repeat_interleave(int(column.partition("/")[2]), -1)[..., : self._width]
        if part:
            halves = tensor.unflatten(-1, (2, -1) if part in ("lo", "hi") else (-1, 2))
            return halves.select(-2 if part in ("lo", "hi") else -1, int(part in ("hi", "odd")))
        if "%" in column:
            tensor = tensor.tile(-(-self._width // tensor.shape[-1]))[..., : self._width]
        if "^" in column:
            distance = int(column.partition("^")[2].partition("%")[0])
            tensor = tensor.unflatten(-1, (-1, 2, distance)).flip(-2).flatten(-3)
        return tensor
