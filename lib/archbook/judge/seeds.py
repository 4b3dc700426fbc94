"""Comparisons of arms by one score a run: in seeds or pairs, tuned or not, on any number of benchmarks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Metric, failure_notes
from archbook.data.names import summaries
from archbook.judge import costs, scores, tuning
from archbook.judge.estimator import Estimator, count_folds
from archbook.judge.model import ON_BENCHMARKS, Basis, Comparison, Quantity, baseline_and_variants
from archbook.judge.reading import most_serious, read
from archbook.judge.scores import Scores
from archbook.judge.tuning import Trial
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import as_ratio, deviation_within_chance

Slices = Sequence[str | None]
View = Callable[[Sequence[Scores]], Scores]
"""Combines an arm's scores on several benchmarks into the scores that one kind of finding compares."""


def gap_quantity(metric: Metric, kind: str, score: Message | str, replicate: str) -> Quantity:
    """The quantity "gap in `score`", in the metric's unit."""
    unit = "points" if metric.unit == "percent" else metric.unit
    name = Message("gap.name", score=score, higher=metric.higher_is_better)
    return Quantity(
        kind, name, unit, replicate, slices=ON_BENCHMARKS, higher_is_better=metric.higher_is_better
    )


def mean_quantity(metric: Metric, score: Message | str, replicate: str) -> Quantity:
    """The quantity that is one arm's own `score`."""
    unit = "%" if metric.unit == "percent" else metric.unit
    name = Message("mean.name", score=score)
    return replace(gap_quantity(metric, "mean", score, replicate), name=name, unit=unit)


