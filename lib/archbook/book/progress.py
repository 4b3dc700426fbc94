"""What a build says on standard error. On a terminal, the last line shows what is running."""

import re
import shutil
import sys


class Progress:
    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        self.running: list[str] = []
        self.count = ""

    def begin(self, name: str, done: int, total: int) -> None:
        self.running.append(name)
        self.count = f"[{done}/{total}]"
        self._write("")

    def end(self, name: str, done: int, total: int, outcome: str) -> None:
        self.running.remove(name)
        self.count = f"[{done}/{total}]"
        self.say(f"{self.count} ran {name}: {outcome}")

    def say(self, message: str) -> None:
        self._write(printable(message) + "\n")

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}")

    def close(self) -> None:
        self.running.clear()
        self._write("")

    def _write(self, text: str) -> None:
        if self.live:
            status = printable(f"{self.count} running {', '.join(self.running)}") if self.running else ""
            text = f"\r\x1b[K{text}{status[: shutil.get_terminal_size().columns - 1]}"
        print(text, end="", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
