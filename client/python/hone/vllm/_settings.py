"""What the plug-in takes from vLLM's config."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vllm import envs
from vllm.config import CompilationMode
from vllm.platforms import current_platform

_KEYS = ("bundle", "budget_s")


@dataclass(frozen=True)
class Settings:
    bundle: str
    budget_s: float  # For each problem. Zero for the default.
    max_tokens: int  # In one step.
    graph_sizes: tuple[int, ...]  # The sizes of step that decide between two packings.
    numerics: str
    fuses: bool  # Whether a compiled graph goes through hone's pass.
    must_reload_in_place: bool  # Newer releases can, and some ways to send weights need it.


def _own(given: object) -> dict[str, Any]:
    own = {} if given is True else given
    if not isinstance(own, dict) or own.keys() - _KEYS:
        raise ValueError(
            f'--additional-config: "hone" is {given!r}; give true, or an object with '
            f"{' or '.join(_KEYS)}"
        )
    budget_s = own.get("budget_s", 0)
    if type(budget_s) not in (int, float) or not 0 <= budget_s < math.inf:
        raise ValueError(
            f"--additional-config: budget_s is {budget_s!r}, and not a number of seconds"
        )
    if "bundle" in own and not (isinstance(own["bundle"], str) and Path(own["bundle"]).is_file()):
        raise ValueError(f"--additional-config: bundle is {own['bundle']!r}, and not a file")
    return {"bundle": "", "budget_s": 0} | own


def settings_of(config: Any) -> Settings:
    compilation, scheduler = config.compilation_config, config.scheduler_config
    is_invariant = bool(envs.VLLM_BATCH_INVARIANT)
    uses_inductor = compilation.mode != CompilationMode.NONE and compilation.backend == "inductor"
    most = scheduler.max_num_batched_tokens
    # Without CUDA graphs, the steps that decode are what counts.
    sizes = compilation.cudagraph_capture_sizes or [
        1 << i for i in range(scheduler.max_num_seqs.bit_length())
    ]
    transfer = getattr(config.weight_transfer_config, "backend", "")
    return Settings(
        **_own(config.additional_config["hone"]),
        max_tokens=most,
        graph_sizes=tuple(size for size in sizes if size <= most) or (most,),
        numerics="batch-invariant" if is_invariant else "",
        # A norm's sums would follow the tiles, and so the batch.
        fuses=uses_inductor and not is_invariant,
        must_reload_in_place=getattr(envs, "VLLM_RELOAD_MODE", "") == "direct"
        or transfer == "sharded_rdt",
    )


def reload_by_layers(settings: Settings) -> str:
    """For a layer of which hone will hold tensors. Returns why it may not, or nothing.

    A reload in place needs the checkpoint's memory, which hone frees. It would also give hone's
    tensors new addresses, while CUDA graphs read the old ones.
    """
    if settings.must_reload_in_place:
        return "vLLM is set to reload its weights in place"
    if hasattr(envs, "VLLM_RELOAD_MODE"):
        envs.VLLM_RELOAD_MODE = "layerwise"
    return ""


def why_not(config: Any) -> str:
    """Empty unless hone must leave the whole model alone."""
    if not (current_platform.is_cuda() or current_platform.is_cpu()):
        return "hone runs on NVIDIA's GPUs and on CPUs"
    if config.lora_config is not None:
        return "hone does not run LoRA adapters"
    if config.parallel_config.enable_elastic_ep:
        return "hone cannot run its trial steps on a rank that joins later"
    offload = config.offload_config
    if offload.uva.cpu_offload_gb > 0 or offload.prefetch.offload_group_size > 0:
        return "hone does not read offloaded weights"
    return ""
