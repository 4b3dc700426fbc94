"""Gather records that have keys of their own, as in JSON or a text log, into columns."""

import json
from collections.abc import Iterable
from pathlib import Path
from types import UnionType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from archbook.common.notes import Notes
from archbook.common.phrases import listed
from archbook.io import limits
from archbook.io.column_types import Grid, infer_types, label_columns, text_column
from archbook.io.log import Log, Options
from archbook.io.numbers import nullable_floats
from archbook.io.rows import distinct_names
from archbook.io.tables import log_from_grid

Record = dict[str, Any]

JSON_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
"""It leaves numbers as the text that was typed, so that a variant called 1.10 keeps its name."""


class Records:
    """A table that grows a row at a time. It holds only the filled cells, as most records have few keys."""

    def __init__(self, path: Path, records: Iterable[Record] = ()) -> None:
        self.path = path
        self.rows = 0
        self.notes: Notes = []
        self._columns: dict[str, tuple[list[int], list[str]]] = {}
        """For each name, the rows that have a value, and those values."""
        self._list_names: dict[str, None] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        """Add a row of text, numbers, booleans or None. A list is noted as not read."""
        for name, value in record.items():
            if isinstance(value, list):
                self._list_names[name] = None
                continue
            if name not in self._columns:
                self._columns[name] = ([], [])
                limits.check_shape(self.path, 0, len(self._columns))
            if value is not None:
                rows, cells = self._columns[name]
                rows.append(self.rows)
                cells.append(value if isinstance(value, str) else str(value).lower())
        self.rows += 1

    def add_to_last_row(self, record: Record) -> None:
        self.rows = max(0, self.rows - 1)
        self.add(record)

    def to_log(self, format: str, options: Options) -> Log:
        """Finish the table. Its rarest columns go to `Log.rare`, if it would be huge and mostly blank."""
        counts = {name: len(rows) for name, (rows, _) in self._columns.items()}
        rare_names = limits.rare_columns(counts, self.rows) - label_columns(counts, options)
        rare = {name: _sparse_column(name, *self._columns.pop(name)) for name in counts if name in rare_names}
        log = log_from_grid(self._to_grid(), format, self.path, options)
        log.set_rare(rare)
        return log

    def to_frame(self, options: Options) -> pd.DataFrame:
        return infer_types(self._to_grid(), "", self.path, options).table

    def _to_grid(self) -> Grid:
        limits.check_shape(self.path, self.rows, len(self._columns))
        notes = list(self.notes)
        if self._list_names:
            notes.append(f"Lists within a record are not read: {listed(self._list_names)}.")
        names = distinct_names((name.strip() for name in self._columns), notes)
        columns = {}
        for name, (rows, cells) in zip(names, self._columns.values(), strict=True):
            columns[name] = text_column(cells)
            if len(rows) < self.rows:
                cell_of_row = np.full(self.rows, -1)
                cell_of_row[rows] = np.arange(len(rows))
                columns[name] = columns[name].take(pa.array(cell_of_row, mask=cell_of_row < 0))
        return Grid(columns, notes, unread=tuple(self._list_names))


def _sparse_column(name: str, rows: list[int], cells: list[str]) -> pd.Series:
    index = np.array(rows, int)
    try:
        return pd.Series(nullable_floats(np.array(cells, float)), index, name=name, copy=False)
    except ValueError:
        return pd.Series(pd.Categorical(text_column(cells).to_numpy()), index, name=name)


def flatten(record: Record, depth: int = 1) -> Record:
    """Join nested keys with dots, as W&B and pandas do."""
    limits.check_depth(depth)
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": cell for name, cell in flatten(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


def part(node: Any, *keys: str) -> Record:
    """Return the JSON object under some nested keys, or an empty one if anything else or nothing is there."""
    for key in keys:
        node = node.get(key)
        if not isinstance(node, dict):
            return {}
    return node


def is_list_of(items: Any, kind: type | UnionType) -> bool:
    """Whether `items` is a list that is not empty, and holds nothing but values of this type."""
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)
