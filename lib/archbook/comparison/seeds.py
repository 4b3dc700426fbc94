"""Arms that are compared by one score a run: in seeds or pairs, tuned or not, on any number of benchmarks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from archbook.choices import Ledger
from archbook.comparison import scores, tuning
from archbook.comparison.estimator import Estimator, count_folds
from archbook.comparison.model import Basis, Comparison, Quantity, Status, baseline_and_variants
from archbook.comparison.reading import read
from archbook.comparison.scores import Scores
from archbook.notes import Said
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Metric, failure_notes
from archbook.runs.names import summaries
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import after_tuning, as_ratio, erasing_deviation

Slices = Sequence[str | None]
View = Callable[[Sequence[Scores]], Scores]
"""From an arm's scores on each benchmark to those that one kind of finding compares."""

_ON = "on", "benchmarks"


def gap_quantity(metric: Metric, kind: str, score: Said | str, replicate: str) -> Quantity:
    unit = "points" if metric.unit == "percent" else metric.unit
    name = Said("gap.name", score=score, higher=metric.higher_is_better)
    return Quantity(kind, name, unit, replicate, slices=_ON, higher_is_better=metric.higher_is_better)


def mean_quantity(metric: Metric, name: Said | str, replicate: str) -> Quantity:
    unit = "%" if metric.unit == "percent" else metric.unit
    named = Said("mean.name", score=name)
    return Quantity("mean", named, unit, replicate, slices=_ON, higher_is_better=metric.higher_is_better)


