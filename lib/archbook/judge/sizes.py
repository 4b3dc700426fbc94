"""Comparisons of loss against compute at several sizes, and the table that they are read from."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data import Column, Dataset, TableSchema
from archbook.data.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.data.model import Run, group_by
from archbook.data.runs.outliers import on_log_axes
from archbook.judge.finals import arms_frame, final_losses, pair_by_size
from archbook.judge.loss_gaps import (
    FEWEST_SIZES,
    NO_RUNS,
    design_obstacle,
    gap_quantity,
    loss_gap,
    trend_and_multiplier,
)
from archbook.judge.model import Basis, Case, Comparison, Concern, baseline_and_variants
from archbook.judge.reading import read
from archbook.judge.unrolling import UNROLLED, unrolled
from archbook.stats.estimate import Floats
from archbook.stats.regression import through
from archbook.stats.scaling import SAME_SIZE, Arm, Gaps, paired, shared_curve

FLOPS_PER_PFLOPS_DAY = 8.64e19
_SCATTER = 0.1
"""How far, in logs, the ends of equally long runs may stray."""
_STEEPEST = 15
"""The most that an e-fold of tokens is worth, in per cent of loss, as for an undertrained model."""
SIZE = Column("size", "label", required=True, aliases=("model_size", "rung", "scale"))
SCHEMA = TableSchema(
    (
        VARIANT,
        SIZE,
        Column(
            "compute",
            "number",
            required=True,
            aliases=("pflops_days",),
            formulas=(f"flops / {FLOPS_PER_PFLOPS_DAY}", f"6 * params * tokens / {FLOPS_PER_PFLOPS_DAY}"),
        ),
        LOSS,
        Column("slice", "label"),
        SEED,
        Column("flops", "number", aliases=("train_flops", "total_flops", "total_flos")),
        PARAMS,
        UNROLLED,
        TOKENS,
    ),
    value="loss",
    curve=("variant", "slice", "size", "seed"),
    progress="compute",
)
PRINTED_LAWS = TableSchema(
    (
        VARIANT,
        Column("slice", "label"),
        Column("coefficient", "number", required=True),
        Column("exponent", "number", required=True),
    )
)


@dataclass(frozen=True)
class Point:
    """A size's result: the mean over its seeds, in logs."""

    compute: float
    loss: float
    tokens: float = math.nan
    """Or steps, where the runs give only those."""
    params: float = math.nan


Points = dict[str, Point]
"""By the name of the size."""
Row = Mapping[Hashable, Any]


@dataclass(frozen=True)
class Contrast:
    """One variant against the baseline in one slice, on the sizes that could be used."""

    variant: str
    slice: str | None
    variant_points: Points
    baseline_points: Points
    is_paired: bool
    """Whether the arms have the same sizes. If not, one curve is fitted through both."""
    basis: Basis

    @cached_property
    def arms(self) -> tuple[Arm, Arm]:
        """The variant's points and the baseline's, as the estimators take them."""
        return _as_arm(self.variant_points), _as_arm(self.baseline_points)

    @property
    def has_both_arms(self) -> bool:
        return bool(self.variant_points and self.baseline_points)

    @cached_property
    def fit(self) -> Gaps | None:
        if not self.has_both_arms:
            return None
        if self.is_paired:
            return paired(*self.arms)
        curve = shared_curve(*self.arms)
        return curve.compare() if curve else None

    def comparisons(self, kind: str = "gap") -> list[Comparison]:
        """The gap, its trend and the compute multiplier."""
        comparisons = self._unchecked(kind)
        if not self.fit:
            return comparisons
        extra = self._extra_tokens()
        if not _is_beyond_scatter(extra):
            return comparisons
        # The baseline's sizes differ in more than tokens, so its law cannot say what tokens alone are worth.
        steepest = max(_STEEPEST, 2 * abs(self.fit.slope))
        if_worthless, if_steepest = (self._without(extra, worth)._unchecked(kind) for worth in (0, steepest))
        facts = {"shares": (100 * np.exp(extra.min()), 100 * np.exp(extra.max())), "known": self._has_tokens}
        return [
            replace(comparison, checks=[partial(_check_correction, extremes, facts)])
            for comparison, *extremes in zip(comparisons, if_worthless, if_steepest, strict=True)
        ]

    def _unchecked(self, kind: str) -> list[Comparison]:
        variant, baseline = self.arms
        obstacle = design_obstacle(variant, baseline) if self.has_both_arms else NO_RUNS
        is_corrected = not self.is_paired or bool(np.any(np.abs(variant.x - baseline.x) > SAME_SIZE))
        quantity = gap_quantity(kind, equal="compute" if is_corrected else "")
        gap = loss_gap(quantity, self.variant, self.slice, self.basis, self.fit, obstacle)
        return [gap, *trend_and_multiplier(gap, self.fit, variant, baseline)]

    @property
    def _has_tokens(self) -> bool:
        return all(
            point.tokens > 0 for point in (*self.variant_points.values(), *self.baseline_points.values())
        )

    def _extra_tokens(self) -> Floats:
        """At each size, the part of the arms' difference in log compute that may be one of tokens read."""
        variant, baseline = _logs(self.variant_points), _logs(self.baseline_points)
        if self._has_tokens:
            on_the_ladder = through(baseline["compute"], baseline["tokens"], variant["compute"], 1)
            if np.abs(variant["tokens"] - on_the_ladder).max() < SAME_SIZE:
                return np.zeros(len(on_the_ladder))  # with this compute, the baseline would have read as many
        twins = baseline if self.is_paired else _baseline_at_equal_size(variant, baseline)
        compute, tokens = (np.nan_to_num(variant[name] - twins[name]) for name in ("compute", "tokens"))
        if not self._has_tokens:
            return compute
        return np.clip(tokens, np.minimum(compute, 0), np.maximum(compute, 0))

    def _without(self, extra: Floats, worth: float) -> "Contrast":
        """As if the variant had not read the `extra` tokens, whose e-fold is `worth` so many per cent."""
        moved = {
            size: Point(point.compute / math.exp(more), point.loss * math.exp(worth * more / 100))
            for (size, point), more in zip(self.variant_points.items(), extra, strict=True)
        }
        return replace(self, variant_points=moved)


