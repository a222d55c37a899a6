"""What the op `hone::fused` does."""

import functools
import threading
from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from hone import _client
from hone.torch import _quantised
from hone.torch._fused import race, server, tuning
from hone.torch._fused.fallback import Fallback, Function
from hone.torch._fused.site import Site
from hone.torch._fused.spec import Graph, Origin, Sizes, Spec

# By the spec's text, the device, and the shapes of A and B.
sites: dict[tuple[str, torch.device, Sequence[int], Sequence[int]], Site] = {}
# The products that the pass has not taken, in any graph since `configure`.
left_alone: dict[Origin, None] = {}

_settling = threading.RLock()
_spec_of = functools.cache(Spec.parse)


@functools.cache
def _computation_of(text: str) -> str:
    return _spec_of(text).computation().text()


@functools.cache
def _fallback_of(text: str, device: torch.device) -> Fallback:
    return Fallback(_spec_of(text), device)


def note_graph(graph: Graph) -> None:
    left_alone.update(dict.fromkeys(graph.left_alone))


def _site_of(text: str, sizes: Sizes, device: torch.device) -> Site:
    spec = _spec_of(text)
    key = (text, device, *(tuple(each.extents(sizes)) for each in spec.inputs[:2]))
    if key not in sites:
        sites[key] = Site(spec, sizes, device, _fallback_of(_computation_of(text), device))
    return sites[key]


def _sites_of(text: str, sizes: Sizes, device: torch.device) -> list[Site]:
    """Those that are settled together with this one."""
    if server.current and not server.current.is_warm and list(sizes) == ["m"]:
        return [_site_of(text, {"m": m}, device) for m in race.sizes_up_to(sizes["m"], device)]
    return [_site_of(text, sizes, device)]


def _settle_all(counts: Counter[Site], device: torch.device) -> None:
    if counts := Counter({site: count for site, count in counts.items() if not site.is_settled}):
        is_capturing = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        is_serving = server.current is not None and server.current.is_warm
        tuning.settle(counts, may_wait=not (is_capturing or is_serving))


def prepare(text: str, m: int, device: torch.device) -> list[Site]:
    """Settles what a call of M rows would, for a spec with no other dynamic size."""
    with _settling:
        found = _sites_of(text, {"m": m}, device)
        _settle_all(Counter(found), device)
        return found


def add_rivals(rivals: Mapping[_quantised.RivalKey, _quantised.Rival]) -> None:
    """Each site is judged again at its next call."""
    _quantised.rivals.update(rivals)
    _on_new_choices(is_new_source=False)


def _settle(inputs: list[Tensor], text: str, graph_text: str) -> Site:
    """Settles this call's site, and those of the graph's other ops whose sizes follow from its."""
    spec, device = _spec_of(text), inputs[0].device
    sizes = spec.sizes_of(inputs)
    known = {spec.symbols[letter]: size for letter, size in sizes.items()}
    graph = Graph.parse(graph_text) if graph_text else Graph({text: 1}, [])
    note_graph(graph)
    with _settling:
        counts: Counter[Site] = Counter()
        for other, count in graph.counts.items():
            symbols = _spec_of(other).symbols
            if _spec_of(other).device == spec.device and known.keys() >= set(symbols.values()):
                own = {x: known[symbol] for x, symbol in symbols.items()}
                counts.update(dict.fromkeys(_sites_of(other, own, device), count))
        _settle_all(counts, device)
        return _site_of(text, sizes, device)


def _without_autocast(function: Function, inputs: list[Tensor]) -> Sequence[Tensor]:
    """The graph has fixed all types, but its backward pass may be called under autocast."""
    with torch._C._DisableAutocast():
        return function(*inputs)


def run(inputs: list[Tensor], text: str, graph_text: str) -> Sequence[Tensor]:
    a = inputs[0]
    site = sites.get((text, a.device, a.shape, inputs[1].shape))
    if site is None or not site.is_settled:
        if a.numel() == 0 or inputs[1].numel() == 0:
            return _without_autocast(Fallback(_spec_of(text), a.device).uncompiled, inputs)
        site = _settle(inputs, text, graph_text)
    site.calls += 1
    if site.config:
        outputs = site.run(inputs)
        if outputs is not None:
            return outputs
        site.declined_calls += 1
        if site.theirs is None and a.is_cpu and not server.current:
            tuning.compile_fallback(site)
    # Inductor's GPU kernels take their inputs to be aligned.
    if site.theirs is None or (a.is_cuda and any(each.data_ptr() % 16 for each in inputs)):
        return _without_autocast(site.fallback.uncompiled, inputs)
    return _without_autocast(site.theirs, inputs)


def fake(inputs: list[Tensor], text: str, graph_text: str) -> list[Tensor]:
    spec = _spec_of(text)
    return [each.empty(spec.sizes_of(inputs), inputs[0].device) for each in spec.outputs]


def _on_new_choices(is_new_source: bool) -> None:
    for site in list(sites.values()):
        site.is_settled = False
    if is_new_source:
        sites.clear()
        left_alone.clear()
        tuning.asked.clear()


_client.listeners.append(_on_new_choices)
