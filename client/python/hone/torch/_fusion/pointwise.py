"""PyTorch's pointwise ops as terms."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from hone.torch._fusion.graph import CAST, UnfusableError, aten, value
from hone.torch._fusion.term import Term
from hone.torch._fusion.terms import Terms

FLOATS = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32", torch.float64: "f64"}


def _each(packets: dict[Any, Any], *overloads: str) -> dict[Any, Any]:
    return {getattr(packet, name): to for packet, to in packets.items() for name in overloads}


_NAMES = "abs erf exp log maximum minimum neg relu rsqrt sigmoid sqrt tanh"
_FUNCTIONS = {getattr(aten, name).default: name for name in _NAMES.split()}
_PRODUCTS = _each({aten.mul: "*", aten.div: "/"}, "Tensor", "Scalar")
_SUMS = _each({aten.add: "+", aten.sub: "-"}, "Tensor", "Scalar")
_COMPARISONS = _each(
    {aten.lt: "<", aten.le: "<=", aten.gt: ">", aten.ge: ">=", aten.eq: "==", aten.ne: "!="},
    "Tensor",
    "Scalar",
)
_BOUNDS = {aten.clamp_min.default: "maximum", aten.clamp_max.default: "minimum"}
_DIRECT = _FUNCTIONS | _PRODUCTS | _BOUNDS | {aten.where.self: "where"}
_CONSTANTS = {aten.full.default: 1, aten.scalar_tensor.default: 0}  # Where their value is.
_OTHERS = {CAST, aten.pow.Tensor_Scalar, aten.reciprocal.default, aten.clamp.default}


def is_translatable(node: Node) -> bool:
    return any(node.target in each for each in (_DIRECT, _SUMS, _COMPARISONS, _OTHERS))


def constant_of(node: Node) -> float | None:
    """The value of all its elements, if it is a tensor of one number."""
    number = node.args[_CONSTANTS[node.target]] if node.target in _CONSTANTS else None
    if not isinstance(number, int | float):
        return None
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return float(torch.tensor(number, dtype=value(node).dtype, device="cpu"))


def translate(
    terms: Terms, node: Node, read: Callable[[Node], Term], product_type: torch.dtype
) -> Term:
    """`read` gives the terms of the node's tensors.

    As in Inductor's own kernels, values stay in f32 from node to node. Only a cast to a type that
    is narrower than the product's rounds, since that one is not there for storage's sake.
    """

    def term(argument: Any) -> Term:
        if isinstance(argument, int | float):
            return terms.number(argument)
        if not isinstance(argument, Node) or not isinstance(value(argument), torch.Tensor):
            raise UnfusableError("it takes a number that varies from call to call")
        return read(argument)

    target, dtype = node.target, value(node).dtype
    if target in _COMPARISONS:
        if not any(value(each).dtype in FLOATS for each in node.all_input_nodes):
            raise UnfusableError("it compares whole numbers")
        return terms(_COMPARISONS[target], *map(term, node.args))
    if dtype not in FLOATS or (dtype == torch.float64) != (product_type == torch.float64):
        raise UnfusableError(f"it gives {dtype}")
    if target in _DIRECT:
        return terms(_DIRECT[target], *map(term, node.args))
    x = term(node.args[0])
    if target in _SUMS:
        factor = node.args[2] if len(node.args) > 2 else node.kwargs.get("alpha", 1)
        return terms(_SUMS[target], x, terms("*", term(node.args[1]), term(factor)))
    if target is CAST:
        is_narrower = dtype.itemsize < min(product_type.itemsize, value(node.args[0]).itemsize)
        return terms("round", x, data=FLOATS[dtype]) if is_narrower else x
    if target is aten.clamp.default:
        bounds = dict(zip(("min", "max"), node.args[1:], strict=False)) | node.kwargs
        for name, op in (("min", "maximum"), ("max", "minimum")):
            x = x if bounds.get(name) is None else terms(op, x, term(bounds[name]))
        return x
    exponent = -1 if target is aten.reciprocal.default else node.args[1]
    if not isinstance(exponent, int | float):
        raise UnfusableError("its exponent varies from call to call")
    return terms.power(x, exponent)
