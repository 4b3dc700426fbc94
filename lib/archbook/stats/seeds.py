"""Estimators for arms that have one score for each seed, and corrections for tuning and for folds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, fdtrc, ndtri

from archbook.stats.estimate import LEVEL, Estimate, Floats, Interval, satterthwaite

ARITHMETIC_ERROR = 1e-13
"""The relative difference that floating-point arithmetic alone can make."""
_Z = float(ndtri((1 + LEVEL) / 2))
_LARGEST_EXPONENT = 700
"""math.exp overflows a little above this."""


def varies(values: Floats) -> bool:
    """Whether the values differ by more than the error of arithmetic."""
    return bool(len(values) and np.ptp(values) > ARITHMETIC_ERROR * np.abs(values).max())


def mean(values: Floats, method: str) -> Estimate:
    """The mean, with Student's interval. A single value gives no interval."""
    n = len(values)
    se = values.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
    return Estimate.from_t(values.mean(), se, n - 1, n, method)


def arm_mean(values: Floats) -> Estimate:
    """One arm's mean over its runs. Runs that do not vary give no interval."""
    estimate = mean(values, "t on each run's result")
    return estimate if varies(values) else estimate.without_interval()


def sum_of_means(samples: Sequence[Floats], method: str) -> Estimate:
    """The sum of the means of independent samples, each with its own variance (Satterthwaite's t).

    There is no interval if a sample has one value, or if none of them varies.
    """
    counts = np.array([len(sample) for sample in samples])
    value, n = float(sum(sample.mean() for sample in samples)), int(counts.sum())
    if counts.min() < 2:
        return Estimate(value, n, method)
    if not any(map(varies, samples)):
        return Estimate(value, n, method, error=0)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    return Estimate.from_t(value, math.sqrt(variances.sum()), satterthwaite(variances, counts - 1), n, method)


def welch(variant: Floats, baseline: Floats) -> Estimate:
    """The variant's mean less the baseline's, with Welch's interval where the seeds show their noise."""
    gap = sum_of_means([variant, -baseline], "Welch's t on each seed's result")
    if not gap.bounds:
        return replace(gap, method="difference of means")
    return replace(gap, spreads=tuple((float(arm.std(ddof=1)), len(arm)) for arm in (variant, baseline)))


def pooled(variant: Floats, baseline: Floats | None, groups: Sequence[Floats]) -> Estimate:
    """The gap in means, with the variance pooled within `groups`. With no baseline, the variant's mean."""
    arms = [variant] if baseline is None else [variant, -baseline]
    value, n = float(sum(arm.mean() for arm in arms)), sum(map(len, arms))
    squares = sum(len(group) * group.var() for group in groups if varies(group))
    if not squares:
        return Estimate(value, n, "difference of means")
    df = sum(len(group) - 1 for group in groups if len(group))
    deviation = math.sqrt(squares / df)
    se = deviation * math.sqrt(sum(1 / len(arm) for arm in arms))
    estimate = Estimate.from_t(value, se, df, n, "t with the variance pooled over all arms")
    return replace(estimate, spreads=tuple((deviation, len(arm)) for arm in arms))


def at_a_limit(best: float, worst: float, n: int, baseline_n: int = 0) -> Estimate:
    """The mean of `n` runs that all have the best possible score, or its gap to `baseline_n` that do too.

    The runs bound only the chance that another would fall short, and that one might have the worst score.
    """
    value = 0.0 if baseline_n else best

    def shortfall(count: int, level: float) -> float:
        return (worst - best) * (1 - ((1 - level) / 2) ** (1 / count)) if count else 0

    def bounds(level: float) -> Interval:
        shifts = shortfall(n, level), -shortfall(baseline_n, level)
        return value + min(shifts), value + max(shifts)

    method = "exact bound on the chance that a run falls short"
    return Estimate(value, n + baseline_n, method, bounds, error=0)


def as_ratio(logs: Estimate) -> Estimate:
    """Turn a difference in logs into a ratio. An end of its interval may be 0 or infinite."""

    def exponentiate(low: float, high: float) -> Interval | None:
        if high < _LARGEST_EXPONENT or high == math.inf:
            return math.exp(low), math.exp(high)
        return None

    return logs.map_interval(exponentiate, value=math.exp(logs.value), method=f"{logs.method}, in logs")


