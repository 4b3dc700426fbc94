"""Columns that belong to a run, not a row: from its name or folders, or from a table of runs."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from archbook.choices import Ledger
from archbook.errors import InputError
from archbook.phrases import counted, nearest, quoted
from archbook.runs.cells import Cells, Text, group_codes
from archbook.runs.sheet import FILE, HOME, RUN, Sheet
from archbook.runs.wording import mend

_SEED_LABEL = r"(?:(?<![a-z0-9])s|seed[-_=: ]*|(?<![a-z0-9])(?:run|trial|rep)[-_= ]?)"
_FIELDS = {
    "seed": rf"(?i)({_SEED_LABEL})\d+(?![a-z0-9]|\.\d)",
    "size": r"(?i)(?<![a-z0-9.])()\d+(?:\.\d+)?[mb](?![a-z0-9])",
}
_SETTING = re.compile(
    r"(?i)(?<![a-z0-9])(?:(?:lr|wd|bs|batch|rate|dropout|layers?|depth|width)[-_=]?\d|\w+=|\d+[mb]$)"
)
_NUMBERED = re.compile(r"(.+?)([-_/ ]|/version_)\d+$")
_AROUND_VARIANT = re.compile(
    rf"(?i)([-_ .,]*(?:(?:{_SEED_LABEL}|/version_)?\{{seed\}}|\{{size\}})[-_ .,]*|/)"
)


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


def with_name_fields(sheet: Sheet, template: str, ledger: Ledger) -> Sheet:
    pattern = name_pattern(template)
    runs, homes, files = (sheet[key].as_text() for key in (RUN, HOME, FILE))
    codes = pd.factorize(group_codes([runs, files], sheet.length))[0]
    first_rows = pd.Series(codes).drop_duplicates().index
    names = [runs.names[runs.codes[row]] for row in first_rows]
    matches = [
        pattern.search(homes.names[homes.codes[row]])
        or _match(pattern, name, PurePosixPath(files.names[files.codes[row]]))
        for name, row in zip(names, first_rows, strict=True)
    ]
    missed = list(dict.fromkeys(name for name, match in zip(names, matches, strict=True) if not match))
    if not any(matches):
        raise InputError(f"run_names '{template}' fits no run. The runs are called {quoted(missed)}.")
    if missed:
        ledger.notes.append(
            f"Left out {counted(len(missed), 'run')} not named as '{template}': {quoted(missed, 50)}."
        )
    fields = {
        field: partial(Text.of, [match[field] if match else None for match in matches], codes)
        for field in pattern.groupindex
    }
    kept = np.array([bool(match) for match in matches])[codes]
    ledger.set_aside("unnamed", (~kept).sum())
    return sheet.with_columns(fields).keep(kept)


def _match(pattern: re.Pattern[str], run: str, file: PurePosixPath) -> re.Match[str] | None:
    """Try the run's name, then its file with and without the extension, then each folder above."""
    paths = [file.parent / file.stem, file, *file.parents]
    if run != file.stem and not run.endswith(f"/{file.stem}"):
        paths = [file.parent, *paths]
    return next(filter(None, map(pattern.search, [run, *map(str, paths)])), None)


def guess_template(names: Sequence[str], baseline: str | None = None) -> str | None:
    """The template that all the names follow, if only one part of them is left to be the variant."""
    if any(re.search(r"[{}*]", name) for name in names):
        return None
    for column, expression in _FIELDS.items():
        if all(re.search(expression, name) for name in names):
            names = [re.sub(expression, rf"\1{{{column}}}", name, count=1) for name in names]
    if all("{seed}" in name for name in names):  # a seed's further versions are its resumes
        names = [re.sub(r"(?<=/version_)\d+$", "*", name) for name in names]
    # A bare number may be a setting (loop-2, loop-4), unless the baseline's own runs are numbered so.
    numbered = [_NUMBERED.fullmatch(name) for name in names]
    stems = [match[1] for match in numbered if match and "{seed}" not in match[0]]
    if len(stems) == len(names) and stems.count(baseline or "") > 1:
        names = [_NUMBERED.sub(r"\1\2{seed}", name) for name in names]
    pieces = [_AROUND_VARIANT.split(name) for name in names]
    if len(set(map(len, pieces))) > 1:
        return None
    places = [set(place) for place in zip(*pieces, strict=True)]
    varying = [index for index, place in enumerate(places) if len(place) > 1]
    if len(varying) != 1 or varying[0] % 2 or "" in places[varying[0]]:
        return None
    return "".join("{variant}" if len(place) > 1 else min(place) for place in places)


