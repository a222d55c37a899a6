"""Where a tensor's elements lie in a product's result, through any views of that.

Each dimension of the tensor runs along the product's batches, rows or columns, with a stride. So a
result of (M, N) that is seen as (batch, heads, tokens, 128) has the dimensions m by tokens, n by
128, m by 1 and n by 1.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from hone.torch._fusion.graph import Size, UnfusableError, plain, quotient

AXES = "bmn"


class Dim(NamedTuple):
    axis: str
    stride: Size
    size: Size

    @property
    def span(self) -> Size:
        return plain(self.stride * self.size)


# None stands for a dimension of size 1.
Dims = tuple[Dim | None, ...]


def shape_of(dims: Dims) -> tuple[Size, ...]:
    return tuple(1 if dim is None else dim.size for dim in dims)


def _rank(dim: Dim | None) -> tuple[int, int]:
    if dim is None:
        return len(AXES), 0
    stride = dim.stride
    if not isinstance(stride, int):  # Each stride divides the next, so any large sizes order them.
        stride = stride.subs(dict.fromkeys(stride.free_symbols, 1 << 20))
    return AXES.index(dim.axis), -int(stride)


def memory_order(dims: Dims) -> list[int]:
    """The dimensions' numbers, from the slowest of a row-major result to the fastest."""
    return sorted(range(len(dims)), key=lambda i: _rank(dims[i]))


def along(dims: Dims, axis: str) -> list[Dim]:
    """From the slowest to the fastest."""
    return sorted((dim for dim in dims if dim is not None and dim.axis == axis), key=_rank)


def merged(dims: Sequence[Dim]) -> Dim | None:
    """The one dimension that visits the same elements in the same order, if there is one."""
    for outer, inner in itertools.pairwise(dims):
        if outer.axis != inner.axis or outer.stride != inner.span:
            return None
    return dims[-1]._replace(size=plain(math.prod(dim.size for dim in dims)))


def reshaped(dims: Dims, sizes: Sequence[Size]) -> Dims:
    old = [dim for dim in dims if dim is not None]
    ends = {plain(math.prod(dim.size for dim in old[:end])): end for end in range(1, len(old) + 1)}
    new: list[Dim | None] = [None] * len(sizes)
    first, group = 0, []
    for i, size in enumerate(sizes):
        if size == 1:
            continue
        group.append(i)
        end = ends.get(plain(math.prod(sizes[: i + 1])))
        if end is None:
            continue
        whole = merged(old[first:end])
        if whole is None:
            break
        stride = whole.stride
        for j in reversed(group):
            new[j] = Dim(whole.axis, stride, sizes[j])
            stride = plain(stride * sizes[j])
        first, group = end, []
    if group or first < len(old):
        raise UnfusableError("it mixes the product's rows with its columns")
    return tuple(new)


def broadcast(dims: Dims, sizes: Sequence[Size]) -> Dims:
    """Those of an operand of that shape, which a tensor with `dims` broadcasts."""
    own = dims[len(dims) - len(sizes) :]
    result = tuple(None if size == 1 else dim for dim, size in zip(own, sizes, strict=False))
    if shape_of(result) != tuple(sizes):
        raise UnfusableError("its result is larger than the product's")
    return result


def tiling(dims: Sequence[Dim], total: Size) -> list[tuple[Size, bool]]:
    """Sizes that multiply to an axis's `total`, and for each whether it is one of `dims`."""
    pieces = []
    for dim in dims:
        pieces += [(quotient(total, dim.span), False), (dim.size, True)]
        total = dim.stride
    return [(size, is_given) for size, is_given in [*pieces, (total, False)] if size != 1]


def is_lower(dims: Dims, offset: int, distance: int) -> bool:
    """Whether all of these columns are in the lower half of a pair that lie `distance` apart."""
    period = 2 * distance
    columns = {offset % period}
    for dim in along(dims, "n"):
        steps = {i * dim.stride % period for i in range(min(dim.size, period))}
        columns = {(column + step) % period for column in columns for step in steps}
    return max(columns) < distance
