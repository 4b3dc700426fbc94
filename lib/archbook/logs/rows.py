"""From rows of text, as a CSV file or a sheet holds them, to named columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.columns import Grid
from archbook.logs.log import NotALog
from archbook.logs.numbers import BLANKS, looks_numeric
from archbook.phrases import column_key, counted

Row = list[str]
HEADER_ROWS = 200
TOTALS = frozenset({"total", "totals", "grandtotal"})
DIGITISED = " \0 "
"""Joins a WebPlotDigitizer dataset's name to X or Y, as its export has two header rows."""

_CHUNK_CELLS = 500_000
_USUAL_HEADERS = frozenset({"step", "steps", "epoch", "iteration", "run", "name", "variant", "model", "loss"})


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(rows: Sequence[Row]) -> int | None:
    """The place of the header among a table's first rows, or None if it starts with its numbers."""
    sizes = list(map(filled, rows))
    usable = [i for i, row in enumerate(rows) if sizes[i] > 1 and not _is_comment(row)]
    if not usable:
        return next((i for i, row in enumerate(rows) if filled(row) and not _is_comment(row)), None)
    usual = Counter(sizes[i] for i in usable).most_common(1)[0][0]
    first_full = next(i for i in usable if sizes[i] >= usual)
    # A header may be short of a name, as over the index that pandas writes, and a title may be as wide.
    near = [i for i in usable if i < first_full or (i <= first_full + 10 and sizes[i] >= usual)]
    wordy = [i for i in near if not any(map(looks_numeric, rows[i]))]
    if wordy:
        return max(wordy, key=lambda i: (_usual_names(rows[i]) > 0, sizes[i], -i))
    if all(looks_numeric(cell) for cell in rows[first_full] if cell.strip()):
        return None
    return first_full


def header_names(rows: Sequence[Row], header: int | None, path: Path, notes: list[str]) -> list[str]:
    """Distinct, trimmed names for the columns."""
    if header is None:
        return _names_without_header(rows, path, notes)
    names = [" ".join(cell.split()) for cell in rows[header]]
    limits.check_shape(path, 0, len(names))
    above = [row for row in rows[:header] if filled(row)]
    if above and _has_xy_pairs(names):
        datasets = above.pop() + [""] * len(names)
        for place, name in enumerate(names):
            if name.upper() == "XY"[place % 2]:
                names[place] = f"{datasets[place - place % 2].strip()}{DIGITISED}{name.upper()}"
    if any(map(looks_numeric, names)):
        notes.append(f"The first row is read as the header, though it holds numbers: {', '.join(names[:5])}.")
    if above:
        title = " ".join(" ".join(above[0]).split())[:60]
        notes.append(f"{counted(len(above), 'line')} above the header, from {title!r}, not read as data.")
    return distinct_names(names, notes)


def distinct_names(names: Iterable[str], notes: list[str]) -> list[str]:
    result: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = base = given or f"column {place}"
        copy = 1
        while name in result:
            copy += 1
            name = f"{base} ({copy})"
        if copy > 1:
            notes.append(f"More than one column is called {base!r}, so column {place} is read as {name!r}.")
        result[name] = None
    return list(result)


def grid_from_rows(numbered: Iterable[tuple[int, Row]], path: Path, *, ragged: bool = False) -> Grid:
    """Each row comes with its line number. In a `ragged` table, as in a sheet, short rows are normal."""
    numbered = iter(numbered)
    first = list(islice(numbered, HEADER_ROWS))
    rows = [row for _, row in first]
    header = find_header(rows)
    notes: list[str] = []
    names = header_names(rows, header, path, notes)
    body = _Body(names, rows[header] if header is not None else [], path)
    start = 0 if header is None else header + 1
    body.learn(rows[start:])
    for line, row in chain(first[start:], numbered):
        body.add(line, row)
    columns = drop_unused(body.columns())
    if ragged:
        body.oddities.pop(_SHORT, None)
    notes += [f"{what}: {name_lines(lines)}." for what, lines in body.oddities.items()]
    return Grid(columns, notes)


