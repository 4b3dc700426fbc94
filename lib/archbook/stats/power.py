"""How many units would settle a claim, were the estimate and its noise true."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, ndtr, stdtrit

from archbook.stats.estimate import Estimate, Interval, satterthwaite, t_quantile

POWER = 0.8
MOST_GROWTH = 100
_ONE_ERROR = 0.6827
_QUANTILES = (np.arange(40) + 0.5) / 40


def units_to_settle(
    estimate: Estimate, region: Interval, counts: Sequence[int], family: int = 1, power: float = POWER
) -> list[int] | None:
    """The totals that the arms' `counts` should grow to; None where a hundred times as many would not do."""
    interval = estimate.bounds(estimate.level) if estimate.bounds else None
    if interval is None or interval[0] == interval[1]:
        return None
    value, (low, high) = estimate.value, interval
    if low > 0 and abs(math.log(low * high / value**2) / math.log(high / low)) < abs(
        low + high - 2 * value
    ) / (high - low):
        value, low, high = np.log([value, low, high])  # a ratio
        floor, ceiling = (math.log(edge) if edge > 0 else -math.inf for edge in region)
        region = floor, ceiling
    df = estimate.df or _implied_df(estimate)
    se = (high - low) / 2 / t_quantile(estimate.level, df)
    deviations, now = np.array(estimate.spreads or [(se * math.sqrt(estimate.n), estimate.n)]).T
    level = estimate.level_among(family)
    # A noisier arm gets more of the new units.
    shares = deviations / deviations.max()
    for most in np.unique(np.ceil(np.geomspace(now.min(), MOST_GROWTH * now.max(), 150))):
        totals = np.maximum(now, np.ceil(most * shares))
        variances, added = deviations**2 / totals, (totals - now).sum()
        if np.ptp(deviations) > 0:
            later_df = satterthwaite(variances, totals - 1)
        else:
            later_df = df + added * min(1, (df + 2) / now.sum())
        if chance_to_settle(value, math.sqrt(variances.sum()), later_df, level, region) >= power:
            growth = totals[0] / now[0]
            return (
                list(map(int, totals)) if estimate.spreads else [math.ceil(growth * n - 1e-9) for n in counts]
            )
    return None


def standard_error(estimate: Estimate) -> float:
    """Half the interval that holds two times in three."""
    low, high = (estimate.bounds and estimate.bounds(_ONE_ERROR)) or (0, math.inf)
    return (high - low) / 2 or math.inf


def chance_to_settle(value: float, se: float, df: float, level: float, region: Interval) -> float:
    """That an interval falls wholly inside or outside the region, over the noise in its width too."""
    halves = t_quantile(level, df) * np.sqrt(chdtri(df, _QUANTILES) / df)
    floor, ceiling = ((edge - value) / se for edge in region)
    inside = np.maximum(ndtr(ceiling - halves) - ndtr(floor + halves), 0)
    return float(np.mean(inside if floor <= 0 <= ceiling else ndtr(floor - halves) + ndtr(-ceiling - halves)))


def _implied_df(estimate: Estimate) -> float:
    """Where a study gave none: that of the t whose intervals widen with the level as these do."""
    wide, narrow = (estimate.bounds(level) if estimate.bounds else None for level in (0.99, 0.8))
    if not (wide and narrow and narrow[1] > narrow[0]):
        return max(1, estimate.n - 1)
    dfs = np.geomspace(1, 1e4, 400)
    ratio = (wide[1] - wide[0]) / (narrow[1] - narrow[0])
    return float(dfs[np.abs(stdtrit(dfs, 0.995) / stdtrit(dfs, 0.9) - ratio).argmin()])
