"""Layers of experts, with the plug-in and without it."""

import expert_models
import expert_stand_ins
import pytest
import stand_ins
from engines import EAGER, ON, run, save_model, weights_bytes
from vllm import envs

INTEGERS = {**EAGER, "moe_backend": "emulation", "count": 2}


@pytest.fixture(autouse=True)
def hone_wins(monkeypatch):
    stand_ins.let_hone_win(monkeypatch)
    stand_ins.add_quantised_kernels(monkeypatch)


def line_of_experts(result):
    [line] = (x for x in result.log.splitlines() if x.startswith("hone: ") and ".experts" in x)
    return line


@pytest.fixture(scope="module")
def mixtral(home):
    model = save_model(home / "mixtral", "mixtral", num_local_experts=4, num_hidden_layers=1)
    return {**EAGER, "model": model, "dtype": "float32"}


@pytest.mark.parametrize("backend", ["TRITON", "FLASHINFER_CUTLASS"])
def test_experts_give_vllms_results(mixtral, monkeypatch, backend):
    sizes = expert_stand_ins.for_16_bits(monkeypatch, backend)
    off, on = (
        run(**mixtral),
        run(**mixtral, additional_config=ON, after_start=lambda _: sizes.clear()),
    )
    on.assert_like(off, 1e-3)
    assert line_of_experts(on).endswith("hone for 1 to 16 tokens")
    assert not sizes


def test_experts_in_an_unknown_order_are_left_though_dummy_weights_hide_it(mixtral, monkeypatch):
    expert_stand_ins.for_16_bits(monkeypatch, "FLASHINFER_TRTLLM")
    on = run(**mixtral, additional_config=ON, load_format="dummy")
    assert "experts: vLLM, since FLASHINFER_TRTLLM keeps the weights in its own order" in on.log


def test_vllms_experts_have_run_their_largest_size_at_a_warm_start(mixtral, monkeypatch, tmp_path):
    sizes = expert_stand_ins.for_16_bits(monkeypatch)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    monkeypatch.setattr(
        "hone.vllm._rivals.gain", lambda ours, theirs, inputs: 0.5 if len(inputs[0]) == 16 else 2
    )
    larger = {"max_num_batched_tokens": 32, "additional_config": ON}
    run(**mixtral, **larger)
    sizes.clear()
    assert "vLLM for 9 to 16 tokens" in run(**mixtral, **larger).log
    assert max(sizes) == 16


def test_a_data_parallel_rank_keeps_the_kernel_that_gathers_all_tokens(mixtral, monkeypatch):
    from hone.vllm import _expert_formats

    expert_stand_ins.for_16_bits(monkeypatch)

    def check(model):
        layer = model.model.layers[0].block_sparse_moe.experts.routed_experts
        dtype, parallel = layer.moe_config.in_dtype, layer.moe_config.moe_parallel_config
        _expert_formats.in_place(layer, dtype, "")
        with monkeypatch.context() as patch:
            patch.setattr(parallel, "dp_size", 2)
            assert not parallel.use_all2all_kernels
            with pytest.raises(ValueError, match="moves tokens between ranks"):
                _expert_formats.in_place(layer, dtype, "")

    run(**mixtral, count=1, after_start=lambda engine: engine.apply_model(check))


def assert_repacked_once(folder, sizes, types, **arguments):
    def note(engine):
        held.append(weights_bytes(engine, ".experts."))
        sizes.clear()

    held = []
    off = run(folder, note, whole=True, **arguments)
    on = run(folder, note, whole=True, **arguments, additional_config=ON)
    assert types in line_of_experts(on)
    assert line_of_experts(on).endswith("hone for 1 to 16 tokens")
    assert not sizes
    on.assert_like(off, 0.03)
    assert on.error_from(off) < 0.02
    # The stand-ins hold 16 or 32 bits for each weight.
    assert held[1] < held[0] / 3


@pytest.mark.parametrize(
    ("method", "settings"), [("W4A16_ASYM", {}), ("gptq", {"symmetric": True}), ("awq", {})]
)
def test_experts_of_integers_give_vllms_results(tmp_path, monkeypatch, method, settings):
    expert_models.save_qwen(tmp_path, method, **settings)
    assert_repacked_once(tmp_path, expert_stand_ins.for_integers(monkeypatch), "u4", **INTEGERS)


@pytest.mark.parametrize("groups", [{"group_size": 128}, {"strategy": "channel"}])
def test_experts_of_8_bit_integers_give_vllms_results(tmp_path, monkeypatch, groups):
    expert_models.save_qwen(tmp_path, {"weights": {"num_bits": 8, "type": "int", **groups}})
    sizes = expert_stand_ins.for_8_bit_integers(monkeypatch)
    assert_repacked_once(tmp_path, sizes, "8", **INTEGERS)


