"""Runs a layer of experts, in eager code and in compiled graphs."""

import functools
import json
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from hone import _client, _core
from hone._frameworks import TYPE_NAMES
from hone._tracing import assume_constant_result
from hone._types import Choice, Error, Problem, is_tuned
from hone.torch import _quantised
from hone.torch._fused import server, tuning
from hone.torch._moe.experts import Experts
from hone.torch._moe.one_by_one import one_by_one

_MAX_CALLS = 4096


class _Call:
    """What is the same for each call of one layer's text on tensors of the same sizes."""

    def __init__(self, x: Tensor, ids: Tensor, experts: Experts) -> None:
        self.problem = experts.problem(x, ids.shape[-1])
        _check(self.problem, experts)
        names = ["A", "D", "topk_ids", "topk_weights", *experts.tensors]
        self._product = _core.FusedProduct(self.problem, names, False)
        self._may_start_daemon = True
        self._may_tune = not (_core.has_bundle() or server.current)

    def tune_once(self, x: Tensor, budget_s: float, is_dynamic: bool) -> None:
        """It waits, since a CUDA graph would keep an untuned kernel for good."""
        if not self._may_tune or (x.is_cuda and torch.cuda.is_current_stream_capturing()):
            return
        self._may_tune = False
        least, most = _core.range_around(self.problem.m)
        wanted = replace(self.problem, min_m=least, m=most) if is_dynamic else self.problem
        fields, _ = _core.FusedProduct(self.problem, [], True).choice()
        if not (wanted in tuning.asked or is_tuned(Choice(*fields))):
            tuning.asked.add(wanted)
            tuning.make_way([wanted])
            tuning.tune(Counter([wanted]), budget_s, otherwise="untuned")

    def run(self, tensors: list[Tensor]) -> None:
        try:
            self._product.run(tensors)
        except Error as error:
            if error.code != "FAILED_PRECONDITION" or not self._may_start_daemon:
                raise
            self._may_start_daemon = False
            _client.start_own_daemon()
            self._product.run(tensors)


def _misfit(name: str, given: Tensor, shape: tuple[int, int, int], problem: Problem) -> str:
    wanted, held = [x for x in shape if x != 1], list(given.shape)
    if name in ("B", "down"):  # As the caller has them, most likely.
        order = (0, 1, 2) if problem.layout else (0, 2, 1)
        wanted, held = [shape[i] for i in order], [held[i] for i in order]
    return (
        f"{'gate_up' if name == 'B' else name} must be {tuple(wanted)} to go with the other "
        f"tensors and the activation, and is {tuple(held)}"
    )


def _check(problem: Problem, experts: Experts) -> None:
    wanted = {name: (dtype, shape) for name, dtype, shape in _core.operands_of(problem)}
    if unknown := experts.tensors.keys() - wanted.keys():
        raise ValueError(f"the activation reads no tensor named {min(unknown)}")
    for name, (dtype, shape) in wanted.items():
        if name in ("A", "D", "topk_ids", "topk_weights"):
            continue
        if (given := experts.tensors.get(name)) is None:
            raise ValueError(f"the activation reads {name}, so pass it by that name")
        if [x for x in given.shape if x != 1] != [x for x in shape if x != 1]:
            raise ValueError(_misfit(name, given, shape, problem))
        # Bytes stand for the types that PyTorch lacks.
        if given.dtype != getattr(torch, TYPE_NAMES.get(dtype, "uint8")):
            raise ValueError(f"{name} is {given.dtype}, and the layer takes {dtype}")


_calls: dict[tuple[Any, ...], _Call] = {}
_parse = functools.cache(json.loads)
_warned: list[bool] = []


def _text(name: str, names: tuple[str, ...], fields: tuple[tuple[str, Any], ...]) -> str:
    return json.dumps([name, names, dict(fields), None])


def with_tuning(text: str, budget_s: float, is_dynamic: bool) -> str:
    """The text of a layer that is tuned at its first call. Zero is the default budget."""
    return json.dumps([*_parse(text)[:-1], [budget_s, is_dynamic]])


_cached_text = functools.cache(_text)
assume_constant_result(_text)


def _run(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    tensors: list[Tensor],
    text: str,
    own_path: Callable[[], Tensor] | None = None,
) -> Tensor:
    name, names, fields, how_to_tune = _parse(text)
    key = (text, x.shape, x.device, ids.shape, *((t.shape, t.stride(), t.dtype) for t in tensors))
    if (call := _calls.get(key)) is None:
        if len(_calls) >= _MAX_CALLS:
            _calls.clear()
        call = _calls[key] = _Call(x, ids, Experts(dict(zip(names, tensors, strict=True)), fields))
    out = x.new_empty(x.shape)
    if len(x) == 0:
        return out
    if how_to_tune:
        call.tune_once(x, *how_to_tune)
    try:
        call.run([x, out, ids, weights, *tensors])
    except Error as error:
        # Another path would give a token other bits.
        if error.code != "FAILED_PRECONDITION" or fields.get("numerics") == "batch-invariant":
            raise
        if not _warned:
            _warned.append(True)
            message = (
                f"hone: layers of experts without a kernel run PyTorch's ops. The first had {error}"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        _quantised.calls[name, call.problem, False] += 1
        if own_path is not None:
            return own_path()
        named = dict(zip(names, tensors, strict=True))
        return one_by_one(x, ids, weights, named, call.problem)
    _quantised.calls[name, call.problem, True] += 1
    return out


def run(
    name: str,
    experts: Experts,
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    own_path: Callable[[], Tensor] | None = None,
) -> Tensor:
    """`x`, `ids` and `weights` have a row for each token. `name` is the layer's in a report.

    Where there is no kernel, eager code runs the caller's `own_path` if it has one.
    """
    routing = ids.to(torch.int32).contiguous(), weights.float().contiguous()
    about = name, tuple(experts.tensors), tuple(experts.fields.items())
    tensors = list(experts.tensors.values())
    if is_dynamo_compiling():
        tensors = [each.detach() for each in tensors]
        return torch.ops.hone.moe.default(x.contiguous(), *routing, tensors, _text(*about))
    return _run(x.contiguous(), *routing, tensors, _cached_text(*about), own_path)


def _on_new_choices(is_new_source: bool) -> None:
    if is_new_source:
        _calls.clear()
        _warned.clear()


torch.library.define(
    "hone::moe",
    "(Tensor x, Tensor ids, Tensor weights, Tensor[] tensors, str text) -> Tensor",
    tags=[_quantised.KEEPS_STRIDES],
)
torch.library.impl("hone::moe", ("cpu", "cuda"), _run)
torch.library.register_fake("hone::moe", lambda x, *_: x.new_empty(x.shape))
_client.listeners.append(_on_new_choices)
OP = torch.ops.hone.moe.default
