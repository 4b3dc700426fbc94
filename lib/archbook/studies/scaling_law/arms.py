"""Each variant's finished models, as a grid with its law."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.comparison.model import Refusal
from archbook.comparison.scores import Scores, at_last
from archbook.notes import Remark, Said
from archbook.runs import Dataset
from archbook.runs.model import Run, failure_notes, group_by, sound
from archbook.runs.spec import as_count
from archbook.runs.status import above_the_trend
from archbook.stats.estimate import Floats
from archbook.stats.surface import Backtest, Surface, backtest, fit_surface
from archbook.stats.surface_grid import FLOPS_PER_USE, Grid, Mask, rungs
from archbook.wording import words

UNNAMED = "the grid"
"""Stands for the variant where no column gives one."""
FAR = 25
"""Per cent above the law."""
_FEWEST_COUNTED = 1000
_OTHER_COST = np.log(1.05)


@dataclass(frozen=True, eq=False)
class Arm:
    variant: str | None
    label: str
    runs: Sequence[Run]
    """Those that failed too."""
    grid: Grid
    approximate: bool
    """Its values are rough readings of a figure, and get no intervals."""

    @cached_property
    def law(self) -> Surface | None:
        return fit_surface(self.grid)

    @cached_property
    def backtest(self) -> Backtest | None:
        return backtest(self.law) if self.law else None

    @property
    def misses(self) -> Floats:
        """How far each run lies above the law, in per cent."""
        return 100 * np.expm1(self.law.residuals) if self.law else np.zeros(len(self.grid))

    @cached_property
    def far(self) -> Mask:
        """The runs whose final loss is likelier a failure than a result. They are kept, but set no axis."""
        if self.law or not len(self.grid):
            return self.misses > FAR
        return above_the_trend(self.grid.flops, self.grid.loss)

    @cached_property
    def scores(self) -> Scores:
        return at_last(self.runs)


def read_arms(dataset: Dataset, runs: Sequence[Run], notes: list[Remark]) -> list[Arm]:
    notes += failure_notes(runs)
    if not sound(runs):
        raise Refusal("no_loss", runs=runs)
    rough = dataset.spec.evidence == "described"
    arms = [
        Arm(None if name == UNNAMED else name, dataset.label(name), own, _grid(sound(own)), rough)
        for name, own in group_by(runs, lambda run: run.variant).items()
    ]
    for column in ("params", "tokens"):
        if (least := min(getattr(arm.grid, column).min(initial=np.inf) for arm in arms)) < _FEWEST_COUNTED:
            notes.append(Said("note.small_counts", column=column, least=least))
    if costs := [arm for arm in arms if abs(np.log(arm.grid.cost / FLOPS_PER_USE)) > _OTHER_COST]:
        notes.append(Said("note.other_cost", arms=costs))
    notes += filter(None, map(_mixture, arms))
    return arms


def checked(run: Run) -> Run:
    """Named by its size and tokens, and marked if it cannot be fitted."""
    counts = run.key or {name: as_count(run.labels.get(name)) for name in ("params", "tokens")}
    if all(isinstance(counts[name], float | int) for name in ("params", "tokens")):
        run = replace(run, size=f"{words.short(counts['params'])} on {words.short(counts['tokens'])} tokens")
    run = replace(run, variant=run.variant or UNNAMED)
    if run.complete is False:
        return run.failed("unfinished", Said("why.before_plan", planned=run.planned))
    if not run.failure and min(run.key["params"], run.key["tokens"], run.y[-1]) <= 0:
        return run.failed("unusable", Said("why.not_positive"))
    return run


def _grid(runs: Sequence[Run]) -> Grid:
    params, tokens, flops = (
        np.array([run.points[name][-1] if name in run.points else np.nan for run in runs])
        for name in ("params", "tokens", "flops")
    )
    costs = (flops / params / tokens)[flops > 0]
    cost = float(np.exp(np.log(costs).mean())) if len(costs) else FLOPS_PER_USE
    return Grid(params, tokens, np.array([run.y[-1] for run in runs]), cost)


def _mixture(arm: Arm) -> Said | None:
    """A column of names, each of which spans several sizes, may hide two families under one law."""
    runs = sound(arm.runs)
    sizes = dict(zip(runs, rungs(arm.grid.params), strict=True))
    for name in runs[0].settings if runs else ():
        groups = group_by(runs, lambda run, name=name: run.settings.get(name))  # type: ignore[misc]
        spanning = all(len({sizes[run] for run in group}) > 2 for group in groups.values())
        if len(groups) > 1 and spanning and all(isinstance(value, str) for value in groups):
            return Said("note.mixture", name=name, values=[*groups])
    return None
