"""Gaps between scaling curves. Gaps are 100 (ln L_variant − ln L_baseline), so about per cent."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from archbook.stats.estimate import LARGEST_LOG, Estimate, Floats, Interval, satterthwaite, t_quantile
from archbook.stats.regression import Fit, centred_line, least_squares, polynomial
from archbook.stats.seeds import mean

SAME_SIZE = 0.01
"""Sizes whose logs differ by less than this count as equal."""
KNOWN = 1e6
"""The degrees of freedom of an error that is stated, and not estimated."""


@dataclass(frozen=True)
class Arm:
    """One variant's final points: [sizes] each. `size` is compute, or a count of parameters."""

    size: Floats
    loss: Floats

    @property
    def x(self) -> Floats:
        return np.log(self.size)

    @property
    def y(self) -> Floats:
        return 100 * np.log(self.loss)

    @property
    def middle(self) -> float:
        """The geometric mean of the sizes."""
        return float(np.exp(self.x.mean()))

    @property
    def reach(self) -> tuple[float, float]:
        """How far the smallest and the largest size lie from the middle, in logs."""
        return float(self.x.min() - self.x.mean()), float(self.x.max() - self.x.mean())

    def spans(self, size: float) -> bool:
        return bool(self.size.min() * (1 - 1e-9) <= size <= self.size.max() * (1 + 1e-9))


@dataclass(frozen=True)
class Gaps:
    """A variant against the baseline, at the middle of the variant's range."""

    gaps: Floats
    """[sizes]: the gap at each of the variant's points."""
    gap: Estimate
    trend: Estimate | None = None
    """The change in the gap as size grows by a factor of e."""
    multiplier: Estimate | None = None
    """The baseline's size over the variant's, at equal loss."""
    reach: tuple[float, float] = (0.0, 0.0)
    """From the middle to the variant's smallest and largest sizes, in the trend's steps."""
    slope: float = 0.0
    """The baseline's, in the same units as the trend."""


def paired(variant: Arm, baseline: Arm) -> Gaps:
    """Regress the gap at each size on centred log size. The arms' points match one to one.

    Where a pair differs in size, the baseline's point is first moved along its own curve, which may bend.
    """
    n, method = len(variant.size), "paired regression on log compute, t interval"
    middle = variant.x.mean()
    is_moved = np.abs(variant.x - baseline.x).max() > SAME_SIZE
    x = baseline.x - middle
    curve = _quadratic(x, baseline.y) if is_moved else polynomial(x, baseline.y, 1)
    gaps = variant.y - baseline.y
    if curve:
        terms = len(curve.coefficients)
        moves = polyvander(variant.x - middle, terms - 1) - polyvander(x, terms - 1)
        gaps = gaps - moves @ curve.coefficients
    line = centred_line(variant.x, gaps)
    if curve is None or line is None:
        return Gaps(gaps, Estimate(float(gaps.mean()), n, "log ratio of the final losses"))

    # The move carries the curve's error into the line. The coefficients are the curve's, the gap, the trend.
    carried = np.vstack([np.eye(terms), -np.linalg.pinv(polyvander(variant.x - middle, 1)) @ moves])
    line_covariance = np.pad(line.covariance, (terms, 0))
    fit = Fit(
        np.concatenate([curve.coefficients, line.coefficients]),
        np.array([carried @ curve.covariance @ carried.T, line_covariance]),
        np.concatenate([curve.dfs, line.dfs]),
        n,
    )
    gap, trend = fit.estimate(terms, method), fit.estimate(terms + 1, method)
    return Gaps(gaps, gap, trend, _multiplier(fit, terms, n), variant.reach, curve.coefficients[1])


def _quadratic(x: Floats, y: Floats) -> Fit | None:
    """Fit a quadratic, or else a line. Three points leave no residual, so their bend is taken as noise."""
    line, quadratic = polynomial(x, y, 1), polynomial(x, y, 2)
    if not (line and quadratic):
        return line
    if len(x) > 3:
        return quadratic
    inverse = np.linalg.inv(polyvander(x, 2))
    variance = np.sum((y - polyval(x, line.coefficients)) ** 2)
    return replace(quadratic, parts=np.array([variance * inverse @ inverse.T]), dfs=line.dfs)


