"""Least squares with its covariance. statsmodels would add a second of imports to every page."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyvander

from archbook.stats.estimate import Estimate, Floats, satterthwaite


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    parts: Floats
    """[groups, coefficients, coefficients]: each group's share of the covariance."""
    dfs: Floats
    """[groups]: the degrees of freedom behind each share."""
    n: int

    @property
    def covariance(self) -> Floats:
        return self.parts.sum(axis=0)

    def df(self, index: int) -> float:
        return satterthwaite(self.parts[:, index, index], self.dfs)

    def estimate(self, index: int, method: str, n: int | None = None) -> Estimate:
        """One coefficient, with its t interval."""
        se = np.sqrt(self.covariance[index, index])
        return Estimate.from_t(self.coefficients[index], se, self.df(index), n or self.n, method)


def least_squares(columns: list[np.ndarray], y: Floats, groups: Floats | None = None) -> Fit | None:
    """Regress `y` on the columns, or blocks of them. None if they are collinear.

    With no spare points, the covariance is NaN.
    Each of the `groups` has a variance of its own, from its residuals and the leverage that they have left.
    """
    design = np.column_stack(columns)
    if np.linalg.matrix_rank(design, tol=1e-8) < design.shape[1]:
        return None
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ y
    members = np.ones((1, len(y))) if groups is None else groups == np.unique(groups)[:, None]
    dfs = (members @ (1 - np.einsum("ij,ji->i", design, inverse))).round(9)
    variances = members @ (y - design @ coefficients) ** 2 / np.where(dfs > 0, dfs, np.nan)
    parts = np.array(
        [variance * (inverse * rows) @ inverse.T for variance, rows in zip(variances, members, strict=True)]
    )
    return Fit(coefficients, parts, dfs, len(y))


def polynomial(x: Floats, y: Floats, degree: int) -> Fit | None:
    """Fit a polynomial, whose coefficients are by rising power."""
    return least_squares([polyvander(x, degree)], y)


def centred_line(x: Floats, y: Floats) -> Fit | None:
    """Fit a straight line. Coefficient 0 is its height at the mean of x, and 1 is its slope."""
    return polynomial(x - x.mean(), y, 1)


def through(x: Floats, y: Floats, at: Floats, degree: int) -> Floats:
    """The values `at` other places of a curve that passes through every point, and follows their trend."""
    places, heights = np.unique(x), group_means(y, x)
    trend = np.polynomial.Polynomial.fit(places, heights, min(degree, len(places) - 1))
    return trend(at) + np.interp(at, places, heights - trend(places))


def group_means(values: Floats, labels: np.ndarray) -> Floats:
    """The mean of the values that share each label, in the labels' sorted order."""
    members = np.unique(labels, return_inverse=True)[1]
    return np.bincount(members, values) / np.bincount(members)
