"""The epilogues of suites/fused.csv, as a PyTorch user would write them.

Each takes A, B as a K x N view, and its other inputs, and names its outputs as hone does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

Outputs = dict[str, Tensor]


def bias_gelu_tanh(a: Tensor, b: Tensor, bias: Tensor) -> Outputs:
    return {"D": functional.gelu(torch.addmm(bias, a, b), approximate="tanh")}


def swiglu(a: Tensor, b: Tensor) -> Outputs:
    gate, up = (a @ b).chunk(2, dim=1)
    return {"D": functional.silu(gate) * up}


def residual_sumsq(a: Tensor, b: Tensor, c: Tensor) -> Outputs:
    d = a @ b + c
    return {"D": d, "sumsq": d.float().square().sum(dim=1)}


def amax_fp8(a: Tensor, b: Tensor, scale: Tensor) -> Outputs:
    product = a @ b
    most = torch.finfo(torch.float8_e4m3fn).max
    d = (product * scale).clamp(-most, most).to(torch.float8_e4m3fn)
    return {"D": d, "amax": product.abs().max().float()}


def gelu_keeping_input(a: Tensor, b: Tensor, bias: Tensor) -> Outputs:
    pre = torch.addmm(bias, a, b)
    return {"D": functional.gelu(pre, approximate="tanh"), "pre": pre}


def relu_backward(a: Tensor, b: Tensor, pre: Tensor) -> Outputs:
    d = torch.where(pre > 0, a @ b, 0)
    return {"D": d, "dbias": d.sum(dim=0, dtype=torch.float32)}


@dataclass(frozen=True)
class Epilogue:
    function: Callable[..., Outputs]
    inputs: dict[str, str] = field(default_factory=dict)  # The indices of each, by its name.


EPILOGUES = {
    "bias_gelu_tanh": Epilogue(bias_gelu_tanh, {"bias": "n"}),
    "swiglu": Epilogue(swiglu),
    "residual_sumsq": Epilogue(residual_sumsq, {"C": "mn"}),
    "amax_fp8": Epilogue(amax_fp8, {"scale": ""}),
    "gelu_keeping_input": Epilogue(gelu_keeping_input, {"bias": "n"}),
    "relu_backward": Epilogue(relu_backward, {"pre": "mn"}),
}
