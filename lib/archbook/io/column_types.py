"""Decide which columns of a table are numbers, and by which decimal mark, and build its DataFrame."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from archbook.common.choices import AmbiguousInput
from archbook.common.errors import InputError
from archbook.common.notes import Notes
from archbook.common.phrases import column_key
from archbook.io import numbers
from archbook.io.log import Log, Options, find_column

RUN_NAMES = ("run", "runname", "name", "runid", "displayname", "dirname")
METRIC_NAMES = ("metric", "metricname", "tag", "key", "variable")

_MANY_COLUMNS = 32
_NEARLY_ALL = 7 / 8
_STEP_KEY = re.compile(r"(steps?|iter|iterations?)$")
_COUNT_KEY = re.compile(r"step|iter|token|param|sample|problem|length|context|size|width|flop|^n$")


@dataclass
class Grid:
    """A file's cells under their headers, before they are given types. A column is text or float64."""

    columns: dict[str, pa.ChunkedArray]
    notes: Notes = field(default_factory=list)
    delimiter: str | None = None
    """None where a program stored the numbers, so that `1.234` cannot be a thousand."""
    unread: tuple[str, ...] = ()


def infer_types(grid: Grid, format: str, path: Path, options: Options) -> Log:
    """Make a log in which each column is numbers if all its cells are, and categorical text otherwise."""
    columns, numeric = _convert_plain_columns(grid, options)
    notes = list(grid.notes)
    unclear = {}
    evident_marks = {column.marks for column in numeric.values()} - {".,"}
    for name, column in numeric.items():
        mark = column.marks[0]
        if cell := column.doubtful_cell():
            if options.decimal:
                mark = options.decimal
            elif inferred := _infer_mark(name, column, cell, evident_marks, grid.delimiter):
                mark = inferred
                if grid.delimiter == ";" and not evident_marks:
                    notes.append(
                        f"In {name}, {cell} is read with {mark!r} as the decimal mark; "
                        "--decimal changes that."
                    )
            else:
                unclear[name] = cell
        columns[name] = column.readings[mark].take(column.codes)
    percent = tuple(name for name, column in numeric.items() if column.is_percent(f"{path}, column {name!r}"))
    table = _as_frame(columns)
    return Log(format, (path,), table, notes=tuple(notes), percent_columns=percent, unclear=unclear)


def _convert_plain_columns(grid: Grid, options: Options) -> tuple[dict[str, Any], dict[str, "_TextColumn"]]:
    """Convert text and plain numbers. Also return the columns of numbers that need a decimal mark."""
    labels = label_columns(grid.columns, options)
    expects_points = options.decimal != "," and grid.delimiter != ";"
    columns: dict[str, Any] = dict(grid.columns)
    plain = []
    numeric = {}
    for name, cells in grid.columns.items():
        if pa.types.is_float64(cells.type):
            continue
        if name in labels:
            columns[name] = _TextColumn(cells).as_text()
            continue
        floats = numbers.cast_to_floats(cells) if expects_points else None
        if floats is not None:
            columns[name] = floats
            plain.append(name)
            continue
        column = _TextColumn(cells)
        if column.readings:
            numeric[name] = column
        else:
            columns[name] = column.as_text()
    if any(column.first_match(",") for column in numeric.values()):
        # Beside a column with 2,5 even a plain 1.000 may be a thousand.
        numeric |= {name: _TextColumn(grid.columns[name]) for name in plain}
    return columns, numeric


def decimal_mark_question(place: object, column: str, cell: str) -> AmbiguousInput:
    """Return the question to ask before the numbers of a column in `Log.unclear` are used."""
    return AmbiguousInput(
        f"{place}, column {column!r}: {cell!r} could have a decimal mark or a thousands separator. "
        "Say which mark is the decimal one: --decimal . or --decimal , (`decimal:` in dataset.yml).",
        [{"decimal": "."}, {"decimal": ","}],
    )


def label_columns(names: Collection[str], options: Options) -> set[str]:
    """Return the columns that stay text: those asked for, and those that name a run or a variant."""
    keys = options.text | {"variant"}
    run_column = find_column(names, RUN_NAMES)
    return {name for name in names if column_key(name) in keys or name == run_column}


