"""What vLLM's compiler needs of a build for GPUs, so that its own passes run on a CPU."""

import importlib

import torch
import vllm
from torch._inductor.pattern_matcher import PatternMatcherPass
from vllm.compilation.passes import pass_manager
from vllm.compilation.passes.inductor_pass import enable_fake_mode
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.platforms.cpu import CpuPlatform

ONLY_NAMED = [
    "rms_norm_static_fp8_quant",
    "fused_add_rms_norm_static_fp8_quant",
    "rms_norm_dynamic_per_token_quant",
    "silu_and_mul_quant",
    "fused_qk_norm_rope",
]
FP8 = torch.float8_e4m3fn


def compile_as_on_a_gpu(patch):
    """The CPU's platform would trace the model once, and leave out vLLM's own passes."""
    theirs = CpuPlatform.check_and_update_config

    def check_and_update_config(config):
        theirs(config)
        compilation = config.compilation_config
        compilation.mode = vllm.config.CompilationMode.VLLM_COMPILE
        compilation.ir_enable_torch_wrap = True
        compilation.compile_sizes = [2]
        compilation.pass_config.fuse_act_quant = False  # Its ops have no stand-ins.

    patch.setattr(CpuPlatform, "check_and_update_config", staticmethod(check_and_update_config))
    for name in ONLY_NAMED:
        torch.library.define(f"_C::{name}", "() -> ()")


def quantise(x, codes, scales, group, *_):
    groups = x.float().unflatten(-1, (-1, group))
    scales.copy_(groups.abs().amax(-1).clamp(min=1e-10) / 448)
    codes.copy_((groups / scales[..., None]).clamp(-448, 448).flatten(-2))


def normalise_and_quantise(codes, x, weight, scales, epsilon, _limit, residual, group, _order):
    total = x.float()
    if residual is not None:
        total = total + residual
        residual.copy_(total)
    normalised = torch.nn.functional.rms_norm(total, weight.shape, eps=epsilon)
    quantise(normalised.to(x.dtype) * weight, codes, scales, group)


def add_quantising_ops(patch):
    for name, arguments, kernel in [
        (
            "_C::per_token_group_fp8_quant",
            "Tensor input, Tensor! output_q, Tensor! output_s, int group_size, float eps, "
            "float fp8_min, float fp8_max, bool scale_ue8m0, bool dummy_is_scale_transposed, "
            "bool dummy_is_tma_aligned",
            quantise,
        ),
        (
            "_C::rms_norm_per_block_quant",
            "Tensor! result, Tensor input, Tensor weight, Tensor! scale, float epsilon, "
            "Tensor? scale_ub, Tensor!? residual, int group_size, bool is_scale_transposed",
            normalise_and_quantise,
        ),
    ]:
        torch.library.define(name, f"({arguments}) -> ()")
        torch.library.impl(name, "cpu", kernel)

    def forward(self, x, *_, **__):
        codes = torch.empty(x.shape, dtype=FP8, device=x.device)
        scales = torch.empty(x.shape[0], x.shape[1] // 128, dtype=torch.float32, device=x.device)
        settings = 128, 1e-10, -448.0, 448.0, False, False, False
        torch.ops._C.per_token_group_fp8_quant(x, codes, scales, *settings)
        return codes, scales

    patch.setattr(QuantFP8, "forward_cpu", forward)


def fuse_norms_with_quantising(patch):
    """By vLLM's own patterns for block scaling. It follows `compile_as_on_a_gpu`."""
    add_quantising_ops(patch)
    from vllm.compilation.passes.fusion import rms_quant_fusion as fusion

    class Fusion(fusion.RMSNormQuantFusionPass):
        @enable_fake_mode
        def __init__(self, config):
            fusion.VllmPatternMatcherPass.__init__(self, config)
            self.patterns = PatternMatcherPass()
            layout = {"has_col_major_scales": False, "is_tma_aligned": False}
            for kind in (fusion.FusedAddRMSNormGroupQuantPattern, fusion.RMSNormGroupQuantPattern):
                kind(1e-6, FP8, fusion.GroupShape(1, 128), **layout).register(self.patterns)

        def __call__(self, graph):
            super().__call__(graph)
            fusion.logger.info("fused %d norms with quantising", self.matched_count)

    patch.setattr(pass_manager, "RMSNormQuantFusionPass", Fusion, raising=False)


def allow_norms_in_place(patch):
    """vLLM has those kernels on a CPU too, but offers them only on a GPU."""
    importlib.import_module("vllm.kernels")
    for op in (vllm.ir.ops.rms_norm, vllm.ir.ops.fused_add_rms_norm):
        patch.setattr(op.impls["vllm_c"], "supported", True)
