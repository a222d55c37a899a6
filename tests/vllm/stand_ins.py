"""What vLLM has on a GPU and lacks on a CPU, in plain PyTorch behind vLLM's own interfaces."""

import torch
import vllm
from vllm.model_executor.kernels import linear
from vllm.model_executor.layers.quantization.utils.nvfp4_emulation_utils import break_fp4_bytes
from vllm.model_executor.layers.quantization.utils.quant_utils import (
    unpack_quantized_values_into_int32,
)
from vllm.model_executor.parameter import permute_param_layout_
from vllm.platforms import PlatformEnum


class Integers(linear.MPLinearKernel):
    """Like Machete, it replaces the checkpoint's tensors with others that only it can read."""

    get_min_capability = classmethod(lambda cls: -1)
    can_implement = classmethod(lambda cls, config: (True, None))

    def process_weights_after_loading(self, layer):
        config = self.config
        values, scales, zeros, groups = self._get_weight_params(layer)

        def unpacked(each, packed_dim):
            each = permute_param_layout_(each, input_dim=0, output_dim=1, packed_dim=packed_dim)
            return unpack_quantized_values_into_int32(each.data, config.weight_type, packed_dim)

        values = unpacked(values, 0)
        scales = permute_param_layout_(scales, input_dim=0, output_dim=1).data
        if not config.has_g_idx:
            groups = torch.arange(len(values)) // (len(values) // len(scales))
        zeros = unpacked(zeros, 1)[groups.long()] if config.zero_points else config.weight_type.bias
        weight = (values - zeros).to(scales.dtype) * scales[groups.long()]
        self._transform_param(layer, self.w_q_name, lambda _: weight)
        layer.own_table = torch.nn.Parameter(torch.empty(0), requires_grad=False)  # As Marlin's.

    def apply_weights(self, layer, x, bias=None):
        return torch.nn.functional.linear(x, getattr(layer, self.w_q_name).T, bias)


class Blocks(linear.Fp8BlockScaledMMLinearKernel):
    is_supported = classmethod(lambda cls, compute_capability=None: (True, None))

    def apply_block_scaled_mm(self, A, B, As, Bs):  # noqa: N803
        a = A.float() * As.repeat_interleave(128, 1)
        b = B.float() * Bs.repeat_interleave(128, 0).repeat_interleave(128, 1)
        return (a @ b.T).to(self.config.out_dtype)


def stand_in_for_fp4_marlin(patch):
    def process(self, layer):
        values, scales = break_fp4_bytes(layer.weight, torch.float32), layer.weight_scale.float()
        if hasattr(layer, "weight_global_scale"):
            values *= scales.repeat_interleave(16, 1) * layer.weight_global_scale
        else:
            values *= torch.exp2(scales - 127).repeat_interleave(32, 1)
        layer.weight = torch.nn.Parameter(values.to(layer.params_dtype), requires_grad=False)

    def apply(self, layer, x, bias=None):
        return torch.nn.functional.linear(x, layer.weight, bias)

    for kernel, table in (
        (linear.MarlinNvFp4LinearKernel, linear._POSSIBLE_NVFP4_KERNELS),
        (linear.MarlinMxFp4LinearKernel, linear._POSSIBLE_MXFP4_KERNELS),
    ):
        patch.setattr(kernel, "is_supported", Blocks.is_supported)
        patch.setattr(kernel, "process_weights_after_loading", process)
        patch.setattr(kernel, "apply_weights", apply)
        patch.setitem(table, PlatformEnum.CPU, [kernel])


def add_quantised_kernels(patch):
    def by_one_scale(x, scale):
        scale = x.float().abs().max().reshape(1) / 448 if scale is None else scale
        return (x.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    patch.setattr(vllm._custom_ops, "scaled_fp8_quant", by_one_scale)
    patch.setitem(linear._POSSIBLE_KERNELS, PlatformEnum.CPU, [Integers])
    patch.setitem(linear._POSSIBLE_FP8_BLOCK_KERNELS, PlatformEnum.CPU, [Blocks])
    stand_in_for_fp4_marlin(patch)


def turn_on_batch_invariance(patch):
    """vLLM's own kernels for that mode are Triton's."""

    def norm(x, weight, eps, residual=None):
        x = x if residual is None else x + residual
        result = torch.nn.functional.rms_norm(x, x.shape[-1:], weight, eps)
        return result if residual is None else (result, x)

    patch.setenv("VLLM_BATCH_INVARIANT", "1")
    patch.setattr("vllm.model_executor.layers.batch_invariant.init_batch_invariance", lambda: None)
    patch.setattr("vllm.model_executor.layers.layernorm.rms_norm_batch_invariant", norm)


def let_hone_win(patch, by=2.0):
    """On a CPU it seldom does."""
    from hone.torch._fused import race

    patch.setattr(race, "ratio", lambda *arguments: by)


def set_gain(patch, gain_at):
    """Each race gives what that function does for its number of tokens."""
    from hone.torch._fused import race

    patch.setattr(race, "ratio", lambda device, ours, theirs, calls: gain_at(len(calls[0][0])))


def let_hone_win_up_to(patch, tokens=8):
    set_gain(patch, lambda m: 2.0 if m <= tokens else 0.5)


def let_hone_lose_from_9_to_16(patch):
    set_gain(patch, lambda m: 0.5 if 9 <= m <= 16 else 2.0)


def leave_qkv_and_down_to_vllm(patch):
    """If they are quantised. hone wins all else."""
    from hone.vllm import _rivals

    def why_slower(device, subject, *_):
        return "it is slower" if "qkv_proj" in subject[0] or "down_proj" in subject[0] else ""

    let_hone_win(patch)
    patch.setattr(_rivals, "why_slower", why_slower)
