"""`archbook update`: bring new and grown logs into a stored dataset.

A draft of the dataset's folder is written and analysed, and only then swapped in. So it is all or nothing.
"""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from archbook.api.request import Request
from archbook.book.datasets.history import record_update
from archbook.book.datasets.merge import Merge
from archbook.book.datasets.new_logs import read_new_logs
from archbook.book.datasets.references import broken_references
from archbook.book.datasets.store import (
    LogsByKey,
    check_copy,
    contents_of,
    copy_raw,
    file_name,
    have_same_numbers,
    say_what_was_stored,
    store,
    warn_of_files,
)
from archbook.book.diff import Diff
from archbook.book.files import draft_in, link_or_copy, locked, read_verbatim, replace_folder
from archbook.book.findings import Finding
from archbook.book.layout import NOTES, RAW, SPEC, Book
from archbook.book.site.single_file import files_linked_by
from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed
from archbook.common.privacy import for_storing
from archbook.common.progress import say
from archbook.common.writing import write_file
from archbook.data import MAIN, DatasetSpec, read_spec
from archbook.data.files import FILES
from archbook.data.spec_text import edit_spec_text
from archbook.io import tidy
from archbook.io.naming import absolute
from archbook.studies.registry import Study, find_study

_ORIGINALS = ".originals"
"""The folder, in the book's root, of the raw logs that were taken out of data/. git ignores it."""
_SMALLEST_PLAN, _LARGEST_PLAN = 20, 1000
"""In runs an arm. A plan cannot be raised later, and a roomy one widens the intervals but little more."""


def update_dataset(
    book: Book,
    name: str,
    paths: Sequence[str],
    *,
    replace: bool = False,
    dry_run: bool = False,
    raw: bool = False,
) -> Diff:
    """Merge logs into a dataset, and return what changed in its findings.

    Args:
        book: The book that holds the dataset.
        name: The dataset, as STUDY/NAME.
        paths: The new logs. With none, the raw logs that its dataset.yml names are stored.
        replace: Whether a log may take the place of a stored one that it disagrees with.
        dry_run: Whether to leave the dataset as it is.
        raw: Whether to copy the logs whole, too.
    """
    with _drafting(book, name) as (folder, draft):
        study = find_study(folder.parent.name)
        stamps_at_start = _stamps(folder)
        old = _Analysis(study, folder)
        stored = contents_of(old.dataset)
        tables = _stored_tables(folder, stored.logs)
        raw_logs = {file: shown for file, shown in stored.paths.items() if file not in tables}
        if not paths and not raw_logs:
            raise InputError(f"Name the new logs, as in `archbook update {study.name}/{folder.name} runs/`.")
        has_other_work = bool(raw_logs) or raw

        # Write the draft.
        new_logs, new_files = read_new_logs(paths, folder, stored)
        merge = Merge(stored, new_logs)
        if not replace:
            merge.refuse_conflicts()
        raw_logs |= new_files
        originals = _originals(book, folder, list(raw_logs))
        _copy_folder(folder, draft, without=tables + originals)
        _edit_spec(draft, store(merge.logs, stored.spec, draft))
        if raw:
            copy_raw(raw_logs, draft)

        # See what it changes.
        new = _analyse_draft(old, draft)
        if not paths:
            check_copy(old.dataset, new.dataset)
        lost = old.variants - new.variants
        if lost and not merge.conflicts:
            raise InputError(
                f"Nothing was updated, as the runs of {listed(sorted(lost))} would be lost or renamed. "
                "Lay the new logs out as the stored ones are."
            )
        for note in (*merge.notes, *new.report.notes):
            if note not in old.report.notes:
                say(f"note: {note}")
        has_news = paths and _has_news(old, new, merge)
        if not (has_news or has_other_work):
            say("Nothing was updated, as these logs add no run and no point.")
            return Diff.between([], [])
        new = _with_plan_for_repeated_looks(old, new)
        changes = Diff.between(old.findings, new.findings)
        if has_news:
            record_update(draft, old.dataset, new.dataset, old.findings, changes)
        broken = list(broken_references(book, folder, old.findings, new.findings))

        # Swap it in.
        if not dry_run:
            if _stamps(folder) != stamps_at_start:
                raise InputError(
                    "The dataset's folder was edited meanwhile, so nothing was updated. Try again."
                )
            _keep_originals(book, folder, originals)
            replace_folder(folder, draft)
            say_what_was_stored(merge.logs, raw=raw)
            warn_of_files(book, folder, new.dataset)
    for error in broken:
        say(f"warning: with the new runs, the book will not build until this is mended: {error}")
    return changes


@contextmanager
def _drafting(book: Book, name: str) -> Iterator[tuple[Path, Path]]:
    """Lock the book, and give a dataset's folder and a place for its draft."""
    try:
        with locked(book), for_storing():
            folder = book.find_dataset(name)
            if folder.is_symlink():
                raise InputError(
                    f"{os.path.relpath(folder)} is a link. Put a copy of {folder.resolve()} in its place."
                )
            with draft_in(folder.parent, folder.name) as draft:
                yield folder, draft
    except OSError as error:
        raise InputError(f"{name} was not updated: {error.strerror or error}. It is as it was.") from None


class _Analysis:
    """A dataset's folder, as it is read and judged."""

    def __init__(self, study: Study, folder: Path) -> None:
        self.study, self.folder = study, folder
        request = Request(study, [os.path.relpath(folder)], {}, {})
        self.dataset = request.load(request.spec(folder.name))
        self.report = request.analyse(self.dataset)
        self.findings: list[Finding] = json.loads(self.report.to_json())["findings"]
        self.variants = set(self.dataset.table.get("variant", ()))
        self.endings = Counter((run.variant, run.failure) for run in self.dataset.runs[MAIN].runs)


