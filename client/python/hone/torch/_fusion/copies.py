"""Has Inductor write what lies around the products no more and no less often than it should."""

import math

from torch.fx import Node

from hone.torch._fusion import pointwise
from hone.torch._fusion.graph import Editor, aten, is_pointwise, is_view, reachable, shape, value

_SLOW = {aten.sin.default, aten.cos.default}
_MIN_REPEATS = 4


def write_once(node: Node) -> None:
    """Inductor would otherwise compute it again in the kernel of each reader."""
    node.meta["inductor_realize_to_strides"] = True


def write_tables_once(editor: Editor) -> None:
    """Such as RoPE's, where no epilogue applies it, as in a backward pass. Computing them for each
    head takes twice as long as all the rest of that kernel."""
    for node in editor.graph.nodes:
        if node.target not in _SLOW or not isinstance(size := math.prod(shape(node)), int):
            continue
        after = reachable(
            [node], lambda each: (x for x in each.users if is_view(x) or is_pointwise(x))
        )
        sizes = (math.prod(shape(each)) for each in after if is_pointwise(each))
        if any(isinstance(each, int) and each >= _MIN_REPEATS * size for each in sizes):
            write_once(node)


def _padding(node: Node) -> tuple[Node, list[int]] | None:
    """Of a matrix with more rows or columns of zeros: the matrix, and how many of each."""
    if node.target is aten.constant_pad_nd.default:
        source, edges, *fill = node.args
        is_zeros = not any((*edges[::2], *fill, *node.kwargs.values()))
    elif node.target is aten.cat.default and len(node.args[0]) == 2:
        source, is_zeros = node.args[0][0], pointwise.constant_of(node.args[0][1]) == 0
    else:
        return None
    if not is_zeros or value(source).dim() != 2 or value(source).dtype != value(node).dtype:
        return None
    more = [wide - narrow for wide, narrow in zip(shape(node), shape(source), strict=True)]
    return (source, more) if all(isinstance(each, int) for each in more) else None


def pad_once(editor: Editor, product: Node) -> None:
    """Inductor pads an odd matrix and its transpose apart, as for the two products of a backward
    pass. One copy serves both."""
    for operand in product.all_input_nodes:
        if (found := _padding(operand)) is None:
            continue
        source, more = found
        if source.target is aten.permute.default and list(source.args[1]) == [1, 0]:
            source, more, order = source.args[0], more[::-1], [1, 0]
        else:
            order = [0, 1]
        editor.move_to(product)
        padded = editor.shared(aten.constant_pad_nd.default, source, [0, more[1], 0, more[0]])
        product.replace_input_with(operand, new := editor.permute(padded, order))
        if not operand.users:
            editor.replace({operand: new})
