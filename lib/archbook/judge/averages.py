"""Checks on an aggregate over tasks: whether one task outweighs the rest, and whether any is left out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median

import numpy as np

from archbook.judge.model import SIDES, Case, Comparison, Concern, Side, other_side
from archbook.judge.scores import Scores
from archbook.judge.seeds import Seeds, Slices
from archbook.stats.estimate import Estimate, Floats

_SWAMPS = 10
"""A task whose scores are so many times the usual task's outweighs that many others in a mean."""


def _mean_gap(variant: Sequence[Floats], baseline: Sequence[Floats]) -> float:
    return fmean(new.mean() - old.mean() for new, old in zip(variant, baseline, strict=True))


@dataclass(frozen=True)
class Aggregate:
    """One way to sum up a variant's gaps over the tasks."""

    study: Seeds
    variant: str
    estimate: Callable[[Scores, Scores], Estimate | None]
    """From the two arms to the estimate."""
    value: Callable[..., float] = field(default=_mean_gap)
    """From the two arms' arrays of scores on each task to the value alone."""

    def with_checks(self, comparison: Comparison) -> Comparison:
        """The comparison with this module's checks. In a suite, failed runs are also tried at their worst."""

        def at_worst(side: Side) -> float:
            shift = self._shift_at_worst(self.study.shared(self.variant), side)
            return comparison.estimate.value + shift if comparison.estimate else np.nan

        checks = [*comparison.checks, self._tasks_left_out]
        if not comparison.quantity.no_effect:  # a chance of winning ranks runs within a task, on any scale
            checks.append(self._unequal_scales)
        return replace(comparison, checks=checks, at_worst=at_worst if self.study.is_suite else None)

    def _unequal_scales(self, case: Case) -> Iterator[Concern]:
        """Would the verdict stand without the tasks whose scores dwarf the others'? Shares have one scale."""
        study = self.study
        scales = {}
        for task in study.averaged(self.variant):
            values = np.concatenate([arm.values for arm in study.bases[self.variant, task].arms])
            scales[task] = np.abs(values).max(initial=0)
        if len(scales) < 2 or case.spec.normalize or np.isfinite(case.comparison.ceiling):
            return
        *smaller, largest = sorted(scales, key=lambda task: scales[task])
        usual = median(scales[task] for task in smaller)
        if scales[largest] > _SWAMPS * usual > 0:
            rest = [task for task in smaller if scales[task] <= _SWAMPS * usual]
            estimate = self.estimate(*study.viewed(self.variant, rest, study.together).arms)
            interval = case.interval_of(study.allowed_for_tuning(case.comparison, estimate).estimate)
            yield Concern("scale.swamps", without=[interval], task=largest, times=scales[largest] / usual)

    def _tasks_left_out(self, case: Case) -> Iterator[Concern]:
        """Would the verdict stand with the tasks that an arm lacks, had it done there as badly as it can?"""
        study, averaged = self.study, self.study.averaged(self.variant)
        tried = [
            task
            for task in study.slices
            if task not in study.summaries and study.bases[self.variant, task].runs
        ]
        if left_out := [task for task in tried if task not in averaged]:
            without = [case.shifted(self._shift_at_worst(tried, side)) for side in SIDES]
            yield Concern("failures.tasks", without=without, names=left_out)

    def _shift_at_worst(self, tasks: Slices, side: Side) -> float:
        """How far the estimate would move over these tasks, with the worst score for all that `side` lacks.

        The worst score on a task is the worst that was ever logged there, or 0. An arm that has no run there
        is also as far behind as any task's gap is wide.
        """
        bases, sign = self.study.bases, self.study.metric.sign
        averaged = [bases[self.variant, task].arms for task in self.study.averaged(self.variant)]
        compared = [(new.values, old.values) for new, old in averaged if new.scores and old.scores]
        if not compared:
            return np.nan
        widest_gap = max(abs(new.mean() - old.mean()) for new, old in compared)
        filled = []
        for task in tasks:
            basis = bases[self.variant, task]
            arm, rival = basis.arm(side), basis.arm(other_side(side)).values
            if not len(rival):
                continue
            worst = np.min(sign * np.concatenate([[0], *(run.y for run in basis.runs)]))
            if arm.runs:
                values = np.append(arm.values, np.full(arm.failed, sign * worst))
            else:
                values = np.array([sign * min(worst, sign * rival.mean() - widest_gap)])
            filled.append([values, rival] if side == "variant" else [rival, values])
        return self.value(*zip(*filled, strict=True)) - self.value(*zip(*compared, strict=True))


def average(study: Seeds, variant: str) -> Comparison:
    """The gap in the mean over tasks, with this module's checks."""
    estimator = study.estimator(study.shared(variant))
    return Aggregate(study, variant, estimator.gap).with_checks(study.average(variant))
