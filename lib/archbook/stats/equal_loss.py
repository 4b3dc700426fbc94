"""The size at which a baseline reaches a given loss, with Fieller's interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from archbook.stats.estimate import Estimate, Floats, Interval, satterthwaite, t_quantile
from archbook.stats.regression import Fit, centred_line, polynomial
from archbook.stats.scaling import KNOWN, Arm

LOGS = np.linspace(-math.log(100), math.log(100), 20_001)
"""The logs of the ratios of size that are searched."""


def crossing(excess: Floats, errors: Floats, df: float, n: int, method: str) -> Estimate | None:
    """The ratio at which `excess`, given along `LOGS`, first falls through zero.

    The interval holds every ratio at which a t test cannot tell the excess from zero.
    """
    falls = np.flatnonzero((excess[:-1] > 0) & (excess[1:] <= 0))
    if not len(falls):
        return None
    first = falls[0]

    def root(values: Floats, row: int) -> float:
        return math.exp(np.interp(0, -values[row : row + 2], LOGS[row : row + 2]))

    def bounds(level: float) -> Interval | None:
        half_widths = t_quantile(level, df) * errors
        least, most = excess - half_widths, excess + half_widths
        too_small = np.flatnonzero(least[: first + 1] > 0)
        too_large = first + np.flatnonzero(most[first + 1 :] <= 0)
        if not (len(too_small) and len(too_large)):
            return None
        return root(least, too_small[-1]), root(most, too_large[0])

    return Estimate(root(excess, first), n, method, bounds if df > 0 else None, df)


@dataclass(frozen=True)
class Curve:
    """A baseline's 100 ln L, as a polynomial in log size."""

    fit: Fit
    centre: float = 0
    runs: Arm | None = None
    """None for a published law."""

    @classmethod
    def through(cls, runs: Arm) -> "Curve | None":
        """Fit a quadratic to the runs, or a line if they have two sizes. None if they have one."""
        centre, terms = float(runs.x.mean()), min(3, len(np.unique(runs.size)))
        fit = polynomial(runs.x - centre, runs.y, terms - 1)
        return cls(fit, centre, runs) if fit and terms > 1 else None

    @classmethod
    def of_a_law(cls, scale: float, exponent: float, error: float) -> "Curve":
        """The curve of loss = (scale / size) ** exponent, whose height has this standard `error`."""
        fit = Fit(np.array([0, -100 * exponent]), np.array([np.diag([error**2, 0])]), np.array([KNOWN]), 0)
        return cls(fit, math.log(scale))

    def loss(self, size: Floats) -> Floats:
        return np.exp(polyval(np.log(size) - self.centre, self.fit.coefficients) / 100)

    def sizes_matching(self, variant: Arm) -> list[Estimate | None]:
        """For each model, the baseline's size at the same loss; None where that is beyond its runs.

        A model's noise is the scatter of the variant's gaps about their trend with size.
        """
        line = centred_line(variant.x, variant.y - 100 * np.log(self.loss(variant.size)))
        n = len(variant.size)
        noise = n * line.covariance[0, 0] if line else math.nan
        return [self._matching(x, y, noise, n) for x, y in zip(variant.x, variant.y, strict=True)]

    def _matching(self, x: float, y: float, noise: float, n: int) -> Estimate | None:
        powers = polyvander(x + LOGS - self.centre, len(self.fit.coefficients) - 1)
        excess = powers @ self.fit.coefficients - y
        variances = np.einsum("ij,jk,ik->i", powers, self.fit.covariance, powers)
        parts = np.array([variances[np.abs(excess).argmin()], noise])
        df = satterthwaite(parts, np.array([self.fit.dfs[0], n - 2])) if np.isfinite(parts).all() else 0
        method = "the baseline's curve, inverted at one model's loss, with Fieller's interval"
        ratio = crossing(excess, np.sqrt(variances + noise), df, n, method)
        if ratio is None:
            return None
        size = ratio.times(math.exp(x))
        return size if self.runs is None or self.runs.spans(size.value) else None
