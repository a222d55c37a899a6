"""The ways into `torch.compile`. They import its compiler, which takes seconds, on first use."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

_OLDEST_PYTORCH = "2.11"


def inductor_options(
    *, mode: str | None = None, options: Mapping[str, Any] | None = None, budget_s: float = 0
) -> dict[str, Any]:
    """Options with which Inductor does what the backend "hone" does.

    They include those of `mode`, and `options`. A pass of your own among those runs before hone's.
    `budget_s` limits the tuning at a graph's first call, as in `hone.tune`.
    """
    if torch.__version__ < f"{_OLDEST_PYTORCH}.0.dev0":  # A build from source is a pre-release.
        raise RuntimeError(
            f"hone's backend needs PyTorch {_OLDEST_PYTORCH} or later, and this is "
            f"{torch.__version__}; hone.torch.patch works with it"
        )
    others = dict(options or {})
    budget_s = others.pop("hone.budget_s", budget_s)
    if unknown := [name for name in others if name.startswith("hone")]:
        raise ValueError(f"there is no option {unknown[0]!r}; hone's only one is 'hone.budget_s'")
    if not isinstance(budget_s, int | float) or not 0 <= budget_s < math.inf:
        raise ValueError(f"budget_s: {budget_s!r} is not a number of seconds")
    from hone.torch._fusion.inductor_pass import options_with_pass

    return options_with_pass(mode, others, budget_s)


def backend(
    module: torch.fx.GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """What `torch.compile` finds under the name "hone"."""
    from torch._inductor.compile_fx import compile_fx

    return compile_fx(module, inputs, config_patches=inductor_options(mode=mode, options=options))
