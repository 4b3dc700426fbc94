"""One model with its attention swapped: documents are the units, and every arm reads the same ones."""

from dataclasses import dataclass, replace

import pandas as pd

from archbook.data import Column, Dataset, TableSchema
from archbook.data.as_frame import require_columns
from archbook.data.common_columns import LOSS, VARIANT
from archbook.findings.result import Result
from archbook.judge.seeds import Seeds, gap_quantity

SCHEMA = TableSchema((VARIANT, LOSS, Column("slice", "label")), value="loss", curve=("variant", "slice"))


@dataclass(frozen=True, kw_only=True)
class SwapResult(Result):
    study: Seeds


def analyse(dataset: Dataset) -> SwapResult:
    study = Seeds(dataset, at_once=True)
    quantity = gap_quantity(study.metric, "gap", study.metric.name, str(study.pair))
    quantity = replace(quantity, unit="nats", slices=("at", "slices"))
    # A document is no training run, so advice about further runs does not apply.
    gaps = [
        replace(study.gap(variant, name), quantity=quantity, runs_per_arm=()) for variant, name in study.bases
    ]
    return SwapResult(dataset=dataset, measurements=gaps, study=study)


def pair_by_document(scores: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Put the baseline's loss beside each variant's on the same text, with the `gap` between them in nats.

    Args:
        scores: As from `report.scores_frame()`, for runs that are paired by `document`.
        baseline: The name of the arm that the others are compared with.

    Example:
        >>> scores = pd.DataFrame({"variant": ["full", "sparse"], "document": "a.py", "score": [2.0, 2.5]})
        >>> sparse_attention.pair_by_document(scores, "full")[["variant", "gap"]].values.tolist()
        [['sparse', 0.5]]
    """
    require_columns(scores, ["variant", "document", "score"])
    scores = scores.dropna(subset="score").assign(slice=scores.get("slice"))
    documents = scores.groupby(["variant", "slice", "document"], dropna=False, sort=False, as_index=False)
    losses = documents.agg(loss=("score", "mean"))
    is_baseline = losses["variant"] == baseline
    baseline_losses = losses[is_baseline].drop(columns="variant").rename(columns={"loss": "baseline_loss"})
    pairs = losses[~is_baseline].merge(baseline_losses, on=["slice", "document"])
    return pairs.assign(gap=pairs["loss"] - pairs["baseline_loss"])
