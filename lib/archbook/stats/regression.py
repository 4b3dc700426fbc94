"""Least squares with its covariance. statsmodels would add a second of imports to every page."""

from dataclasses import dataclass

import numpy as np

from archbook.stats.estimate import Estimate, Floats


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    covariance: Floats
    df: int
    n: int

    def estimate(self, index: int, method: str) -> Estimate:
        se = np.sqrt(self.covariance[index, index])
        return Estimate.from_t(self.coefficients[index], se, self.df, self.n, method)


def least_squares(columns: list[Floats], y: Floats) -> Fit | None:
    """None where the columns cannot be told apart. With no spare points the covariance is NaN."""
    design = np.column_stack(columns)
    if np.linalg.matrix_rank(design, tol=1e-8) < len(columns):
        return None
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ y
    df = len(y) - len(columns)
    variance = np.sum((y - design @ coefficients) ** 2) / df if df else np.nan
    return Fit(coefficients, variance * inverse @ inverse.T, df, len(y))


def centred_line(x: Floats, y: Floats) -> Fit | None:
    """Coefficient 0 is the height at the mean of x, and 1 the slope."""
    return least_squares([np.ones(len(x)), x - x.mean()], y)
