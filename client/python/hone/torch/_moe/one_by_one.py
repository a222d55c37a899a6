"""A layer of experts by PyTorch's ops, one expert at a time. It is right, and slow."""

import torch
from torch import Tensor

from hone import _core
from hone._packing.operands import Form, Operands
from hone._types import Problem
from hone.torch import _evaluation

_SCALES = ("scale", "zero", "tensor_scale")
_OF_WEIGHTS = {"B", "down", *(f"{name}_{kind}" for name in ("b", "down") for kind in _SCALES)}


def _matrix(
    tensors: dict[str, Tensor], name: str, expert: int, p: Problem, dtype: torch.dtype
) -> Tensor:
    if not p.b_dtype:
        return tensors[name][expert]
    given = {f"b_{kind}": tensors.get(f"{name.lower()}_{kind}") for kind in _SCALES}
    scales = {key: each[expert] for key, each in given.items() if each is not None}
    form = Form(p.b_dtype, p.scaling, p.interleaved)
    return Operands(form, tensors[name][expert], scales).dequantised(dtype)


def one_by_one(
    x: Tensor, ids: Tensor, weights: Tensor, tensors: dict[str, Tensor], problem: Problem
) -> Tensor:
    """`tensors` are the layer's, by their names in the problem."""
    shapes = {name: shape for name, _, shape in _core.operands_of(problem)}
    statements = _evaluation.parse(_core.epilogue_of(problem))
    # A graph that is being captured cannot know which tokens an expert has.
    takes_all = x.is_cuda and torch.cuda.is_current_stream_capturing()
    sums = torch.zeros_like(x, dtype=torch.float32)
    with torch._C._DisableAutocast():
        for expert in range(problem.groups):
            is_own = ids == expert
            has_own = is_own.any(-1)
            rows = slice(None) if takes_all else has_own.nonzero()[:, 0]
            if len(tokens := x[rows]) == 0:
                continue
            named = {
                name: each.reshape(shapes[name][0], -1)[expert % shapes[name][0]].squeeze()
                for name, each in tensors.items()
                if name not in _OF_WEIGHTS
            }
            up, down = (_matrix(tensors, name, expert, problem, x.dtype) for name in ("B", "down"))
            hidden = _evaluation.evaluate(statements, named, [tokens @ up], len(down))["D"]
            result = hidden.to(x.dtype).expand(len(tokens), len(down)) @ down
            result = result + named.get("down_bias", 0)
            weighted = result * torch.where(is_own, weights, 0).sum(-1, keepdim=True)[rows]
            sums[rows] += torch.where(has_own[rows, None], weighted, 0)
    return sums.to(x.dtype)
