"""A power law through final points, with an irreducible loss only where the points demand one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from archbook.stats.estimate import LEVEL, Estimate, t_quantile
from archbook.stats.regression import centred_line
from archbook.stats.scaling import Arm

_FEWEST_FOR_FLOOR = 5


@dataclass(frozen=True)
class PowerLaw:
    """loss = floor + coefficient * size ** exponent."""

    coefficient: float
    exponent: Estimate
    floor: float = 0.0


def fit_laws(arms: Sequence[Arm]) -> list[PowerLaw | None]:
    """A law for each arm that has two sizes or more.

    All have one form, so that their exponents can be compared: a floor only if every arm demands one.
    """
    plain = [_without_floor(arm) for arm in arms]
    floored = [_with_floor(arm) if law else None for arm, law in zip(arms, plain, strict=True)]
    return floored if floored.count(None) == plain.count(None) else plain


def _without_floor(arm: Arm) -> PowerLaw | None:
    line = centred_line(arm.x, np.log(arm.loss))
    if line is None:
        return None
    height, slope = line.coefficients
    coefficient = float(np.exp(np.clip(height - slope * arm.x.mean(), -700, 700)))
    return PowerLaw(coefficient, line.estimate(1, "least squares in log-log"))


def _with_floor(arm: Arm) -> PowerLaw | None:
    """Profile the floor over a grid, and keep the best if its 95% profile interval excludes zero."""
    n = len(arm.size)
    if n < _FEWEST_FOR_FLOOR:
        return None
    floors = np.linspace(0, 0.995, 400)[:, None] * arm.loss.min()
    excess = arm.loss - floors
    # These weights make a line through ln(excess) minimise the error in ln(loss), to first order.
    weights = (excess / arm.loss) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    logs = np.log(excess)
    x = arm.x - (weights @ arm.x)[:, None]
    slopes = (weights * x * logs).sum(axis=1) / (weights * x**2).sum(axis=1)
    heights = (weights * (logs - slopes[:, None] * arm.x)).sum(axis=1)
    fitted = floors + np.exp(heights[:, None] + slopes[:, None] * arm.x)
    errors = (np.log(fitted / arm.loss) ** 2).sum(axis=1)
    best = int(errors.argmin())
    if errors[0] - errors[best] <= max(t_quantile(LEVEL, n - 3) ** 2 * errors[best] / (n - 3), 1e-12):
        return None
    return PowerLaw(np.exp(heights[best]), Estimate(slopes[best], n, "profile fit"), floors[best, 0])
