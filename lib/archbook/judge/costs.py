"""Views of an arm in which each run's score is the log of its cost, so that a gap is the log of a ratio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Run
from archbook.judge.scores import Score, Scores, parts_of_runs, side_by_side


def final_costs(benchmarks: Sequence[Scores], separate: bool) -> Scores:
    """Each run's cost at the point where it was scored. Unless `separate`, its benchmarks share one cost."""
    together = side_by_side(benchmarks)
    ends, runs = {score.run: score.x[-1] for score in together.scores}, together.runs
    if not separate:
        runs = [next((run for run in parts if run in ends), parts[0]) for parts in parts_of_runs(benchmarks)]
    return _log_costs({run: ends.get(run, np.nan) for run in runs}, Message("why.no_cost"))


def costs_to_target(benchmarks: Sequence[Scores], target: float, sign: int) -> Scores:
    """Each run's cost when it first scores as well as the target. A run that never does counts as failed."""
    crossings = {run: next(iter(run.x[sign * run.y >= sign * target]), np.nan) for run in benchmarks[0].runs}
    return _log_costs(crossings, Message("why.never_crosses"))


def _log_costs(stops: dict[Run, float], why_unusable: Message) -> Scores:
    """Each run's cost at its stop. It is interpolated, as it may be logged less often than the score."""
    marked, scores = [], []
    for run, stop in stops.items():
        cost = np.nan
        if not run.failure and (known := np.isfinite(run.points["cost"])).any():
            cost = np.interp(stop, run.x[known], run.points["cost"][known], np.nan, np.nan)
        if cost > 0:
            # A summary's deviation is of the scores, and says nothing of the costs.
            scored = replace(run, summary=None) if run.summary else run
            scores.append(Score(scored, np.array([run.end]), np.log([cost])))
            marked.append(run)
        else:
            marked.append(run.failed("unusable", why_unusable))
    return Scores(marked, scores)
