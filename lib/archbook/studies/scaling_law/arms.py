"""Each variant's finished models, as a grid with its law."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.analysis.scores import Score, Scores
from archbook.errors import InputError
from archbook.findings import words
from archbook.notes import Notes, worded
from archbook.phrases import counted, listed
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Run, failure_notes, group_by, sound
from archbook.stats.estimate import Floats
from archbook.stats.surface import Backtest, Surface, backtest, fit_surface
from archbook.stats.surface_grid import FLOPS_PER_USE, Grid, rungs

UNNAMED = "the grid"
"""Stands for the variant where no column gives one."""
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

    @property
    def opening(self) -> str:
        return f"For {self.label}" if self.variant else ""

    @property
    def scores(self) -> Scores:
        return Scores(self.runs, [Score(run, run.x[-1:], run.y[-1:]) for run in sound(self.runs)])


def place(params: float, tokens: float) -> str:
    return f"{words.short(params)} parameters and {words.short(tokens)} tokens"


def read_arms(dataset: Dataset, notes: Notes) -> list[Arm]:
    runs = [*map(_checked, dataset.runs[MAIN].runs)]
    notes += failure_notes(runs)
    if not sound(runs):
        raise InputError(f"no run has a final loss. {' '.join(worded(notes))}")
    rough = dataset.spec.evidence == "described"
    arms = [
        Arm(None if name == UNNAMED else name, dataset.label(name), own, _grid(sound(own)), rough)
        for name, own in group_by(runs, lambda run: run.variant).items()
    ]
    for column in ("params", "tokens"):
        if (least := min(getattr(arm.grid, column).min(initial=np.inf) for arm in arms)) < _FEWEST_COUNTED:
            notes.append(
                f"Warning: {column} is as low as {words.short(least)}. If it is in millions or billions, the "
                f"exponents hold, but A, B and all FLOPs do not. Give --derive '{column}={column}*1e9', say."
            )
    if costs := [arm for arm in arms if abs(np.log(arm.grid.cost / FLOPS_PER_USE)) > _OTHER_COST]:
        said = listed(f"{arm.grid.cost:.3g} N D for {arm.label}" for arm in costs)
        notes.append(f"From the flops column, a run's compute is taken as {said}, and not 6 N D.")
    notes += filter(None, map(_mixture, arms))
    return arms


def _counts(run: Run) -> list[float]:
    """Parameters and tokens, from its label, as a run whose loss is not finite has lost its points."""
    return [float(count) for count in [*(run.size or "nan").split(", "), "nan"][:2]]


def _checked(run: Run) -> Run:
    params, tokens = _counts(run)
    run = replace(
        run, variant=run.variant or UNNAMED, size=f"{words.short(params)} on {words.short(tokens)} tokens"
    )
    if run.complete is False:
        return run.failed("unfinished", "its log says that it did not reach its end")
    if not run.failure and min(params, tokens, run.y[-1]) <= 0:
        return run.failed("unusable", "its parameters, tokens or loss are zero or less")
    return run


def _grid(runs: Sequence[Run]) -> Grid:
    params, tokens, flops = (
        np.array([run.points[name][-1] if name in run.points else np.nan for run in runs])
        for name in ("params", "tokens", "flops")
    )
    costs = (flops / params / tokens)[flops > 0]
    cost = float(np.exp(np.log(costs).mean())) if len(costs) else FLOPS_PER_USE
    return Grid(params, tokens, np.array([run.y[-1] for run in runs]), cost)


def _mixture(arm: Arm) -> str | None:
    """A column of names, each of which spans several sizes, may hide two families under one law."""
    runs = sound(arm.runs)
    sizes = dict(zip(runs, rungs(arm.grid.params), strict=True))
    for name in runs[0].settings if runs else ():
        groups = group_by(runs, lambda run, name=name: run.settings.get(name))  # type: ignore[misc]
        spanning = all(len({sizes[run] for run in group}) > 2 for group in groups.values())
        if len(groups) > 1 and spanning and all(isinstance(value, str) for value in groups):
            return (
                f"Warning: one law was fitted to {counted(len(groups), 'value')} of '{name}' "
                f"({listed(map(str, groups), 4)}). For a law each, give --map 'variant={name}'."
            )
    return None
