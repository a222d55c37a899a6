"""Runs the hone command against a private daemon."""

import csv
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SUITES = Path(__file__).parent / "suites"
PROGRAMS = Path(__file__).parent.parent / "build" / "bin"

Row = dict[str, str]
Json = dict[str, Any]


def read_suite(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path: Path, rows: list[Row], last: str = "") -> None:
    columns = dict.fromkeys(column for row in rows for column in row)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, sorted(columns, key=last.__eq__), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def columns_of(times_us: dict[str, float], ratio: float) -> Row:
    """A shape's figures in a file of results: its ratio, and each side's time."""
    return {"ratio": f"{ratio:.3f}"} | {f"{side}_us": f"{us:.1f}" for side, us in times_us.items()}


def shape_of(row: Row) -> str:
    return "x".join(row[size] for size in "mnk")


def problem_of(row: Row) -> list[str]:
    """A suite's row as arguments."""
    flags = [
        f"--{column.replace('_', '-')}={value}"
        for column, value in row.items()
        if value and column not in ("name", "m", "n", "k")
    ]
    return [shape_of(row), *flags]


@dataclass(frozen=True)
class Hone:
    program: Path
    folder: Path  # The daemon's, and free for other files.
    daemon_pid: int
    metrics: str = ""  # HOST:PORT, if it serves any.

    @property
    def address(self) -> str:
        return f"unix:{self.folder}/socket"

    def __call__(self, *arguments: str | Path) -> list[Json]:
        command = [self.program, f"--server={self.address}", "--json", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def on_all(self, verb: str, rows: list[Row], *flags: str) -> list[Json]:
        """Gives the rows to one command, as a workload. Equal problems share a result."""
        write_csv(self.folder / "workload.csv", rows)
        printed = self(verb, "--workload", self.folder / "workload.csv", *flags)
        problems = [tuple(problem_of(row)) for row in rows]
        results = dict(zip(dict.fromkeys(problems), printed, strict=True))
        return [results[problem] for problem in problems]


@contextmanager
def private_daemon(
    programs: Path,
    database: Path | None = None,
    more_flags: Sequence[str] = ("--metrics=none",),
    name: str = "honed",
    yields: bool = False,
) -> Iterator[Hone]:
    with tempfile.TemporaryDirectory() as folder:
        database = (database or Path(folder, "hone.db")).absolute()
        flags = [f"--listen=unix:{folder}/socket", f"--db={database}", *more_flags]
        if not yields:  # The GPU's other users are scripts, which take turns with the daemon.
            flags.append("--no-yield")
        flags += ["--log-level=warning", "--exit-with-parent"]
        command = [str(programs.absolute() / name), *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as daemon:
            try:
                metrics = ""
                for line in daemon.stdout or ():
                    if line == "ready\n":
                        break
                    metrics = line.partition("metrics on ")[2].strip() or metrics
                else:
                    raise SystemExit("honed did not start")
                yield Hone(programs / "hone", Path(folder), daemon.pid, metrics)
            finally:
                daemon.terminate()
