"""Reads each variant's finished models as a grid of sizes and tokens, with the law fitted to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Run, failure_notes, group_by, without_failed
from archbook.data.runs.outliers import trend_outliers
from archbook.data.spec import as_count
from archbook.findings import words
from archbook.judge.scores import Scores, at_last
from archbook.judge.unrolling import unrolled
from archbook.stats.estimate import Floats
from archbook.stats.surface import Backtest, Surface, backtest, fit_surface
from archbook.stats.surface_grid import FLOPS_PER_USE, Grid, Mask
from archbook.stats.surface_residuals import indicators

UNNAMED = "the grid"
"""Stands for the variant where no column gives one."""
FAR = 25
"""A final loss this many per cent above the law is taken as diverged."""
OTHER_COST = np.log(1.05)
"""Costs that lie further apart than this, in logs, are different."""
SMALLEST_COUNT = 1000
"""Fewer parameters or tokens than this are likely to be in millions or billions."""


@dataclass(frozen=True, eq=False)
class Arm:
    variant: str | None
    label: str
    runs: Sequence[Run]
    """Including those that failed."""

    @cached_property
    def finished(self) -> list[Run]:
        return without_failed(self.runs)

    @cached_property
    def costs(self) -> Floats:
        """Each run's FLOPs for a parameter and a token, where the runs give them."""
        costs = self._final("flops") / self._final("params") / self._final("tokens")
        return costs[costs > 0] if (costs > 0).any() else np.array([FLOPS_PER_USE])

    @cached_property
    def grid(self) -> Grid:
        losses = np.array([run.y[-1] for run in self.finished])
        return Grid(self._final("params"), self._final("tokens"), losses, np.exp(np.log(self.costs).mean()))

    @cached_property
    def law(self) -> Surface | None:
        return fit_surface(self.grid)

    @cached_property
    def backtest(self) -> Backtest | None:
        return backtest(self.law) if self.law else None

    @property
    def misfits(self) -> bool:
        """Whether the law's residuals have a pattern."""
        return bool(self.law and self.law.scatter.misfits)

    @property
    def misses_the_largest(self) -> bool:
        """Whether a law fitted to the smaller runs fails to predict the largest."""
        return bool(self.backtest and not self.backtest.holds)

    @cached_property
    def mixture(self) -> str | None:
        """A column that sorts the runs into families, which each span several sizes and differ in loss."""
        if not self.law:
            return None
        for column in self.finished[0].settings:
            values = [run.settings.get(column) for run in self.finished]
            if all(isinstance(value, str) for value in values):
                families = indicators(np.array(values))
                span_sizes = all(len(set(self.grid.sizes[family > 0])) > 2 for family in families)
                if span_sizes and self.law.tells_apart(families):
                    return column
        return None

    @property
    def residuals(self) -> Floats:
        """How far each finished run lies above the law, in per cent."""
        return 100 * np.expm1(self.law.residuals) if self.law else np.zeros(len(self.grid))

    @cached_property
    def far(self) -> Mask:
        """The finished runs whose loss is likelier a failure than a result. They set no chart's axis."""
        if self.law or not len(self.grid):
            return self.residuals > FAR
        return trend_outliers(self.grid.flops, self.grid.loss)

    @cached_property
    def scores(self) -> Scores:
        return at_last(self.runs)

    def without_far_runs(self, decisions: Decisions) -> Self:
        return replace(
            self, runs=with_far_runs_failed(self.runs, self.residuals > FAR, "why.off_the_law", decisions)
        )

    def _final(self, column: str) -> Floats:
        return np.array([run.points[column][-1] if column in run.points else np.nan for run in self.finished])


def as_finished_model(run: Run) -> Run:
    """The run, named by its size and tokens, and marked as failed if it cannot be fitted."""
    if not run.key:  # it left no result, so only its labels say how large it was
        counts = {name: as_count(run.labels.get(name)) for name in ("params", "tokens")}
        run = replace(run, key={name: n for name, n in counts.items() if isinstance(n, float | int)})
    if "params" in run.key and "tokens" in run.key:
        run = replace(
            run, size=f"{words.short(run.key['params'])} on {words.short(run.key['tokens'])} tokens"
        )
    run = replace(unrolled(run, "flops"), variant=run.variant or UNNAMED)
    if run.complete is False:
        return run.failed("unfinished", Message("why.stopped_short", planned=run.planned))
    if not run.failure and min(run.key["params"], run.key["tokens"], run.y[-1]) <= 0:
        return run.failed("unusable", Message("why.not_positive"))
    return run


def read_arms(runs: Sequence[Run], label: Callable[[str], str] = str) -> list[Arm]:
    return [
        Arm(None if name == UNNAMED else name, label(name), arm_runs)
        for name, arm_runs in group_by(runs, lambda run: run.variant).items()
    ]


def with_far_runs_failed(runs: Sequence[Run], is_far: Mask, why: str, decisions: Decisions) -> list[Run]:
    """Take the finished runs that are far above the rest as diverged."""
    far = list(compress(without_failed(runs), is_far))
    names = [run.name for run in far]
    if far and decisions.choose("far_runs", "diverged", *names, arms=[runs[0].variant]) == "counted":
        far = []
    return [run.failed("diverged", Message(why)) if run in far else run for run in runs]


def notes_on(arms: Sequence[Arm]) -> list[Message | str]:
    """On the runs that failed, on counts that seem to be in millions, and on compute that is not 6 N D."""
    notes: list[Message | str] = list(failure_notes(run for arm in arms for run in arm.runs))
    for column in ("params", "tokens"):
        least = min(getattr(arm.grid, column).min(initial=np.inf) for arm in arms)
        if least < SMALLEST_COUNT:
            notes.append(Message("note.small_counts", column=column, least=least))
    if unusual := [arm for arm in arms if abs(np.log(arm.grid.cost / FLOPS_PER_USE)) > OTHER_COST]:
        notes.append(Message("note.other_cost", arms=unusual))
    return notes
