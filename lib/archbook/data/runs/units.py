"""Notices scores that may be in different units, such as fractions in one arm and per cent in another.

The arm in per cent would win by 50 points, and a real win can look just the same. So wherever a change of
unit would bring the results together, the user is asked, and `--choose units=mixed` converts them.
"""

import warnings
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from archbook.common.choices import Choice
from archbook.common.phrases import quoted
from archbook.data import names
from archbook.data.cells import Cells, Numbers, constant, distinct_rows
from archbook.data.columns import Columns
from archbook.data.model import Metric, group_by
from archbook.data.rows import Rows
from archbook.data.schema import TableSchema
from archbook.data.sheet import RUN
from archbook.data.slices import slice_column
from archbook.data.spec import DatasetSpec
from archbook.data.text import number, words


class _Conversion(NamedTuple):
    """A change from the unit that some runs may be in to that of the others."""

    source: str
    target: str
    convert: Callable
    within: float
    """It brings two arms together if, once converted, they lie within this factor of each other."""


class _Range(NamedTuple):
    """The values that one run logged."""

    position: int
    variant: str
    slice: str
    size: str
    low: float
    high: float
    best: float
    worst: float


_FRACTIONS = _Conversion("fractions", "per cent", lambda y: 100 * y, 1.25)
_THOUSANDTHS = _Conversion("thousandths", "whole units", lambda y: y / 1000, 1.25)
_PERPLEXITIES = _Conversion("perplexity", "nats", np.log, 1.1)
_BITS = _Conversion("bits", "nats", lambda y: np.log(2) * y, 1.1)
_SMALL_BITS = _BITS._replace(within=1.035)
"""Under one nat, as for a classifier, a real gap of a third is common, so the match must be closer."""

_APART = 10
"""Runs in per cent are at least so many times as high as any in fractions."""
_NEAR, _HIDDEN_LEAD = 3, 5
"""Once converted, scores in fractions lie within a factor of `_NEAR` of the others. But an arm may truly be
up to `_HIDDEN_LEAD` times as high, which the wrong unit hides."""
_MOST_NATS = 8
"""No trained model's cross-entropy is higher."""


@np.errstate(all="ignore")
def reconcile_units(rows: Rows, columns: Columns, metric: Metric) -> dict[str, Cells]:
    """Return the study's columns, with the measured one converted if the user says that units are mixed.

    A study of losses also gets the log of a perplexity.
    """
    cells, schema, value = dict(rows.cells), columns.schema, columns.schema.measured
    if value not in cells or "variant" not in cells or not (schema.score or metric.is_loss):
        return cells
    y, title_words = cells[value].as_numbers().values, set(words(metric.title))
    if value == "loss" and title_words & {"ppl", "perplexity"} and not title_words & {"log", "ln", "loss"}:
        columns.decisions.note("perplexity", "log", score=metric.title)
        y = np.log(y)
        cells[value] = Numbers(y, cells[value].blank)

    run_of_row, ranges = _ranges_by_run(y, cells, rows.aligned_column(columns.sheet[RUN]), schema, metric)
    conversion, odd = _find_mixed_units(ranges, metric, columns.spec)
    if odd and _ask(conversion, ranges, odd, metric, columns) == "mixed":
        is_odd = np.isin(run_of_row, [run.position for run in odd])
        converted = [value]
        if "stderr" in cells and not metric.is_loss:
            converted.append("stderr")
        for name in converted:
            values = cells[name].as_numbers().values
            cells[name] = Numbers(np.where(is_odd, conversion.convert(values), values), cells[name].blank)
    return cells


def _ranges_by_run(
    y: np.ndarray, cells: dict[str, Cells], run: Cells, schema: TableSchema, metric: Metric
) -> tuple[np.ndarray, list[_Range]]:
    """Return the number of each row's run, and the range of each run that has any value."""
    blank = constant("", len(y))
    labels = [cells.get(name or "", blank).as_text() for name in ("variant", slice_column(schema), "size")]
    if schema.scored and not schema.problems and not {"step", "seed"} & cells.keys() and not run.varies():
        run_of_row = first_rows = np.arange(len(y))  # a table of final scores has a run in each row
    else:
        run_of_row, first_rows = distinct_rows([*labels, cells.get("seed", blank), run], len(y))

    # Reducing each stretch of one run's rows first is far quicker than a groupby on millions of rows.
    low, high = np.full((2, len(first_rows)), np.nan)
    starts = np.flatnonzero(np.append(True, run_of_row[1:] != run_of_row[:-1]))
    np.fmin.at(low, run_of_row[starts], np.fmin.reduceat(y, starts))
    np.fmax.at(high, run_of_row[starts], np.fmax.reduceat(y, starts))
    best, worst = (high, low) if metric.higher_is_better else (low, high)
    if schema.problems:  # a model is known by its mean, and not by its easiest problem
        best = worst = pd.Series(y).where(np.isfinite(y)).groupby(run_of_row).mean().to_numpy()

    ranges = []
    for index, row in enumerate(first_rows.tolist()):
        if not np.isnan(best[index]):
            variant, slice_name, size = (text.at(row) for text in labels)
            ranges.append(
                _Range(index, variant, slice_name, size, low[index], high[index], best[index], worst[index])
            )
    return run_of_row, ranges


