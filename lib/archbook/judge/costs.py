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
    ends = {score.run: score.x[-1] for score in together.scores}
    runs = together.runs
    if not separate:
        runs = [next((run for run in parts if run in ends), parts[0]) for parts in parts_of_runs(benchmarks)]
    return _log_costs({run: ends.get(run) for run in runs}, Message("why.no_cost"))


def costs_to_target(benchmarks: Sequence[Scores], target: float, sign: int) -> Scores:
    """Each run's cost when it first scores as well as the target. A run that never does counts as failed."""
    crossings = {}
    for run in benchmarks[0].runs:
        steps_at_target = run.x[sign * run.y >= sign * target]
        crossings[run] = steps_at_target[0] if len(steps_at_target) else None
    return _log_costs(crossings, Message("why.never_crosses"))


def _log_costs(stops: dict[Run, float | None], why_unusable: Message) -> Scores:
    """Score each run by the log of its cost at its stop. One that lacks either is marked as failed."""
    marked, scores = [], []
    for run, stop in stops.items():
        cost = np.nan if run.failure or stop is None else _cost_at(run, stop)
        if cost > 0:
            # A summary's deviation is of the scores, and says nothing of the costs.
            scored = replace(run, summary=None) if run.summary else run
            scores.append(Score(scored, np.array([run.end]), np.log([cost])))
            marked.append(run)
        else:
            marked.append(run.failed("unusable", why_unusable))
    return Scores(marked, scores)


def _cost_at(run: Run, x: float) -> float:
    """A cost may be logged at fewer steps than the score. It is interpolated, and NaN beyond them."""
    costs = run.points["cost"]
    known = np.isfinite(costs)
    if not known.any():
        return np.nan
    return float(np.interp(x, run.x[known], costs[known], np.nan, np.nan))
