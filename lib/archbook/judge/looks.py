"""Planned looks (`up_to`): verdicts that stay valid while runs arrive, and the runs still to come."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from archbook.common.notes import Message
from archbook.data import DatasetSpec
from archbook.data.model import group_by
from archbook.judge.model import Case, CheckResult, Comparison, without_interval_if
from archbook.stats.estimate import FIRST_LOOK, Estimate


def for_every_look(comparison: Comparison, spec: DatasetSpec) -> Comparison:
    """The comparison with intervals that hold at every look, if its units are runs and `up_to` is given."""
    if not (spec.up_to and comparison.estimate and comparison.runs_per_arm):
        return comparison

    def widened(estimate: Estimate) -> Estimate:
        method = f"{estimate.method}; holds at every look up to {spec.up_to} runs an arm"
        return replace(estimate, up_to=spec.up_to, method=method)

    too_early = None
    if min(comparison.runs_per_arm) < FIRST_LOOK:
        too_early = Message(
            "obstacle.too_early", fewest=FIRST_LOOK, is_spent=is_spent(comparison, spec.up_to)
        )
    return replace(
        comparison,
        estimate=without_interval_if(too_early, widened(comparison.estimate)),
        untuned=widened(comparison.untuned) if comparison.untuned else None,
        obstacle=too_early or comparison.obstacle,
    )


def estimates_by_look(comparison: Comparison, spec: DatasetSpec) -> Iterator[tuple[int, Estimate]]:
    """The number of runs an arm at each look so far, and the estimate then."""
    if spec.up_to and comparison.path and comparison.estimate:
        for count in range(FIRST_LOOK, max(comparison.runs_per_arm) + 1):
            if estimate := comparison.path(count):
                yield count, replace(estimate, level=comparison.estimate.level, up_to=spec.up_to)


def looks(case: Case) -> Iterator[CheckResult]:
    """A check for the audit: has an arm had more runs than were planned?"""
    up_to, counts = case.spec.up_to, case.comparison.runs_per_arm
    if not (up_to and counts):
        return
    if max(counts) > up_to:
        yield CheckResult("failed", "looks.too_many", count=max(counts))
    else:
        yield CheckResult("passed", "looks.planned")


def runs_left(comparisons: Iterable[Comparison], up_to: int) -> dict[str, int]:
    """How many planned runs each arm has still to make, on the task where it has made fewest.

    A run that failed was made all the same.
    """
    left: dict[str, int] = {}
    for comparison in comparisons:
        unit = comparison.quantity.replicate
        for (arm, _), runs in group_by(comparison.basis.runs, lambda run: (run.variant, run.slice)).items():
            pairs = {run.labels[unit] for run in runs if unit in run.labels}
            made = len(pairs) or sum(run.count for run in runs)
            left[arm] = max(left.get(arm, 0), up_to - made)
    return left


def is_spent(comparison: Comparison, up_to: int | None) -> bool:
    """Whether each arm has had all the runs that were planned."""
    return bool(up_to and comparison.runs_per_arm and not any(runs_left([comparison], up_to).values()))
