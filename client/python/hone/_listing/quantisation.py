"""Which of a model's weights a checkpoint quantises, and to which of hone's types."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from hone._listing.product import Product

Settings = dict[str, Any]

# The keys under which the methods list the layers that they leave alone.
_EXCLUSIONS = (
    "modules_to_not_convert",
    "ignore",
    "ignored_layers",
    "exclude",
    "exclude_modules",
    "llm_int8_skip_modules",
)

# Of AWQ's and GPTQ's checkpoints, those that `hone.pack` cannot read.
_OTHER_KERNELS_ORDERS = ("gemv", "gemv_fast", "llm-awq", "marlin", "bitblas")


@dataclass(frozen=True)
class Format:
    """A problem's fields, or else the name of a format for which hone has none."""

    fields: dict[str, str] = field(default_factory=dict)
    unknown: str = ""
    is_patched: bool = False  # Whether `patch` or `repack` runs a linear layer in just this form.


def quantisation_of(config: Settings, modelopt_file: Settings | None) -> Settings:
    """The checkpoint's settings. ModelOpt keeps them in hf_quant_config.json."""
    if modelopt_file:
        return {**modelopt_file.get("quantization", modelopt_file), "quant_method": "modelopt"}
    sections = (config.get("text_config") or {}, config)
    keys = ("quantization_config", "compression_config")
    return next((each[key] for each in sections for key in keys if each.get(key)), {})


def covers_only_text(config: Settings, settings: Settings) -> bool:
    """Whether the settings leave a vision or audio tower alone without naming it."""
    of_text = (config.get("text_config") or {}).get("quantization_config")
    return settings is of_text or (
        settings.get("quant_method") == "gptq" and "vision_config" in config
    )


def as_repacked(settings: Settings) -> Settings:
    """`repack` keeps activations in 16 bits, unless both they and the weights are FP8."""

    def of_group(group: Settings) -> Settings:
        sides = (group.get(side) or {} for side in ("weights", "input_activations"))
        is_fp8 = all((x.get("type"), x.get("num_bits")) == ("float", 8) for x in sides)
        return group if is_fp8 else group | {"input_activations": None}

    if settings.get("quant_method") != "compressed-tensors":
        return settings
    groups = settings.get("config_groups") or {}
    return settings | {"config_groups": {name: of_group(each) for name, each in groups.items()}}


def format_of(product: Product, settings: Settings, is_head: bool) -> Format | None:
    """None if the weight is not quantised."""
    is_router = product.kind == "parameter" and product.matrices == 1
    excluded = [pattern for key in _EXCLUSIONS for pattern in settings.get(key) or ()]
    if not settings or is_router or _matches(product, excluded):
        return None
    method = str(settings.get("quant_method") or "").lower()
    if method == "compressed-tensors":
        return _compressed_tensors(product, settings)
    if method.startswith("modelopt") or "quant_algo" in settings:
        return None if is_head and not excluded else _modelopt(product, settings)
    if is_head and not settings.get("lm_head"):
        return None
    if method == "mxfp4":
        return _fp4_weights("mxfp4") if product.matrices > 1 else None
    if method in ("fp8", "fbgemm_fp8"):
        if (kind := settings.get("fmt") or "e4m3") != "e4m3":
            return Format(unknown=f"FP8 weights of {kind}")
        scaling = "tensor" if settings.get("activation_scheme") == "static" else "row"
        return _fp8(settings.get("weight_block_size"), scaling, is_patched=method == "fp8")
    if method in ("awq", "gptq"):
        own = _settings_of_layer(product, settings)
        if own is None:
            return None
        if order := _other_kernels_order(own):
            return Format(unknown=f"{method} in the order {order}")
        zeros = own.get("zero_point", True) if method == "awq" else not own.get("sym", True)
        return _integers(product, method, own.get("bits", 4), own.get("group_size", 128), zeros)
    return Format(unknown=method or "a quantization_config without a quant_method")


def _other_kernels_order(settings: Settings) -> str:
    if settings.get("is_marlin_format"):
        return "marlin"
    if settings.get("backend") == "llm-awq":  # Other backends only say what runs the weights.
        return "llm-awq"
    names = [settings.get(key) for key in ("version", "format", "checkpoint_format")]
    return next((str(x) for x in names if str(x).lower() in _OTHER_KERNELS_ORDERS), "")


def _settings_of_layer(product: Product, settings: Settings) -> Settings | None:
    """By GPTQ's rules for single layers. None if they leave it alone."""
    named = [x for each in settings.get("modules_in_block_to_quantize") or () for x in each]
    if named and not _matches(product, named):
        return None
    for pattern, changes in (settings.get("dynamic") or {}).items():
        if _matches(product, ["re:" + re.sub(r"^[+-]:", "", pattern)]):
            return None if pattern.startswith("-:") else settings | changes
    return settings


