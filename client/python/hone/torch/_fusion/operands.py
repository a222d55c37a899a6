"""The tensors that an epilogue reads, and the views that give them to it as vectors or matrices."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import torch
from torch._inductor import inductor_prims
from torch.fx import Node

from hone.torch._fusion import placement
from hone.torch._fusion.graph import (
    Editor,
    Size,
    UnfusableError,
    aten,
    identity,
    plain,
    strides,
    value,
)
from hone.torch._fusion.placement import Dims
from hone.torch._fusion.pointwise import FLOATS

# A matrix that has to be copied is worth reading only if it is so many times narrower than N.
_MIN_NARROWING = 3


@dataclass(frozen=True)
class Operand:
    """For column `c` it has the element `c % width`. So many columns in a row `repeat` a value."""

    key: Hashable
    dims: Dims
    axes: str  # Those that it varies along.
    width: Size
    repeat: int
    node: Node = field(compare=False)
    # If not zero, each row holds sums of blocks of so much of K, and is read as their total.
    block: int = 0

    def is_the_same_at(self, distance: int) -> bool:
        is_whole_periods = isinstance(self.width, int) and distance % self.width == 0
        return is_whole_periods or self.repeat % (2 * distance) == 0


def _tilings(operand: Operand, sizes: dict[str, Size]) -> list[tuple[Size, bool]]:
    totals = sizes | {"n": operand.width}
    return [
        piece
        for axis in operand.axes
        for piece in placement.tiling(placement.along(operand.dims, axis), totals[axis])
    ]


def _is_packed(node: Node, dims: Dims) -> bool:
    stride = 1
    for i in reversed(placement.memory_order(dims)):
        if (dim := dims[i]) is not None:
            if strides(node)[i] != stride:
                return False
            stride = plain(stride * dim.size)
    return True


def _keeps_in_step(reader: Dims, offset: int, width: Size, repeat: int) -> bool:
    """Whether column `c` of a tensor with those dimensions meets the operand's `c % width`."""
    if not isinstance(width, int):
        return offset == 0
    columns = placement.along(reader, "n")
    if not all(isinstance(each.stride, int) for each in columns):
        return False
    within_a_repeat = sum(each.span - each.stride for each in columns if each.stride < repeat)
    are_whole_periods = all(each.stride % width == 0 for each in columns if each.stride >= width)
    return bool(offset % width + within_a_repeat < repeat and are_whole_periods)


def operand_of(
    editor: Editor,
    node: Node,
    dims: Dims,
    reader: tuple[Dims, int],
    sizes: dict[str, Size],
    like: Node,
) -> Operand:
    """`reader` is where the node that reads it lies. `sizes` and `like` are the product's."""
    fake = value(node)
    is_f64 = value(like).dtype == torch.float64
    if fake.device != value(like).device:
        raise UnfusableError("an operand is on another device")
    if fake.dtype not in (*FLOATS, torch.bool) or (fake.dtype == torch.float64 and not is_f64):
        raise UnfusableError(f"an operand is of {fake.dtype}")
    if fake.is_neg() or fake.layout != torch.strided:
        raise UnfusableError("an operand is sparse or lazily negated")
    axes = "".join(axis for axis in placement.AXES if placement.along(dims, axis))
    if "m" in axes and "n" in axes and sizes["b"] != 1:
        axes = "bmn"
    columns = placement.along(dims, "n")
    width, repeat = (columns[0].span, columns[-1].stride) if columns else (1, 1)
    if not isinstance(repeat, int) or (width != sizes["n"] and not isinstance(width, int)):
        raise UnfusableError("an operand repeats along the columns with a varying period")
    if columns and not _keeps_in_step(*reader, width, repeat):
        raise UnfusableError("an operand starts in the middle of its period")

    operand = Operand(identity(node), dims, axes, width, repeat, node)
    pieces = _tilings(operand, sizes)
    if not all(editor.can_compute(size) for size, _ in pieces):
        raise UnfusableError("an operand's sizes do not follow from the graph's inputs")
    needs_copy = not all(is_given for _, is_given in pieces) or not _is_packed(node, dims)
    is_narrow = isinstance(sizes["n"], int) and _MIN_NARROWING * width <= sizes["n"]
    if needs_copy and "m" in axes and "n" in axes and not is_narrow:
        raise UnfusableError("a matrix that it reads would have to be copied first")
    return operand


def view_of(editor: Editor, operand: Operand, sizes: dict[str, Size], thinning: int) -> Node:
    """It has a dimension for each of its axes, and only every `thinning`th repeated column."""
    if operand.block:
        return operand.node
    pieces = _tilings(operand, sizes)
    if thinning > 1:
        pieces[-1] = pieces[-1][0] // thinning, False
    totals = sizes | {"n": operand.width if thinning == 1 else operand.width // thinning}
    node = editor.permute(operand.node, placement.memory_order(operand.dims))
    extents = [totals[axis] for axis in operand.axes]
    if plain(math.prod(size for size, is_given in pieces if not is_given)) == 1:
        return editor.reshape(node, extents)
    node = editor.reshape(node, [size if is_given else 1 for size, is_given in pieces])
    node = editor.shared(aten.expand.default, node, [editor.size(size) for size, _ in pieces])
    node = editor.reshape(editor.shared(aten.clone.default, node), extents)
    # One copy serves all layers. Inductor would otherwise make it again for each op.
    packed = [editor.size(plain(math.prod(extents[i + 1 :]))) for i in range(len(extents))]
    return editor.shared(inductor_prims.force_stride_order, node, packed)
