"""Comparing arms by one number a seed, and a benchmark's own sampling noise."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from archbook.stats.estimate import LEVEL, Estimate, Floats, Interval, satterthwaite

_Z = float(ndtri((1 + LEVEL) / 2))


def welch(variant: Floats, baseline: Floats) -> Estimate:
    """The difference in means: [seeds] each. No interval from one seed, or from seeds that do not vary."""
    gap, n = float(variant.mean() - baseline.mean()), len(variant) + len(baseline)
    arms = (variant, baseline)
    if min(map(len, arms)) < 2 or all(arm.min() == arm.max() for arm in arms):
        return Estimate(gap, n, "difference of means")
    variances = np.array([arm.var(ddof=1) / len(arm) for arm in arms])
    df = satterthwaite(variances, np.array([len(arm) - 1 for arm in arms]))
    estimate = Estimate.from_t(gap, math.sqrt(sum(variances)), df, n, "Welch's t on each seed's result")
    return replace(estimate, spreads=tuple((float(arm.std(ddof=1)), len(arm)) for arm in arms))


def mean(values: Floats, method: str) -> Estimate:
    """With Student's interval, which one value does not have."""
    n = len(values)
    se = values.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
    return Estimate.from_t(values.mean(), se, n - 1, n, method)


def erasing_deviation(gap: float) -> float:
    """The standard deviation between seeds at which a gap between two single runs is within chance."""
    return abs(gap) / (_Z * math.sqrt(2))


def wilson(share: float, n: float) -> Interval:
    """The interval for a share of `n` problems."""
    middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return middle - half, middle + half
