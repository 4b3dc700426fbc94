"""The errors that a user can mend. The command line and notebooks show them without a traceback."""

import re
from collections.abc import Sequence
from typing import Any

_IN_A_NOTEBOOK = (
    "A notebook takes no flags. Add the key of dataset.yml to the call of ab.load: for --map score=acc, "
    "columns={'score': 'acc'}; and likewise constants for --set, derive and where."
)


class ArchbookError(Exception):
    """The base of every error that archbook raises on purpose."""

    exit_status = 1

    def _render_traceback_(self) -> list[str]:
        """Return the lines that IPython shows in place of a traceback."""
        lines = f"{type(self).__name__}: {self}".splitlines()
        if re.search(r"--(map|set|derive|where) ", str(self)):
            lines.append(_IN_A_NOTEBOOK)
        return lines


class InputError(ArchbookError):
    """Bad input or usage. The message names the file, the place in it, and how to mend it."""

    exit_status = 2
    choices: Sequence[Any] = ()
    """Each `Choice` that was made before the error, since a wrong guess is often its cause."""
    suggested_keys: Sequence[Any] = ()
    """The settings that would each get past it, likeliest first. Each is printed as a whole command."""


class BuildError(ArchbookError):
    """A page failed, or the site could not be rendered or published."""


def error_line(error: Exception) -> str:
    """Return another library's error as one line: its type, and the first line of its message."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line}".rstrip(".: ")
