"""Progress with the time left, on standard error."""

import sys
import time
from types import TracebackType
from typing import Self


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02d} min"
    return f"{minutes} min {seconds:02d} s" if minutes else f"{seconds} s"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Progress:
    """One line that a terminal redraws; in a log, a new line every half minute.

    `done` is work finished before this start, as on resuming: it counts as progress but not as speed.
    """

    def __init__(self, label: str, total: float, done: float = 0) -> None:
        self.label, self.total, self.done = label, total, done
        self._done_at_start = done
        self._started = self._shown = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._note = ""

    def advance(self, amount: float = 1, note: str = "") -> None:
        self.done += amount
        self._note = note or self._note
        if time.monotonic() - self._shown >= (0.2 if self._terminal else 30):
            self._show(self._time_left())

    def close(self) -> None:
        self._note = ""
        self._show(f"in {format_duration(time.monotonic() - self._started)}", last=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def _time_left(self) -> str:
        gained = self.done - self._done_at_start
        if gained <= 0:
            return "starting"
        left = (time.monotonic() - self._started) * max(self.total - self.done, 0) / gained
        return f"about {format_duration(left)} left"

    def _show(self, timing: str, last: bool = False) -> None:
        self._shown = time.monotonic()
        share = min(self.done / self.total, 1) if self.total else 1
        line = f"{self.label}: {share:.0%}, {timing}" + (f" ({self._note})" if self._note else "")
        if self._terminal:
            print(f"\r\x1b[K{line}", end="\n" if last else "", file=sys.stderr, flush=True)
        else:
            say(line)
