"""The pass as Inductor takes it, and the options that install it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._inductor import config, list_mode_options
from torch._inductor.compile_fx import fake_tensor_prop
from torch._inductor.custom_graph_pass import CustomGraphPass

from hone.torch import _calls
from hone.torch._fusion.rewrite import Settings, fuse_products

_HOOK = "post_grad_custom_post_pass"
_PACKAGE = Path(__file__).parents[2]


def source_hash() -> str:
    source = b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()


class FusionPass(CustomGraphPass):
    def __init__(self, budget_s: float, earlier: Sequence[Callable[[fx.Graph], None]]) -> None:
        self._budget_s, self._earlier = budget_s, tuple(earlier)
        self._source = source_hash()

    def __call__(self, graph: fx.Graph) -> None:
        for each in self._earlier:
            each(graph)
        is_strict = config.emulate_precision_casts or getattr(config, "numerics", "") == "strict"
        # Inductor's own overlapped kernels take the one before them to have waited for all others.
        overlaps = not config.triton.enable_pdl
        # A backward graph is compiled at its first call. If that is under autocast, the nodes' fake
        # tensors have types that the graph will not run in.
        has_wrong_types = torch._C._is_any_autocast_enabled()
        with torch._C._DisableAutocast():
            if has_wrong_types:
                inputs = [node.meta.get("val") for node in graph.find_nodes(op="placeholder")]
                fake_tensor_prop(graph.owning_module, inputs)
            fuse_products(graph, Settings(self._budget_s, not is_strict, overlaps))

    def uuid(self) -> Any:
        """It covers all that the pass decides by, beside the graph and Inductor's settings."""
        earlier = [getattr(each, "uuid", lambda: None)() for each in self._earlier]
        if not all(earlier):
            return None  # Nothing is cached, as with the user's pass alone.
        precisions = _calls.gpu_rounds_f32(), _calls.cpu_rounds_f32(), _calls.gpu_sums_in_f16()
        return repr((self._source, self._budget_s, precisions, earlier))

    # Dynamo compiles a function again for a backend whose options are not equal.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, FusionPass) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._source)


def options_with_pass(
    mode: str | None, options: Mapping[str, Any], budget_s: float
) -> dict[str, Any]:
    patches = dict(list_mode_options(mode)) if mode else {}
    patches |= {name.replace("-", "_"): setting for name, setting in options.items()}
    # It does not escape an op's strings, and PyTorch 2.11's misreads a list of one result.
    if patches.get("cpp_wrapper", config.cpp_wrapper):
        raise ValueError("hone's ops cannot run under Inductor's cpp_wrapper; turn it off")
    given = patches.get(_HOOK, getattr(config, _HOOK)) or ()
    passes = given if isinstance(given, list | tuple) else [given]
    if any(isinstance(each, FusionPass) for each in passes):
        return patches
    return patches | {_HOOK: FusionPass(budget_s, passes)}
