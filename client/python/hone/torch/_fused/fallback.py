"""A spec's product and epilogue as PyTorch's ops, which run where hone has nothing faster.

An epilogue's text is also valid Python syntax, so `ast` parses it. Nothing of it is executed.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hone._packing.operands import Form, Operands
from hone.torch import _quantised
from hone.torch._fused.spec import Sizes, Spec

Function = Callable[..., Sequence[Tensor]]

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
_OF_QUANTISED = ("a_scale", "b_scale", "b_zero", "b_tensor_scale")
# A bias of another type is one that autocast converts.
_ADDS_ONE_TENSOR = re.compile(r"D = acc \+ C\[m,n]|(x0\[n]: f32; )?D = acc \+ \w+\[n]")


def _products(spec: Spec, named: dict[str, Tensor]) -> list[Tensor]:
    a, b = named["A"], named["B"]
    if spec.kind == "grouped":
        return [torch._grouped_mm(a, b, named["offsets"])]
    if spec.kind == "scaled":
        d = getattr(torch, spec.outputs[0].dtype)
        is_fast = spec.fields["numerics"] == "fast"
        dtype = d if d.is_floating_point else torch.bfloat16
        scales = named["a_scale"], named["b_scale"]
        return [torch._scaled_mm(a, b, *scales, out_dtype=dtype, use_fast_accum=is_fast)]
    if spec.kind == "quantised":
        form = Form(*(spec.fields[name] for name in Form._fields))
        scales_of = {name: named[name] for name in _OF_QUANTISED if name in named}
        return [_quantised.multiply(a, Operands(form, b, scales_of))]
    if spec.is_wide:
        # PyTorch has `out_dtype` only on a GPU.
        return [torch.bmm(a, b, torch.float32) if a.is_cuda else a.float() @ b.float()]
    return [a @ named[part.name] for part in spec.parts]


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


def is_one_op(spec: Spec) -> bool:
    """Whether PyTorch has one op for it, so that there is nothing to compile."""
    product_type = "float32" if spec.is_wide else spec.inputs[0].dtype
    keeps_type = spec.kind == "scaled" or product_type == spec.outputs[0].dtype
    text = spec.fields["epilogue"]
    is_addmm = spec.kind == "plain" and _ADDS_ONE_TENSOR.fullmatch(text) is not None
    return len(spec.parts) == 1 and keeps_type and (not text or is_addmm)


def function_of(spec: Spec) -> Function:
    """It takes the spec's inputs, and gives its outputs."""
    text = spec.fields["epilogue"] or "D = acc"
    # Python has no empty index.
    statements = ast.parse(text.replace("[]", "[all]")).body
    names = [each.name for each in spec.inputs]

    def whole(*tensors: Tensor) -> list[Tensor]:
        if len(tensors) == 3 and spec.kind == "plain":
            return [torch.addmm(tensors[2].to(tensors[0].dtype), *tensors[:2]).contiguous()]
        return [_products(spec, dict(zip(names, tensors, strict=True)))[0].contiguous()]

    def fused(*tensors: Tensor) -> list[Tensor]:
        named, sizes = dict(zip(names, tensors, strict=True)), spec.sizes_of(tensors)
        epilogue = _Epilogue(named, _products(spec, named), spec.outputs[0].extents(sizes)[-1])
        for statement in statements:
            epilogue.assign(statement)
        return [
            each.empty(sizes, tensors[0].device).copy_(epilogue.values[each.name])
            for each in spec.outputs
        ]

    return whole if is_one_op(spec) else fused


class Fallback:
    """Compiles a spec's function for as few sets of sizes as Inductor's guards allow."""

    def __init__(self, spec: Spec, device: torch.device) -> None:
        self._spec, self._device = spec, device
        self.uncompiled = function_of(spec)
        self._compiled: list[tuple[Callable[[Sizes], bool], Function]] = []

    def find(self, sizes: Sizes) -> Function | None:
        if is_one_op(self._spec):
            return self.uncompiled
        return next((function for serves, function in self._compiled if serves(sizes)), None)

    def compile(self, sizes: Sizes) -> Function:
        """It needs a thread with PyTorch's default state, and does not use the device."""
        if found := self.find(sizes):
            return found
        from torch._dynamo.source import LocalSource
        from torch._inductor.compile_fx import compile_fx
        from torch._subclasses import FakeTensorMode
        from torch.fx.experimental.proxy_tensor import make_fx
        from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

        shapes = ShapeEnv()
        symbols = {}
        for letter, size in sizes.items():
            symbol = shapes.create_symbol(size, LocalSource(letter), DimDynamic.DYNAMIC)
            symbols[letter] = shapes.create_symintnode(
                symbol, hint=size, source=LocalSource(letter)
            )
        mode = FakeTensorMode(shape_env=shapes)
        with mode:
            fakes = [each.empty(symbols, self._device) for each in self._spec.inputs]
        module = make_fx(self.uncompiled, tracing_mode="symbolic")(*fakes)
        patches = {"post_grad_custom_post_pass": None, "triton.cudagraphs": False}
        if symbols:  # A cached graph keeps the guards only of sizes that are inputs of their own.
            patches |= {"fx_graph_cache": False, "fx_graph_remote_cache": False}
        with torch._guards.tracing(torch._guards.TracingContext(mode)):
            function: Function = compile_fx(module, fakes, config_patches=patches)
        guards = shapes.produce_guards_expression(list(symbols.values()), ignore_static=False)

        def serves(others: Sizes) -> bool:
            numbers = [others[letter] for letter in symbols]
            return guards is None or bool(shapes.evaluate_guards_expression(guards, numbers))

        self._compiled.append((serves, function))
        return function
