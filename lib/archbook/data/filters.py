"""The key `where`, which keeps rows by values, wildcards, ranges and comparisons."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed, nearest, quoted
from archbook.data.cells import Cells, Text, constant
from archbook.data.columns import Columns
from archbook.data.sheet import LISTED, LISTED_IN_LOG
from archbook.data.spec import as_list
from archbook.data.text import compose_accents, number

SIGNS = "!=", "<", ">"
"""How a condition starts if it rules rows out, in place of naming those to keep."""
_COMPARISONS = {"<=": np.less_equal, ">=": np.greater_equal, "<": np.less, ">": np.greater}
_MOST_NUMBERS_LISTED = 12


def apply_filters(columns: Columns) -> Columns:
    """Keep the rows that pass `where`, and note what each filter left out.

    Each filter is checked against all the rows, so that their order does not matter.
    """
    kept = np.ones(columns.sheet.length, bool)
    for name, cells, passed in _filters(columns):
        dropped = kept & ~passed
        kept &= passed
        if dropped.any():
            condition = _describe_filter(name, as_list(columns.spec.where[name]))
            values = f"{name} is {_describe_values(cells, dropped)}"
            if not kept.any():
                raise InputError(
                    f"where: no row is left with {condition}. In the rows before that, {values}."
                )
            columns.add_note(
                f"The filter {condition} left out {counted(dropped.sum(), 'row')}, where {values}."
            )
    columns.decisions.set_aside("filtered", (~kept).sum())
    return columns.with_sheet(columns.sheet.keep(kept))


def filter_mask(columns: Columns) -> np.ndarray:
    """A mask of the rows that every filter keeps."""
    kept = np.ones(columns.sheet.length, bool)
    for _, _, passed in _filters(columns):
        kept &= passed
    return kept


def wildcard(text: str) -> re.Pattern[str]:
    """A pattern in which `*` stands for any text, and letter case is ignored."""
    return re.compile("(.*)".join(map(re.escape, text.split("*"))), re.IGNORECASE)


def _filters(columns: Columns) -> Iterator[tuple[str, Cells, np.ndarray]]:
    """Each filter's column, by name and as cells, and a mask of the rows that pass it."""
    for name, given in columns.spec.where.items():
        conditions = [compose_accents(condition).strip() for condition in as_list(given)]
        cells = columns.cells(name)
        if name == "run" and not columns.is_stated(name):
            cells = _names_of_runs(columns, conditions)
        yield name, cells, _matching_rows(name, cells, conditions)


def _names_of_runs(columns: Columns, conditions: Sequence[str]) -> Cells:
    """The column `run`, or else the names that `archbook inspect` lists, whichever the conditions are on."""
    patterns = [wildcard(condition.removeprefix("!=").strip()) for condition in conditions]
    for name in ("run", LISTED, LISTED_IN_LOG):
        if all(any(map(pattern.fullmatch, columns.text(name).names)) for pattern in patterns):
            return columns.cells(name)
    # One table's own name would be no help in the error that follows.
    return columns.cells("run" if columns.cells("run").varies() else LISTED)


def _matching_rows(name: str, cells: Cells, conditions: Sequence[str]) -> np.ndarray:
    """The rows that have any one of the values or ranges, and pass every comparison and `!=`."""
    alternatives, passed = [], np.ones(len(cells.blank), bool)
    for condition in conditions:
        signed = re.match(r"(!=|[<>]=?)\s*(.*)", condition)
        if signed is None or (isinstance(cells, Text) and condition in cells.names):
            alternatives.append(_rows_with_value(name, cells, condition))
        elif signed[1] == "!=":
            passed &= ~_rows_with_value(name, cells, signed[2])
        else:
            bound = _parse_number(signed[2])
            if np.isnan(bound):
                raise InputError(f"where: '{name} {condition}' should compare with a number.")
            passed &= _COMPARISONS[signed[1]](cells.as_numbers().values, bound)
    if alternatives:
        passed &= np.logical_or.reduce(alternatives)
    return passed


def _rows_with_value(name: str, cells: Cells, value: str) -> np.ndarray:
    """The value is a blank, a label, a range, a number or a wildcard. One that no row has is an error."""
    if value == "":
        return cells.blank
    if isinstance(cells, Text) and value in cells.names:
        return cells.codes == cells.names.index(value)

    start, _, end = value.partition("..")
    low, high = _parse_number(start), _parse_number(end)
    if not np.isnan([low, high]).any():
        values = cells.as_numbers().values
        return (low <= values) & (values <= high)
    wanted = _parse_number(value)
    if np.isnan(wanted):
        text = cells.as_text()
        rows = text.isin(set(filter(wildcard(value).fullmatch, text.names)))
    else:
        rows = np.isclose(cells.as_numbers().values, wanted, rtol=1e-12, atol=0)
    if rows.any():
        return rows
    if isinstance(cells, Text):
        hint = nearest(value, cells.used())
    else:
        hint = f"It holds {_describe_values(cells, ~rows)}."
    raise InputError(f"where: no row has {name} = '{value}'. {hint}")


def _parse_number(text: str) -> float:
    """As a cell would be read, so that 1k is a number. NaN for any other text."""
    return constant(text.strip(), 1).as_numbers().values[0]


def _describe_filter(name: str, conditions: Sequence[str]) -> str:
    values = [condition for condition in conditions if not condition.startswith(SIGNS)]
    parts = [f"{name} {condition}" for condition in conditions if condition.startswith(SIGNS)]
    if values:
        parts.insert(0, f"{name} = {listed(values, last='or')}")
    return listed(parts)


def _describe_values(cells: Cells, rows: np.ndarray) -> str:
    """What some rows hold, in a phrase. Many numbers become a range, or one either side of the others."""
    if isinstance(cells, Text):
        return quoted(cells.take(rows).used(), 50, "or") or "blank"
    values = np.unique(cells.values[rows & ~cells.blank])
    if len(values) <= _MOST_NUMBERS_LISTED:
        return listed(map(number, values), last="or") or "blank"
    others = cells.values[~rows & ~cells.blank]
    ranges = []
    for side in np.split(values[~np.isnan(values)], np.searchsorted(values, others[:1])):
        if len(side):
            low, high = number(side[0]), number(side[-1])
            ranges.append(low if low == high else f"{low} to {high}")
    return listed(ranges, last="or")
