"""Does a cheaper attention reach the baseline's loss for the same compute?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.analysis import scaling
from archbook.analysis.reading import Basis
from archbook.analysis.result import Result
from archbook.analysis.scaling import FLOPS_PER_PFLOPS_DAY, Contrast, Point, Scaling, analyse_scaling
from archbook.analysis.scaling_findings import MULTIPLIER, measure
from archbook.analysis.schema import VARIANT
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.claim_text import slice_names
from archbook.findings.claims import primary_claim
from archbook.findings.types import Measurement
from archbook.phrases import listed
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.studies.sparse_attention import attention_cost

_SHAPE = ("params", "tokens", "layers", "width", "context")
_BLOCKS = ("block_size", "top_k")
_LONGEST_CONTEXT = 2**27

TABLES = {
    MAIN: scaling.SCHEMA,
    "laws": scaling.PRINTED_LAWS,
    "models": TableSchema(
        (
            VARIANT,
            scaling.SIZE,
            *(Column(name, "number", required=True) for name in _SHAPE),
            *(Column(name, "number") for name in _BLOCKS),
        )
    ),
}
MARGIN_KINDS = ("gap",)
UNUSED = ("unit", "law")

WITH_ATTENTION = replace(
    MULTIPLIER,
    kind="compute_multiplier_with_attention",
    name="compute multiplier with attention counted",
    above="With attention counted, equal loss takes less compute with {variant} than with {baseline}",
    below="With attention counted, equal loss takes more compute with {variant} than with {baseline}",
)


@dataclass(frozen=True, kw_only=True)
class SparseAttention(Result):
    scaling: Scaling
    costs: pd.DataFrame | None
    """The models table, with `six_nd` and `with_attention` in PFLOP/s-days and the shares of keys skipped."""


def analyse(dataset: Dataset) -> SparseAttention:
    found = analyse_scaling(dataset, MAIN)
    pairs = list(zip(found.contrasts, found.bases, strict=True))
    by_kind = zip(*(measure(dataset, *pair) for pair in pairs), strict=True)
    measurements = [measurement for kind in by_kind for measurement in kind]
    notes, costs = list(found.notes), None
    if "models" in dataset.tables:
        costs = _costs(dataset.tables["models"])
        counted = {(row.variant, row.size): row.with_attention for row in costs.itertuples()}
        if missing := {(run.variant, run.size): run.name for run in found.runs}.keys() - counted.keys():
            names = listed(f"{variant} (size {size})" for variant, size in sorted(missing))
            notes.append(f"No multiplier counts attention, as the models table has no row for {names}.")
        else:
            measurements += [_recounted(dataset, *pair, found.baseline, counted) for pair in pairs]
    remarks = _in_compute(dataset, measurements) if len(found.variants) == 1 else []
    return SparseAttention(
        dataset=dataset, measurements=measurements, notes=notes, remarks=remarks, scaling=found, costs=costs
    )


def _in_compute(dataset: Dataset, measurements: list[Measurement]) -> list[str]:
    """Both multipliers, in the opening slice: counting attention can turn a cost into a saving."""
    claim = primary_claim(dataset.spec.claims)
    where = (claim and claim.slice) or measurements[0].slice
    found = {m.quantity.kind: m for m in measurements if m.slice == where}
    plain, counted = found.get(MULTIPLIER.kind), found.get(WITH_ATTENTION.kind)
    if not (plain and counted and counted.estimate and plain.estimate):
        return []
    ours, theirs = dataset.label(plain.variant or ""), dataset.label(dataset.spec.baseline or "")
    at = f" at {slice_names(dataset, [where])}" if where else ""
    untested = "; these runs cannot test that" if counted.obstacle else ""
    usual, whole = words.number(plain.estimate.value), words.number(counted.estimate.value)
    return [
        f"To reach the same loss{at}, {theirs} needs {usual} times the compute of {ours} by the usual count, "
        f"which leaves attention out, and {whole} times with attention counted{untested}."
    ]


def _costs(models: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model in models.reindex(columns=["variant", "size", *_SHAPE, *_BLOCKS]).to_dict("records"):
        dense = all(np.isnan(model[name]) for name in _BLOCKS)
        for name in _SHAPE if dense else _SHAPE + _BLOCKS:
            if not 1 <= model[name] <= (_LONGEST_CONTEXT if name == "context" else 1e30):
                raise InputError(
                    f"models table, {model['variant']} at size {model['size']}: {name} is {model[name]:g}. "
                    "Give a count of 1 or more; for dense attention leave both block_size and top_k blank."
                )
        context = int(model["context"])
        blocks = None if dense else (int(model["block_size"]), int(model["top_k"]))
        attention = attention_cost.attention_flops_per_token(model["layers"], model["width"], context, blocks)
        rows.append(
            {
                **model,
                "six_nd": 6 * model["params"] * model["tokens"] / FLOPS_PER_PFLOPS_DAY,
                "with_attention": (6 * model["params"] + attention) * model["tokens"] / FLOPS_PER_PFLOPS_DAY,
                "skipped_last": attention_cost.skipped_share_last(context, *blocks) if blocks else 0.0,
                "skipped_causal": attention_cost.skipped_share_causal(context, *blocks) if blocks else 0.0,
            }
        )
    return pd.DataFrame(rows)


def _recounted(
    dataset: Dataset, contrast: Contrast, basis: Basis, baseline: str, counted: dict
) -> Measurement:
    """The multiplier again, with each run at its compute including attention."""
    ours, theirs = (
        {size: Point(counted[name, size], point.loss) for size, point in points.items()}
        for name, points in ((contrast.variant, contrast.ours), (baseline, contrast.theirs))
    )
    multiplier = measure(dataset, replace(contrast, ours=ours, theirs=theirs), basis)[-1]
    summary = f"With attention counted, {multiplier.summary[0].lower()}{multiplier.summary[1:]}"
    return replace(multiplier, quantity=WITH_ATTENTION, summary=summary)
