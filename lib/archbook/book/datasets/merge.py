"""Merge new logs with those that a dataset stores, so that each run counts once.

Logs are compared by their cells: each number, with its column, its step and its row's labels. For a log of
one run, and for each run of a table that holds many, the rule is the same:

| The new version | Is |
|---|---|
| Has every stored cell | Put in the stored one's place |
| Has only some of them, and no other | Passed over, as an earlier state |
| Lacks some and has others | A conflict, which takes `--replace` |
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from archbook.book.datasets.store import hidden_settings
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, listed
from archbook.common.privacy import STAND_IN
from archbook.data.columns import LABEL_FIELD
from archbook.data.files import FILES, Contents
from archbook.io import Log, harness, tidy
from archbook.io.log import as_note

_HARNESS_FORMATS = harness.RESULTS, harness.SAMPLES
_LEAST_SHARE_OF_COLUMNS = 1 / 3
"""Tables of one kind share at least this much of their columns."""


class Merge:
    """A dataset's logs, with new ones added to them.

    Attributes:
        logs: The logs under each key of dataset.yml that names files.
        notes: What to tell the user.
        conflicts: The new files that lack or change what is stored, and that have replaced it in `logs`.
    """

    def __init__(self, stored: Contents, new_logs: list[Log]) -> None:
        self.stored, self.spec = stored, stored.spec
        self.logs = {key: list(map(tidy.drop_void_rows, logs)) for key, logs in stored.logs.items()}
        self.notes = _notes_on_hidden_settings(stored.logs[FILES], new_logs)
        self.conflicts: list[str] = []
        # In a dataset of tables, a log that happens to hold only one run is a table too.
        self._has_tables = any(
            self._rows_name_runs(log) and self._holds_several_runs(log) for log in self.logs[FILES]
        )
        for log in new_logs:
            self.notes += [note.text for note in map(as_note, log.notes) if note.kind == "passed_over"]
            self._add(tidy.drop_void_rows(log))

    def refuse_conflicts(self) -> None:
        if names := "\n  ".join(dict.fromkeys(self.conflicts)):
            raise InputError(
                f"Nothing was updated, as these files lack or change what is stored:\n  {names}\n"
                "To put them in its place, give --replace. To keep both, give each new file another name."
            )

    def _add(self, new: Log) -> None:
        key = FILES
        if len(self.logs) > 1:  # it goes to the table whose columns are most like its own
            key = max(self.logs, key=lambda key: max(_share_of_columns(new, log) for log in self.logs[key]))
        logs = self.logs[key]
        tables = [log for log in logs if key != FILES or (self._has_tables and self._rows_name_runs(log))]
        tables = [log for log in tables if _share_of_columns(new, log) >= _LEAST_SHARE_OF_COLUMNS]
        if tables:
            self._add_table(logs, tables, new)
        else:
            self._add_run(logs, new)

    def _holds_several_runs(self, log: Log) -> bool:
        columns = self._columns_for("variant", log.table) + self._columns_for("seed", log.table)
        return bool(log.run_column or not log.step_column or (log.table[columns].nunique() > 1).any())

    def _rows_name_runs(self, log: Log) -> bool:
        """Whether a log's rows say which run they belong to, whatever its file is called."""
        sources = re.findall(r"\w+", str(list(self.spec.columns.values())))
        if log.format in _HARNESS_FORMATS or "file" in sources:
            return False
        if log.run_column:
            return True
        if self.spec.run_names or "run" in sources or self._columns_for("variant", log.constants):
            return False
        return not log.step_column or bool(self._columns_for("variant", log.table))

    def _columns_for(self, role: str, names: Iterable[Any]) -> list[str]:
        """Those of the names that give a column of the study, such as `variant`, or a part of it."""
        mapped = str(self.spec.columns.get(role, role))
        keys = set(map(column_key, (mapped, *LABEL_FIELD.findall(mapped))))
        return [name for name in names if column_key(str(name)) in keys]

    def _add_run(self, logs: list[Log], new: Log) -> None:
        """Add a log of one run to the `logs`."""
        old = next((log for log in logs if _is_same_run(log, new)), None)
        if old is None:
            logs.append(_told_from_namesakes(new, logs))
            return
        only_in_old, only_in_new = _differences(old, new, _label_columns(old))
        if only_in_old.any():
            if not only_in_new.any():
                self.notes.append(f"{_file_of(new)} is an earlier state of the stored run, which is kept.")
                return
            self.conflicts.append(_file_of(new))
        logs[logs.index(old)] = replace(_in_place_of(old, new), constants={**old.constants, **new.constants})

    def _add_table(self, logs: list[Log], tables: list[Log], new: Log) -> None:
        """Add a table to the `logs`. `tables` are those among them that may hold the same runs."""
        stored_labels = [_label_columns(table) for table in tables]
        labels = [name for name in _label_columns(new) if all(name in names for names in stored_labels)]
        all_stored = replace(new, table=pd.concat([log.table for log in tables], ignore_index=True))
        _, only_in_new = _differences(all_stored, new, labels)
        if only_in_new.any():
            for old in tables:
                rest, new = self._without_repeats(old, new, labels)
                if rest and len(rest.table):
                    logs[logs.index(old)] = rest
                else:
                    logs.remove(old)
            logs.append(new)

    def _without_repeats(self, old: Log, new: Log, labels: list[str]) -> tuple[Log | None, Log]:
        """Two tables, where a run that both have stays only in the one that has more of it."""
        only_in_old, only_in_new = _differences(old, new, labels)
        if not only_in_old.any():
            return None, _in_place_of(old, new)

        has_seeds_or_items = self._columns_for("seed", labels) or self._columns_for("item", labels)
        if not has_seeds_or_items and new.run_column not in labels:  # then nothing tells the runs apart
            if old.run == new.run:
                self.conflicts.append(_file_of(new))
                return None, new
            repeated_rows = (~only_in_old).groupby(level=0).all().sum()
            if not new.step_column and repeated_rows > 1:  # one may be chance
                raise InputError(
                    f"{_file_of(new)} repeats some rows of {_file_of(old)}, and no seed or name tells their "
                    "runs apart. Give a file of the new runs alone, or one that holds every stored row."
                )
            return old, new

        old_runs, new_runs = _hash_labels(old, labels), _hash_labels(new, labels)
        more_in_old = set(old_runs[only_in_old.index[only_in_old]])
        more_in_new = set(new_runs[only_in_new.index[only_in_new]])
        if old.run == new.run and more_in_old & more_in_new:
            self.conflicts.append(_file_of(new))
            more_in_old -= more_in_new
        old = _keep_rows(old, old_runs.isin(more_in_old))
        return old, _keep_rows(new, ~new_runs.isin(more_in_old - more_in_new))


