"""One column's cells, as `Numbers` or as `Text`.

These are plain arrays and not pandas columns, so that a blank cell stays apart from a logged NaN.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np
import pandas as pd

from archbook.data.text import compose_accents
from archbook.io.column_types import remap_codes
from archbook.io.numbers import parse_numbers, stray_text


@dataclass(frozen=True)
class Numbers:
    """A column of floats, with a mask of its blank cells."""

    values: np.ndarray
    """NaN where blank."""
    blank: np.ndarray

    def take(self, rows: np.ndarray) -> "Numbers":
        return Numbers(self.values[rows], self.blank[rows])

    def varies(self) -> bool:
        return len(pd.unique(self.values[~self.blank])) > 1

    def as_numbers(self) -> "Numbers":
        return self

    def as_text(self) -> "Text":
        codes, values = pd.factorize(self.values)
        return Text.of([f"{value:.15g}" for value in values], codes)


@dataclass(frozen=True)
class Text:
    """A column of labels, held as a pandas categorical is."""

    codes: np.ndarray
    """Positions in `names`, or -1 where blank."""
    names: Sequence[str]

    @classmethod
    def of(cls, names: Sequence[str | None], codes: np.ndarray) -> "Text":
        """Build one from names that may repeat, or be empty to mean a blank."""
        labels = np.array([compose_accents(name) if name else None for name in names], dtype=object)
        new_codes, distinct = pd.factorize(labels)
        return cls(remap_codes(codes, np.append(new_codes, -1)), list(distinct))

    @property
    def blank(self) -> np.ndarray:
        return self.codes < 0

    def used(self) -> list[str]:
        """The names that some row holds, in order of appearance."""
        changes = np.ones(len(self.codes), bool)  # for speed: a label stays the same for long stretches
        changes[1:] = self.codes[1:] != self.codes[:-1]
        return [self.names[code] for code in pd.unique(self.codes[changes]) if code >= 0]

    def at(self, row: int | np.integer) -> str:
        """The label in one row, or '' for a blank."""
        code = self.codes[row]
        return self.names[code] if code >= 0 else ""

    def isin(self, names: Collection[str]) -> np.ndarray:
        """A mask of the rows that hold any of these labels."""
        return np.isin(self.codes, [code for code, name in enumerate(self.names) if name in names])

    def take(self, rows: np.ndarray) -> "Text":
        return Text(self.codes[rows], self.names)

    def fill(self, label: str) -> "Text":
        """A copy with this label in place of every blank."""
        return Text.of([*self.names, label], np.where(self.blank, len(self.names), self.codes))

    def varies(self) -> bool:
        return len(self.used()) > 1

    def one_spelling(self) -> "Text":
        """If every label is a number, merge those that are equal, as 80 and 80.0 are, under the first."""
        first_spelling: dict[Decimal, str] = {}
        try:
            names = [first_spelling.setdefault(Decimal(name), name) for name in self.names]
        except (InvalidOperation, TypeError):
            return self
        return Text.of(names, self.codes)

    def as_numbers(self) -> Numbers:
        """Text that is no number becomes blank."""
        parsed = parse_numbers(pd.Series(self.names, dtype=object))
        values = np.append(parsed.to_numpy(dtype=float, na_value=np.nan), np.nan)
        return Numbers(values, np.append(parsed.isna(), True)).take(self.codes)

    def stray(self) -> np.ndarray:
        """A mask of the rows that hold neither a number nor a word for none, such as N/A."""
        return np.isin(self.codes, stray_text(pd.Series(self.names, dtype=object)).index)

    def as_text(self) -> "Text":
        return self

    def as_categorical(self) -> "pd.Categorical[str]":
        categorical = pd.Categorical.from_codes(self.codes, pd.Index(self.names, dtype=str))
        return categorical.set_categories(self.used())


Cells = Numbers | Text


def _code_type(count: int) -> np.dtype:
    """The smallest signed integer type that holds so many codes."""
    return np.min_scalar_type(-count - 2)


def from_series(column: pd.Series) -> Cells:
    """The cells of a log's column. Only pandas' NA is a blank, and NaN is a logged value."""
    if not pd.api.types.is_numeric_dtype(column):
        text = column.array if isinstance(column.array, pd.Categorical) else pd.Categorical(column)
        return Text.of([str(name).strip() for name in text.categories.tolist()], text.codes)
    if isinstance(column.dtype, pd.api.extensions.ExtensionDtype):
        blank = np.asarray(column.array.isna())
        if blank.any():
            return Numbers(column.to_numpy(float, na_value=np.nan), blank)
    # With `na_value`, pandas may copy a column that has no blanks.
    return filled(column.to_numpy(float))


def filled(values: np.ndarray) -> Numbers:
    """A column of numbers with no blank."""
    return Numbers(values, np.zeros(len(values), bool))


def constant(value: str, length: int) -> Text:
    """A column with one label in every row. The empty label is a blank."""
    return Text.of([value], np.zeros(length, np.int8))


def blanks(length: int) -> Numbers:
    return Numbers(np.full(length, np.nan), np.ones(length, bool))


def stacked(parts: Sequence[Cells]) -> Cells:
    """The parts end to end. The result is text if any part is."""
    if len(parts) == 1:
        return parts[0]
    numbers = [part for part in parts if isinstance(part, Numbers)]
    if len(numbers) == len(parts):
        values = np.concatenate([part.values for part in numbers])
        return Numbers(values, np.concatenate([part.blank for part in numbers]))
    names: list[str] = []
    codes = []
    for part in parts:
        text = part.as_text()
        codes.append(np.where(text.blank, -1, text.codes.astype(np.int32) + len(names)))
        names += text.names
    return Text.of(names, np.concatenate(codes))


def group_codes(columns: Sequence[Cells], length: int) -> np.ndarray:
    """For each row, a small integer that stands for its combination of the columns' values."""
    codes, count = np.zeros(length, np.int8), 1
    for column in columns:
        text = column.as_text()
        width = len(text.names) + 1
        codes = codes.astype(_code_type(count * width)) * width + text.codes + 1
        count *= width
        if count > 2**15:  # renumber, so that the codes stay small
            codes, distinct = pd.factorize(codes)
            count = len(distinct)
            codes = codes.astype(_code_type(count))
    return codes


def distinct_rows(columns: Sequence[Cells], length: int) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows by the columns' values. Returns each row's group, from 0, and each group's first row."""
    codes = group_codes(columns, length)
    starts = np.flatnonzero(np.append(length > 0, codes[1:] != codes[:-1]))  # of each stretch of one group
    groups, distinct = pd.factorize(codes[starts])
    first_rows = starts[np.unique(groups, return_index=True)[1]]
    return np.repeat(groups.astype(_code_type(len(distinct))), np.diff(starts, append=length)), first_rows


def distinct_labels(columns: Mapping[str, Cells], length: int) -> tuple[np.ndarray, list[dict[str, str]]]:
    """As `distinct_rows`, but with each group's label in each column, in place of its first row."""
    texts = {name: cells.as_text() for name, cells in columns.items()}
    groups, first_rows = distinct_rows(list(texts.values()), length)
    return groups, [{name: text.at(row) for name, text in texts.items()} for row in first_rows]


def coalesce(columns: Sequence[Cells]) -> Cells:
    """Each row's first cell that is not blank."""
    first = np.argmin([cells.blank for cells in columns], axis=0)
    return stacked(columns).take(first * len(first) + np.arange(len(first)))
