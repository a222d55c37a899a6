"""Keeps a residual stream in f32 between the products that add to it.

Inductor often never writes such a sum, but adds its terms up again in f32. An epilogue must write
it, and rounding it to 16 bits each time would be the less exact.
"""

import torch
from torch.fx import Node

from hone.torch._fusion.graph import CAST, Editor, aten, is_view, shape, value
from hone.torch._fusion.products import is_linear_in_rows

# With more rows, the wider sums would take time.
_MAX_ROWS = 256


def _is_result(editor: Editor, node: Node, products: set[Node]) -> bool:
    while is_view(node) or node in editor.owed:
        node = node.args[0]
    return node in products


def _adds_16_bits(node: Node) -> bool:
    if node.target is not aten.add.Tensor or node.kwargs or len(node.all_input_nodes) != 2:
        return False
    types = {getattr(value(each), "dtype", None) for each in node.all_input_nodes}
    return len(node.args) == 2 and types in ({torch.bfloat16}, {torch.float16})


def widen_residuals(editor: Editor, products: list[Node]) -> None:
    rows = {each: shape(each)[0] for each in filter(is_linear_in_rows, products)}
    small = {each for each, count in rows.items() if isinstance(count, int) and count <= _MAX_ROWS}
    sums = [
        node
        for node in editor.graph.nodes
        if _adds_16_bits(node)
        and node not in editor.owed
        and any(_is_result(editor, each, small) for each in node.args)
    ]
    stream = [x for x in sums if any(each in sums for each in (*x.users, *x.args))]
    wide: dict[Node, Node] = {}  # For each cast that stands for a sum.
    for node in stream:
        editor.move_to(node)
        terms = (wide.get(each) or editor.cast(each, torch.float32) for each in node.args)
        total = editor.call(aten.add.Tensor, *terms)
        narrow = editor.call(CAST, total, value(node).dtype)
        wide[narrow] = total
        editor.replace({node: narrow})
