import math
from collections.abc import Mapping
from typing import Any

from hone._frameworks import framework_of

_RUN_BYTES = 16


def interleave(weights: Any, *, bits: int) -> Any:
    """Returns quantised weights in the order that `interleaved="on"` reads.

    They are bytes with K as the last axis, in a NumPy, CuPy or PyTorch array on any device.
    """
    if bits not in (4, 8):
        raise ValueError(f"bits: weights have 4 or 8, not {bits!r}")
    if weights.itemsize != 1 or weights.shape[-1] % _RUN_BYTES != 0:
        raise ValueError(f"weights must be bytes, and their last axis a multiple of {_RUN_BYTES}")
    if bits == 8:
        return weights.reshape(-1, 2, 8).swapaxes(1, 2).reshape(weights.shape)
    # A run is four rows of eight values, and a byte of its transpose comes from two of them.
    rows = weights.reshape(-1, 2, 2, 4).swapaxes(1, 3)
    even, odd = rows[:, :, 0], rows[:, :, 1]
    result = rows & 0
    result[:, :, 0] = even & 15 | odd << 4
    result[:, :, 1] = even >> 4 & 15 | odd >> 4 << 4
    return result.reshape(weights.shape)


def tile_scales(scales: Any) -> Any:
    """Returns the `a_scale` or `b_scale` of mxfp8, mxfp4 and nvfp4, in one dimension.

    `scales` are bytes in a NumPy, CuPy or PyTorch array on any device: (..., M, blocks of K) for
    `a`, and (..., N, blocks of K) for `b`.
    """
    if scales.itemsize != 1 or scales.ndim < 2:
        raise ValueError("scales must be bytes, with a row for each row of a or column of b")
    *batches, lines, count = scales.shape
    bands, tiles = -(-lines // 128), -(-count // 4)
    shape = (*batches, 128 * bands, 4 * tiles)
    padded: Any = framework_of(type(scales)).empty(scales, shape, "s8")
    padded[...] = 0
    padded[..., :lines, :count] = scales.view(padded.dtype)
    tiled = padded.reshape(*batches, bands, 4, 32, tiles, 4).swapaxes(-4, -2)
    return tiled.reshape(-1).view(scales.dtype)


def shape_of_found_scales(
    a: Any, b: Any, scaling: str, quantise: str, operands: Mapping[str, Any]
) -> tuple[int, ...]:
    """Of the memory for the `a_scale` that a kernel finds and the caller has no use for, if any."""
    if quantise != "on" or scaling not in ("row", "block") or "a_scale" in operands:
        return ()
    *rows, k = a.shape
    is_batched = b.ndim > 2 and "offsets" not in operands
    batch, m = (rows[:-1], rows[-1]) if is_batched else ((), math.prod(rows))
    return (*batch, m) if scaling == "row" else (*batch, -(-k // 128), m)
