"""Other numbers that an arm's runs give, beside their score: an average, a cost, the cost to a target."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from archbook.analysis.scores import Score, Scores
from archbook.runs.model import Run, group_by


def average(benchmarks: Sequence[Scores]) -> Scores:
    """Each run's mean over all the benchmarks, so that runs stay the units. It must have every one."""
    runs, scores = [], []
    values = {score.run: score.value for arm in benchmarks for score in arm.scores}
    for parts in _by_run(benchmarks):
        y = np.array([values[run] for run in parts if run in values])
        whole = replace(next((run for run in parts if run.failure), parts[0]), slice=None)
        whole = replace(whole, x=np.arange(len(y), dtype=float), y=y, points={})
        if len(y) < len(benchmarks):
            whole = whole.failed("unfinished", "it lacks a benchmark of the average")
        else:
            scores.append(Score(whole, whole.x, y))
        runs.append(whole)
    return Scores(runs, scores)


def final_cost(benchmarks: Sequence[Scores]) -> Scores:
    """The log of each run's cost at the point where it was scored."""
    ends = {score.run: score.x[-1] for arm in benchmarks for score in arm.scores}
    runs = [next((run for run in parts if run in ends), parts[0]) for parts in _by_run(benchmarks)]
    return _log_costs(runs, lambda run: _cost_at(run, ends[run]) if run in ends else np.nan, "it has no cost")


def cost_to_target(arm: Scores, target: float, higher_is_better: bool) -> Scores:
    """The log of each run's cost when it first has a score as good as the target. It may never do so."""

    def cost(run: Run) -> float:
        crossed = np.flatnonzero(run.y >= target if higher_is_better else run.y <= target)
        return _cost_at(run, run.x[crossed[0]]) if len(crossed) else np.nan

    return _log_costs(arm.runs, cost, "it never reaches the target")


def _by_run(benchmarks: Sequence[Scores]) -> list[list[Run]]:
    every = (run for arm in benchmarks for run in arm.runs)
    return list(group_by(every, lambda run: (*run.labels.values(), run.seed)).values())


def _cost_at(run: Run, x: float) -> float:
    """A cost may be logged at fewer steps than the score, but is never carried beyond them."""
    known = np.isfinite(run.points["cost"])
    return (
        float(np.interp(x, run.x[known], run.points["cost"][known], np.nan, np.nan))
        if known.any()
        else np.nan
    )


def _log_costs(runs: Sequence[Run], cost: Callable[[Run], float], why: str) -> Scores:
    marked, scores = [], []
    for run in runs:
        if not run.failure and (value := cost(run)) > 0:
            scores.append(Score(run, np.array([run.end]), np.log([value])))
        else:
            run = run.failed("unusable", why)
        marked.append(run)
    return Scores(marked, scores)
