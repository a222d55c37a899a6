"""An epilogue's arithmetic: what each element of a result is, as a function of its column."""

from dataclasses import dataclass
from typing import Any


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


def is_number(term: Term, number: float) -> bool:
    return term.op == "number" and term.data == number
