"""Bring new and grown logs into a stored dataset. A draft of its folder is analysed, then swapped in."""

import filecmp
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from archbook.arrivals import JOURNALS, Arrivals, journals_of
from archbook.book.build import locked
from archbook.book.dataset_files import is_outside, unlisted, warnings_on_files
from archbook.book.diff import Diff
from archbook.book.files import draft_of, recover_datasets, replace_folder
from archbook.book.findings import Finding
from archbook.book.layout import Book
from archbook.errors import InputError
from archbook.phrases import listed, nearest
from archbook.progress import say
from archbook.registry import Study, find_study
from archbook.request import Request
from archbook.runs import SPEC_FILE, Dataset


@dataclass(frozen=True)
class _Analysis:
    dataset: Dataset
    findings: list[Finding]
    notes: list[str]

    @classmethod
    def of(cls, study: Study, folder: Path, name: str) -> "_Analysis":
        request = Request(study, [os.path.relpath(folder)], {}, {})
        dataset = request.load(request.spec(name))
        report = request.analyse(dataset)
        findings = [finding | {"dataset": name} for finding in json.loads(report.to_json())["findings"]]
        return cls(dataset, findings, [note.replace(folder.name, name) for note in report.notes])

    @property
    def files(self) -> set[str]:
        return {file.path for file in self.dataset.inputs}

    @property
    def variants(self) -> set[str]:
        return set(self.dataset.table.get("variant", ()))


def update_dataset(
    book: Book, page: str, paths: Sequence[str], *, replace: bool = False, dry_run: bool = False
) -> Diff:
    """`page` is STUDY/NAME. With `replace`, a file may take the place of one that it disagrees with."""
    try:
        with locked(book):
            recover_datasets(book.root)
            folder = _find(book, page)
            try:
                return _update(book, folder, paths, replace, dry_run)
            finally:
                recover_datasets(book.root)
    except OSError as error:
        raise InputError(f"{page} was not updated: {error.strerror or error}. It is as it was.") from None


def _find(book: Book, page: str) -> Path:
    stored = [spec.parent for spec in sorted(book.root.glob(f"data/*/[!.]*/{SPEC_FILE}"))]
    known = {f"{folder.parent.name}/{folder.name}": folder for folder in stored}
    if (name := page.removeprefix("data/").rstrip("/")) not in known:
        hint = f"{nearest(name, known)} " if known else ""
        raise InputError(f"The book has no dataset {page}. {hint}A new one takes `archbook add`.")
    if (folder := known[name]).is_symlink():
        raise InputError(f"data/{name} is a link. Put a copy of {folder.resolve()} in its place.")
    return folder


def _update(book: Book, folder: Path, paths: Sequence[str], replace: bool, dry_run: bool) -> Diff:
    study, draft, began_with = find_study(folder.parent.name), draft_of(folder), _stamps(folder)
    old = _Analysis.of(study, folder, folder.name)
    spec = old.dataset.spec
    # What a clone would lack comes in as well.
    outside = [entry for entry in spec.files if _leaves(book, folder, Path(entry).expanduser())]
    given = [*paths, *(os.path.normpath(folder / Path(entry).expanduser()) for entry in outside)]
    linked = [name for name in old.files if _is_linked_in(book, folder, name)]
    if not given and not linked:
        raise InputError(f"Name the new logs, as in `archbook update {study.name}/{folder.name} runs/`.")
    arrivals = Arrivals(study, old.dataset, folder, given)

    shutil.copytree(folder, draft, symlinks=True, copy_function=_link_or_copy)
    for name in linked:
        _copy(folder / name, draft, name)
    rewritten = [name for name, source in arrivals.places.items() if _bring(arrivals, source, name, draft)]
    disagreeing = [name for name in rewritten if not arrivals.holds(draft / name, folder / name)]
    if disagreeing and not replace:
        files = "".join(
            f"\n  {os.path.relpath(arrivals.places[name])}, stored as {name}" for name in disagreeing
        )
        raise InputError(
            f"Nothing was updated, as these files lack or change what is stored:{files}\n"
            "To put them in its place, give --replace. To keep both, give each new file another name."
        )
    new_entries = arrivals.entries_for(unlisted(draft, (draft / name for name in arrivals.places)), draft)
    if new_entries or outside:
        _list_files(draft / SPEC_FILE, [entry for entry in spec.files if entry not in outside] + new_entries)

    new = _analyse_draft(study, draft, folder)
    if (lost := old.variants - new.variants) and not disagreeing:
        raise InputError(
            f"Nothing was updated, as the runs of {listed(sorted(lost))} would be lost or renamed. "
            "Lay the new logs out as the stored ones are, and give their folder the same name."
        )
    for note in (note for note in (*arrivals.notes, *new.notes) if note not in old.notes):
        say(f"note: {note}")
    if unread := sorted(arrivals.places.keys() - new.files):
        say(f"warning: the dataset's rules pass over {listed(unread)}.")
    if not dry_run and _stamps(draft) != began_with:
        if _stamps(folder) != began_with:
            raise InputError("The dataset's folder was edited meanwhile, so nothing was updated. Try again.")
        replace_folder(folder, draft)
        for warning in warnings_on_files(book, {folder.relative_to(book.root).as_posix(): new.files}):
            say(f"warning: {warning}")
    return Diff.between(old.findings, new.findings)


