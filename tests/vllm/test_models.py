"""Models in each format, with the plug-in and without it."""

import subprocess
from pathlib import Path

import checkpoints
import pytest
import stand_ins
import torch
from engines import EAGER, ON, run, save_model, weights_bytes
from own_daemon import OwnDaemon

import hone


@pytest.fixture(autouse=True)
def hone_wins(monkeypatch):
    stand_ins.let_hone_win(monkeypatch)


def test_a_real_model_writes_the_same_text():
    arguments = {**EAGER, "model": "distilbert/distilgpt2", "dtype": "float32"}
    off, on = run(**arguments), run(**arguments, additional_config=ON)
    on.assert_like(off, 1e-3)
    assert off.calls == 0
    # Four products in each of six layers and the head, at each of eight steps, twice.
    assert on.calls >= 25 * 8 * 2
    assert "c_fc (Mx3072x768 f32): hone for 1 to 16 tokens" in on.log


@pytest.mark.parametrize(
    ("method", "settings", "types"),
    [
        ("gptq", {"symmetric": True, "act_order": True}, "u4"),
        ("awq", {}, "u4"),
        ("W4A16_ASYM", {}, "u4"),
        ("W8A16", {}, "8"),
        ("NVFP4", {}, "nvfp4"),
        ("MXFP4", {"dtype": torch.bfloat16}, "mxfp4"),
        ("FP8", {}, "e4m3"),
        ("FP8_DYNAMIC", {}, "e4m3"),
        ("FP8_BLOCK", {}, "e4m3"),
        ("fp8", {}, "e4m3"),
    ],
)
def test_a_quantised_checkpoint_gives_vllms_results(tmp_path, monkeypatch, method, settings, types):
    stand_ins.add_quantised_kernels(monkeypatch)
    checkpoints.save_llama(tmp_path, method, **settings)
    sizes = []
    arguments = {**EAGER, "count": 2, "after_start": lambda x: sizes.append(weights_bytes(x))}
    off, on = run(tmp_path, **arguments), run(tmp_path, **arguments, additional_config=ON)
    lines = [line for line in on.log.splitlines() if "_proj" in line]
    assert len(lines) == 4, on.log
    assert all(types in x and x.endswith("hone for 1 to 16 tokens") for x in lines), on.log
    assert on.calls >= 5 * 2 * 2
    on.assert_like(off, 0.03)
    assert sizes[1] <= sizes[0] * 1.02


@pytest.mark.parametrize("method", ["W4A16", "W4A16_ASYM", "NVFP4A16"])
def test_a_reload_reaches_repacked_weights(tmp_path, monkeypatch, method):
    stand_ins.add_quantised_kernels(monkeypatch)
    checkpoints.save_llama(tmp_path, method)

    def reload(engine):
        engine.apply_model(lambda model: model.model.layers[0].mlp.down_proj.hone_b_scale.zero_())
        engine.collective_rpc("reload_weights")

    arguments = {**EAGER, "additional_config": ON}
    assert run(tmp_path, reload, **arguments).logprobs == run(tmp_path, **arguments).logprobs


def test_an_update_of_a_tensors_fp8_scale_reaches_each_row(tmp_path, monkeypatch):
    stand_ins.add_quantised_kernels(monkeypatch)
    tokens = {"num_bits": 8, "type": "float", "strategy": "token", "dynamic": True}
    weights = {"num_bits": 8, "type": "float", "strategy": "tensor"}
    checkpoints.save_llama(tmp_path, {"weights": weights, "input_activations": tokens})

    def update(engine):
        [layer] = engine.apply_model(lambda model: model.model.layers[0].mlp.down_proj)
        layer.weight_scale.data.copy_(torch.tensor([3.0]))
        assert layer.hone_b_scale.tolist() == [3] * 128

    assert run(tmp_path, update, **EAGER, additional_config=ON).calls > 0


def test_repacked_weights_are_not_saved_as_a_checkpoint(tmp_path, monkeypatch):
    stand_ins.add_quantised_kernels(monkeypatch)
    checkpoints.save_llama(tmp_path, "W4A16")
    (saved := tmp_path / "saved").mkdir()

    def save(engine):
        engine.collective_rpc("save_sharded_state", args=(str(saved),))

    with pytest.raises(RuntimeError, match='save it from a start without "hone"'):
        run(tmp_path, save, **EAGER, additional_config=ON)
    assert not any(saved.iterdir())


def test_a_result_of_zeros_proves_nothing():
    from hone.vllm._rivals import agree

    assert agree(sum, sum, [torch.ones(2)], quantises=False)
    assert not agree(sum, sum, [torch.zeros(2)], quantises=False)


def test_a_faster_kernel_of_vllms_keeps_its_layer(tmp_path, monkeypatch):
    stand_ins.add_quantised_kernels(monkeypatch)
    stand_ins.let_hone_win(monkeypatch, by=0.5)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "no verdicts"))
    checkpoints.save_llama(tmp_path, "awq")
    off, on = run(tmp_path, **EAGER), run(tmp_path, **EAGER, additional_config=ON)
    assert "down_proj: vLLM, since hone's kernel had 0.50 of Integers's speed" in on.log
    on.assert_like(off, 0.01)


