"""vLLM 0.26's own layer of experts, with each of its kernels for a format."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest import mock

import torch
import transformers
import vllm
from humming.layer import HummingMethod
from torch import Tensor
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.fused_moe import FusedMoE
from vllm.model_executor.layers.quantization import get_quantization_config
from vllm.v1.worker.workspace import init_workspace_manager

from expert_layers import GROUP, Layer, Shape

BACKENDS = {
    "bf16": ("triton",),
    "fp8": ("triton", "deep_gemm", "marlin", "humming"),
    "int4": ("marlin", "humming"),
    "mxfp4": ("triton", "marlin", "humming"),
}
_GPTQ = {"weight_packed": "qweight", "weight_scale": "scales"}
_QUANTISATIONS: dict[str, dict[str, Any]] = {
    "fp8": {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [GROUP, GROUP],
    },
    # vLLM gives Humming no experts from compressed-tensors, whose codes are the same.
    "int4": {
        "quant_method": "gptq",
        "bits": 4,
        "group_size": GROUP,
        "sym": True,
        "desc_act": False,
    },
    "mxfp4": {"quant_method": "gpt_oss_mxfp4"},
}


@contextmanager
def as_in_a_worker(device: torch.device) -> Iterator[None]:
    """Layers are built and called inside this."""
    with tempfile.TemporaryDirectory() as folder:
        transformers.MixtralConfig(architectures=["MixtralForCausalLM"]).save_pretrained(folder)
        words = {"dtype": "bfloat16", "skip_tokenizer_init": True, "enforce_eager": True}
        config = vllm.EngineArgs(folder, max_model_len=2048, **words).create_engine_config()
        with vllm.config.set_current_vllm_config(config):
            init_distributed_environment(1, 0, f"file://{folder}/ranks", 0, "gloo")
            initialize_model_parallel()
            init_workspace_manager(device)
            with set_forward_context(None, config):
                yield


def _load(experts: Any, layer: Layer) -> None:
    for prefix, weight in (("w13", layer.gate_up), ("w2", layer.down)):
        for name, tensor in weight.items():
            own, given = (_GPTQ[name], tensor.mT) if layer.format == "int4" else (name, tensor)
            held = getattr(experts, f"{prefix}_{own}").data
            # Some kernels pad gpt-oss's sizes.
            held.zero_()[tuple(map(slice, given.shape))] = given


def _humming_only_for(shape: Shape, tokens: Iterable[int]) -> AbstractContextManager[object]:
    """Humming would compile a kernel for every range of rows, and few of them are timed.

    vLLM pads each expert's rows to the first product's block, so the second must have that too.
    """
    rows = {math.ceil(each * shape.topk * shape.experts / shape.all_experts) for each in tokens}
    all_ranges = HummingMethod.get_default_tuning_configs

    def nearest(ranges: list[Any], m: int) -> Any:
        return min(ranges, key=lambda each: max(each[0] + 1 - m, m - each[1], 0))[2]

    def used_ranges(**given: Any) -> list[Any]:
        first, own = all_ranges(**given | {"sublayer_name": "w13"}), all_ranges(**given)
        used = []
        for before, m in itertools.pairwise([0, *sorted(rows)]):
            block = nearest(first, m)["block_shape"][0]
            fitting = [each for each in own if each[2]["block_shape"][0] == block]
            used.append([before, m, nearest(fitting or own, m)])
        return used

    return mock.patch.object(HummingMethod, "get_default_tuning_configs", used_ranges)


def layer_with(
    backend: str, layer: Layer, tokens: Iterable[int]
) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """It takes calls with those counts of tokens."""
    shape, config = layer.shape, vllm.config.get_current_vllm_config()
    config.kernel_config.moe_backend = backend
    config.compilation_config.static_forward_context.clear()
    given = _QUANTISATIONS.get(layer.format)
    quantisation = given and get_quantization_config(given["quant_method"]).from_config(given)
    experts = FusedMoE(
        shape.experts,
        shape.topk,
        shape.hidden,
        shape.width,
        params_dtype=torch.bfloat16,
        quant_config=quantisation,
        prefix="experts",
        activation="swigluoai" if shape.clamps else "silu",
        has_bias=shape.clamps,
    ).routed_experts
    _load(experts, layer)
    if shape.all_experts > shape.experts:
        ids = torch.arange(shape.all_experts, dtype=torch.int32)
        experts.global_num_experts = shape.all_experts
        experts._expert_map = ids.where(ids < shape.experts, -1)
    with _humming_only_for(shape, tokens):
        experts.quant_method.process_weights_after_loading(experts)
    padding = experts.moe_config.hidden_dim - shape.hidden

    def forward(x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        x = torch.nn.functional.pad(x, (0, padding)) if padding else x
        return experts.forward_modular(x, weights, ids)[:, : shape.hidden]

    return forward
