"""Makes terms, of which equal ones are one object."""

import functools
import math
from collections.abc import Hashable
from typing import Any

from hone.torch._fusion import activations
from hone.torch._fusion.graph import UnfusableError
from hone.torch._fusion.term import Term, is_number

_MAX_F32 = 3.4028235e38
_MAX_POWER = 8


class Terms:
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
                if is_number(other, 1):
                    return x
                if other.op == "sigmoid" and other.inputs == (x,):
                    return self("silu", x)
            if gelu := activations.gelu(term):
                return self(*gelu)
        elif op == "+" and (gradient := activations.gelu_gradient(term)):
            name, x, factor = gradient
            return self("*", factor or self.number(1), self(name, x))
        elif op == "/" and (logit := activations.logit(inputs[1])):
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
