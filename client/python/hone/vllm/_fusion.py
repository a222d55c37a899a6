"""The compiler's pass, as vLLM takes one."""

from typing import Any

from torch import fx
from vllm.compilation.passes.inductor_pass import InductorPass
from vllm.compilation.passes.ir.lowering_pass import VllmIRLoweringPass

from hone.torch._fusion.inductor_pass import FusionPass

_HOOK = "post_grad_custom_post_pass"
# vLLM copies and pickles its passes, and the config is too large to go with them.
_configs: list[Any] = []


class _Pass(InductorPass):
    def __init__(self, earlier: list[InductorPass]) -> None:
        self._earlier = earlier
        self._fusion = FusionPass(0, ())

    def __call__(self, graph: fx.Graph) -> None:
        for each in self._earlier:
            each(graph)
        # vLLM keeps each norm as one op until after this pass, and an epilogue takes its parts.
        VllmIRLoweringPass(_configs[-1])(graph)
        graph.eliminate_dead_code()
        self._fusion(graph)

    def uuid(self) -> str:
        state = {"own": self._fusion.uuid(), "earlier": [each.uuid() for each in self._earlier]}
        return str(self.hash_dict(state))


def add_pass(config: Any) -> None:
    _configs[:] = [config]
    options = config.compilation_config.inductor_compile_config
    earlier = options.get(_HOOK)
    if not isinstance(earlier, _Pass):
        options[_HOOK] = _Pass([] if earlier is None else [earlier])
