"""An epilogue's arithmetic: what each element of a result is, as a function of its column."""

import functools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from hone.torch._fusion.graph import UnfusableError

_MAX_F32 = 3.4028235e38
_MAX_POWER = 8
# What a GELU's `erf` or `tanh` takes, by the powers of its input.
_GELUS = {
    "erf": ("gelu", {1: math.sqrt(0.5)}),
    "tanh": ("gelu_tanh", {1: math.sqrt(2 / math.pi), 3: 0.044715 * math.sqrt(2 / math.pi)}),
}


@dataclass(frozen=True, eq=False)
class Term:
    """`op` is an operator or a function of the epilogue language, or one of these:

    number    `data` is its value
    acc       the product; `data` says whether at the column's partner
    read      a tensor; `data` is an `Operand`, and whether at the column's partner
    column    the column's number
    is_lower  whether the column comes before its partner
    round     to the type `data`
    block     `data` is a reducer and a number of columns
    """

    op: str
    inputs: tuple["Term", ...] = ()
    data: Any = None


def walk(*roots: Term) -> list[Term]:
    """Each term once, after its inputs."""
    seen: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in seen:
            for each in term.inputs:
                visit(each)
            seen[term] = None

    for root in roots:
        visit(root)
    return list(seen)


def _is_number(term: Term, number: float) -> bool:
    return term.op == "number" and term.data == number


def _beside_one(term: Term) -> Term | None:
    """The `x` of `1 + x`."""
    others = [each for each in term.inputs if not _is_number(each, 1)]
    return others[0] if term.op == "+" and len(others) == 1 else None


def _logit(denominator: Term) -> Term | None:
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


def _gelu(term: Term) -> tuple[str, Term] | None:
    """The function and the input of a term `0.5 * x * (1 + f(polynomial of x))`."""
    factors = list(_factors(term))
    others = [each for each in factors if not _is_number(each, 0.5)]
    if len(factors) != 3 or len(others) != 2:
        return None
    for x, gate in (others, others[::-1]):
        curve = _beside_one(gate)
        if curve is None or curve.op not in _GELUS:
            continue
        name, wanted = _GELUS[curve.op]
        found = _polynomial(curve.inputs[0], x) or {}
        if found.keys() == wanted.keys() and all(
            math.isclose(found[power], wanted[power], rel_tol=1e-7) for power in wanted
        ):
            return name, x
    return None


class Terms:
    """Makes terms, of which equal ones are one object.

    PyTorch spells activations out. They are put together again here, since hone has each in fewer
    instructions.
    """

    def __init__(self) -> None:
        self._made: dict[Hashable, Term] = {}

    def __len__(self) -> int:
        return len(self._made)

    def leaf(self, op: str, data: Any = None) -> Term:
        return self(op, data=data)

    def number(self, number: float) -> Term:
        if math.isnan(number) or _MAX_F32 < abs(number) < math.inf:
            raise UnfusableError("a constant is no f32")
        # Zero's sign keeps it apart from the other zero, which is equal to it.
        key = float(number), math.copysign(1, number)
        return self._made.setdefault(key, Term("number", data=float(number)))

    def __call__(self, op: str, *inputs: Term, data: Any = None) -> Term:
        term = Term(op, inputs, data)
        if op == "*":
            for x, other in (inputs, inputs[::-1]):
                if _is_number(other, 1):
                    return x
                if other.op == "sigmoid" and other.inputs == (x,):
                    return self("silu", x)
            if gelu := _gelu(term):
                return self(*gelu)
        elif op == "/" and (logit := _logit(inputs[1])):
            return self("*", inputs[0], self("sigmoid", logit))
        return self._made.setdefault((op, inputs, data), term)

    def power(self, x: Term, exponent: float) -> Term:
        if exponent in (0.5, -0.5):
            return self("sqrt" if exponent > 0 else "rsqrt", x)
        if not 1 <= abs(exponent) <= _MAX_POWER or exponent != int(exponent):
            raise UnfusableError("its exponent is not a small whole number or a half")
        if exponent < 0:
            return self("/", self.number(1), self.power(x, -exponent))
        return x if exponent == 1 else self("*", self.power(x, exponent - 1), x)

    def select(self, condition: Term, first: Term, second: Term) -> Term:
        """`where`, but what both sides compute alike is computed once."""

        @functools.cache
        def merge(a: Term, b: Term) -> Term:
            if a is b:
                return a
            if (a.op, a.data) != (b.op, b.data) or not a.inputs or a.op == "block":
                return self("where", condition, a, b)
            return self(a.op, *map(merge, a.inputs, b.inputs), data=a.data)

        return merge(first, second)

    def at_partner(self, root: Term, distance: int) -> Term:
        """The same for the column that lies `distance` away, in the other half of their pair."""
        moved: dict[Term, Term] = {}

        def move(term: Term) -> Term:
            if term.op == "acc":
                return self.leaf("acc", not term.data)
            if term.op == "read":
                operand, is_partner = term.data
                if operand.is_the_same_at(distance):
                    return term
                return self.leaf("read", (operand, not is_partner))
            if term.op == "is_lower":
                return self("==", term, self.number(0))
            if term.op == "block" and term.data[1] % (2 * distance) != 0:
                raise UnfusableError("a column's partner lies in another block")
            if term.op in ("block", "number"):
                return term
            if term not in moved:
                moved[term] = self(term.op, *map(move, term.inputs), data=term.data)
            return moved[term]

        return move(root)
