"""`archbook add`: store what some logs hold in a book, as a new dataset."""

import os
import re
from pathlib import Path

from archbook.api.request import Request
from archbook.book.datasets.compare import as_title, find_notes, write_page
from archbook.book.datasets.store import (
    check_copy,
    contents_of,
    copy_raw,
    say_what_was_stored,
    store,
    warn_of_files,
)
from archbook.book.files import draft_in, locked, read_verbatim
from archbook.book.layout import NOTES, SPEC, Book
from archbook.book.scaffold.chapters import add_chapter
from archbook.book.site.single_file import files_linked_by
from archbook.common.errors import InputError
from archbook.common.phrases import listed
from archbook.common.privacy import for_storing
from archbook.common.progress import say
from archbook.common.writing import write_file
from archbook.data import Dataset, DatasetSpec, load_folder, read_spec
from archbook.data.spec_file import SCHEMA_FILE, schema_text
from archbook.data.spec_text import edit_spec_text, spec_text
from archbook.report.report import Report


def add_dataset(
    book: Book,
    name: str,
    request: Request,
    *,
    html: Path | None = None,
    notes: Path | None = None,
    raw: bool = False,
) -> tuple[Path, Report]:
    """Make the folder `data/STUDY/NAME`. It appears whole, and only once it reads as the logs do.

    Args:
        book: The book to add to.
        name: The name of the folder and of its page.
        request: The study, the logs and the flags.
        html: Where to write the page as one file, too.
        notes: Markdown to copy in, with the files that it links.
        raw: Whether to copy the logs whole, too.
    """
    study = request.study
    folder = book.root / "data" / study.name / name
    _check_request(request, name, folder)
    with for_storing():
        dataset = request.load(request.spec(as_title(name)))
        report = request.analyse(dataset)
    notes, contents = find_notes(request, notes), contents_of(dataset)
    if html:
        write_page(report, dataset, html, notes)

    try:
        with locked(book), draft_in(book.root, name) as draft:
            linked = _copy_notes(notes, book, draft) if notes else []
            spec = store(contents.logs, contents.spec, draft)
            write_file(draft / SPEC, _spec_text(request, spec, dataset, report))
            if raw:
                copy_raw(contents.paths, draft)
            stored = load_folder(draft, study.name, study.tables)
            check_copy(dataset, stored)
            for line in add_chapter(book.root, study.name):
                say(line)
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(folder)
        if not (book.root / "data" / SCHEMA_FILE).exists():
            write_file(book.root / "data" / SCHEMA_FILE, schema_text())
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None

    say_what_was_stored(contents.logs, raw=raw)
    if linked:
        say(f"Copied with the notes: {listed(linked, len(linked))}.")
    warn_of_files(book, folder, stored, linked)
    return folder, report


def _check_request(request: Request, name: str, folder: Path) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"'{name}' cannot name a page. Use letters, digits, - and _, as in sliding-window.")
    if os.path.lexists(folder):
        raise InputError(
            f"{folder} already exists. To bring further runs into it, run "
            f"`archbook update {request.study.name}/{name} PATH...`. Or choose another name."
        )
    if request.folder and (request.settings or request.makes_claims):
        raise InputError(f"{request.folder} has its own {SPEC}. Add it with no flags, then edit the copy.")


def _copy_notes(notes: Path, book: Book, draft: Path) -> list[str]:
    """Copy notes, and the files that they link, embed or include. Returns the names of those."""
    linked = files_linked_by(notes, book)
    write_file(draft / NOTES, notes.read_bytes())
    for name in linked:
        write_file(draft / name, (notes.parent / name).read_bytes())
    return linked


def _spec_text(request: Request, stored: DatasetSpec, dataset: Dataset, report: Report) -> str:
    """The text of dataset.yml. One that came with the logs stays as typed; a new one marks the guesses."""
    if request.folder:
        original = request.folder / SPEC
        return edit_spec_text(read_verbatim(original), read_spec(original), stored)
    guessed = set(dataset.guesses)
    if "evidence" not in request.settings:
        guessed.add("evidence")
    spec = stored.model_copy(update={**dataset.guesses, "claims": report.settings.claims})
    return spec_text(spec, guessed, request.study.margin_kinds[0])
