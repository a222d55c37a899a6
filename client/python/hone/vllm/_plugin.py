"""Where hone joins a worker's start: when it builds the model, and before it sizes the cache."""

import functools
import gc
import hashlib
import inspect
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import nn
from vllm import envs
from vllm.model_executor.model_loader import base_loader
from vllm.model_executor.models.interfaces import supports_multimodal

import hone
from hone.torch._fused import op, server
from hone.torch._fusion.inductor_pass import source_hash
from hone.torch._layers import shared_name
from hone.vllm import _experts, _fusion, _linear, _quantised, _summary
from hone.vllm._settings import Settings, settings_of, why_not

_log = logging.getLogger("vllm.hone")
_THEIR_INITIALIZE = base_loader.initialize_model
# The daemon's worker leaves when it has been idle for 10 s, and takes its memory along.
_RELEASE_WAIT_S = 15
_RELEASED_SLACK_BYTES = 256 << 20


def install(worker: Any) -> None:
    config = worker.vllm_config
    settings = settings_of(config)
    if reason := why_not(config):
        _log.warning("%s, so vLLM's own kernels will run", reason)
        return
    hone.configure(bundle=settings.bundle, tune_on_miss=False)
    folder = Path(envs.VLLM_CACHE_ROOT, "hone")
    server.current = server.Server(
        folder, lambda text: _log.info("hone: %s", text), settings.budget_s
    )
    _summary.forget()
    if settings.fuses:
        _fusion.add_pass(config)
    models: list[nn.Module] = []

    def initialize_model(*arguments: Any, **keywords: Any) -> nn.Module:
        model: nn.Module = _THEIR_INITIALIZE(*arguments, **keywords)
        models.append(model)
        _take_layers(model, settings)
        return model

    base_loader.initialize_model = initialize_model
    theirs = worker.determine_available_memory

    @functools.wraps(theirs)
    def determine_available_memory() -> Any:
        base_loader.initialize_model = _THEIR_INITIALIZE
        if not models:
            _log.warning("hone: this --load-format builds the model out of hone's reach")
        _fusion.note_weights(models)
        _key_compile_cache(config, models)
        with _collecting_only_new_garbage():
            _warm_up(worker)
            return theirs()

    worker.determine_available_memory = determine_available_memory


def _take_layers(model: nn.Module, settings: Settings) -> None:
    """Its weights are not loaded yet."""
    # A vision tower has other sizes than a step's.
    wanted = set((model.get_language_model() if supports_multimodal(model) else model).modules())
    for path, layer in model.named_modules():
        if getattr(layer, "quant_method", None) is None:
            continue
        name = shared_name(path, layer)
        if layer in wanted and not any(
            kind.take(layer, name, settings) for kind in (_linear, _quantised, _experts)
        ):
            _summary.note_other(layer, name)


def _key_compile_cache(config: Any, models: list[nn.Module]) -> None:
    """vLLM hashes this entry, and knows nothing else of what hone has made of its graph."""
    layers = [getattr(each, "_hone_text", "") for model in models for each in model.modules()]
    key = repr((source_hash(), layers)).encode()
    config.additional_config["hone_key"] = hashlib.sha256(key).hexdigest()


def _others_bytes(device: torch.device) -> int:
    free, total = torch.cuda.mem_get_info(device)
    return int(total - free - torch.cuda.memory_reserved(device))


def _run_other_graphs(worker: Any) -> None:
    """vLLM may compile some sizes or ranges apart, and their products may be fused otherwise."""
    runner, compilation = worker.model_runner, worker.vllm_config.compilation_config
    ends = [each.end for each in compilation.get_compile_ranges()[:-1]]
    words = {"is_profile": True, "skip_eplb": True}
    if "skip_attn" in inspect.signature(runner._dummy_run).parameters:  # The newer runner.
        words["skip_attn"] = True
    for size in {*ends, *(compilation.compile_sizes or ())}:
        runner._dummy_run(size, **words)


@contextmanager
def _collecting_only_new_garbage() -> Iterator[None]:
    """vLLM collects around each trial step, and would walk all that it has imported every time.

    It has just collected what loading left, so no frozen object holds memory that it could free.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@torch.inference_mode()
def _warm_up(worker: Any) -> None:
    """A step of the greatest size tunes each product for all sizes."""
    assert server.current is not None
    runner, is_gpu = worker.model_runner, worker.device.type == "cuda"
    allocated = torch.cuda.memory_allocated(worker.device) if is_gpu else 0
    _summary.forget_trials()
    op.add_rivals(_summary.rivals)
    runner.profile_run()
    _run_other_graphs(worker)
    server.current.finish_starting()
    for line in dict.fromkeys(_summary.lines()):
        _log.info("hone: %s", line)
    if is_gpu:
        # vLLM's profile would not see what that step has left allocated, such as a workspace.
        runner.model_memory_usage += max(torch.cuda.memory_allocated(worker.device) - allocated, 0)
        torch.cuda.empty_cache()
        if server.current.tuned_at is not None:
            _await_daemons_memory(worker.device, server.current.tuned_at + _RELEASE_WAIT_S)


def _await_daemons_memory(device: torch.device, deadline: float) -> None:
    """vLLM would take it for its own, and make the cache smaller for good."""
    held = _others_bytes(device)
    while time.monotonic() < deadline and _others_bytes(device) > held - _RELEASED_SLACK_BYTES:
        time.sleep(0.25)
