"""A quantised B as `matmul` takes it, and the matrix that it stands for."""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hone._packing.layout import split
from hone._tracing import assume_constant_result

BLOCK = 128
A_TYPES = {torch.bfloat16: "bf16", torch.float16: "f16"}
_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
FP4_GROUPS = {"mxfp4": 32, "nvfp4": 16}


class Form(NamedTuple):
    """The fields of a problem that say how B is stored."""

    b_dtype: str
    scaling: str = ""
    interleaved: str = ""
    quantise: str = ""

    @property
    def bits(self) -> int:
        return 8 if self.b_dtype in ("s8", "e4m3") else 4


class Operands(NamedTuple):
    form: Form
    b: Tensor  # Its columns are contiguous.
    named: dict[str, Tensor]  # Scales and zero points.

    def keywords(self, a: Tensor) -> dict[str, Any]:
        """For `matmul`."""
        b_dtype, scaling, interleaved, quantise = self.form
        words = {"scaling": scaling, "interleaved": interleaved, "quantise": quantise}
        return {"dtype": f"{A_TYPES[a.dtype]},{b_dtype}", **words, **self.named}

    def fields(self, dtype: torch.dtype) -> dict[str, Any]:
        """For a `Problem` whose A has that type."""
        return self.form._asdict() | {
            "a_dtype": A_TYPES[dtype],
            "scale_dtype": A_TYPES.get(self.named["b_scale"].dtype, ""),
            "zero_points": "on" if "b_zero" in self.named else "",
        }

    def dequantised(self, dtype: torch.dtype) -> Tensor:
        """B in that type, K by N."""
        form, named = self.form, self.named
        codes = codes_of(self.b.mT, form)
        *_, n, k = codes.shape
        scales = named["b_scale"]
        if form.b_dtype in FP4_GROUPS:
            magnitudes = torch.tensor(_E2M1, device=codes.device)
            values = torch.cat([magnitudes, -magnitudes])[codes.int()]
            scales = torch.exp2(scales - 127.0) if form.b_dtype == "mxfp4" else scales
        else:
            values = codes.float()

        def spread(grid: Tensor) -> Tensor:
            """From a value for each group and column, to one for each weight."""
            group = FP4_GROUPS.get(form.b_dtype) or int(form.scaling.partition(":")[2] or k)
            return grid.float().mT.repeat_interleave(group, -1)[..., :n, :k]

        if "b_zero" in named:
            values -= spread(split(named["b_zero"], 4) if form.bits == 4 else named["b_zero"])
        elif form.b_dtype == "u4":
            values -= 8
        if form.scaling == "block":
            values *= scales.mT.repeat_interleave(BLOCK, -1).repeat_interleave(BLOCK, -2)[
                ..., :n, :k
            ]
        elif form.scaling == "tensor" and form.b_dtype not in FP4_GROUPS:
            values *= scales[..., None, None]
        else:
            values *= spread(scales[..., None, :] if form.scaling == "row" else scales)
        if "b_tensor_scale" in named:
            values *= named["b_tensor_scale"][..., None, None]
        return values.to(dtype).mT


def codes_of(values: Tensor, form: Form) -> Tensor:
    """An element for each weight, in the order of K."""
    codes = split(values, 4) if form.bits == 4 else values
    if not form.interleaved:
        return codes
    return codes.unflatten(-1, (-1, 8, 16 // form.bits)).mT.flatten(-3)


@functools.cache
def _multiplies_fp8(device: torch.device) -> bool:
    return bool(device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 9))


def multiplies_fp8(device: torch.device) -> bool:
    return _multiplies_fp8(device)


assume_constant_result(multiplies_fp8)


def of_fp8(weight: Tensor, scales: Tensor, input_scale: Tensor | None, quantises: bool) -> Operands:
    """Reads an N by K weight where it lies. Its scales are by block, by row or for all of it."""
    *batch, n, k = weight.shape
    scales, named = scales.float(), {}
    is_fixed = input_scale is not None and scales.numel() == 1 and not batch
    if scales.shape == (*batch, -(-n // BLOCK), -(-k // BLOCK)) and not is_fixed:
        scaling, scales = "block", scales.contiguous().mT
    elif scales.shape[len(batch) :] not in ((), (1,), (1, 1), (n,), (n, 1), (1, n)):
        raise ValueError(
            f"a weight of {tuple(weight.shape)} has scales of {tuple(scales.shape)}; FP8 may have "
            f"one, one for each row, or one for each {BLOCK} by {BLOCK}"
        )
    elif (scales := scales.reshape(*batch, -1)).shape[-1] == 1 and not quantises:
        scaling, scales = "tensor", scales[..., 0]
    elif input_scale is not None and is_fixed:
        scaling, scales, named = "tensor", scales[0], {"a_scale": input_scale.float().reshape(())}
    else:
        scaling, scales = "row", scales.expand(*batch, n).contiguous()
    form = Form("e4m3", scaling, quantise="on" if quantises else "")
    return Operands(form, weight.mT, {"b_scale": scales, **named})
