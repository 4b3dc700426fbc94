"""The rows of many logs as one table, under the files' own column names.

A sweep may have thousands of columns, so each is only assembled when something asks for it.
"""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.common.phrases import column_key
from archbook.data.cells import Cells, Text, blanks, constant, distinct_labels, filled, from_series, stacked
from archbook.io.column_types import decimal_mark_question
from archbook.io.log import Log
from archbook.io.long_table import LABEL_NAMES, run_labels

# Hidden columns, with what each log says of its rows. No header can start as they do.
_HIDDEN = "\0"
RUN = "\0run"
"""The run's name: from the log's column of runs, or else from its path."""
HOME = "\0home"
"""As `RUN`, but the same for several logs that lie in one run's place."""
NAMED = "\0named"
"""The log's column of runs, if it has one."""
LISTED = "\0listed"
"""The run's name as `archbook inspect` lists it, from a table's labels: dense/1 for seed 1 of dense."""
LISTED_IN_LOG = "\0listed in log"
"""That after its log's name, as `inspect` has it where two logs would list the same name."""
FILE = "\0file"
LOG = "\0log"
"""The log's position among the logs."""
STEP = "\0step"
TIME = "\0time"
PLANNED = "\0planned"
"""The step at which the log says that its run was to end."""
REACHED = "\0reached"
"""The last step at which the log holds anything."""
STATE = "\0state"
_PUBLIC_NAMES = {"run": RUN, "file": FILE, "step": STEP}

ROW_ORDER = "row"
"""What a user maps to the step, to mean each row's position in its run."""
_MONITOR = re.compile(r"/\d+\.monitor$")
"""Stable-Baselines numbers the monitors of one run's parallel environments."""

