"""How large a plain model of equal loss is, over the variant's own size, with an interval."""

import math
from dataclasses import replace

import numpy as np

from archbook.comparison.loss_gaps import ratio_quantity
from archbook.comparison.model import Comparison, limited_by
from archbook.notes import Said
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate, Interval, t_quantile
from archbook.stats.scaling import Arm, SharedCurve, shared_curve
from archbook.wording.words import short

_REACH, _POINTS = math.log(100), 20_001


def effective_params(dataset: Dataset, gap: Comparison, ours: Arm | None, theirs: Arm | None) -> Comparison:
    """At the middle of the variant's sizes. `gap` is the one per stored parameter."""
    ratio = None
    if (law := dataset.spec.law) and gap.estimate:
        ratio = _along_a_law(gap.estimate, law.exponent)
    elif ours and theirs and (curve := shared_curve(ours, theirs)):
        ratio = _along_a_curve(curve)
    found = replace(gap, quantity=ratio_quantity("effective_params"), estimate=None, grain=None, trend=None)
    if not (ratio and ours):
        return replace(
            found, summary=Said("any.summary"), obstacle=gap.obstacle or Said("obstacle.beyond_size")
        )
    said = Said(
        "ratio.matched", ours=f"{short(ours.middle)} parameters", theirs=ratio.value * ours.middle, suffix=""
    )
    return replace(found, estimate=limited_by(gap.obstacle, ratio), summary=said)


def _along_a_law(gap: Estimate, exponent: float) -> Estimate:
    def ratio(value: float) -> float:
        return math.exp(min(-value / 100 / exponent, 700))

    def bounds(level: float) -> Interval | None:
        ends = gap.bounds(level) if gap.bounds else None
        return ends and (ratio(ends[1]), ratio(ends[0]))

    return replace(gap, value=ratio(gap.value), bounds=bounds, method=f"{gap.method}, along that law")


def _along_a_curve(curve: SharedCurve) -> Estimate | None:
    """The interval holds every size at which a t test cannot tell the baseline's loss from the variant's."""
    middle, fit = curve.variant.x.mean() - curve.centre, curve.fit
    logs = np.linspace(-_REACH, _REACH, _POINTS)
    powers = np.arange(curve.degree + 1)
    contrasts = np.column_stack([(middle + logs[:, None]) ** powers - middle**powers, -np.ones(_POINTS)])
    excess = contrasts @ fit.coefficients
    errors = np.sqrt(np.einsum("ij,jk,ik->i", contrasts, fit.covariance, contrasts))
    if not len(falls := np.flatnonzero((excess[:-1] > 0) & (excess[1:] <= 0))):
        return None
    at, df = falls[0], fit.df(-1)

    def root(values: np.ndarray, row: int) -> float:
        return math.exp(np.interp(0, -values[row : row + 2], logs[row : row + 2]))

    def bounds(level: float) -> Interval | None:
        least, most = (excess + side * t_quantile(level, df) * errors for side in (-1, 1))
        smaller, larger = np.flatnonzero(least[: at + 1] > 0), at + np.flatnonzero(most[at + 1 :] <= 0)
        return (root(least, smaller[-1]), root(most, larger[0])) if len(smaller) and len(larger) else None

    if not curve.baseline.spans(root(excess, at) * curve.variant.middle):
        return None
    method = "the shared curve in log size, inverted, with Fieller's interval"
    return Estimate(root(excess, at), len(curve.variant.size), method, bounds if df > 0 else None, df)
