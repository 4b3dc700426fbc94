"""Reads a paper's table, in which a row is the mean of several runs, with their spread and their count."""

import re
from dataclasses import replace

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.phrases import listed
from archbook.data.columns import Columns
from archbook.data.model import Run
from archbook.data.names import last_part
from archbook.data.rows import Rows
from archbook.data.sheet import Sheet
from archbook.data.text import how_to_set, words
from archbook.io.spreads import PLUS_MINUS

SPREAD, COUNT = "spread", "n_runs"
"""The names of the two columns, which a study of any score accepts."""
_DEVIATIONS = {"std", "sd", "stdev", "stddev", "deviation"}
_STANDARD_ERRORS = {"se", "sem", "stderr"}
_ERRORS = _STANDARD_ERRORS | {"err", "error"}
_MEANS = {"mean", "avg", "average"}
_COUNT_NAME = re.compile(r"(n|num|number)?(of)?(seeds|runs|trials|repeats|replicates)|(seed|run)count")
_MOST_RUNS = 30
"""A bare `n` above this is likelier to count test examples than runs."""


def guess_spread(columns: Columns, score: str) -> dict[str, str]:
    """Return the logs' names for `SPREAD` and `COUNT`, if they have such columns and none is mapped."""
    spreads = _spread_columns(columns.sheet, score)
    if not spreads and not columns.has(SPREAD):
        return {}
    counts = _count_columns(columns.sheet)
    if not counts and not columns.has(COUNT):
        # With no count of runs, a standard error is likelier over problems than over runs.
        error_words = _ERRORS - set(words(score))
        spreads = [name for name in spreads if error_words.isdisjoint(words(name))]
    return {
        name: candidates[0]
        for name, candidates in ((SPREAD, spreads), (COUNT, counts))
        if candidates and not (columns.has(name) or name in columns.spec.columns)
    }


def _spread_columns(sheet: Sheet, score: str) -> list[str]:
    """Return the columns named as the score's spread; or else a bare `std` just after it."""
    names = sheet.names
    spreads = [name for name in names if name == score + PLUS_MINUS or _is_spread_of(score, name)]
    if spreads or score not in names[:-1]:
        return spreads
    following = names[names.index(score) + 1]
    return [following] if following.casefold() in _DEVIATIONS | {"se", "sem"} else []


def _is_spread_of(score: str, name: str) -> bool:
    """Return whether a column is named as the score's spread, as acc_std is for acc_mean."""
    name_words = set(words(name))
    if name == score or not name_words & (_DEVIATIONS | _STANDARD_ERRORS):
        return False
    same_words = name_words - _DEVIATIONS - _ERRORS - {"standard", "dev"} == set(words(score)) - _MEANS
    return same_words and re.findall(r"\d+", name) == re.findall(r"\d+", score)


def _count_columns(sheet: Sheet) -> list[str]:
    """Return the columns that may count runs, likeliest first."""
    counts = [
        name for name in sheet.names if _COUNT_NAME.fullmatch(last_part(name)) and sheet.holds_numbers(name)
    ]
    for name in sheet.names:
        if name.casefold() in ("n", "count") and not (sheet[name].as_numbers().values > _MOST_RUNS).any():
            counts.append(name)
    return counts


def note_an_interval(columns: Columns) -> None:
    """Say that a column of confidence intervals is not read, as nothing shows whether it used z or t."""
    score_words = set(words(columns.title("score"))) | _MEANS
    intervals = [name for name in columns.sheet.names if set(words(name)) - score_words == {"ci"}]
    if intervals and not any(map(columns.has, (SPREAD, "seed", "step"))):
        columns.add_note(
            f"'{intervals[0]}' is not read. If it is 1.96 standard errors over runs, give "
            f"--derive 'spread=`{intervals[0]}` / 1.96' --choose spread=se."
        )


def with_summaries(runs: list[Run], last_rows: Rows, columns: Columns) -> list[Run]:
    """Return the runs with `summary` set, if each is a row with a mean and a spread. No runs are made up."""
    # A spread beside each seed or step is of episodes, or the like. Runs that share an arm have seeds by now.
    if not columns.has(SPREAD) or any(run.seed or len(run.y) > 1 for run in runs):
        return runs
    title = columns.title(SPREAD)
    spreads = last_rows.aligned_column(columns.numbers(SPREAD)).as_numbers().values
    if not columns.has(COUNT):
        columns.add_note(
            f"'{title}' is a spread, but nothing says of how many runs. For an interval, give "
            f"{how_to_set('constants', 'N', COUNT)}."
        )
        return runs
    counts = last_rows.aligned_column(columns.numbers(COUNT)).as_numbers().values
    is_standard_error = _spread_kind(title, columns.decisions) == "se"

    summarised, lacking = [], []
    for run, spread, count in zip(runs, spreads.tolist(), counts.tolist(), strict=True):
        if spread < 0 or count < 1 or count % 1 > 0:
            raise InputError(
                f"{columns.files()}: {run.name} has a spread of {spread:g} over {count:g} runs. "
                "A spread is 0 or more, and a count of runs is a whole number from 1."
            )
        if not np.isfinite(spread + count):
            lacking.append(run.name)
        elif count > 1:
            deviation = spread * count**0.5 if is_standard_error else spread
            run = replace(run, summary=(deviation, int(count)))
        summarised.append(run)
    if lacking:
        columns.add_note(f"With no spread or no count of runs, each of these is one run: {listed(lacking)}.")
    return summarised


def _spread_kind(title: str, decisions: Decisions) -> str:
    """Decide from its name whether a spread is a standard deviation, "sd", or a standard error, "se"."""
    title_words = set(words(title.removesuffix(PLUS_MINUS)))
    # In "error ±", the error is the score.
    is_error = title_words & _ERRORS and not title_words & _DEVIATIONS and not title.endswith(PLUS_MINUS)
    if is_error or title_words & _STANDARD_ERRORS:
        return decisions.choose("spread", "se", facts={"column": title})
    other_readings = [] if title_words & _DEVIATIONS else ["se"]
    return decisions.choose("spread", "sd", open_to=other_readings, facts={"column": title})
