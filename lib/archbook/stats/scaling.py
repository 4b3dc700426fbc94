"""Gaps between scaling curves. Gaps are 100 (ln L_variant − ln L_baseline), so about per cent."""

import math
from dataclasses import dataclass

import numpy as np

from archbook.stats.estimate import Estimate, Floats, Interval, satterthwaite, t_quantile
from archbook.stats.regression import Fit, centred_line, least_squares
from archbook.stats.seeds import mean

_LARGEST_LOG = 50.0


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
        return float(np.exp(self.x.mean()))

    @property
    def reach(self) -> tuple[float, float]:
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
    """Regress the gap at each size on centred log size. The arms' points match one to one."""
    n, method = len(variant.size), "paired regression on log compute, t interval"
    law = centred_line(baseline.x, baseline.y)
    shift = variant.x - baseline.x
    gaps = variant.y - baseline.y - (law.coefficients[1] * shift if law else 0)
    line = centred_line(variant.x, gaps)
    if law is None or line is None:
        return Gaps(gaps, Estimate(float(gaps.mean()), n, "log ratio of the final losses"))

    gap, slope = line.coefficients[0], law.coefficients[1]
    gap_variance, slope_variance = line.covariance[0, 0], law.covariance[1, 1]
    # Moving the baseline along its fitted slope carries that slope's error into the gap.
    carried = shift.mean() ** 2 * slope_variance
    total = gap_variance + carried
    df = satterthwaite(np.array([gap_variance, carried]), np.repeat(line.dfs, 2))
    between = -shift.mean() * slope_variance
    covariance = np.array([[total, between], [between, slope_variance]])
    return Gaps(
        gaps,
        Estimate.from_t(gap, math.sqrt(total), df, n, method),
        line.estimate(1, method),
        _multiplier(gap, slope, covariance, df, n),
        variant.reach,
        slope,
    )


@dataclass(frozen=True)
class SharedCurve:
    """One polynomial in log size for both arms, with an offset for the variant. Each has its own noise."""

    variant: Arm
    baseline: Arm
    degree: int
    centre: float
    fit: Fit

    def baseline_loss(self, size: Floats) -> Floats:
        terms = self.fit.coefficients[: self.degree + 1]
        return np.exp(np.polynomial.polynomial.polyval(np.log(size) - self.centre, terms) / 100)

    def compare(self) -> Gaps:
        arm, offset = self.variant, self.degree + 1
        method = f"shared {('constant', 'line', 'quadratic')[self.degree]} in log size with an offset per arm"
        gaps = arm.y - 100 * np.log(self.baseline_loss(arm.size))
        middle, n = arm.x.mean() - self.centre, len(arm.size)

        columns, x, y = _design(arm, self.baseline, self.degree, self.centre)
        tilted = least_squares([*columns, columns[offset] * (x - middle)], y, columns[offset])
        contrasts = np.zeros((2, len(columns)))
        contrasts[0, offset] = 1
        contrasts[1, 1:offset] = [1, 2 * middle][: self.degree]
        gap, slope = contrasts @ self.fit.coefficients
        return Gaps(
            gaps,
            self.fit.estimate(offset, method, n),
            tilted.estimate(-1, f"{method}, and a tilt", n) if tilted else None,
            _multiplier(gap, slope, contrasts @ self.fit.covariance @ contrasts.T, self.fit.df(offset), n),
            arm.reach,
            slope,
        )


def shared_curve(variant: Arm, baseline: Arm) -> SharedCurve | None:
    """A quadratic, as a straight line invents a gap where the law bends and arms cover different ranges.

    Too few sizes get a lower degree. None where single points at different sizes leave nothing to compare.
    """
    sizes = np.concatenate([variant.x, baseline.x])
    centre = float(sizes.mean())
    degree = min(2, max(len(np.unique(arm.size)) for arm in (variant, baseline)) - 1)
    if degree == 0 and np.ptp(sizes) > 1e-3:
        return None
    columns, _, y = _design(variant, baseline, degree, centre)
    fit = least_squares(columns, y, columns[-1])
    return SharedCurve(variant, baseline, degree, centre, fit) if fit else None


def against_law(variant: Arm, law_loss: Floats) -> Gaps:
    """The mean log residual from a published law, whose own error is unknown and taken as none."""
    gaps = variant.y - 100 * np.log(law_loss)
    method, line = "mean log residual from the published law, t interval", centred_line(variant.x, gaps)
    return Gaps(gaps, mean(gaps, method), line.estimate(1, method) if line else None, reach=variant.reach)


def _design(variant: Arm, baseline: Arm, degree: int, centre: float) -> tuple[list[Floats], Floats, Floats]:
    x = np.concatenate([baseline.x, variant.x]) - centre
    offset = np.repeat([0.0, 1.0], [len(baseline.size), len(variant.size)])
    return [*(x**power for power in range(degree + 1)), offset], x, np.concatenate([baseline.y, variant.y])


def _multiplier(gap: float, slope: float, covariance: Floats, df: float, n: int) -> Estimate | None:
    """exp(gap / slope), with Fieller's interval for the ratio. None unless the baseline's loss falls."""
    if slope > -1e-9 or abs(gap / slope) > _LARGEST_LOG:
        return None

    def bounds(level: float) -> Interval | None:
        (gap_term, cross_term), (_, slope_term) = t_quantile(level, df) ** 2 * covariance
        a, b, c = slope**2 - slope_term, gap * slope - cross_term, gap**2 - gap_term
        if a <= 0:
            return None
        half = math.sqrt(max(b**2 - a * c, 0))
        low, high = (b - half) / a, (b + half) / a
        return (math.exp(low), math.exp(high)) if max(-low, high) < _LARGEST_LOG else None

    method = "exp(gap / baseline slope), Fieller interval"
    return Estimate(math.exp(gap / slope), n, method, bounds if df > 0 else None, df)
