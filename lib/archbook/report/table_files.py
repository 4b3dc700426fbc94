"""Saving the findings' tables, as --table does."""

from pathlib import Path

from archbook.errors import InputError
from archbook.report.report import Report
from archbook.report.tables import SIGNATURE

_FORMS = {".md": Report.to_markdown, ".tex": Report.to_latex}


def check_table_file(path: Path) -> None:
    """A slip such as --table paper.tex must not cost the paper."""
    if path.suffix.lower() not in _FORMS:
        raise InputError(f"--table {path} should end in .md for Markdown, or .tex for LaTeX.")
    try:
        held = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise InputError(f"--table {path} cannot be written: {error.strerror}.") from None
    if held.strip() and SIGNATURE.encode() not in held.splitlines()[0]:
        raise InputError(
            f"--table {path} would overwrite a file that archbook did not write. Give another name."
        )


def write_exports(report: Report, table: Path | None, figures: Path | None) -> list[Path]:
    """What was written."""
    if table:
        write_table_file(report, table)
    return [table] if table else []


def write_table_file(report: Report, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_FORMS[path.suffix.lower()](report), encoding="utf-8")
    except OSError as error:
        raise InputError(f"--table {path} cannot be written: {error.strerror}.") from None
