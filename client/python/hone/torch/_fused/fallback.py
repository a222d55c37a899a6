"""A spec's product and epilogue as PyTorch's ops, which run where hone has nothing faster."""

import functools
import re
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from hone._packing.operands import Operands
from hone.torch import _evaluation, _quantised
from hone.torch._fused.spec import Sizes, Spec

Function = Callable[..., Sequence[Tensor]]

_ALIGNED_ELEMENTS = 8
_OF_QUANTISED = ("a_scale", "b_scale", "b_zero", "b_tensor_scale")
# A bias of another type is one that autocast converts.
_ADDS_ONE_TENSOR = re.compile(r"D = acc \+ C\[m,n]|(x0\[n]: f32; )?D = acc \+ \w+\[n]")
_ADDS_BIAS = re.compile(r"D = acc \+ (\w+)\[n]")


def _weight_of(spec: Spec, named: dict[str, Tensor]) -> Operands:
    scales = {name: named[name] for name in _OF_QUANTISED if name in named}
    return Operands(spec.form, named["B"], scales)


def _quantised_bias(spec: Spec) -> str:
    """The input's name, if the spec is a quantised product plus a bias of A's type."""
    found = _ADDS_BIAS.fullmatch(spec.fields["epilogue"]) if spec.kind == "quantised" else None
    fitting = [x.name for x in spec.inputs if x.dtype == spec.inputs[0].dtype and len(x.shape) == 1]
    return found[1] if found and found[1] in fitting else ""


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
        return [_quantised.multiply(a, _weight_of(spec, named))]
    if spec.is_wide:
        # PyTorch has `out_dtype` only on a GPU.
        multiply = torch.bmm if spec.kind == "batched" else torch.mm
        parts = (named[part.name] for part in spec.parts)
        return [
            multiply(a, x, torch.float32) if a.is_cuda else a.float() @ x.float() for x in parts
        ]
    return [a @ named[part.name] for part in spec.parts]


def is_one_op(spec: Spec) -> bool:
    """Whether PyTorch has one op for it, so that there is nothing to compile."""
    product_type = "float32" if spec.is_wide else spec.inputs[0].dtype
    keeps_type = spec.kind == "scaled" or product_type == spec.outputs[0].dtype
    text = spec.fields["epilogue"]
    is_addmm = spec.kind == "plain" and _ADDS_ONE_TENSOR.fullmatch(text) is not None
    return (
        len(spec.parts) == 1
        and keeps_type
        and (not text or is_addmm or bool(_quantised_bias(spec)))
    )


def function_of(spec: Spec) -> Function:
    """It takes the spec's inputs, and gives its outputs."""
    statements = _evaluation.parse(spec.fields["epilogue"])
    names, bias = [each.name for each in spec.inputs], _quantised_bias(spec)

    def whole(*tensors: Tensor) -> list[Tensor]:
        if len(tensors) == 3 and spec.kind == "plain":
            return [torch.addmm(tensors[2].to(tensors[0].dtype), *tensors[:2]).contiguous()]
        named = dict(zip(names, tensors, strict=True))
        if bias:
            weight = _weight_of(spec, named)
            return [_quantised.multiply_and_add(named["A"], weight, named[bias]).contiguous()]
        return [_products(spec, named)[0].contiguous()]

    def fused(*tensors: Tensor) -> list[Tensor]:
        named, sizes = dict(zip(names, tensors, strict=True)), spec.sizes_of(tensors)
        width = spec.outputs[0].extents(sizes)[-1]
        values = _evaluation.evaluate(statements, named, _products(spec, named), width)
        return [
            each.empty(sizes, tensors[0].device).copy_(values[each.name]) for each in spec.outputs
        ]

    return whole if is_one_op(spec) else fused


class Fallback:
    """Compiles a spec's function for as few sets of sizes as Inductor's guards allow."""

    def __init__(self, spec: Spec, device: torch.device) -> None:
        self._spec, self._device = spec, device
        self.uncompiled = function_of(spec)
        # Each gives its function for some sizes, or None if its guards exclude them.
        self._compiled: list[Callable[[Sizes], Function | None]] = []

    def products(self, *tensors: Tensor) -> list[Tensor]:
        """With no epilogue, so there is nothing to compile."""
        names = (each.name for each in self._spec.inputs)
        return _products(self._spec, dict(zip(names, tensors, strict=True)))

    def is_slower_than_products(self, sizes: Sizes) -> bool:
        """Whether Inductor is sure to call `products` as they are, and then a kernel of its own."""
        from torch._inductor import config

        searches = config.max_autotune or config.max_autotune_gemm
        if searches or config.coordinate_descent_tuning or is_one_op(self._spec):
            return False
        # Inductor may pad a product whose lines are not aligned, and so speed it up.
        a, parts = self._spec.inputs[0], self._spec.parts
        m, k = a.extents(sizes)[-2:]
        lines = [m if a.column_major else k, k, *(each.extents(sizes)[-1] for each in parts)]
        return all(each % _ALIGNED_ELEMENTS == 0 for each in lines)

    def find(self, sizes: Sizes) -> Function | None:
        if is_one_op(self._spec):
            return self.uncompiled
        return next(filter(None, (bind(sizes) for bind in self._compiled)), None)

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
        # Inductor's cache keeps the guards only of sizes that are inputs of their own.
        dynamic = {x: size for x, size in symbols.items() if isinstance(size, torch.SymInt)}
        module = make_fx(
            lambda *inputs: self.uncompiled(*inputs[len(dynamic) :]), tracing_mode="symbolic"
        )(*dynamic.values(), *fakes)
        del module.shape_env  # It cannot be pickled, and the cache's key pickles the module.
        patches = {"post_grad_custom_post_pass": None, "triton.cudagraphs": False}
        with torch._guards.tracing(torch._guards.TracingContext(mode)):
            function = compile_fx(module, [*dynamic.values(), *fakes], config_patches=patches)
        guards = shapes.produce_guards_expression(list(symbols.values()), ignore_static=False)

        def with_sizes(others: Sizes) -> Function:
            return functools.partial(function, *(others[letter] for letter in dynamic))

        def bind(others: Sizes) -> Function | None:
            numbers = [others[letter] for letter in symbols]
            holds = guards is None or shapes.evaluate_guards_expression(guards, numbers)
            return with_sizes(others) if holds else None

        self._compiled.append(bind)
        return with_sizes(sizes)