@pytest.mark.parametrize("method", ["fp8", "FP8_BLOCK"])
def test_fp8_experts_give_vllms_results_from_the_same_weights(tmp_path, monkeypatch, method):
    def note(engine):
        held.append(weights_bytes(engine, ".experts."))
        sizes.clear()

    expert_models.save_qwen(tmp_path, method)
    held, sizes = [], expert_stand_ins.for_fp8_blocks(monkeypatch)
    arguments = {**EAGER, "moe_backend": "triton", "count": 2, "whole": True, "after_start": note}
    off, on = run(tmp_path, **arguments), run(tmp_path, **arguments, additional_config=ON)
    assert "e4m3" in line_of_experts(on)
    assert line_of_experts(on).endswith("hone for 1 to 16 tokens")
    assert not sizes
    on.assert_like(off, 0.03)
    assert on.error_from(off) < 0.05
    assert held[0] == held[1]


def test_the_results_show_experts_that_are_wrong_by_a_fifth(tmp_path, monkeypatch):
    expert_models.save_qwen(tmp_path, "W4A16")
    expert_stand_ins.for_integers(monkeypatch)
    right, layer = run(tmp_path, whole=True, **INTEGERS), expert_stand_ins._layer
    monkeypatch.setattr(expert_stand_ins, "_layer", lambda *given: 0.8 * layer(*given))
    assert run(tmp_path, whole=True, **INTEGERS).error_from(right) > 0.05


def test_gpt_oss_gives_vllms_results(tmp_path, monkeypatch):
    expert_models.save_gpt_oss(tmp_path)
    sizes = expert_stand_ins.for_gpt_oss(monkeypatch)
    assert_repacked_once(tmp_path, sizes, "mxfp4", **EAGER, count=2)


def test_the_log_names_the_flag_that_lets_hone_take_gpt_oss(tmp_path, monkeypatch):
    expert_models.save_gpt_oss(tmp_path)
    sizes = expert_stand_ins.for_gpt_oss(monkeypatch, "TRITON")
    on = run(tmp_path, lambda _: sizes.clear(), **EAGER, count=1, additional_config=ON)
    assert line_of_experts(on).endswith("try --moe-backend marlin")
    assert sizes


def test_faster_experts_of_vllms_keep_their_weights(tmp_path, monkeypatch):
    expert_models.save_qwen(tmp_path, "W4A16_ASYM")
    sizes = expert_stand_ins.for_integers(monkeypatch)
    stand_ins.let_hone_win(monkeypatch, by=0.5)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "no verdicts"))

    def check(engine):
        [names] = engine.apply_model(lambda model: [name for name, _ in model.named_parameters()])
        assert not [name for name in names if "hone_" in name]
        sizes.clear()

    on = run(tmp_path, check, **INTEGERS, additional_config=ON)
    assert line_of_experts(on).endswith("since hone's kernel had 0.50 of EMULATION's speed")
    assert sizes


def test_a_server_that_must_reload_in_place_repacks_nothing(tmp_path, monkeypatch):
    expert_models.save_qwen(tmp_path, "W4A16_ASYM")
    expert_stand_ins.for_integers(monkeypatch)
    monkeypatch.setattr("vllm.envs.VLLM_RELOAD_MODE", "direct", raising=False)
    on = run(tmp_path, **INTEGERS, additional_config=ON)
    for name in ("routed_experts", "qkv_proj"):
        assert f"{name}: vLLM, since vLLM is set to reload its weights in place" in on.log


def test_a_reload_reaches_repacked_experts(tmp_path, monkeypatch):
    expert_models.save_qwen(tmp_path, "W4A16_ASYM")
    monkeypatch.setattr("vllm.envs.VLLM_RELOAD_MODE", "auto", raising=False)  # As in 0.36.
    expert_stand_ins.for_integers(monkeypatch)

    def reload(engine):
        [layer] = engine.apply_model(lambda x: x.model.layers[1].mlp.experts.routed_experts)
        assert envs.VLLM_RELOAD_MODE == "layerwise"
        address = layer.hone_down_scale.zero_().data_ptr()
        engine.collective_rpc("reload_weights")
        assert layer.hone_down_scale.data_ptr() == address  # A CUDA graph holds it.

    arguments = {**INTEGERS, "additional_config": ON}
    assert run(tmp_path, reload, **arguments).logprobs == run(tmp_path, **arguments).logprobs
