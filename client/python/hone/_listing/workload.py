"""Lists a model's products for the program `hone`; client/workloads/python_model.cc is its end.

Standard input holds the config. Each line of output is a JSON object: a layer, a warning or an
error. A layer has its problem's fields but M under "problem".
"""

import argparse
import contextlib
import json
import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from hone._listing.product import ModelError, Product
from hone._listing.quantisation import (
    Settings,
    as_repacked,
    covers_only_text,
    format_of,
    quantisation_of,
)

_NARROW_TYPES = ("bfloat16", "float16")
_TOKEN_TYPES = (*_NARROW_TYPES, "bf16", "float32")


def describe(
    config: Settings,
    *,
    modelopt_file: Settings | None = None,
    trusted_folder: str | None = None,
    tp: int = 1,
    ep: int = 1,
    is_repacked: bool = False,
) -> list[dict[str, Any]]:
    # These import transformers, which reads its environment only then.
    from hone._listing.build import build, with_saved_paths
    from hone._listing.record import record
    from hone._listing.sharding import shard

    model = build(config, trusted_folder)
    products, warnings = record(model)
    quantisation = quantisation_of(config, modelopt_file)
    if quantisation:
        products = with_saved_paths(model, products)
    head = model.get_output_embeddings()
    heads = {path for path, module in model.named_modules() if module is head}
    scope = ""
    if covers_only_text(config, quantisation):
        decoder = model.get_decoder()
        scope = next(path for path, module in model.named_modules() if module is decoder)
    if is_repacked:
        quantisation = as_repacked(quantisation)
    layers: Counter[str] = Counter()
    for product in shard(model, products, tp, ep):
        is_head = product.path in heads
        settings = quantisation if is_head or product.path.startswith(scope) else {}
        if product.n > 0 and product.k > 0:
            layer = _layer(product, settings, is_head)
            layers[json.dumps(layer)] += 1
            if (
                product.activation
                and layer["problem"]["a_dtype"] in _TOKEN_TYPES
                and not layer["reason"]
            ):
                layers[json.dumps(_whole_layer(product, layer, tp if ep == 1 else 1))] += 1
    return [json.loads(layer) | {"count": count} for layer, count in layers.items()] + [
        {"warning": warning} for warning in warnings
    ]


def _layer(product: Product, settings: Settings, is_head: bool) -> dict[str, Any]:
    # Quantised weights need activations of 16 bits, whatever the other layers have.
    narrow = product if product.dtype in _NARROW_TYPES else replace(product, dtype="bf16")
    stored = format_of(narrow, settings, is_head)
    product = narrow if stored and not stored.unknown else product
    problem: dict[str, Any] = {"n": product.n, "k": product.k, "a_dtype": product.dtype}
    if stored is None or stored.unknown:
        problem["layout"] = product.layout
    else:  # Quantised weights lie along K.
        problem |= stored.fields | {"out_dtype": product.dtype}
    if product.matrices > 1:
        problem["groups" if product.kind == "experts" else "batch"] = product.matrices
    # NVFP4 has a scale for the whole tensor too.
    value = "alpha * acc" if problem["a_dtype"] == "nvfp4" else "acc"
    if product.bias:
        value += " + bias[b,n]" if product.matrices > 1 else " + bias[n]"
    if value != "acc":
        problem["epilogue"] = f"D = {value}"
    parts = [part for part in product.path.split(".") if not part.isdigit()]
    return {
        "name": ".".join(parts[-2:] if product.matrices > 1 else parts[-1:]),
        "problem": problem,
        "rows_per_token": product.rows_per_token,
        "ranks_sharing_rows": product.ranks_sharing_rows,
        "patched": product.kind == "linear" and (stored is None or stored.is_patched),
        "reason": f"no kernel takes {stored.unknown}" if stored and stored.unknown else "",
    }


def _whole_layer(up: Product, its_line: dict[str, Any], ranks_in_sum: int) -> dict[str, Any]:
    """A layer of experts, by its first product. With several ranks, a bias follows their sum."""
    problem = its_line["problem"] | {
        "epilogue": up.activation,
        "groups": up.matrices,
        "topk": up.rows_per_token,
        "all_groups": up.matrices * up.ranks_sharing_rows,
    }
    if up.bias and ranks_in_sum == 1:
        problem["down_bias"] = "on"
    if problem.get("quantise") and problem["scaling"] == "tensor":
        problem["scaling"] = "row"
    is_patched = "b_dtype" not in problem or (
        problem.get("quantise") and problem["scaling"] == "block"
    )
    return {
        "name": "experts",
        "problem": problem,
        "rows_per_token": 1,
        "ranks_sharing_rows": 1,
        "patched": bool(is_patched),
        "moe": True,
        "reason": "",
    }


def _read(arguments: argparse.Namespace) -> list[dict[str, Any]]:
    modelopt_file = None
    if arguments.modelopt_file:
        try:
            modelopt_file = json.loads(Path(arguments.modelopt_file).read_text("utf-8-sig"))
        except ValueError as error:
            raise ModelError(f"{arguments.modelopt_file} is not JSON in UTF-8: {error}") from error
    return describe(
        json.loads(sys.stdin.buffer.read()),
        modelopt_file=modelopt_file,
        trusted_folder=arguments.trusted_folder,
        tp=arguments.tp,
        ep=arguments.ep,
        is_repacked=arguments.repacked,
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--modelopt-file")
    parser.add_argument("--trusted-folder")
    parser.add_argument("--tp", type=int, default=1)
    parser.add_argument("--ep", type=int, default=1)
    parser.add_argument("--repacked", action="store_true")
    arguments = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    sys.modules["kernels"] = None  # type: ignore[assignment]  # It would run the Hub's code.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            lines = _read(arguments)
    except ModelError as error:
        lines = [{"error": str(error)}]
    except ImportError as error:
        lines = [{"error": f"{sys.executable} cannot build the model: {error}; install it"}]
    except Exception as error:  # The model's code may raise anything at a config that it dislikes.
        lines = [{"error": f"the model cannot be built: {type(error).__name__}: {error}"}]
    for line in lines:
        print(json.dumps(line))