WideColumns = dict[str, dict[str, str]]
"""Columns to melt: {value of the new label: {new column: the files' column that holds it}}."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table whose columns are made on demand. `sheet[name]` gives one, and keeps it."""

    logs: Sequence[Log]
    length: int
    logs_with: Mapping[str, Collection[int]]
    """Every column, with the positions of the logs that have it."""
    make: Callable[[str], Cells]
    """Assembles a column."""
    numeric: Set[str]
    """The columns that are known to hold only numbers, without being assembled."""
    rare: Set[str]
    """The columns that `find` knows but `names` leaves out: there may be thousands, nearly blank."""
    settings: Set[str]
    """The columns that only files of settings give."""
    head: "Sheet | None"
    """Where several logs lie in order: the rows of the first, whose columns are quick to assemble."""
    _made: dict[str, Cells] = field(default_factory=dict, init=False)

    def __getitem__(self, name: str) -> Cells:
        if name not in self._made:
            self._made[name] = self.make(name)
        return self._made[name]

    def __contains__(self, name: str) -> bool:
        return name in self.logs_with

    def text(self, name: str) -> Text:
        return self[name].as_text()

    def values(self, name: str) -> np.ndarray:
        """A column's numbers, with NaN for anything else."""
        return self[name].as_numbers().values

    def distinct(self, name: str) -> list[str]:
        """A column's distinct values as text, in order of appearance."""
        return self.text(name).used()

    @property
    def names(self) -> list[str]:
        """The files' columns, without the hidden and the rare."""
        return [name for name in self.logs_with if not name.startswith(_HIDDEN) and name not in self.rare]

    @property
    def logged_names(self) -> list[str]:
        """The `names`, without the `settings`."""
        return [name for name in self.names if name not in self.settings]

    @cached_property
    def clocks(self) -> set[str]:
        """The columns that some log takes its steps, times or run names from."""
        return {
            name for log in self.logs for name in (log.step_column, log.time_column, log.run_column) if name
        }

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {column_key(name): name for name in (*sorted(self.rare), *reversed(self.names))}

    def find(self, name: str) -> str | None:
        """The column that a user means: the files' own in any spelling, else the log's run, file or step."""
        if name in self:
            return name
        in_files = self._names_by_key.get(column_key(name))
        hidden = _PUBLIC_NAMES.get(name, "")
        # W&B's _step counts calls to its logger, so the log's own choice of step comes first.
        if hidden in self and (in_files is None or in_files.startswith("_")):
            return hidden
        return in_files

    def is_text(self, name: str) -> bool:
        return name not in self.numeric and isinstance(self[name], Text)

    def holds_numbers(self, name: str) -> bool:
        """Whether at least half of a column's filled cells are numbers."""
        return not self.is_text(name) or self.text(name).stray().sum() <= (~self[name].blank).sum() / 2

    def rows_with(self, name: str) -> np.ndarray:
        """A mask of the rows whose log has a column, even if it is blank there."""
        return self.text(LOG).isin(set(map(str, self.logs_with[name])))

    def absent_from(self, rows: np.ndarray) -> set[str]:
        """The columns that none of these rows' logs has. No column is assembled to find out."""
        logs = set(map(int, self.text(LOG).take(rows).used()))
        return {name for name, holders in self.logs_with.items() if logs.isdisjoint(holders)}

    def require_clear_decimals(self, names: Collection[str | None]) -> None:
        """Ask for the decimal mark, if it is in doubt in any of these columns."""
        keys = {column_key(name) for name in names if name}  # each log may spell a header in its own way
        for log in self.logs:
            for name, cell in log.unclear.items():
                if column_key(name) in keys:
                    raise decimal_mark_question(shown_path(log), name, cell)

    def with_columns(self, makers: Mapping[str, Callable[[], Cells]]) -> "Sheet":
        """Add columns, each given as a function that makes it. They replace any of the same name."""
        keys = set(map(column_key, makers))
        replaced = {name for name in self.logs_with if column_key(name) in keys}
        return replace(
            self,
            logs_with={**self.without(*replaced).logs_with, **dict.fromkeys(makers, range(len(self.logs)))},
            make=lambda name: makers[name]() if name in makers else self[name],
            numeric=self.numeric - replaced,
            rare=self.rare - replaced,
            settings=self.settings - replaced,
        )

    def without(self, *names: str) -> "Sheet":
        kept = {name: holders for name, holders in self.logs_with.items() if name not in names}
        return replace(self, logs_with=kept, make=self.__getitem__)

    def take(self, rows: np.ndarray) -> "Sheet":
        """The rows at these positions, which may repeat."""
        return replace(self, make=lambda name: self[name].take(rows), length=len(rows), head=None)

    def keep(self, wanted: np.ndarray, *, fill: bool = False) -> "Sheet":
        """The rows of a mask. With `fill`, a column that a run logs only on other rows is carried over."""
        if wanted.all():
            return self

        def make(name: str) -> Cells:
            needs_filling = fill and not name.startswith(_HIDDEN) and (self[name].blank & wanted).any()
            rows = self._rows_to_fill_from(name, wanted) if needs_filling else wanted
            return self[name].take(rows)

        head, rare = None, self.rare
        if self.head:
            head = self.head.keep(wanted[: self.head.length])
        if len(self.logs) > 1:  # the logs that are left out may have brought thousands of columns
            sources = in_group_with(self.text(RUN).codes, wanted) if fill else wanted
            rare = rare | self.absent_from(sources)
        return replace(self, make=make, length=int(wanted.sum()), head=head, rare=rare)

    def melted(self, label: str, wide: WideColumns, *, keep_blanks: bool = False) -> "Sheet":
        """As pandas' melt, into the new column `label`. Rows with nothing in the wide columns stay."""
        self.require_clear_decimals(names_in(wide))
        rows_of = {}
        for value, columns in wide.items():
            masks = [self.rows_with(name) if keep_blanks else ~self[name].blank for name in columns.values()]
            rows_of[value] = np.flatnonzero(np.any(masks, axis=0))
        melted_rows = np.concatenate(list(rows_of.values()))
        other_rows = np.setdiff1d(np.arange(self.length), melted_rows)

        def cells_at(name: str | None, rows: np.ndarray) -> Cells:
            return self[name].take(rows) if name and len(rows) else blanks(len(rows))

        def make(name: str) -> Cells:
            parts = [
                constant(value, len(rows)) if name == label else cells_at(wide[value].get(name), rows)
                for value, rows in rows_of.items()
            ]
            return stacked([*parts, cells_at(self.find(name), other_rows)])

        long = self.without(*names_in(wide)).take(np.append(melted_rows, other_rows))
        return long.with_columns({name: partial(make, name) for name in (*melted_names(wide), label)})

    def _rows_to_fill_from(self, name: str, wanted: np.ndarray) -> np.ndarray:
        """Where a run's wanted rows are all blank: a row with its one value, or else one of the same step."""
        cells, runs = self[name], self.text(RUN).codes
        donors = np.flatnonzero(~cells.blank & ~in_group_with(runs, ~cells.blank & wanted))
        rows = np.flatnonzero(wanted)

        values = cells.codes if isinstance(cells, Text) else cells.values
        by_run = pd.DataFrame({"row": donors, "value": values[donors]}).groupby(runs[donors])
        constant_donors = by_run["row"].last()[by_run["value"].nunique() == 1]
        source = constant_donors.reindex(runs[rows]).to_numpy(float)

        if STEP in self and len(donors):
            steps = self.values(STEP)
            by_step = pd.Series(donors).groupby([runs[donors], steps[donors]]).last()
            same_step = by_step.reindex(pd.MultiIndex.from_arrays([runs[rows], steps[rows]])).to_numpy(float)
            source = np.where(np.isnan(source), same_step, source)
        return np.where(np.isnan(source), rows, source).astype(int)


