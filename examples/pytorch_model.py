#!/usr/bin/env python3
"""Tunes a model's GEMMs and runs it with the fastest kernels. It uses a GPU if it can."""

import torch
from torch import Tensor, nn

import hone.torch


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(nn.functional.silu(self.gate(x)) * self.up(x))


@torch.no_grad()
def main() -> None:
    if torch.cuda.is_available():
        model, x = Mlp(4096, 14336).cuda().bfloat16(), torch.randn(16, 4096).cuda().bfloat16()
    else:
        model, x = Mlp(128, 256), torch.randn(16, 128)

    expected = model(x)
    hone.torch.tune(model, x, budget_s=4)
    print(f"greatest difference: {(model(x) - expected).abs().max():.2g}")
    hone.torch.report()


if __name__ == "__main__":
    main()
