"""The layers that `experts.py` times, with random weights as a checkpoint would hold them."""

from typing import NamedTuple

import torch
from torch import Tensor

import hone
from hone._packing.operands import Operands
from hone.torch._moe.experts import Experts, experts_of

GROUP = 128
CLAMPED_GATE = """
g = minimum(acc.even + bias.even[b,n], 7)
D = (clamp(acc.odd + bias.odd[b,n], -7, 7) + 1) * g * sigmoid(1.702 * g)
"""


class Shape(NamedTuple):
    experts: int
    all_experts: int  # On all ranks. This rank has the first.
    topk: int
    hidden: int
    width: int
    formats: tuple[str, ...] = ("bf16", "fp8", "int4")
    clamps: bool = False  # Whether it has gpt-oss's gate and biases.


SHAPES = {
    "qwen3-30b": Shape(128, 128, 8, 2048, 768),
    "mixtral": Shape(8, 8, 2, 4096, 14336),
    "gpt-oss-20b": Shape(32, 32, 4, 2880, 2880, ("bf16", "mxfp4"), clamps=True),
    "deepseek-v3": Shape(32, 256, 8, 7168, 2048),
}

Weight = dict[str, Tensor]  # By the tensors' names in a checkpoint, with the experts first.


class Layer(NamedTuple):
    shape: Shape
    format: str
    gate_up: Weight
    down: Weight


def _weight(shape: Shape, kind: str, n: int, k: int) -> Weight:
    """Its products have about the variance of their inputs."""
    size, unit = (shape.experts, n, k), k**-0.5
    if kind == "bf16":
        own = {"weight": torch.randn(size, dtype=torch.bfloat16) * unit}
    elif kind == "fp8":
        scales = (0.5 + torch.rand(shape.experts, n // GROUP, k // GROUP)) * unit
        values = torch.randn(size, dtype=torch.bfloat16).to(torch.float8_e4m3fn)
        own = {"weight": values, "weight_scale_inv": scales}
    else:
        codes = torch.randint(256, (*size[:2], k // 2), dtype=torch.uint8)
        if kind == "int4":
            scales = (0.5 + torch.rand(*size[:2], k // GROUP)) * unit / 4
            own = {"weight_packed": codes.view(torch.int32), "weight_scale": scales.bfloat16()}
        else:
            scales = torch.randint(119, 121, (*size[:2], k // 32), dtype=torch.uint8)
            own = {"weight": codes, "weight_scale": scales}
    return own | ({"bias": torch.randn(size[:2], dtype=torch.bfloat16)} if shape.clamps else {})


def layer_of(shape: Shape, kind: str) -> Layer:
    gate_up = _weight(shape, kind, 2 * shape.width, shape.hidden)
    return Layer(shape, kind, gate_up, _weight(shape, kind, shape.hidden, shape.width))


def _packed(kind: str, weight: Weight) -> Tensor | Operands:
    if kind == "bf16":
        return weight["weight"].mT
    if kind == "fp8":
        packed = hone.pack("fp8", **weight)
    elif kind == "int4":
        experts, n, words = weight["weight_packed"].shape
        size = torch.tensor([experts, n, 8 * words])
        packed = hone.pack("compressed-tensors", group_size=GROUP, weight_shape=size, **weight)
    else:
        blocks = weight["weight"].unflatten(-1, (-1, 16))
        packed = hone.pack("mxfp4", blocks=blocks, scales=weight["weight_scale"])
    return packed._operands(torch.bfloat16)


def for_hone(layer: Layer) -> Experts:
    shape, kind, gate_up, down = layer
    fields = {
        "epilogue": CLAMPED_GATE if shape.clamps else "swiglu",
        "all_groups": shape.all_experts,
    }
    biases = {"bias": gate_up["bias"], "down_bias": down["bias"]} if shape.clamps else {}
    return experts_of(_packed(kind, gate_up), _packed(kind, down), torch.bfloat16, fields, biases)


def routed_tokens(shape: Shape, count: int) -> list[Tensor]:
    """Tokens, their experts' ids, and those experts' weights."""
    weights, ids = torch.randn(count, shape.all_experts).topk(shape.topk)
    return [torch.randn(count, shape.hidden, dtype=torch.bfloat16), ids.int(), weights.softmax(-1)]


def used_bytes(layer: Layer, ids: Tensor) -> int:
    all_bytes = sum(x.nbytes for each in (layer.gate_up, layer.down) for x in each.values())
    return int(all_bytes * (ids.unique() < layer.shape.experts).sum() // layer.shape.experts)
