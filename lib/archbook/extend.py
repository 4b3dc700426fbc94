"""What a study from outside the package is made of. docs/guide/study.md has a whole example."""

from archbook.data import Column, Dataset, TableSchema
from archbook.findings.result import Result
from archbook.judge.model import Quantity
from archbook.judge.outside import Measurement, Obstacle
from archbook.plot.figure import Figure, Series
from archbook.plot.section import Section, Table
from archbook.plot.theme import by_series
from archbook.stats.estimate import Estimate
from archbook.studies.registry import Study

__all__ = [
    "Column",
    "Dataset",
    "Estimate",
    "Figure",
    "Measurement",
    "Obstacle",
    "Quantity",
    "Result",
    "Section",
    "Series",
    "Study",
    "Table",
    "TableSchema",
    "by_series",
]
