"""Minimising the summed Huber loss of ln L = ln(E + Σ exp(a − α x)), with one term for each row of x.

A fit is θ = (E, each a, each α). Callers centre x and ln L, which keeps the problem well conditioned.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize

from archbook.stats.estimate import Floats

DELTA = 1e-3
EXPONENTS = (1e-3, 4.0)
"""The bounds of a term's exponent."""
_START_EXPONENTS = (0.05, 0.15, 0.3, 0.5, 0.9, 1.8)
_START_FLOORS = (0.1, 0.7)
_POLISHED = 3
_STEPS, _COOLING = 24, 0.6


def log_loss(theta: Floats, x: Floats) -> Floats:
    """theta is [..., 1 + 2 terms] and x is [..., terms, points]; the result is [..., points]."""
    return np.log(theta[..., :1] + terms_at(theta, x).sum(-2))


def with_slopes(theta: Floats, x: Floats) -> tuple[Floats, Floats]:
    """ln L, and its derivatives in theta, [..., 1 + 2 terms, points]."""
    terms = terms_at(theta, x)
    loss = theta[..., :1, None] + terms.sum(-2, keepdims=True)
    shares = terms / loss
    return np.log(loss[..., 0, :]), np.concatenate([1 / loss, shares, -x * shares], axis=-2)


def huber(residuals: Floats, delta: float = DELTA) -> Floats:
    size = np.abs(residuals)
    inner = np.minimum(size, delta)
    return inner * (size - inner / 2)


def best_fit(x: Floats, y: Floats) -> Floats:
    """The θ with the least loss. A grid of starts descends at once, and SciPy polishes the best few."""
    terms = len(x)
    rows = []
    for share, exponents in product(_START_FLOORS, product(_START_EXPONENTS, repeat=terms)):
        floor = share * np.exp(y.min())
        rows.append([floor, *np.full(terms, np.log((1 - floor) / terms)), *exponents])
    starts = np.array(rows)
    # Half are first fitted by least squares, and half resist outliers from the start.
    ends = np.vstack([descend(starts[::2], x, y, 1.0), descend(starts[1::2], x, y, 0.01)])
    ends = ends[np.argsort(huber(log_loss(ends, x) - y).sum(-1))]
    distinct = np.unique(np.round(ends[:, -terms:], 1), axis=0, return_index=True)[1]
    polished = [_polish(theta, x, y) for theta in ends[np.sort(distinct)[:_POLISHED]]]
    return min(polished, key=lambda theta: huber(log_loss(theta, x) - y).sum())


def descend(theta: Floats, x: Floats, y: Floats, delta: float, weights: Floats | float = 1) -> Floats:
    """Many fits side by side, [fits, 1 + 2 terms], each with its own weights on the points.

    These are damped Gauss-Newton steps on reweighted squares. The loss's corner is rounded off to `delta`
    at first, and then sharpened, since steps from a sharp corner are tiny.
    """
    low, high = _bounds(len(x)).T
    damping, eye = np.full((len(theta), 1, 1), 1e-6), np.eye(len(low))
    for _ in range(_STEPS):
        delta = max(DELTA, delta * _COOLING)
        fitted, slopes = with_slopes(theta, x)
        residuals = fitted - y
        pulls = slopes * (weights * delta / np.maximum(np.abs(residuals), delta))[:, None]
        gradient = (pulls @ residuals[..., None])[..., 0]
        free = ~((theta <= low) & (gradient > 0) | (theta >= high) & (gradient < 0))
        curvature = pulls @ slopes.swapaxes(1, 2) * free[:, None] * free[..., None]
        curvature += eye * (damping * curvature.trace(axis1=1, axis2=2)[:, None, None] + 1e-30)
        moved = np.clip(theta - np.linalg.solve(curvature, (gradient * free)[..., None])[..., 0], low, high)
        gain = (weights * (huber(residuals, delta) - huber(log_loss(moved, x) - y, delta))).sum(-1)
        theta = np.where(gain[:, None] > 0, moved, theta)
        damping = np.clip(damping * np.where(gain > 0, 0.2, 20)[:, None, None], 1e-10, 1)
    return theta


def _polish(theta: Floats, x: Floats, y: Floats) -> Floats:
    """Refine one fit with SciPy, and keep the result only if it is no worse."""

    def cost(theta: Floats) -> tuple[float, Floats]:
        fitted, slopes = with_slopes(theta, x)
        # In units of δ, or the optimiser takes the loss for flat and stops early.
        return huber(fitted - y).sum() / DELTA, slopes @ np.clip((fitted - y) / DELTA, -1, 1)

    options = {"ftol": 1e-14, "maxiter": 300}
    result = minimize(cost, theta, jac=True, method="SLSQP", bounds=_bounds(len(x)), options=options)
    return result.x if result.fun <= cost(theta)[0] else theta


def terms_at(theta: Floats, x: Floats) -> Floats:
    """Each term of the loss: [..., terms, points]."""
    count = x.shape[-2]
    return np.exp(theta[..., 1 : 1 + count, None] - theta[..., 1 + count :, None] * x)


def _bounds(terms: int) -> Floats:
    """The lowest and the highest value of each coefficient: [1 + 2 terms, 2]."""
    return np.array([(0.0, 10.0), *[(-30.0, 10.0)] * terms, *[EXPONENTS] * terms])
