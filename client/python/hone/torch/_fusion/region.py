"""Follows the result of some products through the nodes that an epilogue could compute.

Products that share their A count as one, with their columns side by side. Where two runs of columns
meet, as a gate does with its values and RoPE's halves do with each other, each column of one is the
partner of a column of the other.
"""

import math
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from torch.fx import Node

from hone.torch._fusion import placement, pointwise
from hone.torch._fusion.graph import (
    RESHAPES,
    SLICES,
    SPLITS,
    Editor,
    Size,
    UnfusableError,
    aten,
    descendants,
    identity,
    is_view,
    plain,
    shape,
    value,
)
from hone.torch._fusion.operands import Operand, operand_of
from hone.torch._fusion.placement import Dim, Dims
from hone.torch._fusion.products import Product
from hone.torch._fusion.term import Term
from hone.torch._fusion.terms import Terms

_REDUCERS = {
    aten.sum.dim_IntList: "sum",
    aten.sum.default: "sum",
    aten.mean.dim: "sum",
    aten.mean.default: "sum",
    aten.amax.default: "max",
    aten.amin.default: "min",
    aten.max.default: "max",
    aten.min.default: "min",
}
_BLOCK_WIDTHS = {2**power for power in range(1, 9)}
# Far more than any activation needs, and within the language's limits.
_MAX_TERMS = 200


@dataclass(frozen=True)
class Placed:
    """A node's elements, and where they lie in the product's result."""

    term: Term
    dims: Dims
    offset: int = 0  # The column of its first element.
    block: int = 0  # If not zero, it has one element for each block of so many columns.
    reducer: str = ""  # If set, `term` gives the terms of a reduction that nothing can read.


