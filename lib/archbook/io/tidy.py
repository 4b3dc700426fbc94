"""Store logs in a book as two plain tables, which read back as the logs that they were made from.

`runs.csv` has the rows of every log. `runs.logs.csv`, the index, has a row for each log, with its state, its
plan, its settings and, as JSON in `read_as`, its other fields. Their first column, `log`, joins them.
"""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from archbook.common.errors import InputError, error_line
from archbook.common.notes import Note
from archbook.io.column_types import categorical
from archbook.io.log import Log, as_note
from archbook.io.numbers import as_floats, from_arrow, is_numeric
from archbook.io.records import Record
from archbook.io.rows import distinct_names

INDEX_SUFFIX = ".logs.csv"
_SETTING_PREFIX = "setting."
_OPTIONAL_FIELDS = (
    *("run_column", "step_column", "time_column", "percent_columns", "unclear", "unread", "attributes"),
    *("saved_early", "home", "id", "parent", "document"),
)
"""The fields of a log that `read_as` holds under their own names, unless they are empty."""
_FORMULA_START = r"('*(?:[=@]|[-+][^0-9.]))"
"""Text that starts so would be run by a spreadsheet, and is stored with an apostrophe before it."""


def index_file_of(file: Path) -> Path:
    return file.with_suffix(INDEX_SUFFIX)


def is_stored(file: Path) -> bool:
    """Whether `write_logs` wrote this file."""
    return file.suffix == ".csv" and file.is_file() and index_file_of(file).is_file()


def drop_void_rows(log: Log) -> Log:
    """Drop the rows that belong to no curve."""
    if log.void is None:
        return log
    return replace(log, table=log.table[~log.void].reset_index(drop=True), void=None)


def write_logs(logs: Sequence[Log], file: Path) -> None:
    """Write the table and its index. Of a log's files only the first is named, and rare columns are lost."""
    keys = distinct_names([_escape_formula(log.run) or "log" for log in logs], [])
    lengths = [len(log.table) for log in logs]
    cells = pa.concat_tables([_table_as_text(log.table) for log in logs], promote_options="default")
    rows = cells.to_pandas().reindex(range(sum(lengths)))
    rows.insert(0, "log", np.repeat(keys, lengths), allow_duplicates=True)
    rows.to_csv(file, index=False, lineterminator="\n", encoding="utf-8")

    index = pd.DataFrame([_index_row(key, log) for key, log in zip(keys, logs, strict=True)])
    index["read_as"] = [json.dumps(_read_as(log), ensure_ascii=False) for log in logs]
    index.to_csv(index_file_of(file), index=False, lineterminator="\n", encoding="utf-8")


def read_stored(file: Path) -> list[Log]:
    """Read back what `write_logs` wrote. Each log's file is where the original lay among the runs."""
    try:
        return _read_logs(file)
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise InputError(
            f"{file} or {index_file_of(file).name} is not as archbook stored it ({error_line(error)}). "
            "Undo the edit, and bring runs in with `archbook update`."
        ) from None


def _escape_formula(text: object) -> str:
    return re.sub(f"^{_FORMULA_START}", r"'\1", str(text))


def _table_as_text(table: pd.DataFrame) -> pa.Table:
    """Turn every cell into text. A logged NaN becomes `nan`, and a blank stays blank."""
    columns = {}
    for name, cells in table.items():
        if is_numeric(cells):
            blank = cells.isna().to_numpy() if isinstance(cells.dtype, pd.Float64Dtype) else None
            text = pa.array(as_floats(cells), mask=blank)
        else:
            text = pa.array(cells.cat.rename_categories(_escape_formula))
        columns[_escape_formula(name)] = text.cast("string")
    return pa.table(columns)


def _index_row(key: str, log: Log) -> Record:
    row: Record = {
        "log": key,
        "file": _escape_formula(log.path.as_posix()),
        "state": log.state,
        "planned_steps": log.planned_steps or None,
    }
    for name, value in log.constants.items():
        if isinstance(value, str):
            row[_SETTING_PREFIX + name] = _escape_formula(value)
        elif value is not None:
            row[_SETTING_PREFIX + name] = repr(float(value))
    return row


