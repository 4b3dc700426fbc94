"""Estimates over items that are read at many layers. Items of one subject count as one unit.

Arrays are [items, layers], but for `subjects`, which is [items].
"""

import math

import numpy as np
from numpy.typing import NDArray

from archbook.stats.estimate import Estimate, Floats

Mask = NDArray[np.bool_]
Codes = NDArray[np.intp]

_MOST_KNOTS, _ITEMS_PER_KNOT = 6, 25


def mean_over_layers(values: Floats, subjects: Codes) -> Estimate:
    means = values.mean(axis=1)
    influence = (means - means.mean()) / len(means)
    return _clustered(means.mean(), influence, subjects, "mean over items and layers")


def group_coefficient(outcome: Floats, group: Mask, logits: Floats, subjects: Codes) -> Estimate | None:
    """How much the outcome differs in the group, among items of the same layer and clean logit.

    The adjustment is a spline in |logit| for each predicted class. A single straight line is not enough:
    both the chance of a flip and the size of ΔP bend with the logit, and what a line leaves of that
    passes for a group effect. None where the adjustment leaves no variation in the group.
    """
    residuals = np.stack([outcome, group.astype(float)], axis=-1)
    spent = 0
    for layer, column in enumerate(logits.T):
        for rows in (np.flatnonzero(column >= 0), np.flatnonzero(column < 0)):
            if len(rows):
                basis = _hinges(np.abs(column[rows]))
                coefficients, _, rank, _ = np.linalg.lstsq(basis, residuals[rows, layer], rcond=None)
                residuals[rows, layer] -= basis @ coefficients
                spent += int(rank)
    y, g = residuals[..., 0], residuals[..., 1]
    spread, spare = np.sum(g**2), outcome.size - spent - 1
    if spread < 1e-6 or spare < 1:
        return None
    coefficient = np.sum(g * y) / spread
    influence = np.sum(g * (y - coefficient * g), axis=1) / spread * math.sqrt(outcome.size / spare)
    method = "regression on the group, adjusted for layer, predicted class and clean logit"
    return _clustered(coefficient, influence, subjects, method)


def _hinges(margin: Floats) -> Floats:
    count = min(_MOST_KNOTS, len(margin) // _ITEMS_PER_KNOT)
    knots = np.quantile(margin, np.arange(1, count + 1) / (count + 1))
    return np.column_stack([np.ones(len(margin)), margin, np.maximum(margin[:, None] - knots, 0)])


def _clustered(value: float, influence: Floats, subjects: Codes, method: str) -> Estimate:
    """A t interval from each item's share of the estimate's error, summed within subjects."""
    totals = np.bincount(np.unique(subjects, return_inverse=True)[1], influence)
    n = len(totals)
    se = math.sqrt(np.sum(totals**2) * n / (n - 1)) if n > 1 else math.nan
    return Estimate.from_t(value, se, n - 1, n, f"{method}; t interval, clustered by subject")
