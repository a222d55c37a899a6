"""Turns the attention of a decoding step into two products and a softmax.

With a few queries, attention only streams the cache. Tuned products do that nearer to the memory's
rate than PyTorch's kernels for masked attention, and overlap with their neighbours. The heads that
share a key are rows of one product, so the key needs no copy for each. With more queries, PyTorch's
kernel stays, but reads keys and values where their product wrote them.
"""

import math
import operator
from typing import Any

import torch
from torch.fx import Node

from hone.torch._fusion.graph import (
    RESHAPES,
    Editor,
    arguments_of,
    aten,
    shape,
    strides,
    value,
)
from hone.torch._fusion.layouts import lying_as, needs_its_order

# With the names of their masks.
_ATTENTIONS = {
    aten._scaled_dot_product_cudnn_attention.default: "attn_bias",
    aten._scaled_dot_product_efficient_attention.default: "attn_bias",
    aten._scaled_dot_product_flash_attention_for_cpu.default: "attn_mask",
}
# Several query heads may share each of their key heads.
_TAKE_SHARED_HEADS = _ATTENTIONS.keys() - {aten._scaled_dot_product_efficient_attention.default}
_MAX_ROWS = 16
# With fewer keys, launches take most of the time, and PyTorch has fewer unless it needs copies.
_MIN_KEYS = 512


def _before_repeating(editor: Editor, node: Node, reader: Node) -> Node:
    """The tensor whose heads `node` repeats, if `reader` can read that instead. Else `node`."""
    if node.target not in RESHAPES or node.args[0].target is not aten.clone.default:
        return node
    copy = node.args[0]
    if copy.args[0].target is not aten.expand.default or value(copy).dim() != 5:
        return node
    source = copy.args[0].args[0]
    batch, _, *matrix = shape(node)
    is_repeated = shape(source) == (batch, shape(copy)[1], 1, *matrix)
    is_alike = (
        shape(copy) == (batch, *shape(copy)[1:3], *matrix)
        and editor.epochs[copy] == editor.epochs[reader]
    )
    return source if is_repeated and is_alike and len(node.users) == len(copy.users) == 1 else node


def _gains(query: Node, keys: Node, values: Node, saves_copies: bool) -> bool:
    if not all(isinstance(size, int) for each in (query, keys, values) for size in shape(each)):
        return False
    batch, heads, queries, _ = shape(query)
    key_heads, (length, width) = shape(keys)[1], shape(keys)[-2:]
    return bool(
        value(query).dtype in (torch.bfloat16, torch.float16)
        and shape(keys)[:2] == shape(values)[:2] == (batch, key_heads)
        and value(keys).is_contiguous()
        and value(values).is_contiguous()
        and min(length, width, shape(values)[-1]) > 1
        and 0 < batch * heads * queries <= _MAX_ROWS * batch * key_heads
        and (saves_copies or (value(query).is_cuda and length >= _MIN_KEYS))
    )


def _attend(editor: Editor, given: dict[str, Any], mask: Node, keys: Node, values: Node) -> Node:
    query = given["query"]
    batch, heads, queries, width = shape(query)
    groups, length = batch * shape(keys)[1], shape(keys)[-2]
    rows = batch * heads * queries // groups
    scale = 1 / math.sqrt(width) if given["scale"] is None else given["scale"]

    def product(a: Node, b: Node) -> Node:
        a = editor.reshape(editor.contiguous(a), [groups, rows, shape(a)[-1]])
        return editor.call(aten.bmm.dtype, a, b, torch.float32)

    scores = product(
        query, editor.permute(editor.reshape(keys, [groups, length, width]), [0, 2, 1])
    )
    scores = editor.reshape(scores, [batch, heads, queries, length])
    # As a whole matrix, the mask is left to the softmax's kernel, which can compute it for free.
    mask = editor.call(aten.expand.default, editor.cast(mask, torch.float32), shape(scores))
    scores = editor.call(aten.add.Tensor, mask, scores, alpha=scale)
    # The two bounds matter only to a query that sees no key. It gets zeros, as from PyTorch.
    top = editor.call(aten.amax.default, scores, [-1], True)
    top = editor.call(aten.clamp_min.default, top, torch.finfo(torch.float32).min)
    weights = editor.call(aten.exp.default, editor.call(aten.sub.Tensor, scores, top))
    total = editor.call(aten.sum.dim_IntList, weights, [-1], True)
    total = editor.reshape(editor.call(aten.clamp_min.default, total, 1.0), [groups, rows, 1])
    # Dividing first would leave small weights few bits in f16.
    weights = editor.cast(weights, value(query).dtype)
    mixed = product(weights, editor.reshape(values, [groups, length, shape(values)[-1]]))
    mixed = editor.cast(editor.call(aten.div.Tensor, mixed, total), value(query).dtype)
    return editor.reshape(mixed, [batch, heads, queries, shape(values)[-1]])


def _are_alike(keys: Node, values: Node) -> bool:
    return shape(keys) == shape(values) and strides(keys)[-1] == strides(values)[-1] == 1


def _read_in_place(editor: Editor, node: Node, keys: Node, values: Node) -> None:
    """Gives PyTorch's kernel the heads that `node` reads copies of."""
    for place, source in enumerate((keys, values), 1):
        if value(source).dim() == 5:
            editor.move_to(copy := node.args[place])
            editor.replace({copy: editor.call(aten.squeeze.dim, source, 2)})


def take_attention_apart(editor: Editor) -> None:
    for node in [each for each in editor.graph.nodes if each.target in _ATTENTIONS]:
        given = arguments_of(node)
        mask = given[_ATTENTIONS[node.target]]
        results = [each for each in node.users if each.users]
        if mask is None or given["dropout_p"] or given["is_causal"] or not results:
            continue
        if any(each.target is not operator.getitem or each.args[1] != 0 for each in results):
            continue  # A backward pass needs its other results.
        keys, values = (_before_repeating(editor, given[name], node) for name in ("key", "value"))
        if _gains(given["query"], keys, values, saves_copies=keys is not given["key"]):
            editor.move_to(results[0])
            mixed = _attend(editor, given, mask, keys, values)
            mixed = lying_as(editor, mixed, max(results, key=needs_its_order))
            editor.replace(dict.fromkeys(node.users, mixed))
        elif node.target in _TAKE_SHARED_HEADS and _are_alike(keys, values):
            _read_in_place(editor, node, keys, values)
