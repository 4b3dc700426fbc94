"""Each variant against the baseline, by the ablation's design."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.analysis.audit import audited
from archbook.analysis.reading import Basis, Design, Reading, read, unread_steps
from archbook.analysis.scores import Scores
from archbook.analysis.seeds import gap_quantity, measure_gap, measure_mean
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.notes import Notes
from archbook.phrases import counted, listed
from archbook.runs import MAIN, Dataset
from archbook.runs.model import failure_notes
from archbook.stats.estimate import Estimate, at_level
from archbook.stats.seeds import after_tuning
from archbook.studies.ablation import costs, views
from archbook.studies.ablation.design import Estimator
from archbook.studies.ablation.ranking import rank
from archbook.studies.ablation.tuning import Trial, check_tuning

_SHARED_NOISE = "This assumes that every arm is as noisy as those that have several seeds."
_FEWEST_TO_SUGGEST = 4

View = Callable[[Sequence[Scores]], Scores]
"""From an arm's scores on each benchmark to those that one kind of finding compares."""


class Comparisons:
    def __init__(
        self, dataset: Dataset, baseline: str, tried: Mapping[str, Sequence[Trial]], family: int
    ) -> None:
        self.dataset, self.baseline, self.trials, self.family = dataset, baseline, tried, family
        self.metric, self.pair = dataset.runs[MAIN].metric, dataset.spec.pair
        self.slices = dataset.runs[MAIN].slices
        self.target = next((claim.target for claim in dataset.spec.claims if claim.target is not None), None)
        self.bases: dict[tuple[str, str | None], Basis] = {}
        self.notes: Notes = [*failure_notes(dataset.runs[MAIN].runs)] if dataset.spec.tune else []
        self._estimators: dict[object, Estimator] = {}

    def measure(self, variant: str) -> list[Measurement]:
        unit = self.pair or "seed"
        quantity = gap_quantity(self.metric, replicate=unit)
        found = [
            self._gap(quantity, variant, where, self._read(variant, where), where) for where in self.slices
        ]
        shared = [where for where in self.slices if all(arm.runs for arm in self.bases[variant, where].arms)]
        if len(self.slices) > 1 and shared:
            name = f"final {self.metric.name} averaged over {counted(len(shared), 'benchmark')}"
            basis = self._viewed(variant, shared, views.average)
            self.notes += failure_notes(
                run for run in basis.all_runs if len(run.y) and run.failure == "unfinished"
            )
            quantity = gap_quantity(self.metric, "gap_average", name, unit)
            found.append(self._gap(quantity, variant, None, basis, (views.average, *shared)))
        claimed = any(claim.kind == "mean" for claim in self.dataset.spec.claims)
        if claimed or self.pair in (None, "seed"):  # a mean over sizes or folds is seldom of interest
            found += [
                self._mean(variant, where) for where in self.slices if where in self.trials[variant][0].bases
            ]
        if "cost" in self.dataset.table and shared:
            found.append(self._cost(variant, None, shared, views.final_cost, None))
            if self.target is not None and self.dataset.runs[MAIN].axis:
                found += [
                    self._cost(variant, where, [where], self._crossing, self.target) for where in shared
                ]
        return found

    def ranking(self, variants: Sequence[str]) -> tuple[pd.DataFrame, dict[str, Scores], bool]:
        """Also its scores, and whether all arms were read alike, without which none can be ruled out."""
        shared = [w for w in self.slices if all(arm.runs for v in variants for arm in self.bases[v, w].arms)]
        pairs = {variant: self._viewed(variant, shared, views.average) for variant in variants if shared}
        arms = {variant: basis.reading.ours for variant, basis in pairs.items()}
        baselines = [basis.reading.theirs for basis in pairs.values()]
        if baselines:
            arms[self.baseline] = baselines[0]
        fair = all(np.array_equal(scores.values, baselines[0].values) for scores in baselines)
        fair &= not any(basis.budget and basis.budget.status == "failed" for basis in pairs.values())
        tried = {variant: len(own) for variant, own in self.trials.items()}
        sign = 1 if self.metric.higher_is_better else -1
        ranking = rank(arms, tried, self._estimator((views.average, *shared)), sign, self.dataset.spec.level)
        return ranking, arms, fair and self.dataset.spec.evidence != "described"

    def remarks(self) -> list[str]:
        said = [] if self.metric.higher_is_better else [f"For {self.metric.name}, lower is better."]
        if self.dataset.spec.tune:
            chosen = (
                f"{own[0].name} for {self.dataset.label(name)}"
                for name, own in self.trials.items()
                if own[1:]
            )
            said.append(
                f"Each arm is at its best setting: {listed(chosen, 6)}. The intervals allow for that choice; "
                "fresh seeds at those settings would need no allowance."
            )
        if not self.pair and (gain := self._gain_from_pairs()) >= 2:
            said.append(
                f"Runs with the same seed move together. If they share their data order or initialisation, "
                f"--pair seed would narrow the intervals about {min(gain, 100):.0f}-fold."
            )
        return said

    def _read(self, variant: str, where: str | None) -> Basis:
        ours, theirs = (self.trials[name][0].runs.get(where, []) for name in (variant, self.baseline))
        estimator = self._estimator(where)
        design = Design(estimator.gap, gap_quantity(self.metric).unit)
        basis = self.bases[variant, where] = read(self.dataset, MAIN, ours, theirs, design)
        self.notes += [*failure_notes(basis.all_runs), *unread_steps(basis)]
        for arm, other in zip(basis.arms, reversed(basis.arms), strict=True) if self.pair else ():
            partners = estimator.by_pair(other)
            rule = f"Left out of a comparison, as the other arm has no finished run of that {self.pair}"
            self.notes += [s.run.note(rule) for s in arm.scores if estimator.key(s.run) not in partners]
        return basis

    def _viewed(self, variant: str, slices: Sequence[str | None], view: View) -> Basis:
        bases = [self.bases[variant, where] for where in slices]
        ours, theirs = (view([basis.arms[side] for basis in bases]) for side in (0, 1))
        budgets = sorted(
            (b.budget for b in bases if b.budget),
            key=lambda c: ["failed", "warning", "passed"].index(c.status),
        )
        text = "" if len({basis.reading.text for basis in bases}) > 1 else bases[0].reading.text
        return Basis(bases[0].runs, Reading(ours, theirs, text), budgets[0] if budgets else None)

    def _estimator(self, source: str | tuple | None) -> Estimator:
        """For a benchmark, or for a view and the benchmarks that it takes."""
        if source not in self._estimators:
            noise = None
            if self.dataset.spec.shared_noise:
                view, *slices = source if isinstance(source, tuple) else (views.average, source)
                every = (trial for own in self.trials.values() for trial in own)
                noise = [
                    view([trial.bases[where].reading.ours for where in slices]).values
                    for trial in every
                    if trial.bases.keys() >= set(slices)
                ]
            self._estimators[source] = Estimator(self.pair, noise)
        return self._estimators[source]

    def _tuned(self, estimate: Estimate | None, ours: int, theirs: int) -> Estimate | None:
        lifts, lowers = (ours, theirs) if self.metric.higher_is_better else (theirs, ours)
        return estimate and after_tuning(estimate, lifts, lowers)

    def _gap(
        self, quantity: Quantity, variant: str, where: str | None, basis: Basis, source: str | tuple | None
    ) -> Measurement:
        plain = self._estimator(source).gap(*basis.arms)
        ours, theirs = self.trials[variant], self.trials[self.baseline]
        gap = self._tuned(plain, len(ours), len(theirs))
        found = measure_gap(self.dataset, quantity, variant, where, gap, basis)
        found = replace(self._designed(found, basis), untuned=None if gap is plain else plain)
        return audited(self.dataset, basis, found, check_tuning(self.dataset, [*ours, *theirs]))

    def _designed(self, found: Measurement, basis: Basis) -> Measurement:
        found = replace(
            found, family=self.family, caveat=_SHARED_NOISE if self.dataset.spec.shared_noise else None
        )
        if not self.pair or not all(arm.scores for arm in basis.arms):
            return found
        pairs = found.estimate.n if found.estimate else 0
        if pairs < 2:
            reason = f"the arms share {'only one' if pairs else 'no'} {self.pair}."
            found = replace(
                found, obstacle=Obstacle(reason, f"Run both arms at the same five values of {self.pair}.")
            )
        return replace(found, units=dict.fromkeys((found.variant or "", self.baseline), pairs))

    def _mean(self, variant: str, where: str | None) -> Measurement:
        basis = self.trials[variant][0].bases[where]
        with at_level(self.dataset.spec.level_of("mean")):
            plain = self._estimator(where).mean(basis.reading.ours)
        own = self._tuned(plain, len(self.trials[variant]), 1)
        found = measure_mean(self.dataset, variant, where, own, basis)
        caveats = filter(None, (found.caveat, _SHARED_NOISE if self.dataset.spec.shared_noise else None))
        return replace(found, caveat=" ".join(caveats) or None, untuned=None if own is plain else plain)

    def _crossing(self, arms: Sequence[Scores]) -> Scores:
        return views.cost_to_target(arms[0], self.target or 0, bool(self.metric.higher_is_better))

    def _cost(
        self, variant: str, where: str | None, slices: Sequence[str | None], view: View, target: float | None
    ) -> Measurement:
        basis = self._viewed(variant, slices, view)
        logs = self._estimator((view, *slices)).gap(*basis.arms)
        quantity = costs.cost_quantity(self.dataset, self.pair or "seed", target)
        found = self._designed(costs.measure_cost(self.dataset, quantity, variant, where, logs), basis)
        if target is None:
            self.notes += failure_notes(run for run in basis.all_runs if run.failure == "unusable")
            return audited(self.dataset, basis, found, grain=0)
        # When a run crosses does not depend on where the runs are compared.
        found = audited(self.dataset, replace(self.bases[variant, where], budget=None), found, grain=0)
        return costs.with_censored(self.dataset, replace(found, compared=None), list(basis.arms))

    def _gain_from_pairs(self) -> float:
        """How many times narrower pairing by seed would make the usual interval."""
        gains = []
        for basis in self.bases.values():
            apart, paired = (Estimator(pair).gap(*basis.arms) for pair in (None, "seed"))
            if apart and paired and paired.n >= _FEWEST_TO_SUGGEST and (wide := apart.interval()):
                gains.append(np.ptp(wide) / max(np.ptp(paired.interval() or wide), 1e-300))
        return float(np.median(gains)) if gains else 0
