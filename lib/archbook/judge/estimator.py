"""Picks the estimator for a gap or a mean from the design: pairs, shared noise, folds or separate tasks."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from archbook.common.choices import Decisions
from archbook.data import MAIN, Dataset
from archbook.data.model import Metric, Run, group_by
from archbook.judge.model import Case, Concern
from archbook.judge.scores import Scores, ceiling, side_by_side
from archbook.stats import seeds
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.suites import MEAN_GAP, mean_of

_USUAL_FOLDS = 10, 5
_FALSE_ALARMS = 0.01
"""How often arms that are equally noisy may be called unequal."""


@dataclass(frozen=True)
class Estimator:
    """Estimates from arms' scores. With no field given, a gap is Welch's and a mean is Student's."""

    pair: str | None = None
    """The column on which runs are matched."""
    noise: Sequence[Floats] | None = None
    """Every arm's seeds, where the arms are taken to be equally noisy."""
    folds: int | None = None
    """Where the units are folds of one dataset, how many make one round of cross-validation."""
    metric: Metric | None = None
    """Given where the scores are the metric's, and so may all be at their best possible."""
    tasks: "Mapping[str | None, Estimator]" = field(default_factory=dict)
    """An estimator for each task, where the tasks have separate runs."""

    def estimate(self, *arms: Scores) -> Estimate | None:
        """The first arm's mean less the second's, or one arm's own mean. None if an arm has no score."""
        if not (arms and all(arm.scores for arm in arms)):
            return None
        if self.tasks:
            estimates = self.estimates_by_task(*arms)
            return mean_of(estimates, MEAN_GAP) if estimates else None
        if limit := self.limit(*arms):
            return seeds.at_a_limit(*limit, *(self.counts(arm)[0] for arm in arms))
        return self.from_samples(*self.samples(*arms))

    gap = mean = estimate
    """Its names for two arms, and for one."""

    def from_samples(self, variant: Floats, baseline: Floats | None = None) -> Estimate | None:
        """As `estimate`, from the arms' `samples`."""
        if not len(variant):
            return None
        if self.pair and baseline is not None:
            estimate = seeds.mean(variant - baseline, f"t on the differences, paired by {self.pair}")
        elif self.noise is not None:
            estimate = seeds.pooled(variant, baseline, self.noise)
        elif baseline is None:
            estimate = seeds.arm_mean(variant)
        else:
            estimate = seeds.welch(variant, baseline)
        return seeds.across_folds(estimate, len(variant), self.folds) if self.folds else estimate

    def samples(self, *arms: Scores) -> list[Floats]:
        """Each arm's units. Of pairs, they are those that every arm has, in one order."""
        if not (self.pair and arms):
            return [arm.values for arm in arms]
        pairs = list(map(self.by_pair, arms))
        shared = [key for key in pairs[0] if all(key in values for values in pairs)]
        return [np.array([values[key] for key in shared]) for values in pairs]

    def estimates_by_task(self, *arms: Scores) -> list[Estimate]:
        """The estimate on each task that has one."""
        estimates = [estimator.estimate(*parts) for estimator, parts in self._on_each_task(*arms)]
        return [estimate for estimate in estimates if estimate]

    def key(self, run: Run) -> str | None:
        """The pair that the run belongs to."""
        return run.seed if self.pair == "seed" else run.labels.get(self.pair or "")

    def by_pair(self, arm: Scores) -> dict[str | None, float]:
        """The arm's score in each pair. Seeds within a pair are averaged, but repeated folds stay apart."""
        values: dict[str | None, float] = {}
        for key, scores in group_by(arm.scores, lambda score: self.key(score.run)).items():
            if not self.folds:
                values[key] = fmean([score.value for score in scores])
                continue
            for repeat, score in enumerate(scores, 1):
                name = f"{key} ({repeat})" if repeat > 1 else str(key)
                values[name] = score.value
        return values

    def limit(self, *arms: Scores) -> tuple[float, float] | None:
        """The best and worst possible scores, if every arm has several runs and all have the best."""
        if not self.metric or self.metric.is_loss:
            return None
        top = ceiling(self.metric, *arms)
        if math.isinf(top):
            return None
        best, worst = (top, 0) if self.metric.higher_is_better else (0, top)
        is_saturated = all(len(arm.values) > 1 and (arm.values == best).all() for arm in arms)
        return (best, worst) if is_saturated else None

    def counts(self, *arms: Scores) -> list[int]:
        """Each arm's number of units; with tasks, on the task where it has fewest."""
        if not self.tasks:
            return list(map(len, self.samples(*arms)))
        counts = [estimator.counts(*parts) for estimator, parts in self._on_each_task(*arms)]
        return np.min(counts, axis=0).tolist() if counts else [0] * len(arms)

    def first(self, count: int, arm: Scores) -> Scores:
        """The arm's first units: by their seeds where those are numbers, and else as they were read."""
        if self.tasks:
            return side_by_side(
                [estimator.first(count, *parts) for estimator, parts in self._on_each_task(arm)]
            )
        units = group_by(arm.scores, lambda score: self.key(score.run) if self.pair else score.run.seed)
        order = sorted(units, key=lambda name: [int(digits) for digits in re.findall(r"[0-9]+", name or "")])
        return replace(arm, scores=[score for name in order[:count] for score in units[name]])

    def check_noise(self, case: Case) -> Iterator[Concern]:
        """A check for the audit: where the noise is taken to be shared, do the seeds show that it is not?"""
        groups = [group for group in self.noise or () if len(group) > 1]
        if len(groups) < 2:
            return
        p_values = seeds.chance_of_being_noisier(groups)
        if p_values.min() > _FALSE_ALARMS / len(groups):
            return
        arms = [arm for arm in case.basis.arms if arm.scores]
        # A lone run shows no noise of its own, so it gets the most that any arm shows.
        noise = None if all(len(arm.values) > 1 for arm in arms) else [groups[p_values.argmin()]]
        careful = replace(self, noise=noise).estimate(*arms)
        yield Concern("replicates.unequal_noise", without=[case.interval_of(careful)])

    def _on_each_task(self, *arms: Scores) -> Iterator[tuple["Estimator", list[Scores]]]:
        """The estimator and the arms' scores, on each task that they all have."""
        for task, estimator in self.tasks.items():
            if all(task in arm.tasks for arm in arms):
                yield estimator, [arm.tasks[task] for arm in arms]


def count_folds(dataset: Dataset, decisions: Decisions) -> int | None:
    """The folds in one round of cross-validation; None unless the pairs or the seeds are named as folds."""
    count = _distinct_folds(dataset)
    if not count:
        return None
    # Folds numbered from 0 to 49 are likelier five rounds of ten than one round of fifty.
    fitting = [str(k) for k in _USUAL_FOLDS if count > max(_USUAL_FOLDS) and count % k == 0]
    usual, *others = fitting or ["once"]
    reading = decisions.choose("folds", usual, open_to=others, facts={"count": count})
    if reading == "independent":
        return None
    return count if reading == "once" else int(reading)


def _distinct_folds(dataset: Dataset) -> int:
    """How many values the pair's or the seed's column has, if it or all of them are called "fold"; else 0."""
    for column in (dataset.spec.pair or "seed", "seed"):
        estimator = Estimator(column)
        labels = {estimator.key(run) for run in dataset.runs[MAIN].runs} - {None}
        is_named_fold = "fold" in dataset.titles.get(column, column).casefold()
        if len(labels) > 1 and (is_named_fold or all("fold" in str(label).casefold() for label in labels)):
            return len(labels)
    return 0
