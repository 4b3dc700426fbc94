"""Reads an IsoFLOP sweep as profiles: for one variant and budget, the loss at each size."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import geometric_mean

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data.model import Run, group_by, without_failed
from archbook.data.runs.outliers import valley_outliers
from archbook.data.runs.settings import as_setting
from archbook.data.spec import as_count
from archbook.data.text import words
from archbook.stats.estimate import Floats
from archbook.stats.valleys import Valley
from archbook.studies.scaling_law.arms import UNNAMED, with_far_runs_failed

_SHAPE_WORDS = {"layer", "layers", "depth", "width", "dim", "hidden", "heads", "embd"}
_ROUNDING = 0.01


@dataclass(frozen=True, eq=False)
class Profile(Valley):
    variant: str
    budget: str
    """As the files spell it."""
    runs: Sequence[Run]
    """Including those that failed, but no retry that lost."""
    sizes: dict[float, list[Run]]
    """The finished runs, by rising size."""
    tries: Sequence[int]
    """For each size, at how many settings it gave a result."""

    @cached_property
    def flops(self) -> float:
        return _in_flops(self.budget)

    @property
    def variant_or_none(self) -> str | None:
        """As findings name it, which is not at all if no column gives one."""
        return None if self.variant == UNNAMED else self.variant

    def read(self, column: str) -> float:
        """Another column of the runs, interpolated at the best size. It is NaN unless they all have it."""
        values = self.by_size(column)
        return self.at_best(values) if self.fit and np.isfinite(values).all() else np.nan

    @property
    def attention_shares(self) -> Floats:
        """Attention's share of the compute, at each size."""
        flops = self.by_size("flops")
        return self.by_size("attention_flops") / np.where(flops > 0, flops, self.flops)

    @cached_property
    def attention(self) -> float:
        """Attention's share of the compute at the best size, or NaN."""
        flops = self.read("flops")
        share = self.read("attention_flops") / (flops if flops > 0 else self.flops)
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

    def by_size(self, column: str) -> Floats:
        return np.array(
            [np.mean([run.key.get(column, np.nan) for run in runs]) for runs in self.sizes.values()]
        )


def size_of(run: Run) -> float:
    return float(run.key["params"])


def _in_flops(label: str) -> float:
    """NaN unless it is a number. The column is read as labels, as a grid's may hold words like "long"."""
    count = as_count(label)
    return float(count) if isinstance(count, float | int) else math.nan


def profile_of(runs: Sequence[Run], tries: Sequence[int] = ()) -> Profile:
    """From one variant's runs at one budget."""
    sizes = group_by(sorted(without_failed(runs), key=size_of), size_of)
    losses = np.array([_mean_loss(seeds) for seeds in sizes.values()])
    return Profile(np.array(list(sizes)), losses, *variant_and_budget(runs[0]), runs, sizes, tries)


def variant_and_budget(run: Run) -> tuple[str, str]:
    return run.variant, run.labels.get("budget", "")


def read_profiles(
    runs: Sequence[Run], hold: Collection[str], decisions: Decisions, notes: list[Message | str]
) -> tuple[list[Profile], list[Run]]:
    """The profiles, by rising budget; and their runs, then any with no budget. A grid has no budgets."""
    profiles, rest = [], []
    for (_, budget), group in group_by(runs, variant_and_budget).items():
        if _in_flops(budget) > 0:
            finished = without_failed(group)
            sizes = np.array([size_of(run) for run in finished])
            is_far = valley_outliers(sizes, np.array([run.y[-1] for run in finished]))
            group = _with_retries_named(group, hold)
            group = with_far_runs_failed(group, is_far, "why.off_the_curve", decisions)
            profiles.append(_of_best_tries(group, decisions))
            continue
        rest += group
        if budget:
            notes += [Message("note.no_budget").about(run.name) for run in group]
    profiles.sort(key=lambda profile: profile.flops)
    return profiles, [run for profile in profiles for run in profile.runs] + rest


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


def _of_best_tries(runs: Sequence[Run], decisions: Decisions) -> Profile:
    """The profile of each size's best setting. It keeps every failure."""
    kept, tries = [], []
    for same_size in group_by(sorted(runs, key=size_of), size_of).values():
        settings = list(group_by(same_size, _tried_setting).values())
        finished = [seeds for seeds in settings if without_failed(seeds)]
        if not finished:
            kept += same_size
            continue
        best = min(finished, key=_mean_loss)
        kept += [run for run in same_size if run.failure or run in best]
        tries.append(len(finished))
        if len(settings) > 1:
            decisions.note("retries", "best", best[0].name, arms=[best[0].variant])
    return profile_of(kept, tries)


def _tried_setting(run: Run) -> tuple[tuple[str, str], ...]:
    """The labels that tell the tries at one size apart, such as a learning rate."""
    return tuple(
        (name, value) for name, value in run.labels.items() if name not in ("params", "tokens", "budget")
    )


def _mean_loss(seeds: Sequence[Run]) -> float:
    """The geometric mean of their final losses."""
    return geometric_mean(run.y[-1] for run in without_failed(seeds))
