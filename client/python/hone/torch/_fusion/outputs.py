"""Arranges the values that leave a region as an epilogue's outputs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.fx import Node

from hone.torch._fusion import placement
from hone.torch._fusion.graph import (
    SLICES,
    Editor,
    Size,
    UnfusableError,
    aten,
    is_view,
    plain,
    shape,
    strides,
    value,
)
from hone.torch._fusion.layouts import needs_its_order, needs_its_strides
from hone.torch._fusion.region import Region
from hone.torch._fusion.term import Term, walk


@dataclass(frozen=True)
class Output:
    """A tensor with a dimension for each of its `axes`. Its columns hold the nodes in turn."""

    nodes: Sequence[Node]
    term: Term
    axes: str
    width: Size
    reducer: str = ""

    @property
    def dtype(self) -> torch.dtype:
        return value(self.nodes[0]).dtype


@dataclass(frozen=True)
class Outputs:
    tensors: Sequence[Output]  # D is the first.
    # The names of a pair's two columns, if the outputs have one column for each pair.
    pairing: tuple[str, str] | None


def leaving(region: Region) -> list[Node]:
    """The nodes that others read. The views after them stay in the graph."""
    found: dict[Node, None] = {}
    for node in region.values:
        if any(user not in region.values for user in region.users_of(node)):
            while is_view(node) and node.target not in SLICES:
                node = node.args[0]
            found[node] = None
    return list(found)


def _width(region: Region, node: Node) -> Size:
    return math.prod(dim.size for dim in placement.along(region.values[node].dims, "n"))


def _pairing(region: Region, matrices: Sequence[Node]) -> tuple[str, str] | None:
    n, distance = region.sizes["n"], region.distance
    for names, step, wanted in ((("lo", "hi"), 1, n / 2), (("even", "odd"), 2, 1)):
        if distance == wanted and all(
            (region.columns_of(node), region.values[node].offset % distance)
            == (placement.Dim("n", step, n // 2), 0)
            for node in matrices
        ):
            return names
    return None


def _side_by_side(region: Region, nodes: list[Node], axes: str) -> Output:
    """Takes from `nodes` some that together have each column once."""
    taken: list[Node] = []
    runs: list[tuple[Term, Size]] = []  # Each with the column at which it ends.
    end, dtype = 0, value(nodes[0]).dtype
    while end != region.sizes["n"]:
        fitting = (
            node
            for node in nodes
            if (region.values[node].offset, value(node).dtype) == (end, dtype)
            and getattr(region.columns_of(node), "stride", None) == 1
        )
        if (node := next(fitting, None)) is None:
            raise UnfusableError("its results do not fill whole outputs")
        nodes.remove(node)
        taken.append(node)
        end, term = end + _width(region, node), region.values[node].term
        runs = [*(runs[:-1] if runs and runs[-1][0] is term else runs), (term, end)]
    terms, term = region.terms, runs[0][0]
    for (_, start), (later, _) in itertools.pairwise(runs):
        term = terms.select(terms("<", terms.leaf("column"), terms.number(start)), term, later)
    return Output(taken, term, axes, end)


def arrange(region: Region, keeps_strides: bool) -> Outputs:
    """With `keeps_strides`, each node must get the strides that it has now."""
    nodes = leaving(region)
    values, n = region.values, region.sizes["n"]
    matrices = [node for node in nodes if not (values[node].reducer or values[node].block)]
    if not matrices:
        raise UnfusableError("only reductions of the product are needed")
    matrices.sort(key=lambda node: value(node).dtype == torch.bool)
    batch = "b" if region.products[0].kind == "batched" else ""
    pairing = _pairing(region, matrices) if region.distance else None
    tensors = []
    while matrices and not pairing:
        tensors.append(_side_by_side(region, matrices, batch + "mn"))
    for node in matrices:
        term = values[node].term
        if values[node].offset:
            term = region.terms.at_partner(term, region.distance)
        tensors.append(Output([node], term, batch + "mn", n // 2))
    if pairing and any(term.op == "block" for term in walk(*(each.term for each in tensors))):
        raise UnfusableError("it has both pairs and blocks of columns")

    for node in nodes:
        placed = values[node]
        if not (placed.reducer or placed.block):
            continue
        columns = region.columns_of(node)
        is_all_blocks = columns and columns.span == n and placed.term.op == "block"
        if pairing or (placed.block and not is_all_blocks):
            raise UnfusableError("it reduces only some of the columns")
        axes = "".join(x for x in "mn" if placed.block or placement.along(placed.dims, x))
        width = columns.size if columns else 1
        tensors.append(Output([node], placed.term, batch + axes, width, placed.reducer))

    for output in tensors:
        for node in output.nodes:
            if not all(map(region.editor.can_compute, shape(node))) and _is_reshaped(region, node):
                raise UnfusableError("its sizes do not follow from the graph's inputs")
            _check_strides(region, output, node, keeps_strides)
    return Outputs(tensors, pairing)


def _is_reshaped(region: Region, node: Node) -> bool:
    return shape(node) != shape(region.products[0].node)


def _check_strides(region: Region, output: Output, node: Node, keeps_strides: bool) -> None:
    stride: Size = 1
    dims = region.values[node].dims
    for i in reversed(placement.memory_order(dims)):
        if (dim := dims[i]) is None:
            continue
        is_moved = strides(node)[i] != stride
        if (is_moved or len(output.nodes) > 1) and (
            keeps_strides or (needs_its_order if is_moved else needs_its_strides)(node)
        ):
            raise UnfusableError("a result would lie otherwise in memory than its reader needs")
        stride = plain(stride * dim.size)


def views_of(editor: Editor, region: Region, output: Output, tensor: Node) -> dict[Node, Node]:
    """What stands for each of its nodes, given the op's `tensor`."""
    views = {}
    for node in output.nodes:
        placed, piece = region.values[node], tensor
        if len(output.nodes) > 1:
            end = placed.offset + _width(region, node)
            piece = editor.call(aten.slice.Tensor, tensor, -1, placed.offset, end)
        order = placement.memory_order(placed.dims)
        if [i for i in order if placed.dims[i]] == [i for i, x in enumerate(placed.dims) if x]:
            order = sorted(order)
        piece = editor.reshape(piece, [shape(node)[i] for i in order])
        views[node] = editor.permute(piece, [order.index(i) for i in range(len(order))])
    return views
