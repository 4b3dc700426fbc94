"""Power calculations: how many units would settle a claim, if the estimate and its noise were true."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri, ndtr, stdtrit

from archbook.stats.estimate import Estimate, Interval, satterthwaite, t_quantile

POWER = 0.8
MOST_GROWTH = 100
"""No plan multiplies an experiment's units by more than this."""
_ONE_SIGMA_LEVEL = 0.6827
_QUANTILES = (np.arange(40) + 0.5) / 40


def units_to_settle(
    estimate: Estimate, region: Interval, counts: Sequence[int], family: int = 1, power: float = POWER
) -> list[int] | None:
    """The totals that the arms' `counts` should grow to; None if `MOST_GROWTH` times as many would not do."""
    interval = estimate.at(estimate.level)
    if interval is None or interval[0] == interval[1]:
        return None
    value, (low, high) = estimate.value, interval
    if _is_a_ratio(value, low, high):
        value, low, high = np.log([value, low, high])
        floor, ceiling = (math.log(edge) if edge > 0 else -math.inf for edge in region)
        region = floor, ceiling
    df = estimate.df or _implied_df(estimate)
    se = (high - low) / 2 / t_quantile(estimate.level, df)
    deviations, current = np.array(estimate.spreads or [(se * math.sqrt(estimate.n), estimate.n)]).T
    level = estimate.level_among(family)
    shares = deviations / deviations.max()  # a noisier arm gets more of the new units
    for largest in np.unique(np.ceil(np.geomspace(current.min(), MOST_GROWTH * current.max(), 150))):
        totals = np.maximum(current, np.ceil(largest * shares))
        variances = deviations**2 / totals
        if np.ptp(deviations) > 0:
            later_df = satterthwaite(variances, totals - 1)
        else:
            later_df = df + (totals - current).sum() * min(1, (df + 2) / current.sum())
        if chance_to_settle(value, math.sqrt(variances.sum()), later_df, level, region) >= power:
            if estimate.spreads:
                return [int(total) for total in totals]
            growth = totals[0] / current[0]
            return [math.ceil(growth * count - 1e-9) for count in counts]
    return None


def standard_error(estimate: Estimate) -> float:
    """Half the width of the 68% interval, for any kind of estimate. Infinite if it has none, or no width."""
    low, high = estimate.at(_ONE_SIGMA_LEVEL) or (0, math.inf)
    return (high - low) / 2 or math.inf


def chance_to_settle(value: float, se: float, df: float, level: float, region: Interval) -> float:
    """The chance that a t interval falls wholly on the true `value`'s side of the region's edges.

    It is averaged over the noise in the interval's own width.
    """
    half_widths = t_quantile(level, df) * np.sqrt(chdtri(df, _QUANTILES) / df)
    floor, ceiling = ((edge - value) / se for edge in region)
    if floor <= 0 <= ceiling:
        chances = np.maximum(ndtr(ceiling - half_widths) - ndtr(floor + half_widths), 0)
    else:
        chances = ndtr(floor - half_widths) + ndtr(-ceiling - half_widths)
    return float(np.mean(chances))


def _is_a_ratio(value: float, low: float, high: float) -> bool:
    """Whether the interval is more nearly symmetric about the value in logs than as it stands."""
    if low <= 0:
        return False
    skew_in_logs = abs(math.log(low * high / value**2) / math.log(high / low))
    return skew_in_logs < abs(low + high - 2 * value) / (high - low)


def _implied_df(estimate: Estimate) -> float:
    """For an estimate that gives no df: that of the t whose intervals widen with the level as its own do."""
    wide, narrow = estimate.at(0.99), estimate.at(0.8)
    if not (wide and narrow and narrow[1] > narrow[0]):
        return max(1, estimate.n - 1)
    dfs = np.geomspace(1, 1e4, 400)
    ratio = (wide[1] - wide[0]) / (narrow[1] - narrow[0])
    return float(dfs[np.abs(stdtrit(dfs, 0.995) / stdtrit(dfs, 0.9) - ratio).argmin()])
