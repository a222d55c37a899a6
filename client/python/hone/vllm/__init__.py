"""The plug-in for vLLM, which `--additional-config '{"hone": true}'` turns on.

_plugin          where it joins a worker's start
_warm_up         the trial steps that tune and time each product
_settings        what it takes from vLLM's config
_linear          unquantised linear layers and the head
_quantised       quantised linear layers
_formats         finds such a layer's kernel, and reads its weight
_fp8             how vLLM's FP8 kernels keep a weight, and how hone calls them
_experts         layers of experts
_expert_formats  reads such a layer's weights and activation
_rivals          checks and times hone's kernel against vLLM's
_fusion          the compiler's pass
_summary         what is decided for each layer, and logged
"""

import functools
import logging
from typing import Any

__all__: list[str] = []

# vLLM shows only the loggers under its own name.
_log = logging.getLogger("vllm.hone")
_OLDEST, _NEWEST = (0, 26), (0, 36)


def _turn_on(worker: Any) -> None:
    from vllm.version import __version__, __version_tuple__

    if not _OLDEST <= tuple(__version_tuple__[:2]) <= _NEWEST:
        _log.warning(
            "hone supports vLLM %d.%d to %d.%d, and this is %s; vLLM's own kernels will run",
            *_OLDEST,
            *_NEWEST,
            __version__,
        )
        return
    from hone.vllm._plugin import install

    install(worker)


def register() -> None:
    """vLLM calls this in each of its processes. Only a worker knows whether hone is wanted."""
    from vllm.v1.worker.worker_base import WorkerBase

    theirs = WorkerBase.__init__

    @functools.wraps(theirs)
    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        theirs(self, *arguments, **keywords)
        given = self.vllm_config.additional_config
        flag = given.get("hone") if isinstance(given, dict) else None
        if flag is not None and flag is not False:
            _turn_on(self)

    WorkerBase.__init__ = init
