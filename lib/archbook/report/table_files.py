"""Saving tables and figures for a paper, as --table and --figures do."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from archbook.errors import InputError
from archbook.report.grid import stem
from archbook.report.report import Report
from archbook.report.tables import SIGNATURE

_FORMS = {".md": Report.to_markdown, ".tex": Report.to_latex}
_SEAL = re.compile(rb"(?:<!--|%%) %s (\w{16})(?: -->)?\n" % re.escape(SIGNATURE.encode()))


def check_table_file(path: Path) -> None:
    """A slip such as --table paper.tex must not cost the paper."""
    if path.suffix.lower() not in _FORMS:
        raise InputError(f"--table {path} should end in .md for Markdown, or .tex for LaTeX.")
    with _writing("--table", path):
        held = path.read_bytes() if path.exists() else b""
    if held.strip() and SIGNATURE.encode() not in held.splitlines()[0]:
        raise InputError(
            f"--table {path} would overwrite a file that archbook did not write. Give another name."
        )


def write_exports(report: Report, table: Path | None, figures: Path | None) -> list[Path]:
    """What was written. Nothing is, until all is drawn and known to take nobody's place."""
    files = {table: _FORMS[table.suffix.lower()](report).encode()} if table else {}
    if figures:
        with _writing("--figures", figures):
            files |= _figure_files(report, figures)
    for path, content in files.items():
        with _writing("--table" if path == table else "--figures", path):
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f".{path.name}.part")
            try:
                unfinished.write_bytes(content)
                unfinished.replace(path.resolve())
            finally:
                unfinished.unlink(missing_ok=True)
    return [*files]


def _figure_files(report: Report, folder: Path) -> dict[Path, bytes]:
    from archbook.report.figures import views
    from archbook.web import paper

    if folder.exists() and not folder.is_dir():
        raise InputError(f"--figures {folder} is a file. Give a folder.")
    files = {}
    for name, view in views(report._study, report._result).items():
        drawing, path = paper.as_svg(view, name), folder / f"{stem(report._result)}-{name}"
        files[path.with_suffix(".pdf")] = _sealed(paper.as_pdf(drawing), b"%% %s\n", b"startxref")
        files[path.with_suffix(".svg")] = _sealed(drawing.encode(), b"<!-- %s -->\n", b"</svg>")
    for path in files:
        if path.exists() and not _is_sealed(path.read_bytes()):
            raise InputError(
                f"--figures would overwrite {path}, which was edited or is not archbook's. "
                "Move it, or give another folder."
            )
    return files


def _sealed(content: bytes, comment: bytes, end: bytes) -> bytes:
    """With its digest in a comment near the end, so that a figure retouched by hand is known, and kept."""
    before, _, after = content.rpartition(end)
    return before + comment % b" ".join([SIGNATURE.encode(), _digest(content)]) + end + after


def _is_sealed(content: bytes) -> bool:
    seal = _SEAL.search(content)
    return bool(seal and seal[1] == _digest(content.replace(seal[0], b"")))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:16].encode()


@contextmanager
def _writing(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{flag} {path} cannot be written: {error.strerror}.") from None
