"""hone's kernels in PyTorch models."""

from hone.torch import _binding as _binding
from hone.torch._backend import inductor_options
from hone.torch._layers import patch
from hone.torch._ops import linear
from hone.torch._record import record, tune
from hone.torch._repack import repack
from hone.torch._report import report

__all__ = ["inductor_options", "linear", "patch", "record", "repack", "report", "tune"]
