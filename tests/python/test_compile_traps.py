"""Graphs in which a careless fusion would change a result."""

import pytest
from compiled_models import (  # noqa: F401
    compiled,
    compiler,
    hone_wins,
    run_fallbacks_instead,
    sites,
)
from torch_models import hits, misaligned, nn, torch

pytestmark = pytest.mark.usefixtures("hone_wins")
F = nn.functional


def check(function, *shapes, **keywords):
    """By hone's kernels and by the fallbacks, it gives eager's values and strides."""
    torch.manual_seed(0)
    inputs = [torch.randn(each) if isinstance(each, tuple) else each for each in shapes]
    whole = compiled(function, **keywords)
    for _ in range(2):
        results = [(torch.manual_seed(1), each(*inputs))[1] for each in (whole, function)]
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-3, check_stride=True)
        run_fallbacks_instead()


@pytest.mark.parametrize("sibling", [8, 32])
def test_a_gain_for_each_head_after_a_sibling(sibling):
    def function(x, a, b, gain, w):
        heads = (x @ b).view(-1, 2, 16) * gain[:, None]
        return (x @ a) @ w[:sibling], heads.flatten(1) @ w

    check(function, (9, 16), (16, sibling), (16, 32), (2,), (32, 8))


def test_blocks_that_do_not_divide_the_joined_columns():
    def function(x, a, b, w):
        heads = (x @ a).view(-1, 2, 16)
        return (heads / heads.abs().amax(-1, True)).flatten(1) @ w, (x @ b) @ w[:8]

    check(function, (9, 16), (16, 32), (16, 8), (32, 8))
    assert any("n/16]" in site.problem.epilogue and site.problem.n == 40 for site in sites())


def test_random_numbers_are_drawn_in_the_same_order():
    def function(x, w, v):
        y = x @ w
        return F.dropout(y, 0.5), (y + torch.randn(9, 16)) @ v

    check(function, (9, 32), (32, 16), (16, 16), options={"fallback_random": True})


def test_other_scales_of_rows_are_not_taken_for_a_norm():
    def function(x, w, gain, v):
        h = x @ w
        large = h.exp()
        return (large * (1 / large.sum(-1, True))) @ v, (
            h.square().mean(-1, True).rsqrt() * gain
        ) @ v

    check(function, torch.full((9, 16), 5.25), torch.ones(16, 32), (32,), 100 * torch.ones(32, 8))


def test_views_that_depend_on_strides_get_them():
    def function(x, a, b, c):
        turned = torch.view_as_complex((x @ b).view(9, 4, 2)) * 1j
        return (x @ a).diagonal(), torch.view_as_real(turned), (x @ c).unfold(1, 4, 2)

    check(function, (9, 16), (16, 3), (16, 8), (16, 16))


def test_a_backward_pass_under_autocast_keeps_the_types_of_its_forward_pass():
    x, weight = torch.randn(9, 16, requires_grad=True), torch.randn(16, 24) / 4

    def function(x):
        return (x.flip(1) @ weight).cos().sum()

    expected, whole = torch.autograd.grad(function(x), x), compiled(function)
    for _ in range(2):
        loss = whole(x)
        with torch.autocast("cpu"):
            torch.testing.assert_close(torch.autograd.grad(loss, x), expected)
        run_fallbacks_instead()


def test_a_weight_between_two_elements_addresses_runs_inductors_kernels():
    x, weight = torch.randn(5, 16), torch.randn(16, 24)
    function = compiled(lambda w: (x @ w).relu())
    for given, count in ((weight, 1), (misaligned(weight), 0)):
        with hits(count):
            torch.testing.assert_close(function(given), (x @ weight).relu())
    assert [(site.declined_calls, bool(site.theirs)) for site in sites()] == [(1, True)]
