"""A Llama as a fast server writes it: joined weights, RoPE on neighbours, and a static cache."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    batch: int
    context: int

    @property
    def head_width(self) -> int:
        return self.width // self.heads


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    """`angles` has the cosine and the sine for each pair of a head's columns."""
    even, odd = x.float().unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = angles[:, None].unbind(-1)
    return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1).flatten(-2).type_as(x)


class Block(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.norms = nn.ModuleList(nn.RMSNorm(width, 1e-5) for _ in range(2))
        self.qkv = nn.Linear(width, width + 2 * sizes.key_heads * sizes.head_width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.gate_up = nn.Linear(width, 2 * sizes.hidden, bias=False)
        self.down = nn.Linear(sizes.hidden, width, bias=False)
        cache = sizes.batch, sizes.key_heads, sizes.context, sizes.head_width
        self.keys, self.values = (nn.Buffer(torch.randn(cache)) for _ in range(2))

    def forward(self, x: Tensor, position: Tensor, angles: Tensor, mask: Tensor) -> Tensor:
        sizes = self.sizes
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (-1, sizes.head_width))
        q, k, v = heads.split([sizes.heads, sizes.key_heads, sizes.key_heads], 2)
        self.keys[:, :, position] = rotate(k, angles).transpose(1, 2)
        self.values[:, :, position] = v.transpose(1, 2)
        # The heads that share a key attend as that many queries, so the cache is read once.
        queries = rotate(q, angles).view(sizes.batch, sizes.key_heads, -1, sizes.head_width)
        mixed = functional.scaled_dot_product_attention(queries, self.keys, self.values, mask)
        x = x + self.out(mixed.reshape(x.shape))
        gate, up = self.gate_up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up)


class PlainLlama(nn.Module):
    """It decodes one token for each sequence."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.vocabulary, sizes.width)
        self.blocks = nn.ModuleList(Block(sizes) for _ in range(sizes.layers))
        self.norm = nn.RMSNorm(sizes.width, 1e-5)
        self.head = nn.Linear(sizes.width, sizes.vocabulary, bias=False)
        rates = 500_000 ** -(torch.arange(0, sizes.head_width, 2) / sizes.head_width)
        turns = torch.arange(sizes.context)[:, None] * rates
        self.angles = nn.Buffer(torch.stack([turns.cos(), turns.sin()], -1))

    def forward(self, tokens: Tensor, position: Tensor) -> Tensor:
        mask = torch.arange(len(self.angles), device=tokens.device) <= position[:, None]
        x, angles = self.embedding(tokens), self.angles[position]
        for block in self.blocks:
            x = block(x, position, angles, mask)
        return self.head(self.norm(x))
