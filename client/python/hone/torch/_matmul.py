"""`hone.matmul` inside a graph that `torch.compile` traces."""

import json
from typing import Any

import torch
from torch import Tensor

from hone import _client, _core
from hone._frameworks import TYPE_NAMES
from hone._tracing import assume_constant_result
from hone._types import Problem
from hone._weights import shape_of_found_scales

_NAMES = {getattr(torch, its): name for name, its in TYPE_NAMES.items()}


def _results(words: str, a: torch.dtype, b: torch.dtype, out: torch.dtype | None) -> Any:
    """D's type, the product's columns for each of D's, and the names of all outputs."""
    given = json.loads(words)
    a_name, _, b_name = given["dtype"].partition(",")
    if not a_name and not {a, b} <= set(_NAMES):
        raise ValueError(f"hone has no product of {a} and {b}; give dtype if they are packed")
    problem = Problem(
        2,
        2,
        2,
        a_dtype=a_name or _NAMES[a],
        b_dtype=b_name or a_name or _NAMES[b],
        out_dtype=_NAMES.get(out, ""),
        epilogue=given["epilogue"],
        scaling=given["scaling"],
        quantise=given["quantise"],
        device="cpu",
    )
    dtype, columns, outputs = _core.results_of(problem)
    return getattr(torch, TYPE_NAMES[dtype]), columns, tuple(outputs)


def _text(*words: tuple[str, str]) -> str:
    return json.dumps(dict(words))


assume_constant_result(_results)
assume_constant_result(_text)


def trace(
    a: Tensor, b: Tensor, out: Tensor | None, words: dict[str, str], operands: dict[str, Any]
) -> Tensor:
    tensors = {name: each for name, each in operands.items() if name not in ("alpha", "beta")}
    if shape := shape_of_found_scales(a, b, words["scaling"], words["quantise"], tensors):
        scales = a.new_empty(shape, dtype=torch.float32)
        tensors["a_scale"] = scales.mT if words["scaling"] == "block" else scales
    given = [a, b, *tensors.values()] + ([] if out is None else [out])
    if torch.is_grad_enabled() and any(each.requires_grad for each in given):
        raise ValueError("an operand needs a gradient, and matmul records none")
    text = _text(*words.items())
    dtype, columns, written = _results(text, a.dtype, b.dtype, None if out is None else out.dtype)
    if out is None:
        rows = (tensors["a_rows"].numel(),) if "a_rows" in tensors else a.shape[:-1]
        make = a.new_zeros if "offsets" in tensors else a.new_empty
        out = make((*rows, b.shape[-1] // columns), dtype=dtype)
    inputs = {"a": a, "b": b} | {name: x for name, x in tensors.items() if name not in written}
    outputs = {"out": out} | {name: x for name, x in tensors.items() if name in written}
    torch.ops.hone.matmul.default(
        list(inputs.values()),
        list(outputs.values()),
        ",".join([*inputs, *outputs]),
        text,
        operands.get("alpha", 1.0),
        operands.get("beta", 0.0),
    )
    return out


def _run(
    inputs: list[Tensor], outputs: list[Tensor], names: str, words: str, alpha: float, beta: float
) -> None:
    a, b, *others = (each.detach() for each in inputs)
    named = dict(zip(names.split(",")[2:], others + outputs, strict=True))
    _client.matmul(a, b, **json.loads(words), **named, alpha=alpha, beta=beta)


torch.library.define(
    "hone::matmul",
    "(Tensor[] inputs, Tensor(a!)[] outputs, str names, str words, Scalar alpha, Scalar beta)"
    " -> ()",
)
torch.library.impl("hone::matmul", ("cpu", "cuda"), _run)
torch.library.register_fake("hone::matmul", lambda *arguments: None)
