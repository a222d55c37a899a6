from typing import Any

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
