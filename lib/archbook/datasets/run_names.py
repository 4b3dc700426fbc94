"""Columns that belong to a run, not a row: from its name or folders, or from a table of runs."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from archbook.datasets.cells import Cells, Text, group_codes
from archbook.datasets.sheet import FILE, RUN, Sheet
from archbook.datasets.wording import counted, mend, nearest, quoted, shared_tokens
from archbook.errors import InputError

_SEED = (
    r"(?:(?<![a-z0-9])s|seed[-_=: ]*|(?<![a-z0-9])(?:run|trial|rep)[-_= ]?)(?P<field>\d+)(?![a-z0-9]|\.\d)"
)
_SIZE = r"(?<![a-z0-9.])(?P<field>\d+(?:\.\d+)?[mb])(?![a-z0-9])"
_SEPARATORS = "-_/ .,="


def name_pattern(template: str) -> re.Pattern[str]:
    """A template such as `{variant}-s{seed}`, or a regular expression with named groups."""
    expression = template
    if "(?P<" not in template:
        parts = re.split(r"(\{\w+\}|\*)", template)
        expression = "".join(
            _field(part) if index % 2 else re.escape(part) for index, part in enumerate(parts)
        )
        expression = rf"(?:^|/){expression}$"
    try:
        pattern = re.compile(expression)
    except re.error as error:
        raise InputError(f"run_names '{template}' is not a usable pattern: {error.msg}.") from None
    if not pattern.groupindex:
        raise InputError(
            f"run_names '{template}' takes no column. Name each in braces: '{{variant}}-s{{seed}}'."
        )
    return pattern


def _field(part: str) -> str:
    if part == "*":
        return "[^/]*?"
    # Variants' names often hold the separator, as in sliding-window-125M, so that field takes what is spare.
    return f"(?P<{part[1:-1]}>[^/]+{'' if part == '{variant}' else '?'})"


def with_name_fields(sheet: Sheet, template: str, notes: list[str]) -> Sheet:
    pattern = name_pattern(template)
    runs, files = sheet[RUN].as_text(), sheet[FILE].as_text()
    codes = pd.factorize(group_codes([runs, files], sheet.length))[0]
    first_rows = pd.Series(codes).drop_duplicates().index
    names = [runs.names[runs.codes[row]] for row in first_rows]
    matches = [
        _match(pattern, name, PurePosixPath(files.names[files.codes[row]]))
        for name, row in zip(names, first_rows, strict=True)
    ]
    missed = list(dict.fromkeys(name for name, match in zip(names, matches, strict=True) if not match))
    if not any(matches):
        raise InputError(f"run_names '{template}' fits no run. The runs are called {quoted(missed)}.")
    if missed:
        notes.append(
            f"Left out {counted(len(missed), 'run')} not named as '{template}': {quoted(missed, 50)}."
        )
    fields = {
        field: partial(Text.of, [match[field] if match else None for match in matches], codes)
        for field in pattern.groupindex
    }
    return sheet.with_columns(fields).keep(np.array([bool(match) for match in matches])[codes])


def _match(pattern: re.Pattern[str], run: str, file: PurePosixPath) -> re.Match[str] | None:
    """Try the run's name, then its file with and without the extension, then each folder above."""
    paths = [file.parent / file.stem, file, *file.parents]
    if run != file.stem and not run.endswith(f"/{file.stem}"):
        paths = [file.parent, *paths]
    return next(filter(None, map(pattern.search, [run, *map(str, paths)])), None)


