"""Read CSV, TSV and other delimited tables.

A regular table goes straight through Arrow. Any other is split by the csv module, and `rows` sorts out its
titles, remarks and repeated headers. Both ways give the same result.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from archbook.common.errors import InputError
from archbook.common.notes import Notes
from archbook.common.phrases import column_key
from archbook.io import limits
from archbook.io.column_types import Grid, label_columns
from archbook.io.log import Options, cut_short_note, reading_progress
from archbook.io.numbers import BLANKS, NUMBER, contains, looks_numeric
from archbook.io.rows import HEADER_ROWS, TOTALS, Row, count_filled, find_header, grid_from_rows, header_names
from archbook.io.source import Source

_SAMPLE_CELLS = 2000
_BLOCK_BYTES = 2**20
_HALF_A_NUMBER = re.compile(r"-|-?[0-9]+(?:[.,]|[.,]?[0-9]*[eE][-+]?)|na|-?in")
_NUMBER_OR_BLANK = re.compile("|".join([NUMBER, *map(re.escape, BLANKS)]))
_ODD_TEXT = r'["\n\r\x00\x{feff}]|^\s*#|\d,\d'
"""A character that the general way drops, a remark, or a comma that may bear on the decimal mark."""

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def find_delimiter(source: Source, named_as_table: bool) -> str | None:
    """Return the delimiter that best splits the first rows into a table, or None if they are no table.

    Prose with commas can pass for a table, so one that is not `named_as_table` needs a header and numbers.
    """
    scores = {}
    for delimiter in ",\t;|":
        if delimiter in source.sample and (score := _table_score(_first_rows(source.head_text, delimiter))):
            scores[delimiter] = score
    if not scores:
        return " " if _is_split_by_spaces(source) else None
    best = max(scores, key=lambda delimiter: scores[delimiter])
    if named_as_table or _has_header_and_numbers(_first_rows(source.head_text, best)):
        return best
    return None


def read_delimited(source: Source, delimiter: str, options: Options) -> Grid:
    has_decimal_points = delimiter in ",\t|" and options.decimal != ","
    if has_decimal_points and (grid := _read_regular(source, delimiter, options)):
        return grid
    notes: Notes = []
    text = _finished_lines(source.text, delimiter, notes)
    grid = grid_from_rows(_all_rows(text, delimiter, source.path), source.path, delimiter)
    grid.notes += notes
    return grid


def _table_score(rows: list[Row]) -> tuple[int, ...] | None:
    """Rank rows as a table, or return None if they are none.

    Rows that are all of one width come first; then more numbers, more rows of the usual width, fewer cells.
    """
    rows = [row for row in rows if count_filled(row)]
    is_even = len(set(map(len, rows))) == 1
    rows = [row for row in rows if not row[0].startswith("#")]
    split_rows = [row for row in rows if len(row) > 1]
    if not split_rows or len(split_rows) < (len(rows) - 10) * 0.6:
        return None
    numbers = sum(looks_numeric(cell) for row in split_rows for cell in row[:20])
    regular_rows = max(Counter(map(len, split_rows)).values())
    if not numbers and regular_rows <= len(rows) / 2:
        return None
    return is_even, numbers, regular_rows, -sum(map(len, rows))


def _is_split_by_spaces(source: Source) -> bool:
    """Any prose has spaces, so the rows must be of one width, and over a quarter of the cells numbers."""
    rows = [row for row in _first_rows(source.head_text, " ") if count_filled(row)]
    if len(set(map(len, rows[1:-1]))) > 1 or not _has_header_and_numbers(rows):
        return False
    cells = [cell for row in rows for cell in row]
    return sum(map(looks_numeric, cells)) > len(cells) / 4


def _has_header_and_numbers(rows: list[Row]) -> bool:
    header = find_header(rows)
    if header is None:  # it is all numbers, and `header_names` says what to do about that
        return True
    has_numbers = [any(map(looks_numeric, row)) for row in rows[header:] if count_filled(row)]
    return not has_numbers[0] and sum(has_numbers) >= len(has_numbers) / 2


def _split(text: str, delimiter: str) -> Iterator[Row]:
    lines: Iterable[str] = io.StringIO(text, newline="")
    if delimiter == " ":
        lines = (line.strip().removeprefix("# ") + "\n" for line in lines)  # NumPy's header has a hash
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


@lru_cache(4)
def _first_rows(text: str, delimiter: str) -> list[Row]:
    """Return enough rows to find the header in, but only a dozen of a wide table's."""
    rows: list[Row] = []
    cells = 0
    for row in _split(text, delimiter):
        if len(rows) == HEADER_ROWS or (cells > _SAMPLE_CELLS and len(rows) >= 12):
            break
        rows.append(row)
        cells += len(row)
    return rows


