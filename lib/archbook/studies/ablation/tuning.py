"""Each arm at each of its settings, and the one that it is compared at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.analysis.reading import Basis, Design, read
from archbook.analysis.scores import Scores
from archbook.analysis.training import check_grids
from archbook.findings.checks import Check
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Run, group_by
from archbook.runs.settings import as_setting
from archbook.studies.ablation.views import average


@dataclass(frozen=True)
class Trial:
    """One arm at one setting, read by itself."""

    variant: str
    setting: Mapping[str, str]
    runs: Mapping[str | None, Sequence[Run]]
    bases: Mapping[str | None, Basis]
    """By benchmark, as `runs` is."""

    @cached_property
    def overall(self) -> Scores:
        arms = [basis.reading.ours for basis in self.bases.values()]
        return average(arms) if arms[1:] else arms[0]

    @property
    def name(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.setting.items())


def trials(dataset: Dataset) -> dict[str, list[Trial]]:
    """By variant, the best first. An arm that was not tuned has one."""
    runs, tuned, pair = dataset.runs[MAIN], dataset.spec.tune, dataset.spec.pair
    found = []
    for (variant, *values), group in group_by(
        runs.runs, lambda run: (run.variant, *(run.labels.get(name, "") for name in tuned))
    ).items():
        # A setting is no size: the arms' best ones need not match.
        slices = group_by(
            (replace(run, size=run.labels.get(pair or "")) for run in group), lambda run: run.slice
        )
        bases = {
            where: read(dataset, MAIN, arm, [], Design(lambda *_: None)) for where, arm in slices.items()
        }
        found.append(Trial(variant, dict(zip(tuned, values, strict=True)), slices, bases))
    return {
        variant: sorted(own, key=lambda trial: _rank(dataset, trial))
        for variant, own in group_by(found, lambda trial: trial.variant).items()
    }


def check_tuning(dataset: Dataset, both: Sequence[Trial]) -> Check | None:
    if not dataset.spec.tune:
        return None
    grid = [
        Run(
            trial.variant,
            None,
            None,
            None,
            np.zeros(1),
            np.array([place]),
            settings={name: as_setting(value) for name, value in trial.setting.items()},
        )
        for place, trial in enumerate(both)
    ]
    return check_grids(dataset, grid, dataset.spec.tune)


def _rank(dataset: Dataset, trial: Trial) -> tuple[bool, bool, float]:
    """A setting that lost runs comes after those that lost none, as its survivors flatter it."""
    values, sign = trial.overall.values, -1 if dataset.runs[MAIN].metric.higher_is_better else 1
    return not len(values), trial.overall.failed > 0, sign * values.mean() if len(values) else 0
