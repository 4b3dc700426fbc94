"""Each arm at each of its settings: which is the best, how far behind the rest are, and what is luck."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

import numpy as np

from archbook.common.choices import Decisions, SpecKeys
from archbook.data import MAIN, Dataset
from archbook.data.model import Run, group_by
from archbook.data.names import summaries
from archbook.data.runs.lengths import SAME_LENGTH
from archbook.data.runs.settings import as_setting
from archbook.judge.model import SIDES, Basis, Case, Comparison, Concern, Refusal, Tried
from archbook.judge.reading import read
from archbook.judge.scores import Scores, average, side_by_side
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import after_tuning, expected_maximum, mean

_Place = tuple[str | None, str]
"""A benchmark and a pair."""
_COLLAPSED = 10
"""A seed that is so many of the usual standard deviations behind the best of its setting has collapsed."""


@dataclass
class Trial:
    """One arm at one setting. An arm that was not tuned has one trial."""

    variant: str
    setting: Mapping[str, str]
    runs: Mapping[str | None, Sequence[Run]]
    """Its runs on each benchmark."""
    scores: Mapping[str | None, Scores]
    cell: str | None
    """The size, budget or task, where each is tuned by itself."""
    separate: bool
    """Whether each benchmark has runs of its own."""

    def __post_init__(self) -> None:
        self.name = ", ".join(f"{name} {value}" for name, value in self.setting.items())
        self.all_runs = [run for runs in self.runs.values() for run in runs]
        summing_up = summaries(self.scores)
        benchmarks = []
        self.seeds: dict[_Place, Floats] = {}
        """Its seeds' scores in each benchmark and pair."""
        for where, arm in self.scores.items():
            if where not in summing_up:
                benchmarks.append(arm)
                for pair, scores in arm.by_size().items():
                    self.seeds[where, pair] = np.array([score.value for score in scores])
        self.means = {place: float(values.mean()) for place, values in self.seeds.items()}
        combine = side_by_side if self.separate or len(benchmarks) == 1 else average
        self.overall = combine(benchmarks)
        """Its scores over all the benchmarks."""

    def read_as(self, bases: Mapping[str | None, Basis]) -> "Trial":
        """The same trial, scored at the places where those bases were read."""
        return replace(self, scores={where: bases[where].reader(runs) for where, runs in self.runs.items()})


Trials = Mapping[str, Sequence[Trial]]
"""Each arm's trials, the best first."""
Tunings = Sequence[Sequence[Trial]]
"""One arm's trials in each cell that was tuned by itself."""


def resolve_tune_within(dataset: Dataset) -> Dataset:
    """Make the values of `tune_within` the units of comparison: benchmarks, or pairs if each has one run."""
    spec, runs, column = dataset.spec, dataset.runs[MAIN], dataset.spec.tune_within
    if column and not spec.tune:
        raise Refusal("within_what")
    if not column or column in (spec.pair, "benchmark"):
        return dataset
    settings = group_by(runs.runs, lambda run: (run.variant, run.slice, *run.labels.values()))
    if not spec.pair and len(runs.slices) == 1 and all(len(seeds) == 1 for seeds in settings.values()):
        dataset.decisions.note("cells", "pairs", column)
        return replace(dataset, spec=spec.with_keys({"pair": column}))
    keys: SpecKeys = {"tune_within": "benchmark", "labels": {"slice": column} | spec.labels}
    sliced = []
    for run in runs.runs:
        labels = dict(run.labels)
        cell = labels.pop(column, None)
        names = dict.fromkeys(name for name in (run.slice, cell) if name)
        sliced.append(replace(run, slice=", ".join(names), labels=labels, size=", ".join(labels.values())))
    runs = replace(runs, runs=sliced)
    return replace(dataset, spec=spec.with_keys(keys), runs={**dataset.runs, MAIN: runs})


def trials(dataset: Dataset, window: float) -> dict[str, list[Trial]]:
    """Each arm's trials, each read by itself, the best first."""
    spec = dataset.spec

    def key(run: Run) -> tuple[str, str | None, tuple[str, ...]]:
        cell = {"benchmark": run.slice, "seed": run.seed, **run.labels}.get(spec.tune_within or "")
        return run.variant, cell, tuple(run.labels.get(name, "") for name in spec.tune)

    by_arm = defaultdict(list)
    for (variant, cell, values), runs in group_by(dataset.runs[MAIN].runs, key).items():
        # Only runs of one size are set against each other, so a run's size is its pair, and not its setting.
        runs = [replace(run, size=run.labels.get(spec.pair or "")) for run in runs]
        slices = group_by(runs, lambda run: run.slice)
        scores = {where: read(dataset, arm, [], window=window).variant_arm for where, arm in slices.items()}
        setting = dict(zip(spec.tune, values, strict=True))
        by_arm[variant].append(Trial(variant, setting, slices, scores, cell, spec.separate_runs))
    return {variant: ranked(dataset, tried) for variant, tried in by_arm.items()}