def guess_template(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """The template that all the names follow, with a seed and a size only where `columns` asks for them."""
    split = [[name] for name in names]
    for column, expression in (("seed", _SEED), ("size", _SIZE)):
        cut = [_cut(parts, re.compile(expression, re.IGNORECASE), column) for parts in split]
        if column in columns and all(len(new) > len(old) for new, old in zip(cut, split, strict=True)):
            split = cut
    template = ""
    for position, pieces in enumerate(zip(*split, strict=True)):
        if position % 2 and len(set(pieces)) > 1:
            return None
        template += pieces[0] if len(set(pieces)) == 1 else _around_variant(pieces, position, len(split[0]))
    if template.count("{variant}") != ("variant" in columns) or "{" not in template:
        return None
    try:
        pattern = name_pattern(template)
    except InputError:
        return None
    return template if all(map(pattern.search, names)) else None


def _cut(parts: list[str], expression: re.Pattern[str], column: str) -> list[str]:
    """Parts alternate between literal text and fields."""
    for position in range(0, len(parts), 2):
        if match := expression.search(parts[position]):
            start, end = match.span("field")
            around = [parts[position][:start], f"{{{column}}}", parts[position][end:]]
            return [*parts[:position], *around, *parts[position + 1 :]]
    return parts


def _around_variant(pieces: Sequence[str], position: int, count: int) -> str:
    """The text that all pieces share at each end, in whole words, around a variant field."""
    tokens = [re.split(f"([{re.escape(_SEPARATORS)}]+)", piece) for piece in pieces]
    spare = min(map(len, tokens)) - 1
    head = shared_tokens(tokens, range(spare))
    tail = shared_tokens(tokens, range(-1, head - spare - 1, -1))
    # A shared word may be part of the variants' names (full-attention); only the field's own label goes.
    if position + 1 < count:
        tail = min(tail, 4 if tokens[0][-1] == "" and "".join(tokens[0][-3:-2]).lower() == "seed" else 2)
    first = tokens[0]
    depth = max(("".join(t[head : len(t) - tail]).count("/") for t in tokens), default=0)
    field = "{variant}" if not depth else "{variant}" * 2
    return "".join([*first[:head], field, *first[len(first) - tail :]])


def with_runs_table(sheet: Sheet, table: Sheet, key: str | None, source: str, notes: list[str]) -> Sheet:
    """Add the table's columns to the rows of each run. A column that the curves hold stays theirs."""
    if key is not None and table.find(key) is None:
        raise InputError(f"{source} has no column '{key}'. {nearest(key, table.names)}")
    keys = [table.find(key) or key] if key else table.names
    joins = [(name, side) for name in keys for side in (sheet.find(name), RUN) if side]
    if not key:
        joins = [(name, side) for name, side in joins if side == RUN or _is_unique(table[name].as_text())]
    found = {join: _rows_of(sheet[join[1]].as_text(), table[join[0]].as_text()) for join in joins}
    name, side = max(found, key=lambda join: (found[join] >= 0).sum(), default=("", RUN))
    own = sheet[side].as_text()
    if not found or (found[name, side] < 0).all():
        raise InputError(
            f"No column of {source} holds the runs' names ({quoted(own.used(), 5)}). "
            f"Name a column that both tables have, with {mend('runs_key', 'COLUMN')}."
        )
    listed = table[name].as_text()
    twice = pd.Series(listed.codes[~listed.blank]).loc[lambda codes: codes.duplicated()].unique()
    if clashes := [listed.names[code] for code in twice if code in listed.codes[found[name, side][:-1]]]:
        raise InputError(f"{source} has more than one row for {quoted(clashes)} in '{name}'. Keep one a run.")
    rows = found[name, side][own.codes]
    if (rows < 0).any():
        missing = own.take(rows < 0).used()
        notes.append(
            f"Left out {counted(len(missing), 'run')} that {source} does not list: {quoted(missing, 50)}."
        )
    if idle := listed.take(~np.isin(np.arange(table.length), found[name, side])).used():
        notes.append(f"{source} lists {counted(len(idle), 'run')} with no log: {quoted(idle, 50)}.")

    def joined(column: str) -> Cells:
        return table[column].take(rows)

    added = {column: partial(joined, column) for column in table.names if sheet.find(column) in (None, RUN)}
    return sheet.with_columns(added).keep(rows >= 0)


def _is_unique(text: Text) -> bool:
    return len(text.used()) == len(text.codes)


def _rows_of(runs: Text, listed: Text) -> np.ndarray:
    """The table's row for each run name, or for a folder in it; -1 for none, and last for a blank."""
    row_of = {listed.names[code]: row for row, code in enumerate(listed.codes) if code >= 0}
    tries = ([name, *reversed(name.split("/"))] for name in runs.names)
    return np.array([*(next((row_of[t] for t in names if t in row_of), -1) for names in tries), -1])
