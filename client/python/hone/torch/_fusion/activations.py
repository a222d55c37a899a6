"""Finds the activations that PyTorch has spelled out, since hone has each in fewer instructions."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import suppress

from hone.torch._fusion.term import Term, is_number, walk

# What a GELU's `erf` or `tanh` takes, by the powers of its input.
_GELUS = {
    "erf": ("gelu", {1: math.sqrt(0.5)}),
    "tanh": ("gelu_tanh", {1: math.sqrt(2 / math.pi), 3: 0.044715 * math.sqrt(2 / math.pi)}),
}
_SMOOTH: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "exp": math.exp,
    "erf": math.erf,
    "tanh": math.tanh,
}
_POINTS = (-3.1, -1.7, -0.31, 0.13, 0.9, 1.9, 3.7, 11.3)


def _beside_one(term: Term) -> Term | None:
    """The `x` of `1 + x`."""
    others = [each for each in term.inputs if not is_number(each, 1)]
    return others[0] if term.op == "+" and len(others) == 1 else None


def logit(denominator: Term) -> Term | None:
    """The `x` of `1 + exp(-x)`."""
    power = _beside_one(denominator)
    if power is None or power.op != "exp" or power.inputs[0].op != "neg":
        return None
    return power.inputs[0].inputs[0]


def _factors(term: Term, depth: int = 2) -> Iterator[Term]:
    for each in term.inputs if term.op == "*" else ():
        yield from _factors(each, depth - 1) if each.op == "*" and depth > 1 else (each,)


def _polynomial(term: Term, x: Term, depth: int = 6) -> dict[int, float] | None:
    """Its coefficients by the powers of `x`, if it is a small polynomial of that."""
    if term is x or term.op == "number":
        return {1: 1.0} if term is x else {0: term.data}
    if term.op not in ("+", "*", "/") or depth == 0:
        return None
    left, right = (_polynomial(each, x, depth - 1) for each in term.inputs)
    if left is None or right is None:
        return None
    if term.op == "+":
        return {power: left.get(power, 0) + right.get(power, 0) for power in left | right}
    if term.op == "/":
        return (
            {p: c / right[0] for p, c in left.items()} if right.keys() == {0} and right[0] else None
        )
    product: dict[int, float] = {}
    for p, c in left.items():
        for q, d in right.items():
            product[p + q] = product.get(p + q, 0) + c * d
    return product


def _is_gelus_curve(curve: Term, x: Term) -> bool:
    found, wanted = _polynomial(curve.inputs[0], x) or {}, _GELUS[curve.op][1]
    return found.keys() == wanted.keys() and all(
        math.isclose(found[power], wanted[power], rel_tol=1e-7) for power in wanted
    )


def gelu(term: Term) -> tuple[str, Term] | None:
    """The function and the input of a term `0.5 * x * (1 + f(polynomial of x))`."""
    factors = list(_factors(term))
    others = [each for each in factors if not is_number(each, 0.5)]
    if len(factors) != 3 or len(others) != 2:
        return None
    for x, gate in (others, others[::-1]):
        curve = _beside_one(gate)
        if curve is not None and curve.op in _GELUS and _is_gelus_curve(curve, x):
            return _GELUS[curve.op][0], x
    return None


def _slope_of_gelu(name: str, x: float) -> float:
    """Of the GELU whose curve is the function of that name."""
    powers = _GELUS[name][1].items()
    inner = sum(factor * x**power for power, factor in powers)
    curve = _SMOOTH[name](inner)
    slope = 1 - curve**2 if name == "tanh" else 2 / math.sqrt(math.pi) * math.exp(-(inner**2))
    return (1 + curve + slope * sum(power * factor * x**power for power, factor in powers)) / 2


def gelu_gradient(term: Term) -> tuple[str, Term, Term | None] | None:
    """The function, the `x` and the factor if any, of a term `factor * dgelu(x)`.

    Autograd has many ways to spell that. A smooth function that has its values at several points is
    taken to be it.
    """
    terms = walk(term)
    curves = (each for each in terms if each.op in _GELUS)
    for curve, x in ((each, x) for each in curves for x in walk(each.inputs[0])):
        if not _is_gelus_curve(curve, x):
            continue
        of_x = {x}
        for each in terms:
            if of_x.intersection(each.inputs):
                of_x.add(each)
        steps = [each for each in terms if each in of_x and each is not x]
        others = {y for each in steps for y in each.inputs if y not in of_x}
        factors = [each for each in others if each.op != "number"]
        if len(factors) > 1 or not all(each.op in _SMOOTH for each in steps):
            continue
        for i, point in enumerate(_POINTS):
            factor = i + 0.7 if factors else 1
            values = {y: y.data if y.op == "number" else factor for y in others} | {x: point}
            with suppress(OverflowError):
                for each in steps:
                    values[each] = _SMOOTH[each.op](*(values[y] for y in each.inputs))
            wanted = factor * _slope_of_gelu(curve.op, point)
            if not math.isclose(values.get(term, math.nan), wanted, rel_tol=1e-6):
                break
        else:
            return "d" + _GELUS[curve.op][0], x, next(iter(factors), None)
    return None
