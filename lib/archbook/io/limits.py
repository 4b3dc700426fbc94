"""How large and how deep a log may be. Each limit is checked before the work that it guards."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile

from archbook.common.errors import InputError
from archbook.io.log import NotALog

GIB = 2**30
FILE_BYTES = 16 * GIB
DOCUMENT_BYTES = 1 * GIB  # JSON documents and workbooks, which are parsed whole
LINE_BYTES = 16 * 2**20
COLUMNS = 20_000
CELLS = 2_000_000_000
NESTING = 64
FILES = 200_000

# A table keeps all its columns while it is within any one of these three.
_FEW_COLUMNS = 100
_FEW_CELLS = 10_000_000
_CELLS_PER_VALUE = 10


def check_bytes(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds over {limit / GIB:g} GiB, the limit for a file of its kind. "
            "Split it, or export only the metrics that you need."
        )


def check_unzipped_size(path: Path, archive: ZipFile) -> None:
    check_bytes(path, sum(member.file_size for member in archive.infolist()), DOCUMENT_BYTES)


def check_shape(path: Path, rows: int, columns: int) -> None:
    if columns > COLUMNS:
        raise NotALog(
            f"{path} has {columns:,} columns, and the limit is {COLUMNS:,}. "
            "Export only the metrics that you need."
        )
    if rows * columns > CELLS:
        raise InputError(
            f"{path} has {rows:,} rows of {columns:,} columns, and the limit is {CELLS:,} cells. "
            "Export only the metrics that you need."
        )


def check_files(path: Path, count: int) -> None:
    if count > FILES:
        raise InputError(f"{path} holds over {FILES:,} files, which is the limit. Name fewer, with a glob.")


def rare_columns(value_counts: Mapping[str, int], rows: int) -> set[str]:
    """Return the columns with so few values that they would swell a large table with blanks."""
    most_cells = max(_FEW_CELLS, _CELLS_PER_VALUE * sum(value_counts.values()))
    most_columns = max(_FEW_COLUMNS, most_cells // max(rows, 1))
    fullest_first = sorted(value_counts, key=lambda name: -value_counts[name])
    return set(fullest_first[most_columns:])


def long_line_error(path: Path, advice: str) -> InputError:
    return InputError(f"{path} has a line of over {LINE_BYTES >> 20} MiB, which is the limit. {advice}")


def check_depth(depth: int) -> None:
    """Raise the error that Python's own parsers do for deep nesting. `reading` then names the file."""
    if depth > NESTING:
        raise RecursionError(f"it is nested more than {NESTING} levels deep")
