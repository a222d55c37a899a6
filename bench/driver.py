"""Runs the hone command against a private daemon with an empty store."""

import csv
import json
import subprocess
import tempfile
from collections.abc import Iterator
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

    def __call__(self, *arguments: str | Path) -> list[Json]:
        command = [self.program, f"--server=unix:{self.folder}/socket", "--json", *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]


@contextmanager
def private_daemon(programs: Path) -> Iterator[Hone]:
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--listen=unix:{folder}/socket", f"--db={folder}/hone.db", "--metrics=none"]
        command = [str(programs / "honed"), *flags, "--log-level=warning", "--exit-with-parent"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
            try:
                if "ready\n" not in (daemon.stdout or ()):
                    raise SystemExit("honed did not start")
                yield Hone(programs / "hone", Path(folder))
            finally:
                daemon.terminate()
