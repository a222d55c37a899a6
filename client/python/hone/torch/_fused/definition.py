"""Defines `hone::fused`. It is imported only on demand, since older PyTorch lacks the op's tag."""

import torch

from hone.torch._fused import op

# `graph` is empty, but in a graph's first op. It has no autograd, since it is put in after that.
torch.library.define(
    "hone::fused",
    "(Tensor[] inputs, str spec, str graph) -> Tensor[]",
    tags=[torch.Tag.needs_exact_strides],
)
torch.library.impl("hone::fused", ("cpu", "cuda"), op.run)
torch.library.register_fake("hone::fused", op.fake)
OP = torch.ops.hone.fused.default
