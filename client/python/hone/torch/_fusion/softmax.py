"""Has a product start the softmax of its rows, as before a loss over a vocabulary.

Its epilogue leaves each block's maximum and sum of exponentials, and a small kernel joins those. So
nothing reads all the logits just for the loss.
"""

import torch
from torch._inductor import inductor_prims
from torch.fx import Node

from hone.torch._fusion.graph import CAST, RESHAPES, Editor, aten, shape, value

# Inductor's kernel keeps a shorter row on the chip, and so reads it just once.
_MIN_COLUMNS = 4096
_MIN_ROWS = 256
_BLOCKS = (64, 32)


def _product_behind(editor: Editor, logits: Node, products: list[Node]) -> Node | None:
    """The node of a 16-bit product, with its bias, whose rows `logits` has in f32."""
    node = logits
    while node.target in RESHAPES or (node.target is CAST and value(node).dtype == torch.float32):
        node = node.args[0]
    bare = node
    while bare in editor.owed:
        bare = bare.args[0]
    is_product = bare in products and bare.target is aten.mm.default and value(node).itemsize == 2
    return node if is_product and shape(node)[-1] == shape(logits)[-1] else None


def _statistics(editor: Editor, product: Node, block: int) -> tuple[Node, Node]:
    rows, columns = shape(product)
    wide = editor.call(CAST, product, torch.float32)
    blocks = editor.reshape(wide, [rows, columns // block, block])
    tops = editor.call(aten.amax.default, blocks, [-1], True)
    finite = editor.call(aten.clamp_min.default, tops, torch.finfo(torch.float32).min)
    powers = editor.call(aten.exp.default, editor.call(aten.sub.Tensor, blocks, finite))
    totals = editor.call(aten.sum.dim_IntList, powers, [-1], True)

    top = editor.call(aten.amax.default, tops, [1], True)
    shares = editor.call(aten.exp.default, editor.call(aten.sub.Tensor, tops, top))
    terms = editor.call(aten.mul.Tensor, totals, shares)
    return top, editor.call(aten.sum.dim_IntList, terms, [1], True)


def start_softmaxes(editor: Editor, products: list[Node]) -> None:
    target = inductor_prims.prepare_softmax_online
    for node in editor.graph.find_nodes(op="call_function", target=target):
        logits, axis = node.args
        is_of_rows = axis % value(logits).dim() == value(logits).dim() - 1
        product = _product_behind(editor, logits, products) if is_of_rows else None
        if product is None or value(logits).dtype != torch.float32:
            continue
        rows, columns = shape(product)
        if (
            isinstance(columns, int)
            and columns >= _MIN_COLUMNS
            and (blocks := [each for each in _BLOCKS if columns % each == 0])
            and (not isinstance(rows, int) or rows >= _MIN_ROWS)
            and all(map(editor.can_compute, (rows, *shape(logits))))
        ):
            editor.move_to(logits)
            results = _statistics(editor, product, blocks[0])
            editor.replace({x: editor.reshape(results[x.args[1]], shape(x)) for x in node.users})
