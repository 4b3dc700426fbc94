"""`archbook chapter`: give one dataset a notebook of its own, as a copy of its chapter."""

from pathlib import Path

from archbook.book.contents import Contents
from archbook.book.files import to_json
from archbook.book.layout import DATASET_NOTEBOOK, Book
from archbook.book.notebooks import has_tag, with_dataset
from archbook.common.errors import InputError
from archbook.common.writing import write_file

_NOTE = """\
> **This notebook is the page of `{folder}` alone.** Change any cell, and run `archbook build`.
> The page's findings are those of the first `answer()` that it shows.
> Delete the file to go back to `{source}`."""


def copy_chapter(book: Book, name: str) -> Path:
    """Write the notebook of the dataset STUDY/NAME, and return its path."""
    pages = Contents(book, warn=lambda _: None).pages
    folder = book.find_dataset(name).relative_to(book.root).as_posix()
    page = next(page for page in pages if page.dataset == folder)
    target = book.root / folder / DATASET_NOTEBOOK
    if target.exists():
        raise InputError(f"{folder}/{DATASET_NOTEBOOK} already exists. Delete it, to start from a new copy.")

    assert page.notebook
    for cell in page.notebook["cells"]:
        if has_tag(cell, "parameters"):
            cell["source"] = with_dataset(cell["source"], folder)
        elif has_tag(cell, "remove-cell") and "prose is shared" in cell["source"]:
            cell["source"] = _NOTE.format(folder=folder, source=page.source)
        cell["source"] = cell["source"].splitlines(keepends=True)  # as Jupyter saves it
    try:
        write_file(target, to_json(page.notebook))
    except OSError as error:
        raise InputError(f"{folder}/{DATASET_NOTEBOOK} cannot be written: {error.strerror}.") from None
    return target
