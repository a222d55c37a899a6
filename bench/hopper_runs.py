"""The measurements behind hopper.py's table, and steps that other scripts share with it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from driver import Hone, Json, Row, private_daemon, problem_of, shape_of

SWEEP_TILES = [
    f"{rows}x{columns}x{depth}"
    for rows in (64, 128, 192, 256)
    for columns in (8, *range(16, 257, 16))
    for depth in (64, 128)
]
SWEEP_SPACE = (
    f"sm90:tile={'/'.join(SWEEP_TILES)},swap_ab=0/1,cluster=1x1/2x1/1x2,split_k=1/2/4,"
    "mma_depth=1/2,store=direct/staged"
)
VERIFIED = "OUTCOME_VERIFIED"


def resident_bytes(root: int) -> int:
    """Of a process and its children. Pages that they share count once for each."""
    total = 0
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            status = dict(line.split(":", 1) for line in path.read_text().splitlines())
            if root in (int(status["Pid"]), int(status["PPid"])):
                total += 1024 * int(status.get("VmRSS", "0").split()[0])
    return total


def fastest(trials: list[Json], *families: str) -> list[str]:
    timed = [t for t in trials if t["outcome"] == VERIFIED and t["config"]["family"] in families]
    return [trial["config"]["text"] for trial in sorted(timed, key=lambda t: float(t["time_us"]))]


def knobs_of(trial: Json) -> Row:
    return dict(knob.split("=") for knob in trial["config"]["text"].partition(":")[2].split(","))


def recorded(row: Row, trials: list[Json]) -> list[Row]:
    """sm90's times, as bench/fit reads them."""
    problem = {column: value for column, value in row.items() if column != "name"}
    return [
        problem | knobs_of(trial) | {"time_us": f"{trial['time_us']:.5g}"}
        for trial in trials
        if trial["outcome"] == VERIFIED and trial["config"]["family"] == "sm90"
    ]


def own_config(choice: Json) -> Json:
    """The config and its stored time, also where cuBLASLt won."""
    own = choice["alternative"] if choice["config"]["family"] == "cublaslt" else choice
    return {"config": own["config"]["text"], "stored_us": own["time_us"]}


def race(hone: Hone, row: Row, configs: list[str]) -> dict[str, Json]:
    results = hone("bench", *problem_of(row), *(f"--config={each}" for each in configs))
    return {result["config"]["text"]: result for result in results}


@contextmanager
def warm_daemon(programs: Path, database: Path | None = None) -> Iterator[Hone]:
    """Its workers are up, so that the first row's budget does not pay for their start."""
    with private_daemon(programs, database) as hone:
        hone("tune", "256x256x256", "--budget=2s")
        yield hone


def retime_own(hone: Hone, row: Row, choice: Json) -> Json:
    """A new race of our best kernel, since the time that won a search flatters the winner."""
    config = own_config(choice)["config"]
    return race(hone, row, [config])[config]


@dataclass
class Runs:
    programs: Path
    database: Path
    peak_bytes: int = 0
    recording: list[Row] = field(default_factory=list)

    @contextmanager
    def daemon(self) -> Iterator[Hone]:
        """A fresh one each time, on the same store."""
        done = threading.Event()

        def watch(pid: int) -> None:
            while not done.wait(0.5):
                self.peak_bytes = max(self.peak_bytes, resident_bytes(pid))

        with private_daemon(self.programs, self.database) as hone:
            threading.Thread(target=watch, args=[hone.daemon_pid]).start()
            try:
                yield hone
            finally:
                done.set()

    def trials(self, hone: Hone, row: Row) -> list[Json]:
        trials = hone("trials", *problem_of(row))
        self.recording += recorded(row, trials)
        return trials

    def tune(self, rows: list[Row], *flags: str) -> Json:
        """Tunes. Then a fresh process times our winners beside cuBLASLt's fastest algorithms.

        With flags, each row has a command of its own, since a workload would share its budget.
        """
        with self.daemon() as hone:
            began = time.monotonic()
            if flags:
                choices = [hone("tune", *problem_of(row), *flags)[0] for row in rows]
            else:
                choices = hone.on_all("tune", rows)
            seconds = time.monotonic() - began
        with self.daemon() as hone:
            shapes = [self._retime(hone, *each) for each in zip(rows, choices, strict=True)]
        problems = {tuple(problem_of(row)) for row in rows}
        return {"seconds_per_shape": seconds / len(problems), "shapes": shapes}

    def _retime(self, hone: Hone, row: Row, choice: Json) -> Json:
        own = own_config(choice)
        rivals = fastest(self.trials(hone, row), "cublaslt")[:2]
        results = race(hone, row, [own["config"], *rivals])
        ours = results[own["config"]]
        first_us = ours["baseline"]["time_us"]
        served = results.get(choice["config"]["text"], {"time_us": first_us})
        return own | {
            "name": row["name"],
            "shape": shape_of(row),
            "batch": choice["problem"]["batch"],
            "trials": choice["trials"],
            "time_us": ours["time_us"],
            "served_us": served["time_us"],
            "first_us": first_us,
            "best_us": min([first_us] + [results[rival]["time_us"] for rival in rivals]),
        }

    def sweep(self, rows: list[Row]) -> list[Json]:
        """Races the default search's choice and the best estimate against the best of a sweep."""
        with self.daemon() as hone:
            choices = hone.on_all("tune", rows)
            hone.on_all("tune", rows, "--force", "--families=sm90", "--trials=150", "--budget=10h")
            hone.on_all("tune", rows, f"--space={SWEEP_SPACE}", "--trials=320", "--budget=10h")
            return [self._judge(hone, *each) for each in zip(rows, choices, strict=True)]

    def _judge(self, hone: Hone, row: Row, choice: Json) -> Json:
        swept = fastest(self.trials(hone, row), "sm90")
        [estimate] = hone("explain", *problem_of(row))
        default, first = own_config(choice)["config"], estimate["config"]["text"]
        results = race(hone, row, [default, first, *swept[:3]])
        return {
            "shape": shape_of(row),
            "configs": len(set(swept)),
            "default_us": results[default]["time_us"],
            "estimate_us": results[first]["time_us"],
            "sweep_us": min(result["time_us"] for result in results.values()),
        }