def _as_arm(points: Points) -> Arm:
    compute = np.array([point.compute for point in points.values()])
    return Arm(compute, np.array([point.loss for point in points.values()]))


def _logs(points: Points) -> dict[str, Floats]:
    logs = {
        name: np.log([getattr(point, name) for point in points.values()])
        for name in ("compute", "tokens", "params")
    }
    return logs | {"compute a token": logs["compute"] - logs["tokens"]}


def _baseline_at_equal_size(variant: dict[str, Floats], baseline: dict[str, Floats]) -> dict[str, Floats]:
    """The baseline's log compute and tokens at the variant's sizes. Compute a token can stand in for size."""
    for size in ("params", "compute a token"):
        if np.isfinite(variant[size]).all() and np.isfinite(baseline[size]).all():
            return {
                name: through(baseline[size], baseline[name], variant[size], 1)
                for name in ("compute", "tokens")
            }
    return variant


def _is_beyond_scatter(extra: Floats) -> bool:
    """Whether one arm really read more. Runs that end a little apart, either way, only add to the noise."""
    if np.abs(extra).max() > _SCATTER:
        return True
    return bool(abs(extra.mean()) > SAME_SIZE and extra.min() * extra.max() >= 0)


def _check_correction(
    extremes: Sequence[Comparison], facts: Mapping[str, Any], case: Case
) -> Iterator[Concern]:
    """The verdict must stand whether the extra tokens are worth nothing, or as much as they can be."""
    without = [case.interval_of(extreme.estimate) for extreme in extremes]
    yield Concern("budget.corrected", without=without, uncorrected=extremes[0].estimate, **facts)


@dataclass(frozen=True)
class Scaling:
    """A table of runs at several sizes, from its curves to a `Contrast` for each variant and slice."""

    baseline: str
    variants: Sequence[str]
    slices: Sequence[str | None]
    runs: Sequence[Run]
    finals: pd.DataFrame
    pairs: pd.DataFrame
    contrasts: Sequence[Contrast]
    notes: Sequence[Message | str]


def analyse_scaling(dataset: Dataset, table: str) -> Scaling:
    """Read each run's result, merge the seeds of each size, and pair the arms' sizes."""
    baseline, variants = baseline_and_variants(dataset, table)
    notes: list[Message | str] = []
    runs = dataset.runs[table]
    counted = [unrolled(run, "compute", FLOPS_PER_PFLOPS_DAY) for run in runs.runs]
    runs = replace(runs, runs=[on_log_axes(run, "compute", notes) for run in counted])

    bases, scored_arms = {}, []
    for variant, where in product(variants, runs.slices):
        basis = read(
            dataset, runs.arm(variant, where), runs.arm(baseline, where), table=table, follows_law=True
        )
        bases[variant, where] = basis
        scored_arms += [(variant, arm) for arm in basis.arms if arm.runs]
    finals = final_losses(arms_frame(scored_arms, has_axis=True))
    pairs = pair_by_size(finals, baseline)

    rows = rows_by_arm(pairs)
    contrasts = [contrast_of(*key, rows.get(key, []), basis) for key, basis in bases.items()]
    for contrast in contrasts:
        if contrast.is_paired:
            notes += _notes_on_unmatched_sizes(contrast, baseline)
        elif contrast.has_both_arms:
            contrast.basis.decisions.note("sizes", "shared curve", contrast.variant, fewest=FEWEST_SIZES)
    # The baseline was read against each variant, and is drawn once.
    runs_by_arm = {(arm.variant, arm.runs[0].slice): arm.runs for _, arm in scored_arms}
    curves = [run for arm_runs in runs_by_arm.values() for run in arm_runs]
    return Scaling(baseline, variants, runs.slices, curves, finals, pairs, contrasts, notes)


def rows_by_arm(frame: pd.DataFrame) -> dict[tuple[str, str | None], list[Row]]:
    """The frame's rows, by variant and slice."""
    return group_by(
        frame.to_dict("records"),
        lambda row: (row["variant"], row["slice"] if pd.notna(row.get("slice")) else None),
    )


def contrast_of(variant: str, where: str | None, pairs: Sequence[Row], basis: Basis) -> Contrast:
    """The contrast of one variant in one slice, from its rows of `pair_by_size`."""
    is_paired = bool(pairs) and all(
        row.get("paired", True) and row["loss"] > 0 and row["baseline_loss"] > 0 for row in pairs
    )

    def points(prefix: str) -> Points:
        rows = [row for row in pairs if row[f"{prefix}loss"] > 0]
        if not is_paired:
            rows.sort(key=lambda row: row[f"{prefix}compute"])
        return {
            row["size"]: Point(*(row.get(prefix + field.name, math.nan) for field in fields(Point)))
            for row in rows
        }

    return Contrast(variant, where, points(""), points("baseline_"), is_paired, basis)


def _notes_on_unmatched_sizes(contrast: Contrast, baseline: str) -> list[Message]:
    notes = []
    for arm, other in zip(contrast.basis.arms, (baseline, contrast.variant), strict=True):
        if unmatched := [size for size in arm.by_size() if size not in contrast.variant_points]:
            rule = Message("note.no_such_size", other=other)
            notes.append(rule.about(f"{arm.variant} (size {listed(unmatched)})", contrast.slice))
    return notes
