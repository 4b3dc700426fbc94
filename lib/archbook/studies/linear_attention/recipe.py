"""Does a variant end its training with the baseline's score?"""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data import MAIN, Column, Dataset, TableSchema
from archbook.data.common_columns import SEED, VARIANT
from archbook.findings.result import Result
from archbook.judge import sizes
from archbook.judge.finals import scores_frame
from archbook.judge.seeds import Seeds
from archbook.judge.sizes import Scaling, analyse_scaling
from archbook.studies.along.recipe import allowing_an_axis
from archbook.studies.linear_attention.steps import is_positive, median_costs
from archbook.studies.registry import Study, sections_in

_CURVES = TableSchema(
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
    may_be_finished=True,
)
_SPEED = TableSchema(
    (
        VARIANT,
        Column("metric", "label"),
        Column("length", "number", required=True),
        Column("value", "number", required=True),
        Column("unit", "label"),
    )
)
_FINAL_WINDOW = 0.2
"""The share of training over which a run's score is averaged, unless the dataset gives another."""


@dataclass(frozen=True, kw_only=True)
class LinearAttentionResult(Result):
    baseline: str
    scaling: Scaling | None
    speed: pd.DataFrame | None

    @cached_property
    def scores(self) -> pd.DataFrame:
        return scores_frame((gap for gap in self.comparisons if gap.quantity.kind == "gap"), has_axis=True)


def analyse(dataset: Dataset) -> LinearAttentionResult:
    """Compare seeds over a final window, and then any tables of scaling runs and of timings."""
    study, runs = Seeds(dataset, window=_FINAL_WINDOW), dataset.runs[MAIN]
    comparisons = [study.gap(variant, benchmark) for variant, benchmark in study.bases]
    if any(claim.kind == "mean" for claim in dataset.spec.claims):
        for variant in study.variants:
            comparisons += study.means(variant)

    notes: list[Message | str] = []
    if runs.metric.is_loss or all(len(run.x) <= 1 for run in runs.runs):
        notes.append(Message("note.use_ablation"))
    scaling, speed, remarks = None, None, []
    if "speed" in dataset.tables:
        speed = _median_speed(dataset.tables["speed"], notes)
    if "scaling" in dataset.tables:
        scaling = analyse_scaling(dataset, "scaling")
        notes += scaling.notes
        for contrast in scaling.contrasts:
            gap, _, multiplier = contrast.comparisons("scaling_gap")
            comparisons += [gap, multiplier]
            if multiplier.estimate and len(scaling.contrasts) == 1:
                remarks.append(
                    Message("remark.scaling", times=multiplier.estimate.value, arm=contrast.variant)
                )
    return LinearAttentionResult(
        dataset=dataset,
        measurements=comparisons,
        notes=notes,
        remarks=remarks,
        baseline=study.baseline,
        scaling=scaling,
        speed=speed,
    )


def _median_speed(timings: pd.DataFrame, notes: list[Message | str]) -> pd.DataFrame:
    usable = is_positive(timings)
    if not usable.any():
        raise InputError("the speed table has no row whose length and value are both above zero.")
    for row in timings[~usable].itertuples():
        notes.append(Message("note.undrawable").about(f"{row.variant} at length {row.length:g}"))
    return median_costs(timings)


STUDY = allowing_an_axis(
    Study(
        name="linear-attention",
        tables={MAIN: _CURVES, "scaling": sizes.SCHEMA, "laws": sizes.PRINTED_LAWS, "speed": _SPEED},
        analyse=analyse,
        sections=sections_in("archbook.studies.linear_attention.figures"),
        unused=("law",),
        designs=("up_to", "along", "finished"),
        baseline_colour="#009e73",
    )
)
