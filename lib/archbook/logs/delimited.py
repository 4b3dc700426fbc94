"""CSV, TSV and their like: the dialect, from a sample, and a reader that mends them row by row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.columns import Grid
from archbook.logs.numbers import looks_numeric
from archbook.logs.rows import (
    HEADER_ROWS,
    Row,
    filled,
    find_header,
    grid_from_rows,
)
from archbook.logs.source import Source

_HALF_A_NUMBER = re.compile(r"-|-?[0-9]+(?:[.,]|[.,]?[0-9]*[eE][-+]?)|na|-?in")

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def find_delimiter(source: Source, named_as_table: bool) -> str | None:
    """The separator that makes the sample a table with most numbers in it, if any makes it a table.

    Prose with commas can pass for a table, so one that is not `named_as_table` needs a header and numbers.
    """
    present = [delimiter for delimiter in ",\t;|" if delimiter in source.sample] or [","]
    samples = {delimiter: sample_rows(source, delimiter) for delimiter in present}
    scores = {delimiter: _score(rows) for delimiter, rows in samples.items()}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > (0, 0):
        return best if named_as_table or _has_header_and_numbers(samples[best]) else None
    rows = [row for row in sample_rows(source, " ") if filled(row)]
    if len(set(map(len, rows[1:-1]))) > 1 or not _has_header_and_numbers(rows):
        return None
    return " " if sum(looks_numeric(cell) for row in rows for cell in row) > sum(map(len, rows)) / 4 else None


def _has_header_and_numbers(rows: list[Row]) -> bool:
    header = find_header(rows)
    numbers = [any(map(looks_numeric, row)) for row in rows[header or 0 :] if filled(row)]
    return header is None or (not numbers[0] and sum(numbers) >= len(numbers) / 2)


def read_row_by_row(source: Source, delimiter: str) -> Grid:
    notes: list[str] = []
    grid = grid_from_rows(_whole_rows(source, delimiter, notes), source.path)
    return Grid(grid.columns, grid.notes + notes, delimiter)


def split_lines(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.strip().removeprefix("# ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def sample_rows(source: Source, delimiter: str) -> list[Row]:
    lines = list(islice(io.StringIO(source.sample, newline=None), HEADER_ROWS))
    if not source.fits_sample and len(lines) > 1:
        lines.pop()
    return list(split_lines(lines, delimiter))


def _score(rows: list[Row]) -> tuple[int, ...]:
    rows = [row for row in rows if filled(row) and not row[0].startswith("#")]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or widths.total() < (len(rows) - 10) * 0.6:
        return 0, 0
    numeric_cells = sum(looks_numeric(cell) for row in rows if len(row) > 1 for cell in row[:100])
    regular = widths.most_common(1)[0][1]
    return (
        (numeric_cells, regular, -sum(map(len, rows))) if numeric_cells or regular > len(rows) / 2 else (0, 0)
    )


def _whole_rows(source: Source, delimiter: str, notes: list[str]) -> Iterator[tuple[int, Row]]:
    """Every row and its line number, but for a last one that its writer did not finish."""
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for line in source.lines():
            yield (last_line := line)

    reader = split_lines(lines(), delimiter)
    previous: Row = []
    start = 1
    try:
        for row in reader:
            if reader.line_num > start and last_line.count('"') == 0:
                raise InputError(f"{source.path}, line {start}: a quotation mark is never closed. Remove it.")
            if last_line.endswith("\n") or not cut_short(last_line, row, previous, notes):
                yield start, row
            previous, start = row or previous, reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source.path}, line {start}: {error}. Look for a stray quotation mark.") from None


def cut_short(line: str, row: Row, previous: Row, notes: list[str]) -> bool:
    """Whether a last line with no line end is plainly unfinished. Notes it if so, or if it may be."""
    if not previous or not filled(row):
        return False
    cell, above = row[-1].strip(), previous[-1].strip()
    open_quote = line.count('"') % 2 and not any("\n" in cell for cell in row)
    if len(row) < len(previous) or open_quote or (_HALF_A_NUMBER.fullmatch(cell) and looks_numeric(above)):
        notes.append(f"The last line is cut short, and is left out: {line[:80]!r}.")
        return True
    if looks_numeric(cell) and looks_numeric(above) and len(cell) < len(above) - 2:
        notes.append(f"The last line has no line end, so its last value, {cell}, may be cut short.")
    return False
