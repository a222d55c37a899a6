"""Learning a model's problems by running it."""

import csv
import functools
import os
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hone import _client, _core
from hone._types import Choice, Problem
from hone.torch import _calls, _quantised
from hone.torch._fused.tuning import make_way
from hone.torch._layers import linear_layers, patch, watchers
from hone.torch._moe.modules import experts_in, experts_modules

# A workload has these columns only if some problem needs them.
_RARE_FIELDS = (
    "scaling",
    "scale_dtype",
    "zero_points",
    "interleaved",
    "quantise",
    "groups",
    "topk",
    "down_bias",
)


class _Recorder:
    def __init__(self, model: nn.Module, constant_weights: bool, bypasses: bool) -> None:
        """If it `bypasses`, the layers run PyTorch's op, and so are neither misses nor reported."""
        self._bypasses = bypasses
        self.calls: Counter[Problem] = Counter()
        self._names: dict[Problem, str] = {}
        self._lock = threading.Lock()
        # A layer is known by its table of hooks, which its replicas in `nn.DataParallel` share.
        self._layers = {
            id(module._forward_hooks): (name, module, layer)
            for name, module, layer in linear_layers(model, constant_weights)
        }
        self._experts = list(experts_modules(model))
        self._hooks = ExitStack()

    def __enter__(self) -> Counter[Problem]:
        watchers.append(self._watch)
        _quantised.watchers.append(self._watch_quantised)
        for name, module in self._experts:
            watch = functools.partial(self._watch_experts, name)
            self._hooks.enter_context(module.register_forward_pre_hook(watch, with_kwargs=True))
        return self.calls

    def __exit__(self, *error: object) -> None:
        watchers.remove(self._watch)
        _quantised.watchers.remove(self._watch_quantised)
        self._hooks.close()

    def _watch_experts(self, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        given = dict(zip(("hidden_states", "top_k_index", "top_k_weights"), args, strict=False))
        x, weights = ((given | kwargs).get(each) for each in ("hidden_states", "top_k_weights"))
        if x is None or weights is None or len(x) == 0:
            return
        experts = experts_in(module, x, weights)
        if not isinstance(experts, _calls.Declined):
            self.add(experts.problem(x, weights.shape[-1]), name)

    def _watch_quantised(self, module: nn.Module, problem: Problem) -> bool:
        known = self._layers.get(id(module._forward_hooks))
        if known is None or problem.m == 0:
            return False
        self.add(problem, known[0])
        return self._bypasses

    def _watch(self, module: nn.Module, input: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
        known = self._layers.get(id(module._forward_hooks))
        if known is None:
            return False
        name, _, layer = known
        call = _calls.eager_call(layer, input, weight, bias)
        if isinstance(call, _calls.Declined):
            return False
        passes = _calls.FORWARD
        if module.training and torch.is_grad_enabled():
            passes |= _calls.gradient_passes(input, weight)
        for problem in _calls.problems(layer, call, passes):
            self.add(problem, name)
        return self._bypasses

    def add(self, problem: Problem, name: str) -> None:
        with self._lock:
            self.calls[problem] += 1
            self._names.setdefault(problem, name)

    def write(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            more = [x for x in _RARE_FIELDS if any(getattr(each, x) for each in self.calls)]
            fields = ["layout", "epilogue", "constant", *more]
            writer.writerow(["m", "n", "k", "dtype", *fields, "count", "name"])
            for p, count in self.calls.items():
                # A spreadsheet would run a name that starts like a formula.
                name = self._names[p].lstrip("=+-@\t\r")
                dtype = ",".join(filter(None, (p.a_dtype, p.b_dtype)))
                writer.writerow(
                    [p.m, p.n, p.k, dtype, *(getattr(p, x) or "" for x in fields), count, name]
                )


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
    if path is not None and Path(path).is_file():
        with Path(path).open("rb") as file:
            if b"\0" in file.read(4096):
                raise FileExistsError(f"{path} is no text, so a workload may not replace it")
    recorder = _Recorder(model, constant_weights, bypasses=False)
    with recorder as calls:
        yield calls
    if path is not None:
        recorder.write(Path(path))


class _MatmulWatcher:
    """Counts this thread's calls of `hone.matmul`, and tunes at once those that cannot run yet."""

    def __init__(self, calls: Counter[Problem], tune_now: Callable[[Problem], object]) -> None:
        self._calls, self._tune_now = calls, tune_now
        self._thread = threading.get_ident()
        self._latest: Problem | None = None
        self._rescued: set[Problem] = set()

    def watch(self, fields: dict[str, Any]) -> None:
        if threading.get_ident() == self._thread:
            self._latest = Problem(**fields)
            if self._latest.m * self._latest.n > 0:
                self._calls[self._latest] += 1

    def rescue(self) -> bool:
        problem = self._latest
        if threading.get_ident() != self._thread or problem is None or problem in self._rescued:
            return False
        self._rescued.add(problem)
        self._tune_now(problem)
        self._calls[problem] -= 1  # The call is made again.
        return True


# The binding has one watcher, and several tunings at once would only wait for each other.
_tuning = threading.RLock()


def tune(
    model: nn.Module | Callable[..., Any],
    /,
    *inputs: Any,
    budget_s: float = 0,
    constant_weights: bool = False,
    **keywords: Any,
) -> dict[Problem, Choice]:
    """Runs the model once, tunes the products that it ran, and patches it.

    `model` may also be a model's method, such as `model.generate`. It is called with `inputs` and
    `keywords`. `budget_s` is as for `hone.tune`, and `constant_weights` as for `patch`.
    """
    module = model if isinstance(model, nn.Module) else getattr(model, "__self__", None)
    if not isinstance(module, nn.Module):
        raise TypeError(
            f"tune takes a torch.nn.Module, or a method of one such as model.generate; {model!r} "
            "is neither"
        )

    def tune_now(problems: Problem | Counter[Problem]) -> dict[Problem, Choice]:
        make_way(calls)
        return _client.tune(problems, budget_s=budget_s, progress=True)

    with _tuning, ExitStack() as stack:
        calls = stack.enter_context(_Recorder(module, constant_weights, bypasses=True))
        matmuls = _MatmulWatcher(calls, tune_now)
        _core.watch(matmuls.watch)
        stack.callback(_core.watch, None)
        _client.rescuers.append(matmuls.rescue)
        stack.callback(_client.rescuers.remove, matmuls.rescue)
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        model(*inputs, **keywords)
    choices = tune_now(calls)
    if any(linear_layers(module, constant_weights)) or any(experts_modules(module)):
        patch(module, constant_weights=constant_weights)
    if not calls:
        message = (
            f"this run of {type(module).__name__} called no linear layer that hone can stand in "
            'for; torch.compile(model, backend="hone") reaches the products of other code too'
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return choices
