"""CSV, TSV and their like. A sample settles the dialect; Arrow then reads a large file if it is regular."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.csv as arrow_csv

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.columns import Grid, text_names
from archbook.logs.log import Options, column_key
from archbook.logs.numbers import BLANKS, looks_numeric
from archbook.logs.progress import progress
from archbook.logs.rows import (
    HEADER_ROWS,
    TOTALS,
    Row,
    drop_unused,
    filled,
    find_header,
    grid_from_rows,
    header_names,
)
from archbook.logs.source import Source

_PLAIN_NUMBER = re.compile(r"(?i)\s*-?(?:[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|nan|inf)\s*")
_HALF_A_NUMBER = re.compile(r"-|-?[0-9]+(?:[.,]|[.,]?[0-9]*[eE][-+]?)|na|-?in")
_TEXT = pa.dictionary(pa.int32(), pa.string())

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def find_delimiter(source: Source, named_as_table: bool) -> str | None:
    """The separator that makes the sample a table with most numbers in it, if any makes it a table.

    Prose with commas can pass for a table, so one that is not `named_as_table` needs a header and numbers.
    """
    samples = {delimiter: _sample_rows(source, delimiter) for delimiter in ",\t;|"}
    best = max(samples, key=lambda delimiter: _score(samples[delimiter]))
    if _score(samples[best]) > (0, 0):
        return best if named_as_table or _has_header_and_numbers(samples[best]) else None
    rows = [row for row in _sample_rows(source, " ") if filled(row)]
    if len(set(map(len, rows[1:-1]))) > 1 or not _has_header_and_numbers(rows):
        return None
    return " " if sum(looks_numeric(cell) for row in rows for cell in row) > sum(map(len, rows)) / 4 else None


def _has_header_and_numbers(rows: list[Row]) -> bool:
    header = find_header(rows)
    numbers = [any(map(looks_numeric, row)) for row in rows[header or 0 :] if filled(row)]
    return header is None or (not numbers[0] and sum(numbers) >= len(numbers) / 2)


def read_delimited(source: Source, delimiter: str, options: Options) -> Grid:
    grid = None if source.fits_sample else _read_with_arrow(source, delimiter, options)
    if grid is None:
        notes: list[str] = []
        grid = grid_from_rows(_whole_rows(source, delimiter, notes), source.path)
        grid.notes += notes
    grid.delimiter = delimiter
    return grid


def _split(lines: Iterable[str], delimiter: str) -> "csv._reader":
    if delimiter == " ":
        lines = (line.strip().removeprefix("# ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _sample_rows(source: Source, delimiter: str) -> list[Row]:
    lines = list(islice(io.StringIO(source.sample, newline=None), HEADER_ROWS))
    if not source.fits_sample and len(lines) > 1:
        lines.pop()
    return list(_split(lines, delimiter))


def _score(rows: list[Row]) -> tuple[int, int]:
    rows = [row for row in rows if filled(row) and not row[0].startswith("#")]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths or widths.total() < (len(rows) - 10) * 0.6:
        return 0, 0
    numeric_cells = sum(looks_numeric(cell) for row in rows if len(row) > 1 for cell in row[:100])
    regular = widths.most_common(1)[0][1]
    return (numeric_cells, regular) if numeric_cells or regular > len(rows) / 2 else (0, 0)


def _whole_rows(source: Source, delimiter: str, notes: list[str]) -> Iterator[tuple[int, Row]]:
    """Every row and its line number, but for a last one that its writer did not finish."""
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        for line in source.lines():
            yield (last_line := line)

    reader = _split(lines(), delimiter)
    previous: Row = []
    start = 1
    try:
        for row in reader:
            if reader.line_num > start and last_line.count('"') == 0:
                raise InputError(f"{source.path}, line {start}: a quotation mark is never closed. Remove it.")
            if last_line.endswith("\n") or not _cut_short(last_line, row, previous, notes):
                yield start, row
            previous, start = row or previous, reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source.path}, line {start}: {error}. Look for a stray quotation mark.") from None


def _cut_short(line: str, row: Row, previous: Row, notes: list[str]) -> bool:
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


def _read_with_arrow(source: Source, delimiter: str, options: Options) -> Grid | None:
    """None if the file needs mending row by row."""
    rows = _sample_rows(source, delimiter)
    header = find_header(rows)
    if header is None or source.gzipped or delimiter == " " or not source.encoding.startswith("utf-8"):
        return None
    notes: list[str] = []
    names = header_names(rows, header, source.path, notes)
    body = [row for row in rows[header + 1 :] if row]
    if not body or any(len(row) != len(names) or not filled(row) for row in body):
        return None
    if any("\n" in cell for row in rows for cell in row) or f'{delimiter} "' in source.sample:
        return None

    cells = dict(zip(names, zip(*body, strict=True), strict=True))
    keep_text = text_names(names, options)
    numeric = {
        name
        for name in names
        if name not in keep_text and all(cell in BLANKS or looks_numeric(cell) for cell in cells[name])
    }
    plain = options.decimal != "," and delimiter != ";"
    plain &= all(cell in BLANKS or _PLAIN_NUMBER.fullmatch(cell) for name in numeric for cell in cells[name])
    length = _finished_length(source, delimiter, notes)
    for number_type in (pa.float64(), pa.large_string())[not plain :]:
        types = {name: number_type if name in numeric else _TEXT for name in names}
        try:
            table = _stream(source, length, delimiter, header + 1, types)
        except pa.ArrowInvalid:
            continue
        if _has_odd_rows(table, rows[header], numeric):
            return None
        return Grid(drop_unused(dict(zip(names, table.columns, strict=True))), notes)
    return None


def _finished_length(source: Source, delimiter: str, notes: list[str]) -> int:
    with source.path.open("rb") as file:
        file.seek(max(0, source.size - 2**20))
        tail = file.read(2**20).splitlines(keepends=True)[-2:]
    if len(tail) < 2 or tail[1].endswith((b"\n", b"\r")):
        return source.size
    previous, last = (line.decode(errors="replace") for line in tail)
    rows = [next(_split([line], delimiter), []) for line in (last, previous)]
    return source.size - len(tail[1]) * _cut_short(last, rows[0], rows[1], notes)


def _stream(
    source: Source, length: int, delimiter: str, skip: int, types: dict[str, pa.DataType]
) -> pa.Table:
    block = 2**20 if len(types) < 100 else limits.LINE_BYTES
    with pa.OSFile(str(source.path)) as file, progress(source.path.name, length) as report:
        reader = arrow_csv.open_csv(
            file.get_stream(0, length),
            arrow_csv.ReadOptions(column_names=list(types), skip_rows=skip, block_size=block),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in source.head),
            arrow_csv.ConvertOptions(column_types=types, null_values=BLANKS),
        )
        batches, rows = [], 0
        for batch in reader:
            batches.append(batch)
            rows += len(batch)
            limits.check_shape(source.path, rows, len(types))
            report(len(batches) * block)
        return pa.Table.from_batches(batches, reader.schema)


def _has_odd_rows(table: pa.Table, header: Row, numeric: set[str]) -> bool:
    """Whether some row may be a repeated header, a remark, or nothing but separators."""
    first = table.column(0)
    if pa.types.is_float64(first.type):
        may_be_blank = first.null_count > 0
    else:
        starts = {column_key(cell).lstrip("\ufeff") for cell in first.unique().to_pylist()}
        if (starts - {""}) & {column_key(header[0]), *TOTALS}:
            return True
        if table.column_names[0] in numeric and not all(map(looks_numeric, starts - {""})):
            return True
        may_be_blank = "" in starts
    return may_be_blank and all(
        column.null_count if pa.types.is_float64(column.type) else "" in column.unique().to_pylist()
        for column in table.columns
    )
