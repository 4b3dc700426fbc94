"""Apply the rules of `privacy` to logs. Every log passes through here before it is shown or stored."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from archbook.common import privacy
from archbook.common.errors import InputError
from archbook.common.phrases import column_key, listed
from archbook.io import harness
from archbook.io.column_types import METRIC_NAMES, categorical
from archbook.io.log import Log, as_note
from archbook.io.numbers import as_floats, is_numeric

_PATH_BUT_ITS_LAST_TWO_PARTS = re.compile(r"^(?:[/~]|[A-Za-z]:\\).+(?=(?:[/\\][^/\\]+){2}[/\\]?$)")
_ALWAYS_LABELS = {"run", "runname", "parentrun", "variant", "task", "taskname", "env", "envname", "envid"}
_KEY_COLUMNS = *METRIC_NAMES, "name", "param", "parameter", "hyperparameter", "setting", "option", "config"
_ARGUMENTS_THAT_NAME_A_MODEL = ("pretrained", "model", "peft", "delta", "revision")


class Concealer:
    """Replaces private values by stand-ins. Equal values get equal ones, so runs can be seen to differ.

    There are two rules. A name or a label has to be shown, so only its parts that look private are replaced.
    Any other value is replaced whole, unless it is known to be harmless.

    Args:
        labels: The columns that name arms, runs, slices or problems. Any column that holds the name of a run
            or of the baseline is a label too.
        measured: The columns that the user asked for by name. Their names are no reason to hide them.
        baseline: The name of the baseline.
    """

    def __init__(
        self, labels: Collection[str], measured: Collection[str] = (), baseline: str | None = None
    ) -> None:
        self._stand_in = privacy.stand_ins()
        self._label_keys = {*map(column_key, labels), *_ALWAYS_LABELS}
        self._measured_keys = set(map(column_key, measured))
        self._run_names = {baseline} if baseline else set()
        self.text: Callable[[str], str] = cache(lambda text: privacy.masked(text, self._stand_in))
        """Replaces the private parts of a name, a path or a sentence."""
        self._setting = cache(self._value)  # the runs of a sweep share most of their settings
        self.shown: dict[str, dict[str, str]] = defaultdict(dict)
        """By each column's key, what is shown for each of its texts and for each hidden number."""

    def label(self, text: str) -> str:
        """Conceal a label. A model may be named by its whole path, of which only the last two parts stay."""
        return self.text(_PATH_BUT_ITS_LAST_TWO_PARTS.sub(lambda match: self._stand_in(match[0]), text))

    def logs(self, logs: Sequence[Log]) -> list[Log]:
        """Return the logs as they may be shown and stored."""
        for log in logs:
            self._learn_run_names(log)
        for log in logs:
            self._learn_label_columns(log)
        return [self._log(log) for log in logs]

    def _learn_run_names(self, log: Log) -> None:
        self._run_names.update((log.run, *log.run.split("/")))
        if log.run_column:
            self._label_keys.add(column_key(log.run_column))
            self._run_names.update(log.table[log.run_column].dropna().unique())
        if log.format in (harness.RESULTS, harness.SAMPLES):
            self._label_keys.update(map(column_key, ("model", "revision", *harness.SAMPLE_LABELS)))

    def _learn_label_columns(self, log: Log) -> None:
        """Count as a label each column that holds a run's name, unless it is named as a secret is."""
        texts = {name: log.table[name].cat.categories.tolist() for name in log.text_columns}
        texts |= {name: [value] for name, value in log.constants.items() if isinstance(value, str)}
        for name, values in texts.items():
            if not privacy.looks_secret(name) and not self._run_names.isdisjoint(values):
                self._label_keys.add(column_key(name))

    def _log(self, log: Log) -> Log:
        text = self.text
        run = self.shown["run"][log.run] = self.label(log.run)
        concealed = replace(
            log,
            files=tuple(Path(text(file.as_posix())) for file in log.files),
            table=self._table(self._hide_values_of_secret_keys(log)),
            run=run,
            home=self.label(log.home),
            id=text(log.id),
            parent=text(log.parent),
            run_column=log.run_column and text(log.run_column),
            step_column=log.step_column and text(log.step_column),
            percent_columns=tuple(map(text, log.percent_columns)),
            unclear={
                text(name): cell for name, cell in log.unclear.items() if not privacy.looks_secret(name)
            },
            unread=tuple(map(text, log.unread)),
            attributes=tuple(map(text, log.attributes)),
            notes=tuple(replace(note, text=text(note.text)) for note in map(as_note, log.notes)),
            rare={text(name): self._column(name, cells) for name, cells in log.rare.items()},
            settings={},
            constants={text(name): self._setting(name, value) for name, value in log.constants.items()},
            document=self._document(log.document),
        )
        if log.points is not None:
            concealed.points, secret_metrics = self._points(log.points)
            if secret_metrics:
                concealed.add_note(f"Hidden, as their values may be secret: {listed(secret_metrics, 5)}.")
        return concealed

    def _hide_values_of_secret_keys(self, log: Log) -> pd.DataFrame:
        """In a table of `key` and `value`, as settings are often saved, judge each text by its row's key."""
        key, value = log.find(*_KEY_COLUMNS), log.find("value", "values", "val")
        if key is None or value is None or is_numeric(log.table[value]):
            return log.table
        cells = []
        for name, cell in zip(log.table[key], log.table[value], strict=True):
            if isinstance(cell, str) and privacy.looks_secret(str(name)) and not self._may_show(name, cell):
                cell = self._stand_in(cell)
            cells.append(cell)
        table = log.table.copy(deep=False)
        table[value] = categorical(cells)
        return table

    def _table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Conceal the columns' names, the columns of text, and the numbers under a secret's name."""
        names = table.columns.tolist()
        concealed = table.copy(deep=False)
        for name, dtype in zip(names, table.dtypes.tolist(), strict=True):
            if isinstance(dtype, pd.CategoricalDtype) or privacy.looks_secret(name):
                concealed[name] = self._column(name, table[name])
        concealed.columns = pd.Index(list(map(self.text, names)), dtype=object)
        return concealed

    def _points(self, points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Conceal a long table. Metrics whose values are secret are left out, and their names returned."""
        secret_metrics = [
            name
            for name in points["metric"].cat.categories
            if privacy.looks_secret(name)
            and self._are_secret(name, points["value"][points["metric"] == name])
        ]
        if secret_metrics:
            points = points[~points["metric"].isin(secret_metrics)].reset_index(drop=True)
        concealed = self._table(points.drop(columns="metric"))
        concealed["metric"] = _map_categories(points["metric"], self.text)
        return concealed, [self.text(name) for name in secret_metrics]

    def _column(self, name: str, cells: pd.Series) -> pd.Series:
        if is_numeric(cells):
            if not (privacy.looks_secret(name) and self._are_secret(name, cells)):
                return cells
            cells = pd.Series(as_floats(cells), cells.index).astype("category")
        return _map_categories(cells, lambda value: self._value(name, value))

    def _are_secret(self, name: str, cells: pd.Series) -> bool:
        """One number that may be shown makes them a measurement, such as loss_per_token. A NaN does not."""
        numbers = pd.unique(as_floats(cells))
        numbers = numbers[np.isfinite(numbers)]
        return len(numbers) > 0 and not any(self._may_show(name, number) for number in numbers)

    def _may_show(self, name: str, value: str | float) -> bool:
        if column_key(name) in self._measured_keys:
            name = ""  # it is judged by its value alone
        return privacy.may_show(name, value)

    def _value(self, name: str, value: Any) -> Any:
        """Return what is shown for one value of a column or a setting, and record that in `shown`."""
        if value is None:
            return None
        if not isinstance(value, str):
            if self._may_show(name, value):
                return value
            value = f"{value:.15g}"
            shown = self._stand_in(value)
        elif self._is_label(name):
            shown = self.label(value)
        elif self._may_show(name, value):
            shown = value
        else:
            shown = self._stand_in(value)
        self.shown[column_key(name)][value] = shown
        return shown

    def _is_label(self, name: str) -> bool:
        if column_key(name) in self._label_keys:
            return True
        last_part = re.split(r"[./]", name)[-1]  # trackers put a section first, as in config.model
        return column_key(last_part) in self._label_keys and not privacy.looks_secret(name)

    def _document(self, node: Any, name: str = "") -> Any:
        """Conceal a node of an evaluation's results. `name` is the key that it lies under."""
        if isinstance(node, str):
            return self.label(node)
        if isinstance(node, list):
            return [self._document(item, name) for item in node]
        if not isinstance(node, dict):
            return node
        if name in ("model_args", "generation_kwargs"):
            # A secret is left out, not replaced: another token does not make it another model.
            return {
                self.text(key): self._argument(key, value)
                for key, value in node.items()
                if not privacy.looks_secret(key)
            }
        return {self.text(key): self._document(value, key) for key, value in node.items()}

    def _argument(self, name: str, value: Any) -> Any:
        if name in _ARGUMENTS_THAT_NAME_A_MODEL:
            return self.label(str(value))
        if privacy.may_show(name, str(value)):
            return value
        return self._stand_in(str(value))


@contextmanager
def masked_errors() -> Iterator[None]:
    """Conceal the private parts of a reader's error. It names a file, whose path may hold anything."""
    try:
        yield
    except InputError as error:
        message = str(error).replace(f"{Path.home()}/", "~/")
        error.args = (privacy.masked(message, privacy.stand_ins()),)
        raise


def _map_categories(cells: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """Apply a function to each category. Unlike with pandas' `rename_categories`, two may become one."""
    old = cells.cat.categories.tolist()
    new = list(map(function, old))
    if new == old:
        return cells
    return pd.Series(categorical(new, cells.cat.codes.to_numpy()), cells.index)
