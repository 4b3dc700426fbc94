"""What a study from outside the package is made of. docs/architecture.md has a whole example."""

from archbook.charts.figure import Figure, Series
from archbook.charts.section import Section, Table
from archbook.charts.theme import by_series
from archbook.comparison.model import Quantity
from archbook.outside import Measurement, Obstacle
from archbook.registry import Study
from archbook.result import Result
from archbook.runs import Column, Dataset, TableSchema
from archbook.stats.estimate import Estimate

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