def _notes_on_hidden_settings(stored: list[Log], new: list[Log]) -> list[str]:
    """A note, if the new runs share no hidden value with the stored ones, as on another computer."""
    before, after = hidden_settings(stored), hidden_settings(new)
    names = {name for name, _ in before} & {name for name, _ in after}
    if not names or set(before).intersection(after):
        return []
    return [
        f"The new runs differ from the stored ones in every hidden setting ({listed(sorted(names), 5)}). "
        "They always seem to if the dataset was added on another computer. If so, give all the logs again."
    ]


def _file_of(log: Log) -> str:
    return log.files[0].as_posix()


def _in_place_of(old: Log, new: Log) -> Log:
    return replace(new, run=old.run, home=old.home, files=old.files)


def _is_same_run(old: Log, new: Log) -> bool:
    if old.id or new.id:
        return old.id == new.id
    if old.format in _HARNESS_FORMATS:  # each evaluation has its date in its files' names
        return old.files[0].parts[-2:] == new.files[0].parts[-2:]
    return old.run == new.run and old.format == new.format and not old.metrics.isdisjoint(new.metrics)


def _told_from_namesakes(new: Log, logs: list[Log]) -> Log:
    """Give a run its id, if a tracker knows a stored run by the same name. Reading them together does so."""
    if not new.id or "run_name" in new.constants:
        return new
    run = new.run
    if run in {log.constants.get("run_name", log.run) for log in logs if log.id}:
        run += f" ({new.id[:8]})"
    elif not any("run_name" in log.constants for log in logs):
        return new
    return replace(new, run=run, home=run, constants={"run_name": new.run, **new.constants})


def _share_of_columns(first: Log, second: Log) -> float:
    """The columns that both have, as a share of those that either has."""
    both, either = set(first.table) & set(second.table), set(first.table) | set(second.table)
    return len(both) / max(1, len(either))


def _label_columns(log: Log) -> list[str]:
    """The columns of text, but for hidden settings, whose stand-ins are not the same on every computer."""
    text = log.table.select_dtypes(exclude="number")
    return [name for name in text.columns if not all(map(STAND_IN.fullmatch, text[name].dropna().unique()))]


def _keep_rows(log: Log, is_kept: "pd.Series[bool]") -> Log:
    if is_kept.all():
        return log
    return replace(log, table=log.table[is_kept].reset_index(drop=True), rare={})


def _hash_labels(log: Log, labels: list[str]) -> "pd.Series[int]":
    """A hash of each row's labels. A column that the log lacks counts as blank."""
    hashes = np.zeros(len(log.table), np.uint64)
    for column in log.table.reindex(columns=labels).to_numpy(object).T:
        hashes = hash_array(hashes + hash_array(column))
    return pd.Series(hashes)


def _differences(old: Log, new: Log, labels: list[str]) -> "tuple[pd.Series[bool], pd.Series[bool]]":
    """For each cell of either log, indexed by its row, whether the other log lacks it."""
    old_cells, new_cells = _cells(old, labels), _cells(new, labels)
    return ~old_cells.isin(new_cells), ~new_cells.isin(old_cells)


def _cells(log: Log, labels: list[str]) -> "pd.Series[int]":
    """A hash of each number with its column, labels and step, so that neither order nor new columns matter.

    The index is the number's row. A number that is repeated gets another hash each time.
    """
    cells = _hash_labels(log, labels)
    step = log.step_column or ""
    if step in log.table:
        steps = pd.to_numeric(log.table[step], errors="coerce")
        cells += hash_array(steps.to_numpy(float, na_value=np.nan))
    numbers = log.table.select_dtypes("number").drop(columns=[*labels, step], errors="ignore")
    if not numbers.empty:
        rows, columns = np.nonzero(numbers.notna().to_numpy())
        names = hash_array(numbers.columns.to_numpy(object))[columns]
        values = hash_array(numbers.to_numpy(float, na_value=np.nan)[rows, columns])
        cells = cells.iloc[rows] + hash_array(names + values)
    earlier_repeats = cells.groupby(cells.to_numpy()).cumcount()
    return cells + earlier_repeats.to_numpy(np.uint64)
