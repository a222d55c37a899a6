"""One rank's share of each product, by the model's own plan for tensor parallelism."""

import re
from dataclasses import replace

from torch import nn

from hone._listing.product import ModelError, Product


def shard(model: nn.Module, products: list[Product], tp: int, ep: int) -> list[Product]:
    plan = model.tp_plan or {}
    if ep > 1 and not any(_are_experts(product) for product in products):
        raise ModelError("--ep: the model has no experts")
    if tp > 1 and not any(style.startswith("rowwise") for style in plan.values()):
        raise ModelError(f"--tp: transformers has no plan for dividing {type(model).__name__}")
    return [
        _of_experts(product, tp, ep)
        if _are_experts(product)
        else _of_layer(model, product, plan.get(re.sub(r"\.\d+\b", ".*", product.path), ""), tp)
        for product in products
    ]


def _are_experts(product: Product) -> bool:
    return product.matrices > 1 and "experts" in product.path.split(".")


def _divide(size: int, what: str, flag: str, ranks: int) -> int:
    if size % ranks != 0:
        raise ModelError(f"{flag} {ranks} does not divide the model's {size} {what}")
    return size // ranks


def _of_experts(product: Product, tp: int, ep: int) -> Product:
    if ep > 1:
        matrices = _divide(product.matrices, "experts", "--ep", ep)
        # In a batch, every expert takes every row.
        sharing = ep if product.kind == "experts" else 1
        return replace(product, matrices=matrices, ranks_sharing_rows=sharing)
    if product.path.endswith("down_proj"):
        return _rows(product, tp)
    return replace(product, n=_divide(product.n, "columns of an expert", "--tp", tp))


def _rows(product: Product, tp: int) -> Product:
    """With several ranks, the bias follows an all-reduce."""
    k = _divide(product.k, f"inputs of {product.path}", "--tp", tp)
    return replace(product, k=k, bias=product.bias and tp == 1)


def _of_layer(model: nn.Module, product: Product, style: str, tp: int) -> Product:
    if tp == 1 or product.kind == "parameter" or "wise" not in style:
        return product
    if "rowwise" in style:
        return _rows(product, tp)
    if model.get_submodule(product.path) is model.get_output_embeddings():
        return replace(product, n=-(-product.n // tp))
    parent, _, name = product.path.rpartition(".")
    head = getattr(model.get_submodule(parent), "head_dim", None)
    if style != "colwise" or not isinstance(head, int) or product.n % head != 0:
        return replace(product, n=_divide(product.n, f"outputs of {product.path}", "--tp", tp))
    heads = product.n // head
    if name in ("k_proj", "v_proj") and tp % heads == 0:  # Each rank keeps one KV head.
        return replace(product, n=head)
    return replace(product, n=head * _divide(heads, f"heads of {product.path}", "--tp", tp))
