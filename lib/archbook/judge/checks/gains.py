"""From an advantage in the scores' own unit to the interval that a comparison would have without it."""

import math

import numpy as np

from archbook.judge.model import Case, Favoured
from archbook.stats.estimate import Interval


def without_gain(case: Case, favoured: Favoured, gain: float) -> list[Interval | None]:
    """The interval, had that arm scored worse by `gain`. Empty where that is unknown, as for a ratio."""
    shift = gain * _worth_of_a_unit(case) * case.basis.metric.sign
    if not math.isfinite(shift):
        return []
    if favoured == "variant":
        return [case.shifted(-shift)]
    if favoured == "baseline":
        return [case.shifted(shift)]
    return [case.shifted(-shift), case.shifted(shift)]


def usual_score(case: Case) -> float:
    """The mean size of both arms' scores."""
    values = np.concatenate([arm.values for arm in case.basis.arms])
    return float(np.abs(values).mean()) if len(values) else math.nan


def _worth_of_a_unit(case: Case) -> float:
    """How far the estimate moves for one unit of the scores; NaN unless it is a gap or a mean of them."""
    quantity = case.quantity
    is_a_gap = "gap" in quantity.kind and quantity.kind != "gap_trend"
    if not (is_a_gap or quantity.kind in ("mean", "iqm")) or quantity.no_effect:
        return math.nan
    if quantity.unit == "%" and case.basis.metric.unit != "percent":
        return 100 / usual_score(case)
    return 1