def drop_unused(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """Without the columns that have neither a name nor a value, which spreadsheets leave at the edges."""
    return {
        name: column
        for name, column in columns.items()
        if not re.fullmatch(r"column \d+", name) or any(cell.as_py() for cell in column.unique())
    }


def name_lines(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


_SHORT = "Cells that are missing from the end of a row are read as blank"


class _Body:
    """The rows under a header, gathered into columns a chunk at a time."""

    def __init__(self, names: list[str], header: Row, path: Path) -> None:
        self.names, self.header, self.path = names, _keys(header), path
        self.first_name = header[0].strip().casefold() if header else None
        self.starts_with_number = False
        self.rows: list[Row] = []
        self.chunks: list[list[pa.Array]] = [[] for _ in names]
        self.total = self.last_line = 0
        self.oddities: dict[str, list[int]] = {}

    def learn(self, rows: Sequence[Row]) -> None:
        firsts = [row[0] for row in rows if filled(row) > 1]
        self.starts_with_number = sum(map(looks_numeric, firsts)) > len(firsts) / 2

    def add(self, line: int, row: Row) -> None:
        first = row[0].strip().lstrip("\ufeff") if row else ""
        plain = len(row) == len(self.names) and first[:1].isalnum() and row[-1]
        if not plain or first.casefold() == self.first_name:
            row = self._mend(line, [first, *row[1:]])
        if row:
            if len(self.rows) * len(row) >= _CHUNK_CELLS:
                self._flush()
            self.rows.append(row)
            self.last_line = line

    def columns(self) -> dict[str, pa.ChunkedArray]:
        if self.rows and column_key(self.rows[-1][0]) in TOTALS:
            self.rows.pop()
            self._skip("A row of totals is left out", self.last_line)
        self._flush()
        pairs = zip(self.names, self.chunks, strict=True)
        return {name: pa.chunked_array(chunks, pa.large_string()) for name, chunks in pairs}

    def _mend(self, line: int, row: Row) -> Row:
        """The row at the header's width, or no cells if it holds no data."""
        width = len(self.names)
        if not filled(row):
            return []
        keys = _keys(row)
        if keys == self.header:
            return self._skip("The header is repeated, and not read as data", line)
        if len(set(keys) & set(self.header) - {""}) > max(1, len(self.header) / 2):
            raise InputError(
                f"{self.path}, line {line}: a second header names other columns, or names them in another "
                "order. Save each table as a file of its own."
            )
        if self._is_remark(row):
            return self._skip("Remarks are not read as data", line)
        if filled(row[width:]):
            raise InputError(
                f"{self.path}, line {line} has {len(row)} cells, but the header has {width}. If a cell holds "
                "the separator, as a decimal comma would, put it in quotes or save the file with semicolons."
            )
        if len(row) < width:
            self.oddities.setdefault(_SHORT, []).append(line)
        return row[:width] + [""] * (width - len(row))

    def _is_remark(self, row: Row) -> bool:
        if row[0] in BLANKS or looks_numeric(row[0]) or len(self.names) == 1:
            return False
        if row[0].startswith("#"):
            return self.starts_with_number or len(row) != len(self.names)
        return filled(row) == 1 and (self.starts_with_number or len(row) == 1)

    def _skip(self, why: str, line: int) -> Row:
        self.oddities.setdefault(why, []).append(line)
        return []

    def _flush(self) -> None:
        self.total += len(self.rows)
        limits.check_shape(self.path, self.total, len(self.names))
        for chunks, cells in zip(self.chunks, zip(*self.rows, strict=True), strict=False):
            chunks.append(pa.array(cells, pa.large_string()))
        self.rows = []


def _names_without_header(rows: Sequence[Row], path: Path, notes: list[str]) -> list[str]:
    widths = {len(row) for row in rows if filled(row) and not _is_comment(row)}
    if not widths:
        raise NotALog(f"{path} is empty.")
    if widths != {2}:
        raise NotALog(f"{path} has no header. Add a first line that names its columns.")
    notes.append("There is no header, so the two columns are read as X and Y.")
    return [f"{DIGITISED}X", f"{DIGITISED}Y"]


def _has_xy_pairs(names: Sequence[str]) -> bool:
    keys = "".join(name.upper() if len(name) == 1 else "?" for name in names if name)
    return re.fullmatch(r"XY|(XY){2,}\?*", keys) is not None


def _keys(row: Row) -> list[str]:
    keys = list(map(column_key, row))
    while keys and not keys[-1]:
        keys.pop()
    return keys


def _usual_names(row: Row) -> int:
    return len(_USUAL_HEADERS.intersection(map(column_key, row)))


def _is_comment(row: Row) -> bool:
    """A header may start with a hash, as NumPy's do, but it then has a usual name in it."""
    return row[0].lstrip().startswith("#") and not _usual_names([row[0].lstrip("# "), *row[1:]])
