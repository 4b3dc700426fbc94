"""What a study from outside the package is made of. docs/architecture.md has a whole example."""

from archbook.charts.figure import Figure, Series
from archbook.charts.section import Section, Table
from archbook.charts.theme import by_series
from archbook.datasets import Column, Dataset, TableSchema
from archbook.registry import Study
from archbook.stats.estimate import Estimate
from archbook.studies.findings import Measurement, Obstacle, Quantity
from archbook.studies.result import Result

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
