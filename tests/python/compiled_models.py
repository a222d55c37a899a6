"""The means to compile with the backend "hone", and to see what its graphs then run."""

import functools
import os
from pathlib import Path

import pytest
from torch_models import torch

import hone
import hone.torch
from hone import _client
from hone.torch._fused import op, tuning

# Inductor's kernels take seconds each to compile, and depend on nothing but their source.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "hone", "inductor")


@pytest.fixture
def compiler(daemon, monkeypatch, tmp_path):
    """Each problem gets one trial, and each test starts with no graph and no verdict."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(CACHE))
    monkeypatch.setattr(_client, "tune", functools.partial(_client.tune, max_trials=1))
    monkeypatch.setattr("hone.torch._fused.race.verdicts_folder", lambda: tmp_path / "verdicts")
    torch.compiler.reset()
    with torch._inductor.config.patch(fx_graph_cache=False, compile_threads=1):
        yield daemon


@pytest.fixture
def hone_wins(compiler, monkeypatch):
    """Has hone's kernels run, be they faster or not."""
    monkeypatch.setattr(tuning, "_race", lambda *arguments: 2.0)
    return compiler


def compiled(function, **keywords):
    return torch.compile(function, backend="hone", fullgraph=True, **keywords)


def sites():
    return [site for site in op.sites.values() if site.calls]


def problems():
    """Those of all calls so far, which hone's kernels must all have run."""
    others = [site.refusal or site.problem for site in sites() if not site.config]
    assert not others, others
    assert not any(site.declined_calls for site in sites())
    return [site.problem for site in sites()]


def run_fallbacks_instead():
    for site in sites():
        site.is_settled, site.config, site.theirs = True, "", None


def distance(got, precise):
    return float((got.detach().double() - precise.detach()).norm() / precise.detach().norm())


def forget_graphs():
    """As a new process would."""
    torch.compiler.reset()
    hone.configure(tune_on_miss=False)
