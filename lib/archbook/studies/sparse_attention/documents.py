"""One model with its attention swapped: documents are the units, and every arm reads the same ones."""

from dataclasses import dataclass, replace

from archbook.comparison.model import Comparison
from archbook.comparison.seeds import Seeds, gap_quantity
from archbook.result import Result
from archbook.runs import Column, Dataset, TableSchema
from archbook.runs.common_columns import LOSS, VARIANT

SCHEMA = TableSchema((VARIANT, LOSS, Column("slice", "label")), value="loss", curve=("variant", "slice"))


@dataclass(frozen=True, kw_only=True)
class Swapped(Result):
    study: Seeds


def analyse(dataset: Dataset) -> Swapped:
    study = Seeds(dataset, at_once=True)
    gap = gap_quantity(study.metric, "gap", study.metric.name, str(study.pair))
    quantity = replace(gap, unit="nats", slices=("at", "slices"))
    found: list[Comparison] = [
        replace(study.gap(variant, where), quantity=quantity, runs_an_arm=())
        for variant in study.variants
        for where in study.slices
    ]
    return Swapped(dataset=dataset, measurements=found, study=study)
