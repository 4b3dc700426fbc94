"""Turn the rows of a CSV file or a sheet into columns: find the header, and leave out what is no data."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from archbook.common.errors import InputError
from archbook.common.notes import Note, Notes
from archbook.common.phrases import column_key, counted, listed
from archbook.io import limits
from archbook.io.column_types import Grid
from archbook.io.log import NotALog
from archbook.io.numbers import BLANKS, contains, looks_numeric

Row = list[str]
HEADER_ROWS = 200
"""The header is looked for in this many rows."""
DATASET_AXIS_JOINER = " \0 "
"""Joins a WebPlotDigitizer dataset's name to X or Y, as its export has two header rows."""

_USUAL_NAMES = {"step", "steps", "epoch", "iteration", "run", "name", "variant", "model", "loss"}
TOTALS = {"total", "totals", "grandtotal"}
_FORMULA_ERRORS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
_XY_PAIRS = re.compile(r"(?i)X,Y(?:(?:,X,Y)+(?:,[^,]{2,})*)?")
"""WebPlotDigitizer's second header row. Other columns may follow several datasets."""
_NAMELESS = re.compile(r"column \d+")

_REPEATED_HEADER = Note("remark", "The header is repeated, and not read as data")
_NEW_HEADER = Note("remark", "A new header names the columns of the rows under it")
_REMARK = Note("remark", "Remarks are not read as data")
_SHORT_ROW = Note("changed", "Cells that are missing from the end of a row are read as blank")
_TOTAL = Note("dropped", "A row of totals is left out")


def grid_from_rows(rows: list[Row], path: Path, delimiter: str | None = None, first_line: int = 1) -> Grid:
    """Put the data under its header, and note each odd row by its line.

    In a sheet, which has no `delimiter`, short rows are normal. `first_line` is the first row's line.
    """
    table = _Table(rows[:HEADER_ROWS], path)
    limits.check_shape(path, len(rows), len(table.names))
    while rows and not any(rows[-1]):
        rows.pop()
    last_line = first_line + len(rows) - 1

    odd_lines: dict[Note, list[int]] = defaultdict(list)
    for line, row in enumerate(rows[table.start :], first_line + table.start):
        text = "".join(row).strip()
        if not text:
            continue
        starts_with_text = not text[0].isdigit()  # the quickest sign that it may be no data
        if starts_with_text and table.is_header(row):
            odd_lines[table.add_header(row)].append(line)
        elif starts_with_text and table.is_remark(row):
            odd_lines[_REMARK].append(line)
        elif line == last_line and column_key(row[0]) in TOTALS:
            odd_lines[_TOTAL].append(line)
        else:
            table.add_data(row, line)
            if len(row) < len(table.names) and delimiter:
                odd_lines[_SHORT_ROW].append(line)
    notes = [replace(note, text=f"{note.text}: {name_lines(lines)}.") for note, lines in odd_lines.items()]
    return Grid(table.columns(), [*table.notes, *notes], delimiter)


def name_lines(lines: Sequence[int]) -> str:
    return f"{'lines' if len(lines) > 1 else 'line'} {listed(map(str, lines), 5)}"


class _Table:
    """A table as it is read. A log that was appended to may have several headers, each with its rows."""

    def __init__(self, first_rows: list[Row], path: Path) -> None:
        self.path = path
        self.notes: Notes = []
        header = find_header(first_rows)
        self.names = header_names(first_rows, header, path, self.notes)
        self.start = 0 if header is None else header + 1
        self._first_keys = [] if header is None else _header_keys(first_rows[header])
        self._rows: list[Row] = []
        self._sections = [(self.names, self._rows)]
        first_cells = [row[0] for row in first_rows[self.start :] if count_filled(row) > 1]
        self._starts_with_numbers = sum(map(looks_numeric, first_cells)) > len(first_cells) / 2

    def is_header(self, row: Row) -> bool:
        if not self._first_keys:
            return False
        if not self._starts_with_numbers and len(row) == len(self.names):
            # Most rows of such a table come here, so their first word must rule them out quickly.
            first_cell = next(cell for cell in row if cell.strip())
            if column_key(first_cell) not in self._first_keys:
                return False
        return _resembles_header(row, self._first_keys)

    def is_remark(self, row: Row) -> bool:
        first_cell = row[0].strip()
        is_value = first_cell in BLANKS or first_cell in _FORMULA_ERRORS or looks_numeric(first_cell)
        if is_value or len(self.names) == 1:
            return False
        if first_cell.startswith("#"):
            return self._starts_with_numbers or len(row) != len(self.names)
        return count_filled(row) == 1 and (self._starts_with_numbers or len(row) == 1)

    def add_header(self, row: Row) -> Note:
        """Start a new section unless the row repeats the current header, and return the note for it."""
        keys = _header_keys(row)
        if keys == _header_keys(self.names) or (len(self._sections) == 1 and keys == self._first_keys):
            return _REPEATED_HEADER
        spellings = {column_key(name): name for names, _ in self._sections for name in names}
        respelt = [spellings.get(column_key(name), name) for name in _trim_names(row)]
        self.names = distinct_names(respelt, self.notes)
        self._rows = []
        self._sections.append((self.names, self._rows))
        return _NEW_HEADER

    def add_data(self, row: Row, line: int) -> None:
        width = len(self.names)
        if len(row) < width:
            row = row + [""] * (width - len(row))
        elif len(row) > width and count_filled(row[width:]):
            raise InputError(
                f"{self.path}, line {line} has {len(row)} cells, but the header has {width}. If a cell holds "
                "the separator, as a decimal comma would, put it in quotes or save the file with semicolons."
            )
        self._rows.append(row)

    def columns(self) -> dict[str, pa.ChunkedArray]:
        sections = []
        for names, rows in self._sections:
            cells = [
                pa.array([row[index] or None for row in rows], pa.string()) for index in range(len(names))
            ]
            sections.append(pa.table(cells, names))
        table = pa.concat_tables(sections, promote_options="default")
        # Spreadsheets leave columns with neither a name nor a value at the edges.
        return {
            name: column
            for name, column in zip(table.column_names, table.columns, strict=True)
            if not _NAMELESS.fullmatch(name) or contains(column.unique(), r"\S").any()
        }


