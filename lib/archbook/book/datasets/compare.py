"""`archbook compare`: analyse logs where they lie, and on request write their page as one file."""

import re
from pathlib import Path

from archbook.api.request import Request
from archbook.book.datasets.store import contents_of
from archbook.book.layout import NOTES
from archbook.book.site.single_file import page_with_notes
from archbook.common.errors import InputError
from archbook.common.writing import write_file
from archbook.data import Dataset
from archbook.report.report import Report


def compare_files(request: Request, html: Path | None = None, notes: Path | None = None) -> Report:
    """With `html`, also write the page there, with `notes` under its answer."""
    dataset = request.load(request.spec(as_title(request.study.name)))
    report = request.analyse(dataset)
    if html:
        write_page(report, dataset, html, find_notes(request, notes))
    return report


def write_page(report: Report, dataset: Dataset, html: Path, notes: Path | None) -> None:
    try:
        if html.is_file() and not _may_overwrite(html, dataset):
            raise InputError(f"--html {html} would overwrite a file that is no page. Give another name.")
        page = page_with_notes(report, notes) if notes else report.to_html()
        if html.exists() and not html.is_file():  # such as /dev/stdout
            html.write_text(page, encoding="utf-8")
        else:
            write_file(html.resolve(), page)
    except OSError as error:
        raise InputError(f"--html {html} cannot be written: {error.strerror}.") from None


def _may_overwrite(file: Path, dataset: Dataset) -> bool:
    if any(map(file.samefile, contents_of(dataset).paths)):
        return False
    return file.suffix.lower() in (".html", ".htm") or file.stat().st_size == 0


def find_notes(request: Request, given: Path | None) -> Path | None:
    """The notes that were given, or else those in the dataset's folder."""
    if given and not given.is_file():
        raise InputError(f"--notes {given} is not a file. Give a Markdown file.")
    if not given and request.folder and (request.folder / NOTES).is_file():
        return request.folder / NOTES
    return given


def as_title(name: str) -> str:
    """`sliding-window` gives `Sliding window`."""
    spaced = re.sub(r"[-_]+", " ", name)
    return spaced[0].upper() + spaced[1:]
