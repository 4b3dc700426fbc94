"""The lowest loss at one budget: a parabola in log size, and sums of such minima."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from archbook.stats.estimate import Estimate, Floats, Mask, exponential, satterthwaite
from archbook.stats.regression import Fit, polynomial
from archbook.stats.surface_grid import size_ranks

METHOD = "minima of parabolas in log size, t interval"
REACH = 6
"""Sizes up to so many times larger or smaller than the best are near it."""
FEWEST = 4
"""The fewest sizes for an interval: one more than a parabola has coefficients."""


@dataclass(frozen=True, eq=False)
class Valley:
    """One arm's sizes at one budget, and their losses: [sizes] each."""

    size: Floats
    loss: Floats

    @cached_property
    def near(self) -> Mask:
        """Which sizes are near enough to the best to be fitted."""
        if not len(self.size):
            return np.zeros(0, bool)
        centre = self.size[self.loss.argmin()]
        for _ in range(2):  # the lowest run is partly luck, so look again from the parabola's bottom
            apart = np.abs(np.log(self.size / centre))
            near = apart <= max(math.log(REACH), np.sort(apart)[: FEWEST + 1][-1])
            centre = _bottom(self.size[near], self.loss[near]) or centre
        return near

    @cached_property
    def best_size(self) -> float:
        """The size at the parabola's bottom, kept within the sizes that were run."""
        return _bottom(self.size[self.near], self.loss[self.near]) or math.nan

    @cached_property
    def fit(self) -> Fit | None:
        """The parabola, in the log of size over the best size."""
        return self._polynomial(2) if self.best_size > 0 else None

    @property
    def is_at_an_edge(self) -> bool:
        """Whether the parabola's bottom or the lowest run lacks a clearly other size on one side."""
        if not self.fit:
            return False
        ranks = size_ranks(np.append(self.size, self.best_size))
        return bool({ranks[-1], ranks[self.loss.argmin()]} & {0, ranks.max()})

    def curve(self, size: Floats) -> np.ndarray:
        assert self.fit
        return np.polyval(self.fit.coefficients[::-1], np.log(size / self.best_size))

    def at_best(self, values: Floats) -> float:
        """Read another quantity of each size at the best size, through a parabola of its own."""
        return float(self._weights_at_best(2) @ values[self.near])

    @property
    def least(self) -> float:
        """The loss at the parabola's bottom."""
        return max(self.fit.coefficients[0], self.loss.min() / 2) if self.fit else math.nan

    @property
    def lowest(self) -> float:
        """The same as 100 ln L, so that a difference is about per cent. The errors below are too."""
        return 100 * math.log(self.least)

    @property
    def df(self) -> int:
        return int(self.near.sum()) - 3

    @property
    def scatter(self) -> float:
        """The standard deviation of the runs about the parabola, in per cent."""
        residuals = self.loss[self.near] - self.curve(self.size[self.near])
        return 100 * math.sqrt((residuals**2).sum() / max(1, self.df)) / self.loss.min()

    @cached_property
    def variance(self) -> float:
        """The variance of `lowest`: noise, and a quartic's disagreement where noise does not explain that.

        Many runs in a flat-bottomed valley pin down a parabola that is too deep. The 2 is from simulation.
        """
        parabola, quartic = self.fit, self._polynomial(4)
        assert parabola
        variance = parabola.covariance[0, 0]
        if quartic and quartic.dfs[0] > 0:
            share = (self._weights_at_best(2) ** 2).sum() / (self._weights_at_best(4) ** 2).sum()
            by_chance = quartic.covariance[0, 0] * (1 - share)
            variance += max(0, (quartic.coefficients[0] - parabola.coefficients[0]) ** 2 - by_chance) / 2
        return variance * (100 / parabola.coefficients[0]) ** 2

    @property
    def size_variance(self) -> float:
        """The variance of ln `best_size`: noise, and a cubic's disagreement, as a valley may be lopsided."""
        parabola, cubic = self.fit, self._polynomial(3)
        if not (parabola and cubic and parabola.coefficients[2] > 0):
            return math.nan
        noise = np.fmax(parabola.covariance[1, 1], cubic.covariance[1, 1])
        return float((noise + cubic.coefficients[1] ** 2) / (2 * parabola.coefficients[2]) ** 2)

    @property
    def _x(self) -> Floats:
        return np.log(self.size[self.near] / self.best_size)

    def _polynomial(self, degree: int) -> Fit | None:
        return polynomial(self._x, self.loss[self.near], degree)

    def _weights_at_best(self, degree: int) -> Floats:
        """Each near size's weight in the height of a polynomial at the best size."""
        return np.linalg.pinv(np.vander(self._x, degree + 1))[-1]


_Valley = TypeVar("_Valley", bound=Valley)


def blend(weights: Mapping[_Valley, float]) -> Estimate:
    """A weighted sum of the minima of valleys that share no run."""
    return _summed(weights, [(valley.lowest, valley.variance) for valley in weights])


def best_size(weights: Mapping[_Valley, float]) -> Estimate:
    """A weighted mean, in logs, of the valleys' best sizes."""
    return exponential(
        _summed(weights, [(math.log(valley.best_size), valley.size_variance) for valley in weights])
    )


def _summed(weights: Mapping[_Valley, float], terms: list[tuple[float, float]]) -> Estimate:
    """A weighted sum of terms, each of which is a value and its variance."""
    shares = np.array(list(weights.values()))
    values, variances = np.transpose(terms)
    parts = shares**2 * variances
    dfs = np.array([valley.df for valley in weights])
    df = satterthwaite(parts, dfs) if dfs.all() else 0
    sizes = sum(int(valley.near.sum()) for valley in weights)
    return Estimate.from_t(shares @ values, math.sqrt(parts.sum()), df, sizes, METHOD)


def interpolating(x: Floats, at: float) -> Floats | None:
    """Each point's weight in the parabola through three around `at`, or the line through two. None beyond."""
    if len(x) < 2 or not x.min() <= at <= x.max():
        return None
    apart = np.abs(x - at)
    apart[[np.where(x <= at, x, -np.inf).argmax(), np.where(x >= at, x, np.inf).argmin()]] = -1
    used, weights = np.argsort(apart, kind="stable")[:3], np.zeros(len(x))
    weights[used] = np.linalg.pinv(np.vander(x[used] - at))[-1]
    return weights


def _bottom(size: Floats, loss: Floats) -> float | None:
    """Where a parabola in log size is lowest, within these sizes. None if they are too few for one."""
    if len(size) < 3:
        return None
    x = np.log(size / size[0])
    parabola = polynomial(x, loss, 2)
    if not parabola:
        return None
    _, slope, bend = parabola.coefficients
    if bend > 0:
        return size[0] * math.exp(np.clip(-slope / bend / 2, x.min(), x.max()))
    return size[np.argmin(slope * x + bend * x**2)]