def count_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(rows: Sequence[Row]) -> int | None:
    """Return the index of the header, which may follow a title. None if the table starts with its numbers."""
    sizes = {index: count_filled(row) for index, row in enumerate(rows) if _has_content(row)}
    candidates = {index: size for index, size in sizes.items() if size > 1}
    if not candidates:  # a single column
        return min(sizes, default=None)

    usual_size = Counter(candidates.values()).most_common(1)[0][0]
    first_full = min(index for index, size in candidates.items() if size >= usual_size)
    # A header may be short of a name, as over the index that pandas writes, and a title may be as wide.
    without_numbers = []
    for index, size in candidates.items():
        is_near = index < first_full or (index <= first_full + 10 and size >= usual_size)
        if is_near and not any(map(looks_numeric, rows[index])):
            without_numbers.append(index)
    if without_numbers:
        # Prefer a row with a usual name, then the fullest. If a header grows later, take its first form.
        best = max(without_numbers, key=lambda index: (_has_usual_name(rows[index]), sizes[index]))
        return next(
            index for index in without_numbers if _resembles_header(rows[best], _header_keys(rows[index]))
        )
    if sum(map(looks_numeric, rows[first_full])) == sizes[first_full]:
        return None
    return first_full


def header_names(rows: Sequence[Row], header: int | None, path: Path, notes: Notes) -> list[str]:
    """Return distinct, trimmed names for the columns. `header` is what `find_header` gave."""
    if header is None:  # only WebPlotDigitizer's export of one dataset, which has two columns, may lack one
        widths = {len(row) for row in rows if _has_content(row)}
        if not widths:
            raise NotALog(f"{path} is empty.")
        if widths != {2}:
            raise NotALog(f"{path} has no header. Add a first line that names its columns.")
        notes.append("There is no header, so the two columns are read as X and Y.")
        return _join_datasets_to_axes([], ["X", "Y"])
    names = _trim_names(rows[header])
    limits.check_shape(path, 0, len(names))
    above = [row for row in rows[:header] if count_filled(row)]
    if above and _XY_PAIRS.fullmatch(",".join(name for name in names if name)):
        names = _join_datasets_to_axes(above.pop(), names)
    if any(map(looks_numeric, names)):
        notes.append(f"The first row is read as the header, though it holds numbers: {', '.join(names[:5])}.")
    if above:
        notes.append(f"{counted(len(above), 'line')} above the header, not read as data.")
    return distinct_names(names, notes)


def _trim_names(row: Row) -> Row:
    return [" ".join(cell.split()) for cell in row]


def distinct_names(names: Iterable[str], notes: Notes) -> list[str]:
    """Name a blank column `column 3`, and the second of two called `loss`, `loss (2)`."""
    distinct: dict[str, None] = {}
    for number, given in enumerate(names, 1):
        name = base = given or f"column {number}"
        copy = 1
        while name in distinct:
            copy += 1
            name = f"{base} ({copy})"
        if copy > 1:
            notes.append(f"More than one column is called {base!r}, so column {number} is read as {name!r}.")
        distinct[name] = None
    return list(distinct)


def _header_keys(row: Row) -> list[str]:
    """Return the `column_key` of each cell, up to the last that is filled."""
    keys = [column_key(cell) for cell in row]
    while keys and not keys[-1]:
        keys.pop()
    return keys


def _resembles_header(row: Row, keys: list[str]) -> bool:
    """Whether a row repeats the header with these keys, or has most of its names and no number."""
    row_keys = _header_keys(row)
    shared = len(set(row_keys) & set(keys) - {""})
    return row_keys == keys or (shared > max(1, len(keys) / 2) and not any(map(looks_numeric, row)))


def _join_datasets_to_axes(datasets: Row, axes: Row) -> Row:
    """WebPlotDigitizer writes each dataset's name above its X, and nothing above its Y."""
    datasets = datasets + [""] * len(axes)
    names = list(axes)
    for index, axis in enumerate(axes):
        offset = index % 2
        if axis.upper() == ("Y" if offset else "X"):
            names[index] = datasets[index - offset].strip() + DATASET_AXIS_JOINER + axis.upper()
    return names


def _has_usual_name(row: Row) -> bool:
    return not _USUAL_NAMES.isdisjoint(map(column_key, row))


def _has_content(row: Row) -> bool:
    """Whether a row is neither blank nor a comment. NumPy's header has a hash too, but also a usual name."""
    if not any(map(str.strip, row)):
        return False
    return not row[0].lstrip().startswith("#") or _has_usual_name([row[0].lstrip("# "), *row[1:]])
