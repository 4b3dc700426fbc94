"""Sort Sphinx's messages into errors and warnings, and give them the author's own files and lines."""

import json
import re

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.report.html.quotes import BLOCKS, PHRASES

_BETWEEN_MESSAGES = re.compile(r"\n(?=(?:\S.*: )?(?:WARNING|ERROR|CRITICAL): )")
_LEAVES_A_HOLE = re.compile(
    r"\A(?:(?!WARNING: ).)*(ERROR|CRITICAL): (?!.*transition)"  # a rule in an odd place loses nothing
    r"|running kernel|\[(myst\.(role_unknown|directive_unknown|substitution)|mystnb\.glue)\]"
)
# MyST also warns of `[words](#section)`, which works. So only a target that is a path counts.
_DEAD_LINK = re.compile(
    r"""(?mx) (?P<place>.*): \s WARNING: \s
    (?: Unknown \s source \s document | unknown \s document: | Could \s not \s find \s document:
      | 'myst' \s cross-reference \s target \s not \s found: (?= \s '[^']*[./]) )
    \s '? (?P<target>[^'\n]+?) '? (?: \s \[ | $ )"""
)
_UNKNOWN_NAME = re.compile(r"""(.*): Unknown (?:interpreted text )?(role|directive).*?["'](.+?)["']""")
_PLACE = re.compile(r"(?m)^(?P<file>.+?\.(?:ipynb|md)):(?P<line>\d+)(?=(?P<level>: [A-Z]{5,}: )?)")
_LINES_A_CELL = 10_000
"""MyST-NB gives a place in a notebook as this many times the cell's number, plus the line."""


def warnings_in(log: str, is_whole_book: bool) -> list[str]:
    """The lines of Sphinx's warnings. Whatever leaves a hole or a dead link in a page is raised instead."""
    errors, warnings = [], []
    for message in dict.fromkeys(map(str.strip, _BETWEEN_MESSAGES.split(log))):
        dead_link = _DEAD_LINK.match(message)
        if dead_link and is_whole_book:
            place, target = dead_link.group("place", "target")
            errors.append(f"{place}: a link leads to {target}, which is no page or file of the book.")
        elif _LEAVES_A_HOLE.search(message):
            errors.append(_explain(message))
        else:
            warnings += [line for line in message.splitlines() if line.strip()]
    if errors:
        raise InputError("\n".join(errors))
    return warnings


def _explain(message: str) -> str:
    message = re.sub(r"(WARNING|ERROR|CRITICAL): | \[[\w.]+\]$", "", message)
    if "running kernel" in message:
        return (
            f"{message.partition(': ')[0]}: {{eval}} works only in the cells of an executed notebook. "
            "To quote a finding on any page, use {estimate} or {verdict}."
        )
    if unknown := _UNKNOWN_NAME.match(message):
        place, kind, name = unknown.groups()
        message = f"{place}: there is no {kind} {{{name}}}."
        hint = nearest(name, PHRASES if kind == "role" else BLOCKS)
        if hint.endswith("?"):  # a likely name, and not a list of archbook's few among MyST's many
            message += f" {hint}"
    return message


def with_authors_places(message: str, files: dict[str, str], sources: dict[str, str]) -> str:
    """Turn a place in a staged notebook into its chapter's cell, and correct a line of an included file."""

    def corrected(match: re.Match[str]) -> str:
        name, line = match["file"], int(match["line"])
        if name.endswith(".md") and name not in sources and match["level"]:
            return f"{name}:{line - 1}"  # MyST counts an included file's lines from 2
        if name in files and line >= _LINES_A_CELL:
            cell = json.loads(files[name])["cells"][line // _LINES_A_CELL - 1]
            return f"{sources[name]}, {cell['id'].replace('-', ' ')}"
        return match[0]

    return _PLACE.sub(corrected, message)
