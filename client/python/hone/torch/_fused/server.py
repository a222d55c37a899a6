"""What changes when the process is a server, which has a start and must not wait after it.

While it starts, the first call at each site also settles all smaller sizes. Once it is warm, no
call tunes, times, compiles or asks anything.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from hone import _client, _core
from hone._types import Error, Problem

_LOG_INTERVAL_S = 10
_POLL_S = 0.05
# No job takes so long unless it waits for its GPU, or the daemon hangs.
_PATIENCE_S = 180


@dataclass
class Server:
    folder: Path  # For its verdicts. All its processes on a host have the same.
    log: Callable[[str], None]
    budget_s: float = 0  # For each problem.
    is_warm: bool = False
    tuned_at: float | None = None  # By `time.monotonic`.
    _has_given_up: bool = False  # The daemon is down or hangs.

    def make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "turn").touch()
        except OSError as error:
            self.log(f"each start and each rank will time the kernels for itself: {error}")

    def tune(self, problems: Mapping[Problem, float]) -> None:
        """The host's processes take turns, so the later ones find the choices made.

        The caller's GPU must be idle, or it could be waiting for a process that waits for its turn.
        """
        if self._has_given_up:
            return
        with self._turn():
            self.log(f"tuning {len(problems)} problem{'s' * (len(problems) > 1)}")
            # Shares by duration would leave decoding's sizes next to nothing beside prefill's.
            search = _client.Search(budget_s=self.budget_s * len(problems), evenly=True)
            try:
                _client.tune_with(problems, search, self._progress())
            except Error as error:
                self._has_given_up = error.code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
                raise
            finally:
                self.tuned_at = time.monotonic()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Without the file, or with a holder that has stopped, the process goes ahead alone."""
        with ExitStack() as stack:
            with suppress(OSError):
                self._await_turn(stack.enter_context((self.folder / "turn").open("a")))
            yield

    def _await_turn(self, turn: TextIO) -> None:
        """The process that has the turn touches the file while it tunes."""
        logged = time.monotonic()
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return os.utime(turn.fileno())
            time.sleep(_POLL_S)
            if time.time() - os.fstat(turn.fileno()).st_mtime > _PATIENCE_S:
                return self.log(f"the process that has locked {turn.name} seems to have stopped")
            if time.monotonic() - logged > _LOG_INTERVAL_S:
                logged = time.monotonic()
                self.log("waiting while another process tunes")

    def finish_starting(self) -> None:
        _core.keep_to_known_choices()
        self.is_warm = True

    def _progress(self) -> Callable[[int, int], None]:
        logged = moved = time.monotonic()
        last = 0

        def show(done: int, total: int) -> None:
            nonlocal logged, moved, last
            now = time.monotonic()
            if done != last:
                last, moved = done, now
            if now - moved > _PATIENCE_S + self.budget_s * total:
                raise Error("no job has ended for minutes", "DEADLINE_EXCEEDED")
            if now - logged > _LOG_INTERVAL_S:
                logged = now
                self.log(f"still tuning, with {done} of {total} problems done")
                with suppress(OSError):
                    (self.folder / "turn").touch()

        return show


current: Server | None = None