def _matches(product: Product, patterns: list[str]) -> bool:
    """A pattern is "re:" and a regular expression, or a glob of a run of a name's parts."""
    names = [product.path, product.saved_path]
    if product.matrices > 1:  # A checkpoint holds a layer for each expert.
        names += [re.sub(r"\.(?:gate_)?(\w+)$", r".0.\1", name) for name in names]
    return any(
        re.match(pattern[3:], name)
        if pattern.startswith("re:")
        else fnmatchcase(f".{name}.", f"*.{pattern.strip('.')}.*")
        for pattern in patterns
        for name in names
    )


def _fp8(block: list[int] | None, scaling: str, is_patched: bool = False) -> Format:
    if block and list(block) != [128, 128]:
        return Format(unknown=f"FP8 in blocks of {'x'.join(map(str, block))}")
    fields = {"b_dtype": "e4m3", "scaling": "block" if block else scaling, "quantise": "on"}
    return Format(fields, is_patched=is_patched)


def _fp4_weights(dtype: str, is_patched: bool = False) -> Format:
    scaling = {"scaling": "tensor"} if dtype == "nvfp4" else {}
    return Format({"b_dtype": dtype, "interleaved": "on", **scaling}, is_patched=is_patched)


def _integers(
    product: Product, method: str, bits: int, group: int | None, has_zeros: bool
) -> Format:
    if bits not in (4, 8):
        return Format(unknown=f"{method} with {bits} bits")
    fields = {
        "b_dtype": "u4" if bits == 4 else "s8",
        "scaling": f"group:{group}" if group and 0 < group < product.k else "row",
        "scale_dtype": product.dtype,
        "interleaved": "on",
    }
    return Format(fields | ({"zero_points": "on"} if has_zeros else {}), is_patched=True)


def _modelopt(product: Product, settings: Settings) -> Format | None:
    algorithm = settings.get("quant_algo")
    if algorithm == "MIXED_PRECISION":
        layers = settings.get("quantized_layers") or {}
        named = (
            each.get("quant_algo") for name, each in layers.items() if _matches(product, [name])
        )
        algorithm = next(named, None)
    known = {
        None: None,  # Only the KV cache is quantised.
        "FP8": _fp8(None, "tensor"),
        "FP8_PER_CHANNEL_PER_TOKEN": _fp8(None, "row"),
        "MXFP8": Format({"a_dtype": "mxfp8"}),
        "NVFP4": Format({"a_dtype": "nvfp4"}),
        "W4A16_NVFP4": _fp4_weights("nvfp4"),
    }
    return known.get(algorithm, Format(unknown=f"ModelOpt's {algorithm}"))


def _compressed_tensors(product: Product, settings: Settings) -> Format | None:
    groups = [each for each in (settings.get("config_groups") or {}).values() if each["weights"]]
    # A target that names the layer goes before one that names its class.
    matching = [each for each in groups if _matches(product, each["targets"])]
    matching += [each for each in groups if "Linear" in each["targets"]]
    if not matching:
        return None
    weights, inputs = matching[0]["weights"], matching[0].get("input_activations")
    kind = f"{weights['type']}{weights['num_bits']}"
    input_kind = f"{inputs['type']}{inputs['num_bits']}" if inputs else None
    strategy, group = weights.get("strategy"), weights.get("group_size")
    by_tensor = strategy == "tensor" and (not inputs or inputs.get("strategy") == "tensor")
    scaling = "tensor" if by_tensor else "row"
    has_zeros = not weights.get("symmetric", True)
    block_scaled = {("float4", 16): "nvfp4", ("float4", 32): "mxfp4", ("float8", 32): "mxfp8"}
    if (kind, group) in block_scaled and input_kind == kind:
        return Format({"a_dtype": block_scaled[kind, group]})
    if (kind, group) in block_scaled and kind == "float4" and not inputs:
        return _fp4_weights(block_scaled[kind, group], is_patched=True)
    if weights["type"] == "int" and not inputs and strategy in ("group", "channel"):
        return _integers(product, "compressed-tensors", weights["num_bits"], group, has_zeros)
    if kind == input_kind == "float8" and strategy in ("tensor", "channel", "block"):
        is_static = by_tensor and not inputs.get("dynamic")
        return _fp8(
            weights.get("block_structure"), "tensor" if is_static else "row", is_patched=True
        )
    if strategy in ("tensor", "channel") and not has_zeros:
        if kind == "float8" and not inputs:
            return Format({"b_dtype": "e4m3", "scaling": scaling}, is_patched=True)
        if kind == input_kind == "int8" and inputs.get("symmetric", True):
            return Format({"a_dtype": "s8", "scaling": scaling})
    activations = f"{input_kind} activations" if inputs else "16-bit activations"
    return Format(unknown=f"compressed-tensors' {kind} weights by {strategy} with {activations}")
