"""Writes a region's outputs in the epilogue language."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import torch

from hone.torch._fusion.graph import Size, UnfusableError, value
from hone.torch._fusion.operands import Operand
from hone.torch._fusion.outputs import Output, Outputs
from hone.torch._fusion.pointwise import FLOATS
from hone.torch._fusion.region import Region
from hone.torch._fusion.rounding import from_stored_values
from hone.torch._fusion.term import Term, walk

_TYPE_NAMES = FLOATS | {torch.bool: "s8"}
_INFIX = {"+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!="}
_PARTNER_DISTANCES = {2**power for power in range(8)}
# The language's limits, less room for the scales of an FP8 product.
_MAX_TENSORS = 14
_MAX_TOKENS = 1024
_MAX_INLINE_CHARACTERS = 60
# With these names, the texts are presets, which cuBLASLt has as well.
_PRESETS = {"D = acc + x0[n]": "bias", "D = acc + x0[m,n]": "C"}


@dataclass(frozen=True)
class Input:
    name: str
    operand: Operand
    thinning: int  # Its tensor has only every so many of the operand's columns.


@dataclass(frozen=True)
class Epilogue:
    text: str
    inputs: list[Input]
    outputs: dict[str, Output]
    # Reductions of blocks that only the epilogue reads, with the number of their blocks.
    scratch: dict[str, int]


class _Writer:
    def __init__(self, region: Region, outputs: Outputs) -> None:
        self._region, self._pairing = region, outputs.pairing
        tensors = from_stored_values(region, outputs.tensors)
        self._outputs = {f"y{i}" if i else "D": x for i, x in enumerate(tensors)}
        self._inputs: dict[Operand, Input] = {}
        self._scratch: dict[str, int] = {}
        self._declarations: list[str] = []
        self._statements: list[str] = []
        self._texts: dict[Term, str] = {}

    def write(self) -> Epilogue:
        roots = [output.term for output in self._outputs.values()]
        terms = walk(*roots)
        uses = Counter([*roots, *(each for term in terms for each in term.inputs)])
        for term in terms:
            text = self._expression(term)
            is_needed_again = uses[term] > 1 and term.inputs and term.op != "block"
            if is_needed_again or len(text) > _MAX_INLINE_CHARACTERS:
                text = self._temporary(text)
            self._texts[term] = text
        for name, output in self._outputs.items():
            if output.term.op == "block" and self._texts[output.term].startswith(name + "["):
                continue
            text = self._bare(output.term)
            indices = "" if name == "D" else f"[{','.join(output.axes.removeprefix('b'))}]"
            stated = "" if name == "D" else f": {_TYPE_NAMES[output.dtype]}"
            value = f"{output.reducer}({text})" if output.reducer else text
            self._statements.append(f"{name}{indices}{stated} = {value}")

        text = "; ".join(self._declarations + self._statements)
        inputs = list(self._inputs.values())
        if len(inputs) + len(self._outputs) + len(self._scratch) > _MAX_TENSORS:
            raise UnfusableError("the epilogue would have too many tensors")
        if len(re.findall(r"[\w.]+|\S", text)) > _MAX_TOKENS:
            raise UnfusableError("the epilogue would be too long")
        if preset := _PRESETS.get(text):
            text, inputs = text.replace("x0", preset), [Input(preset, inputs[0].operand, 1)]
        return Epilogue("" if text == "D = acc" else text, inputs, self._outputs, self._scratch)

    def _temporary(self, text: str, stated: str = "") -> str:
        name = f"t{len(self._statements)}"
        self._statements.append(f"{name}{stated} = {text}")
        return name

    def _bare(self, term: Term) -> str:
        text = self._texts[term]
        return text[1:-1] if text.startswith("(") else text

    def _expression(self, term: Term) -> str:
        """It is in parentheses, unless it is a name, a number or a call."""
        op, texts = term.op, [self._texts[each] for each in term.inputs]
        if op == "number":
            is_whole = math.isfinite(term.data) and abs(term.data) < 1e9 and term.data % 1 == 0
            text = f"{term.data:.0f}" if is_whole else repr(term.data)
            return f"({text})" if text.startswith("-") else text
        if op == "column":
            return "n"
        if op == "is_lower":
            distance = self._region.distance
            return "1" if self._pairing else f"(n % {2 * distance} < {distance})"
        if op == "acc":
            if self._pairing:
                return f"acc.{self._pairing[term.data]}"
            return f"acc[n^{self._distance()}]" if term.data else "acc"
        if op == "read":
            return self._read(*term.data)
        if op == "round":
            return self._temporary(self._bare(term.inputs[0]), f": {term.data}")
        if op == "block":
            return self._block(term)
        if op == "neg":
            return f"(-{texts[0]})"
        if op in _INFIX:
            return f"({texts[0]} {op} {texts[1]})"
        return f"{op}({', '.join(map(self._bare, term.inputs))})"

    def _distance(self) -> int:
        if self._region.distance not in _PARTNER_DISTANCES:
            raise UnfusableError(f"partners lie {self._region.distance} columns apart")
        return self._region.distance

    def _block(self, term: Term) -> str:
        reducer, width = term.data
        names = [name for name, output in self._outputs.items() if output.term is term]
        if len(names) > 1:
            raise UnfusableError("two of its results are the same reduction")
        if names:
            name, dtype = names[0], self._outputs[names[0]].dtype
        else:
            name = f"s{len(self._scratch)}"
            dtype = torch.promote_types(self._outputs["D"].dtype, torch.float32)
            self._scratch[name] = -(-self._region.sizes["n"] // width)
        tensor = f"{name}[m,n/{width}]"
        stated = _TYPE_NAMES[dtype]
        self._statements.append(f"{tensor}: {stated} = {reducer}({self._bare(term.inputs[0])})")
        return tensor

    def _read(self, operand: Operand, at_partner: bool) -> str:
        part, column, own_column, thinning = "", "", "", 1
        if "n" in operand.axes:
            part, modulus, thinning = self._columns(operand, at_partner)
            own_column = "n" if modulus is None else f"n%{modulus}"
            column = own_column
            if at_partner and not self._pairing:
                if "m" in operand.axes:
                    raise UnfusableError("it reads a matrix at a column's partner")
                column = own_column.replace("n", f"n^{self._distance()}")
        rows = [axis for axis in operand.axes if axis != "n"]
        rows = ["m"] if operand.axes == "bmn" else rows
        if operand.block:
            own_column = column = f"k/{operand.block}"

        if operand not in self._inputs:
            name = f"x{len(self._inputs)}"
            self._inputs[operand] = Input(name, operand, thinning)
            dtype = value(operand.node).dtype
            is_usual = operand.axes.removeprefix("b") and dtype == self._outputs["D"].dtype
            if not (operand.block or (is_usual and dtype != torch.bool)):
                indices = ",".join(filter(None, (*rows, own_column)))
                self._declarations.append(f"{name}[{indices}]: {_TYPE_NAMES[dtype]}")
        text = f"{self._inputs[operand].name}{part}[{','.join(filter(None, (*rows, column)))}]"
        return f"sum({text})" if operand.block else text

    def _columns(self, operand: Operand, at_partner: bool) -> tuple[str, Size | None, int]:
        """The part of a pair that it is read at, its modulus if any, and its thinning."""
        n, width = self._region.sizes["n"], operand.width
        if not self._pairing:
            return "", None if width == n else width, 1
        if operand.is_the_same_at(self._region.distance):
            thinning = 2 if self._pairing[0] == "even" else 1
            return "", None if width // thinning == n // 2 else width // thinning, thinning
        if width != n:
            raise UnfusableError("an operand's period does not fit the pairs of columns")
        return f".{self._pairing[at_partner]}", None, 1


def write_epilogue(region: Region, outputs: Outputs) -> Epilogue:
    return _Writer(region, outputs).write()
