"""Quantiles from order statistics: the best of k trials, and the median of runs that may never finish.

A run that failed or never finished has an infinite value.
"""

import math

import numpy as np
from scipy.special import bdtrc

from archbook.stats.estimate import Estimate, Floats, Interval, t_quantile

FEWEST_FOR_A_MEDIAN = 5
"""Fewer runs than this all fall on one side of their median more than 7% of the time."""


def best_of(values: Floats, k: int, *, highest: bool) -> Estimate:
    """The median of the best of k draws, which is a quantile of one draw (Lourie, Cho and He 2024)."""
    quantile = 0.5 ** (1 / k) if highest else 1 - 0.5 ** (1 / k)
    ordered = np.sort(values)

    def bounds(level: float) -> Interval:
        return -_upper_bound(-ordered[::-1], 1 - quantile, level), _upper_bound(ordered, quantile, level)

    value = ordered[math.ceil(quantile * len(values) - 1e-9) - 1]
    return Estimate(float(value), len(values), "order statistics of the trials", bounds)


def budgets(trials: int, level: float, variants: int = 1) -> list[int]:
    """The values of k (1, 2, 4 and so on) at which so many trials bound the best of k, for all k at once."""
    count = 1
    while 0.5 ** (trials / 2**count) <= (1 - level) / 2 / (count + 1) / variants:
        count += 1
    return [2**power for power in range(count)]


def censored_median(earliest: Floats, latest: Floats) -> Estimate:
    """The median of values that are each known to lie between two ends. The estimate takes the latest."""
    negated_earliest, latest = np.sort(-earliest), np.sort(latest)
    furthest_seen = earliest[np.isfinite(earliest)].max(initial=-np.inf)

    def bounds(level: float) -> Interval:
        return -_median_bound(negated_earliest, -np.inf, level), _median_bound(latest, furthest_seen, level)

    method = "order statistics, or where the runs are too few for those, a trimmed t"
    return Estimate(float(np.median(latest)), len(latest), method, bounds)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` less `second`. Each end joins the two estimates' own in quadrature (Zou and Donner 2008)."""
    value = first.value - second.value

    def bounds(level: float) -> Interval | None:
        first_ends, second_ends = first.at(level), second.at(level)
        if not (first_ends and second_ends):
            return None
        if math.isfinite(value):
            low = value - math.hypot(first.value - first_ends[0], second_ends[1] - second.value)
            high = value + math.hypot(first_ends[1] - first.value, second.value - second_ends[0])
        else:
            low, high = first_ends[0] - second_ends[1], first_ends[1] - second_ends[0]
        if math.isnan(low):
            low = -math.inf
        if math.isnan(high):
            high = math.inf
        return (low, high) if math.isfinite(low) or math.isfinite(high) else None

    return Estimate(value if math.isfinite(value) else math.nan, first.n + second.n, first.method, bounds)


def _upper_bound(ordered: Floats, quantile: float, level: float) -> float:
    """The upper end of a distribution-free interval for a quantile. Infinite if the values are too few."""
    n, allowed = len(ordered), (1 - level) / 2
    misses = bdtrc(np.arange(n), n, quantile)  # the chance that each value lies below the quantile
    if misses[-1] > allowed:
        return math.inf
    rank = int(np.argmax(misses <= allowed))
    if not rank or not np.isfinite(ordered[rank - 1 : rank + 1]).all():
        return float(ordered[rank])
    # Ranks come in whole steps, so the end may move part of the way to the value before (Nyblom 1992).
    spare = rank * (1 - quantile) * (allowed - misses[rank])
    lacking = (n - rank) * quantile * (misses[rank - 1] - allowed)
    return float(ordered[rank] - (ordered[rank] - ordered[rank - 1]) * spare / (spare + lacking))


def _median_bound(ordered: Floats, furthest_seen: float, level: float) -> float:
    """An upper bound on the median. Where ranks give none, it is a trimmed t's, and beyond all seen."""
    bound = _upper_bound(ordered, 0.5, level)
    if bound < math.inf:
        return bound
    trim = max(np.sum(ordered == math.inf), np.sum(ordered == -math.inf))
    kept = ordered[trim : len(ordered) - trim]
    if len(kept) < 2:
        return math.inf
    winsorised = np.clip(ordered, kept[0], kept[-1])
    error = math.sqrt(len(ordered) * winsorised.var() / len(kept) / (len(kept) - 1))
    bound = max(kept.mean(), float(np.median(kept))) + t_quantile(level, len(kept) - 1) * error
    return float(max(bound, furthest_seen, ordered[np.isfinite(ordered)].max()))
