"""Deciding which columns are numbers, and by which decimal mark."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from archbook.errors import InputError
from archbook.logs import numbers
from archbook.logs.log import Options
from archbook.phrases import column_key

RUN_NAMES = ("run", "runname", "name", "runid", "displayname", "dirname")
METRIC_NAMES = ("metric", "metricname", "tag", "key", "variable")

_STEPS = re.compile(r"(steps?|iter|iterations?)$")
_COUNT = re.compile(r"step|iter|token|param|sample|problem|length|context|size|width|flop|^n$")


@dataclass
class Grid:
    """A file's cells under their headers, before they are given types."""

    columns: dict[str, pa.ChunkedArray]
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    """None where a program stored the numbers, so that `1.234` cannot be a thousand."""


@dataclass
class Typed:
    table: pd.DataFrame
    percent_columns: tuple[str, ...]
    notes: list[str]


def text_column(cells: Iterable[str | None]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([pa.array(cells, pa.large_string())])
    except UnicodeEncodeError:  # JSON may hold half of a surrogate pair
        return text_column([cell and cell.encode(errors="backslashreplace").decode() for cell in cells])


def constant(text: str, rows: int) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), pd.Index([text]))


def find_column(names: Iterable[str], keys: Iterable[str]) -> str | None:
    """The column that has the earliest of these keys."""
    by_key = {column_key(name): name for name in reversed(list(names))}
    return next((by_key[key] for key in keys if key in by_key), None)


def text_names(names: Collection[str], options: Options) -> set[str]:
    """The columns that stay text: those asked for, and those that name a run or a variant."""
    keys = options.text | {"variant"}
    return {name for name in names if column_key(name) in keys or name == find_column(names, RUN_NAMES)}


def give_types(grid: Grid, path: Path, options: Options) -> Typed:
    """Empties the grid as it goes, so that a large file is never held twice."""
    keep_text = text_names(grid.columns, options)
    done: dict[str, object] = dict.fromkeys(grid.columns)
    written: dict[str, _Cells] = {}
    for name in done:
        column = grid.columns.pop(name)
        if name not in keep_text and pa.types.is_float64(column.type):
            done[name] = _stored_numbers(column)
        elif (cells := _Cells(column)) and name not in keep_text and cells.marks:
            written[name] = cells
        else:
            done[name] = cells.as_text()
        del column
        pa.default_memory_pool().release_unused()

    notes = list(grid.notes)
    shown = {mark for cells in written.values() if len(cells.marks) == 1 for mark in cells.marks}
    for name, cells in written.items():
        unclear = cells.first_with("[.,]") if len(cells.marks) > 1 else None
        mark = (
            (options.decimal or _settle_mark(name, cells, shown, grid.delimiter))
            if unclear
            else cells.marks[0]
        )
        if mark is None:
            raise InputError(
                f"{path}, column {name!r}: {unclear!r} could have a decimal mark or a thousands separator. "
                "Say which mark is the decimal one: --decimal , or --decimal . (`decimal:` in dataset.yml)."
            )
        if unclear and grid.delimiter == ";" and not (shown or options.decimal):
            notes.append(
                f"In {name}, {unclear} is read with {mark!r} as the decimal mark; --decimal changes that."
            )
        done[name] = cells.as_numbers(mark)
    percent = tuple(name for name, cells in written.items() if cells.is_percent(f"{path}, column {name!r}"))
    return Typed(pd.DataFrame(done, copy=False), percent, notes)


def _stored_numbers(column: pa.ChunkedArray) -> pd.arrays.FloatingArray:
    values = np.empty(len(column))
    if column.num_chunks:
        np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks], out=values)
    return numbers.masked(values, np.array(column.is_null(), bool) if column.null_count else None)


def _settle_mark(name: str, cells: "_Cells", shown: set[str], delimiter: str | None) -> str | None:
    """The mark for a column such as `1,234`, from the marks that other columns have `shown`; None if unsure.

    To read 3,125 as thousands would make a loss a thousand times too large, so only a count is read so.
    """
    unclear = cells.first_with("[.,]") or ""
    mark, other = ".," if "." in unclear else ",."
    is_count = _COUNT.search(column_key(name)) is not None
    if mark == "." and delimiter is None and not ("," in shown and cells.first_with(r"\.\d\d0$")):
        return mark
    if _STEPS.search(column_key(name)) and (mark == "," or "," in shown or delimiter == ";"):
        return other
    if shown == {other}:
        return other if is_count or cells.first_with(r"^[1-9][0-9]{2}$") else None
    if mark == "." or shown == {mark} or (delimiter == ";" and not shown):
        return mark
    return None


class _Cells:
    """A column of text, as codes into its distinct cells; the last of those is the blank."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        if pa.types.is_dictionary(column.type):
            encoded = column.unify_dictionaries().combine_chunks()
        else:
            encoded = pc.dictionary_encode(pc.cast(column, pa.large_string()).combine_chunks())
        self.codes = pc.fill_null(encoded.indices, -1).to_numpy()
        distinct = pc.utf8_trim_whitespace(pc.cast(encoded.dictionary, pa.large_string()))
        self.distinct = pa.concat_arrays([pc.fill_null(distinct, ""), pa.array([""], pa.large_string())])
        self.blank = numbers.is_blank(self.distinct)
        self.filled = self.distinct.filter(~self.blank)

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The values, if Arrow can read every cell as it stands, which is much the quickest way."""
        try:
            return pc.cast(self.filled, pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks by which every cell is a number."""
        return [mark for mark in ".," if self._fits(mark)]

    def _fits(self, mark: str) -> bool:
        if mark == "." and self.plain is not None:
            return True
        return all(numbers.is_number(cells, mark).all() for cells in (self.filled[:100], self.filled))

    def first_with(self, regex: str) -> str | None:
        found = np.flatnonzero(numbers.contains(self.filled, regex))
        return self.filled[found[0]].as_py() if len(found) else None

    def as_numbers(self, mark: str) -> pd.arrays.FloatingArray:
        values = np.full(len(self.distinct), np.nan)
        plain = self.plain if mark == "." else None
        values[~self.blank] = numbers.to_floats(self.filled, mark) if plain is None else plain
        return numbers.masked(values[self.codes], self.blank[self.codes])

    def as_text(self) -> pd.Categorical:
        # The apostrophe is the one that `csv_text` puts before a would-be formula.
        cells = pc.replace_substring_regex(self.distinct, r"^'([=+\-@])", r"\1").to_numpy(False)
        for place in np.flatnonzero(numbers.contains(self.distinct, r"\p{M}|\p{Hangul}")):
            cells[place] = unicodedata.normalize("NFC", cells[place])  # macOS stores accents apart
        cells[cells == ""] = None
        codes, names = pd.factorize(cells)
        return pd.Categorical.from_codes(codes.astype(np.min_scalar_type(-len(cells)))[self.codes], names)

    def is_percent(self, place: str) -> bool:
        signed = numbers.contains(self.filled, "%$")
        if not signed.any():
            return False
        fractions = self.filled.filter(~signed & numbers.contains(self.filled, "^0?[.,][0-9]*[1-9]"))
        if len(fractions):
            raise InputError(
                f"{place} has both {self.first_with('%$')!r} and {fractions[0].as_py()!r}, which could be "
                "a fraction or a percentage. Write all of them in the same way."
            )
        return True
