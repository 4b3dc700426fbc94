"""Does a variant end its training with the baseline's score?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from archbook.comparison import sizes
from archbook.comparison.scores import Scores
from archbook.comparison.seeds import Seeds
from archbook.comparison.sizes import Scaling, analyse_scaling
from archbook.errors import InputError
from archbook.notes import Befell, Remark, Said
from archbook.result import Result
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.common_columns import SEED, VARIANT
from archbook.runs.model import Run
from archbook.stats.seeds import wilson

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
    "scaling": sizes.SCHEMA,
    "laws": sizes.PRINTED_LAWS,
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
DESIGNS = ("up_to",)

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
    """An ablation that averages a final window, with further tables beside it."""
    study, runs = Seeds(dataset, window=_WINDOW), dataset.runs[MAIN]
    found = [study.gap(*key) for key in study.bases]
    finals = [
        {"benchmark": benchmark, "compared": variant, "variant": name} | _describe(dataset, scores)
        for (variant, benchmark), basis in study.bases.items()
        for name, scores in zip((variant, study.baseline), basis.arms, strict=True)
    ]
    if any(claim.kind == "mean" for claim in dataset.spec.claims):
        found += [mean for variant in study.variants for mean in study.means(variant)]
    is_final = runs.metric.is_loss or all(len(run.x) <= 1 for run in runs.runs)
    notes: list[Remark] = [Said("note.use_ablation")] * is_final
    fitted, remarks = analyse_scaling(dataset, "scaling") if "scaling" in dataset.tables else None, []
    for contrast in fitted.contrasts if fitted else ():
        gap, _, multiplier = contrast.comparisons("scaling_gap")
        found += [gap, multiplier]
        if multiplier.estimate and fitted and len(fitted.contrasts) == 1:
            remarks.append(Said("remark.scaling", times=multiplier.estimate.value, arm=contrast.variant))
    speed = _speed(dataset.tables["speed"], notes) if "speed" in dataset.tables else None
    return LinearAttention(
        dataset=dataset,
        measurements=found,
        notes=[*notes, *(fitted.notes if fitted else ())],
        remarks=remarks,
        baseline=study.baseline,
        variants=study.variants,
        benchmarks=runs.slices,
        score=runs.metric.name,
        runs=runs.runs,
        finals=pd.DataFrame(finals),
        scaling=fitted,
        speed=speed,
    )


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


def _speed(table: pd.DataFrame, notes: list[Remark]) -> pd.DataFrame:
    """The median of any repeats, for each metric, variant and length."""
    table = table.assign(**{name: "" for name in ("metric", "unit") if name not in table})
    drawable = (
        table[["length", "value"]].apply(lambda column: column.between(0, np.inf, "neither")).all(axis=1)
    )
    if not drawable.any():
        raise InputError("the speed table has no row whose length and value are both above zero.")
    rule = Said("note.undrawable")
    notes += [
        Befell(rule, f"{row.variant} at length {row.length:g}") for row in table[~drawable].itertuples()
    ]
    keys = ["metric", "unit", "variant", "length"]
    table = table[drawable].astype(dict.fromkeys(keys[:3], object)).fillna({"metric": "", "unit": ""})
    return table.groupby(keys, as_index=False, sort=False)[["value"]].median()
