"""Importing this gives `transformers` the `experts_implementation` "hone"."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling
from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

from hone._client import declined_calls
from hone.torch import _calls
from hone.torch._moe import op
from hone.torch._moe.modules import experts_in

__all__: list[str] = []

_Forward = Callable[[Any, Tensor, Tensor, Tensor], Tensor]


def _forward_beside(theirs: _Forward) -> _Forward:
    def forward(
        self: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
    ) -> Tensor:
        def own_path() -> Tensor:
            return theirs(self, hidden_states, top_k_index, top_k_weights)

        name = getattr(self, "_hone_name", "experts")
        if is_dynamo_compiling() and _calls.is_exporting():
            return own_path()
        experts = experts_in(self, hidden_states, top_k_weights)
        if not isinstance(experts, _calls.Declined):
            return op.run(name, experts, hidden_states, top_k_index, top_k_weights, own_path)
        if not is_dynamo_compiling():
            declined_calls[name, experts.reason] += 1
        return own_path()

    return forward


for _functions in (ALL_EXPERTS_FUNCTIONS, ALL_FP8_EXPERTS_FUNCTIONS):
    # Older releases have no "auto".
    _functions.register("hone", _forward_beside(_functions.get("auto") or _functions["grouped_mm"]))
