"""Write what was read into a dataset's folder: numbers, labels and showable settings, and nothing else."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from archbook.book.datasets.file_warnings import file_warnings
from archbook.book.layout import RAW, Book
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, counted, listed
from archbook.common.privacy import STAND_IN
from archbook.common.progress import say
from archbook.data import Dataset, DatasetSpec
from archbook.data.files import FILES, Contents, Key
from archbook.io import Log, tidy
from archbook.io.log import as_note

LogsByKey = Mapping[Key, Sequence[Log]]
"""The logs under each key of dataset.yml that names files."""


def contents_of(dataset: Dataset) -> Contents:
    """The logs behind a dataset that was read from files."""
    assert dataset.contents
    return dataset.contents


def file_name(key: Key) -> str:
    """runs.csv for the main table, and search.csv or runs-table.csv for another."""
    words = [word for word in key if word not in ("tables", "files")] or ["runs"]
    return "-".join(words).replace("_", "-") + ".csv"


def store(logs_by_key: LogsByKey, spec: DatasetSpec, folder: Path) -> DatasetSpec:
    """Write a table for each key. Returns the spec, with those tables in place of the files that it named."""
    keys: dict[str, Any] = spec.model_dump(exclude_defaults=True)
    spec_text = column_key(spec.model_dump_json(exclude_defaults=True))
    folder.mkdir(parents=True, exist_ok=True)
    for key, logs in logs_by_key.items():
        file = folder / file_name(key)
        if file.exists() or tidy.index_file_of(file).exists():
            raise InputError(f"{file.name} is the name under which the runs are stored. Rename that file.")
        tidy.write_logs([_as_stored(log, spec_text) for log in logs], file)
        *parents, last = key
        table = keys
        for parent in parents:
            table = table[parent]
        table[last] = [file.name] if last == "files" else file.name
    return DatasetSpec.model_validate(keys)


def _as_stored(log: Log, spec_text: str) -> Log:
    """A log with the rare columns that the spec names, and with no word of files outside the dataset."""
    rare = {name: cells for name, cells in log.rare.items() if column_key(name) in spec_text}
    log = tidy.drop_void_rows(replace(log, table=log.table.assign(**rare)))
    file = log.files[0]
    if "tfevents" in file.name:  # such a name includes the host's
        file = file.parent
    notes = tuple(note for note in map(as_note, log.notes) if note.kind != "passed_over")
    return replace(log, files=(_without_folders_above(file),), notes=notes)


def _without_folders_above(path: Path) -> Path:
    return Path(*(part for part in path.parts if part not in ("..", "…")))


def have_same_numbers(first: Dataset, second: Dataset) -> bool:
    """Whether their tables hold the same rows of numbers, in whatever order."""

    def sorted_numbers(table: pd.DataFrame) -> pd.DataFrame:
        numbers = table.select_dtypes("number")
        return numbers.sort_values(list(numbers.columns), ignore_index=True)

    return all(
        sorted_numbers(table).equals(sorted_numbers(second.tables[name]))
        for name, table in first.tables.items()
    )


def check_copy(original: Dataset, copy: Dataset) -> None:
    """Refuse a stored copy whose page could say something other than `compare` did of the logs."""
    if not have_same_numbers(original, copy):
        raise InputError(
            "The stored rows would be read otherwise than the logs are, so nothing was stored. "
            "Make sure that no flag depends on a folder above the logs."
        )


def copy_raw(shown_paths: Mapping[Path, str], folder: Path) -> None:
    """Copy logs whole, under their paths as shown. They are for readers: the page does not use them."""
    for file, shown in shown_paths.items():
        name = STAND_IN.sub(lambda match: match[0].strip("<>"), shown)  # Windows allows no < or >
        copy = folder / RAW / _without_folders_above(Path(name))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)  # it may be a link to a file outside the folder
        shutil.copyfile(file, copy)


def say_what_was_stored(logs_by_key: LogsByKey, *, raw: bool) -> None:
    every_log: list[Log] = []
    for key, logs in logs_by_key.items():
        every_log += logs
        rows = sum(len(tidy.drop_void_rows(log).table) for log in logs)
        columns = {name for log in logs for name in log.table}
        text = f"Stored {counted(rows, 'row')} of {counted(len(columns), 'column')} in {file_name(key)}"
        if key == FILES or any(log.constants for log in logs):
            index = tidy.index_file_of(Path(file_name(key)))
            text += f", and the states, plans and settings of {counted(len(logs), 'log')} in {index}"
        say(f"{text}.")
    if hidden := dict.fromkeys(name for name, _ in hidden_settings(every_log)):
        say(f"Stored by name only, as their values may be private: {listed(hidden)}.")
    if rare := dict.fromkeys(name for log in every_log for name in log.rare):
        say(f"Left out, unless dataset.yml names them, as they are rarely logged: {listed(rare, 5)}.")
    if raw:
        say(f"Copied the logs whole into {RAW}/, with any secret that they hold. Read them before you push.")
    else:
        say("The logs themselves were not copied, so keep them. --raw copies them too.")


def hidden_settings(logs: list[Log]) -> list[tuple[str, object]]:
    """Each stand-in for a private value, after the name of the column or setting that holds it."""
    values: list[tuple[Any, object]] = []
    for log in logs:
        for name, cells in log.table.select_dtypes("category").items():
            values += [(name, label) for label in cells.cat.categories]
        values += log.constants.items()
    return [(name, value) for name, value in values if STAND_IN.fullmatch(str(value))]


def warn_of_files(book: Book, folder: Path, stored: Dataset, linked: Sequence[str] = ()) -> None:
    """Print the warnings that the next build would give on a stored dataset's files."""
    inputs = {folder.relative_to(book.root).as_posix(): {file.path for file in stored.inputs}}
    for warning in file_warnings(book, inputs, [folder / name for name in linked]):
        say(f"warning: {warning}")
