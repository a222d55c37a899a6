"""From a config to its model on the meta device, where weights have sizes and no memory."""

from dataclasses import replace
from typing import Any

import torch
import transformers
from torch import nn
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming

from hone._listing.product import ModelError, Product

Settings = dict[str, Any]

# For a config that names no class: the first of these that has its type.
_ENCODER_DECODER_CLASSES = ("AutoModelForSeq2SeqLM", "AutoModelForSpeechSeq2Seq", "AutoModel")
_OTHER_CLASSES = (
    "AutoModelForImageTextToText",
    "AutoModelForMaskedLM",
    "AutoModelForCausalLM",
    "AutoModel",
)


def build(settings: Settings, trusted_folder: str | None = None) -> nn.Module:
    """The model of a config.json. Only `trusted_folder` may bring code of its own."""
    options = {"dtype": _dtype(settings), "attn_implementation": "eager"}
    if trusted_folder is not None and "auto_map" in settings:
        config = transformers.AutoConfig.from_pretrained(trusted_folder, trust_remote_code=True)
        names = [name for name in _auto_classes(config) if name in settings["auto_map"]]
        if not names:
            raise ModelError("the config's auto_map names no class of a model")
        with torch.device("meta"):
            auto_class = getattr(transformers, names[0])
            model = auto_class.from_config(config, trust_remote_code=True, **options)
    else:
        config = _config(settings)
        model_class = _model_class(config)
        with torch.device("meta"):
            model = model_class._from_config(config, **options)
    _widen_as_loading_does(model, options["dtype"])
    return model.eval()


def with_saved_paths(model: nn.Module, products: list[Product]) -> list[Product]:
    """transformers renames some layers as it loads them, and a config may use either name."""
    transforms = reversed(get_model_conversion_mapping(model, add_legacy=False))
    renamings = [each.reverse_transform() for each in transforms if type(each) is WeightRenaming]

    def saved_path(path: str) -> str:
        key = f"{path}.weight"
        for renaming in renamings:
            key, _ = renaming.rename_source_key(key)
        return key.removesuffix(".weight")

    return [replace(product, saved_path=saved_path(product.path)) for product in products]


def _dtype(settings: Settings) -> torch.dtype:
    sections = (settings.get("text_config") or {}, settings)
    names = [section.get(key) for section in sections for key in ("torch_dtype", "dtype")]
    name = next((name for name in names if name not in (None, "auto")), "bfloat16")
    dtype = getattr(torch, str(name), None)
    if not isinstance(dtype, torch.dtype):
        raise ModelError(f"the config's dtype {name!r} is not one of PyTorch's")
    return dtype


def _config(settings: Settings) -> Any:
    model_type = settings["model_type"]
    if model_type not in transformers.CONFIG_MAPPING:
        fix = "upgrade it"
        if "auto_map" in settings:
            fix += ", or give the model's folder and --trust-remote-code to run the code in it"
        raise ModelError(
            f"transformers {transformers.__version__} has no model type {model_type!r}; {fix}"
        )
    return transformers.CONFIG_MAPPING[model_type].from_dict(_without_kernels(settings))


def _without_kernels(settings: Settings) -> Settings:
    """These keys choose kernels, which may be another repository's code."""
    prefixes = ("attn_implementation", "experts_implementation", "quantization_config")
    return {
        key: _without_kernels(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if not str(key).lstrip("_").startswith(prefixes)
    }


def _auto_classes(config: Any) -> tuple[str, ...]:
    is_encoder_decoder = getattr(config, "is_encoder_decoder", False)
    return _ENCODER_DECODER_CLASSES if is_encoder_decoder else _OTHER_CLASSES


def _model_class(config: Any) -> Any:
    for name in config.architectures or ():
        named = getattr(transformers, name, None)
        if getattr(named, "config_class", None) is type(config):
            return named
    for name in _auto_classes(config):
        classes = getattr(transformers, name)._model_mapping
        if type(config) in classes:
            found = classes[type(config)]
            return found[0] if isinstance(found, tuple | list) else found
    raise ModelError(f"transformers has no model for the type {config.model_type!r}")


def _widen_as_loading_does(model: nn.Module, dtype: torch.dtype) -> None:
    """`from_pretrained` keeps some layers of a 16-bit model in f32."""
    kept = set(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    if dtype == torch.float16:
        kept.update(getattr(model, "_keep_in_fp32_modules", None) or ())
    for name, module in model.named_modules():
        if any(f".{each}." in f".{name}." for each in kept):
            module.float()
