"""Analyse files where they lie, or copy them into a book as a new dataset."""

import filecmp
import os
import re
import shutil
import tempfile
from pathlib import Path

from archbook.book.chapters import bring_chapter
from archbook.book.dataset_files import SIDE_TABLES, warnings_on_files
from archbook.book.files import write_atomically
from archbook.book.layout import Book
from archbook.book.notes import files_named, page_with_notes
from archbook.book.staging import NOTES
from archbook.errors import InputError
from archbook.phrases import listed
from archbook.progress import say
from archbook.report import Report
from archbook.request import Request
from archbook.runs import SPEC_FILE, Dataset, DatasetSpec, load_folder
from archbook.runs.spec_file import SCHEMA_FILE, schema_text
from archbook.runs.spec_text import spec_text

_NAME = re.compile(r"\w[\w.-]{0,99}")


def compare_files(request: Request, html: Path | None = None, notes: Path | None = None) -> Report:
    """With `html`, also write the page there."""
    dataset = request.load(request.spec(_as_title(request.study.name)))
    report = request.analyse(dataset)
    if html:
        _write_page(report, html, request, dataset, notes)
    return report


def add_dataset(
    request: Request, name: str, book: Path, html: Path | None = None, notes: Path | None = None
) -> tuple[Path, Report]:
    """The new folder appears whole, and only once its copy has been analysed."""
    if not _NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a page. Use letters, digits, - and _, as in sliding-window.")
    target = book / "data" / request.study.name / name
    if os.path.lexists(target):
        raise InputError(
            f"{target} already exists. To bring further runs into it, run "
            f"`archbook update {request.study.name}/{name} PATH...`. Or choose another name."
        )
    if request.folder and (request.settings or request.makes_claims):
        raise InputError(
            f"{request.folder} has its own {SPEC_FILE}. Add it with no flags, then edit the copy."
        )
    spec = request.spec(_as_title(name))
    dataset = request.load(spec)
    report = request.analyse(dataset)
    try:
        with tempfile.TemporaryDirectory(prefix=".adding-", dir=book) as scratch:
            draft = Path(scratch, name)
            own = _notes_of(request, notes)
            named = _copy_notes(own, book, draft) if own else []
            if request.folder:
                _copy_folder(request.folder, dataset, draft)
            else:
                _copy_logs(
                    request,
                    spec.model_copy(update={"claims": report._result.dataset.spec.claims}),
                    dataset,
                    draft,
                )
            copy = load_folder(draft, request.study.name, request.study.tables)
            _check_copy(dataset, copy)
            if html:
                _write_page(report, html, request, dataset, notes)
            for line in bring_chapter(book, request.study.name):
                say(line)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)
        inputs = {f"data/{request.study.name}/{name}": {file.path for file in copy.inputs}}
        for warning in warnings_on_files(Book(book), inputs, [target / file for file in named]):
            say(f"warning: {warning}")
        if named:
            say(f"Copied with the notes: {listed(named, len(named))}.")
        if not (schema := book / "data" / SCHEMA_FILE).exists():
            schema.write_text(schema_text(), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from None
    return target, report


def _write_page(report: Report, html: Path, request: Request, dataset: Dataset, notes: Path | None) -> None:
    notes = _notes_of(request, notes)
    try:
        if html.is_file():
            is_input = any(html.samefile((request.folder or Path()) / file.path) for file in dataset.inputs)
            if is_input or (html.stat().st_size and html.suffix.lower() not in (".html", ".htm")):
                raise InputError(f"--html {html} would overwrite a file that is no page. Give another name.")
        page = page_with_notes(report, notes) if notes else report.to_html()
        if html.exists() and not html.is_file():  # such as /dev/stdout
            html.write_text(page, encoding="utf-8")
        else:
            write_atomically(html.resolve(), page)
    except OSError as error:
        raise InputError(f"--html {html} cannot be written: {error.strerror}.") from None


def _notes_of(request: Request, given: Path | None) -> Path | None:
    if given and not given.is_file():
        raise InputError(f"--notes {given} is not a file. Give a Markdown file.")
    own = request.folder / NOTES if request.folder else None
    return given or (own if own and own.is_file() else None)


def _copy_notes(notes: Path, book: Path, draft: Path) -> list[str]:
    """With the files that they link, embed or include, which it returns."""
    named = files_named(notes, book)
    _copy(notes, draft / NOTES)
    for name in named:
        _copy(notes.parent / name, draft / name)
    return named


def _copy_folder(folder: Path, dataset: Dataset, draft: Path) -> None:
    if outside := [file.path for file in dataset.inputs if file.path.startswith("../")]:
        raise InputError(
            f"{folder / SPEC_FILE} reads {outside[0]}, outside its folder. Move that file into it."
        )
    for file in dataset.inputs:
        _copy(folder / file.path, draft / file.path)


def _copy_logs(request: Request, spec: DatasetSpec, dataset: Dataset, draft: Path) -> None:
    """Copy only the files that were read, so no checkpoints, under the folders that name their runs."""
    tables = {key: _absolute(Path(name)) for key in SIDE_TABLES if (name := getattr(spec, key))}
    given = [path for path in map(_absolute, map(Path, request.paths)) if path not in tables.values()]
    read = (_absolute(Path(file.path)) for file in dataset.inputs)
    copied = [path for path in read if path not in tables.values()]
    top = Path(os.path.commonpath([*map(_folder_of, given), *(file.parent for file in copied)]))
    if any(path.is_dir() for path in given) or any(file.parent != top for file in copied):
        top = top.parent
    for file in copied:
        _copy(file, draft / file.relative_to(top))
    kept = [path for path in given if not path.exists() or (draft / path.relative_to(top)).exists()]
    keys = {**dataset.guesses, "files": [path.relative_to(top).as_posix() for path in kept]}
    for key, table in tables.items():
        keys[key] = f"{key.replace('_', '-')}-{table.name}" if (draft / table.name).exists() else table.name
        _copy(table, draft / keys[key])
    alike = f"*{copied[0].suffix}"
    if len(kept) > 1 and set(keys["files"]) == {file.name for file in draft.glob(alike) if file.suffix}:
        keys["files"] = [alike]  # the shell expanded a glob, and further runs may be put beside these
    guessed = {*dataset.guesses, *{"evidence"} - set(request.settings)}
    text = spec_text(spec.model_copy(update=keys), guessed, request.study.margin_kinds[0])
    (draft / SPEC_FILE).write_text(text, encoding="utf-8")


def _check_copy(original: Dataset, copy: Dataset) -> None:
    """A glob may read the files in another order than they were given in."""
    tables = (dataset.table.select_dtypes("number") for dataset in (original, copy))
    before, after = (table.sort_values([*table.columns], ignore_index=True) for table in tables)
    if not before.equals(after):
        raise InputError(
            "The copied files give other rows than the originals, so nothing was added. "
            "Make sure that no run is still writing, and that no flag depends on a folder above the logs."
        )


def _copy(source: Path, target: Path) -> None:
    if target.exists() and not filecmp.cmp(source, target, shallow=False):
        raise InputError(
            f"{source} and a file of the notes would both be stored as {target.name}. Rename one."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _absolute(path: Path) -> Path:
    # Links are not followed: a linked run keeps the name that the user sees.
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def _folder_of(path: Path) -> Path:
    """The deepest folder that holds all that a file, a folder or a glob names."""
    return next(folder for folder in (path, *path.parents) if os.path.isdir(folder))  # noqa: PTH112


def _as_title(name: str) -> str:
    spaced = re.sub(r"[-_]+", " ", name)
    return spaced[0].upper() + spaced[1:]
