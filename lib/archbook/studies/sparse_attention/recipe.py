"""Does a cheaper attention reach the baseline's loss for the same compute?"""

from dataclasses import dataclass, replace

import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN, Column, Dataset, TableSchema
from archbook.data.common_columns import VARIANT
from archbook.findings.claims import slice_names
from archbook.findings.result import Result
from archbook.judge import sizes
from archbook.judge.finals import pair_by_size
from archbook.judge.loss_gaps import ratio_quantity
from archbook.judge.model import Comparison
from archbook.judge.sizes import Scaling, analyse_scaling, contrast_of, rows_by_arm
from archbook.judge.verdicts import primary_claim
from archbook.studies.along.recipe import allowing_an_axis
from archbook.studies.registry import Study, sections_in
from archbook.studies.shared import sorted_by_kind
from archbook.studies.sparse_attention import documents
from archbook.studies.sparse_attention.costs import BLOCKS, SHAPE, count_attention, training_costs

_RUNS = replace(sizes.SCHEMA, paired=("document", documents.SCHEMA), may_be_finished=True)
_MODELS = TableSchema(
    (
        VARIANT,
        sizes.SIZE,
        *(Column(name, "number", required=True) for name in SHAPE),
        *(Column(name, "number") for name in BLOCKS),
    )
)
WITH_ATTENTION = ratio_quantity("compute_multiplier_with_attention")


@dataclass(frozen=True, kw_only=True)
class SparseAttentionResult(Result):
    scaling: Scaling
    costs: pd.DataFrame | None
    """The table `models`, if there is one, as `training_costs` returns it."""


def analyse(dataset: Dataset) -> Result:
    if dataset.spec.pair:
        return documents.analyse(dataset)
    scaling = analyse_scaling(dataset, MAIN)
    comparisons = sorted_by_kind(gap for contrast in scaling.contrasts for gap in contrast.comparisons())
    notes, costs = list(scaling.notes), None
    if "models" in dataset.tables:
        costs = training_costs(dataset.tables["models"])
        described = set(zip(costs["variant"], costs["size"], strict=True))
        missing = sorted({(run.variant, run.size) for run in scaling.runs} - described)
        notes += [Message("note.no_shapes").about(f"{variant} (size {size})") for variant, size in missing]
        if not missing:
            comparisons += _multipliers_with_attention(scaling, costs)
    return SparseAttentionResult(
        dataset=dataset,
        measurements=comparisons,
        notes=notes,
        remarks=[_both_multipliers(dataset, comparisons)] if len(scaling.variants) == 1 else [],
        scaling=scaling,
        costs=costs,
    )


def _multipliers_with_attention(scaling: Scaling, costs: pd.DataFrame) -> list[Comparison]:
    """Each compute multiplier again, with attention counted in every run's compute."""
    pairs = rows_by_arm(pair_by_size(count_attention(scaling.finals, costs), scaling.baseline))
    multipliers = []
    for usual in scaling.contrasts:
        rows = pairs.get((usual.variant, usual.slice), [])
        *_, multiplier = contrast_of(usual.variant, usual.slice, rows, usual.basis).comparisons()
        multipliers.append(replace(multiplier, quantity=WITH_ATTENTION))
    return multipliers


def _both_multipliers(dataset: Dataset, comparisons: list[Comparison]) -> Message | None:
    """A remark on the opening slice, since counting attention can turn a cost into a saving."""
    claim = primary_claim(dataset.spec.claims)
    opening = claim.slice if claim and claim.slice else comparisons[0].slice
    there = {gap.quantity.kind: gap for gap in comparisons if gap.slice == opening}
    usual, counted = there.get("compute_multiplier"), there.get(WITH_ATTENTION.kind)
    if not (usual and counted and usual.estimate and counted.estimate):
        return None
    return Message(
        "remark.attention",
        arm=usual.variant,
        at=slice_names(dataset, [opening]) if opening else None,
        usual=usual.estimate.value,
        whole=counted.estimate.value,
        untested=counted.obstacle,
    )


STUDY = allowing_an_axis(
    Study(
        name="sparse-attention",
        tables={MAIN: _RUNS, "laws": sizes.PRINTED_LAWS, "models": _MODELS},
        analyse=analyse,
        sections=sections_in("archbook.studies.sparse_attention.figures"),
        unused=("unit", "law"),
        designs=("pair", "along", "finished"),
        baseline_colour="#d55e00",
    )
)
