"""Decides which of the nodes that an epilogue could compute it should: a minimum cut by bytes.

Each value that crosses the cut is written by the product. Inductor computes what lies beyond, for
free where it has a kernel there anyway. So a cast to f32 before a softmax is left to Inductor, and
an activation before the next product is taken.
"""

import math

import networkx as nx
from torch import Tensor
from torch.fx import Node

from hone.torch._fusion import pointwise
from hone.torch._fusion.graph import (
    CAST,
    RESHAPES,
    SLICES,
    SPLITS,
    Editor,
    is_generated,
    is_pointwise,
    is_view,
    plain,
    pointwise_sources,
    reachable,
    readers,
    shape,
    size_of,
    value,
)
from hone.torch._fusion.region import Region

# The cost of one byte for each element of the product. A cost of 1 only breaks ties.
_BYTE = 1 << 20
_TERMS_OF_A_REDUCTION = 1024  # Enough that its result costs next to nothing.
_TAKEN, _LEFT = "taken", "left"


def _cost(region: Region, node: Node) -> int | None:
    """Of writing it. None if an epilogue cannot."""
    placed, columns = region.values[node], region.columns_of(node)
    if placed.reducer or (placed.block and placed.term.op == "block"):
        return int(_BYTE * value(node).itemsize // (placed.block or _TERMS_OF_A_REDUCTION))
    if placed.block or columns is None or columns.stride > 2:
        return None
    share = 1 if columns.size == region.sizes["n"] else columns.size / region.sizes["n"]
    return int(_BYTE * value(node).itemsize * share)


def _widens(node: Node) -> bool:
    return node.target is CAST and value(node).itemsize >= value(node.args[0]).itemsize


def _is_broadcast_back(reduction: Node) -> bool:
    """As in a softmax. Inductor's kernel for that reads the terms anyway, and can reduce them."""
    after = reachable(
        [reduction], lambda node: (x for x in node.users if is_view(x) or is_pointwise(x))
    )
    elements = plain(math.prod(shape(reduction.args[0])))
    return any(is_pointwise(node) and plain(math.prod(shape(node))) == elements for node in after)


def _reads_a_matrix(region: Region, node: Node) -> bool:
    """Such as a residual: a tensor of its own size that does not come from the product."""
    others = [value(each) for each in region.inputs_of(node) if each not in region.values]
    sizes = {tuple(map(size_of, each.shape)) for each in others if isinstance(each, Tensor)}
    return shape(node) in sizes


def repeat_widening_casts(editor: Editor, products: list[Node]) -> None:
    """Gives each user of a product's wider copy a cast of its own, so that the cut may take some of
    those users and still write the narrow product for the others."""

    def repeat(node: Node) -> None:
        for view in [each for each in node.users if each.target in RESHAPES]:
            repeat(view)
        for user in list(node.users)[1:]:
            editor.move_to(node)
            user.replace_input_with(node, editor.call(node.target, *node.args))

    for node in reachable(products, lambda each: filter(is_view, each.users)):
        for cast in list(filter(_widens, node.users)):
            repeat(cast)


def nodes_to_keep(region: Region) -> set[Node]:
    flow = nx.DiGraph()
    flow.add_node(_LEFT)
    pass_cost = _BYTE * value(region.products[0].node).itemsize
    number = {node: 2 * i for i, node in enumerate(region.values)}  # The next stands for its value.

    def join(start: int | str, end: int | str, cost: int | None = None) -> None:
        """The cut costs that much if `start` is taken and `end` is left."""
        flow.add_edge(start, end, **({} if cost is None else {"capacity": cost}))

    for node, placed in region.values.items():
        own, cost = number[node], _cost(region, node)
        join(own, own + 1, cost)
        for user in region.users_of(node):
            join(own + 1, number.get(user, _LEFT))
            if user in number:
                join(number[user], own)
        is_reduction = cost is not None and bool(placed.reducer or placed.block)
        if node in region.editor.owed or any(node is each.node for each in region.products):
            join(_TAKEN, own)
        elif placed.reducer and not is_view(node) and _is_broadcast_back(node):
            join(own, _LEFT)
        elif is_view(node):
            join(own, _LEFT, 1)
        elif cost is not None and (is_reduction or not all(map(is_generated, readers(node)))):
            # Inductor would need a kernel for it, or at least a pass over the product.
            join(_TAKEN, own, cost + pass_cost)
        elif _reads_a_matrix(region, node):
            # Inductor's kernel reads it as cheaply, and need not round the sum before a norm.
            join(own, _LEFT, _BYTE // 4)
        elif node.target is not CAST:
            join(_TAKEN, own, 16)
    _, (taken, _) = nx.minimum_cut(flow, _TAKEN, _LEFT)
    return {node for node in region.values if number[node] in taken}


def nodes_to_inline(region: Region, kept: set[Node], pending: set[Node]) -> set[Node]:
    """Operands that are cheaper to compute in the epilogue than to write and read.

    Those that follow from one of the `pending` products are left for that one's epilogue.
    """
    editor, inlined = region.editor, set[Node]()
    epoch = editor.epochs[region.products[0].node]
    products = {each.node for each in region.products}
    waiting = [x for node in kept - products for x in region.inputs_of(node) if x not in kept]
    while waiting:
        node = waiting.pop()
        if node in inlined or node.op != "call_function" or editor.epochs[node] != epoch:
            continue
        is_whole_view = is_view(node) and node.target not in SLICES | SPLITS
        if (_widens(node) or is_whole_view or node in editor.repeatable) or (
            pointwise.is_translatable(node)
            and all(user in kept or user in inlined for user in readers(node))
            and not pointwise_sources(node) & pending
        ):
            inlined.add(node)
            is_total = node in editor.repeatable and not (is_view(node) or is_pointwise(node))
            waiting += [] if is_total else node.all_input_nodes
    return inlined
