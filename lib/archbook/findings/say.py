"""Turns a code and its facts into words, from the Jinja templates in `sentences/`. Facts stay plain text.

The code `TABLE.KEY` has its sentence under that table and key, in any of the files. A sentence that takes
several forms has a key for each case. The first that holds is used, and if none does, the text is empty:

    summary."if not estimate" = "no run of {{ variant|label }} finished."
    summary.else = "the mean is {{ estimate|amount(quantity.unit) }}."

A template's filters are the functions of words.py and phrases.py, `label` for a name that the dataset may
relabel, `each` for a list, and `flags`. `message('CODE')` includes another sentence. Beside its own facts, a
sentence about a comparison may use what `claims.context_of` gives.
"""

import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, pass_context
from jinja2.runtime import Context

from archbook.common import phrases
from archbook.common.choices import SpecKeys
from archbook.common.notes import Message
from archbook.data.text import FLAGS
from archbook.findings import words


@cache
def sentences() -> dict[str, str]:
    """Every template, by its code. A table may be spread over several files, to keep a topic together."""
    templates = {}
    for file in Path(__file__).with_name("sentences").glob("*.toml"):
        for table, entries in tomllib.loads(file.read_text(encoding="utf-8")).items():
            for key, entry in entries.items():
                templates[f"{table}.{key}"] = entry if isinstance(entry, str) else _join_cases(entry)
    return templates


def _join_cases(cases: Mapping[str, str]) -> str:
    """One template from a sentence's cases, whose keys are "if CONDITION" and perhaps a last "else"."""
    template = ""
    for case, text in cases.items():
        tag = f"el{case}" if template and case != "else" else case
        template += "{% " + tag + " %}" + text
    return template + "{% endif %}"


def say(message: Message | str | None, context: Mapping[str, Any], part: str = "") -> str:
    """The message in words. Plain text stands for itself.

    A `part`, such as the "mend" of a failed check, is the sentence `CODE_part`, or empty if there is none.
    """
    if not isinstance(message, Message):
        return "" if part else message or ""
    code = f"{message.code}_{part}" if part else message.code
    if part and code not in sentences():
        return ""
    return _template(code).render({**context, **message.facts})


def capital(text: str) -> str:
    """The text with a capital first letter. It must not begin with a user's name, which that would alter."""
    return text[:1].upper() + text[1:]


def distinct(texts: Iterable[str | None]) -> list[str]:
    """The texts that are not empty, each once."""
    return list(filter(None, dict.fromkeys(texts)))


def flags(keys: SpecKeys) -> list[str]:
    """Keys of a dataset.yml as they are given on the command line."""
    arguments = []
    for key, value in keys.items():
        flag = FLAGS.get(key, f"--{key.replace('_', '-')}")
        if value is True:
            arguments.append(flag)
        elif value is not False:
            arguments += [f"{flag} {shlex.quote(text)}" for text in _flag_values(key, value)]
        elif key == "higher_is_better":
            arguments.append("--lower-is-better")
    return arguments


def _flag_values(key: str, value: Any) -> Iterator[str]:
    """What follows a flag, for each time that it must be given."""
    if isinstance(value, Mapping):
        for name, items in value.items():
            for item in _as_list(items):
                has_operator = key == "where" and item.startswith(("!=", "<", ">"))
                yield name + item if has_operator else f"{name}={item}"
        return
    for item in _as_list(value):
        if isinstance(item, Mapping):
            yield ",".join(map(str, item.values()))
        else:
            yield f"{item:.12g}" if isinstance(item, float) else str(item)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@pass_context
def _finalize(context: Context, value: Any) -> Any:
    """What a template prints for a value: a message's words, and nothing for None."""
    return say(value, context.get_all()) if isinstance(value, Message) or value is None else value


@pass_context
def _label(context: Context, name: str | None) -> str:
    return context["spec"].labels.get(name, name) or ""


@pass_context
def _each(context: Context, items: Iterable[Any], code: str, limit: int = 12, last: str = "and") -> str:
    """A list such as "a, b and c", in which the sentence `code` words each `item`."""
    return phrases.listed((_finalize(context, Message(code, item=item)) for item in items), limit, last)


@pass_context
def _joined(context: Context, items: Iterable[Any], code: str, separator: str = "") -> str:
    """As `each`, but with the same separator throughout, and never cut short."""
    return separator.join(_finalize(context, Message(code, item=item)) for item in items)


@cache
def _template(code: str) -> Template:
    return _environment().from_string(sentences()[code])


@cache
def _environment() -> Environment:
    environment = Environment(undefined=StrictUndefined, finalize=_finalize)
    for module in (phrases, words):
        environment.filters |= {name: value for name, value in vars(module).items() if callable(value)}
    environment.filters |= {"label": _label, "each": _each, "joined": _joined}
    environment.filters["flags"] = lambda keys: " ".join(flags(keys))
    environment.globals["message"] = Message
    return environment