def _find_mixed_units(
    ranges: list[_Range], metric: Metric, spec: DatasetSpec
) -> tuple[_Conversion, list[_Range]]:
    """Return a conversion that would bring the runs together, and the runs that it is for, if any."""
    if not (metric.is_loss or spec.unit or spec.normalize):
        odd = _fractions_beside_per_cent(ranges)
        if odd:
            return _FRACTIONS, odd

    # Whole arms are tried even beside a stated unit, which may be that of the first runs alone.
    conversions = [_FRACTIONS, _THOUSANDTHS]
    lowest = min((run.low for run in ranges), default=0)
    if metric.is_loss and lowest < _MOST_NATS and {"mae", "mse", "rmse"}.isdisjoint(words(metric.title)):
        conversions = [_PERPLEXITIES, _BITS if lowest > 1 else _SMALL_BITS]
    arms = {arm: column for column, arm in enumerate(group_by(ranges, lambda run: run.variant))}
    best, worst = _levels(ranges, arms)
    for conversion in conversions:
        odd_arms = {arm for arm, column in arms.items() if _matches_another(best, worst, column, conversion)}
        if odd_arms:
            return conversion, [run for run in ranges if run.variant in odd_arms]
    return _FRACTIONS, []


def _fractions_beside_per_cent(ranges: list[_Range]) -> list[_Range]:
    """Return the runs that never pass 1, though their slice, or the other slices, are 100 times as high."""
    slices = group_by(ranges, lambda run: run.slice)
    peaks = {name: max(run.high for run in runs) for name, runs in slices.items()}
    shares = [
        runs for name, runs in slices.items() if peaks[name] <= 100 and min(run.low for run in runs) >= 0
    ]
    odd = [run for runs in filter(_has_two_scales, shares) for run in runs if run.high <= 1]
    if odd or len(shares) < len(slices):
        return odd

    # No slice mixes the two scales, but whole slices may be in fractions.
    large_peaks = [peaks[run.slice] for run in ranges if peaks[run.slice] > 1]
    if not large_peaks:
        return []
    usual = median(large_peaks)
    small = [run for run in ranges if peaks[run.slice] <= 1]
    return [run for run in small if usual / _NEAR <= 100 * peaks[run.slice] <= usual * _NEAR]


def _has_two_scales(runs: list[_Range]) -> bool:
    small = [run.high for run in runs if run.high <= 1]
    large = [run.high for run in runs if run.high > 1]
    # Where scores run smoothly from under 1 to over it, they are only small.
    if not (small and large and min(large) > _APART * max(small)):
        return False
    return 1 / _NEAR <= 100 * median(small) / median(large) <= _HIDDEN_LEAD


def _levels(ranges: list[_Range], arms: dict[str, int]) -> np.ndarray:
    """Return the median best values and the median worst: a row a slice and size, and a column an arm."""
    groups = list(group_by(ranges, lambda run: (run.slice, run.size)).values())
    if all(len({run.variant for run in group}) < 2 for group in groups):  # the arms share no size
        groups = list(group_by(ranges, lambda run: run.slice).values())
    levels = np.full((2, len(groups), len(arms)), np.nan)
    for row, group in enumerate(groups):
        for arm, runs in group_by(group, lambda run: run.variant).items():
            levels[:, row, arms[arm]] = median(run.best for run in runs), median(run.worst for run in runs)
    return levels


def _matches_another(best: np.ndarray, worst: np.ndarray, arm: int, conversion: _Conversion) -> bool:
    """Return whether an arm's best values, once converted, match those of another arm."""
    matches = _log_distances(best, conversion.convert(best[:, arm])) < np.log(conversion.within)
    matches[arm] = False
    if matches.any():  # curves that start from one value are in one unit, however far apart they end
        start = worst[:, arm]
        matches &= ~(_log_distances(worst, start) < _log_distances(worst, conversion.convert(start)))
    return matches.any()


def _log_distances(levels: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Return each column's distance from an arm's levels, in logs, as the median over slices and sizes."""
    with warnings.catch_warnings(action="ignore"):  # two arms may have no slice in common
        return np.nanmedian(abs(np.log(levels / arm[:, None])), axis=0)


def _ask(
    conversion: _Conversion, ranges: list[_Range], odd: list[_Range], metric: Metric, columns: Columns
) -> str:
    """Return the user's answer, "same" or "mixed". If there is none, ask for it or record an open choice."""
    decisions = columns.decisions
    rest = set(ranges) - set(odd)
    slices = group_by(odd, lambda run: run.slice)
    arms = group_by(odd, lambda run: run.variant)
    fill_slices = not any(run.slice in slices for run in rest)
    whose = quoted(slices if fill_slices else arms, 4)
    if not fill_slices and any(run.variant in arms for run in rest):
        whose = f"some runs of {whose}"
    facts = {"score": metric.title, "whose": whose, "source": conversion.source, "target": conversion.target}

    # Losses may well be so far apart, and so may two tasks. It is then enough that the audit tries both.
    may_be_tasks = names.is_return(metric.title) or columns.spec.claims
    if "units" in decisions.stated or metric.is_loss or (fill_slices and may_be_tasks):
        return decisions.choose("units", "same", open_to=["mixed"], facts=facts)
    question = (
        f"'{metric.title}' is about {number(median(run.best for run in odd))} for {whose}, and "
        f"{number(median(run.best for run in rest or odd))} for the rest, so it may be in "
        f"{conversion.source} there and in {conversion.target} elsewhere. "
        "If so, units=mixed converts it. If not, give units=same."
    )
    as_mixed, as_same = {"choose": {"units": "mixed"}}, {"choose": {"units": "same"}}
    choice = Choice("units", "same", "open", {"mixed": as_mixed}, as_same, facts=facts)
    decisions.ask(choice, question, [as_mixed, as_same])
    return "same"
