"""How a checkpoint's tensor holds a matrix with a row for each of the N outputs."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_WORDS = (torch.int32, torch.uint8)


def split(words: Tensor, bits: int) -> Tensor:
    """A byte for each field of the last axis's words, the lowest first."""
    halves = words.contiguous().view(torch.uint8)
    return halves if bits == 8 else torch.stack((halves & 15, halves >> 4), -1).flatten(-2)


def join(fields: Tensor, bits: int, dtype: torch.dtype = torch.uint8) -> Tensor:
    """Undoes `split`. Zeros fill the last word."""
    fields = functional.pad(fields, (0, -fields.shape[-1] % (8 * dtype.itemsize // bits)))
    halves = fields if bits == 8 else fields[..., ::2] | fields[..., 1::2] << 4
    return halves.contiguous().view(dtype)


@dataclass(frozen=True)
class Layout:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    n_is_last: bool = False
    bits: int = 0  # If not zero, its words hold unsigned fields of so many bits.
    packed_axis: int = -1
    order: tuple[int, ...] = ()  # Where a word has each of its fields, if not in turn.
    addend: int = 0  # What each word lacks.
    block_bytes: int = 0  # If not zero, one more axis cuts its rows into blocks.

    def read(self, tensor: Tensor, batch: tuple[int, ...], n: int, width: int) -> Tensor:
        """The matrices, of n by `width`. Fields of 8 bits come as signed bytes less 128."""
        self._check(batch, n, width)
        tensor = tensor.flatten(-2) if self.block_bytes else tensor
        if self.bits:
            words = tensor + self.addend if self.addend else tensor
            fields = split(words.movedim(self.packed_axis, -1), self.bits)
            if self.order:
                fields = fields.unflatten(-1, (-1, len(self.order)))[..., self.order].flatten(-2)
            tensor = fields.movedim(-1, self.packed_axis)
        matrices = (tensor.mT if self.n_is_last else tensor)[..., :n, :width]
        return (matrices ^ 128).view(torch.int8) if self.bits == 8 else matrices

    def write(self, matrices: Tensor) -> Tensor:
        tensor = matrices.view(torch.uint8) ^ 128 if self.bits == 8 else matrices
        tensor = tensor.mT if self.n_is_last else tensor
        if self.bits:
            fields = tensor.movedim(self.packed_axis, -1)
            if self.order:
                back = [self.order.index(i) for i in range(len(self.order))]
                fields = fields.unflatten(-1, (-1, len(back)))[..., back].flatten(-2)
            words = join(fields, self.bits, self.dtype).movedim(-1, self.packed_axis)
            tensor = words - self.addend if self.addend else words
        return tensor.to(self.dtype).contiguous().view(self.shape)

    def _check(self, batch: tuple[int, ...], n: int, width: int) -> None:
        wanted = [*batch, *((width, n) if self.n_is_last else (n, width))]
        fields = ""
        if self.bits:
            if self.dtype not in _WORDS:
                raise ValueError(f"{self.name} is {self.dtype}, and not int32 or uint8")
            in_word = 8 * self.dtype.itemsize // self.bits
            wanted[self.packed_axis] = -(-wanted[self.packed_axis] // in_word)
            fields = f" with bits={self.bits}"
        if self.block_bytes:
            wanted[-1:] = wanted[-1] // self.block_bytes, self.block_bytes
        if self.shape != tuple(wanted):
            raise ValueError(
                f"{self.name} has the shape {self.shape}, where the other tensors need "
                f"{tuple(wanted)}{fields}"
            )
