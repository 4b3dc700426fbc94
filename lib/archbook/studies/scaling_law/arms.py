"""Reads each variant's finished models as a grid of sizes and tokens, with the law fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import Dataset
from archbook.data.model import Run, failure_notes, group_by, without_failed
from archbook.data.runs.outliers import trend_outliers
from archbook.data.spec import as_count
from archbook.findings import words
from archbook.judge.model import Refusal
from archbook.judge.scores import Scores, at_last
from archbook.judge.unrolling import unrolled
from archbook.stats.estimate import Floats
from archbook.stats.surface import Backtest, Surface, backtest, fit_surface
from archbook.stats.surface_grid import FLOPS_PER_USE, Grid, Mask, size_ranks
from archbook.stats.surface_residuals import indicators

UNNAMED = "the grid"
"""Stands for the variant where no column gives one."""
FAR = 25
"""A final loss this many per cent above the law is taken as diverged."""
OTHER_COST = np.log(1.05)
"""Costs that lie further apart than this, in logs, are different."""
_SMALLEST_COUNT = 1000
"""Fewer parameters or tokens than this are likely to be in millions or billions."""


@dataclass(frozen=True, eq=False)
class Arm:
    variant: str | None
    label: str
    runs: Sequence[Run]
    """Including those that failed."""
    approximate: bool = False
    """Whether its values are rough readings of a figure, which get no intervals."""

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
        losses, cost = (
            np.array([run.y[-1] for run in self.finished]),
            float(np.exp(np.log(self.costs).mean())),
        )
        return Grid(self._final("params"), self._final("tokens"), losses, cost)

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
        sizes = size_ranks(self.grid.params)
        for column in self.finished[0].settings:
            values = [run.settings.get(column) for run in self.finished]
            if all(isinstance(value, str) for value in values):
                families = indicators(np.array(values))
                span_sizes = all(len(set(sizes[family > 0])) > 2 for family in families)
                if span_sizes and self.law.tells_apart(families):
                    return column
        return None

    @property
    def has_small_counts(self) -> bool:
        """Whether its parameters or tokens seem to be in millions."""
        return bool((self.grid.params < _SMALLEST_COUNT).any() or (self.grid.tokens < _SMALLEST_COUNT).any())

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
        return run.failed("unfinished", Message("why.before_plan", planned=run.planned))
    if not run.failure and min(run.key["params"], run.key["tokens"], run.y[-1]) <= 0:
        return run.failed("unusable", Message("why.not_positive"))
    return run


def read_arms(dataset: Dataset, runs: Sequence[Run]) -> list[Arm]:
    if not without_failed(runs):
        raise Refusal("no_loss", runs=runs)
    approximate = dataset.spec.evidence == "described"
    return [
        Arm(None if name == UNNAMED else name, dataset.label(name), arm_runs, approximate)
        for name, arm_runs in group_by(runs, lambda run: run.variant).items()
    ]


def with_far_runs_failed(arm: Arm, decisions: Decisions) -> Arm:
    """Take the runs far above the law as diverged, which a final loss alone cannot show."""
    far = [run for run, residual in zip(arm.finished, arm.residuals, strict=True) if residual > FAR]
    names = [run.name for run in far]
    if not far or decisions.choose("far_runs", "diverged", *names, arms=[arm.variant or ""]) == "counted":
        return arm
    why = Message("why.off_the_law")
    return replace(arm, runs=[run.failed("diverged", why) if run in far else run for run in arm.runs])


def notes_on(arms: Sequence[Arm]) -> list[Message | str]:
    """On the runs that failed, on counts that seem to be in millions, and on compute that is not 6 N D."""
    notes: list[Message | str] = list(failure_notes(run for arm in arms for run in arm.runs))
    for column in ("params", "tokens"):
        least = min(getattr(arm.grid, column).min(initial=np.inf) for arm in arms)
        if least < _SMALLEST_COUNT:
            notes.append(Message("note.small_counts", column=column, least=least))
    if unusual := [arm for arm in arms if abs(np.log(arm.grid.cost / FLOPS_PER_USE)) > OTHER_COST]:
        notes.append(Message("note.other_cost", arms=unusual))
    return notes
