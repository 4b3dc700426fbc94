"""Loss against compute, at several sizes: the table, each run's result, and each variant's comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from archbook.comparison.loss_gaps import (
    FEWEST_SIZES,
    NO_RUNS,
    design_obstacle,
    gap_quantity,
    loss_gap,
    trend_and_multiplier,
)
from archbook.comparison.model import Basis, Comparison, baseline_and_variants
from archbook.comparison.reading import read
from archbook.comparison.scores import Scores
from archbook.notes import Befell, Remark, Said
from archbook.phrases import listed
from archbook.runs import Column, Dataset, TableSchema
from archbook.runs.common_columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.runs.model import Run
from archbook.runs.status import on_log_axes
from archbook.stats.laws import PowerLaw, fit_laws
from archbook.stats.scaling import Arm, Gaps, paired, shared_curve

FLOPS_PER_PFLOPS_DAY = 8.64e19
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


Points = dict[str, Point]


@dataclass(frozen=True)
class Contrast:
    """One variant against the baseline in one slice, on the sizes that could be used."""

    variant: str
    slice: str | None
    ours: Points
    theirs: Points
    is_paired: bool
    basis: Basis

    @cached_property
    def fit(self) -> Gaps | None:
        if not (self.ours and self.theirs):
            return None
        if self.is_paired:
            return paired(arm(self.ours), arm(self.theirs))
        curve = shared_curve(arm(self.ours), arm(self.theirs))
        return curve.compare() if curve else None

    def comparisons(self, kind: str = "gap") -> list[Comparison]:
        """The gap, its trend and the compute multiplier."""
        ours, theirs = arm(self.ours), arm(self.theirs)
        obstacle = design_obstacle(ours, theirs) if self.ours and self.theirs else NO_RUNS
        gap = loss_gap(gap_quantity(kind), self.variant, self.slice, self.basis, self.fit, obstacle)
        return [gap, *trend_and_multiplier(gap, self.fit, ours, theirs)]


@dataclass(frozen=True)
class Scaling:
    baseline: str
    variants: Sequence[str]
    slices: Sequence[str | None]
    runs: Sequence[Run]
    points: dict[tuple[str, str | None], Points]
    laws: dict[tuple[str, str | None], PowerLaw]
    contrasts: Sequence[Contrast]
    notes: Sequence[Remark]


def arm(points: Points) -> Arm:
    return Arm(np.array([p.compute for p in points.values()]), np.array([p.loss for p in points.values()]))


def analyse_scaling(dataset: Dataset, table: str) -> Scaling:
    baseline, variants = baseline_and_variants(dataset, table)
    notes: list[Remark] = []
    runs = dataset.runs[table]
    runs = replace(runs, runs=[on_log_axes(run, "compute", notes) for run in runs.runs])
    contrasts = []
    points: dict[tuple[str, str | None], Points] = {}
    drawn: dict[tuple[str, str | None], list[Run]] = {}
    for variant, where in product(variants, runs.slices):
        basis = read(
            dataset, runs.arm(variant, where), runs.arm(baseline, where), table=table, follows_law=True
        )
        contrasts.append(_contrast(variant, where, basis))
        notes += _unmatched(contrasts[-1], baseline)
        for name, scores in zip((variant, baseline), basis.arms, strict=True):
            points.setdefault((name, where), _points(scores))
            drawn.setdefault((name, where), [_against_compute(run) for run in scores.runs])
    laws: dict[tuple[str, str | None], PowerLaw] = {}
    for where in runs.slices:
        arms = {key: arm(found) for key, found in points.items() if found and key[1] == where}
        laws |= {key: law for key, law in zip(arms, fit_laws([*arms.values()]), strict=True) if law}
    curves = [run for found in drawn.values() for run in found]
    return Scaling(baseline, variants, runs.slices, curves, points, laws, contrasts, notes)


def _against_compute(run: Run) -> Run:
    """A log may give only the whole run's compute beside each step."""
    compute = run.points["compute"]
    return replace(run, x=compute).keep(np.diff(compute, append=np.inf) != 0)


def _points(scores: Scores) -> Points:
    points = {
        size: Point(*map(float, np.exp(np.log([(s.at("compute"), s.value) for s in seeds]).mean(axis=0))))
        for size, seeds in scores.by_size().items()
    }
    return dict(sorted(points.items(), key=lambda item: item[1].compute))


def _contrast(variant: str, where: str | None, basis: Basis) -> Contrast:
    """Pair the sizes, unless too few match and a shared curve can make use of more."""
    ours, theirs = map(_points, basis.arms)
    shared = [size for size in ours if size in theirs]
    if not shared or len(shared) < FEWEST_SIZES <= min(len(ours), len(theirs)):
        if ours and theirs:
            basis.ledger.note("sizes", "shared curve", variant, fewest=FEWEST_SIZES)
        return Contrast(variant, where, ours, theirs, False, basis)
    ours, theirs = ({size: points[size] for size in shared} for points in (ours, theirs))
    return Contrast(variant, where, ours, theirs, True, basis)


def _unmatched(contrast: Contrast, baseline: str) -> list[Befell]:
    names = contrast.variant, baseline
    return [
        Befell(Said("note.no_such_size", other=other), f"{name} (size {listed(alone)})", contrast.slice)
        for name, other, scores in zip(names, reversed(names), contrast.basis.arms, strict=True)
        if contrast.is_paired and (alone := [size for size in scores.by_size() if size not in contrast.ours])
    ]