class Seeds:
    """`window` is as in `read`. Variants that are judged `at_once` get simultaneous intervals."""

    def __init__(self, dataset: Dataset, *, window: float = 0, at_once: bool = False) -> None:
        self.dataset, self.window = dataset, window
        self.baseline, self.variants = baseline_and_variants(dataset)
        self.metric, self.slices = dataset.runs[MAIN].metric, dataset.runs[MAIN].slices
        self.pair, self.family = dataset.spec.pair, len(self.variants) if at_once else 1
        self._ledger = Ledger(dataset.spec.choose)
        self._folds = count_folds(dataset, self._ledger)
        self._estimators: dict[tuple[object, ...], Estimator] = {}
        self._alone = tuning.trials(dataset, window)
        self.trials: dict[str, list[tuning.Trial]] = {}
        """By variant, the one that is compared first."""
        self.bases = {(v, where): basis for v in self.variants for where, basis in self._read(v).items()}

    def shared(self, *variants: str) -> Slices:
        """The benchmarks that these and the baseline all have, less any that is the mean of the others."""
        means = summaries(self.slices)
        slices = (where for where in self.slices if where not in means)
        return [w for w in slices if all(arm.runs for v in variants for arm in self.bases[v, w].arms)]

    def gap(self, variant: str, where: str | None) -> Comparison:
        score = Said("score.final", metric=self.metric)
        return self._gap("gap", score, variant, where, self.bases[variant, where], [where])

    def average(self, variant: str) -> Comparison:
        basis = self.viewed(variant, shared := self.shared(variant), scores.average)
        if means := summaries(self.slices):
            basis.ledger.note("summaries", "not averaged", *sorted(means))
        basis = replace(
            basis, notes=failure_notes(r for r in basis.runs if len(r.y) and r.failure == "unfinished")
        )
        score = Said("score.average", metric=self.metric, count=len(shared))
        return self._gap("gap_average", score, variant, None, basis, shared)

    def means(self, variant: str) -> list[Comparison]:
        """On the variant's runs alone, as no baseline bears on a target."""
        tried, found = self._alone[variant], []
        quantity = mean_quantity(self.metric, Said("score.mean", metric=self.metric), "seed")
        for where, basis in tried[0].bases.items():
            estimator = self.estimator([where])
            plain, basis = estimator.mean(basis.ours), self._with_choices(basis, tried)
            obstacle = (
                None
                if plain and plain.interval()
                else "no_runs"
                if not plain
                else "no_spread"
                if plain.n > 1
                else "one_run"
            )
            own = Comparison(
                quantity, variant, where, basis, plain, Said("mean.summary"), _obstacle(obstacle)
            )
            found.append(self._designed(own, estimator, len(tried), 1))
        return found

    def cost(self, variant: str, where: str | None = None, target: float | None = None) -> Comparison:
        """In all; or to reach a target on one benchmark."""
        view: View = scores.final_cost
        if target is not None:
            view = partial(
                scores.cost_to_target, target=target, higher_is_better=bool(self.metric.higher_is_better)
            )
        slices = self.shared(variant) if target is None else [where]
        basis = self.viewed(variant, slices, view)
        logs = self.estimator(slices, view).gap(*basis.arms)
        cost = self.dataset.spec.labels.get("cost") or self.dataset.titles.get("cost", "cost")
        kind, name = (
            "cost_ratio" if target is None else "cost_to_target",
            Said("cost.name", cost=cost, target=target),
        )
        quantity = Quantity(kind, name, "×", self.pair or "seed", 1, _ON, higher_is_better=False)
        obstacle = _obstacle(
            "no_runs" if not logs else None if as_ratio(logs).interval() else "unvarying_cost"
        )
        found = Comparison(
            quantity, variant, where, basis, logs and as_ratio(logs), Said("cost.summary"), obstacle
        )
        found = replace(self._paired(found), family=self.family, caveats=self._caveats)
        if target is None:
            notes = failure_notes(run for run in basis.runs if run.failure == "unusable")
            return replace(found, basis=replace(basis, notes=notes))
        # When a run crosses does not depend on where the runs are compared.
        found = replace(
            found, basis=replace(self.bases[variant, where], place=None, budget=None, ledger=Ledger())
        )
        if not (short := [arm for arm in basis.arms if arm.failed]):
            return found
        # Those that never cross are the costliest, so a ratio of the others alone would mislead.
        summary, lost = Said("cost.censored", short=short), sum(arm.failed for arm in short)
        return replace(found, estimate=None, summary=summary, obstacle=_obstacle("censored"), lost=lost)

    def viewed(self, variant: str, slices: Slices, view: View) -> Basis:
        bases = [self.bases[variant, where] for where in slices]
        ours, theirs = (view([basis.arms[side] for basis in bases]) for side in (0, 1))
        budgets = sorted(
            (b.budget for b in bases if b.budget),
            key=lambda e: get_args(Status).index(e.status),
            reverse=True,
        )
        ledger = Ledger()
        ledger.take(choice for basis in bases for choice in basis.ledger.choices)
        place = bases[0].place if len({repr(basis.place) for basis in bases}) == 1 else None
        return Basis(self.metric, ours, theirs, place, next(iter(budgets), None), ledger, grid=bases[0].grid)

    def estimator(self, slices: Slices, view: View = scores.average) -> Estimator:
        key = getattr(view, "func", view), *slices
        if key not in self._estimators:
            every = (
                trial for own in self._alone.values() for trial in own if trial.bases.keys() >= {*slices}
            )
            noise = None
            if self.dataset.spec.shared_noise:
                noise = [view([trial.bases[where].ours for where in slices]).values for trial in every]
            metric = self.metric if view is scores.average else None
            self._estimators[key] = Estimator(self.pair, noise, self._folds, metric)
        return self._estimators[key]

    def _read(self, variant: str) -> dict[str | None, Basis]:
        """Settings are chosen where the arms are compared, which their provisional best decide."""

        def both() -> dict[str | None, Basis]:
            arms = [[own[0].runs.get(where, []) for own in sides] for where in self.slices]
            return {
                w: read(self.dataset, *own, window=self.window)
                for w, own in zip(self.slices, arms, strict=True)
            }

        sides = [self._alone[variant], self._alone[self.baseline]]
        bases = both()
        if self.dataset.spec.tune:
            sides = [tuning.ranked(self.dataset, [trial.read_as(bases) for trial in own]) for own in sides]
            bases = both()
        self.trials = dict(zip((variant, self.baseline), sides, strict=True)) | self.trials
        return {where: self._with_choices(basis, *sides) for where, basis in bases.items()}

    def _with_choices(self, basis: Basis, *sides: Sequence[tuning.Trial]) -> Basis:
        ledger, notes, grid = Ledger(self.dataset.spec.choose), [*basis.notes], []
        ledger.take([*basis.ledger.choices, *self._ledger.choices])
        for tried in sides if self.dataset.spec.tune else ():
            grid += tuning.as_grid(self.dataset, tried, ledger)
            notes += failure_notes(run for trial in tried[1:] for own in trial.runs.values() for run in own)
        matcher = Estimator(self.pair)
        for arm, other in (basis.arms, basis.arms[::-1]) if self.pair and sides[1:] else ():
            partners, rule = matcher.by_pair(other), Said("note.no_partner", pair=self.pair)
            notes += [s.run.note(rule) for s in arm.scores if matcher.key(s.run) not in partners]
        return replace(basis, ledger=ledger, notes=notes, grid=grid)

    def _gap(
        self, kind: str, score: Said, variant: str, where: str | None, basis: Basis, slices: Slices
    ) -> Comparison:
        estimator, counts = self.estimator(slices), [len(arm.scores) for arm in basis.arms]
        plain, obstacle = estimator.gap(*basis.arms), None
        if not plain or not plain.interval():
            obstacle = _obstacle("no_spread" if plain else "no_runs")
            if plain and min(counts) == 1:
                obstacle = _obstacle("one_seed", most=max(counts), deviation=erasing_deviation(plain.value))
        quantity = gap_quantity(self.metric, kind, score, self.pair or "seed")
        found = Comparison(
            quantity, variant, where, basis, plain, Said("gap.summary"), obstacle, family=self.family
        )
        return self._designed(
            self._paired(found), estimator, *(len(self._alone[n]) for n in (variant, self.baseline))
        )

    def _paired(self, found: Comparison) -> Comparison:
        if not self.pair or not all(arm.scores for arm in found.basis.arms):
            return found
        one, other = (self.estimator([found.slice]).by_pair(arm) for arm in found.basis.arms)
        pairs = len(one.keys() & other.keys())
        obstacle = _obstacle("few_pairs", pairs=pairs, pair=self.pair) if pairs < 2 else found.obstacle
        return replace(
            found, obstacle=obstacle, units=dict.fromkeys((found.variant or "", self.baseline), pairs)
        )

    def _designed(self, found: Comparison, estimator: Estimator, ours: int, theirs: int) -> Comparison:
        """`ours` and `theirs` count the settings that each arm tried."""
        arms, plain = [arm for arm in found.basis.arms if arm.runs] or [Scores()], found.estimate
        lifts, lowers = (ours, theirs) if self.metric.higher_is_better else (theirs, ours)
        tuned: Estimate | None = plain and after_tuning(plain, lifts, lowers)
        advice = "advice.saturated" if estimator.limit(*arms) else "advice.folds" if self._folds else None
        return replace(
            found,
            estimate=tuned,
            untuned=None if tuned is plain else plain,
            caveats=[*self._caveats, Said("caveat.saturated") if estimator.limit(*arms) else None],
            grain=scores.grain(*arms),
            ceiling=scores.ceiling(self.metric, *arms),
            advice=Said(advice) if advice else None,
        )

    @property
    def _caveats(self) -> list[Said]:
        return [Said("caveat.shared_noise")] * self.dataset.spec.shared_noise


def _obstacle(code: str | None, **facts: Any) -> Said | None:
    return Said(f"obstacle.{code}", **facts) if code else None
