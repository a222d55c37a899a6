"""A linear layer as the op, for code that no pass sees."""

import torch
from torch import Tensor

from hone._packing.operands import BLOCK, Operands
from hone.torch import _calls
from hone.torch._fused import op
from hone.torch._fused.definition import OP
from hone.torch._fused.spec import Origin, Spec, TensorSpec


def _tensors(weight: Tensor | Operands, bias: Tensor | None) -> dict[str, Tensor]:
    """`weight` is N by K if it is a tensor."""
    own = {"B": weight.b, **weight.named} if isinstance(weight, Operands) else {"B": weight.T}
    return own if bias is None else {**own, "bias": bias}


def text_of(
    name: str,
    weight: Tensor | Operands,
    bias: Tensor | None,
    k: int,
    dtype: torch.dtype,
    numerics: str,
) -> str:
    """The spec of a layer whose M varies."""
    tensors = _tensors(weight, bias)
    fields = (
        weight.fields(dtype)
        if isinstance(weight, Operands)
        else {"a_dtype": _calls.TYPE_NAMES[dtype]}
    )
    in_blocks = fields.get("scaling") == "block"

    def spec_of(name: str, dtype: torch.dtype, *shape: int | str) -> TensorSpec:
        by_columns = name == "B" or (in_blocks and name.endswith("_scale"))
        return TensorSpec(name, str(dtype).removeprefix("torch."), shape, by_columns)

    scratch = []
    if fields.get("quantise") == "on" and "a_scale" not in tensors:
        scratch = [spec_of("a_scale", torch.float32, "m", *([-(-k // BLOCK)] if in_blocks else []))]
    b = tensors["B"]
    return Spec(
        "quantised" if isinstance(weight, Operands) else "plain",
        str(b.device),
        (spec_of("A", dtype, "m", k), *(spec_of(x, y.dtype, *y.shape) for x, y in tensors.items())),
        (spec_of("D", dtype, "m", b.shape[-1]),),
        tuple(scratch),
        {"m": "m"},
        fields | {"epilogue": "" if bias is None else "D = acc + bias[n]", "numerics": numerics},
        origin=Origin(name, "forward"),
    ).text()


def run(text: str, x: Tensor, weight: Tensor | Operands, bias: Tensor | None) -> Tensor:
    """The arguments are like those that the text was made from."""
    inputs = [x.reshape(-1, x.shape[-1]).contiguous(), *_tensors(weight, bias).values()]
    (output,) = (OP if torch.compiler.is_dynamo_compiling() else op.run)(inputs, text, "")
    return output.view(*x.shape[:-1], output.shape[-1])