def after_tuning(estimate: Estimate, raising: float, lowering: float) -> Estimate:
    """Widen each end by Bonferroni's rule, as each arm is at the best of its settings.

    `raising` counts the settings of the arm whose luck raises the estimate, and `lowering` the other's.
    """
    untuned = estimate.bounds
    if untuned is None or raising == lowering == 1:
        return estimate

    def bounds(level: float) -> Interval | None:
        lower, upper = (untuned(1 - (1 - level) / tries) for tries in (raising, lowering))
        return (lower[0], upper[1]) if lower and upper else None

    return replace(estimate, bounds=bounds, method=f"{estimate.method}; Bonferroni over the settings tried")


def expected_maximum(count: int) -> float:
    """The expected largest of `count` standard normal draws, by Blom's approximation."""
    return float(ndtri((count - 0.375) / (count + 0.25)))


def across_folds(estimate: Estimate, n: int, folds: int) -> Estimate:
    """Widen an estimate from `n` folds, which share most of their training data (Nadeau and Bengio)."""
    if estimate.bounds is None:
        return estimate
    value, factor = estimate.value, math.sqrt(1 + n / (folds - 1))
    return estimate.map_interval(
        lambda low, high: (value + factor * (low - value), value + factor * (high - value)),
        method=f"{estimate.method}; Nadeau and Bengio's correction",
        error=factor * estimate.error,
    )


def chance_of_being_noisier(groups: Sequence[Floats]) -> Floats:
    """For each group of two seeds or more, the p-value of an F test of its variance against the others'."""
    squares = np.array([len(group) * group.var() for group in groups])
    dfs = np.array([len(group) - 1 for group in groups])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (squares / dfs) / ((squares.sum() - squares) / (dfs.sum() - dfs))
    return np.nan_to_num(fdtrc(dfs, dfs.sum() - dfs, ratios), nan=1)


def unbeaten_arms(
    tries: Mapping[str, int],
    gap: Callable[[str, str], Estimate | None],
    sign: int,
    level: float,
    up_to: int | None = None,
) -> list[str]:
    """The arms that may be the best, as no other clearly beats them. Each rival setting counts as a test.

    Args:
        tries: How many settings each arm tried, by its name.
        gap: Estimates the first arm's score less the second's.
        sign: 1 where higher is better, and -1 where lower is.
        level: The chance that the truly best arm is kept.
        up_to: The most runs an arm, where that must hold at every look until then.
    """
    if len(tries) > 2:  # one side is enough, but two arms are held to their gap's interval, which is shown
        level = 2 * level - 1
    total = sum(tries.values())

    def beats(rival: str, arm: str) -> bool:
        lead = gap(rival, arm)
        if lead is None:
            return False
        interval = replace(lead, level=level, up_to=up_to).interval(total - tries[arm])
        if interval is None:
            return False
        low, high = interval
        has_width = low < high  # runs that show no noise show nothing
        return has_width and sign * low > 0 and sign * high > 0

    return [arm for arm in tries if not any(beats(rival, arm) for rival in tries if rival != arm)]


def deviation_within_chance(gap: float) -> float:
    """The standard deviation between seeds at which a gap between two single runs is within chance."""
    return abs(gap) / (_Z * math.sqrt(2))


def highest_rate(failed: int, count: int) -> float:
    """The exact, one-sided 95% upper bound on a rate of failure (Clopper and Pearson)."""
    return float(betaincinv(failed + 1, count - failed, LEVEL)) if failed < count else 1


def wilson(share: float, n: float) -> Interval:
    """Wilson's 95% interval for a share of `n` problems."""
    return wilson_interval(share, _Z**2 / n)


def wilson_interval(share: float, pull: float) -> Interval:
    """Wilson's interval, where `pull` is the squared critical value over the number of trials."""
    middle = share + pull / 2
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)


def with_moments(mean: float, deviation: float, count: int) -> Floats:
    """`count` stand-in values with this mean and standard deviation, for runs known only by a summary.

    Every t interval is the same on them as on the real runs. They are never shown.
    """
    if count < 2:
        return np.array([mean])
    steps = np.linspace(-1, 1, count)
    return mean + deviation * steps / steps.std(ddof=1)