def variants_in(names: Sequence[str], template: str) -> set[str]:
    return {match["variant"] for match in map(name_pattern(template).search, names) if match}


def guess_folders(names: Sequence[str], baseline: str | None) -> str | None:
    """A folder a variant, holding runs with names that say nothing else, such as ids or dates."""
    paths = [name.split("/") for name in names]
    if len(set(map(len, paths))) > 1:
        return None
    varying = [place for place, parts in enumerate(zip(*paths, strict=True)) if len(set(parts)) > 1]
    if not varying or varying[0] == len(paths[0]) - 1:
        return None
    place = varying[0]
    runs = ["/".join(path[index] for index in varying[1:]) for path in paths]
    # A name that recurs in several variants is a setting, unless it is a seed.
    are_seeds = all(re.fullmatch(rf"(?i)(?:{_SEED_LABEL}|version_)?\d+", run) for run in runs)
    are_ids = len(set(runs)) == len(runs) and not any(_SETTING.search(run) for run in runs)
    if (are_seeds or are_ids) and baseline in (None, *(path[place] for path in paths)):
        return "/".join(["{variant}", *"*" * (len(paths[0]) - place - 1)])
    return None


def with_runs_table(sheet: Sheet, table: Sheet, key: str | None, source: str, ledger: Ledger) -> Sheet:
    """Add the table's columns to the rows of each run. A column that the curves hold stays theirs."""
    if key is not None and table.find(key) is None:
        raise InputError(f"{source} has no column '{key}'. {nearest(key, table.names)}")
    keys = [table.find(key) or key] if key else [name for name in table.names if _could_be_key(table[name])]
    joins = [(name, side) for name in keys for side in (RUN, sheet.find(name)) if side]
    found = {join: _rows_of(sheet[join[1]].as_text(), table[join[0]].as_text()) for join in joins}
    rows_joined = {join: (rows >= 0)[sheet[join[1]].as_text().codes].sum() for join, rows in found.items()}
    name, side = max(rows_joined, key=rows_joined.__getitem__, default=("", RUN))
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
    if not key:
        ledger.note("runs_key", name, table=source)
    if (rows < 0).any():
        missing = own.take(rows < 0).used()
        ledger.set_aside("unnamed", (rows < 0).sum())
        ledger.notes.append(
            f"Left out {counted(len(missing), 'run')} that {source} does not list: {quoted(missing, 50)}."
        )
    if idle := listed.take(~np.isin(np.arange(table.length), found[name, side])).used():
        ledger.notes.append(f"{source} lists {counted(len(idle), 'run')} with no log: {quoted(idle, 50)}.")

    def joined(column: str) -> Cells:
        return table[column].take(rows)

    added = {column: partial(joined, column) for column in table.names if sheet.find(column) in (None, RUN)}
    return sheet.with_columns(added).keep(rows >= 0)


def _could_be_key(cells: Cells) -> bool:
    """Text, mostly distinct: a name that is listed twice gets an error of its own."""
    return isinstance(cells, Text) and 2 * len(cells.used()) >= len(cells.codes)


def _rows_of(runs: Text, listed: Text) -> np.ndarray:
    """The table's row for each run name, or for a folder in it; -1 for none, and last for a blank."""
    row_of = {listed.names[code]: row for row, code in enumerate(listed.codes) if code >= 0}
    tries = ([name, *reversed(name.split("/"))] for name in runs.names)
    return np.array([*(next((row_of[t] for t in names if t in row_of), -1) for names in tries), -1])
