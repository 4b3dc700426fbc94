"""Loss against compute, at several sizes: the table, each run's result, and each variant's comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from archbook.analysis.columns import LOSS, PARAMS, SEED, TOKENS, VARIANT
from archbook.analysis.loss_gaps import FEWEST_SIZES
from archbook.analysis.result import baseline_and_variants
from archbook.analysis.runs import (
    STOPPED_EARLY,
    Ledger,
    Run,
    check_loss,
    final_window,
    group_by,
    split_runs,
    stragglers,
)
from archbook.phrases import listed
from archbook.runs import Column, Dataset, TableSchema
from archbook.stats.laws import PowerLaw, fit_law
from archbook.stats.scaling import Arm, Comparison, paired, shared_curve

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

_LOPSIDED = np.log(1.25)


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
    runs: Sequence[Run]

    @cached_property
    def comparison(self) -> Comparison | None:
        if not (self.ours and self.theirs):
            return None
        if self.is_paired:
            return paired(arm(self.ours), arm(self.theirs))
        curve = shared_curve([arm(self.theirs), arm(self.ours)])
        return curve.compare(1) if curve else None


@dataclass(frozen=True)
class Scaling:
    baseline: str
    variants: Sequence[str]
    slices: Sequence[str | None]
    runs: Sequence[Run]
    points: dict[tuple[str, str | None], Points]
    laws: dict[tuple[str, str | None], PowerLaw]
    contrasts: Sequence[Contrast]
    notes: Sequence[str]


def arm(points: Points) -> Arm:
    return Arm(np.array([p.compute for p in points.values()]), np.array([p.loss for p in points.values()]))


def analyse_scaling(dataset: Dataset, table: str, tail: float | None) -> Scaling:
    """A run's result is its final point, or its mean over the last `tail` of its compute."""
    baseline, variants = baseline_and_variants(dataset, table)
    frame = dataset.tables[table]
    slices: list[str | None] = list(frame["slice"].cat.categories) if "slice" in frame else [None]
    ledger = Ledger(len(slices))
    runs = [
        check_loss(run, ledger, "compute")
        for run in split_runs(frame, "compute", "loss", {"slice": "slice", "size": "size"})
    ]
    runs = _mark_unfinished(runs, baseline, ledger)
    arms = group_by(runs, lambda run: (run.variant, run.slice))
    points = {key: _points(found, tail) for key, found in arms.items()}
    contrasts = []
    for variant in variants:
        for where in slices:
            keys = (variant, where), (baseline, where)
            ours, theirs = (points.get(key, {}) for key in keys)
            both = [run for key in keys for run in arms.get(key, [])]
            contrasts.append(_contrast(Contrast(variant, where, ours, theirs, False, both), baseline, ledger))
    laws = {key: law for key, found in points.items() if found and (law := fit_law(arm(found)))}
    return Scaling(baseline, variants, slices, runs, points, laws, contrasts, ledger.notes())


def _mark_unfinished(runs: list[Run], baseline: str, ledger: Ledger) -> list[Run]:
    """Only a curve can show that it stopped early: a lone row is taken as the final point it claims to be."""
    short: dict[Run, str] = {}
    sound = [run for run in runs if not run.failure]
    cells = group_by(sound, lambda run: (run.variant, run.slice, run.size))
    ends = {key: max(run.x[-1] for run in seeds) for key, seeds in cells.items()}
    for seeds in cells.values():
        short |= dict.fromkeys(stragglers(seeds, lambda run: run.x[-1]), STOPPED_EARLY)

    # An arm may be cheaper at every size; a size whose ratio of compute stands out was cut short.
    for (variant, where), found in group_by(sound, lambda run: (run.variant, run.slice)).items():
        sizes = [size for size in group_by(found, lambda run: run.size) if (baseline, where, size) in ends]
        if variant != baseline and len(sizes) >= FEWEST_SIZES:
            ratios = np.log([ends[variant, where, size] / ends[baseline, where, size] for size in sizes])
            excess = ratios - np.median(ratios)
            limit = max(_LOPSIDED, 4 * np.median(np.abs(excess)))
            for size, amount in zip(sizes, excess, strict=True):
                if abs(amount) > limit:
                    stopped_seeds = cells[variant if amount < 0 else baseline, where, size]
                    short |= dict.fromkeys(stopped_seeds, "it stops well before the other arm at that size")
    return [
        ledger.fail(run, "unfinished", short[run]) if run in short and len(run.x) > 1 else run for run in runs
    ]


def _points(runs: list[Run], tail: float | None) -> Points:
    def result(run: Run) -> tuple[float, float]:
        first = np.searchsorted(run.x, final_window(0, run.x[-1], tail or 0))
        return run.x[first:].mean(), run.y[first:].mean()

    sizes = group_by((run for run in runs if not run.failure), lambda run: run.size or "")
    points = {
        size: Point(*map(float, np.exp(np.log([result(run) for run in seeds]).mean(axis=0))))
        for size, seeds in sizes.items()
    }
    return dict(sorted(points.items(), key=lambda item: item[1].compute))


def _contrast(whole: Contrast, baseline: str, ledger: Ledger) -> Contrast:
    """Pair the sizes, unless too few match and a shared curve can make use of more."""
    ours, theirs = whole.ours, whole.theirs
    shared = [size for size in ours if size in theirs]
    if not shared or len(shared) < FEWEST_SIZES <= min(len(ours), len(theirs)):
        if ours and theirs:
            remark = (
                f"Compared through a shared curve, as fewer than {FEWEST_SIZES} sizes match the baseline's"
            )
            ledger.note(remark, whole.variant, whole.slice)
        return whole
    for name, other, sizes in ((whole.variant, baseline, ours), (baseline, whole.variant, theirs)):
        if alone := [size for size in sizes if size not in shared]:
            remark = f"Left out of the comparison, as {other} has no finished run of that size"
            ledger.note(remark, f"{name} (size {listed(alone)})", whole.slice)
    matched_ours, matched_theirs = ({size: points[size] for size in shared} for points in (ours, theirs))
    return Contrast(whole.variant, whole.slice, matched_ours, matched_theirs, True, whole.runs)
