"""Each arm's scores on each benchmark, where a run gives one score, and the estimator that fits them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Metric, failure_notes
from archbook.data.names import summaries
from archbook.judge import scores, tuning
from archbook.judge.estimator import Estimator, count_folds
from archbook.judge.model import Basis, baseline_and_variants
from archbook.judge.reading import most_serious, read
from archbook.judge.scores import Scores
from archbook.judge.tuning import Trial
from archbook.judge.tuning_grid import as_grid

Slices = Sequence[str | None]
View = Callable[[Sequence[Scores]], Scores]
"""Combines an arm's scores on several benchmarks into the scores that one kind of finding compares."""


class SeedArms:
    """The arms of a dataset, read against the baseline, each at its best setting.

    `window` is the last share of each run that is averaged, unless the dataset gives its own.
    """

    def __init__(self, dataset: Dataset, window: float = 0) -> None:
        spec, runs = dataset.spec, dataset.runs[MAIN]
        self.dataset, self.window = dataset, window
        self.baseline, self.variants = baseline_and_variants(dataset)
        self.metric, self.slices, self.pair = runs.metric, runs.slices, spec.pair
        self.separate = spec.trains_tasks_apart and len(self.slices) > 1
        """Whether each benchmark has runs of its own. If not, each run is scored on all of them."""
        self.together: View = scores.side_by_side if self.separate else scores.average
        """How an arm's benchmarks are combined for an average."""
        self._decisions = Decisions(spec.choose)
        self.folds = count_folds(dataset, self._decisions)
        self._estimators: dict[tuple[str | None, ...], Estimator] = {}
        self._trials_alone = tuning.trials(dataset, window)
        """Each arm's settings, ranked with no regard to where another arm is read."""
        self.trials: dict[str, list[Trial]] = {}
        """Each arm's settings, ranked where it is compared. The best comes first."""
        self.bases: dict[tuple[str, str | None], Basis] = {}
        """The scores of each variant and of the baseline, by variant and benchmark."""
        for variant in self.variants:
            self._read_against_baseline(variant)

    @property
    def is_suite(self) -> bool:
        return self.separate and self.dataset.spec.separate_runs

    def shared(self, *variants: str) -> Slices:
        """The benchmarks that these variants and the baseline all have, less any that sums up the others."""
        summing_up = summaries(self.slices)

        def all_have(where: str | None) -> bool:
            return all(arm.runs for variant in variants for arm in self.bases[variant, where].arms)

        return [where for where in self.slices if where not in summing_up and all_have(where)]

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
            place=bases[0].place if has_one_place else None,
            budget=most_serious(basis.budget for basis in bases),
            decisions=decisions,
            grid=bases[0].grid if bases else (),
        )

    def estimator(self, slices: Slices) -> Estimator:
        """The estimator for the score on one benchmark, or for its average over several."""
        key = tuple(slices)
        if key not in self._estimators:
            if self.separate and len(slices) > 1:
                self._estimators[key] = Estimator(tasks={where: self.estimator([where]) for where in slices})
            else:
                self._estimators[key] = self._estimator_of(scores.average, slices, self.metric)
        return self._estimators[key]

    def _estimator_of(self, view: View, slices: Slices, metric: Metric | None = None) -> Estimator:
        """The estimator for what `view` makes of these benchmarks. Any shared noise is from all settings."""
        if not self.dataset.spec.shared_noise:
            return Estimator(self.pair, None, self.folds, metric)
        noise = []
        for trials in self._trials_alone.values():
            for trial in trials:
                if all(where in trial.bases for where in slices):
                    noise.append(view([trial.bases[where].variant_arm for where in slices]).values)
        return Estimator(self.pair, noise, self.folds, metric)

    def _read_against_baseline(self, variant: str) -> None:
        """Fill in `trials` and `bases` for one variant."""
        variant_trials, baseline_trials = self._trials_alone[variant], self._trials_alone[self.baseline]
        bases = self._read_best(variant_trials, baseline_trials)
        if self.dataset.spec.tune:
            # The provisional best settings show where the arms are compared, so all are ranked again there.
            variant_trials = tuning.ranked(self.dataset, [trial.read_as(bases) for trial in variant_trials])
            baseline_trials = tuning.ranked(self.dataset, [trial.read_as(bases) for trial in baseline_trials])
            bases = self._read_best(variant_trials, baseline_trials)
        # The baseline keeps the ranking that it had against the first variant.
        self.trials = {variant: variant_trials, self.baseline: baseline_trials} | self.trials
        for where, basis in bases.items():
            basis = self._with_tuning(basis, [variant_trials, baseline_trials])
            self.bases[variant, where] = replace(basis, notes=[*basis.notes, *self._unpaired_runs(basis)])

    def _read_best(self, variant: Sequence[Trial], baseline: Sequence[Trial]) -> dict[str | None, Basis]:
        """Read the two arms' best settings against each other, on each benchmark."""
        bases = {}
        for where in self.slices:
            arms = tuning.chosen_runs(variant, where), tuning.chosen_runs(baseline, where)
            bases[where] = read(self.dataset, *arms, window=self.window)
        return bases

    def _with_tuning(self, basis: Basis, trials_of_arms: Sequence[Sequence[Trial]]) -> Basis:
        """Add the design's choices, the settings that were tried, and notes on the losers' failed runs."""
        decisions = Decisions(self.dataset.spec.choose)
        decisions.take([*basis.decisions.choices, *self._decisions.choices])
        if not self.dataset.spec.tune:
            return replace(basis, decisions=decisions)
        notes, grid = list(basis.notes), []
        for trials in trials_of_arms:
            for rivals in tuning.by_cell(trials):
                grid += as_grid(self.dataset, rivals, decisions)
                notes += failure_notes(run for loser in rivals[1:] for run in loser.all_runs)
        return replace(basis, decisions=decisions, notes=notes, grid=grid)

    def _unpaired_runs(self, basis: Basis) -> list[Message]:
        """A note on each run that has no partner in the other arm."""
        if not self.pair:
            return []
        estimator, rule = Estimator(self.pair), Message("note.no_partner", pair=self.pair)
        notes = []
        for arm, other in (basis.arms, basis.arms[::-1]):
            partners = estimator.by_pair(other)
            notes += [
                score.run.note(rule) for score in arm.scores if estimator.key(score.run) not in partners
            ]
        return notes
