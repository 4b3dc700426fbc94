"""Each arm at each of its settings, and the choice of the one that it is compared at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.choices import Keys, Ledger
from archbook.comparison.model import Basis
from archbook.comparison.reading import read
from archbook.comparison.scores import Scores, average
from archbook.notes import Said
from archbook.runs import MAIN, Dataset
from archbook.runs.lengths import SAME_LENGTH
from archbook.runs.model import Run, group_by
from archbook.runs.names import summaries
from archbook.runs.settings import as_setting


@dataclass(frozen=True)
class Trial:
    """One arm at one setting. An arm that was not tuned has one."""

    variant: str
    setting: Mapping[str, str]
    runs: Mapping[str | None, Sequence[Run]]
    bases: Mapping[str | None, Basis]
    """By benchmark, as `runs` is."""

    @cached_property
    def overall(self) -> Scores:
        means = summaries(self.bases)
        arms = [basis.ours for where, basis in self.bases.items() if where not in means]
        return average(arms) if arms[1:] else arms[0]

    @property
    def name(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.setting.items())

    def read_as(self, bases: Mapping[str | None, Basis]) -> "Trial":
        """Where those comparisons are made."""
        readers = {where: basis.reader for where, basis in bases.items() if basis.reader}
        own = {w: replace(b, ours=readers[w](self.runs[w])) for w, b in self.bases.items() if w in readers}
        return replace(self, bases={**self.bases, **own})


def trials(dataset: Dataset, window: float) -> dict[str, list[Trial]]:
    """By variant, each read by itself, the best first."""
    tuned, pair = dataset.spec.tune, dataset.spec.pair
    found = []
    for (variant, *values), group in group_by(
        dataset.runs[MAIN].runs, lambda run: (run.variant, *(run.labels.get(name, "") for name in tuned))
    ).items():
        # A setting is no size: the arms' best ones need not match.
        slices = group_by((replace(run, size=run.labels.get(pair or "")) for run in group), lambda r: r.slice)
        bases = {where: read(dataset, arm, [], window=window) for where, arm in slices.items()}
        found.append(Trial(variant, dict(zip(tuned, values, strict=True)), slices, bases))
    return {name: ranked(dataset, own) for name, own in group_by(found, lambda trial: trial.variant).items()}


def ranked(dataset: Dataset, tried: Sequence[Trial], way: str = "") -> list[Trial]:
    """A setting that lost runs comes after those that lost none, as its survivors flatter it."""
    sign = -1 if dataset.runs[MAIN].metric.higher_is_better else 1
    strict = (way or dataset.spec.choose.get("tuning")) != "survivors"

    def rank(trial: Trial) -> tuple[bool, bool, float]:
        values = trial.overall.values
        return (
            not len(values),
            strict and trial.overall.failed > 0,
            sign * values.mean() if len(values) else 0,
        )

    return sorted(tried, key=rank)


def as_grid(dataset: Dataset, tried: Sequence[Trial], ledger: Ledger) -> list[Run]:
    """One arm's settings for the audit. The choice among them is open if a loser might have won."""
    best, grid = tried[0], []
    others: dict[str, Keys] = {}
    if (survivor := ranked(dataset, tried, "survivors")[0]) is not best:
        others[survivor.name] = {"choose": {"tuning": "survivors"}}
    leads = {}
    for place, trial in enumerate(tried):
        settings = {name: as_setting(value) for name, value in trial.setting.items()}
        run = Run(trial.variant, None, None, None, np.zeros(1), np.array([place]), settings=settings)
        step, lead = _lead_when_cut(trial, best, bool(dataset.runs[MAIN].metric.higher_is_better))
        leads[lead if lead > 0 else 0] = trial.name, step
        if step or trial.overall.failed:
            run = run.failed("unfinished" if np.isnan(lead) else "unusable", Said("why.before_siblings"))
        grid.append(replace(run, source=trial.name))
    if max(leads) > 0:
        name, step = leads[max(leads)]
        others[name] = {"at": step}
    if tried[1:]:
        facts = {"variant": best.variant, "setting": best.name, "count": len(tried)}
        ledger.choose("tuning", "complete", open_to=others, audit="tuning", helps=best.variant, facts=facts)
    return grid


def _lead_when_cut(trial: Trial, best: Trial, higher_is_better: bool) -> tuple[float, float]:
    """Where a setting's runs were all cut off, and by how much it then led; NaN if that is unknown."""
    runs = [run for arm in trial.runs.values() for run in arm]
    theirs = [score for basis in best.bases.values() for score in basis.ours.scores]
    stop = min((score.x[-1] for score in theirs), default=0)
    ended = (
        run.failure == "diverged"
        or run.complete
        or run.stopped_early
        or run.x[-1:].sum() >= SAME_LENGTH * stop > 0
        for run in runs
    )
    if trial is best or any(ended) or (not stop and trial.overall.scores):
        return 0, 0
    if not (runs := [run for run in runs if len(run.x)]):
        return np.inf, np.nan
    step = float(min(run.x[-1] for run in runs))
    ours, rival = (
        np.mean([np.interp(step, run.x, run.y, np.nan) for run in own] or np.nan)
        for own in (runs, [score.run for score in theirs])
    )
    return step, float((ours - rival) * (1 if higher_is_better else -1))