def _analyse_draft(old: _Analysis, draft: Path) -> _Analysis:
    try:
        return _Analysis(old.study, draft)
    except InputError as error:
        cause = str(error).replace(os.path.relpath(draft), os.path.relpath(old.folder))
        raise InputError(f"Nothing was updated, as with the new logs:\n{cause}") from None


def _stored_tables(folder: Path, logs: LogsByKey) -> list[Path]:
    """The files that `add` or an earlier update wrote."""
    tables = list(filter(tidy.is_stored, (folder / file_name(key) for key in logs)))
    return tables + list(map(tidy.index_file_of, tables))


def _has_news(old: _Analysis, new: _Analysis, merge: Merge) -> bool:
    """A stored run's further metric is news. A copy of a stored run is not, and nor is a stray file."""
    before, after = _columns_and_settings(merge.stored.logs), _columns_and_settings(merge.logs)
    if any(before[run] != after[run] for run in before if run in after):
        return True
    return old.endings != new.endings or not have_same_numbers(old.dataset, new.dataset)


def _copy_folder(folder: Path, draft: Path, without: list[Path]) -> None:
    """Copy the folder, less some files and the subfolders that they leave empty."""
    shutil.copytree(folder, draft, symlinks=True, copy_function=link_or_copy)
    write_file(draft / SPEC, (folder / SPEC).read_bytes())  # in case it is a link
    for file in without:
        copy = draft / file.relative_to(folder)
        copy.unlink()
        with suppress(OSError):
            os.removedirs(copy.parent)


def _edit_spec(folder: Path, spec: DatasetSpec) -> None:
    file = folder / SPEC
    write_file(file, edit_spec_text(read_verbatim(file), read_spec(file), spec))


def _with_plan_for_repeated_looks(old: _Analysis, new: _Analysis) -> _Analysis:
    """Set `up_to`, since adding runs until a claim is decided gives about three times the false wins."""
    spec = new.dataset.spec
    # Where there was no interval, or the verdict was withheld, no earlier look could have given a win.
    undecided = {
        claim["variant"]
        for claim in old.findings
        if claim["verdict"] == "undecided" and not claim["withheld"]
    }
    if spec.up_to or not any(0 < _sample_size(old, arm) < _sample_size(new, arm) for arm in undecided):
        return new
    members = [member for judgement in new.report._result.judgements for member in judgement.members]
    most_runs = max((runs for member in members for runs in member.runs_per_arm), default=0)
    if "up_to" not in new.study.designs or spec.trials or not 0 < most_runs <= _LARGEST_PLAN:
        say(
            "note: This is a second look at an undecided claim, and this design has no plan for that. "
            "Each look adds to the chance of a false win, so decide now how many runs you will add."
        )
        return new
    up_to = planned_runs(most_runs)
    _edit_spec(new.folder, read_spec(new.folder / SPEC).with_keys({"up_to": up_to}))
    say(
        f"note: These runs come to a claim that was undecided, so {SPEC} gets a plan, "
        f"up_to: {up_to}. The intervals widen, and hold at every update until an arm has {up_to} runs."
    )
    return _analyse_draft(old, new.folder)


def _sample_size(analysis: _Analysis, variant: str) -> int:
    return max(
        (row["n"] for row in analysis.findings if row["variant"] == variant and row["interval"]), default=0
    )


def planned_runs(so_far: int) -> int:
    """The plan for an arm that has so many runs. It must never depend on their scores."""
    return min(max(_SMALLEST_PLAN, 2 * so_far), _LARGEST_PLAN)


def _columns_and_settings(logs_by_key: LogsByKey) -> dict[tuple, set]:
    """Those of each run; and for any table but the main one, its number of rows too."""
    facts: dict[tuple, set] = {}
    for key, logs in logs_by_key.items():
        for log in logs:
            facts.setdefault((key, log.run), set()).update(log.columns, log.constants.items())
            if key != FILES:
                facts[key, log.run].add(len(log.table))
    return facts


def _originals(book: Book, folder: Path, logs: Sequence[Path]) -> list[Path]:
    """What must leave a dataset's folder: its raw logs, or the links that lead to them.

    Those that its notes link to stay, and so do those in raw/.
    """
    inside = {
        file for file in map(absolute, logs) if folder in file.parents and folder / RAW not in file.parents
    }
    if inside and (folder / NOTES).is_file():
        inside -= {folder / name for name in files_linked_by(folder / NOTES, book)}
    subfolders = {parent for file in inside for parent in file.parents if folder in parent.parents}
    links = set(filter(Path.is_symlink, subfolders))
    return sorted(path for path in inside | links if links.isdisjoint(path.parents))


def _keep_originals(book: Book, folder: Path, originals: Sequence[Path]) -> None:
    """Keep raw logs where git does not look. They may be the only copies, and they may hold secrets."""
    files = [file for file in originals if not file.is_symlink()]
    if not files:
        return
    write_file(book.root / _ORIGINALS / ".gitignore", "*\n")
    destinations = (
        book.root / _ORIGINALS / f"{folder.parent.name}/{folder.name}-{number}" for number in count(1)
    )
    destination = next(path for path in destinations if not path.exists())
    for file in files:
        copy = destination / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        link_or_copy(file, copy)
    say(
        f"Moved {counted(len(files), 'raw file')} out of data/, to {os.path.relpath(destination)}, "
        "which git ignores. Any that you have committed remain in git's history."
    )


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    """Each file's time and size. Its change time would not do, as the draft's hard links alter that."""
    files = [path for path in folder.rglob("*") if not path.is_dir()]
    return {file: (file.lstat().st_mtime_ns, file.lstat().st_size) for file in files}
