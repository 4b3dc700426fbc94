"""Puts the scores on one scale: in per cent, or by the ranges that `--normalize` gives each task.

It also works out which unit the user typed a claim in.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.phrases import quoted
from archbook.data import names
from archbook.data.columns import Columns
from archbook.data.model import Runs
from archbook.data.schema import Column, TableSchema
from archbook.data.spec import DatasetSpec
from archbook.data.text import how_to_set, number, words

_SPELLINGS = {"%": "percent", "per cent": "percent", "percentage": "percent", "pct": "percent"}
_GAP_KINDS = {"gap", "gap_average"}
_TINY_MARGIN = 0.1
"""In points. Beside fractions, a smaller margin may well have been meant as a fraction too."""
_WITHIN_REACH = 3
"""A target could be meant in points if the scores, in points, are under so many times it."""
RANGES = TableSchema(
    (
        Column("benchmark", "label", required=True, aliases=("task", "game", "env")),
        Column("low", "number", required=True, aliases=("min", "random")),
        Column("high", "number", required=True, aliases=("max", "human")),
    )
)


def unit_in_files(
    table: pd.DataFrame, score: str, spec: DatasetSpec, title: str, *, marked: bool
) -> str | None:
    """Return the unit of the logged scores: "fraction", "percent", the user's own word, or None.

    Args:
        table: The study's table.
        score: The name of its column of scores.
        spec: The dataset's settings.
        title: The logs' name for that column.
        marked: Whether the logs wrote the scores with a per cent sign.
    """
    scores = table[score].to_numpy()
    is_finite = np.isfinite(scores)
    low, high = scores.min(where=is_finite, initial=np.inf), scores.max(where=is_finite, initial=-np.inf)
    unit = None
    if spec.unit:
        unit = _SPELLINGS.get(spec.unit.lower(), spec.unit)
    elif marked:
        unit = "percent"
    elif names.SHARES & set(words(title)) and 0 <= low <= high <= 100:
        unit = "fraction" if high <= 1 else "percent"
    if unit == "fraction" and (low < 0 or high > 1):
        raise InputError(
            f"The unit is fraction, but '{title}' runs from {number(low)} to {number(high)}. "
            f"Give the right one with {how_to_set('unit', 'percent')}."
        )
    return unit


def in_percent(table: pd.DataFrame, score: str, runs: Runs) -> tuple[pd.DataFrame, Runs]:
    """Return the table and the runs, with scores that were fractions turned into per cent."""
    columns = {name: 100 * table[name] for name in (score, "stderr") if name in table}
    return table.assign(**columns), replace(runs, runs=[run.rescaled(100) for run in runs.runs])


def typed_as_fractions(spec: DatasetSpec, percents: pd.Series, unit: str, decisions: Decisions) -> set[str]:
    """Return the kinds of claim whose numbers up to 1 the user meant as fractions, and not as points.

    `percents` are the scores, in per cent, and `unit` is what they were logged in.
    """
    kinds = set()
    if _target_unit(spec, percents, unit, decisions) == "fraction":
        kinds.add("mean")
    if _margin_unit(spec, unit, decisions) == "fraction":
        kinds |= _GAP_KINDS
    return kinds


def _target_unit(spec: DatasetSpec, percents: pd.Series, unit: str, decisions: Decisions) -> str:
    """Take a target in the unit of the logs. That is in doubt if the other unit is nearer the scores."""
    targets = [bound for claim in spec.claims if claim.kind == "mean" for bound in claim.bounds]
    targets = [target for target in targets if 0 < target <= 1]
    if not targets:
        return "points"
    fits_as_points = percents[np.isfinite(percents)].median() < _WITHIN_REACH * max(targets)
    nearer = "points" if fits_as_points else "fraction"
    usual = "fraction" if unit == "fraction" else "points"
    return decisions.choose("target_unit", usual, open_to={nearer} - {usual}, facts={"typed": targets[0]})


def _margin_unit(spec: DatasetSpec, unit: str, decisions: Decisions) -> str:
    """Take a margin in points. That is in doubt if it is tiny, and the scores were taken as fractions."""
    bounds = [bound for claim in spec.claims if claim.kind in _GAP_KINDS for bound in claim.bounds]
    smallest = min((abs(bound) for bound in bounds if bound), default=0)
    if "margin_unit" in spec.choose or (unit == "fraction" and 0 < smallest < _TINY_MARGIN):
        other_readings = [] if spec.unit else ["fraction"]
        return decisions.choose("margin_unit", "points", open_to=other_readings, facts={"typed": smallest})
    return "points"


def normalized(
    table: pd.DataFrame, runs: Runs, range_columns: Columns, ranges: pd.DataFrame
) -> tuple[pd.DataFrame, Runs]:
    """Return the table and the runs, rescaled so that each task's `low` is 0 and its `high` is 1."""
    if "benchmark" not in table:
        raise InputError("there are no tasks to put on one scale. Name their column with --map benchmark=.")
    tasks = table["benchmark"].astype(str)
    ranges = ranges.astype({"benchmark": str}).drop_duplicates().set_index("benchmark")
    ranges = ranges[ranges.index.isin(tasks)]
    _check_ranges(ranges, set(tasks), range_columns.files())

    low, width = ranges["low"].to_dict(), (ranges["high"] - ranges["low"]).to_dict()
    rescaled = [run.rescaled(1 / width.get(run.slice, 1), low.get(run.slice, 0)) for run in runs.runs]
    scores = (table["score"] - np.asarray(tasks.map(low))) / np.asarray(tasks.map(width))
    metric = replace(runs.metric, name=f"normalised {runs.metric.name}", is_loss=False)
    return table.assign(score=scores), replace(runs, runs=rescaled, metric=metric)


def _check_ranges(ranges: pd.DataFrame, tasks: set[str], file: str) -> None:
    tasks_by_fault = {
        "has no range for {}. Add a row for each, or leave them out with --where.": tasks - set(ranges.index),
        "gives {} more than one range. Keep one.": set(ranges.index[ranges.index.duplicated()]),
        "gives {} a range of no width. Make high greater than low.": set(ranges.query("high == low").index),
        "has high below low for {}. Swap them.": set(ranges.query("high < low").index),
    }
    for fault, faulty_tasks in tasks_by_fault.items():
        if faulty_tasks:
            raise InputError(f"{file} {fault.format(quoted(sorted(faulty_tasks), 6))}")
