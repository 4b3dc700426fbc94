"""An estimate with its interval, and the one rule that turns an interval into a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]
Interval = tuple[float, float]
Verdict = Literal["supported", "contradicted", "undecided"]

LEVEL = 0.95


def t_quantile(level: float, df: float) -> float:
    """The half-width, in standard errors, of a two-sided t interval."""
    return float(stdtrit(df, (1 + level) / 2))


def satterthwaite(variances: Floats, dfs: Floats) -> float:
    """The degrees of freedom of a sum of estimated variances."""
    if not variances.sum() > 1e-300:
        return float(dfs.min())
    return float(1 / np.sum((variances / variances.sum()) ** 2 / dfs))


@dataclass(frozen=True)
class Estimate:
    """A number from `n` independent units. Without `bounds`, the design allows no interval."""

    value: float
    n: int
    method: str
    bounds: Callable[[float], Interval | None] | None = None
    """From a confidence level to its interval, or to None where that is unbounded."""
    df: float = 0

    @classmethod
    def from_t(cls, value: float, se: float, df: float, n: int, method: str) -> Self:
        def bounds(level: float) -> Interval:
            half = t_quantile(level, df) * float(se)
            return float(value) - half, float(value) + half

        return cls(float(value), n, method, bounds if df > 0 and math.isfinite(se) else None, df)

    def interval(self, family: int = 1) -> Interval | None:
        """The 95% interval; with `family` estimates at once, Bonferroni's."""
        return self.bounds(1 - (1 - LEVEL) / family) if self.bounds else None

    def without_interval(self) -> Self:
        return replace(self, bounds=None)


def verdict(interval: Interval | None, region: Interval) -> Verdict:
    """A margin includes its ends. A one-sided region does not: a gap of exactly 0 is not above 0."""
    if interval is None:
        return "undecided"
    (low, high), (floor, ceiling) = interval, region
    if math.isfinite(ceiling - floor):
        inside, outside = floor <= low and high <= ceiling, high < floor or ceiling < low
    else:
        inside, outside = floor < low and high < ceiling, high <= floor or ceiling <= low
    return "supported" if inside else "contradicted" if outside else "undecided"


def units_to_settle(estimate: Estimate, region: Interval, family: int = 1) -> int | None:
    """How many more units would clear the region's edges, were the estimate and its noise to stay put.

    None where even a hundred times as many would not.
    """
    interval = estimate.interval(family)
    if interval is None:
        return None
    level = 1 - (1 - LEVEL) / family
    known = estimate.df or _implied_df(estimate)
    growths = np.geomspace(1, 100, 400)
    for total in sorted({math.ceil(estimate.n * growth) for growth in growths} - {estimate.n}):
        df = known + (total - estimate.n) * min(1, (known + 2) / estimate.n)
        shrink = math.sqrt(estimate.n / total) * t_quantile(level, df) / t_quantile(level, known)
        low, high = (estimate.value + shrink * (end - estimate.value) for end in interval)
        if verdict((low, high), region) != "undecided":
            return total - estimate.n
    return None


def _implied_df(estimate: Estimate) -> float:
    """Where a study gave none: that of the t whose intervals widen with the level as these do."""
    wide, narrow = (estimate.bounds(level) if estimate.bounds else None for level in (0.99, 0.8))
    if not (wide and narrow and narrow[1] > narrow[0]):
        return max(1, estimate.n - 1)
    dfs = np.geomspace(1, 1e4, 400)
    ratio = (wide[1] - wide[0]) / (narrow[1] - narrow[0])
    return float(dfs[np.abs(stdtrit(dfs, 0.995) / stdtrit(dfs, 0.9) - ratio).argmin()])
