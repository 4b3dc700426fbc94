"""Helpers on text: splitting and matching names, and the fragments that error messages share."""

import difflib
import json
import re
import shlex
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from archbook.common.errors import InputError
from archbook.common.phrases import column_key

NOTE_PREFIX = "\nnote: "
FLAGS = {"columns": "--map", "constants": "--set", "derive": "--derive", "where": "--where"}
"""The flag for each key of dataset.yml that holds a mapping."""
_MOST_NOTES = 10


def words(name: str) -> list[str]:
    """The words of a name in lower case, without digits: `valLoss_2` gives val and loss."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def similar_names(name: str, choices: Sequence[str]) -> list[str]:
    """The choices that contain the name, or else those that are spelt nearly as it is."""
    containing = [choice for choice in choices if column_key(name) in column_key(choice)]
    return containing or difflib.get_close_matches(name, choices)


def compose_accents(name: str) -> str:
    """The name in Unicode's composed form. macOS stores an accent in a file's name as its own character."""
    return unicodedata.normalize("NFC", name)


def number(value: float) -> str:
    """A number for a message: a large whole one in full, and any other to six digits."""
    if 1000 <= abs(value) < 1e15 and value == round(value):
        return f"{value:,.0f}"
    return f"{value:.6g}"


def how_to_set(key: str, value: str, name: str | None = None) -> str:
    """How to give a setting, both as a flag and in dataset.yml. `name` is for a key that holds a mapping."""
    if name is None:
        return f"--{key.replace('_', '-')} {shlex.quote(value)} (in dataset.yml, {key}: {_as_yaml(value)})"
    pair = name + value if value.startswith("!=") else f"{name}={value}"
    in_yaml = f"{key}: {{{_as_yaml(name)}: {_as_yaml(value)}}}"
    return f"{FLAGS[key]} {shlex.quote(pair)} (in dataset.yml, {in_yaml})"


def append_notes(error: InputError, notes: Sequence[str]) -> InputError:
    """Add the latest notes to an error's message, as a guess or an omission is often its cause."""
    error.args = (NOTE_PREFIX.join([str(error), *notes[-_MOST_NOTES:]]),)
    return error


@contextmanager
def errors_at(place: object) -> Iterator[None]:
    """Start the message of any `InputError` with the file or key that it is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def _as_yaml(text: str) -> str:
    return text if re.fullmatch(r"\w[\w./-]*", text) else json.dumps(text, ensure_ascii=False)
