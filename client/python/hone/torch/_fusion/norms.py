"""Takes an RMSNorm apart, so that the products on both of its sides can do its work.

    (h * scale[m] * gain[k]) @ B  =  ((h * gain[k]) @ B) * scale[m]

The product that makes `h` also writes `h * gain`, and sums of squares for blocks of columns. The
next one adds those up. The graph stays right wherever an epilogue does not take these nodes.
"""

import functools
from collections.abc import Iterator

import torch
from torch.fx import Node

from hone.torch._fusion.graph import (
    CAST,
    RESHAPES,
    Editor,
    Size,
    aten,
    is_pointwise,
    pointwise_sources,
    readers,
    shape,
    value,
)
from hone.torch._fusion.products import is_linear_in_rows

# In f16, a row times its gain could overflow where the normalised one does not.
_TYPES = (torch.bfloat16, torch.float32)
# With few rows, a tile is narrow, and it must hold whole blocks. With many, fewer sums are cheaper.
_FEW_ROWS = 64
_BLOCKS_FOR_FEW_ROWS = (16, 8)
_BLOCKS_FOR_ANY_ROWS = (64, 32, *_BLOCKS_FOR_FEW_ROWS)
_BLOCKS_FOR_MANY_ROWS = (128, *_BLOCKS_FOR_ANY_ROWS)


def _blocks_for(rows: Size) -> tuple[int, ...]:
    if not isinstance(rows, int):
        return _BLOCKS_FOR_ANY_ROWS
    return _BLOCKS_FOR_FEW_ROWS if rows <= _FEW_ROWS else _BLOCKS_FOR_MANY_ROWS


def _factors(node: Node) -> Iterator[Node]:
    """Those of the multiplications that only `node` needs."""
    is_factor = node.target is aten.mul.Tensor and all(isinstance(x, Node) for x in node.args)
    if not (is_factor or (node.target is CAST and value(node.args[0]).dtype in _TYPES)):
        yield node
        return
    for each in node.args if is_factor else node.args[:1]:
        yield from _factors(each) if len(each.users) == 1 else (each,)


def _reduction_behind(scale: Node) -> tuple[Node, list[Node]] | None:
    """The sum or mean of each row that `scale` is a function of, and the nodes between them."""
    chain = []
    while is_pointwise(scale) and len(scale.all_input_nodes) == 1 and len(scale.users) == 1:
        chain.append(scale)
        scale = scale.all_input_nodes[0]
    if scale.target not in (aten.mean.dim, aten.sum.dim_IntList) or len(scale.users) > 1:
        return None
    terms, axes = scale.args[:2]
    is_of_rows = [axis % value(terms).dim() for axis in axes or ()] == [value(terms).dim() - 1]
    return (scale, chain) if is_of_rows and value(terms).dtype in _TYPES else None


def _before_casts(node: Node) -> Node:
    return _before_casts(node.args[0]) if node.target is CAST else node


def _squares_one_of(terms: Node, factors: list[Node]) -> bool:
    """Such a factor is far from overflowing wherever the norm is finite, so it needs no scale."""
    terms = _before_casts(terms)
    is_power = terms.target is aten.pow.Tensor_Scalar and terms.args[1] == 2
    if not (is_power or (terms.target is aten.mul.Tensor and terms.args[0] is terms.args[1])):
        return False
    return _before_casts(terms.args[0]) in map(_before_casts, factors)


def _sum_in_blocks(editor: Editor, reduction: Node, rows: int, block: int) -> None:
    terms = reduction.args[0]
    columns = shape(terms)[-1]
    blocks = editor.reshape(editor.cast(terms, torch.float32), [rows, columns // block, block])
    parts = editor.call(aten.sum.dim_IntList, blocks, [-1])
    made = [editor.call(aten.sum.dim_IntList, parts, [-1], True)]
    if reduction.target is aten.mean.dim:
        made.append(editor.call(aten.mul.Tensor, made[-1], 1 / columns))
    made.append(editor.cast(made[-1], value(reduction).dtype))
    editor.repeatable.update(made)
    editor.of_norms.add(parts)
    editor.replace({reduction: editor.reshape(made[-1], shape(reduction))})


def _scale_afterwards(editor: Editor, product: Node, a: Node, scale: Node) -> None:
    product.replace_input_with(product.args[0], a)
    users = list(product.users)
    scaled = editor.call(aten.mul.Tensor, product, scale)
    result = editor.cast(scaled, value(product).dtype)
    editor.owed.update((scaled, result))
    editor.of_norms.add(scaled)
    for user in users:
        user.replace_input_with(product, result)


def _take_apart(editor: Editor, normed: Node, products: set[Node]) -> None:
    consumers = list(dict.fromkeys(readers(normed)))
    *batches, columns = shape(normed)
    for each in consumers:
        if each not in products or _input_of(each) is not normed:
            return
        if normed in pointwise_sources(each.args[1]):
            return
    factors = list(_factors(normed))
    scales = [each for each in factors if shape(each) == (*batches, 1)]
    found = _reduction_behind(scales[0]) if len(scales) == 1 else None
    if found is None or not isinstance(columns, int):
        return
    reduction, chain = found
    rows = shape(consumers[0])[0]
    blocks = [x for x in _blocks_for(rows) if columns % x == 0]
    producers = pointwise_sources(reduction.args[0]) & products
    if (
        not blocks
        or not _squares_one_of(reduction.args[0], factors)
        or shape(reduction.args[0]) != shape(normed)
        or not any(shape(each) == (rows, columns) for each in producers)
        or len({editor.epochs[each] for each in (reduction, *consumers)}) > 1
        or not editor.can_compute(rows)
        or not all(map(editor.can_compute, batches))
    ):
        return

    editor.move_to(consumers[0])
    editor.repeatable.update(chain)
    _sum_in_blocks(editor, reduction, rows, blocks[0])
    scale = next(each for each in _factors(normed) if shape(each) == (*batches, 1))
    scale_of_rows = editor.reshape(scale, [rows, 1])
    others = [editor.cast(each, torch.float32) for each in factors if each is not scales[0]]
    a = functools.reduce(lambda x, y: editor.call(aten.mul.Tensor, x, y), others)
    a = editor.reshape(editor.cast(a, value(normed).dtype), [rows, columns])
    old_inputs = [each.args[0] for each in consumers]
    for each in consumers:
        editor.move_to(each)
        _scale_afterwards(editor, each, a, scale_of_rows)
    editor.replace(dict.fromkeys(old_inputs, a))


def _input_of(product: Node) -> Node:
    """Its A, before the batches were made rows."""
    node = product.args[0]
    while node.target in RESHAPES and shape(node.args[0])[-1:] == shape(node)[-1:]:
        node = node.args[0]
    return node


def take_norms_apart(editor: Editor, products: list[Node]) -> None:
    plain = list(filter(is_linear_in_rows, products))
    for normed in dict.fromkeys(map(_input_of, plain)):
        if not normed._erased and value(normed).dtype in _TYPES:
            _take_apart(editor, normed, set(plain))
