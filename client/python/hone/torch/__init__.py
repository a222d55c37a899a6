"""hone's kernels in PyTorch models."""

from hone.torch._layers import patch
from hone.torch._ops import linear
from hone.torch._record import record

__all__ = ["linear", "patch", "record"]
