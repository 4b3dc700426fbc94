"""The `Options` that every reader is given, and the `Log` that it returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Note
from archbook.common.phrases import column_key, listed
from archbook.common.privacy import quoted_cell
from archbook.common.progress import Progress
from archbook.io.numbers import parse_numbers, stray_text

QUIET_SECONDS = 2.0
"""A read shows its progress only once it has taken this long."""
State = Literal["finished", "running", "failed", "best"]
"""`best` is a log that was saved with the best checkpoint, after which training may have gone on."""


class NotALog(InputError):
    """The file is no log at all, as opposed to a damaged one. In a tree of runs, it is passed over."""

    files: Sequence[Path] = ()
    """The files that the user could still read by giving a pattern."""


@dataclass(frozen=True)
class Options:
    """What the user may specify about how a file is read."""

    pattern: str | None = None
    """For text logs, a regular expression with a named group for each column."""
    text: frozenset[str] = frozenset()
    """The `column_key` of each column that stays text even if it looks numeric."""
    decimal: str | None = None
    """The decimal mark, a point or a comma."""
    samples: bool = False
    """Whether the scores of single problems are wanted. The caller then reports on metrics and groups."""


@dataclass(eq=False)
class Log:
    """One file, or one run's folder, as a table in file order with nothing dropped or merged.

    The readers fill it in step by step. Once `read` has returned it, it may be shared: change only a copy.
    Logs compare by identity, so they can be keys. A book stores most fields by name: see `tidy`.
    """

    format: str
    """A key of `formats.FORMATS`."""
    files: tuple[Path, ...]
    table: pd.DataFrame
    """One row a record, under the file's own column names.

    A column of numbers is nullable `Float64`, in which a blank cell is masked and a logged NaN is not,
    or plain `float64` if it has neither; any other is a categorical of text as typed. Selecting rows keeps
    that difference, but arithmetic in pandas 3 masks NaN: take `isna()` first, then compute with NumPy.
    """
    run: str = ""
    """The name of the run, for rows that do not name theirs. Most readers leave it empty, for `naming`."""
    run_column: str | None = None
    step_column: str | None = None
    time_column: str | None = None
    """The column of time stamps, in seconds."""
    notes: tuple[Note | str, ...] = ()
    """Whole sentences on the file's oddities."""
    percent_columns: tuple[str, ...] = ()
    """The columns whose cells carried a per cent sign: `86.4%` is held as 86.4."""
    unclear: dict[str, str] = field(default_factory=dict)
    """The columns in which a cell such as `1,234` may be a decimal or a thousand, each with that cell."""
    unread: tuple[str, ...] = ()
    """The names of lists and other values that could not be made into columns."""
    attributes: tuple[str, ...] = ()
    """The columns that describe a run, and so are not metrics."""
    points: pd.DataFrame | None = None
    """Where the file holds one value a record: `metric`, `value` and the step, in file order.

    `table` then has one column a metric, and a row gathers the values that were logged at one step.
    """
    rare: Mapping[str, pd.Series] = field(default_factory=dict)
    """Columns too empty to hold in a large `table`: only their filled cells, indexed by its rows."""
    planned_steps: float | None = None
    """The step at which the run was to end, where the log says so outside its table."""
    state: State | None = None
    """How the run ended, as the tool that wrote the log recorded it."""
    saved_early: Literal["best", "latest"] | None = None
    """The kind of checkpoint that the log was saved with, if that was before `planned_steps`."""
    void: np.ndarray | None = None
    """A mask of the rows that belong to no curve, such as those that a restart purged. `notes` says why."""
    home: str = ""
    """The run's short name. It differs from `run` where several logs in one folder needed longer names."""
    id: str = ""
    """The run's id in a tracker, which tells it from runs of the same name."""
    parent: str = ""
    """The `id` of the run that this one is nested in."""
    gathered_in: Path | None = None
    """The run's folder, if the log was joined from files in its sub-folders."""
    settings: dict[str, str] = field(default_factory=dict)
    """The run's settings, as typed. `read` makes `constants` of them, which alone are shown or stored."""
    constants: Mapping[str, float | str | None] = field(default_factory=dict)
    """Columns with the same value in every row. `table` lacks them, as a sweep has many thousands."""
    document: dict[str, Any] = field(default_factory=dict)
    """What an evaluation's file of results says beyond its rows: see `evaluations.with_documents`."""

    @property
    def path(self) -> Path:
        """The first of its files."""
        return self.files[0]

    @property
    def folder(self) -> Path:
        return self.gathered_in or self.path.parent

    @property
    def columns(self) -> list[str]:
        """The names of the table's columns. A list is many times quicker to go through than an index."""
        return self.table.columns.tolist()

    @property
    def text_columns(self) -> list[str]:
        dtypes = self.table.dtypes.tolist()
        return [name for name, dtype in zip(self.columns, dtypes, strict=True) if dtype.kind != "f"]

    @property
    def metrics(self) -> set[str]:
        """The columns that are neither counters nor descriptions of the run."""
        others = {self.run_column, self.step_column, self.time_column, *self.attributes}
        return {name for name in self.columns if name not in others and column_key(name) != "epoch"}

    def find(self, *keys: str) -> str | None:
        """Return the column whose `column_key` comes first among the keys, if any does."""
        return find_column(self.columns, keys)

    def numbers(self, name: str) -> pd.Series:
        """Return a column as `Float64`. Text that is no number is refused."""
        column = self.table[name]
        if len(stray := stray_text(column)):
            raise InputError(
                f"{self.path}, column {name!r}: {quoted_cell(stray.iloc[0])} is not a number. "
                "Mend it, or leave its cell blank."
            )
        return parse_numbers(column)

    def add_note(self, text: str, kind: Literal["remark", "dropped", "passed_over"] = "remark") -> None:
        self.notes += (Note(kind, text),)

    def add_settings(self, settings: dict[str, str], files: Iterable[Path]) -> None:
        """Take in the settings that some files give. Those that it has already win."""
        self.settings = settings | self.settings
        self.files = tuple(dict.fromkeys([*self.files, *files]))

    def set_rare(self, rare: Mapping[str, pd.Series]) -> None:
        """Keep these rarely logged columns, and name them in a note."""
        self.rare = rare
        if rare:
            self.add_note(
                f"A study looks at rarely logged columns only if they are named: {listed(rare, 5)}."
            )


