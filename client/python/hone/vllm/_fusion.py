"""The compiler's pass, as vLLM takes one."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import fx, nn
from torch._higher_order_ops.auto_functionalize import auto_functionalized
from torch._inductor.pattern_matcher import stable_topological_sort
from vllm.compilation.passes.inductor_pass import InductorPass
from vllm.compilation.passes.ir.lowering_pass import VllmIRLoweringPass

from hone.torch._fusion import overlap
from hone.torch._fusion.graph import shape, value
from hone.torch._fusion.inductor_pass import FusionPass

_HOOK = "post_grad_custom_post_pass"
# vLLM copies and pickles its passes, and the config is too large to go with them.
_configs: list[Any] = []
# The type and shape of each parameter. A graph does not say which of its inputs those are.
_weights: set[tuple[torch.dtype, tuple[int, ...]]] = set()


def note_weights(models: Iterable[nn.Module]) -> None:
    _weights.clear()
    _weights.update((x.dtype, tuple(x.shape)) for each in models for x in each.parameters())


def _vouch_for_weights(graph: fx.Graph) -> None:
    """vLLM cuts its graph at each attention, so a piece has no launch before its products.

    Weights change only between steps, and each step starts with launches that prepare its inputs.
    """
    for node in graph.find_nodes(op="placeholder"):
        if isinstance(value(node), torch.Tensor) and (value(node).dtype, shape(node)) in _weights:
            overlap.vouch_for(node)


def _wait_for_fused_all_reduces(graph: fx.Graph) -> None:
    """FlashInfer's reads the residual, which the last one wrote, before it waits for any kernel.

    So an ordinary launch must lie between two of them, and the gate's may be fused away.
    """
    for node in graph.find_nodes(op="call_function", target=auto_functionalized):
        if "fused_allreduce" in str(node.args[0]):
            for result in node.users:
                overlap.wait_for(result)


def _tidy(graph: fx.Graph) -> None:
    """A replaced pattern can leave nodes unused or out of order, and vLLM mends that only later."""
    stable_topological_sort(graph)
    graph.eliminate_dead_code()


class _Pass(InductorPass):
    def __init__(self, earlier: list[InductorPass]) -> None:
        self._earlier = earlier
        self._fusion = FusionPass(0, ())

    def __call__(self, graph: fx.Graph) -> None:
        for each in self._earlier:
            each(graph)
        _tidy(graph)
        # vLLM keeps each norm as one op until after this pass, and an epilogue takes its parts.
        VllmIRLoweringPass(_configs[-1])(graph)
        _tidy(graph)
        _vouch_for_weights(graph)
        _wait_for_fused_all_reduces(graph)
        self._fusion(graph)

    def uuid(self) -> str:
        state = {"own": self._fusion.uuid(), "earlier": [each.uuid() for each in self._earlier]}
        return str(self.hash_dict(state))


def add_pass(config: Any) -> None:
    _configs[:] = [config]
    options = config.compilation_config.inductor_compile_config
    # A padded router's logits have gaps between their rows, which vLLM's top-k would misread.
    options["shape_padding"] = False
    earlier = options.get(_HOOK)
    if not isinstance(earlier, _Pass):
        options[_HOOK] = _Pass([] if earlier is None else [earlier])