class Seeds:
    """The arms of a dataset, each at its best setting, and the comparisons between them.

    Args:
        window: The last share of each run that is averaged, unless the dataset gives its own.
        at_once: Whether the variants get simultaneous intervals.
    """

    def __init__(self, dataset: Dataset, *, window: float = 0, at_once: bool = False) -> None:
        spec, runs = dataset.spec, dataset.runs[MAIN]
        self.dataset, self.window = dataset, window
        self.baseline, self.variants = baseline_and_variants(dataset)
        self.metric, self.slices, self.pair = runs.metric, runs.slices, spec.pair
        self.family = len(self.variants) if at_once else 1
        self.separate = spec.trains_tasks_apart and len(self.slices) > 1
        """Whether each benchmark has runs of its own. If not, each run is scored on all of them."""
        self.is_suite = self.separate and spec.separate_runs
        self.together: View = scores.side_by_side if self.separate else scores.average
        """How an arm's benchmarks are combined for an average."""
        self.summaries = summaries(self.slices)
        """The benchmarks that only sum up the others."""
        self._tuned_within = spec.tune_within and spec.labels.get("slice")
        """The column whose values are the slices, where each value was tuned by itself."""
        self._decisions = Decisions(spec.choose)
        self.folds = count_folds(dataset, self._decisions)
        self._estimators: dict[tuple, Estimator] = {}
        self._trials_alone = tuning.trials(dataset, window)
        """Each arm's settings, ranked with no regard to where another arm is read."""
        self.trials: dict[str, list[Trial]] = {}
        """Each arm's settings, ranked where it is compared. The best comes first."""
        self.bases: dict[tuple[str, str | None], Basis] = {}
        """The scores of each variant and of the baseline, by variant and benchmark."""
        for variant in self.variants:
            self._read_against_baseline(variant)

    # The comparisons

    def gap(self, variant: str, where: str | None) -> Comparison:
        """The gap in the final score on one benchmark."""
        quantity = self._gap_quantity("gap", Message("score.final", metric=self.metric))
        return self._compare_scores(quantity, variant, where, self.bases[variant, where], [where])

    def average(self, variant: str) -> Comparison:
        """The gap in the mean over the benchmarks that both arms have."""
        shared, averaged = self.shared(variant), self.averaged(variant)
        basis = self.viewed(variant, averaged, self.together)
        if self.summaries:
            basis.decisions.note("summaries", "not averaged", *sorted(self.summaries))
        if self.separate:  # the audit must see the runs that failed on a task which is left out
            left_out = self.viewed(variant, [task for task in shared if task not in averaged], self.together)
            variant_arm, baseline_arm = (
                replace(arm, runs=[*arm.runs, *(run for run in other.runs if run.failure)])
                for arm, other in zip(basis.arms, left_out.arms, strict=True)
            )
            basis = replace(basis, variant_arm=variant_arm, baseline_arm=baseline_arm)
        else:
            unfinished = (run for run in basis.runs if len(run.y) and run.failure == "unfinished")
            basis = replace(basis, notes=failure_notes(unfinished))

        score = partial(Message, "score.average", metric=self.metric, column=self._tuned_within)
        # The name heads a table of all the variants, so it has a count only if that is true of each.
        count = len(averaged) if self.averages_alike else None
        quantity = self._gap_quantity("gap_average", score(count=count))
        comparison = self._compare_scores(quantity, variant, None, basis, shared)
        return replace(comparison, summary=Message("gap.summary", score=score(count=len(averaged))))

    def average_over(self, variant: str, slices: Slices) -> Comparison:
        """The gap in the mean over some slices alone, such as those at one value of an axis."""
        score = Message("score.average", metric=self.metric, column=None, count=len(slices))
        basis = self.viewed(variant, slices, scores.average)
        return self._compare_scores(self._gap_quantity("gap_average", score), variant, None, basis, slices)

    def means(self, variant: str) -> list[Comparison]:
        """The variant's own mean on each benchmark. It is read alone, as no baseline bears on a target."""
        trials = [self._trials_alone[variant], []]
        quantity = mean_quantity(self.metric, Message("score.mean", metric=self.metric), "seed")
        return [
            self._compare_scores(quantity, variant, where, self._with_tuning(basis, trials), [where])
            for where, basis in self._read_best(trials).items()
            if basis.runs
        ]

    def cost(self, variant: str, where: str | None = None, target: float | None = None) -> Comparison:
        """The variant's cost over the baseline's: in all, or to reach a `target` on one benchmark."""
        if target is None:
            kind, slices = "cost_ratio", self.shared(variant)
            view = partial(costs.final_costs, separate=self.separate)
        else:
            kind, slices = "cost_to_target", [where]
            view = partial(costs.costs_to_target, target=target, sign=self.metric.sign)
        cost = self.dataset.spec.labels.get("cost") or self.dataset.titles.get("cost", "cost")
        name = Message("cost.name", cost=cost, target=target)
        quantity = Quantity(kind, name, "×", self.pair or "seed", 1, ON_BENCHMARKS, higher_is_better=False)
        basis = self.viewed(variant, slices, view)
        basis = replace(basis, notes=failure_notes(run for run in basis.runs if run.failure == "unusable"))
        ratio = self._compare(quantity, variant, where, basis, self.estimator(slices, view))
        if target is None:
            return ratio

        # The audit is of the runs' scores. But when a run crosses does not depend on where those are read.
        audited = replace(self.bases[variant, where], place=None, budget=None, decisions=Decisions())
        censored = [arm for arm in basis.arms if arm.failed]
        if not censored:
            return replace(ratio, basis=audited)
        # Runs that never cross are the costliest, so a ratio of the others alone would mislead.
        return replace(
            ratio,
            basis=audited,
            estimate=None,
            summary=Message("cost.censored", arms=censored),
            obstacle=Message("obstacle.censored"),
            lost=ratio.failed_runs,
        )

    def allowed_for_tuning(self, comparison: Comparison, estimate: Estimate | None) -> Comparison:
        """The comparison with this estimate, widened because each arm is at its best setting."""
        if estimate is None:
            return replace(comparison, estimate=None, untuned=None)
        widened = tuning.widened(estimate, self.trials, comparison)
        return replace(comparison, estimate=widened, untuned=None if widened is estimate else estimate)

    def _gap_quantity(self, kind: str, score: Message) -> Quantity:
        quantity = gap_quantity(self.metric, kind, score, self.pair or "seed")
        if self._tuned_within:
            return replace(quantity, slices=("for", f"values of {self._tuned_within}"))
        return quantity

    def _compare(
        self, quantity: Quantity, variant: str, where: str | None, basis: Basis, estimator: Estimator
    ) -> Comparison:
        """A gap, one arm's mean, or a ratio from scores that are logs; with its counts and any obstacle."""
        arms = basis.arms if quantity.is_comparison else [basis.variant_arm]
        estimate = estimator.estimate(*arms)
        counts = estimator.counts(*arms)
        summary = "gap.summary" if quantity.is_comparison else "mean.summary"
        is_ratio = quantity.no_effect == 1
        if is_ratio:
            estimate = as_ratio(estimate) if estimate else None
            summary = "cost.summary"

        if self.pair and counts[0] < 2 and all(arm.scores for arm in basis.arms):
            obstacle = Message("obstacle.few_pairs", pairs=counts[0], pair=self.pair)
        elif estimate is None:
            obstacle = Message("obstacle.no_runs")
        elif estimate.interval():
            obstacle = None
        elif is_ratio:
            obstacle = Message("obstacle.unvarying_cost")
        elif min(counts) != 1:
            obstacle = Message("obstacle.no_spread")
        elif quantity.is_comparison:
            deviation = deviation_within_chance(estimate.value)
            obstacle = Message("obstacle.one_seed", most=max(counts), deviation=deviation)
        else:
            obstacle = Message("obstacle.one_run")
        return Comparison(
            quantity,
            variant,
            where,
            basis,
            estimate,
            Message(summary),
            obstacle,
            family=self.family if quantity.is_comparison else 1,
            units=dict(zip((variant, self.baseline), counts, strict=False)),
            runs_per_arm=counts,
        )

    def _compare_scores(
        self, quantity: Quantity, variant: str, where: str | None, basis: Basis, slices: Slices
    ) -> Comparison:
        """A gap or a mean of the scores on `slices`, with what the audit and the advice need."""
        estimator = self.estimator(slices)
        comparison = self._compare(quantity, variant, where, basis, estimator)
        arms = basis.arms[: len(comparison.units)]

        def from_first_runs(count: int) -> Estimate | None:
            estimate = estimator.estimate(*(estimator.first(count, arm) for arm in arms))
            return self.allowed_for_tuning(comparison, estimate).estimate

        caveat = advice = None
        if estimator.limit(*arms):
            caveat, advice = Message("caveat.saturated"), Message("advice.saturated")
        elif self.folds:
            advice = Message("advice.folds")
        return replace(
            self.allowed_for_tuning(comparison, comparison.estimate),
            caveats=[caveat],
            checks=[partial(tuning.unequal_searches, self.trials), estimator.check_noise],
            grain=scores.grain(*arms),
            ceiling=scores.ceiling(self.metric, *arms),
            advice=advice,
            path=None if basis.has_summaries else from_first_runs,
        )

    # Several benchmarks together

    def shared(self, *variants: str) -> Slices:
        """The benchmarks that these variants and the baseline all have, less any that sums up the others."""

        def all_have(where: str | None) -> bool:
            return all(arm.runs for variant in variants for arm in self.bases[variant, where].arms)

        return [where for where in self.slices if where not in self.summaries and all_have(where)]

    def averaged(self, *variants: str) -> Slices:
        """The benchmarks that an average is over.

        A task with one run an arm would cost a whole suite its interval, so it is left out if most have more.
        """
        shared = self.shared(*variants)
        if not self.separate:
            return shared
        fewest_runs = {}
        for where in shared:
            counts = [self.estimator([where]).counts(*self.bases[name, where].arms) for name in variants]
            fewest_runs[where] = min(map(min, counts))
        with_noise = [where for where in shared if fewest_runs[where] > 1]
        if 2 * len(with_noise) > len(shared):
            return with_noise
        return [where for where in shared if fewest_runs[where]]

    @cached_property
    def averages_alike(self) -> bool:
        """Whether every variant's average is over the same benchmarks."""
        return len({tuple(self.averaged(variant)) for variant in self.variants}) == 1

    def viewed(self, variant: str, slices: Slices, view: View) -> Basis:
        """One basis for several benchmarks, with each arm's scores combined by `view`."""
        bases = [self.bases[variant, where] for where in slices]
        decisions = Decisions()
        decisions.take(choice for basis in bases for choice in basis.decisions.choices)
        has_one_place = len({repr(basis.place) for basis in bases}) == 1
        return Basis(
            self.metric,
            view([basis.variant_arm for basis in bases]),
            view([basis.baseline_arm for basis in bases]),
            bases[0].place if has_one_place else None,
            most_serious(basis.budget for basis in bases),
            decisions,
            grid=bases[0].grid if bases else (),
        )

    def estimator(self, slices: Slices, view: View = scores.average) -> Estimator:
        """The estimator for what `view` makes of these benchmarks. Any shared noise is from all settings."""
        if self.separate and len(slices) > 1:
            return Estimator(tasks={where: self.estimator([where], view) for where in slices})
        key = view, *slices
        if key not in self._estimators:
            noise = None
            if self.dataset.spec.shared_noise:
                trials = [trial for tried in self._trials_alone.values() for trial in tried]
                complete = [trial.scores for trial in trials if trial.scores.keys() >= set(slices)]
                noise = [view([arms[where] for where in slices]).values for arms in complete]
            metric = self.metric if view is scores.average else None
            self._estimators[key] = Estimator(self.pair, noise, self.folds, metric)
        return self._estimators[key]

    # Reading the arms

    def _read_against_baseline(self, variant: str) -> None:
        """Fill in `trials` and `bases` for one variant."""
        trials = [self._trials_alone[variant], self._trials_alone[self.baseline]]
        bases = self._read_best(trials)
        if self.dataset.spec.tune:
            # The provisional best settings show where the arms are compared, so all are ranked again there.
            trials = [tuning.ranked(self.dataset, [trial.read_as(bases) for trial in arm]) for arm in trials]
            bases = self._read_best(trials)
        # The baseline keeps the ranking that it had against the first variant.
        self.trials = {variant: trials[0], self.baseline: trials[1]} | self.trials
        for where, basis in bases.items():
            basis = self._with_tuning(basis, trials)
            self.bases[variant, where] = replace(basis, notes=[*basis.notes, *self._unpaired_runs(basis)])

    def _read_best(self, trials: list[list[Trial]]) -> dict[str | None, Basis]:
        """Read the two arms' best settings against each other, on each benchmark."""
        return {
            where: read(self.dataset, *(tuning.chosen_runs(arm, where) for arm in trials), window=self.window)
            for where in self.slices
        }

    def _with_tuning(self, basis: Basis, trials: list[list[Trial]]) -> Basis:
        """Add the design's choices, the settings that were tried, and notes on the losers' failed runs."""
        basis.decisions.take(self._decisions.choices)
        if not self.dataset.spec.tune:
            return basis
        notes, grid = list(basis.notes), []
        for arm in trials:
            for rivals in tuning.by_cell(arm):
                grid += tuning.as_grid(self.dataset, rivals, basis.decisions)
                notes += failure_notes(run for loser in rivals[1:] for run in loser.all_runs)
        return replace(basis, notes=notes, grid=grid)

    def _unpaired_runs(self, basis: Basis) -> Iterator[Message]:
        """A note on each run that has no partner in the other arm."""
        if self.pair:
            estimator = Estimator(self.pair)
            for arm, other in (basis.arms, basis.arms[::-1]):
                partners = estimator.by_pair(other)
                for score in arm.scores:
                    if estimator.key(score.run) not in partners:
                        yield score.run.note(Message("note.no_partner", pair=self.pair))
