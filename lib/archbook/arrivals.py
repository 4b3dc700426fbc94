"""Which stored file each arriving log continues, or where it goes if it is new. Nothing is written."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from archbook.book.dataset_files import SIDE_TABLES
from archbook.errors import InputError
from archbook.logs import Log, read
from archbook.logs.naming import absolute
from archbook.notes import Note
from archbook.phrases import listed
from archbook.registry import Study
from archbook.runs import MAIN, SPEC_FILE, Dataset

JOURNALS = ("-wal", "-journal")
_CHUNK_BYTES = 2**20


class Arrivals:
    """The files in some paths that a dataset's rules take for logs."""

    def __init__(self, study: Study, dataset: Dataset, folder: Path, paths: Sequence[str]) -> None:
        self.study, self.spec, self.folder = study, dataset.spec, folder
        self.stored = [
            Path(f.path) for f in dataset.inputs if f.path != SPEC_FILE and ".." not in f.path.split("/")
        ]
        self.stored_folders = {above for file in self.stored for above in file.parents}
        beside = {getattr(self.spec, key) for key in SIDE_TABLES}
        self.stored_logs = [file for file in self.stored if file.as_posix() not in beside]
        self._seeds_are_inferred = any(choice.name == "seeds" for choice in dataset.ledger.choices)
        self.logs = self._read(paths) if paths else []
        self._logs_in = cache(lambda file: self._read([str(file)]))
        self._values_in = cache(lambda file, labels: _values(self._logs_in(file), labels))
        self.notes = [
            n.text for log in self.logs for n in log.notes if isinstance(n, Note) and n.kind == "passed_over"
        ]
        self.places: dict[str, Path] = {}
        """Each file, by its path within the dataset's folder."""
        self._place_all()

    def holds(self, new: Path, old: Path) -> bool:
        """Whether a file has all that another has: as its beginning, or else value for value."""
        if not journals_of(old) and _begins_with(new, old):
            return True
        try:
            labels = frozenset(name for log in self._logs_in(old) for name in _labels(log))
            return self._values_in(old, labels) <= self._values_in(new, labels)
        except InputError:
            return False

    def entries_for(self, files: Iterable[Path], draft: Path) -> list[str]:
        """What `files` in dataset.yml needs to read these: a new folder whole, or else each log."""
        firsts = {absolute(log.files[0]) for log in self.logs}  # the others may be a log's settings
        entries = []
        for name in (file.relative_to(draft) for file in files):
            new = [above for above in name.parents[:-1] if above not in self.stored_folders]
            if new or self.places[name.as_posix()] in firsts or "tfevents" in name.name:
                entries.append((new[-1] if new else name).as_posix())
        return list(dict.fromkeys(entries))

    def _read(self, paths: Sequence[str]) -> list[Log]:
        spec = self.spec
        return read(
            paths, pattern=spec.pattern, decimal=spec.decimal, samples=self.study.tables[MAIN].problems
        )

    def _place_all(self) -> None:
        logs_of: dict[tuple[Path, ...], list[Log]] = {}
        for log in self.logs:
            own = (absolute(file) for file in log.files if not file.name.endswith(JOURNALS))
            logs_of.setdefault(tuple(own), []).append(log)
        mirrors = self._mirrors({file for files in logs_of for file in files})
        for files, logs in logs_of.items():
            common = _common_folder(files)
            theirs = next((mirror for mirror in mirrors if common.is_relative_to(mirror)), None)
            top = theirs or self._top_for(files[0], common)
            for file in files:
                name = mirrors.get(top, Path()) / file.relative_to(top)
                if not (self.folder / name).exists() and len(files) == 1 and _has_many_runs(logs):
                    name = self._earlier_export(file) or name
                if (other := self.places.setdefault(name.as_posix(), file)) != file:
                    if not self.holds(other, file) and not self.holds(file, other):
                        raise InputError(f"{other} and {file} would both be stored as {name}. Rename one.")
                    self.places[name.as_posix()] = file if self.holds(file, other) else other

    def _mirrors(self, files: set[Path]) -> dict[Path, Path]:
        """Folders that are the stored one by another name, judged by their content: names may mean runs."""
        if not self.stored_logs:
            return {_common_folder(files).parent: Path()}
        root = _common_folder(self.stored_logs)
        agreeing = Counter[Path]()
        for file in files:
            for above in file.parents:
                if (stored := self.folder / root / file.relative_to(above)).is_file():
                    agrees = self.holds(file, stored) or self.holds(stored, file)
                    agreeing[above] += stored.stat().st_size * (1 if agrees else -1)
        mirrors = {above: root for above, size in agreeing.most_common() if size > 0}
        renamed = (os.path.relpath(above) for above in mirrors if root.name not in ("", above.name))
        self.notes += [
            f"{name} is taken for the stored {root.as_posix()}, as their files agree." for name in renamed
        ]
        return {self.folder: Path()} | mirrors

    def _top_for(self, file: Path, common: Path) -> Path:
        """A new run keeps as many of its folders' names as the stored runs have."""
        alike = [stored for stored in self.stored if stored.name == file.name] or self.stored_logs
        depth = Counter(len(stored.parts) for stored in alike).most_common(1)[0][0]

        def fit(top: Path) -> tuple[int, int]:
            name = file.relative_to(top)
            return sum(above in self.stored_folders for above in name.parents), -abs(len(name.parts) - depth)

        return max((common, *common.parents), key=fit)

    def _earlier_export(self, table: Path) -> Path | None:
        """A table of many runs may come again under a new name, and they must not count twice."""
        same_kind = [file for file in self.stored if file.suffix == table.suffix]
        found = [
            f for f in same_kind if self.holds(table, self.folder / f) or self.holds(self.folder / f, table)
        ]
        repeated = found if found[1:] else [] if found else [f for f in same_kind if self._overlap(table, f)]
        if repeated:
            raise InputError(
                f"{os.path.relpath(table)} repeats rows of {listed(file.as_posix() for file in repeated)}, "
                "whose runs would then count twice. Give a file of the new runs alone, or one that also "
                "holds every row of a single stored file."
            )
        self.notes += [
            f"{os.path.relpath(table)} is taken for the stored {file.as_posix()}." for file in found
        ]
        return found[0] if found else None

    def _overlap(self, table: Path, stored: Path) -> bool:
        """Where no seed or name tells runs apart, a repeated row is a further run. One may be chance."""
        if not self._seeds_are_inferred or stored not in self.stored_logs:
            return False
        new, old = (_nameless_rows(self._logs_in(file)) for file in (table, self.folder / stored))
        return (new & old).total() > 1


