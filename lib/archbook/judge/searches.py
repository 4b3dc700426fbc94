"""Random searches, compared by their best trial at equal numbers of trials."""

import math
from dataclasses import replace

import numpy as np

from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Run
from archbook.data.runs.early_stopping import share_one_patience
from archbook.judge.lengths import Lengths
from archbook.judge.model import Basis, Comparison, Concern, Refusal, baseline_and_variants
from archbook.judge.scores import at_last, ceiling, grain
from archbook.judge.seeds import gap_quantity
from archbook.stats.estimate import Estimate
from archbook.stats.quantiles import best_of, budgets, difference


class Search:
    """Each arm's trials. A trial that failed was still paid for, so it counts, as the worst."""

    def __init__(self, dataset: Dataset) -> None:
        runs = dataset.runs[MAIN]
        self.dataset, self.metric = dataset, runs.metric
        self.baseline, self.variants = baseline_and_variants(dataset)
        if len(runs.slices) > 1:
            raise Refusal("one_search", names=runs.slices)
        if dataset.spec.at not in (None, "end", "best"):
            raise Refusal("search_at")
        self.runs = {arm: runs.arm(arm, runs.slices[0]) for arm in (self.baseline, *self.variants)}
        self.values = {
            arm: np.array([self._value(run) for run in trials]) for arm, trials in self.runs.items()
        }

    def best_of(self, arm: str, k: int) -> Estimate:
        """The median of the best of k of the arm's trials."""
        return best_of(self.values[arm], k, highest=bool(self.metric.higher_is_better))

    def gaps(self, variant: str) -> list[Comparison]:
        """The gap between the two arms' best of k trials, for each k that their trials can bound."""
        score = Message("score.best_of", metric=self.metric)
        quantity = gap_quantity(self.metric, "gap_at_budget", score, "trial")
        quantity = replace(quantity, slices=("at", "budgets"), every=Message("score.every_k"))
        basis = self._basis(variant)
        names = variant, self.baseline
        fewest = min(len(self.values[arm]) for arm in names)
        ks = budgets(fewest, self.dataset.spec.level_of(quantity.kind), len(self.variants))

        comparisons = []
        for k in ks:
            gap = difference(*(self.best_of(arm, k) for arm in names))
            is_bounded = np.isfinite(gap.interval(len(ks) * len(self.variants)) or math.inf).all()
            obstacle = None
            # Failed trials, which the notes name, leave an end open however many trials there are.
            if fewest < 2 or not (is_bounded or basis.notes):
                obstacle = Message("obstacle.few_trials", count=fewest)
                gap = gap.without_interval()
            comparison = Comparison(
                quantity,
                variant,
                str(k),
                basis,
                gap,
                Message("gap.summary"),
                obstacle,
                grain=grain(*basis.arms),
                ceiling=ceiling(self.metric, *basis.arms),
                family=len(self.variants),
                advice=Message("advice.trials"),
            )
            comparisons.append(comparison)
        return comparisons

    def _basis(self, variant: str) -> Basis:
        """The trials that have a result. They are meant to differ, so only settings to `hold` are kept."""
        hold = self.dataset.spec.hold
        arms, notes = [], []
        for arm in (variant, self.baseline):
            kept = []
            for run in self.runs[arm]:
                if math.isinf(self._value(run)):
                    notes.append(run.note(Message("note.worst")))
                else:
                    held = {name: value for name, value in run.settings.items() if name in hold}
                    kept.append(replace(run, failure=None, settings=held))
            arms.append(kept)
        lengths = Lengths(arms, self.dataset.runs[MAIN].axis)
        budget = None
        if lengths.differ and not share_one_patience(lengths.runs):
            place = Message("place.own_ends")
            budget = Concern(
                "budget.longer",
                favours=lengths.longer,
                lengths=lengths.describe(),
                place=place,
                has_curves=False,
            )
        return Basis(self.metric, at_last(arms[0]), at_last(arms[1]), budget=budget, notes=notes)

    def _value(self, run: Run) -> float:
        """A trial's score. A pruned one has what it had reached, and a failed one is infinitely bad."""
        sign = self.metric.sign
        if self.dataset.spec.at == "best" and len(run.y):
            return sign * float(np.max(sign * run.y))
        if run.failure == "diverged" or not len(run.y):
            return -sign * math.inf
        return float(run.y[-1])
