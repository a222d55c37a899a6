"""Multiplies matrices with the kernels that hone has tuned."""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

from hone._client import configure, counts, lookup, matmul, refresh, tune
from hone._types import Choice, Counts, Error, Problem
from hone._weights import interleave, tile_scales

__all__ = [
    "Choice",
    "Counts",
    "Error",
    "Problem",
    "configure",
    "counts",
    "interleave",
    "lookup",
    "matmul",
    "refresh",
    "tile_scales",
    "tune",
]

# Stubs generated from the proto files are the package hone.v1, wherever they lie.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from hone import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        if name == "torch":  # On demand, since importing PyTorch takes seconds.
            return importlib.import_module("hone.torch")
        raise AttributeError(f"module 'hone' has no attribute {name!r}")


configure()
