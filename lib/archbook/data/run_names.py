"""The key `run_names`, which takes columns such as the variant and the seed from each run's name or path."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from archbook.common.errors import InputError
from archbook.common.phrases import counted, quoted
from archbook.data.cells import Cells, Text, coalesce, distinct_labels
from archbook.data.columns import Columns
from archbook.data.sheet import FILE, HOME, RUN

OR = " | "
"""Parts the alternatives of a template that starts with a slash."""
DATE = r"(?:20\d\d-?\d\d-?\d\d(?:[-_T ]?\d\d[-:_]?\d\d(?:[-:_]?\d\d)?)?|1[5-9]\d{8})"
"""A date with any time of day, or seconds since 1970."""
SIZE = r"\d+(?:\.\d+)?[mbMB]"
RESUMED = r"(?i:[-_ ](?:part|session|resumed?|restart(?:ed)?|cont(?:inued)?)[-_]?\d*)"
"""After a seed, this marks a further log of that run."""

# Variants' names often hold the separator, as in sliding-window-125M, so that field takes what is spare.
_LOOSE_FIELDS = {"*": "[^/]*?", "{variant}": "(?P<variant>[^/]+)"}
_STRICT_FIELDS = {
    "*": "([^/]*?)",
    "{variant}": "(?P<variant>.+)",
    "{seed}": rf"(?P<seed>\d+){RESUMED}?",
    "{size}": f"(?P<size>{SIZE})",
    "{date}": DATE,
}
_FIELD = re.compile(r"(\{\w+\}|\*)")

_Matches = dict[int, dict[str, str]]
"""By the position of each run that fits a template, its fields: {"variant": "dense", "seed": "1"}."""


def name_pattern(template: str) -> re.Pattern[str]:
    """Compile a template such as `{variant}-s{seed}`, or a regular expression with named groups."""
    try:
        pattern = re.compile(template if "(?P<" in template else template_to_regex(template))
    except re.error as error:
        raise InputError(f"run_names '{template}' is not a usable pattern: {error.msg}.") from None
    if not pattern.groupindex:
        raise InputError(
            f"run_names '{template}' takes no column. Name each in braces: '{{variant}}-s{{seed}}'."
        )
    return pattern


def is_strict(template: str) -> bool:
    """Whether it starts with a slash, and so must fit the whole name. That tells runs from stray files."""
    return template.startswith("/")


def template_to_regex(template: str) -> str:
    regex, fields = ("^", _STRICT_FIELDS) if is_strict(template) else ("(?:^|/)", _LOOSE_FIELDS)
    for part in _FIELD.split(template.removeprefix("/")):
        if part in fields:
            regex += fields[part]
        elif _FIELD.fullmatch(part):
            regex += f"(?P<{part[1:-1]}>[^/]+?)"
        else:
            regex += re.escape(part)
    return regex + "$"


def match_names(template: str, names: Iterable[str]) -> list[re.Match[str]]:
    """The matches of those names that fit a template. A match's `string` is its name."""
    patterns = _alternatives(template)
    matches = (_first_match(patterns, [name]) for name in names)
    return [match for match in matches if match]


def add_name_fields(columns: Columns, template: str) -> Columns:
    """Add a column for each field of the template, and leave out the runs that do not fit it."""
    sheet, patterns = columns.sheet, _alternatives(template)
    run_of_row, runs = distinct_labels({name: sheet[name] for name in (RUN, HOME, FILE)}, sheet.length)
    matches = {}
    for index, run in enumerate(runs):
        match = _first_match(patterns, [run[HOME], run[RUN]])
        if not match and not is_strict(template):
            match = _first_match(patterns, _paths_to_try(run[RUN], run[FILE]))
        if match:
            matches[index] = match.groupdict()
    misfits = dict.fromkeys(run[RUN] for index, run in enumerate(runs) if index not in matches)
    if not matches:
        raise InputError(f"run_names '{template}' fits no run. The runs are called {quoted(misfits)}.")
    if misfits:
        columns.add_note(
            f"Left out {counted(len(misfits), 'run')} not named as '{template}': {quoted(misfits, 50)}."
        )

    if len(patterns) > 1:
        matches = _settle_unseeded_runs(matches, [run[RUN] for run in runs], columns)

    def make_column(field: str) -> Cells:
        from_names = Text.of([matches.get(index, {}).get(field) for index in range(len(runs))], run_of_row)
        in_files = sheet.find(field)
        if in_files and is_strict(template) and field != "variant":
            return coalesce([sheet[in_files], from_names])
        return from_names

    added = {field: partial(make_column, field) for pattern in patterns for field in pattern.groupindex}
    kept = np.isin(run_of_row, list(matches))
    columns.decisions.set_aside("unnamed", (~kept).sum())
    return columns.with_sheet(sheet.with_columns(added).keep(kept))


def _alternatives(template: str) -> list[re.Pattern[str]]:
    if is_strict(template):
        return [name_pattern(alternative) for alternative in template.split(OR)]
    return [name_pattern(template)]


def _first_match(patterns: Sequence[re.Pattern[str]], texts: Iterable[str]) -> re.Match[str] | None:
    for text in texts:
        for pattern in patterns:
            if match := pattern.search(text):
                return match
    return None


def _paths_to_try(run: str, path: str) -> list[str]:
    """The run's file without and with its extension, then each folder above."""
    file = PurePosixPath(path)
    paths = [file.parent / file.stem, file, *file.parents]
    is_named_after_file = run == file.stem or run.endswith(f"/{file.stem}")
    if not is_named_after_file:
        paths.insert(0, file.parent)
    return list(map(str, paths))


def _settle_unseeded_runs(matches: _Matches, names: Sequence[str], columns: Columns) -> _Matches:
    """Set aside dense.csv beside dense_seed0.csv, as a likely copy, mean or first try.

    It may be a seed, so the audit also tries counting it. A run that is kept gets the seed `none`.
    """
    seeded_arms = {fields.get("variant") for fields in matches.values() if "seed" in fields}
    unseeded = {}
    for index, fields in matches.items():
        if "seed" not in fields and fields.get("variant") in seeded_arms:
            unseeded[names[index]] = fields.get("variant", "")
    if unseeded:
        reading = columns.decisions.choose(
            "unseeded", "aside", *unseeded, open_to=["counted"], arms=unseeded.values()
        )
        if reading == "counted":
            unseeded = {}
    return {
        index: {"seed": "none", **fields} for index, fields in matches.items() if names[index] not in unseeded
    }
