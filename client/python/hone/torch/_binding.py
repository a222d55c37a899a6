"""Importing this gives the binding what it needs of PyTorch; see `torch.h`."""

from types import SimpleNamespace

import torch

from hone import _core
from hone._frameworks import framework_of
from hone.torch import _calls, _cpu_race

# The public forms of the last three each take as long as a launch. A CPU build lacks two of them.
_core.use_torch(
    SimpleNamespace(
        framework=framework_of(torch.Tensor),
        plain_types=_calls.PLAIN_TYPES,
        to_dlpack=torch.utils.dlpack.to_dlpack,
        allows_tf32=_calls.gpu_rounds_f32,
        only_multiplies=_calls.only_multiplies,
        gain_on_cpu=_cpu_race.gain,
        current_gpu=getattr(torch._C, "_cuda_getDevice", None),
        current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", None),
        empty_on_current_gpu=torch._C._dynamo.guards._empty_strided_cuda,
    )
)
