"""The trial steps that tune and time each product, before the cache takes the memory."""

import gc
import inspect
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from hone.torch._fused import op, server
from hone.vllm import _linear, _summary

_log = logging.getLogger("vllm.hone")
# The daemon's worker leaves when it has been idle for 10 s, and takes its memory along.
_RELEASE_WAIT_S = 15
_RELEASED_SLACK_BYTES = 256 << 20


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


def _run_heads_for_drafts(config: Any, models: list[nn.Module]) -> None:
    """A trial step samples one token for each sequence, and a real one also checks its draft."""
    if config.speculative_config is not None:
        scheduler = config.scheduler_config
        rows = scheduler.max_num_seqs * (1 + config.speculative_config.num_speculative_tokens)
        for model in models:
            _linear.run_heads(model, min(rows, scheduler.max_num_batched_tokens))


@contextmanager
def collecting_only_new_garbage() -> Iterator[None]:
    """vLLM collects around each trial step, and would walk all that it has imported every time.

    It has just collected what loading left, so no frozen object holds memory that it could free.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@torch.inference_mode()
def run(worker: Any, models: list[nn.Module]) -> None:
    """A step of the greatest size tunes each product for all sizes."""
    assert server.current is not None
    runner, is_gpu = worker.model_runner, worker.device.type == "cuda"
    allocated = torch.cuda.memory_allocated(worker.device) if is_gpu else 0
    _summary.forget_trials()
    op.add_rivals(_summary.rivals)
    runner.profile_run()
    _run_other_graphs(worker)
    _run_heads_for_drafts(worker.vllm_config, models)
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
