"""Starts of a server, each in a process of its own and with the caches that the others left."""

from engines import ON, run_apart, save_model
from own_daemon import OwnDaemon

AS_ON_A_GPU = ("compiler_stand_ins.compile_as_on_a_gpu", "let_hone_win")
FROM_CACHE = "Directly load"


def test_the_compile_cache_neither_skips_the_plug_in_nor_keeps_it(home):
    model = save_model(home / "llama", "llama")
    off = run_apart(model, *AS_ON_A_GPU, dtype="float32")
    assert off.calls == 0
    assert "hone:" not in off.log

    first = run_apart(model, *AS_ON_A_GPU, dtype="float32", additional_config=ON)
    first.assert_like(off, 1e-3)
    # Four products in each of two layers and the head, at each of eight steps, twice.
    assert first.calls >= 9 * 8 * 2
    assert "vLLM for" not in first.log
    assert FROM_CACHE not in first.log
    assert "gate_up_proj (Mx512x128 f32, with add, rsqrt, sum, mul, neg, exp, div)" in first.log
    assert "o_proj (Mx128x128 f32, with add, pow, mul, sum): hone for 1 to 16 tokens" in first.log

    rows = OwnDaemon().rows()
    second = run_apart(model, *AS_ON_A_GPU, dtype="float32", additional_config=ON)
    assert (second.logprobs, second.calls) == (first.logprobs, first.calls)
    assert FROM_CACHE in second.log
    assert OwnDaemon().rows() == rows

    again = run_apart(model, *AS_ON_A_GPU, dtype="float32")
    assert (again.logprobs, again.calls) == (off.logprobs, 0)
    assert FROM_CACHE in again.log