def names_in(wide: WideColumns) -> list[str]:
    """The files' columns that are to be melted."""
    return [name for columns in wide.values() for name in columns.values()]


def melted_names(wide: WideColumns) -> list[str]:
    """The columns that they are melted into."""
    return list(dict.fromkeys(name for columns in wide.values() for name in columns))


def in_group_with(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A mask of the rows whose group has any of these `rows`."""
    return np.isin(groups, pd.unique(groups[rows]))


def relative(path: Path | str, root: Path = Path()) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def shown_path(log: Log) -> str:
    """What messages call a log: its file, or the folder of one that is spread over many files."""
    if not log.files:
        return log.run
    is_spread = log.format == "mlflow_metric" or all("tfevents" in file.name for file in log.files[:2])
    if is_spread and len(log.files) > 1:
        return relative(os.path.commonpath([file.absolute().parent for file in log.files]))
    return relative(log.files[0])


def stack_logs(logs: Sequence[Log]) -> Sheet:
    """One sheet of all the logs' rows, but for those that a log's own writer set apart."""
    logs = [log if log.void is None else replace(log, table=log.table[~log.void], void=None) for log in logs]
    headers = _match_headers(logs)

    may_hold_text: set[str] = set()
    for log in logs:
        dtypes = zip(log.table.columns.tolist(), log.table.dtypes.tolist(), strict=True)
        may_hold_text.update(header for header, dtype in dtypes if dtype.kind != "f")
        may_hold_text.update(header for header, value in log.constants.items() if isinstance(value, str))
        may_hold_text.update(log.rare)
    rare, settings = set(), set()
    for name, by_log in headers.items():
        if all(header in logs[index].constants for index, header in by_log.items()):
            settings.add(name)
        if all(header in logs[index].rare for index, header in by_log.items()):
            rare.add(name)
    return Sheet(
        logs,
        sum(len(log.table) for log in logs),
        {**headers, **dict.fromkeys([LOG, *_NAMES_OF_RUNS, *_FACTS], range(len(logs)))},
        partial(_stack_column, logs, headers),
        numeric={name for name, by_log in headers.items() if may_hold_text.isdisjoint(by_log.values())},
        rare=rare,
        settings=settings,
        head=stack_logs(logs[:1]) if len(logs) > 1 else None,
    )


def _match_headers(logs: Sequence[Log]) -> dict[str, dict[int, str]]:
    """Each column's header in each log that has it. Those that differ only in case or spacing are one."""
    headers: dict[str, dict[int, str]] = {}
    first_spelling: dict[str, str] = {}
    for index, log in enumerate(logs):
        for header in (*log.table.columns.tolist(), *log.constants, *log.rare):
            name = first_spelling.setdefault(column_key(header), header)
            if index in headers.get(name, ()):  # one log has both spellings, so they are two columns
                name = header
            headers.setdefault(name, {})[index] = header
        for name, clock in ((STEP, log.step_column), (TIME, log.time_column)):
            if clock:
                headers.setdefault(name, {})[index] = clock
    # Where some logs have a column called step, it also takes the others' `iteration` or the like.
    for name in headers.keys() & {"step", first_spelling.get("step")}:
        headers[name] = headers.get(STEP, {}) | headers[name]
    return headers


def _stack_column(logs: Sequence[Log], headers: dict[str, dict[int, str]], name: str) -> Cells:
    if name in headers:
        return stacked([_cells_of(log, headers[name].get(index)) for index, log in enumerate(logs)])
    if name in _NAMES_OF_RUNS:
        return stacked(list(map(_NAMES_OF_RUNS[name], logs)))
    if name == LOG:
        facts = [str(index) for index in range(len(logs))]
    else:
        facts = [str(_FACTS[name](log) or "") for log in logs]
    text = Text.of(facts, np.arange(len(logs)))
    return Text(np.repeat(text.codes, [len(log.table) for log in logs]), text.names)


def _cells_of(log: Log, header: str | None) -> Cells:
    length = len(log.table)
    if header is None:
        return blanks(length)
    if header in log.rare:
        return from_series(log.rare[header].reindex(log.table.index))
    if header not in log.constants:
        return from_series(log.table[header])
    value = log.constants[header]
    if isinstance(value, str):
        return Text(np.zeros(length, np.int8), [value])
    return blanks(length) if value is None else filled(np.full(length, value))


def _run_names(log: Log, default: str) -> Text:
    """Each row's run: from the log's column of runs, with `default` for a blank or where it has none."""
    if log.run_column is None:
        return constant(default, len(log.table))
    return _cells_of(log, log.run_column).as_text().fill(default)


def _listed_names(log: Log, prefix: str) -> Text:
    """Each row's run as `archbook inspect` names it, after a `prefix`."""
    # It reads as text some columns, such as `fold`, that a study may have read as numbers.
    label_names = [name for name in log.table.columns if column_key(name) in LABEL_NAMES]
    table = log.table.assign(
        **{name: _cells_of(log, name).as_text().as_categorical() for name in label_names}
    )
    labels = {name: _cells_of(log, name) for name in run_labels(replace(log, points=None), table)}
    groups, runs = distinct_labels(labels, len(table))
    return Text.of([prefix + ("/".join(filter(None, run.values())) or log.run) for run in runs], groups)


def _last_step(log: Log) -> float | None:
    """The last step at which anything was logged. None for a table of named runs, which has several."""
    if log.step_column is None or log.run_column:
        return None
    return float(np.fmax.reduce(_cells_of(log, log.step_column).as_numbers().values, initial=0))


_NAMES_OF_RUNS: dict[str, Callable[[Log], Text]] = {
    RUN: lambda log: _run_names(log, log.run),
    HOME: lambda log: _run_names(log, _MONITOR.sub("", log.home or log.run)),
    LISTED: lambda log: _listed_names(log, ""),
    LISTED_IN_LOG: lambda log: _listed_names(log, f"{log.run}/"),
}
_FACTS: dict[str, Callable[[Log], object]] = {
    FILE: shown_path,
    NAMED: lambda log: log.run_column,
    PLANNED: lambda log: log.planned_steps,
    STATE: lambda log: log.state,
    REACHED: _last_step,
}
"""The hidden columns that have one value for each log."""
