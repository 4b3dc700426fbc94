"""The replicates at each value of an axis: seeds, pairs, or the problems that a lone run was scored on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data import Dataset
from archbook.judge.model import SIDES, Comparison, Side
from archbook.judge.seeds import Seeds
from archbook.stats import along, problems
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import across_folds
from archbook.studies.along.axis import run_identity
from archbook.studies.along.steps import slope_between

Slices = Sequence[str | None]
_TEST_SET_METHOD = "independent scores on a sample of problems"


class Replicates(Protocol):
    """How a study compares a variant with the baseline, once each value of the axis is a slice."""

    notes: Sequence[Message | str]

    def gap(self, variant: str, slice_name: str | None) -> Comparison: ...

    def average(self, variant: str, slices: Slices) -> Comparison: ...

    def means(self, variant: str) -> list[Comparison]: ...

    def slope(self, variant: str, slices_by_value: Sequence[Slices], weights: Floats) -> Estimate | None:
        """The weighted sum, over the values, of the mean gap in each value's slices."""


class RunReplicates:
    """Each run, or each pair of runs, gives one number at each value."""

    notes: Sequence[Message | str] = ()

    def __init__(self, dataset: Dataset) -> None:
        self.study = Seeds(dataset, at_once=True)

    def gap(self, variant: str, slice_name: str | None) -> Comparison:
        return self._with_test_set_noise(self.study.gap(variant, slice_name), variant, [slice_name])

    def average(self, variant: str, slices: Slices) -> Comparison:
        return self._with_test_set_noise(self.study.average_over(variant, slices), variant, slices)

    def means(self, variant: str) -> list[Comparison]:
        return self.study.means(variant)

    def slope(self, variant: str, slices_by_value: Sequence[Slices], weights: Floats) -> Estimate | None:
        test_set_gaps = [self._test_set_gaps(variant, slices) for slices in slices_by_value]
        if all(test_set_gaps):
            averages = [problems.average(gaps) for gaps in test_set_gaps]
            return along.weighted_sum(averages, weights).estimate(_TEST_SET_METHOD)
        slices = [name for at_value in slices_by_value for name in at_value]
        first, second = (
            pd.DataFrame([self._by_run(variant, name, side) for name in slices]).T for side in SIDES
        )
        slope = slope_between(first, second, weights, self.study.pair)
        if slope and self.study.folds:
            return across_folds(slope, first[0].count(), self.study.folds)
        return slope

    def _by_run(self, variant: str, slice_name: str | None, side: Side) -> dict[str | None, float]:
        """One side's score in each run or pair."""
        arm = self.study.bases[variant, slice_name].arm(side)
        if self.study.pair:
            return self.study.estimator([slice_name]).by_pair(arm)
        return {run_identity(score.run): score.value for score in arm.scores}

    def _test_set_gaps(self, variant: str, slices: Slices) -> list[problems.Mean]:
        """Each slice's gap, if each arm is one run whose score is a share of a known number of problems."""
        if self.study.metric.unit != "percent":
            return []
        gaps = []
        for name in slices:
            arms = self.study.bases[variant, name].arms
            if any(len(arm.values) != 1 or arm.failed for arm in arms):
                return []
            counts = [arm.runs[0].key.get("n_problems", 0) for arm in arms]
            if not all(1 < count < np.inf for count in counts):
                return []
            gaps.append(problems.gap_in_shares([arm.values[0] for arm in arms], counts))
        return gaps

    def _with_test_set_noise(self, gap: Comparison, variant: str, slices: Slices) -> Comparison:
        """Give a gap between single runs, which has no interval, the one that its test set allows."""
        parts = self._test_set_gaps(variant, slices)
        if not parts or gap.interval():
            return gap
        return replace(
            gap,
            quantity=replace(gap.quantity, replicate="problem"),
            estimate=problems.average(parts).estimate(_TEST_SET_METHOD, (-100, 100)),
            obstacle=None,
            caveats=[Message("along.test_set_only")],
            units=dict.fromkeys(gap.units, sum(part.n for part in parts) // 2),
            runs_per_arm=(),
            path=None,
        )
