"""Progress on standard error, shown only once a read has proved to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the amount done. A terminal gets one line; a file, one every 10 s."""
    terminal = sys.stderr.isatty()
    started = time.monotonic()
    due = started + QUIET_SECONDS
    shown = False

    def report(done: int) -> None:
        nonlocal due, shown
        now = time.monotonic()
        if now < due or not 0 < done < total:
            return
        left = (now - started) * (total - done) / done
        line = f"Reading {label}: {done / total:.0%}, about {left:.0f} s left"
        print(f"\r\x1b[K{line}" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
        due, shown = now + (0.2 if terminal else 10), True

    try:
        yield report
    finally:
        if shown and terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
