"""Medians of runs that may never finish, and of the best of k trials. Such a run's value is infinite."""

import math

import numpy as np
from scipy.special import bdtrc

from archbook.stats.estimate import Estimate, Floats, Interval, t_quantile

FEWEST_FOR_A_MEDIAN = 5
"""Fewer runs than this all fall on one side of their median more than 7% of the time."""


def best_of(values: Floats, k: int, *, highest: bool) -> Estimate:
    """The median of the best of k draws, which is a quantile of one draw (Lourie, Cho and He 2024)."""
    share, ordered = 0.5 ** (1 / k) if highest else 1 - 0.5 ** (1 / k), np.sort(values)

    def bounds(level: float) -> Interval:
        return -_ranked(-ordered[::-1], 1 - share, level), _ranked(ordered, share, level)

    value = ordered[math.ceil(share * len(values) - 1e-9) - 1]
    return Estimate(float(value), len(values), "order statistics of the trials", bounds)


def budgets(trials: int, level: float, variants: int = 1) -> list[int]:
    """1, 2, 4 and so on, as far as so many trials bound the best of k from both sides, for all k at once."""
    count = 1
    while 0.5 ** (trials / 2**count) <= (1 - level) / 2 / (count + 1) / variants:
        count += 1
    return [2**power for power in range(count)]


def censored_median(earliest: Floats, latest: Floats) -> Estimate:
    """Of values that are each known to lie between two ends. The estimate takes each at its latest."""
    early, late = np.sort(-earliest), np.sort(latest)
    seen = earliest[np.isfinite(earliest)].max(initial=-np.inf)

    def bounds(level: float) -> Interval:
        return -_median_bound(early, -np.inf, level), _median_bound(late, seen, level)

    method = "order statistics, or where the runs are too few for those, a trimmed t"
    return Estimate(float(np.median(late)), len(late), method, bounds)


def difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """Each side of its interval joins the two arms' own in quadrature (Zou and Donner 2008)."""
    value = ours.value - theirs.value

    def bounds(level: float) -> Interval | None:
        one, other = (arm.bounds(level) if arm.bounds else None for arm in (ours, theirs))
        if not (one and other):
            return None
        low, high = one[0] - other[1], one[1] - other[0]
        if math.isfinite(value):
            low = value - math.hypot(ours.value - one[0], other[1] - theirs.value)
            high = value + math.hypot(one[1] - ours.value, theirs.value - other[0])
        low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
        return (low, high) if math.isfinite(low) or math.isfinite(high) else None

    return Estimate(value if math.isfinite(value) else math.nan, ours.n + theirs.n, ours.method, bounds)


def _ranked(ordered: Floats, share: float, level: float) -> float:
    """The lowest value that lies above that quantile with enough confidence, whatever their distribution."""
    n, allowed = len(ordered), (1 - level) / 2
    misses = bdtrc(np.arange(n), n, share)
    if misses[-1] > allowed:
        return math.inf
    rank = int(np.argmax(misses <= allowed))
    if not rank or not np.isfinite(ordered[rank - 1 : rank + 1]).all():
        return float(ordered[rank])
    # Ranks come in whole steps, so it may move part of the way to the next (Nyblom 1992).
    spare, lacking = (
        rank * (1 - share) * (allowed - misses[rank]),
        (n - rank) * share * (misses[rank - 1] - allowed),
    )
    return float(ordered[rank] - (ordered[rank] - ordered[rank - 1]) * spare / (spare + lacking))


def _median_bound(ordered: Floats, seen: float, level: float) -> float:
    """From above. Where ranks give none, it lies beyond all that was `seen`, and beyond a trimmed t's."""
    if (bound := _ranked(ordered, 0.5, level)) < math.inf:
        return bound
    trim = max(np.sum(ordered == math.inf), np.sum(ordered == -math.inf))
    kept = ordered[trim : len(ordered) - trim]
    if len(kept) < 2:
        return math.inf
    error = math.sqrt(len(ordered) * np.clip(ordered, kept[0], kept[-1]).var() / len(kept) / (len(kept) - 1))
    bound = max(kept.mean(), float(np.median(kept))) + t_quantile(level, len(kept) - 1) * error
    return float(max(bound, seen, ordered[np.isfinite(ordered)].max()))
