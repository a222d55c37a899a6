#!/usr/bin/env python3
"""Measures the host's time for one launch from Python, beside PyTorch's."""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

import hone.torch
from driver import PROGRAMS, private_daemon

CALLS = 200  # Too few to fill the stream's queue, so that none waits for the GPU.
ROUNDS = 101


def host_us(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1e6 * (time.perf_counter() - began) / CALLS


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    arguments = parser.parse_args()

    a, weight = (torch.randn(rows, 1024).cuda().bfloat16() for rows in (16, 1024))
    b, other = weight.T, a[:8]
    layer = torch.nn.Linear(1024, 1024, bias=False).cuda().bfloat16()
    patched = hone.torch.patch(copy.deepcopy(layer))
    pairs: dict[str, list[Callable[[], object]]] = {
        "hone.matmul, torch.mm": [lambda: hone.matmul(a, b), lambda: torch.mm(a, b)],
        "hone.torch.linear, functional.linear": [
            lambda: hone.torch.linear(a, weight),
            lambda: torch.nn.functional.linear(a, weight),
        ],
        "nn.Linear, patched and not": [lambda: patched(a), lambda: layer(a)],
        "the same, at an M that is not tuned": [lambda: patched(other), lambda: layer(other)],
    }
    with private_daemon(arguments.programs) as daemon:
        hone.configure(server=daemon.address, tune_on_miss=False)
        daemon("tune", "16x1024x1024", "--families=sm90", "--trials=8")
        daemon("pin", "16x1024x1024")
        for name, calls in pairs.items():
            rounds = [[host_us(call) for call in calls] for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name}: {ours:.2f} us, {theirs:.2f} us; {ours / theirs:.2f} of PyTorch's time")
    print(hone.counts())


if __name__ == "__main__":
    main()
