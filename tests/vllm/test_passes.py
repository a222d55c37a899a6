"""hone's pass among vLLM's own, which replace patterns before it and write in place after it."""

import checkpoints
import pytest
import stand_ins
import torch
import vllm
from engines import EAGER, ON, run, run_apart, save_model
from torch._higher_order_ops.auto_functionalize import auto_functionalized
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from hone.torch._fused.definition import OP
from hone.torch._fused.spec import Spec
from hone.vllm import _fusion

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


@torch.library.custom_op("stand_in::fused_allreduce_norm", mutates_args=["x", "residual"])
def fused_all_reduce(x: torch.Tensor, residual: torch.Tensor) -> None:
    """It is only traced. vLLM defines its own where it has FlashInfer."""


@pytest.mark.parametrize(("ranks", "overlaps"), [(1, [True, True]), (2, [False, True])])
def test_an_ordinary_launch_follows_a_fused_all_reduce(ranks, overlaps):
    def mlp(x, residual, gate_up, down):
        if ranks > 1:
            op = torch.ops.stand_in.fused_allreduce_norm.default
            _, x, residual = auto_functionalized(op, x=x, residual=residual)
        gate, up = (x @ gate_up).split(128, 1)
        return (gate.relu() * up) @ down, residual

    shapes = (8, 64), (8, 64), (64, 256), (128, 64)
    with FakeTensorMode():
        inputs = [torch.empty(each, dtype=torch.bfloat16, device="cuda") for each in shapes]
        graph = make_fx(mlp)(*inputs).graph
    config = vllm.config.VllmConfig()
    _fusion.add_pass(config)
    config.compilation_config.inductor_compile_config["post_grad_custom_post_pass"](graph)
    specs = [Spec.parse(each.args[1]) for each in graph.find_nodes(op="call_function", target=OP)]
    assert "relu" in specs[0].origin.fused
    assert ["overlap" in each.fields for each in specs] == overlaps
