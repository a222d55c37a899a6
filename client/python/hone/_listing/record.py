"""Runs a model on the meta device, and notes each multiplication by one of its weights."""

import functools
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.pytorch_utils import Conv1D

from hone._listing.product import Product
from hone.torch._moe.modules import activation_of, is_experts

# A prime, so that a layer's rows are a multiple of it only if they follow the tokens.
_TOKENS = 13

_aten = torch.ops.aten
# The position of A among the arguments. B follows it.
_PRODUCTS = {_aten.mm: 0, _aten.bmm: 0, _aten.addmm: 1, _aten.baddbmm: 1}
_COPIES = (_aten._to_copy, _aten.clone, _aten._unsafe_view)


def record(model: nn.Module) -> tuple[list[Product], list[str]]:
    """The products of one forward step, and warnings. It leaves the model unfit for other use."""
    recorder = _Recorder(model)
    warnings = []
    takes_text = "input_ids" in inspect.signature(model.forward).parameters
    if takes_text:
        try:
            with torch.no_grad(), torch.device("meta"), recorder:
                model(**_text_inputs(model))
        except Exception as error:  # The model's code may raise anything.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            warnings.append(
                f"the model stopped on the meta device ({cause}), so its later layers count once"
                " each, and weights outside linear layers and experts may be missing"
            )
    # A vision tower, say, does not run on text.
    reached = {product.path for product in recorder.products}
    others = [product for product in _layers(model) if product.path not in reached]
    return recorder.products + others, warnings


def _text_inputs(model: nn.Module) -> dict[str, Any]:
    tokens = torch.zeros(1, _TOKENS, dtype=torch.long)
    accepted = inspect.signature(model.forward).parameters
    inputs = {"input_ids": tokens, "decoder_input_ids": tokens, "use_cache": False}
    return {name: value for name, value in inputs.items() if name in accepted}


def _type_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _of_experts(path: str, experts: nn.Module, experts_per_token: int) -> Iterator[Product]:
    for name in ("gate_up_proj" if experts.has_gate else "up_proj", "down_proj"):
        weight = getattr(experts, name)
        groups, n, k = (weight.mT if experts.is_transposed else weight).shape
        yield Product(
            f"{path}.{name}",
            "experts",
            n,
            k,
            _type_name(weight),
            bias=experts.has_bias,
            layout="rrr" if experts.is_transposed else "rcr",
            matrices=groups,
            rows_per_token=experts_per_token,
            activation="" if name == "down_proj" else activation_of(experts),
        )


def _of_layer(path: str, layer: nn.Module, rows_per_token: int = 1) -> Product:
    is_transposed = isinstance(layer, Conv1D)
    n, k = (layer.weight.T if is_transposed else layer.weight).shape
    return Product(
        path,
        "linear" if type(layer).forward in (nn.Linear.forward, Conv1D.forward) else "layer",
        n,
        k,
        _type_name(layer.weight),
        bias=layer.bias is not None,
        layout="rrr" if is_transposed else "rcr",
        rows_per_token=rows_per_token,
    )


def _layers(model: nn.Module) -> Iterator[Product]:
    for path, module in model.named_modules():
        if isinstance(module, nn.Linear | Conv1D):
            yield _of_layer(path, module)
        elif isinstance(module, nn.MultiheadAttention) and module.in_proj_weight is not None:
            weight, bias = module.in_proj_weight, module.in_proj_bias is not None
            n, k = weight.shape
            yield Product(f"{path}.in_proj_weight", "parameter", n, k, _type_name(weight), bias)
        elif is_experts(module):
            yield from _of_experts(path, module, getattr(module.config, "num_experts_per_tok", 1))


def _rows_per_token(rows: int) -> int:
    return rows // _TOKENS if rows > 0 and rows % _TOKENS == 0 else 1


class _Recorder(TorchDispatchMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.products: list[Product] = []
        # The weights, and their views and copies. Holding each keeps its id from being used again.
        self._weights = {
            id(weight): (path, weight)
            for path, weight in model.named_parameters()
            if weight.dim() > 1
        }
        self._modules = dict(model.named_modules())
        self._results: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        for path, module in self._modules.items():
            if type(module).forward in (nn.Linear.forward, Conv1D.forward):
                module.forward = functools.partial(self._run_layer, path, module)
            elif is_experts(module):
                module.forward = functools.partial(self._run_experts, path, module)

    def _run_layer(self, path: str, layer: nn.Module, input: Tensor) -> Tensor:
        self.products.append(_of_layer(path, layer, _rows_per_token(input.shape[:-1].numel())))
        return input.new_empty(*input.shape[:-1], self.products[-1].n)

    def _run_experts(self, path: str, experts: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        """The routing has no values here, so the experts' own code cannot run."""
        states, routing, *_ = (*args, *kwargs.values())
        self.products.extend(_of_experts(path, experts, routing.shape[-1]))
        return torch.empty_like(states)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        operator = func.overloadpacket
        if operator is _aten._local_scalar_dense and args[0].is_meta:
            return torch.zeros((), dtype=args[0].dtype, device="cpu").item()
        result = self._run(func, args, kwargs or {})
        if operator in _PRODUCTS:
            a, b = args[_PRODUCTS[operator] :][:2]
            if id(b) in self._weights:
                self._note(self._weights[id(b)][0], a, b, adds=_PRODUCTS[operator] > 0)
            elif id(a) in self._weights:  # Mamba, for one, computes the transposed product.
                self._note(self._weights[id(a)][0], b.mT, a.mT, adds=False)
        elif (func.is_view or operator in _COPIES) and id(args[0]) in self._weights:
            for view in result if isinstance(result, list | tuple) else [result]:
                self._weights[id(view)] = (self._weights[id(args[0])][0], view)
        return result

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Most meta kernels are slow Python, and each layer repeats the calls of the last."""
        if func.is_view or func._schema.is_mutable:
            return func(*args, **kwargs)
        key = (func, repr(_outline(args)), repr(_outline(list(kwargs.items()))))
        if key in self._results:
            sizes, strides, dtype = self._results[key]
            return torch.empty_strided(sizes, strides, dtype=dtype, device="meta")
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_meta:
            self._results[key] = (result.shape, result.stride(), result.dtype)
        return result

    def _note(self, weight: str, a: Tensor, b: Tensor, adds: bool) -> None:
        path = weight.removesuffix(".weight")
        owner = self._modules.get(path)
        is_shared = b.dim() == 2 or b.stride(0) == 0 or b.shape[0] == 1
        self.products.append(
            Product(
                path,
                "layer" if isinstance(owner, nn.Linear) else "parameter",
                b.shape[-1],
                b.shape[-2],
                _type_name(b),
                bias=adds,
                layout="rcr" if b.stride(-2) == 1 else "rrr",
                matrices=1 if is_shared else b.shape[0],
                rows_per_token=_rows_per_token(a.shape[:-1].numel() if is_shared else a.shape[-2]),
            )
        )


def _outline(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (tuple(value.shape), value.stride(), value.dtype, value.is_meta)
    return [_outline(each) for each in value] if isinstance(value, list | tuple) else value
