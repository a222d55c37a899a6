"""Where hone joins a worker's start: when it builds the model, and before it makes the cache."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn
from vllm import envs
from vllm.model_executor.model_loader import base_loader
from vllm.model_executor.models.interfaces import supports_multimodal

import hone
from hone.torch._fused import server
from hone.torch._fusion.inductor_pass import source_hash
from hone.torch._layers import shared_name
from hone.vllm import _experts, _fusion, _linear, _quantised, _summary, _warm_up
from hone.vllm._settings import Settings, settings_of, why_not

_log = logging.getLogger("vllm.hone")
_Call = Callable[[], Any]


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
    server.current.make_folder()
    _summary.forget()
    if settings.fuses:
        _fusion.add_pass(config)
    models: list[nn.Module] = []

    @functools.cache
    def finish_starting() -> None:
        if not models:
            _log.warning("hone: this --load-format builds the model out of hone's reach")
        _fusion.note_weights(models)
        _key_compile_cache(config, models)
        _warm_up.run(worker, models)

    def size_cache(theirs: _Call) -> Any:
        with _warm_up.collecting_only_new_garbage():
            finish_starting()
            return theirs()

    def make_cache(theirs: _Call) -> Any:
        """vLLM sizes none for a model that needs none, such as an encoder."""
        finish_starting()
        return theirs()

    _wrap(worker, "load_model", functools.partial(_load, models, settings))
    _wrap(worker, "determine_available_memory", size_cache)
    _wrap(worker, "initialize_from_config", make_cache)
    for name in ("save_sharded_state", "save_tensorized_model"):
        _wrap(worker, name, functools.partial(_save, models))


def _wrap(worker: Any, name: str, around: Callable[[_Call], Any]) -> None:
    theirs = getattr(worker, name)

    @functools.wraps(theirs)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return around(functools.partial(theirs, *arguments, **keywords))

    setattr(worker, name, method)


def _load(models: list[nn.Module], settings: Settings, their_load: _Call) -> Any:
    theirs = base_loader.initialize_model

    def initialize_model(*arguments: Any, **keywords: Any) -> nn.Module:
        model: nn.Module = theirs(*arguments, **keywords)
        models.append(model)
        _take_layers(model, settings)
        return model

    base_loader.initialize_model = initialize_model
    try:
        return their_load()
    finally:
        base_loader.initialize_model = theirs


def _save(models: list[nn.Module], their_save: _Call) -> Any:
    if any(".hone_" in name for each in models for name, _ in each.named_parameters()):
        raise RuntimeError(
            "hone holds this model's quantised weights in a form that vLLM cannot load; "
            'save it from a start without "hone" in --additional-config'
        )
    return their_save()


def _language_modules(model: nn.Module) -> set[nn.Module]:
    """A vision tower has other sizes than a step's."""
    try:
        return set((model.get_language_model() if supports_multimodal(model) else model).modules())
    except NotImplementedError:
        return set()


def _take_layers(model: nn.Module, settings: Settings) -> None:
    """Its weights are not loaded yet."""
    wanted = _language_modules(model)
    for path, layer in model.named_modules():
        if getattr(layer, "quant_method", None) is None:
            continue
        name = shared_name(path, layer)
        if layer not in wanted:
            _summary.note_other(layer, name, "it is no part of the language model")
        elif path.endswith(".kv_b_proj"):  # No trial step reaches it, either.
            _summary.leave(name, "latent attention reads its weight and scales directly")
        elif not any(kind.take(layer, name, settings) for kind in (_linear, _quantised, _experts)):
            method = type(getattr(layer, "scheme", None) or layer.quant_method).__name__
            _summary.note_other(layer, name, f"hone does not take the weights of {method}")


def _key_compile_cache(config: Any, models: list[nn.Module]) -> None:
    """vLLM hashes this entry, and knows nothing else of what hone has made of its graph."""
    layers = [getattr(each, "_hone_text", "") for model in models for each in model.modules()]
    key = repr((source_hash(), layers)).encode()
    config.additional_config["hone_key"] = hashlib.sha256(key).hexdigest()
