#!/usr/bin/env python3
"""Records a model's GEMMs, has honed tune them, and patches the model. It uses a GPU if it can."""

import torch
from torch import Tensor, nn

import hone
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

    with hone.torch.record(model, None) as workload:
        expected = model(x)
    for problem, choice in hone.tune(workload, budget_s=4).items():
        print(f"{problem.m}x{problem.n}x{problem.k}: {choice.speedup:.2f} by {choice.config}")

    hone.torch.patch(model)
    print(f"greatest difference: {(model(x) - expected).abs().max():.2g}")
    print(hone.counts())


if __name__ == "__main__":
    main()
