"""Write CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pandas as pd

from archbook.io.numbers import as_floats, is_numeric, looks_numeric

_CHUNK_ROWS = 100_000


def csv_text(frame: pd.DataFrame) -> str:
    """Return a frame as CSV, without its index. Numbers keep every digit, and NaN is blank.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read` takes off again.
    Text that looks like a number is quoted.
    """
    header = ",".join(_format_cell(str(name)) for name in frame.columns)
    return header + "\n" + "".join(_format_rows(frame))


def write_points(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write long tables as one CSV in UTF-8. A value of NaN is a point, and so is written out."""
    file.write(b"run,metric,step,value\n")
    for frame in frames:
        for text in _format_rows(frame, nan_column="value"):
            file.write(text.encode(errors="backslashreplace"))
    file.flush()


def _format_rows(frame: pd.DataFrame, nan_column: str | None = None) -> Iterator[str]:
    """Yield the lines, many at a time. NaN is blank, except in the `nan_column`."""
    for start in range(0, len(frame), _CHUNK_ROWS):
        columns = []
        for name, column in frame.iloc[start : start + _CHUNK_ROWS].items():
            cells = _format_column(column)
            if name != nan_column:
                cells[column.isna().to_numpy()] = ""
            columns.append(cells)
        yield "".join(",".join(row) + "\n" for row in zip(*columns, strict=True))


def _format_column(column: pd.Series) -> np.ndarray:
    if is_numeric(column):
        return np.array([repr(value).removesuffix(".0") for value in as_floats(column).tolist()], object)
    if column.dtype == object:  # it may hold values that cannot be hashed
        return np.array(list(map(_format_cell, column)), object)
    codes, distinct = pd.factorize(column)
    return np.array([*map(_format_cell, distinct), ""], object)[codes]


def _format_cell(value: object) -> str:
    text = str(value)
    if isinstance(value, int | float | np.number):
        return text
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        text = f"'{text}"
    if looks_numeric(text) or any(mark in text for mark in ',;\t"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
