"""Comparing arms by one number a seed, and a benchmark's own sampling noise."""

import math

from scipy.special import ndtri

from archbook.stats.estimate import LEVEL, Estimate, Floats, Interval

_Z = float(ndtri((1 + LEVEL) / 2))


def welch(variant: Floats, baseline: Floats) -> Estimate:
    """The difference in means: [seeds] each. No interval from one seed, or from seeds that do not vary."""
    gap, n = float(variant.mean() - baseline.mean()), len(variant) + len(baseline)
    arms = (variant, baseline)
    if min(map(len, arms)) < 2 or all(arm.min() == arm.max() for arm in arms):
        return Estimate(gap, n, "difference of final-window means")
    variances = [arm.var(ddof=1) / len(arm) for arm in arms]
    shares = [variance / sum(variances) for variance in variances]
    df = 1 / sum(share**2 / (len(arm) - 1) for share, arm in zip(shares, arms, strict=True))
    return Estimate.from_t(gap, math.sqrt(sum(variances)), df, n, "Welch's t on each seed's final window")


def erasing_deviation(gap: float) -> float:
    """The standard deviation between seeds at which a gap between two single runs is within chance."""
    return abs(gap) / (_Z * math.sqrt(2))


def wilson(share: float, n: float) -> Interval:
    """The interval for a share of `n` problems."""
    middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return middle - half, middle + half
