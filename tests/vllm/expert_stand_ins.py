"""vLLM's GPU kernels for experts, in plain PyTorch. Those for CPUs do their own routing."""

import torch
from vllm.model_executor.layers.fused_moe.experts.int4_emulation_moe import (
    Int4EmulationTritonExperts,
)
from vllm.model_executor.layers.fused_moe.experts.marlin_moe import MarlinExperts
from vllm.model_executor.layers.fused_moe.experts.triton_moe import TritonExperts
from vllm.model_executor.layers.fused_moe.oracle import int_wna16
from vllm.model_executor.layers.fused_moe.oracle.mxfp4 import Mxfp4MoeBackend
from vllm.model_executor.layers.fused_moe.oracle.unquantized import UnquantizedMoeBackend
from vllm.model_executor.layers.fused_moe.router.fused_topk_router import FusedTopKRouter
from vllm.model_executor.layers.fused_moe.unquantized_fused_moe_method import (
    UnquantizedFusedMoEMethod,
)
from vllm.model_executor.layers.quantization import mxfp4
from vllm.model_executor.layers.quantization.utils.flashinfer_utils import swap_w13_to_w31
from vllm.model_executor.layers.quantization.utils.nvfp4_emulation_utils import break_fp4_bytes
from vllm.model_executor.layers.quantization.utils.quant_utils import (
    unpack_quantized_values_into_int32,
)
from vllm.scalar_type import scalar_types
from vllm.v1.worker import workspace


def _route(self, hidden_states, router_logits, indices_type, **others):
    weights, ids = router_logits.float().softmax(-1).topk(self.top_k)
    return weights / weights.sum(-1, keepdim=True) if self.renormalize else weights, ids.int()


def _swiglu(both):
    gate, up = both.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def _layer(x, gate_up, down, ids, weights, activation=_swiglu, biases=None):
    up_bias, down_bias = (each[ids] for each in biases) if biases else (0, 0)
    hidden = activation(torch.einsum("mk,mtnk->mtn", x.float(), gate_up[ids].float()) + up_bias)
    each = torch.einsum("mtn,mtkn->mtk", hidden, down[ids].float()) + down_bias
    return (each * weights[..., None]).sum(1).to(x.dtype)


def for_16_bits(patch, backend="TRITON"):
    """FlashInfer's kernels swap gate and up. Returns the sizes of the calls that reach this one."""
    swaps, sizes = backend != "TRITON", []

    def process(self, layer):
        self.unquantized_backend = UnquantizedMoeBackend[backend]
        if swaps:
            layer.w13_weight.data = swap_w13_to_w31(layer.w13_weight.data).contiguous()

    def apply(self, layer, x, topk_weights, topk_ids, **others):
        sizes.append(len(x))
        gate_up = swap_w13_to_w31(layer.w13_weight) if swaps else layer.w13_weight
        return _layer(x, gate_up, layer.w2_weight, topk_ids, topk_weights)

    method = UnquantizedFusedMoEMethod
    patch.setattr(FusedTopKRouter, "_compute_routing", _route)
    patch.setattr(method, "is_monolithic", False)
    patch.setattr(method, "supports_internal_mk", True)
    patch.setattr(method, "process_weights_after_loading", process)
    patch.setattr(method, "apply", apply)
    return sizes


def _replace_kernel(patch, kernel, widened=lambda self, *weights: weights):
    sizes = []

    def apply(self, output, hidden_states, w1, w2, topk_weights, topk_ids, **others):
        sizes.append(len(hidden_states))
        output.copy_(_layer(hidden_states, *widened(self, w1, w2), topk_ids, topk_weights))

    patch.setattr(FusedTopKRouter, "_compute_routing", _route)
    patch.setattr(workspace, "_manager", workspace.WorkspaceManager(torch.device("cpu")))
    patch.setattr(kernel, "is_supported_config", lambda *_: (True, None))
    patch.setattr(kernel, "expects_unquantized_inputs", True)
    patch.setattr(kernel, "apply", apply)
    return sizes


def for_integers(patch):
    """With `moe_backend="emulation"`, vLLM's own code reads the weights and widens them."""
    return _replace_kernel(patch, Int4EmulationTritonExperts)


def for_8_bit_integers(patch):
    """vLLM's emulation itself reads only 4 bits."""

    def widen(words, scales, zeros, transpose_output):
        kind = scalar_types.uint8b128
        values = unpack_quantized_values_into_int32(words, kind, packed_dim=1) - kind.bias
        weight = values * scales.repeat_interleave(values.shape[1] // scales.shape[1], 1).float()
        return weight.mT.contiguous() if transpose_output else weight

    patch.setattr(int_wna16, "_unpack_and_dequant_int4_gptq", widen)
    return for_integers(patch)


def for_fp8_blocks(patch):
    """It goes with `moe_backend="triton"`, and does not round the activations."""

    def widened(self, *weights):
        return (
            weight.float() * scales.repeat_interleave(128, 1).repeat_interleave(128, 2)
            for weight, scales in zip(weights, (self.w1_scale, self.w2_scale), strict=True)
        )

    return _replace_kernel(patch, TritonExperts, widened)


def for_gpt_oss(patch, backend="MARLIN"):
    """Like Marlin, it has vLLM pad the weights, and it reorders them and the biases."""
    sizes = []

    def process(self, layer):
        for name in ("w13", "w2"):
            weight, bias = (getattr(layer, f"{name}_{each}") for each in ("weight", "bias"))
            scales = torch.exp2(getattr(layer, f"{name}_weight_scale").float() - 127)
            values = break_fp4_bytes(weight.flatten(0, 1), torch.float32).view(*scales.shape, 32)
            weight.data = (values * scales[..., None]).flatten(-2)
            bias.data.copy_(bias.flip(-1))

    def activation(both):
        gate, up = both[..., ::2].clamp(max=7), both[..., 1::2].clamp(-7, 7)
        return (up + 1) * gate * torch.sigmoid(1.702 * gate)

    def apply(self, layer, x, topk_weights, topk_ids, **others):
        sizes.append(len(x))
        weights, biases = (layer.w13_weight, layer.w2_weight), (layer.w13_bias, layer.w2_bias)
        return _layer(x, *weights, topk_ids, topk_weights, activation, [b.flip(-1) for b in biases])

    method, chosen = mxfp4.GptOssMxfp4MoEMethod, (Mxfp4MoeBackend[backend], MarlinExperts)
    patch.setattr(FusedTopKRouter, "_compute_routing", _route)
    patch.setattr(mxfp4, "select_mxfp4_moe_backend", lambda *_: chosen)
    patch.setattr(method, "supports_internal_mk", True)
    patch.setattr(method, "get_fused_moe_quant_config", lambda *_: None)
    patch.setattr(method, "process_weights_after_loading", process)
    patch.setattr(method, "apply", apply)
    return sizes
