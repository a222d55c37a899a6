import csv
import math
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from hone._types import Problem
from hone.torch._gating import Gating, gating_of
from hone.torch._layers import GatedMlp, Linear, fusable_weights
from hone.torch._ops import TYPE_NAMES, gated_epilogue, is_plain


class _Recorder:
    def __init__(self, constant_weights: bool) -> None:
        self.calls: Counter[Problem] = Counter()
        self._names: dict[Problem, str] = {}
        self._constant = "b" if constant_weights else ""

    def on_linear(
        self, name: str, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        input = args[0] if args else next(iter(kwargs.values()))
        self._add(name, input, layer.weight, "" if layer.bias is None else "bias")

    def on_mlp(
        self,
        name: str,
        gating: Gating,
        mlp: nn.Module,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        input = args[0] if args else next(iter(kwargs.values()))
        if weights := fusable_weights(mlp, gating, input):
            self._add(name, input, weights[0], gated_epilogue(gating.activation), parts=2)
            return
        for part in dict.fromkeys([gating.gate, gating.up]):
            if type(layer := getattr(mlp, part)) in (Linear, nn.Linear):
                self.on_linear(f"{name}.{part}", layer, args, kwargs)

    def _add(self, name: str, input: Tensor, weight: Tensor, epilogue: str, parts: int = 1) -> None:
        if not is_plain(input, weight) or input.numel() == 0:
            return
        problem = Problem(
            math.prod(input.shape[:-1]),
            parts * weight.shape[0],
            weight.shape[1],
            a_dtype=TYPE_NAMES[weight.dtype],
            epilogue=epilogue,
            constant=self._constant,
            device=weight.device.index if weight.is_cuda else "cpu",
        )
        self.calls[problem] += 1
        self._names.setdefault(problem, name)

    def write(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["m", "n", "k", "dtype", "epilogue", "constant", "count", "name"])
            for p, count in self.calls.items():
                # A spreadsheet would run a name that starts like a formula.
                name = self._names[p].lstrip("=+-@\t\r")
                writer.writerow([p.m, p.n, p.k, p.a_dtype, p.epilogue, p.constant, count, name])


@contextmanager
def record(
    model: nn.Module,
    path: str | os.PathLike[str] | None = "workload.csv",
    *,
    constant_weights: bool = False,
) -> Iterator[Counter[Problem]]:
    """Counts the problems that the patched model would run in the `with` block.

    It gives the counts, which `hone.tune` takes. When the block ends without an error, it writes
    them to `path`, if any, for `hone tune --workload`. The model may be patched, but not compiled.
    """
    if path is not None and not Path(path).parent.is_dir():
        raise FileNotFoundError(f"there is no folder for {path}")
    recorder = _Recorder(constant_weights)
    with ExitStack() as hooks:
        in_mlps = set()
        for name, module in model.named_modules():
            gating = module.gating if isinstance(module, GatedMlp) else gating_of(module)
            if gating:
                in_mlps |= {getattr(module, gating.gate), getattr(module, gating.up)}
                hook = partial(recorder.on_mlp, name, gating)
            elif type(module) in (Linear, nn.Linear) and module not in in_mlps:
                hook = partial(recorder.on_linear, name)
            else:
                continue
            hooks.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))
        yield recorder.calls
    if path is not None:
        recorder.write(Path(path))
