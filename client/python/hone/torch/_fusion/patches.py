"""Turns a convolution that cuts an image into patches into a copy and a product.

cuDNN pads an image's three channels to eight and copies it twice, which takes ten times as long.
"""

import math

import torch
from torch.fx import Node

from hone.torch._fusion.graph import Editor, arguments_of, aten, plain, shape, value
from hone.torch._fusion.layouts import lying_as

# With multiples of this, cuDNN's own kernels are as fast as a product.
_CHANNELS_OF_CUDNN = 8


def _cuts_patches(editor: Editor, node: Node) -> bool:
    given = arguments_of(node)
    batch, channels, *extents = shape(given["input"])
    outputs, _, *patch = shape(given["weight"])
    return (
        value(node).dtype in (torch.bfloat16, torch.float16)
        and all(isinstance(size, int) for size in (channels, outputs, *extents, *patch))
        and editor.can_compute(batch)
        and list(given["stride"]) == patch
        and math.prod(patch) > 1
        and not (given["transposed"] or any(given["padding"]))
        and {given["groups"], *given["dilation"]} == {1}
        and all(extent % size == 0 for extent, size in zip(extents, patch, strict=True))
        and channels % _CHANNELS_OF_CUDNN != 0
    )


def _as_product(editor: Editor, image: Node, weight: Node, bias: Node | None) -> Node:
    batch, channels, *extents = shape(image)
    outputs, _, *patch = shape(weight)
    counts = [extent // size for extent, size in zip(extents, patch, strict=True)]
    pairs = [each for pair in zip(counts, patch, strict=True) for each in pair]
    rank, k = 2 + len(pairs), channels * math.prod(patch)
    rows = editor.reshape(image, [batch, channels, *pairs])
    rows = editor.permute(rows, [0, *range(2, rank, 2), *range(1, rank, 2)])
    rows = editor.reshape(editor.contiguous(rows), [plain(batch * math.prod(counts)), k])
    b = editor.permute(editor.reshape(editor.contiguous(weight), [outputs, k]), [1, 0])
    operands = (aten.mm.default, rows, b) if bias is None else (aten.addmm.default, bias, rows, b)
    result = editor.reshape(editor.call(*operands), [batch, *counts, outputs])
    return editor.permute(result, [0, 1 + len(counts), *range(1, 1 + len(counts))])


def multiply_patches(editor: Editor) -> None:
    for node in editor.graph.find_nodes(op="call_function", target=aten.convolution.default):
        if _cuts_patches(editor, node):
            editor.move_to(node)
            result = _as_product(editor, *node.args[:3])
            editor.replace({node: lying_as(editor, result, node)})