class Region:
    def __init__(
        self, editor: Editor, products: Sequence[Product], inlined: Collection[Node] = ()
    ) -> None:
        """The nodes in `inlined` are computed from their own inputs wherever they are read."""
        self.editor, self.products, self._inlined = editor, products, inlined
        self.terms = Terms()
        self.values: dict[Node, Placed] = {}  # In an order in which they can be computed.
        self.refusals: dict[Node, str] = {}
        self.distance = 0  # From a column to its partner.
        self._first = products[0].node
        self._follow = descendants(each.node for each in products)
        self.sizes = products[0].sizes | {"n": plain(sum(each.sizes["n"] for each in products))}
        offset = 0
        for each in products:
            axes = placement.AXES[-value(each.node).dim() :]
            dims = tuple(None if each.sizes[x] == 1 else Dim(x, 1, each.sizes[x]) for x in axes)
            self.values[each.node] = Placed(self.terms.leaf("acc", False), dims, offset)
            offset += each.sizes["n"]

    def grow(self, allowed: Collection[Node] | None = None, may_slice: bool = True) -> None:
        waiting = [user for node in self.values for user in self.users_of(node)]
        for node in waiting:  # It grows meanwhile.
            if node in self.values or node.op == "output" or node in self.refusals:
                continue
            if allowed is not None and node not in allowed:
                continue
            if any(x in self._follow and x not in self.values for x in self.inputs_of(node)):
                continue
            distance = self.distance
            try:
                if node.target in SLICES and not may_slice:
                    raise UnfusableError("its slices do not fit one epilogue")
                self.values[node] = self._evaluate(node)
            except UnfusableError as error:
                self.refusals[node], self.distance = str(error), distance
                continue
            if not self.values[node].reducer:
                waiting += self.users_of(node)

    @staticmethod
    def users_of(node: Node) -> list[Node]:
        """A split has no value of its own, so its pieces count as users of what it splits."""
        return [x for user in node.users for x in (user.users if user.target in SPLITS else [user])]

    @staticmethod
    def inputs_of(node: Node) -> list[Node]:
        return [x.args[0] if x.target in SPLITS else x for x in node.all_input_nodes]

    def columns_of(self, node: Node) -> Dim | None:
        """A matrix's columns as one dimension, if they are evenly spaced."""
        dims = placement.along(self.values[node].dims, "n")
        return placement.merged(dims) if dims else None

    def _evaluate(self, node: Node) -> Placed:
        if self.editor.epochs[node] != self.editor.epochs[self._first]:
            raise UnfusableError("the graph writes to an input or draws random numbers before it")
        if len(self.terms) > _MAX_TERMS:
            raise UnfusableError("the epilogue is long enough")
        if any(self.values[x].reducer for x in self.inputs_of(node) if x in self.values):
            raise UnfusableError("it needs a reduction of whole rows or columns")
        if is_view(node):
            return self._view(node)
        if node.target in _REDUCERS:
            return self._reduction(node)
        if node.target is aten.cat.default:
            return self._concatenation(node)
        if pointwise.is_translatable(node):
            return self._pointwise(node)
        raise UnfusableError("epilogues lack it")

    def _view(self, node: Node) -> Placed:
        source = self.values[self.inputs_of(node)[0]]
        if node.target is aten.permute.default:
            return replace(source, dims=tuple(source.dims[axis] for axis in node.args[1]))
        if node.target in RESHAPES or placement.shape_of(source.dims) == shape(node):
            return replace(source, dims=placement.reshaped(source.dims, shape(node)))
        if node.target is aten.expand.default:
            raise UnfusableError("its result is larger than the product's")
        axis, start, step = _slice_of(node)
        axis %= len(source.dims)
        dim, keeps_axis = source.dims[axis], value(node).dim() == len(source.dims)
        if dim is None and not keeps_axis:
            return replace(source, dims=source.dims[:axis] + source.dims[axis + 1 :])
        size = shape(node)[axis] if keeps_axis else 1
        numbers = (self.sizes["n"], start, step, size, dim and dim.stride)
        if dim is None or dim.axis != "n" or source.block or size == 0:
            raise UnfusableError("it takes only some of the product's rows")
        if not all(isinstance(each, int) for each in numbers):
            raise UnfusableError("it takes a varying part of the columns")
        start = max(start + dim.size, 0) if start < 0 else start
        kept = (None if size == 1 else Dim("n", dim.stride * step, size),) * keeps_axis
        dims = source.dims[:axis] + kept + source.dims[axis + 1 :]
        return replace(source, dims=dims, offset=source.offset + start * dim.stride)

    def _moved(self, source: Placed, dims: Dims, offset: int) -> Term:
        """Its term for the columns at `offset`, which are its own or their partners."""
        distance = abs(offset - source.offset)
        if distance == 0:
            return source.term
        is_paired = self.distance in (0, distance) and self.sizes["n"] % (2 * distance) == 0
        if not (is_paired and placement.is_lower(dims, min(offset, source.offset), distance)):
            raise UnfusableError("it joins columns that are not in pairs")
        self.distance = distance
        return self.terms.at_partner(source.term, distance)

    def _pointwise(self, node: Node) -> Placed:
        sources = [self.values[each] for each in node.all_input_nodes if each in self.values]
        whole = [each for each in sources if placement.shape_of(each.dims) == shape(node)]
        if not whole:
            raise UnfusableError("its result is larger than the product's")
        lead = min(whole, key=lambda each: (each.block, each.offset))

        def read(each: Node) -> Term:
            dims = placement.broadcast(lead.dims, shape(each))
            if each not in self.values:
                return self._read(each, dims, lead)
            source = self.values[each]
            dropped = set(lead.dims) - set(dims) - {None}
            is_in_block = all(x.axis == "n" and source.block % x.span == 0 for x in dropped if x)
            if source.dims != dims or (dropped and not (source.block and is_in_block)):
                raise UnfusableError("it joins elements from different places in the product")
            return self._moved(source, lead.dims, lead.offset)

        return replace(lead, term=self._translate(node, read))

    def _translate(self, node: Node, read: Callable[[Node], Term]) -> Term:
        return pointwise.translate(self.terms, node, read, value(self._first).dtype)

    def _read(self, node: Node, dims: Dims, reader: Placed) -> Term:
        """The term of a tensor that does not depend on the products."""
        if (number := pointwise.constant_of(node)) is not None:
            return self.terms.number(number)
        try:
            if node in self._inlined:
                return self._inline(node, dims, reader)
        except UnfusableError:
            pass
        place = reader.dims, reader.offset
        operand = operand_of(self.editor, node, dims, place, self.sizes, self._first)
        return self.terms.leaf("read", (operand, False))

    def _inline(self, node: Node, dims: Dims, reader: Placed) -> Term:
        if pointwise.is_translatable(node):
            return self._translate(
                node, lambda each: self._read(each, placement.broadcast(dims, shape(each)), reader)
            )
        source = node.args[0]
        if node.target in RESHAPES:
            return self._read(source, placement.reshaped(dims, shape(source)), reader)
        if node.target is aten.expand.default:
            return self._read(source, placement.broadcast(dims, shape(source)), reader)
        if node.target is aten.permute.default:
            order = [axis % len(dims) for axis in node.args[1]]
            return self._read(source, tuple(dims[order.index(i)] for i in range(len(dims))), reader)
        if node.target is not aten.sum.dim_IntList:
            raise UnfusableError("epilogues lack it")
        # It is the total of a norm's partial sums.
        rows, k = self.sizes["m"], self.sizes["k"]
        if dims != (None if rows == 1 else Dim("m", 1, rows), None) or self.sizes["b"] != 1:
            raise UnfusableError("its rows are not the product's")
        parts = shape(source)[-1]
        if not isinstance(k, int) or k % parts != 0 or k // parts not in _BLOCK_WIDTHS:
            raise UnfusableError("its blocks are not of the product's K")
        operand = Operand(identity(source), dims, "m", 1, 1, source, block=k // parts)
        return self.terms.leaf("read", (operand, False))

    def _concatenation(self, node: Node) -> Placed:
        pieces = [self.values.get(each) for each in node.args[0]]
        first, second = pieces[0], pieces[-1]
        if len(pieces) != 2 or not first or not second or first.dims != second.dims or first.block:
            raise UnfusableError("it does not join two halves of the same columns")
        axis = (node.args[1] if len(node.args) > 1 else 0) % len(first.dims)
        dim = first.dims[axis] or Dim("n", self.distance or abs(first.offset - second.offset), 1)
        if dim.axis != "n" or not isinstance(dim.span, int) or dim.span == 0:
            raise UnfusableError("it does not join two halves of the same columns")
        lower = first.offset - first.offset // dim.span % 2 * dim.span
        if not placement.is_lower(first.dims, lower, dim.span) or self.distance not in (
            0,
            dim.span,
        ):
            raise UnfusableError("it joins columns that are not in pairs")
        self.distance = dim.span
        terms = (
            self._moved(first, first.dims, lower),
            self._moved(second, first.dims, lower + dim.span),
        )
        dims = (*first.dims[:axis], dim._replace(size=2 * dim.size), *first.dims[axis + 1 :])
        return Placed(self.terms("where", self.terms.leaf("is_lower"), *terms), dims, lower)

    def _reduction(self, node: Node) -> Placed:
        source, reducer = self.values[node.args[0]], _REDUCERS[node.target]
        count = len(source.dims)
        axes = {axis % count for axis in node.args[1] or ()} if len(node.args) > 1 else set()
        axes = axes or set(range(count))
        reduced = tuple(source.dims[axis] for axis in axes)
        dims = tuple(
            None if axis in axes else dim
            for axis, dim in enumerate(source.dims)
            if axis not in axes or value(node).dim() == count
        )
        types = {value(node).dtype, value(node.args[0]).dtype, value(self._first).dtype}
        if source.block or not types <= set(pointwise.FLOATS) or not any(reduced):
            raise UnfusableError("it reduces nothing, blocks, or whole numbers")
        if len({each.itemsize == 8 for each in types}) > 1:
            raise UnfusableError("it reduces in f64")
        if self.products[0].kind == "grouped" or placement.along(reduced, "b"):
            raise UnfusableError("it reduces over batches or groups")
        term = source.term
        if node.target in (aten.mean.dim, aten.mean.default):
            size = plain(math.prod(placement.shape_of(reduced)))
            if not isinstance(size, int):
                raise UnfusableError("it is a mean of a varying number of terms")
            term = self.terms("*", term, self.terms.number(1 / size))

        columns = self.columns_of(node.args[0])
        is_whole = {x: not placement.along(dims, x) for x in "mn" if placement.along(reduced, x)}
        if columns and columns.size == self.sizes["n"] and all(is_whole.values()):
            return Placed(term, dims, reducer=reducer)
        block = placement.merged(placement.along(reduced, "n")) if "m" not in is_whole else None
        if not (block and columns and block.stride == columns.stride == 1):
            raise UnfusableError("it reduces neither whole rows or columns, nor blocks of columns")
        if block.size not in _BLOCK_WIDTHS or source.offset % block.size != 0:
            raise UnfusableError("its blocks are not a power of two up to 256 wide")
        term = self.terms("block", term, data=(reducer, block.size))
        return Placed(term, dims, source.offset, block=block.size)


def _slice_of(node: Node) -> tuple[int, Size, Size]:
    """The dimension that it takes a part of, its first index there, and its step."""
    if node.target is not operator.getitem:
        given = dict(zip(("dim", "start", "end", "step"), node.args[1:], strict=False))
        return given.get("dim", 0), given.get("start") or 0, given.get("step", 1)
    split, index = node.args
    if split.target is aten.unbind.int:
        return (*split.args[1:], 0)[0], index, 1
    axis = (*split.args[2:], 0)[0]
    return axis, sum(each.shape[axis] for each in value(split)[:index]), 1
