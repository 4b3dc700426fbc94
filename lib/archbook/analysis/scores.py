"""One number a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from archbook.runs.model import Run, group_by
from archbook.stats.estimate import Floats

Stop = Callable[[Run], float]
"""The x at which to read a run."""


@dataclass(frozen=True)
class Score:
    """A run's result, and the points that it is the mean of."""

    run: Run
    x: Floats
    y: Floats

    @property
    def value(self) -> float:
        return float(self.y.mean())

    def at(self, column: str) -> float:
        """Another of the run's columns, such as its compute, where it has this result."""
        return self.run.at(column, float(self.x.mean()))


@dataclass(frozen=True)
class Scores:
    """One arm of a comparison."""

    runs: Sequence[Run]
    """Those that failed too, each with the reason."""
    scores: Sequence[Score]
    span: tuple[float, float] = (np.nan, np.nan)
    """The stretch of x that they come from."""

    @property
    def values(self) -> Floats:
        return np.array([score.value for score in self.scores])

    @property
    def failed(self) -> int:
        return len(self.runs) - len(self.scores)

    def by_size(self) -> dict[str, list[Score]]:
        return group_by(self.scores, lambda score: score.run.size or "")


def reduce(runs: Sequence[Run], stop: Stop, share: float, origin: float, *, asked: bool = False) -> Scores:
    """Each run's mean over the last `share` of the way from `origin` to its stop; with none, its value there.

    Where the user `asked` for that stop, a run that reaches it counts, though it never finished.
    """
    marked, scores = [], []
    for run in runs:
        if asked and run.failure == "unfinished" and len(run.x) and run.x[-1] >= stop(run):
            run = replace(run, failure=None, why="")
        if not run.failure:
            if score := _window(run, stop(run), share, origin):
                scores.append(score)
            else:
                run = run.failed("unfinished", "it has no result where the runs are compared")
        marked.append(run)
    stops = [stop(score.run) for score in scores] or [np.nan]
    return Scores(marked, scores, (_window_start(origin, min(stops), share), max(stops)))


def _window_start(origin: float, stop: float, share: float) -> float:
    """With a hair to spare for a step that falls on the edge."""
    return stop - (share + 1e-9) * (stop - origin)


def _window(run: Run, stop: float, share: float, origin: float) -> Score | None:
    if not np.isfinite(stop):
        return None
    start = _window_start(origin, stop, share)
    inside = slice(np.searchsorted(run.x, start), np.searchsorted(run.x, stop, "right"))
    if len(run.x[inside]):
        return Score(run, run.x[inside], run.y[inside])
    if run.x[0] < stop < run.x[-1]:
        return Score(run, np.array([stop]), np.array([np.interp(stop, run.x, run.y)]))
    return None


def mean_curve(runs: Sequence[Run]) -> tuple[Floats, Floats]:
    """At every step that any run logs, the mean of the runs that span it, each interpolated."""
    steps = np.unique(np.concatenate([run.x for run in runs]))
    total, count = np.zeros((2, len(steps)))
    for run in runs:
        spanned = (run.x[0] <= steps) & (steps <= run.x[-1])
        total[spanned] += np.interp(steps[spanned], run.x, run.y)
        count += spanned
    return steps, total / count