@pytest.mark.parametrize("method", ["FP8", "FP8_DYNAMIC", "FP8_BLOCK"])
def test_an_fp8_layer_runs_vllms_kernel_at_the_sizes_where_that_is_faster(
    tmp_path, monkeypatch, method
):
    stand_ins.add_quantised_kernels(monkeypatch)
    stand_ins.let_hone_win_up_to(monkeypatch, 8)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "no verdicts"))
    # In the second layer, the first one's kernel has to read other weights and scales.
    monkeypatch.setitem(checkpoints.SIZES, "num_hidden_layers", 2)
    checkpoints.save_llama(tmp_path, method)
    arguments = {**EAGER, "count": 2}
    off, on = run(tmp_path, **arguments), run(tmp_path, **arguments, additional_config=ON)
    ending = "hone for 1 to 8 tokens; vLLM for 9 to 16 tokens, since hone's kernel was slower"
    assert sum(x.endswith(ending) for x in on.log.splitlines() if "_proj" in x) == 4, on.log
    on.assert_like(off, 0.05)
    # But for the head, only vLLM's kernels have made the first token of the batch of 12.
    assert [x[0] for x in on.logprobs] == pytest.approx([x[0] for x in off.logprobs], abs=1e-3)


def test_the_log_says_where_a_repacked_layer_is_not_tuned(tmp_path, monkeypatch):
    stand_ins.add_quantised_kernels(monkeypatch)
    checkpoints.save_llama(tmp_path, "awq")
    arguments = {**EAGER, "count": 2}
    tuned = run(tmp_path, **arguments, additional_config=ON)
    from_bundle = {"hone": {"bundle": export(tmp_path)}}
    on = run(tmp_path, **arguments, max_num_batched_tokens=32, additional_config=from_bundle)
    ending = "hone for 1 to 16 tokens; hone for 17 to 32 tokens, but slowly, since it is not tuned"
    assert sum(x.endswith(ending) for x in on.log.splitlines() if "_proj" in x) == 4, on.log
    assert on.logprobs == tuned.logprobs


def export(folder):
    bundle = str(folder / "model.hone")
    subprocess.run([Path(hone.__file__).with_name("bin") / "hone", "export", bundle], check=True)
    return bundle


@pytest.fixture(scope="module")
def llama(home):
    return {**EAGER, "model": save_model(home / "llama", "llama"), "dtype": "float32"}


def test_a_win_at_eight_tokens_does_not_decide_for_one(llama, tmp_path, monkeypatch):
    stand_ins.set_gain(monkeypatch, lambda m: m / 1.5)
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path / "no verdicts"))
    on = run(**llama, count=2, additional_config=ON)
    ending = "vLLM for 1 token, since hone's kernel was slower; hone for 2 to 16 tokens"
    assert sum(x.endswith(ending) for x in on.log.splitlines() if "_proj" in x) == 4, on.log
    # The steps have 12, 2, 7 and 1 tokens, and the head gets 2, 2, 1 and 1 of them.
    assert on.calls == 3 * 8 + 2


def test_a_bundle_needs_no_daemon(llama, tmp_path, monkeypatch):
    tuned = run(**llama, additional_config=ON)
    bundle = export(tmp_path)
    OwnDaemon().stop_daemon()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    served = run(**llama, additional_config={"hone": {"bundle": bundle}})
    assert (served.logprobs, served.calls) == (tuned.logprobs, tuned.calls)
    assert served.calls > 0
    assert not (tmp_path / "hone").exists()


@pytest.mark.filterwarnings("error:hone. .*bundle")
def test_a_daemon_that_is_down_leaves_vllms_kernels(llama, tmp_path, monkeypatch):
    monkeypatch.setenv("HONE_SERVER", f"unix:{tmp_path}/nobody")
    on = run(**llama, additional_config=ON)
    assert on.log.count("some products are not tuned") == 1
    on.assert_like(run(**llama), 1e-3)
    assert on.calls == 0
    assert "vLLM for 1 to 16 tokens, since it is not tuned" in on.log


def test_a_cache_folder_that_cannot_be_written_does_not_stop_the_start(
    llama, tmp_path, monkeypatch
):
    (tmp_path / "hone").touch()
    monkeypatch.setenv("VLLM_CACHE_ROOT", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    on = run(**llama, after_start=lambda _: OwnDaemon().stop_daemon(), additional_config=ON)
    assert on.log.count("will time the kernels for itself") == 1
    assert on.calls >= 9 * 8 * 2


def test_a_daemon_that_cannot_start_is_tried_once(llama, tmp_path, monkeypatch):
    (tmp_path / "hone").mkdir()
    (tmp_path / "hone/hone.db").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    on = run(**llama, additional_config=ON)
    assert on.log.count("some products are not tuned") == 1


def test_batch_invariance_runs_hones_kernels_even_where_they_are_slower(llama, monkeypatch):
    stand_ins.let_hone_win(monkeypatch, by=0.5)
    stand_ins.turn_on_batch_invariance(monkeypatch)
    on = run(**llama, additional_config=ON)
    assert on.calls >= 9 * 8 * 2
    assert on.alone == on.logprobs[-1]


def test_another_version_of_vllm_gets_one_message(llama, monkeypatch):
    monkeypatch.setattr("vllm.version.__version_tuple__", (0, 25, 1))
    on = run(**llama, additional_config=ON)
    assert on.calls == 0
    [line] = (line for line in on.log.splitlines() if line.startswith("hone"))
    assert "supports vLLM 0.26 to" in line


@pytest.mark.parametrize(
    "given", ["yes", 0, {"budget": 1}, {"budget_s": -1}, {"budget_s": True}, {"bundle": "absent"}]
)
def test_a_wrong_setting_is_named(llama, given):
    with pytest.raises(ValueError, match="--additional-config: "):
        run(**llama, additional_config={"hone": given})
