"""Comparisons of loss against compute at several sizes, and the table that they are read from."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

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


class Point(NamedTuple):
    """A size's result: the mean over its seeds, in logs."""

    compute: float
    loss: float
    tokens: float = math.nan
    """Or steps, where the runs give only those."""
    params: float = math.nan


Points = dict[str, Point]
"""By the name of the size."""
Row = Mapping[Hashable, Any]


@dataclass
class Contrast:
    """One variant against the baseline in one slice, on the sizes that could be used."""

    variant: str
    slice: str | None
    variant_points: Points
    baseline_points: Points
    is_paired: bool
    """Whether the arms have the same sizes. If not, one curve is fitted through both."""
    basis: Basis

    def __post_init__(self) -> None:
        arms = self.variant_points, self.baseline_points
        self.has_both_arms = all(arms)
        self.columns = [np.reshape(list(points.values()), (-1, len(Point._fields))).T for points in arms]
        """The variant's points and the baseline's, each as [the fields of a `Point`, sizes]."""
        self.arms = [Arm(compute, loss) for compute, loss, *_ in self.columns]
        self.fit = self._fit_of(self.arms[0]) if self.has_both_arms else None

    def comparisons(self, kind: str = "gap") -> list[Comparison]:
        """The gap, its trend and the compute multiplier."""
        variant, baseline = self.arms
        is_corrected = not self.is_paired or np.abs(variant.x - baseline.x).max() > SAME_SIZE
        quantity = gap_quantity(kind, equal="compute" if is_corrected else "")

        def compare(arm: Arm, fit: Gaps | None) -> list[Comparison]:
            obstacle = design_obstacle(arm, baseline) if self.has_both_arms else NO_RUNS
            gap = loss_gap(quantity, self.variant, self.slice, self.basis, fit, obstacle)
            return [gap, *trend_and_multiplier(gap, fit, arm, baseline)]

        comparisons = compare(variant, self.fit)
        if not self.fit:
            return comparisons
        extra, has_tokens = self._extra_tokens()
        # Runs that end a little apart, either way, only add to the noise.
        is_one_sided = abs(extra.mean()) > SAME_SIZE and extra.min() * extra.max() >= 0
        if not (is_one_sided or np.abs(extra).max() > _SCATTER):
            return comparisons

        # The baseline's sizes differ in more than tokens, so its law cannot say what tokens alone are worth.
        extremes = []
        for worth in (0, max(_STEEPEST, 2 * abs(self.fit.slope))):
            moved = Arm(variant.size / np.exp(extra), variant.loss * np.exp(worth * extra / 100))
            extremes.append(compare(moved, self._fit_of(moved)))
        shares = 100 * np.exp([extra.min(), extra.max()])

        def check(without: list[Comparison], case: Case) -> Iterator[Concern]:
            """The verdict must stand whether the extra tokens are worth nothing, or as much as can be."""
            yield Concern(
                "budget.corrected",
                without=[case.interval_of(extreme.estimate) for extreme in without],
                uncorrected=without[0].estimate,
                shares=shares,
                known=has_tokens,
            )

        return [
            replace(comparison, checks=[partial(check, without)])
            for comparison, *without in zip(comparisons, *extremes, strict=True)
        ]

    def _fit_of(self, variant: Arm) -> Gaps | None:
        if self.is_paired:
            return paired(variant, self.arms[1])
        curve = shared_curve(variant, self.arms[1])
        return curve.compare() if curve else None

    def _extra_tokens(self) -> tuple[Floats, bool]:
        """At each size, the part of the arms' difference in log compute that may be one of tokens read.

        Also whether the tokens are known. If not, that part is the whole.
        """
        compute, _, tokens, params = np.log(self.columns[0])
        base_compute, _, base_tokens, base_params = np.log(self.columns[1])
        has_tokens = bool(np.isfinite([*tokens, *base_tokens]).all())
        if has_tokens and np.abs(tokens - through(base_compute, base_tokens, compute, 1)).max() < SAME_SIZE:
            return np.zeros_like(compute), True  # with this compute, the baseline would have read as many
        twins = [base_compute, base_tokens]
        if not self.is_paired:
            if not np.isfinite([*params, *base_params]).all():  # compute a token can stand in for size
                if not has_tokens:
                    return np.zeros_like(compute), False
                params, base_params = compute - tokens, base_compute - base_tokens
            twins = [through(base_params, column, params, 1) for column in twins]
        more_compute, more_tokens = np.nan_to_num(np.subtract([compute, tokens], twins))
        if not has_tokens:
            return more_compute, False
        return np.clip(more_tokens, np.minimum(more_compute, 0), np.maximum(more_compute, 0)), True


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

    bases = {}
    for variant, where in product(variants, runs.slices):
        arms = runs.arm(variant, where), runs.arm(baseline, where)
        bases[variant, where] = read(dataset, *arms, table=table, follows_law=True)
    scored_arms = [(variant, arm) for (variant, _), basis in bases.items() for arm in basis.arms if arm.runs]
    finals = final_losses(arms_frame(scored_arms, has_axis=True))
    pairs = pair_by_size(finals, baseline)

    rows = rows_by_arm(pairs)
    contrasts = [contrast_of(*key, rows.get(key, []), basis) for key, basis in bases.items()]
    for contrast in contrasts:
        if contrast.is_paired:
            for arm, other in zip(contrast.basis.arms, (baseline, contrast.variant), strict=True):
                if unmatched := [size for size in arm.by_size() if size not in contrast.variant_points]:
                    note = Message("note.no_such_size", other=other)
                    notes.append(note.about(f"{arm.variant} (size {listed(unmatched)})", contrast.slice))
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
            row["size"]: Point(*(row.get(prefix + name, math.nan) for name in Point._fields)) for row in rows
        }

    return Contrast(variant, where, points(""), points("baseline_"), is_paired, basis)
