"""Quantised linear layers. All layers of one shape and format go the same way."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from hone._packing.operands import Form, Operands
from hone.torch import _quantised
from hone.torch._fused import linear, op
from hone.vllm import _formats, _fp8, _rivals, _summary
from hone.vllm._formats import Weight
from hone.vllm._linear import added_bias, adopt, fits
from hone.vllm._settings import Settings, reload_by_layers

_PREFIX = "hone_"
_NOT_CALLED = "in this mode vLLM does not give its weights to a kernel"


def _hold(layer: Any, weight: Weight, has_own_values: bool) -> None:
    """As parameters, which is what vLLM moves when it sleeps and updates when it reloads."""
    own = weight.operands
    tensors = {**own.named, "order": weight.order, "b": own.b if has_own_values else None}
    for name, each in tensors.items():
        held = None if each is None else nn.Parameter(each, requires_grad=False)
        layer.register_parameter(_PREFIX + name, held)
    layer._hone_form, layer._hone_names = tuple(own.form), tuple(own.named)


def _multiply(layer: Any, x: Tensor, bias: Tensor | None, in_blocks: bool, fuses: bool) -> Tensor:
    b = layer.hone_b if layer.hone_b is not None else layer.weight.T if in_blocks else layer.weight
    named = {name: getattr(layer, _PREFIX + name).data for name in layer._hone_names}
    weight = Operands(Form(*layer._hone_form), b.data, named)
    x = x if layer.hone_order is None else x.index_select(-1, layer.hone_order)
    if fits(layer, x, bias) and not (fuses and is_dynamo_compiling()):
        return linear.run(layer._hone_text, x, weight, None if bias is None else bias.data)
    output = _quantised.multiply(x.reshape(-1, x.shape[-1]).contiguous(), weight)
    return (output if bias is None else output + bias).view(*x.shape[:-1], -1)


def _why_not(
    text: str,
    weight: Weight,
    bias: Tensor | None,
    theirs: _rivals.Call,
    rival: str,
    settings: Settings,
) -> str:
    """Empty if hone's kernel is to run."""
    device = weight.operands.b.device
    most = settings.max_tokens if settings.numerics else max(settings.graph_sizes)
    configs = [site.config for site in op.prepare(text, most, device)]
    if not all(configs):
        return "it is not tuned"

    def ours(inputs: list[Tensor]) -> Tensor:
        x = inputs[0] if weight.order is None else inputs[0].index_select(-1, weight.order)
        return linear.run(text, x, weight.operands, bias)

    def rows(m: int) -> list[Tensor]:
        return [_rivals.random_rows(m, weight.k, weight.dtype, device)]

    if not _rivals.agree(
        ours, theirs, rows(most if most < 8 else 8), weight.operands.form.quantise == "on"
    ):
        return _rivals.DISAGREES
    if settings.numerics:
        return ""
    subject = text.replace(str(device), ""), configs
    return _rivals.why_slower(
        device, subject, rival, settings.graph_sizes, lambda m: _rivals.gain(ours, theirs, rows(m))
    )


def _offer_rival(text: str, weight: Weight, bias: Tensor | None, rival: _quantised.Rival) -> None:
    """Its trial has other values than the layer's, to catch a kernel that has kept the layer's."""
    own = weight.operands
    key = own.form, weight.dtype, tuple(own.b.shape)
    if key in _summary.rivals:
        return
    negated = (own.b.view(torch.uint8) ^ 0x80).view(own.b.dtype)
    other = Operands(own.form, negated, {name: 2 * each for name, each in own.named.items()})
    no_bias = None if bias is None else torch.zeros_like(bias)
    if _rivals.agree(
        lambda x: linear.run(text, x[0], other, no_bias),
        lambda x: rival.multiply(x[0], other, no_bias),
        [_rivals.random_rows(1, weight.k, weight.dtype, own.b.device)],
        quantises=True,
    ):
        _summary.rivals[key] = rival


def take(layer: Any, name: str, settings: Settings) -> bool:
    """Returns whether the layer is of this kind."""
    kernel = _formats.kernel_of(layer)
    if kernel is None or not hasattr(layer, "skip_bias_add"):
        return False
    if reason := reload_by_layers(settings):
        _summary.leave(name, reason)
        return True
    their_process: Callable[[Any], None] = kernel.process_weights_after_loading
    their_apply: Callable[..., Tensor] = kernel.apply_weights
    is_copied, in_blocks = _formats.is_copied(kernel), _formats.is_in_blocks(kernel)
    fuses = settings.fuses
    layer._hone_text = ""

    def process(layer: Any) -> None:
        _summary.left.pop((name, _NOT_CALLED), None)
        layer._hone_text, weight, loaded = "", None, set(layer._parameters)
        if not is_copied:
            their_process(layer)
        try:
            weight = _formats.weight_of(kernel, layer)
        except ValueError as error:
            _summary.leave(name, str(error))
        if weight is None:
            return their_process(layer) if is_copied else None
        # Marlin reorders the bias too.
        own_bias = None if layer.bias is None else layer.bias.data.clone()
        bias = None if added_bias(layer) is None else own_bias
        text = linear.text_of(
            name, weight.operands, bias, weight.k, weight.dtype, settings.numerics
        )
        key, reasons = (text, type(kernel)), _summary.quantised
        if is_copied and reasons.get(key) != "":
            their_process(layer)
        if key not in reasons:
            with _fp8.quantising_in_one_launch(kernel):
                reasons[key] = _why_not(
                    text,
                    weight,
                    bias,
                    lambda x: their_apply(layer, x[0], added_bias(layer)),
                    type(kernel).__name__,
                    settings,
                )
        if reasons[key]:
            _summary.leave(name, reasons[key])
            return None
        if is_copied:
            _drop_their_copy(layer, loaded, own_bias)
        else:
            _fp8.share_scales(layer, weight.operands)
            # Or newer releases quantise the input in the kernel before, which bypasses hone's.
            layer.requires_unquantized_input = True
            rival = _fp8.as_rival(kernel, their_apply, weight.operands.form)
            if rival and not settings.numerics:
                _offer_rival(text, weight, bias, rival)
        _hold(layer, weight, is_copied)
        return adopt(layer, text, weight.dtype)

    def apply(layer: Any, x: Any, bias: Tensor | None = None, **keywords: Any) -> Tensor:
        if not layer._hone_text or not (is_copied or (fits(layer, x, bias) and not keywords)):
            return their_apply(layer, x, bias, **keywords)
        return _multiply(layer, x, bias, in_blocks, fuses)

    _summary.leave(name, _NOT_CALLED)
    kernel.process_weights_after_loading, kernel.apply_weights = process, apply
    return True


def _drop_their_copy(layer: Any, loaded: set[str], bias: Tensor | None) -> None:
    """A reload must find the same parameters, whether or not vLLM's kernel had a trial here."""
    for name, parameter in list(layer.named_parameters(recurse=False)):
        if name not in loaded:
            delattr(layer, name)
        elif name not in ("bias", "weight_shape"):  # A reload may write the shape after this.
            parameter.data = parameter.data.new_empty(0)
    if bias is not None:
        layer.bias.data = bias
