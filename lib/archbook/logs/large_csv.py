"""Arrow's reader for a large, regular CSV file. It gives what the row-by-row reader would, or declines."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from archbook.logs import limits
from archbook.logs.columns import Grid, text_names
from archbook.logs.delimited import cut_short, sample_rows, split_lines
from archbook.logs.log import Options
from archbook.logs.numbers import BLANKS, looks_numeric
from archbook.logs.progress import progress
from archbook.logs.rows import TOTALS, Row, drop_unused, find_header, header_names
from archbook.logs.source import Source
from archbook.phrases import column_key, counted

_TEXT = pa.dictionary(pa.int32(), pa.string())


def read_large_csv(source: Source, delimiter: str, options: Options) -> Grid | None:
    if source.fits_sample or source.gzipped or delimiter == " " or not source.encoding.startswith("utf-8"):
        return None
    rows = sample_rows(source, delimiter)
    header = find_header(rows)
    if (
        header is None
        or f'{delimiter} "' in source.sample
        or any("\n" in cell for row in rows for cell in row)
    ):
        return None
    notes: list[str] = []
    names = header_names(rows, header, source.path, notes)
    body = [row for row in rows[header + 1 :] if row and row != rows[header]]
    if not body or any(len(row) != len(names) for row in body):
        return None

    keep_text = text_names(names, options)
    numeric = {
        name: [cell for cell in cells if cell not in BLANKS]
        for name, cells in zip(names, zip(*body, strict=True), strict=True)
        if name not in keep_text and all(cell in BLANKS or looks_numeric(cell) for cell in cells)
    }
    mark = _plain_mark([cell for cells in numeric.values() for cell in cells], delimiter, options)
    length = _finished_length(source, delimiter, notes)
    # If a later cell is no plain number after all, the numbers are read again as text.
    for number_type in [pa.float64(), pa.large_string()] if mark else [pa.large_string()]:
        types = {name: number_type if name in numeric else _TEXT for name in names}
        try:
            table = _stream(source, length, delimiter, mark or ".", header + 1, types)
        except pa.ArrowInvalid:
            continue
        table = _without_repeats(table, rows[header], notes)
        if _has_odd_rows(table, rows[header], names[0] in numeric):
            return None
        return Grid(drop_unused(dict(zip(names, table.columns, strict=True))), notes, delimiter)
    return None


def _plain_mark(cells: Sequence[str], delimiter: str, options: Options) -> str | None:
    """The decimal mark, if it is beyond doubt and the cells have no suffixes or thousands separators."""
    for mark in ".,":
        plain = re.compile(rf"(?i)\s*-?(?:[0-9]+[{mark}]?[0-9]*(?:e[-+]?[0-9]+)?|nan|inf)\s*")
        doubtful = re.compile(rf"\s*-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}\s*")
        usual = mark == "." and delimiter != ";"
        shown = any(mark in cell and not doubtful.fullmatch(cell) for cell in cells)
        if options.decimal in (None, mark) and (usual or shown) and all(map(plain.fullmatch, cells)):
            return mark
    return None


def _finished_length(source: Source, delimiter: str, notes: list[str]) -> int:
    with source.path.open("rb") as file:
        file.seek(max(0, source.size - 2**20))
        tail = file.read(2**20).splitlines(keepends=True)[-2:]
    if len(tail) < 2 or tail[1].endswith((b"\n", b"\r")):
        return source.size
    previous, last = (line.decode(errors="replace") for line in tail)
    rows: list[Row] = [next(split_lines([line], delimiter), []) for line in (last, previous)]
    return source.size - len(tail[1]) * cut_short(last, rows[0], rows[1], notes)


def _stream(
    source: Source, length: int, delimiter: str, mark: str, skip: int, types: dict[str, pa.DataType]
) -> pa.Table:
    block = 2**20 if len(types) < 100 else limits.LINE_BYTES
    with pa.OSFile(str(source.path)) as file, progress(source.path.name, length) as report:
        reader = arrow_csv.open_csv(
            file.get_stream(0, length),
            arrow_csv.ReadOptions(column_names=list(types), skip_rows=skip, block_size=block),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in source.head),
            arrow_csv.ConvertOptions(column_types=types, null_values=BLANKS, decimal_point=mark),
        )
        batches: list[pa.RecordBatch] = []
        rows = 0
        for batch in reader:
            batches.append(batch)
            rows += len(batch)
            limits.check_shape(source.path, rows, len(types))
            report(len(batches) * block)
        return pa.Table.from_batches(batches, reader.schema)


def _without_repeats(table: pa.Table, header: Row, notes: list[str]) -> pa.Table:
    """Files that were joined end to end repeat their header."""
    if any(map(pa.types.is_float64, table.schema.types)):
        return table
    repeats = pc.and_(
        pc.equal(table.column(0), header[0]), pc.equal(table.column(len(header) - 1), header[-1])
    )
    if not (found := pc.sum(repeats).as_py()):
        return table
    notes.append(f"The header is repeated {counted(found, 'time')}, and not read as data.")
    return table.filter(pc.invert(repeats))


def _has_odd_rows(table: pa.Table, header: Row, starts_with_number: bool) -> bool:
    """Whether some row may be another header, a remark, a total, or nothing but separators."""
    first = table.column(0)
    if not pa.types.is_float64(first.type):
        starts = [cell for cell in first.unique().to_pylist() if cell not in BLANKS]
        if starts_with_number and not all(map(looks_numeric, starts)):
            return True
        if not {column_key(header[0]), *TOTALS}.isdisjoint(
            column_key(cell).lstrip("\ufeff") for cell in starts
        ):
            return True
    return all(
        column.null_count
        if pa.types.is_float64(column.type)
        else pc.any(pc.equal(column.unique(), "")).as_py()
        for column in table.columns
    )
