"""An estimate with its interval, and the one rule that turns an interval into a verdict."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.integer]
"""Labels as whole numbers."""
Interval = tuple[float, float]
Verdict = Literal["supported", "contradicted", "undecided"]

LEVEL = 0.95
FIRST_LOOK = 3
"""The fewest runs an arm at which planned looks begin."""
LARGEST_LOG = 50.0
"""A log beyond this is taken as unbounded."""
_level = ContextVar("level", default=LEVEL)


@contextmanager
def at_level(level: float) -> Iterator[None]:
    """Give this level to every estimate made inside, so that a study's sentences and findings agree."""
    token = _level.set(level)
    try:
        yield
    finally:
        _level.reset(token)


def t_quantile(level: float, df: float) -> float:
    """The half-width, in standard errors, of a two-sided t interval."""
    return float(stdtrit(df, (1 + level) / 2))


def at_each_look(chance: Any, up_to: int | None) -> Any:
    """The one-sided chance of error to allow at each look up to `up_to` runs, for `chance` over them all.

    It is Pocock's constant level, in Siegmund's form. The 0.25 allows for Welch's t, which is liberal with
    few runs of unequal noise. With no `up_to`, there is one look.
    """
    if not up_to:
        return chance
    return chance / (1 + (ndtri(chance) ** 2 + 0.25) * math.log(up_to / FIRST_LOOK))


def satterthwaite(variances: Floats, dfs: Floats) -> float:
    """The degrees of freedom of a sum of estimated variances."""
    if not variances.sum() > 1e-300:
        return float(dfs.min())
    return float(1 / np.sum((variances / variances.sum()) ** 2 / dfs))


@dataclass(frozen=True)
class Estimate:
    """A number from `n` independent units. Without `bounds`, the design allows no interval.

    Where only a bound is known, the value is NaN.
    """

    value: float
    n: int
    method: str
    bounds: Callable[[float], Interval | None] | None = None
    """From a confidence level to its interval, or to None where that is unbounded."""
    df: float = 0
    level: float = field(default_factory=_level.get)
    spreads: tuple[tuple[float, int], ...] = ()
    """For a difference between two arms' means: the standard deviation and the count of each."""
    error: float = math.nan
    """The standard error, where the interval is a t's. It is 0 for runs that do not vary."""
    up_to: int | None = None
    """The most runs an arm, where the interval must hold at every look until then."""

    @classmethod
    def from_t(cls, value: float, se: float, df: float, n: int, method: str) -> Self:
        """An estimate with Student's interval, or with none if `df` or `se` does not allow one."""

        def bounds(level: float) -> Interval:
            half = t_quantile(level, df) * float(se)
            return float(value) - half, float(value) + half

        return cls(float(value), n, method, bounds if df > 0 and math.isfinite(se) else None, df, error=se)

    def level_among(self, family: int) -> float:
        """The level of each interval, such that `family` of them hold at once and at every look."""
        return 1 - 2 * at_each_look((1 - self.level) / family / 2, self.up_to)

    def at(self, level: float) -> Interval | None:
        """The interval at exactly this level, with no allowance for other estimates or looks."""
        return self.bounds(level) if self.bounds else None

    def interval(self, family: int = 1) -> Interval | None:
        """The interval, widened by Bonferroni's rule to hold for `family` estimates at once."""
        return self.at(self.level_among(family))

    @property
    def low(self) -> float:
        """The interval's lower end, or NaN where there is no interval."""
        return (self.interval() or (math.nan, math.nan))[0]

    @property
    def high(self) -> float:
        """The interval's upper end, or NaN where there is no interval."""
        return (self.interval() or (math.nan, math.nan))[1]

    def to_dict(self) -> dict[str, float]:
        """As a row for a frame, in the columns that `table`, `plot.band` and `plot.intervals` read.

        Example:
            >>> arms = report.scores_frame().groupby("variant")["score"]
            >>> means = pd.DataFrame({"variant": name, **ab.stats.mean(own).to_dict()} for name, own in arms)
            >>> means.columns.tolist()
            ['variant', 'estimate', 'low', 'high', 'level', 'n']
        """
        return {"estimate": self.value, "low": self.low, "high": self.high, "level": self.level, "n": self.n}

    def __repr__(self) -> str:
        half = (self.high - self.low) / 2
        if not 0 < half < math.inf:
            return f"{self.value:.4g} (no interval), n = {self.n}"
        places = max(2, 1 - math.floor(math.log10(half)))
        value, low, high = (f"{number:.{places}f}" for number in (self.value, self.low, self.high))
        return f"{value} ({100 * self.level:g}% interval {low} to {high}), n = {self.n}"

    def map_interval(self, transform: Callable[[float, float], Interval | None], **changes: Any) -> Self:
        """A copy whose interval's ends pass through `transform` at every level, and with other `changes`."""

        def bounds(level: float) -> Interval | None:
            ends = self.at(level)
            return transform(*ends) if ends else None

        return replace(self, bounds=bounds if self.bounds else None, **changes)

    def times(self, factor: float) -> Self:
        """The same estimate in another unit. The factor must be above zero."""
        return self.map_interval(
            lambda low, high: (factor * low, factor * high),
            value=factor * self.value,
            error=factor * self.error,
        )

    def clipped(self, least: float, most: float) -> Self:
        """The same estimate, with its interval kept within the values that are possible."""
        return self.map_interval(lambda low, high: (max(low, least), min(high, most)))

    def without_interval(self) -> Self:
        return replace(self, bounds=None)


def numbers_of(estimate: Estimate | None, level: float | None) -> tuple[float, float, float, int]:
    """The `estimate`, `low`, `high` and `n` of a frame's row. With no level, the ends are NaN."""
    if estimate is None:
        return math.nan, math.nan, math.nan, 0
    interval = None if level is None else replace(estimate, level=level).interval()
    low, high = interval or (math.nan, math.nan)
    return estimate.value, low, high, estimate.n


def exponential(logs: Estimate) -> Estimate:
    """The estimate whose log is given. An interval too wide to mean anything becomes none."""

    def exponentiate(low: float, high: float) -> Interval | None:
        return (math.exp(low), math.exp(high)) if high - low < LARGEST_LOG else None

    return logs.map_interval(exponentiate, value=math.exp(logs.value))


def verdict(interval: Interval | None, region: Interval) -> Verdict:
    """Supported if the interval lies inside the claimed region, and contradicted if wholly outside it.

    A margin includes its ends. A one-sided region does not: a gap of exactly 0 is not above 0.
    """
    if interval is None:
        return "undecided"
    (low, high), (floor, ceiling) = interval, region
    if math.isinf(ceiling):
        inside, outside = floor < low, high <= floor
    elif math.isinf(floor):
        inside, outside = high < ceiling, ceiling <= low
    else:
        inside, outside = floor <= low and high <= ceiling, high < floor or ceiling < low
    if inside:
        return "supported"
    return "contradicted" if outside else "undecided"
