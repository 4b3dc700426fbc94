"""Fewer points for the picture. Estimates always use every point."""

from itertools import pairwise

import numpy as np

from archbook.stats.estimate import Floats

_POINTS_PER_FIGURE, _FEWEST, _MOST = 9000, 24, 400


def points_per_curve(curves: int) -> int:
    return int(np.clip(_POINTS_PER_FIGURE // max(curves, 1), _FEWEST, _MOST))


def thin(x: Floats, y: Floats, most: int, *, log: bool = False) -> np.ndarray:
    """Which points to draw: both ends, and the highest and lowest in each stretch of x, so spikes survive."""
    if len(x) <= most:
        return np.arange(len(x))
    edges = (np.geomspace if log else np.linspace)(x[0], x[-1], most // 2)
    bounds = np.unique(np.r_[0, np.searchsorted(x, edges[1:-1]), len(x)])
    kept = {0, len(x) - 1}
    for start, end in pairwise(bounds):
        kept |= {start + int(y[start:end].argmin()), start + int(y[start:end].argmax())}
    return np.array(sorted(kept))