def _all_rows(text: str, delimiter: str, path: Path) -> list[Row]:
    try:
        rows = list(_split(text, delimiter))
    except csv.Error:
        raise limits.long_line_error(path, "Look for a quotation mark that is never closed.") from None
    # An open quotation mark takes in the rest of the file, down to the last line's end.
    if "".join(rows[-1]).endswith(("\n", "\r")) and not text[-9:].rstrip().endswith('"'):
        raise InputError(f"{path}, line {len(rows)}: a quotation mark is never closed. Remove it.")
    return rows


def _finished_lines(text: str, delimiter: str, notes: Notes) -> str:
    """Leave out a last line that a running or crashed job plainly did not finish, and note that."""
    if text.endswith(("\n", "\r")):
        return text
    *_, line_above, last_line = ["", *re.split(r"[\r\n]+", text[-(2**20) :])]
    row = next(_split(last_line, delimiter), [])
    row_above = next(_split(line_above, delimiter), [])
    if not row_above or not count_filled(row) or line_above.count('"') % 2:
        return text + "\n"

    cell, cell_above = row[-1].strip(), row_above[-1].strip()
    stops_in_a_number = looks_numeric(cell_above) and _HALF_A_NUMBER.fullmatch(cell)
    stops_in_a_quotation = last_line.count('"') % 2
    if len(row) < len(row_above) or stops_in_a_number or stops_in_a_quotation:
        notes.append(cut_short_note())
        return text.removesuffix(last_line)
    if looks_numeric(cell) and looks_numeric(cell_above) and len(cell) < len(cell_above) - 2:
        notes.append(f"The last line has no line end, so its last value, {cell}, may be cut short.")
    return text + "\n"


def _read_regular(source: Source, delimiter: str, options: Options) -> Grid | None:
    """Parse a table straight to numbers and codes, which is many times quicker. None if it has an oddity."""
    top = _first_rows(source.head_text, delimiter)
    header = find_header(top)
    if header is None:
        return None
    notes: Notes = []
    names = header_names(top, header, source.path, notes)
    first_rows = top[header + 1 : header + 4]
    if not _starts_regularly(top[header], first_rows):
        return None
    # Expect floats where the first rows have them, and text elsewhere.
    text = label_columns(names, options)
    for row in first_rows:
        text |= {name for name, cell in zip(names, row, strict=True) if not _NUMBER_OR_BLANK.fullmatch(cell)}
    if len(text) == len(names):
        return None
    types = dict.fromkeys(names, pa.float64()) | dict.fromkeys(text, pa.dictionary(pa.int32(), pa.string()))

    lines_above = sum(1 + "".join(row).count("\n") for row in top[: header + 1])
    try:
        table = _parse_with_arrow(source, delimiter, lines_above, types, notes)
    except pa.ArrowInvalid:
        return None
    if _has_odd_rows(table, text):
        return None
    return Grid(dict(zip(names, table.columns, strict=True)), notes, delimiter)


def _starts_regularly(header: Row, rows: list[Row]) -> bool:
    if not rows or any(len(row) != len(header) for row in rows) or any(map(looks_numeric, header)):
        return False
    # A column with neither a name nor a value may be no column.
    return all(name or cell for name, cell in zip(header, rows[0], strict=True))


def _parse_with_arrow(
    source: Source, delimiter: str, lines_above: int, types: dict[str, pa.DataType], notes: Notes
) -> pa.Table:
    if source.gzipped or not source.ends_with_a_line_feed():
        stream = pa.BufferReader(_finished_lines(source.text, delimiter, notes).encode())
    else:
        stream = pa.OSFile(str(source.path))  # so that its text is never held whole
    # Arrow is a quarter quicker if it need not look for quotes, and many writers quote only the header.
    # One that turns up later makes the table irregular.
    has_quotes = '"' in source.head_text.split("\n", lines_above)[-1]
    batches, rows = [], 0
    with stream, reading_progress(source.path.name, stream.size()) as progress:
        reader = arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, skip_rows=lines_above, column_names=list(types)
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter, quote_char='"' if has_quotes else False, newlines_in_values=has_quotes
            ),
            arrow_csv.ConvertOptions(column_types=types, null_values=BLANKS),
        )
        for batch in reader:
            batches.append(batch)
            rows += len(batch)
            limits.check_shape(source.path, rows, batch.num_columns)
            progress.advance(_BLOCK_BYTES)
    return pa.Table.from_batches(batches, reader.schema)


def _has_odd_rows(table: pa.Table, text: set[str]) -> bool:
    """Whether some row may be a total, a remark or blank. `text` names the columns of text."""
    if not len(table) or column_key(str(table.column(0)[-1])) in TOTALS:
        return True
    distinct_texts = [chunk.dictionary for name in text for chunk in table[name].chunks]
    if distinct_texts and contains(pa.concat_arrays(distinct_texts), _ODD_TEXT).any():
        return True
    numbers = table.drop_columns(list(text)).columns
    return all(column.null_count for column in numbers) and pc.coalesce(*numbers).null_count > 0
