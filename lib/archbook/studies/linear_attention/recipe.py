"""Does a variant end its training with the baseline's score?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from archbook.analysis import scaling, seeds
from archbook.analysis.audit import audited
from archbook.analysis.loss_gaps import gap_quantity
from archbook.analysis.reading import Design, read, unread_steps
from archbook.analysis.result import Result, baseline_and_variants
from archbook.analysis.scaling import Scaling, analyse_scaling
from archbook.analysis.scaling_findings import measure
from archbook.analysis.schema import SEED, VARIANT
from archbook.analysis.scores import Scores
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement
from archbook.notes import Notes, worded
from archbook.phrases import listed
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.model import Run, failure_notes
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import own_mean, welch, wilson

TABLES = {
    MAIN: TableSchema(
        (
            VARIANT,
            Column("step", "number", required=True, aliases=("checkpoint_step",)),
            Column("accuracy", "number", required=True, aliases=("acc", "score", "reward", "return")),
            Column("benchmark", "label", aliases=("task", "game", "env", "dataset")),
            SEED,
            Column("n_problems", "number"),
        ),
        value="accuracy",
        curve=("variant", "benchmark", "seed"),
        progress="step",
    ),
    "scaling": scaling.SCHEMA,
    "laws": scaling.PRINTED_LAWS,
    "speed": TableSchema(
        (
            VARIANT,
            Column("metric", "label"),
            Column("length", "number", required=True),
            Column("value", "number", required=True),
            Column("unit", "label"),
        )
    ),
}
MARGIN_KINDS = ("gap",)
UNUSED = ("law",)

SCALING_GAP = gap_quantity("scaling_gap", "loss gap in the scaling runs", "In the scaling runs")
_WINDOW = 0.2


@dataclass(frozen=True, kw_only=True)
class LinearAttention(Result):
    baseline: str
    variants: Sequence[str]
    benchmarks: Sequence[str | None]
    score: str
    """The score's name on the page."""
    runs: Sequence[Run]
    finals: pd.DataFrame
    """A row a comparison and arm: benchmark, compared, variant, seeds, failed, start, end, mean, sd, and
    for a share of problems n_problems with Wilson's low and high."""
    scaling: Scaling | None
    speed: pd.DataFrame | None


def analyse(dataset: Dataset) -> LinearAttention:
    baseline, variants = baseline_and_variants(dataset)
    runs = dataset.runs[MAIN]
    score, quantity = runs.metric.name, seeds.gap_quantity(runs.metric)
    design = Design(_gap, quantity.unit, _WINDOW)
    measurements, finals = [], []
    dropped: Notes = []
    for variant, benchmark in product(variants, runs.slices):
        basis = read(dataset, MAIN, runs.arm(variant, benchmark), runs.arm(baseline, benchmark), design)
        gap = seeds.measure_gap(dataset, quantity, variant, benchmark, _gap(*basis.arms), basis)
        measurements.append(audited(dataset, basis, gap))
        dropped += [*failure_notes(basis.all_runs), *unread_steps(basis)]
        finals += [
            {"benchmark": benchmark, "compared": variant, "variant": name} | _describe(dataset, scores)
            for name, scores in zip((variant, baseline), basis.arms, strict=True)
        ]

    if any(claim.kind == "mean" for claim in dataset.spec.claims):
        measurements += [_mean(dataset, design, *arm) for arm in product(variants, runs.slices)]
    if runs.metric.is_loss or all(len(run.x) <= 1 for run in runs.runs):
        dropped.append("For a loss or for final scores, the study ablation adds pairs, tuning and cost.")
    notes, fitted, speed = worded(dropped, len(runs.slices)), None, None
    remarks = [f"For {score}, lower is better."] if dataset.spec.higher_is_better is False else []
    if "scaling" in dataset.tables:
        fitted = analyse_scaling(dataset, "scaling")
        for contrast, basis in zip(fitted.contrasts, fitted.bases, strict=True):
            gap, _, multiplier = measure(dataset, contrast, basis)
            measurements += [replace(gap, quantity=SCALING_GAP), multiplier]
            if multiplier.estimate and len(fitted.contrasts) == 1:
                value = words.number(multiplier.estimate.value)
                ours, theirs = map(dataset.label, (contrast.variant, baseline))
                remarks.append(
                    f"In separate runs at several sizes, {theirs} needs {value} times the compute of {ours} "
                    "to reach the same loss."
                )
        notes += [f"Scaling runs. {note}" for note in fitted.notes]
    if "speed" in dataset.tables:
        speed = _speed(dataset.tables["speed"], notes)
    return LinearAttention(
        dataset=dataset,
        measurements=measurements,
        notes=notes,
        remarks=remarks,
        baseline=baseline,
        variants=variants,
        benchmarks=runs.slices,
        score=score,
        runs=runs.runs,
        finals=pd.DataFrame(finals),
        scaling=fitted,
        speed=speed,
    )


def _gap(ours: Scores, theirs: Scores) -> Estimate | None:
    return welch(ours.values, theirs.values) if ours.scores and theirs.scores else None


def _mean(dataset: Dataset, design: Design, variant: str, benchmark: str | None) -> Measurement:
    basis = read(dataset, MAIN, dataset.runs[MAIN].arm(variant, benchmark), [], design)
    return seeds.measure_mean(dataset, variant, benchmark, own_mean(basis.reading.ours.values), basis)


def _describe(dataset: Dataset, arm: Scores) -> dict[str, float]:
    values = arm.values
    row = {"seeds": len(values), "failed": arm.failed, "start": arm.span[0], "end": arm.span[1]}
    row |= {
        "mean": values.mean() if len(values) else np.nan,
        "sd": values.std(ddof=1) if values[1:].size else np.nan,
    }
    if "n_problems" in dataset.table and dataset.spec.unit == "percent" and 0 <= row["mean"] <= 100:
        problems = arm.scores[0].run.points["n_problems"][-1]
        if 1 <= problems < np.inf and dataset.spec.evidence != "described":
            low, high = wilson(row["mean"] / 100, problems)
            row |= {"n_problems": problems, "low": 100 * low, "high": 100 * high}
    return row


def _speed(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The median of any repeats, for each metric, variant and length."""
    table = table.assign(**{name: "" for name in ("metric", "unit") if name not in table})
    drawable = (
        table[["length", "value"]].apply(lambda column: column.between(0, np.inf, "neither")).all(axis=1)
    )
    if not drawable.any():
        raise InputError("the speed table has no row whose length and value are both above zero.")
    if not drawable.all():
        rows = listed(f"{row.variant} at length {row.length:g}" for row in table[~drawable].itertuples())
        notes.append(f"Left out of the speed figure, as log axes need values above zero: {rows}.")
    keys = ["metric", "unit", "variant", "length"]
    table = table[drawable].astype(dict.fromkeys(keys[:3], object)).fillna({"metric": "", "unit": ""})
    return table.groupby(keys, as_index=False, sort=False)[["value"]].median()
