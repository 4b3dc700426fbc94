"""Phrases that notes and error messages share."""

import difflib
import json
import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence

from archbook.errors import InputError
from archbook.logs import column_key

_FLAGS = {"columns": "--map", "constants": "--set", "derive": "--derive", "where": "--where"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def listed(items: Iterable[str], limit: int = 12, last: str = "and") -> str:
    """'a, b and c', cut short past `limit` with a count of the rest."""
    shown = list(items)
    if len(shown) > limit:
        shown = [*shown[:limit], f"{len(shown) - limit:,} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def quoted(names: Iterable[str], limit: int = 12, last: str = "and") -> str:
    return listed((f"'{name}'" for name in names), limit, last)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 and value == round(value) else f"{value:.6g}"


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the likeliest choice, or else lists them."""
    by_folded = {column_key(choice): choice for choice in choices}
    close = difflib.get_close_matches(column_key(name), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"The choices are {quoted(by_folded.values(), 30)}."


def with_notes(error: InputError, notes: Sequence[str]) -> InputError:
    """What was guessed or left out on the way to an error is often its cause."""
    return InputError("\nnote: ".join([str(error), *notes[-10:]]))


def mend(key: str, value: str, name: str | None = None) -> str:
    """How to give a setting, both as a flag and in dataset.yml, quoted as each needs."""
    if name is None:
        return f"--{key.replace('_', '-')} {shlex.quote(value)} (in dataset.yml, {key}: {_as_yaml(value)})"
    pair = shlex.quote(f"{name}{'' if value.startswith('!=') else '='}{value}")
    return f"{_FLAGS[key]} {pair} (in dataset.yml, {key}: {{{_as_yaml(name)}: {_as_yaml(value)}}})"


def composed(name: str) -> str:
    """macOS stores an accent in a file's name as a character of its own, which looks just the same."""
    return unicodedata.normalize("NFC", name)


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"\w[\w./-]*", text) else json.dumps(text, ensure_ascii=False)