def _read_as(log: Log) -> Record:
    """Return the fields that have no column in the index, the table's columns, and which of them are text."""
    fields: Record = {"format": log.format, "run": log.run}
    fields |= {name: getattr(log, name) for name in _OPTIONAL_FIELDS if getattr(log, name)}
    fields["attributes"] = log.attributes
    fields["notes"] = [(note.kind, note.text) for note in map(as_note, log.notes)]
    fields["columns"] = log.columns
    text_constants = [name for name, value in log.constants.items() if isinstance(value, str)]
    fields["text"] = log.text_columns + text_constants
    return fields


def _read_logs(file: Path) -> list[Log]:
    rows = _read_as_text(file)
    index = _read_as_text(index_file_of(file)).to_pylist()
    keys = rows.column(0).to_pandas()
    rows = rows.remove_column(0)
    rows_of_log = keys.groupby(keys.fillna(""), sort=False).indices
    if unknown := rows_of_log.keys() - {entry["log"] for entry in index}:
        raise ValueError(f"the log '{min(unknown)}' has no row in {index_file_of(file).name}")

    read_as = [json.loads(entry["read_as"]) for entry in index]
    # A column that is numbers in every log is converted once, which a sweep of wide logs needs.
    text_somewhere = {name for fields in read_as for name in fields["text"]}
    numbers = {name: _as_numbers(rows[name]) for name in rows.column_names if name not in text_somewhere}
    number_table = pd.DataFrame(numbers, index=keys.index, copy=False)
    text_table = rows.select([name for name in rows.column_names if name in text_somewhere])
    logs = []
    for entry, fields in zip(index, read_as, strict=True):
        positions = rows_of_log.get(entry["log"], np.empty(0, int))
        table = _restore_table(number_table.take(positions), text_table.take(positions), fields)
        logs.append(_restore_log(entry, fields, table))
    return logs


def _read_as_text(file: Path) -> pa.Table:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        names = next(csv.reader(stream), [])
    table = pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(block_size=2**26),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, "string"), null_values=[""], strings_can_be_null=True
        ),
    )
    escaped = f"^'{_FORMULA_START}"
    columns = [pc.replace_substring_regex(cells, escaped, r"\1") for cells in table.columns]
    return pa.table(columns, [re.sub(escaped, r"\1", name) for name in names]).combine_chunks()


def _restore_table(numbers: pd.DataFrame, texts: pa.Table, fields: Record) -> pd.DataFrame:
    """Return the columns that one log had, and any other that the user has filled in by hand."""
    table = numbers.reset_index(drop=True)
    for name, cells in zip(texts.column_names, texts.columns, strict=True):
        table[name] = categorical(cells.to_numpy()) if name in fields["text"] else _as_numbers(cells)
    added = [name for name in table.columns.difference(fields["columns"]) if table[name].notna().any()]
    table = table[[*fields["columns"], *added]]
    table.columns = table.columns.astype(object)
    return table


def _restore_log(entry: Record, fields: Record, table: pd.DataFrame) -> Log:
    text = fields.pop("text")
    del fields["columns"]
    settings = {
        name.removeprefix(_SETTING_PREFIX): value
        for name, value in entry.items()
        if name.startswith(_SETTING_PREFIX) and value is not None
    }
    fields["notes"] = [Note(*note) for note in fields["notes"]]
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Log(
        files=(Path(entry["file"]),),
        table=table,
        state=entry["state"],
        planned_steps=float(entry["planned_steps"]) if entry["planned_steps"] else None,
        constants={name: value if name in text else float(value) for name, value in settings.items()},
        **fields,
    )


def _as_numbers(cells: pa.ChunkedArray) -> pd.arrays.FloatingArray:
    return from_arrow(cells.cast("float64"))