def _analyse_draft(study: Study, draft: Path, folder: Path) -> _Analysis:
    try:
        return _Analysis.of(study, draft, folder.name)
    except InputError as error:
        cause = str(error).replace(draft.name, folder.name)
        raise InputError(f"Nothing was updated, as with the new logs:\n{cause}") from None


def _leaves(book: Book, folder: Path, entry: Path) -> bool:
    return entry.is_absolute() or not Path(os.path.normpath(folder / entry)).is_relative_to(book.root)


def _is_linked_in(book: Book, folder: Path, name: str) -> bool:
    if name.startswith("../"):
        return False
    file = folder.resolve() / name
    return file.parent.resolve() != file.parent or is_outside(book, file)


def _bring(arrivals: Arrivals, source: Path, name: str, draft: Path) -> bool:
    """Copy a file into the draft, unless it adds nothing. Returns whether it took another's place."""
    stored = arrivals.folder / name
    if existed := stored.exists():
        if filecmp.cmp(source, stored, shallow=False) and not (journals_of(source) or journals_of(stored)):
            return False
        if arrivals.holds(stored, source) and not arrivals.holds(source, stored):
            say(f"note: {os.path.relpath(source)} is an earlier state of the stored {name}, which is kept.")
            return False
    _copy(source, draft, name)
    for end in JOURNALS:
        (draft / f"{name}{end}").unlink(missing_ok=True)
    for end, journal in journals_of(source).items():
        _copy(journal, draft, name + end)
    return existed


def _copy(source: Path, draft: Path, name: str) -> None:
    """Never through a link, hard or symbolic: that would change a file outside the draft."""
    for part in reversed((Path(name), *Path(name).parents[:-1])):
        if (draft / part).is_symlink():
            say(f"note: the link {part} gives way to a copy of its logs.")
            (draft / part).unlink()
    (draft / name).parent.mkdir(parents=True, exist_ok=True)
    (draft / name).unlink(missing_ok=True)
    shutil.copyfile(source, draft / name)


def _link_or_copy(source: str, copy: str) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {file.relative_to(folder): (file.lstat().st_mtime_ns, file.lstat().st_size) for file in files}


def _list_files(spec: Path, entries: list[str]) -> None:
    """Change `files`, and leave the rest as it was typed."""
    text = spec.read_bytes().decode()
    keys = yaml.compose(text)
    assert keys
    files = next(value for key, value in keys.value if key.value == "files")
    if isinstance(files, yaml.SequenceNode) and not files.flow_style:
        text = _with_items(text, files, entries)
    else:
        text = text[: files.start_mark.index] + _in_one_line(entries) + text[files.end_mark.index :]
    spec.unlink()
    spec.write_bytes(text.encode())


def _with_items(text: str, items: yaml.SequenceNode, entries: list[str]) -> str:
    """Line by line, so that comments among the items stay."""
    lines, newline = text.splitlines(keepends=True), "\r\n" if "\r\n" in text else "\n"
    indent, last = " " * items.start_mark.column, items.value[-1].end_mark.line
    for item in items.value:
        if item.value not in entries:
            lines[item.start_mark.line] = ""
    added = (entry for entry in entries if entry not in [item.value for item in items.value])
    lines[last] = lines[last] and lines[last].rstrip("\r\n") + newline
    lines[last] += "".join(f"{indent}- {_in_one_line([entry])[1:-1]}{newline}" for entry in added)
    return "".join(lines)


def _in_one_line(entries: list[str]) -> str:
    return yaml.safe_dump(entries, default_flow_style=True, allow_unicode=True, width=2**31).strip()
