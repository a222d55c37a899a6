"""`hone.torch.tune` and `report`, and the calls beyond a plain forward pass that `patch` takes."""

import copy
import fcntl
import io
import json
import os
import re
from pathlib import Path

import pytest
from torch_models import (
    Mlp,
    force_kernels,
    hits,
    llama,
    misaligned,
    nn,
    patched_copy,
    run_python,
    torch,
)

import hone
import hone.torch
from hone.torch._fused.server import Server

flop_counter = pytest.importorskip("torch.utils.flop_counter")


@pytest.fixture(autouse=True)
def no_verdicts(monkeypatch, tmp_path):
    monkeypatch.setattr("hone.torch._fused.race.verdicts_folder", lambda: tmp_path / "verdicts")
    monkeypatch.setattr("hone.torch._fused.race._unsaved", {})


def report():
    text = io.StringIO()
    hone.torch.report(text)
    return [re.split(r"  +", line.strip()) for line in text.getvalue().splitlines()]


def shapes(problems):
    return {(each.m, each.n, each.k, each.layout) for each in problems}


def gradients(model, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(model(x).float().square().sum(), [x, *model.parameters()])


def test_tune_records_tunes_and_patches_in_one_call(daemon):
    model, x = Mlp().eval(), torch.randn(5, 16)
    expected = model(x)
    choices = hone.torch.tune(model, x, budget_s=0.1)
    assert shapes(choices) == {(5, 24, 16, ""), (5, 16, 24, "")}
    assert {choice.match for choice in choices.values()} == {"exact"}
    torch.testing.assert_close(model(x), expected)
    assert hone.counts().hits + hone.counts().fallbacks == 3


def test_a_server_gives_prefill_no_more_of_its_budget_than_decoding(daemon, tmp_path):
    problems = {hone.Problem(m, 256, 256, a_dtype="f32", device="cpu"): 1 for m in (512, 1)}
    Server(tmp_path, print, budget_s=0.25).tune(problems)
    jobs = map(json.loads, daemon("--json", "jobs").splitlines())
    assert next(job["budget_s"] for job in jobs if job["problem"]["m"] == 512) == 0.25


def test_a_server_does_not_wait_for_one_that_stopped_in_its_turn(daemon, tmp_path):
    log, problem = [], hone.Problem(1, 64, 64, a_dtype="f32", device="cpu")
    with (tmp_path / "turn").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        os.utime(turn.name, (0, 0))
        Server(tmp_path, log.append, budget_s=0.1).tune({problem: 1})
    assert "seems to have stopped" in log[0]
    assert hone.lookup(problem).match == "exact"


def test_a_server_waits_for_one_that_tunes(daemon, tmp_path, monkeypatch):
    monkeypatch.setattr("hone.torch._fused.server._LOG_INTERVAL_S", 0)
    log, problem = [], hone.Problem(1, 64, 64, a_dtype="f32", device="cpu")
    with (tmp_path / "turn").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        Server(tmp_path, lambda text: (log.append(text), turn.close()), 0.1).tune({problem: 1})
    assert log[:2] == ["waiting while another process tunes", "tuning 1 problem"]


def test_tune_takes_a_models_method_and_its_keywords(daemon):
    model = llama()
    ids = torch.zeros(1, 3, dtype=torch.long)
    choices = hone.torch.tune(model.generate, ids, max_new_tokens=2, min_new_tokens=2, budget_s=0.1)
    assert {problem.m for problem in choices} == {1, 3}


def test_tune_sees_matmul_even_where_that_cannot_run_untuned(daemon):
    class Fused(nn.Module):
        def forward(self, x, w):
            return hone.matmul(hone.matmul(x, w, epilogue="relu"), w, epilogue="relu")

    x, w = torch.randn(4, 8), torch.randn(8, 8)
    (problem,) = hone.torch.tune(Fused(), x, w, budget_s=0.1)
    assert (problem.m, problem.epilogue) == (4, "relu")
    torch.testing.assert_close(Fused()(x, w), ((x @ w).relu() @ w).relu())
    with pytest.raises(hone.Error, match="no kernel"):
        Fused()(x.double(), w.double())


def test_patch_warns_if_it_reaches_nothing():
    with pytest.warns(RuntimeWarning, match="Conv2d has no nn.Linear"):
        hone.torch.patch(nn.Conv2d(1, 1, 1))


def test_the_report_says_whose_kernel_ran_and_why_not(daemon):
    assert "No patched layer" in report()[0][0]
    model = hone.torch.patch(nn.Sequential(Mlp(), Mlp())).eval()
    x = torch.randn(5, 16)
    daemon("tune", "5x24x16", "--dtype=f32", "--trials=1")
    daemon("pin", "5x24x16", "--dtype=f32")
    with torch.no_grad():
        model(x)
        with flop_counter.FlopCounterMode(display=False):
            model(x)
    rows = report()
    assert rows[0] == ["layer", "pass", "M", "problem", "calls", "kernel", "gain", "note"]
    assert ["*.down", "forward", "5", "5x16x24 f32", "4", "PyTorch", "not tuned"] in rows
    assert ["*.up", "forward", "5", "5x24x16 f32", "2", "cpu"] in [row[:6] for row in rows]
    assert ["*.up", "forward", "2", "PyTorch", "a mode, a transform or a tracer is active"] in rows


def test_the_report_says_when_a_refresh_would_gain(daemon, monkeypatch):
    monkeypatch.setattr("hone.torch._fused.race.ratio", lambda *arguments: 2.0)
    # OpenBLAS has no f16, so its time includes the conversions. At this size they dominate.
    model = hone.torch.patch(nn.Linear(2048, 2048, bias=False).half()).eval()
    x = torch.randn(1, 2048).half()
    with torch.no_grad():
        model(x)
        daemon("tune", "1x2048x2048", "--dtype=f16", "--trials=2")
        assert re.fullmatch(r"hone\.refresh\(\) would give [\d.]+x over OpenBLAS", report()[1][-1])
        hone.refresh()
        model(x)
    assert [row[5] for row in report()[1:]] == ["PyTorch", "cpu"]
    assert "would give" not in str(report())


def test_a_weight_between_two_elements_addresses_runs_pytorchs_kernel(daemon):
    model, x = nn.Linear(16, 24).eval(), torch.randn(5, 16)
    with torch.no_grad():
        force_kernels(daemon, model, x)
        patched = patched_copy(model)
        patched.weight.data = misaligned(patched.weight)
        with hits(0):
            torch.testing.assert_close(patched(x), model(x))
    assert ["PyTorch", "the operands are not aligned as the kernel needs"] in [
        row[-2:] for row in report()
    ]


def test_beating_another_of_hones_kernels_is_not_enough(tmp_path, monkeypatch, request):
    (tmp_path / "libopenblas.so.0").write_text("no library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    request.getfixturevalue("daemon")
    model, x = nn.Linear(256, 256).eval(), torch.randn(1, 256)
    hone.torch.tune(model, x, budget_s=1)
    with hits(0):
        model(x)
    assert report()[1][-1].startswith("there is no baseline to beat")


@pytest.mark.parametrize("gain", [0.5, 2.0])
def test_on_a_cpu_a_choice_must_beat_pytorch_too(daemon, monkeypatch, gain):
    def ratio(device, ours, theirs, operands):
        timed.append(theirs(operands[0]).shape)
        return gain

    timed = []
    monkeypatch.setattr("hone.torch._fused.race.ratio", ratio)
    # OpenBLAS would have to convert the whole weight, which takes far longer than the product.
    model, x = nn.Linear(2048, 2048, bias=False).bfloat16().eval(), torch.randn(1, 2048).bfloat16()
    (choice,) = hone.torch.tune(model, x, budget_s=1).values()
    assert choice.speedup > 1
    for _ in range(2):  # The second session finds the verdict.
        with hits(int(gain > 1)):
            model(x)
        assert report()[1][-1] == ("2.00x" if gain > 1 else "hone's kernel had 0.50 of its speed")
        hone.configure(server=daemon.address, tune_on_miss=False)
    assert timed == [(1, 2048)]
    monkeypatch.setattr("hone.torch._fused.race.verdicts_folder", lambda: Path("/dev/null/none"))
    with hits(int(gain > 1)):
        model(x)
    assert len(timed) == 2


def test_on_a_cpu_a_win_with_eight_rows_does_not_decide_for_one(daemon, monkeypatch):
    def ratio(device, ours, theirs, operands):
        return len(theirs(operands[0])) / 3

    monkeypatch.setattr("hone.torch._fused.race.ratio", ratio)
    model = hone.torch.patch(nn.Linear(2048, 2048, bias=False).bfloat16().eval())
    daemon("tune", "1..8x2048x2048", "--budget=1s")
    for rows in (8, 1, 2, 4):
        with hits(int(rows > 3)):
            model(torch.randn(rows, 2048).bfloat16())


def test_a_gpus_verdicts_are_for_whole_ranges_and_a_cpus_for_at_most_a_doubling():
    from hone.torch._fused import race

    gpu, cpu = torch.device("cuda"), torch.device("cpu")
    assert list(race.sizes_up_to(20, gpu)) == [8, 1, 16, 9, 20, 17]
    assert list(race.sizes_up_to(20, cpu)) == [1, 2, 4, 3, 8, 5, 16, 9, 20, 17]
    for size in range(1, 5000):
        assert race.span_of(size, gpu) == hone._core.range_around(size)
        least, most = race.span_of(size, cpu)
        assert least <= size <= most < 2 * least


def test_a_layer_is_right_on_any_number_of_pytorchs_threads_and_after_a_fork(daemon):
    model, x = nn.Linear(256, 512).eval(), torch.randn(300, 256)
    force_kernels(daemon, model, x)
    daemon("export", "layer.hone")
    run_python("""
        import os, signal, torch, hone.torch

        hone.configure(bundle="layer.hone")
        torch.set_grad_enabled(False)
        model, x = torch.nn.Linear(256, 512), torch.randn(300, 256)
        expected = model(x)
        hone.torch.patch(model)
        for threads in (1, os.cpu_count() + 3, 2):
            torch.set_num_threads(threads)
            torch.testing.assert_close(first := model(x), expected, atol=1e-4, rtol=0)
        assert hone.counts().hits == 3
        if os.fork() == 0:
            signal.alarm(120)
            os._exit(not (model(x).numpy() == first.numpy()).all())
        assert os.wait()[1] == 0
    """)


@pytest.fixture(params=["Linear", "Conv1D"])
def layer(request):
    if request.param == "Linear":
        return nn.Linear(16, 24)
    conv = pytest.importorskip("transformers").Conv1D(24, 16)
    nn.init.normal_(conv.bias)
    return conv


def test_all_three_products_of_a_training_step_are_hones(daemon, layer):
    x = torch.randn(2, 3, 16)
    force_kernels(daemon, layer, x.clone().requires_grad_())
    patched = patched_copy(layer)
    with hits(3):
        ours = gradients(patched, x)
    for got, expected in zip(ours, gradients(layer, x), strict=True):
        torch.testing.assert_close(got, expected)
        assert got.stride() == expected.stride()
    assert [row[1] for row in report()[1:]] == ["forward", "input gradient", "weight gradient"]


def test_a_backward_product_is_hones_even_if_the_forward_one_is_not(daemon):
    layer, x = nn.Linear(16, 24), torch.randn(6, 16)
    problem = "24x16x6", "--dtype=f32", "--layout=crr"
    daemon("tune", *problem, "--trials=1")
    daemon("pin", *problem)
    with hits(1):
        ours = gradients(patched_copy(layer), x)
    torch.testing.assert_close(ours, gradients(layer, x))


def test_a_compiled_layer_of_either_kind_runs_hones_kernel(daemon, layer):
    x = torch.randn(6, 16)
    force_kernels(daemon, layer.eval(), x)
    compiled = torch.compile(patched_copy(layer), backend="aot_eager", fullgraph=True)
    with hits(1), torch.no_grad():
        torch.testing.assert_close(compiled(x), layer(x))
    with hits(1):
        torch.testing.assert_close(gradients(compiled, x), gradients(layer, x))


def test_autocast_gives_problems_of_its_type(daemon, layer):
    class Cast(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = copy.deepcopy(layer)

        def forward(self, x):
            with torch.autocast("cpu", torch.bfloat16):
                return self.layer(x)

    model, x = Cast(), torch.randn(6, 16)
    expected = force_kernels(daemon, model, x.clone().requires_grad_())
    patched = patched_copy(model)
    with hits(1):
        output = patched(x.clone().requires_grad_())
    assert output.dtype == torch.bfloat16
    torch.testing.assert_close(output, expected)
    with hits(3):
        ours = gradients(patched, x)
    torch.testing.assert_close(ours, gradients(model, x), atol=0.05, rtol=0.02)
    with hits(0), torch.no_grad():
        assert torch.equal(patched(x), model(x))
    with hits(1), torch.no_grad():
        compiled = torch.compile(patched, backend="aot_eager", fullgraph=True)
        torch.testing.assert_close(compiled(x), expected)


def test_tunes_own_run_of_a_patched_model_leaves_no_rows(daemon):
    model, x = hone.torch.patch(nn.Linear(16, 24).eval()), torch.randn(5, 16)
    hone.torch.tune(model, x, budget_s=0.1)
    model(x)
    assert [row[4] for row in report()[1:]] == ["1"]


@torch.no_grad()
def test_tune_says_when_it_has_no_model_or_saw_no_product(daemon):
    model = nn.TransformerEncoderLayer(16, 2, 16, batch_first=True).eval()
    with pytest.warns(RuntimeWarning, match="called no linear layer"):
        assert hone.torch.tune(model, torch.randn(1, 4, 16)) == {}
    with pytest.raises(TypeError, match="or a method of one"):
        hone.torch.tune(lambda: None)


def test_the_report_names_layers_that_patch_must_leave(daemon):
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    hone.torch.patch(nn.Sequential(nn.Linear(4, 4), Doubling(4, 4)))
    assert report()[1:] == [["1", "forward", "PyTorch", "Doubling has a forward of its own"]]