def by_cell(tried: Sequence[Trial]) -> list[list[Trial]]:
    """One arm's trials, as a list for each size, budget or task that was tuned by itself."""
    return list(group_by(tried, lambda trial: trial.cell).values())


def chosen_runs(tried: Sequence[Trial], where: str | None) -> list[Run]:
    """The runs on one benchmark of the best trial in each cell, where `tried` is ranked."""
    return [run for rivals in by_cell(tried) for run in rivals[0].runs.get(where, [])]


def ranked(dataset: Dataset, tried: Sequence[Trial], *, on_survivors: bool = False) -> list[Trial]:
    """The trials by their mean distance behind the best in each place, which allows for how hard that is.

    A trial that lost runs, or lacks a benchmark or a pair, comes last, since what is left flatters it.
    That is waived `on_survivors`, or if the dataset chooses so.
    """
    on_survivors = on_survivors or dataset.spec.choose.get("tuning") == "survivors"
    sign = dataset.runs[MAIN].metric.sign
    best: dict[_Place, float] = {}
    places_of_cell: dict[str | None, set[_Place]] = defaultdict(set)
    for trial in tried:
        places_of_cell[trial.cell].update(trial.means)
        for place, value in trial.means.items():
            best[place] = max(best.get(place, -np.inf), sign * value)

    def rank(trial: Trial) -> tuple[bool, bool, float]:
        regrets = [best[place] - sign * value for place, value in trial.means.items()]
        is_partial = trial.overall.failed > 0 or len(regrets) < len(places_of_cell[trial.cell])
        return not trial.overall.scores, is_partial and not on_survivors, fmean(regrets or [0])

    return sorted(tried, key=rank)


def as_grid(dataset: Dataset, trials: Sequence[Trial], decisions: Decisions) -> list[Tried]:
    """Describe the ranked trials of one cell, and record the choice of the first in `decisions`."""
    best, sign = trials[0], dataset.runs[MAIN].metric.sign
    deviations = [deviation for trial in trials for deviation, _ in _spreads(trial) if deviation]
    usual_deviation = median(deviations or [np.inf])

    # The trials that would win under another reading, each with the keys that state that reading.
    other_winners: dict[str, SpecKeys] = {}
    survivor = ranked(dataset, trials, on_survivors=True)[0]
    if survivor is not best:
        other_winners[survivor.name] = {"choose": {"tuning": "survivors"}}
    grid, leaders = [], []
    for trial in trials:
        behind = [best.means[place] - value for place, value in trial.means.items() if place in best.means]
        settings = {name: as_setting(value) for name, value in trial.setting.items()}
        variance = sum(deviation**2 / count for deviation, count in _spreads(trial))
        error = math.sqrt(variance) / max(1, len(trial.seeds))
        tried = Tried(trial.variant, trial.cell, settings, trial.name, np.nan, error)
        if trial is best:
            if behind:
                tried = replace(tried, regret=0, is_chosen=True)
        elif cut_off := _cut_off(trial, best):
            step, gap = cut_off
            tried = replace(tried, is_unseen=math.isnan(gap))
            if sign * gap > 0:
                leaders.append((sign * gap, trial.name, step))
        elif behind and not trial.overall.failed:
            hidden_lead = _lead_without_collapses(trial, best, sign, usual_deviation)
            tried = replace(tried, regret=sign * fmean(behind), hidden_lead=hidden_lead)
        grid.append(tried)
    if leaders:
        _, name, step = max(leaders)
        other_winners[name] = {"at": step}

    if len(trials) > 1:
        decisions.choose(
            "tuning",
            "complete",
            *([f"{best.name} for {best.cell}"] if best.cell else []),
            open_to=other_winners,
            audit="tuning",
            helps=best.variant,
            facts={"variant": best.variant, "setting": best.name, "count": len(trials)},
        )
    return grid


def _spreads(trial: Trial) -> list[tuple[float, int]]:
    """The standard deviation and the count of its seeds, in each benchmark and pair that has several."""
    return [(values.std(ddof=1), len(values)) for values in trial.seeds.values() if len(values) > 1]