@dataclass(frozen=True)
class SharedCurve:
    """One polynomial in log size for both arms, with an offset for the variant. Each has its own noise."""

    variant: Arm
    baseline: Arm
    degree: int
    centre: float
    """The middle of the variant's log sizes."""
    fit: Fit
    tilted: Fit | None
    """The same fit with one more term, by which the offset changes with size."""

    def baseline_loss(self, size: Floats) -> Floats:
        terms = self.fit.coefficients[: self.degree + 1]
        return np.exp(polyval(np.log(size) - self.centre, terms) / 100)

    def compare(self) -> Gaps:
        """The gap, its trend and the compute multiplier."""
        arm, offset = self.variant, self.degree + 1
        method = f"shared {('constant', 'line', 'quadratic')[self.degree]} in log size with an offset per arm"
        gaps = arm.y - 100 * np.log(self.baseline_loss(arm.size))
        n = len(arm.size)
        return Gaps(
            gaps,
            self.fit.estimate(offset, method, n),
            self.tilted.estimate(-1, f"{method}, and a tilt", n) if self.tilted else None,
            _multiplier(self.fit, offset, n) if self.degree else None,
            arm.reach,
            self.fit.coefficients[1] if self.degree else 0,
        )


def shared_curve(variant: Arm, baseline: Arm) -> SharedCurve | None:
    """Fit one curve to arms whose sizes differ. None where lone points leave nothing to compare.

    It is a quadratic, as a straight line invents a gap where the law bends and the arms cover different
    ranges. Too few sizes get a lower degree.
    """
    centre = float(variant.x.mean())
    x, y = np.append(baseline.x, variant.x) - centre, np.append(baseline.y, variant.y)
    degree = min(2, max(len(np.unique(arm.size)) for arm in (variant, baseline)) - 1)
    is_variant = np.repeat([0.0, 1.0], [len(baseline.size), len(variant.size)])
    columns = [polyvander(x, degree), is_variant]
    fit = least_squares(columns, y, is_variant)
    if not fit or (degree == 0 and np.ptp(x) > 1e-3):
        return None
    tilted = least_squares([*columns, is_variant * x], y, is_variant)
    return SharedCurve(variant, baseline, degree, centre, fit, tilted)


def against_law(variant: Arm, law_loss: Floats, error: float = 0) -> Gaps:
    """The mean log residual from a published law. All sizes share its `error`, so none averages out."""
    gaps = variant.y - 100 * np.log(law_loss)
    method, line = "mean log residual from the published law, t interval", centred_line(variant.x, gaps)
    gap = mean(gaps, method)
    if error and gap.interval():
        parts = np.array([gap.error, error]) ** 2
        df = satterthwaite(parts, np.array([gap.df, KNOWN]))
        gap = Estimate.from_t(gap.value, math.sqrt(parts.sum()), df, gap.n, f"{method}, with the law's error")
    return Gaps(gaps, gap, line.estimate(1, method) if line else None, reach=variant.reach)


def _multiplier(fit: Fit, terms: int, n: int) -> Estimate | None:
    """exp(gap / slope), with Fieller's interval for the ratio. None unless the baseline's loss falls.

    The fit has the `terms` of the baseline's curve, about the variant's middle, and then the gap.
    The slope is that of the chord from there to the point of equal loss.
    """
    gap, tangent = fit.coefficients[[terms, 1]]
    bend = fit.coefficients[2] if terms > 2 else 0
    slope = (tangent - math.sqrt(max(tangent**2 + 4 * bend * gap, 0))) / 2
    if slope > -1e-9 or abs(gap / slope) > LARGEST_LOG:
        return None
    contrasts = np.zeros((2, len(fit.coefficients)))
    contrasts[0, terms] = 1
    contrasts[1, 1:terms] = [1, gap / slope][: terms - 1]
    covariance, df = contrasts @ fit.covariance @ contrasts.T, fit.df(terms)

    def bounds(level: float) -> Interval | None:
        (gap_term, cross_term), (_, slope_term) = t_quantile(level, df) ** 2 * covariance
        a, b, c = slope**2 - slope_term, gap * slope - cross_term, gap**2 - gap_term
        if a <= 0:
            return None
        half = math.sqrt(max(b**2 - a * c, 0))
        low, high = (b - half) / a, (b + half) / a
        return (math.exp(low), math.exp(high)) if max(-low, high) < LARGEST_LOG else None

    method = "exp(gap / baseline slope), Fieller interval"
    return Estimate(math.exp(gap / slope), n, method, bounds if df > 0 else None, df)
