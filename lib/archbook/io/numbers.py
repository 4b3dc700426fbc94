"""Parse numbers as people write them: `1.5B`, `86.4%`, `1 000`, `2,5`, `−3`, `nan`."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ArrowColumn: TypeAlias = pa.Array | pa.ChunkedArray

BLANKS = ("", "-", "–", "—", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "none")
"""What stands for "no value" among numbers. NaN is not here: a run that logs it has diverged."""

NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|(?i:nan|inf))"
"""A regular expression for a number as a program prints it."""
OTHER_MARK = {".": ",", ",": "."}

_SUFFIX_POWERS = {"k": 3, "m": 6, "b": 9, "g": 9, "t": 12}
_SPACES = " \u00a0\u202f\u2009"


def _grammar(decimal: str) -> str:
    """Return a regular expression for a number as a person writes it with this decimal mark."""
    separator = f"[{OTHER_MARK[decimal]}{_SPACES}'’_]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    scale = rf"(?:e[-+−]?[0-9]+|[{_SPACES}]?[kmbgt])?"
    return rf"(?i:^[-+−]?(?:{digits}{scale}|nan|inf|infinity|∞)(?:[{_SPACES}]?%)?$)"


_GRAMMARS = {mark: _grammar(mark) for mark in ".,"}
_EITHER_GRAMMAR = re.compile("|".join(_GRAMMARS.values()))


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number by either decimal mark."""
    return _EITHER_GRAMMAR.match(cell.strip()) is not None


def contains(cells: pa.Array, regex: str) -> np.ndarray:
    """Return a mask of the cells in which the regular expression matches."""
    return np.array(pc.match_substring_regex(cells, regex).fill_null(False))


def blanks_to_nulls(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array(BLANKS)), None, cells)


def parse_floats(cells: pa.Array, decimal: str) -> pa.Array:
    """Parse trimmed cells by a decimal mark. A cell that is no number becomes null."""
    plain = cast_to_floats(cells)
    if plain is not None and (decimal == "." or not contains(cells, r"\.").any()):
        return plain
    is_number = contains(cells, _GRAMMARS[decimal])
    if not is_number.any():
        return pa.nulls(len(cells), "float64")
    cells = pc.if_else(is_number, cells, None)
    cells = pc.replace_substring_regex(cells, f"[{OTHER_MARK[decimal]}{_SPACES}'’_%+]", "")
    for old, new in (("−", "-"), ("∞", "inf"), (",", ".")):
        cells = pc.replace_substring(cells, old, new)
    if contains(cells, "(?i)[0-9.][kmbgt]$").any():
        for suffix, power in _SUFFIX_POWERS.items():  # as an exponent, so that 1.1B is exactly 1.1e9
            cells = pc.replace_substring_regex(cells, f"(?i)([0-9.]){suffix}$", rf"\1e{power}")
    return cells.cast("float64")


def cast_to_floats(cells: ArrowColumn) -> ArrowColumn | None:
    """Return the cells as floats if Arrow can read each as it stands, which is much the quickest way."""
    try:
        cells[:100].cast("float64")  # Arrow is slow to fail on much text
        return cells.cast("float64")
    except pa.ArrowInvalid:
        return None


def from_arrow(floats: ArrowColumn) -> pd.arrays.FloatingArray:
    """Convert Arrow's floats to `Float64`, in which a null is blank."""
    # Arrow's own joining of chunks gives a read-only array, which would have to be copied again.
    chunks = floats.chunks if isinstance(floats, pa.ChunkedArray) else [floats]
    values = np.concatenate([np.empty(0), *(chunk.to_numpy(zero_copy_only=False) for chunk in chunks)])
    blank = np.isnan(values)
    if np.count_nonzero(blank) > floats.null_count:  # some NaN was logged, and only Arrow knows which
        blank = np.array(floats.is_null())
    return nullable_floats(values, blank)


def nullable_floats(values: np.ndarray, blank: np.ndarray | None = None) -> pd.arrays.FloatingArray:
    """Make a `Float64` array that keeps NaN apart from blank, which pandas' other constructors do not."""
    if blank is None:
        blank = np.zeros(len(values), bool)
    return pd.arrays.FloatingArray(values.astype(float, copy=not values.flags.writeable), blank)


def as_floats(column: pd.Series) -> np.ndarray:
    """Return a numeric column as plain floats, in which a blank is NaN too."""
    return column.to_numpy(np.float64, na_value=np.nan)


def is_numeric(column: pd.Series) -> bool:
    """Whether a column of a log is numbers. Any other is categorical text."""
    return column.dtype.kind == "f"


def is_mostly_numeric(column: pd.Series) -> bool:
    """Whether at least half of a column's distinct values are numbers. `true` and `false` do not count."""
    if is_numeric(column):
        return True
    cells = pd.Series(column.cat.categories[:1000], dtype=str)
    booleans = cells.str.fullmatch(r"(?i)true|false").sum()
    return parse_numbers(cells).count() - booleans >= max(1, len(stray_text(cells)))


def parse_numbers(series: pd.Series, decimal: str | None = None) -> pd.Series:
    """Parse text as `Float64`: `1.5B` is 1.5e9, `86.4%` is 86.4, `true` is 1, and `nan` is an unmasked NaN.

    A cell that is blank or no number is masked; `stray_text` tells the two apart. Unless `decimal` says
    otherwise, the mark is a comma only if more cells are numbers that way.
    """
    if isinstance(series.dtype, pd.Float64Dtype):
        return series
    if pd.api.types.is_numeric_dtype(series.dtype):
        numbers = nullable_floats(as_floats(series), series.isna().to_numpy(copy=True))
    else:
        codes, cells = _factorize(series)
        for word, digit in (("true", "1"), ("false", "0")):
            cells = pc.replace_substring_regex(cells, f"(?i)^{word}$", digit)
        marks = [decimal] if decimal else [".", ","]
        readings = [parse_floats(cells, mark) for mark in marks]
        numbers = from_arrow(min(readings, key=lambda floats: floats.null_count))[codes]
    return pd.Series(numbers, series.index, name=series.name)


def stray_text(series: pd.Series) -> pd.Series:
    """Return the cells that are neither blank nor numbers."""
    if pd.api.types.is_numeric_dtype(series.dtype):
        return series.iloc[:0]
    codes, cells = _factorize(series)
    return series[parse_numbers(series).isna() & np.array(cells.is_valid())[codes]]


def _factorize(series: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Return codes into the trimmed distinct cells, the last of which is null so that code -1 finds it."""
    codes, distinct = pd.factorize(series)
    return codes, blanks_to_nulls(pc.utf8_trim_whitespace(pa.array([*map(str, distinct), ""])))
