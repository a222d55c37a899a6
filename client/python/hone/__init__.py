"""Runs the kernels that hone has tuned: its own for products, and the user's."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from hone._client import configure, counts, lookup, matmul, refresh, tune
from hone._kernels.tune import tune_kernel
from hone._kernels.tuned import TunedKernel, load_kernel
from hone._types import Choice, Counts, Error, Problem
from hone._weights import interleave, tile_scales

__all__ = [
    "Choice",
    "Counts",
    "Error",
    "Problem",
    "TunedKernel",
    "configure",
    "counts",
    "interleave",
    "load_kernel",
    "lookup",
    "matmul",
    "refresh",
    "tile_scales",
    "tune",
    "tune_kernel",
]

# Stubs generated from the proto files are the package hone.v1, wherever they lie.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from hone import torch as torch
    from hone._packing.weight import PackedWeight as PackedWeight
    from hone._packing.weight import pack as pack
    from hone.torch._moe.function import moe as moe
else:

    def __getattr__(name: str) -> object:
        # These come on demand, since importing PyTorch takes seconds.
        if name == "torch":
            return importlib.import_module("hone.torch")
        if name == "moe":
            return importlib.import_module("hone.torch._moe.function").moe
        if name in ("pack", "PackedWeight"):
            return getattr(importlib.import_module("hone._packing.weight"), name)
        raise AttributeError(f"module 'hone' has no attribute {name!r}")


configure()
