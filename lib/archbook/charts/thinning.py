"""Fewer points for the picture. Estimates always use every point."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from archbook.runs.model import Run
from archbook.stats.estimate import Floats

_POINTS_PER_FIGURE, _FEWEST, _MOST = 9000, 24, 400
_MOST_SAVED = 200_000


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


def saved_points(runs: Sequence[Run], x: str, y: str) -> tuple[pd.DataFrame, str]:
    """The points that a reader can save, and the caption's sentence on what was thinned, if anything."""
    total, longest = sum(len(run.x) for run in runs), max(len(run.x) for run in runs)
    most = longest if total <= _MOST_SAVED else max(_FEWEST, _MOST_SAVED // len(runs))
    kept = [thin(run.x, run.y, most) for run in runs]
    names = pd.DataFrame(
        [(run.variant, run.slice, run.size, run.seed, run.failure) for run in runs],
        columns=["variant", "slice", "size", "seed", "failure"],
    ).dropna(axis=1, how="all")
    frame = names.loc[names.index.repeat([len(rows) for rows in kept])].reset_index(drop=True)
    frame[x] = np.concatenate([run.x[rows] for run, rows in zip(runs, kept, strict=True)])
    frame[y] = np.concatenate([run.y[rows] for run, rows in zip(runs, kept, strict=True)])
    if len(frame) < total:
        return frame, "The lines and the CSV are thinned; the estimates use every point."
    return frame, "Lines are thinned for drawing." if longest > points_per_curve(len(runs)) else ""
