"""Reads an IsoFLOP sweep as profiles: for one variant and budget, the loss at each size."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data.model import Run, group_by, without_failed
from archbook.data.runs.outliers import valley_outliers
from archbook.data.runs.settings import as_setting
from archbook.data.spec import as_count
from archbook.data.text import words
from archbook.judge.scores import Scores, at_last
from archbook.stats.estimate import Floats
from archbook.stats.valleys import Valley
from archbook.studies.scaling_law.arms import UNNAMED

_SHAPE_WORDS = {"layer", "layers", "depth", "width", "dim", "hidden", "heads", "embd"}
_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class Profile:
    variant: str
    budget: str
    """As the files spell it."""
    flops: float
    """That budget as a number."""
    runs: Sequence[Run]
    """Including those that failed, but no retry that lost."""
    tries: Sequence[int]
    """For each of the `sizes`, at how many settings it gave a result."""

    @property
    def variant_or_none(self) -> str | None:
        """As findings name it, which is not at all if no column gives one."""
        return None if self.variant == UNNAMED else self.variant

    @cached_property
    def sizes(self) -> dict[float, list[Run]]:
        """The finished runs, by rising size."""
        return group_by(sorted(without_failed(self.runs), key=size_of), size_of)

    @cached_property
    def valley(self) -> Valley:
        return Valley(
            np.array(list(self.sizes)), np.array([_mean_loss(runs) for runs in self.sizes.values()])
        )

    @property
    def scores(self) -> Scores:
        return at_last([replace(run, slice=self.budget) for run in self.runs])

    def at_best(self, column: str) -> float:
        """Another column of the runs, interpolated at the best size. It is NaN unless they all have it."""
        values = self._by_size(column)
        return self.valley.at_best(values) if self.valley.fit and np.isfinite(values).all() else np.nan

    @property
    def work(self) -> float:
        """Parameters times tokens, at the best size."""
        return float(np.exp(self.valley.at_best(np.log(self.valley.size * self._by_size("tokens")))))

    @property
    def attention_shares(self) -> Floats:
        """Attention's share of the compute, at each size."""
        flops = self._by_size("flops")
        return self._by_size("attention_flops") / np.where(flops > 0, flops, self.flops)

    @cached_property
    def attention(self) -> float:
        """Attention's share of the compute at the best size, or NaN."""
        flops = self.at_best("flops")
        share = self.at_best("attention_flops") / (flops if flops > 0 else self.flops)
        if share < -_ROUNDING or share >= 1:
            raise InputError(
                f"attention_flops is {share:.0%} of the compute of {self.variant} at the budget "
                f"{self.budget}. Give the part of each run's training FLOPs that attention takes, in the "
                "unit of the flops or budget column."
            )
        return 0 if share < _ROUNDING else share

    @property
    def other_flops(self) -> float:
        """What the best size spends outside attention."""
        return self.flops * (1 - self.attention)

    def _by_size(self, column: str) -> Floats:
        return np.array(
            [np.mean([run.key.get(column, np.nan) for run in runs]) for runs in self.sizes.values()]
        )


def size_of(run: Run) -> float:
    return float(run.key["params"])


def budget_in_flops(label: str | None) -> float:
    """NaN unless it is a number. The column is read as labels, as a grid's may hold words like "long"."""
    count = as_count(label)
    return float(count) if isinstance(count, float | int) else math.nan


def read_profiles(
    runs: Sequence[Run], hold: Collection[str], decisions: Decisions, notes: list[Message | str]
) -> tuple[list[Profile], list[Run]]:
    """The profiles, by rising budget; and the runs that have no budget, which in a grid is all of them."""
    profiles, rest = [], []
    for (variant, budget), group in group_by(
        runs, lambda run: (run.variant, run.labels.get("budget"))
    ).items():
        flops = budget_in_flops(budget)
        if budget and flops > 0:
            group = _with_far_runs_failed(_with_retries_named(group, hold), decisions)
            profiles.append(Profile(variant, budget, flops, *_best_tries(group, decisions)))
            continue
        rest += group
        if budget:
            notes += [Message("note.no_budget").about(run.name) for run in group]
    return sorted(profiles, key=lambda profile: profile.flops), rest


def _with_retries_named(runs: Sequence[Run], hold: Collection[str]) -> list[Run]:
    """Add its setting to the name of each run whose size was tried at several, and to what the audit sees."""
    by_size = group_by(runs, size_of)
    named = []
    for run in runs:
        tried, name = _tried_setting(run), run.size or ""
        if any(_tried_setting(other) != tried for other in by_size[size_of(run)]):
            name = ", ".join([name, *(f"{key} {value}" for key, value in tried)])
        settings = {**run.settings, **{key: as_setting(value) for key, value in tried}}
        # A model's shape is what a sweep varies, so the audit must not hold it equal.
        audited = {
            key: settings[key] for key in settings if key in hold or _SHAPE_WORDS.isdisjoint(words(key))
        }
        named.append(replace(run, size=name, settings=audited))
    return named


def _with_far_runs_failed(runs: list[Run], decisions: Decisions) -> list[Run]:
    """Take the runs far above the profile's curve as diverged."""
    finished = without_failed(runs)
    is_far = valley_outliers(
        np.array([size_of(run) for run in finished]), np.array([run.y[-1] for run in finished])
    )
    far = [finished[row] for row in np.flatnonzero(is_far)]
    names = [run.name for run in far]
    if not far or decisions.choose("far_runs", "diverged", *names, arms=[runs[0].variant]) != "diverged":
        return runs
    return [run.failed("diverged", Message("why.off_the_curve")) if run in far else run for run in runs]


def _best_tries(runs: Sequence[Run], decisions: Decisions) -> tuple[list[Run], list[int]]:
    """Keep each size's best setting, and every failure. Also count its settings that gave a result."""
    kept, tries = [], []
    for same_size in group_by(sorted(runs, key=size_of), size_of).values():
        settings = list(group_by(same_size, _tried_setting).values())
        finished = [seeds for seeds in settings if without_failed(seeds)]
        if not finished:
            kept += same_size
            continue
        best = min(finished, key=lambda seeds: _mean_loss(without_failed(seeds)))
        kept += [run for run in same_size if run.failure or run in best]
        tries.append(len(finished))
        if len(settings) > 1:
            decisions.note("retries", "best", best[0].name, arms=[best[0].variant])
    return kept, tries


def _tried_setting(run: Run) -> tuple[tuple[str, str], ...]:
    """The labels that tell the tries at one size apart, such as a learning rate."""
    return tuple(
        (name, value) for name, value in run.labels.items() if name not in ("params", "tokens", "budget")
    )


def _mean_loss(seeds: Sequence[Run]) -> float:
    """The geometric mean of their final losses."""
    return float(np.exp(np.mean([np.log(run.y[-1]) for run in seeds])))