def journals_of(database: Path) -> dict[str, Path]:
    """SQLite's latest rows may lie beside it, in files that fit no other state of it."""
    beside = {end: Path(f"{database.resolve()}{end}") for end in JOURNALS}
    return {end: file for end, file in beside.items() if file.is_file() and file.stat().st_size}


def _common_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))


def _begins_with(new: Path, old: Path) -> bool:
    with new.open("rb") as longer, old.open("rb") as shorter:
        return all(
            longer.read(len(chunk)) == chunk for chunk in iter(lambda: shorter.read(_CHUNK_BYTES), b"")
        )


def _labels(log: Log) -> list[str]:
    return list(log.table.select_dtypes(exclude="number").columns)


def _has_many_runs(logs: list[Log]) -> bool:
    first = logs[0]
    return (
        len(logs) > 1 or bool(first.run_column) or any(first.table[n].nunique() > 1 for n in _labels(first))
    )


def _nameless_rows(logs: list[Log]) -> Counter[tuple[str, ...]]:
    tables = (log.table.sort_index(axis=1) for log in logs if not (log.run_column or log.step_column))
    return Counter(tuple(map(str, row)) for table in tables for row in table.itertuples(index=False))


def _values(logs: list[Log], labels: frozenset[str]) -> Counter[tuple[str, ...]]:
    """Each number with its row's labels and step, so that neither order nor further columns matter."""
    values = Counter[tuple[str, ...]]()
    for log in logs:
        keys = sorted({*labels.intersection(log.table), *filter(None, [log.step_column])})
        numbers = log.table.columns.difference(keys)
        for column in numbers if len(numbers) else keys[:1]:
            rows = log.table.loc[log.table[column].notna(), [*keys, column]]
            values.update((column, *map(str, row)) for row in rows.itertuples(index=False))
    return values