def _cut_off(trial: Trial, best: Trial) -> tuple[float, float] | None:
    """The step at which the trial was cut off, and its gap to the best there, which is NaN if unknown.

    None if any of its runs ended by itself, or got as far as the best's.
    """
    if any(run.failure == "diverged" or run.complete or run.stopped_early for run in trial.all_runs):
        return None
    best_scores = [score for arm in best.scores.values() for score in arm.scores]
    scored_at = min((score.x[-1] for score in best_scores), default=0)
    if not scored_at and trial.overall.scores:
        return None  # the runs have no steps to fall short of
    started = [run for run in trial.all_runs if len(run.x)]
    ends = [float(run.x[-1]) for run in started]
    if any(end >= SAME_LENGTH * scored_at > 0 for end in ends):
        return None
    step = min(ends, default=np.inf)
    return step, _mean_at(started, step) - _mean_at([score.run for score in best_scores], step)


def _mean_at(runs: Sequence[Run], step: float) -> float:
    """The runs' mean score at a step; NaN if there are none, or one starts after it."""
    return fmean([np.interp(step, run.x, run.y, np.nan) for run in runs] or [np.nan])


def _lead_without_collapses(trial: Trial, best: Trial, sign: int, noise: float) -> float:
    """By how much the trial would beat the best, but for its seeds that collapsed to a finite score."""
    leads, any_collapsed = [], False
    for place in trial.seeds.keys() & best.means.keys():
        scores = sign * trial.seeds[place]
        is_stable = scores >= scores.max() - _COLLAPSED * noise
        any_collapsed |= not is_stable.all()
        leads.append(scores[is_stable].mean() - sign * best.means[place])
    return max(0, fmean(leads)) if any_collapsed else 0


def widened(estimate: Estimate, trials: Trials, comparison: Comparison) -> Estimate:
    """The estimate, widened because the best of several settings is partly the luckiest."""
    tunings = _tunings_behind(comparison, trials)
    # A lucky variant raises a gap only where higher is better. It always raises a chance of winning.
    if comparison.basis.metric.higher_is_better or comparison.quantity.no_effect:
        raising, lowering = tunings
    else:
        lowering, raising = tunings
    if len(raising) <= 1 and len(lowering) <= 1:
        return after_tuning(estimate, _mean_tries(raising), _mean_tries(lowering))
    if not estimate.bounds or _hides_its_luck(tunings):  # `unequal_searches` audits the second case
        return estimate
    # In a mean over many tunings, their luck does not average away as their noise does.
    raised_by, lowered_by = _mean_luck(raising), _mean_luck(lowering)
    method = f"{estimate.method}; widened for the luck of tuning"
    return estimate.map_interval(lambda low, high: (low - raised_by, high + lowered_by), method=method)


def unequal_searches(trials: Trials, case: Case) -> Iterator[Concern]:
    """A check for the audit. With one run a setting, each cell is a draw of a whole search, luck included.

    That is fair only if both arms searched as much.
    """
    tunings = _tunings_behind(case.comparison, trials)
    variant, baseline = map(_mean_tries, tunings)
    if variant != baseline and _hides_its_luck(tunings):
        side = 0 if variant > baseline else 1
        yield Concern("tuning.more_tries", favours=SIDES[side], arm=list(case.comparison.units)[side])


def _tunings_behind(comparison: Comparison, trials: Trials) -> list[Tunings]:
    """The variant's and the baseline's tunings that the comparison rests on. A mean has no baseline's."""
    where = comparison.slice
    tunings: list[Tunings] = [[], []]
    for side, arm in enumerate(comparison.units):
        tunings[side] = [
            rivals for rivals in by_cell(trials[arm]) if where is None or where in rivals[0].runs
        ]
    return tunings


def _hides_its_luck(tunings: list[Tunings]) -> bool:
    """Whether there are several cells, and a winner lacks the seeds that would show how lucky it may be."""
    winners = [rivals[0] for arm in tunings for rivals in arm if len(rivals) > 1]
    return max(map(len, tunings)) > 1 and any(len(winner.overall.values) < 2 for winner in winners)


def _mean_tries(tunings: Tunings) -> float:
    return fmean(map(len, tunings)) if tunings else 1


def _mean_luck(tunings: Tunings) -> float:
    """The most that a cell's winner is expected to gain from being the best of its settings, on average."""
    luck = 0.0
    for winner, *losers in tunings:
        if losers:
            luck += expected_maximum(1 + len(losers)) * mean(winner.overall.values, "").error / len(tunings)
    return luck
