"""hone's pass among vLLM's own, which replace patterns before it and write in place after it."""

import checkpoints
import stand_ins
import torch
from engines import EAGER, ON, run, run_apart, save_model

AS_ON_A_GPU = "compiler_stand_ins.compile_as_on_a_gpu"
STEPS = {"count": 2, "whole": True}


def test_the_layers_that_vllm_keeps_have_its_own_fusions(tmp_path, monkeypatch):
    monkeypatch.setitem(checkpoints.SIZES, "num_hidden_layers", 2)
    checkpoints.save_llama(tmp_path, "FP8_BLOCK", torch.bfloat16)
    kernels = "add_quantised_kernels", "compiler_stand_ins.fuse_norms_with_quantising"
    on = run_apart(
        tmp_path, AS_ON_A_GPU, *kernels, "leave_qkv_and_down_to_vllm", **STEPS, additional_config=ON
    )
    assert "qkv_proj: vLLM, since it is slower" in on.log
    # One for each layer, in each of two graphs. The second layer's overwrites hone's residual.
    assert on.log.count("fused 1 norms with quantising") == 4, on.log
    assert "o_proj (Mx128x128 bf16,e4m3, with add, pow, mul, sum): hone for 1 to 16" in on.log
    stand_ins.add_quantised_kernels(monkeypatch)
    assert on.error_from(run(tmp_path, **STEPS, **EAGER)) < 0.05


def test_norms_and_rope_may_overwrite_a_product(tmp_path):
    save_model(tmp_path, "llama")
    arguments = {**STEPS, "dtype": "float32"}
    in_place = {
        "ir_op_priority": {"rms_norm": ["vllm_c"], "fused_add_rms_norm": ["vllm_c"]},
        "compilation_config": {
            "custom_ops": ["none", "+rotary_embedding"],
            "pass_config": {"fuse_norm_quant": False},
        },
    }
    names = AS_ON_A_GPU, "compiler_stand_ins.allow_norms_in_place", "let_hone_win"
    on = run_apart(tmp_path, *names, **arguments, **in_place, additional_config=ON)
    assert "o_proj (Mx128x128 f32): hone for 1 to 16 tokens" in on.log
    assert "gate_up_proj (Mx512x128 f32, with neg, exp, add, div, mul): hone for 1 to 16" in on.log
    assert on.error_from(run(tmp_path, **arguments, **EAGER)) < 1e-4
