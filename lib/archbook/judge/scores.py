"""One score for each run: the types that hold them, their scale, and their average over benchmarks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Metric, Run, group_by, without_failed
from archbook.stats.estimate import Codes, Floats
from archbook.stats.rounding import rounding_unit
from archbook.stats.seeds import with_moments

_MOST_LOGGED = 20


@dataclass(frozen=True, eq=False)
class Score:
    """A run's result, and the points that it is the mean of. A finished model's points are its problems."""

    run: Run
    x: Floats
    y: Floats
    clusters: Codes | None = None
    """Each point's cluster, where the points are the units and some are not independent."""

    @cached_property
    def value(self) -> float:
        return float(self.y.mean())

    def at(self, column: str) -> float:
        """Another of the run's columns, such as its compute, at the place of this result."""
        return self.run.at(column, float(self.x.mean()))


@dataclass(frozen=True, eq=False)
class Scores:
    """One arm of a comparison."""

    runs: Sequence[Run] = ()
    """All its runs, including those that failed."""
    scores: Sequence[Score] = ()
    """One for each run that did not fail."""
    span: tuple[float, float] = (np.nan, np.nan)
    """The stretch of x that the scores come from."""

    @cached_property
    def values(self) -> Floats:
        """One number for each run. A row that summarises several runs gives stand-ins for them all."""
        values: list[float] = []
        for score in self.scores:
            if score.run.summary:
                values.extend(with_moments(score.value, *score.run.summary))
            else:
                values.append(score.value)
        return np.array(values)

    @property
    def variant(self) -> str:
        """The arm's name."""
        return self.runs[0].variant

    @property
    def failed(self) -> int:
        """How many runs have no score."""
        return len(self.runs) - len(self.scores)

    @cached_property
    def logged(self) -> Floats:
        """Some values exactly as they were logged, which show their rounding and their scale."""
        parts = [np.empty(0)]
        for score in self.scores:
            run = score.run
            is_interpolated = len(run.x) and not (len(score.x) and score.x[0] in run.x)
            parts.append(run.y[-1:] if is_interpolated else score.y[-_MOST_LOGGED:])
        return np.concatenate(parts)

    def by_size(self) -> dict[str, list[Score]]:
        return group_by(self.scores, lambda score: score.run.size or "")

    @cached_property
    def tasks(self) -> dict[str | None, "Scores"]:
        """The scores on each task, without the failed runs."""
        tasks = group_by(self.scores, lambda score: score.run.slice)
        return {task: Scores([score.run for score in scores], scores) for task, scores in tasks.items()}


def grain(*arms: Scores, relative: bool = False) -> float:
    """What a unit of rounding is worth in a gap; if `relative`, in a gap of per cent."""
    values = np.concatenate([arm.logged for arm in arms])
    if not len(values):
        return 0
    unit = rounding_unit(values)
    return 100 * unit / max(np.abs(values).mean(), 1e-300) if relative else unit


def ceiling(metric: Metric, *arms: Scores) -> float:
    """The top of the scores' scale, or infinity. Scores from 0 to 1 that have no unit are taken as shares."""
    if metric.unit == "percent":
        return 100
    values = np.concatenate([arm.logged for arm in arms])
    is_share = not metric.unit and ((values >= 0) & (values <= 1)).all()
    return 1 if is_share else math.inf


def at_last(runs: Sequence[Run]) -> Scores:
    """Score each run by its last point."""
    return Scores(runs, [Score(run, run.x[-1:], run.y[-1:]) for run in without_failed(runs)])


def average(benchmarks: Sequence[Scores]) -> Scores:
    """Each run's mean over all the benchmarks, so that runs stay the units. One that lacks any has failed."""
    runs, scores = [], []
    values = {score.run: score.value for arm in benchmarks for score in arm.scores}
    for parts in parts_of_runs(benchmarks):
        y = np.array([values[run] for run in parts if run in values])
        first = next((run for run in parts if run.failure), parts[0])  # so that it keeps any failure
        whole = replace(first, slice=None, x=np.arange(len(y), dtype=float), y=y, points={})
        if summaries := [run.summary for run in parts if run.summary]:
            # The benchmarks' noises may move together, and then their deviations add.
            deviations, counts = zip(*summaries, strict=True)
            whole = replace(whole, summary=(fmean(deviations), min(counts)))
        if len(y) < len(benchmarks):
            whole = whole.failed("unfinished", Message("why.lacks_benchmark"))
        else:
            scores.append(Score(whole, whole.x, y))
        runs.append(whole)
    return Scores(runs, scores)


def side_by_side(benchmarks: Sequence[Scores]) -> Scores:
    """All the benchmarks' runs and scores in one arm, where each benchmark has runs of its own."""
    return Scores(
        [run for arm in benchmarks for run in arm.runs], [score for arm in benchmarks for score in arm.scores]
    )


def parts_of_runs(benchmarks: Sequence[Scores]) -> list[list[Run]]:
    """For each training run, the `Run` that it has on each benchmark."""
    return list(
        group_by(side_by_side(benchmarks).runs, lambda run: (*run.labels.values(), run.seed)).values()
    )