def find_column(names: Iterable[str], keys: Iterable[str]) -> str | None:
    """Return the name whose `column_key` comes first among the keys, if any does."""
    by_key = names_by_key(tuple(names))
    return next((by_key[key] for key in keys if key in by_key), None)


@lru_cache(16)  # the logs of a sweep have one header, which is searched many times
def names_by_key(names: tuple[str, ...]) -> dict[str, str]:
    """Map each `column_key` to the first name that has it. The result is shared: do not change it."""
    return {column_key(name): name for name in reversed(names)}


def reading_progress(what: str, total: int) -> Progress:
    return Progress(f"Reading {what}", total, quiet=QUIET_SECONDS)


def as_note(note: Note | str) -> Note:
    return Note("remark", note) if isinstance(note, str) else note


def placed(notes: Iterable[Note | str], place: object) -> list[Note]:
    """Put the name of a log's file before its notes, except those on other files that were passed over."""
    prefixed = []
    for note in map(as_note, notes):
        if note.kind != "passed_over":
            note = replace(note, text=f"{place}: {note.text}")
        prefixed.append(note)
    return prefixed


def cut_short_note(what: str = "line") -> Note:
    """Say that a partial last line or record is left out. It is not quoted, as it may hold a secret."""
    return Note("dropped", f"The last {what} is cut short, and is left out.")


def damaged_record_error(path: Path, offset: int) -> InputError:
    return InputError(
        f"{path} is damaged at byte {offset}. Copy the file again, "
        f"or keep what is sound with `head -c {offset}`."
    )
