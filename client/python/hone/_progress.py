import sys
import time

_BAR_WIDTH = 24
_QUIET_S = 0.5  # Choices that are already stored come sooner than this.


class ProgressBar:
    """On standard error: one line that is redrawn on a terminal, else a line for each step."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._redraws = sys.stderr.isatty()
        self._shown: tuple[int, int] | None = None
        self._total = 0

    def show(self, done: int, total: int) -> None:
        elapsed_s = time.monotonic() - self._began
        state = done, int(elapsed_s) if self._redraws else 0
        if elapsed_s < _QUIET_S or state == self._shown:
            return
        self._shown, self._total = state, total
        bar = "=" * (_BAR_WIDTH * done // total)
        line = f"hone: tuning [{bar:{_BAR_WIDTH}}] {done}/{total}  {elapsed_s:.0f}s"
        sys.stderr.write("\r" + line if self._redraws else line + "\n")
        sys.stderr.flush()

    def close(self, finished: bool) -> None:
        if self._shown is None:
            return
        if finished:
            self.show(self._total, self._total)
        if self._redraws:
            sys.stderr.write("\n")
