"""Read Excel workbooks."""

import warnings
import zipfile
from decimal import Decimal
from pathlib import Path
from typing import Any

from archbook.common.errors import InputError
from archbook.io import limits
from archbook.io.column_types import Grid
from archbook.io.log import NotALog, reading_progress
from archbook.io.rows import grid_from_rows


def read_workbook(path: Path) -> dict[str, Grid]:
    """Return each sheet that holds a table, by its name."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise NotALog(f"{path} is an archive, not an xlsx workbook. Unpack it, or save it as xlsx.")
            limits.check_unzipped_size(path, archive)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _read_sheet(sheet, path) for sheet in workbook.worksheets}
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is a damaged workbook ({error}). Save it again.") from None

    tables = {title: grid for title, grid in sheets.items() if len(grid.columns) > 1}
    if not tables:
        raise NotALog(f"{path} has no sheet that holds a table with a header.")
    first = next(iter(tables.values()))
    first.notes += [
        f"Sheet {title!r} holds no table, and is not read." for title in sheets if title not in tables
    ]
    return tables


def _read_sheet(sheet: Any, path: Path) -> Grid:
    rows = []
    with reading_progress(path.name, sheet.max_row or 0) as progress:
        sheet.reset_dimensions()  # some writers state them wrongly
        for cells in sheet.iter_rows():
            progress.advance()
            rows.append(list(map(_cell_text, cells)))
    try:
        return grid_from_rows(rows, path)
    except NotALog:
        return Grid({})


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and cell.number_format.endswith("%"):
        return f"{Decimal(repr(cell.value)).scaleb(2):f}%"  # as the sheet shows it, but in full
    return str(cell.value)