def text_column(cells: Iterable[str | None]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([pa.array(cells, pa.large_string())])
    except UnicodeEncodeError:  # JSON may hold half of a surrogate pair
        return text_column(
            [cell.encode(errors="backslashreplace").decode() if cell else cell for cell in cells]
        )


def categorical(cells: Collection[Any], rows: np.ndarray | None = None) -> "pd.Categorical[Any]":
    """Make a categorical whose categories are in order of appearance. None is a blank.

    `rows` may give each row's position among the cells, or -1 for a blank.
    """
    codes, names = pd.factorize(np.array(cells, object))
    if rows is not None:
        codes = remap_codes(rows, np.append(codes, -1))
    return pd.Categorical.from_codes(codes, pd.Index(names), validate=False)


def remap_codes(codes: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return `new[codes]` in the smallest integer type. The last item of `new` is for the blank code, -1."""
    dtype = np.min_scalar_type(-len(new) - 1)
    if new[-1] == -1 and np.array_equal(new[:-1], np.arange(len(new) - 1)):
        return codes.astype(dtype, copy=False)  # as a rule no code changes, which saves looking each one up
    return new.astype(dtype)[codes]


class _TextColumn:
    """A column of text, held as codes into its distinct cells, so that each of those is parsed once."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        encoded = column.dictionary_encode().combine_chunks()
        self.codes = encoded.indices
        self.distinct = pc.utf8_trim_whitespace(encoded.dictionary.cast("large_string"))
        self.filled = numbers.blanks_to_nulls(self.distinct)

    @cached_property
    def readings(self) -> dict[str, pa.Array]:
        """The distinct cells as floats, by each decimal mark that makes a number of all of them."""
        readings = {}
        for mark in ".,":
            for cells in (self.filled[:100], self.filled):  # text fails on its first cells, which is quick
                floats = numbers.parse_floats(cells, mark)
                if floats.null_count > cells.null_count:
                    break
            else:
                readings[mark] = floats
        return readings

    @property
    def marks(self) -> str:
        """The decimal marks that fit, as one string: none for text, and both for whole numbers."""
        return "".join(self.readings)

    def doubtful_cell(self) -> str | None:
        """Return a cell such as `1,234`, if either mark fits the column and its values depend on which."""
        if self.marks != ".,":
            return None
        return self.first_match("[.,]")

    def first_match(self, regex: str) -> str | None:
        matches = self.filled.filter(numbers.contains(self.filled, regex))
        return matches[0].as_py() if len(matches) else None

    def as_text(self) -> pd.Categorical:
        # The apostrophe is the one that `csv_text` puts before a would-be formula.
        cells = np.array(pc.replace_substring_regex(self.distinct, r"^'([=+\-@])", r"\1"))
        for index in np.flatnonzero(numbers.contains(self.distinct, r"\p{M}|\p{Hangul}")):
            cells[index] = unicodedata.normalize("NFC", cells[index])  # macOS stores accents apart
        cells[cells == ""] = None
        codes = self.codes.fill_null(-1) if self.codes.null_count else self.codes  # filling makes a copy
        return categorical(cells, codes.to_numpy())

    def is_percent(self, place: str) -> bool:
        """Whether the cells have per cent signs. A fraction among them is refused, as it could be either."""
        percentage = self.first_match("%$")
        if percentage and (fraction := self.first_match("^0?[.,][0-9]*[1-9][^%]*$")):
            raise InputError(
                f"{place} has both {percentage!r} and {fraction!r}, which could be a fraction or a "
                "percentage. Write all of them in the same way."
            )
        return bool(percentage)


def _infer_mark(
    name: str, column: _TextColumn, cell: str, evident_marks: set[str], delimiter: str | None
) -> str | None:
    """Infer the decimal mark for a `cell` such as `1,234`, from its name and the other columns' marks.

    To read 3,125 as thousands would make a loss a thousand times too large, so only a count is read so.
    """
    mark = "." if "." in cell else ","
    other_mark = numbers.OTHER_MARK[mark]
    has_decimal_commas = "," in evident_marks
    # A program writes decimal points, and unlike a person's 1.000 its numbers do not end in a zero.
    if mark == "." and delimiter is None and not (has_decimal_commas and column.first_match(r"\.\d\d0$")):
        return mark
    if _STEP_KEY.search(column_key(name)) and (mark == "," or has_decimal_commas or delimiter == ";"):
        return other_mark
    if evident_marks == {other_mark}:
        is_count = _COUNT_KEY.search(column_key(name)) or column.first_match(r"^[1-9][0-9]{2}$")
        return other_mark if is_count else None
    if mark == "." or evident_marks == {mark} or (delimiter == ";" and not evident_marks):
        return mark
    return None


def _as_frame(columns: dict[str, Any]) -> pd.DataFrame:
    """Put categoricals and Arrow's columns of floats into one frame."""
    floats = {name: cells for name, cells in columns.items() if not isinstance(cells, pd.Categorical)}
    table = _block_of_full_columns(floats, len(columns))
    in_block = set(table.columns.tolist())
    others: dict[int, Any] = {}
    for index, (name, cells) in enumerate(columns.items()):
        if name not in floats:
            others[index] = cells
        elif name not in in_block:
            others[index] = numbers.from_arrow(cells)
    if in_block:
        for index, cells in others.items():
            table.insert(index, index, cells)
    else:
        table = pd.DataFrame(others, copy=False)
    # Objects are many times quicker to search than pandas 3's strings.
    table.columns = pd.Index(list(columns), dtype=object)
    return table


def _block_of_full_columns(floats: dict[str, numbers.ArrowColumn], width: int) -> pd.DataFrame:
    """Return the columns with no blank or NaN as one NumPy block, if they are nearly all of a wide table.

    pandas is far quicker with one block than with hundreds of nullable columns. Otherwise this is empty.
    """
    full = {name: cells for name, cells in floats.items() if not cells.null_count}
    if len(full) >= max(_MANY_COLUMNS, _NEARLY_ALL * width):
        values = np.array([cells.to_numpy() for cells in full.values()])
        table = pd.DataFrame(values.T, columns=pd.Index(list(full), dtype=object), copy=False)
        has_nan = np.isnan(values).any(axis=1)
        if np.sum(~has_nan) >= _NEARLY_ALL * width:
            return table.loc[:, ~has_nan] if has_nan.any() else table
    return pd.DataFrame()
