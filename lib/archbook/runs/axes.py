"""What a run's rows are in order of, where no column is plainly its step; or that they are in no order."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from archbook.choices import Choice, Ledger
from archbook.logs import Log
from archbook.logs.json_logs import POSITION
from archbook.runs import names
from archbook.runs.cells import Numbers, group_codes
from archbook.runs.columns import Columns
from archbook.runs.lengths import SAME_LENGTH
from archbook.runs.sheet import RUN, STEP, Sheet

_WORK = re.compile(
    r"(total|num|consumed)?(train|input)?(timesteps|(env|environment)steps|frames|samples|examples|tokens)"
    r"(total|seen|sampled(lifetime)?)?"
)
_COUNTERS = (
    re.compile(
        r"(total|num|global|env|agent|train(ing)?|current|opt)?(step|frame|timestep|update|iter(ation)?)s?"
    ),
    _WORK,
    re.compile(
        r"(total|num|global|current)?(episodes?|ep|epoch|round|generation|batch)(idx|num(ber)?|count)?"
    ),
)
"""The finest first."""
_IN_ORDER = 0.9
"""A counter rises in at least this share of its moves. It falls where a run resumes, or a task begins."""
_FEWEST_POINTS = 4
_MAYBE, _SURELY = 2.3, 3.3
"""The rank correlation of values with their order, in standard errors. Seeds in any order pass the first one
time in 50, and the second one time in 1,000."""
_MOST_SEEDS = 30
"""More rows than this in a trend are a curve. Fewer may be seeds, sorted by their scores."""
ROW = "row"
"""As the step: a row's place in its run."""
_SAMPLE = 200_000
"""The first rows of a large table say as much as all of them."""


def guess_axis(
    found: Columns, curve: Sequence[str], logs: Sequence[Log], score: str | None, ledger: Ledger
) -> str | None:
    """The column to take as the step; '' for none, and None to leave the logs' own."""
    sheet = found.sheet
    if work := _work_done(sheet):
        ledger.note("axis", work)
        return work
    rows = slice(_SAMPLE)
    runs = _runs(found, curve, min(sheet.length, _SAMPLE))

    def moves(name: str) -> np.ndarray:
        steps = pd.Series(sheet[name].as_numbers().values[rows]).dropna()
        return steps.groupby(runs[steps.index]).diff().dropna().to_numpy()

    def counts(name: str) -> bool:
        own = moves(name)
        return bool(own.any()) and (own > 0).sum() >= _IN_ORDER * np.count_nonzero(own)

    by_position = all(log.step_column in (POSITION, None) for log in logs)
    held = ~sheet[score].blank[rows] if score and score in sheet else np.ones(len(runs), bool)
    has_steps = STEP in sheet and not by_position and not sheet[STEP].blank[rows][held].all()
    if has_steps and (counts(STEP) or not moves(STEP).any()):
        stepped = np.isin(runs, runs[~sheet[STEP].blank[rows]])
        lengths = np.unique(runs[held & ~stepped], return_counts=True)[1]
        is_mixed = (
            (lengths >= _FEWEST_POINTS).any() and score and _by_order(sheet, runs, score, ledger) == ROW
        )
        return f"step | {ROW}" if is_mixed else None
    numbers = [name for name in sheet.names if name != score and name not in sheet.settings]
    counters = [name for kind in _COUNTERS for name in numbers if kind.fullmatch(names.last_part(name))]
    ticks = [name for name in numbers if names.last_part(name) in ("time", "t") and _is_even(moves(name))]
    for name in (*counters, *ticks):
        if sheet.holds_numbers(name) and counts(name) and not sheet[name].blank[rows][held].all():
            ledger.note("counter", name)
            return name
    if has_steps or not score or score not in sheet:
        return None
    return _by_order(sheet, runs, score, ledger)


def with_rows_numbered(found: Columns, curve: Sequence[str]) -> Sheet:
    sheet = found.sheet
    runs = _runs(found, curve, sheet.length)
    places = Numbers(pd.Series(runs).groupby(runs).cumcount().to_numpy(float), np.zeros(len(runs), bool))
    return sheet if sheet.find(ROW) else sheet.with_columns({ROW: lambda: places})


def _runs(found: Columns, curve: Sequence[str], rows: int) -> np.ndarray:
    keys = [found.sheet[RUN], *(found.cells(name) for name in curve if found.has(name))]
    return group_codes([cells.take(np.arange(rows)) for cells in keys], rows)


def _by_order(sheet: Sheet, runs: np.ndarray, score: str, ledger: Ledger) -> str | None:
    """Rows with no counter, as Keras's history has, are a curve if they improve. If not, each is a run."""
    is_listed = POSITION in sheet and STEP in sheet
    if is_listed and names.higher_is_better(score) is not None and not sheet.find("seeds"):
        return None
    losses = [name for name in sheet.names if names.is_loss(name) and name not in sheet.settings]
    training = [name for name in losses if names.is_held_out(score) and not names.is_held_out(name)]
    values = pd.Series(sheet[(training or [score])[0]].as_numbers().values[: len(runs)]).dropna()
    curves = [own for _, own in values.groupby(runs[values.index]) if own.nunique() >= _FEWEST_POINTS]
    trends = [np.corrcoef(own.rank(), range(len(own)))[0, 1] * np.sqrt(len(own) - 1) for own in curves]
    trend = abs(sum(trends)) / np.sqrt(len(trends) or 1)
    if trend > _SURELY and (training or is_listed or np.median([*map(len, curves)]) > _MOST_SEEDS):
        ledger.note("order", "steps")
        return None if is_listed else ROW
    stating = {"steps": {"columns": {"step": POSITION if is_listed else ROW}}}
    as_runs = {"columns": {"step": ""}}
    if trend > _MAYBE:
        ledger.record(Choice("order", "runs", "open", stating, as_runs))
    elif is_listed:
        ledger.note("order", "runs")
    return "" if is_listed else None


def _is_even(moves: np.ndarray) -> bool:
    return len(moves) > 1 and moves[0] > 0 and np.isclose(moves, moves[0]).mean() >= _IN_ORDER


def _work_done(sheet: Sheet) -> str | None:
    """A column of timesteps, samples or tokens, if the steps would order the runs differently."""
    counters = [name for name in sheet.names if _WORK.fullmatch(names.last_part(name))]
    for name in counters if STEP in sheet else ():
        work, steps = sheet[name].as_numbers(), sheet[STEP].as_numbers()
        every = max(1, sheet.length // _SAMPLE)
        rows = pd.DataFrame({"work": work.values[::every], "step": steps.values[::every]}).dropna()
        at_step = rows.groupby("step")["work"].agg(["min", "max", "size"]).query("size > 1")
        grows = len(at_step) > 1 and at_step["min"].is_monotonic_increasing and at_step["min"].nunique() > 1
        if grows and (at_step["min"] < SAME_LENGTH * at_step["max"]).mean() >= 1 / 2:
            return name
    return None
