from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from hone import _core
from hone._frameworks import framework_of

Device = int | Literal["cpu"] | None
Match = Literal["none", "exact", "range", "nearest"]

_OF_A_CALL = ("a_scale", "b_scale", "b_zero", "b_tensor_scale", "offsets", "a_rows", "d_rows")


class Error(RuntimeError):
    """Any failure but bad input. `code` is gRPC's name for it, such as "UNAVAILABLE"."""

    def __init__(self, message: str, code: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Problem:
    """D[m,n] = epilogue(A[m,k] @ B[k,n]). A field that is zero or empty takes its default.

    With `min_m`, it is every M from that to `m`. `device` is a GPU's number in this process or
    "cpu"; by default the first GPU, else the CPU.
    """

    m: int
    n: int
    k: int
    _: KW_ONLY
    min_m: int = 0
    batch: int = 0
    a_dtype: str = ""
    b_dtype: str = ""
    out_dtype: str = ""
    layout: str = ""
    lda: int = 0
    ldb: int = 0
    ldd: int = 0
    epilogue: str = ""
    numerics: str = ""
    cache: str = ""
    overlap: str = ""
    constant: str = ""
    scaling: str = ""
    zero_points: str = ""
    interleaved: str = ""
    groups: int = 0
    spread: str = ""
    gather: int = 0
    scatter: str = ""
    objective: str = ""
    parts: str = ""
    scale_dtype: str = ""
    quantise: str = ""
    topk: int = 0
    all_groups: int = 0
    down_bias: str = ""
    device: Device = None

    @classmethod
    def of(cls, a: object, b: object, *, out: object = None, **fields: Any) -> "Problem":
        """What `matmul(a, b, out=out)` runs, with `fields` changed.

        They may also hold `matmul`'s `dtype`, and its scales and indices.
        """
        if hasattr(b, "_expand"):
            a, b, own = b._expand(a, fields.pop("quantise", ""))
            fields = own | fields
        named = {name: fields.pop(name) for name in _OF_A_CALL if name in fields}
        dtype = fields.pop("dtype", "")
        return cls(**_core.describe(framework_of(type(a)), a, b, out, named, dtype) | fields)


@dataclass(frozen=True)
class Choice:
    """The kernel for a problem. Its figures are those of the problem that was tuned."""

    match: Match
    config: str
    time_us: float
    speedup: float  # The baseline's time over the config's.
    stale: bool


def is_tuned(choice: Choice) -> bool:
    return choice.match in ("exact", "range")


@dataclass(frozen=True)
class Counts:
    """What this process has done since `configure`."""

    hits: int  # Calls that ran a choice.
    fallbacks: int  # Calls that ran cuBLASLt's first pick, or PyTorch's own path.
    refusals: int  # Calls that had no kernel to run.
    lookups: int  # Problems that were asked of the daemon or the bundle.
    failed_lookups: int
