"""Gather the history of a run in W&B or trackio: a dictionary for each call of `log`, counted in `_step`."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from archbook.common.phrases import listed
from archbook.io.log import Log, Options
from archbook.io.numbers import is_numeric
from archbook.io.points import CLOSING_NOTE
from archbook.io.records import Record, Records, flatten

_TRAINER_AXES = {"train/global_step", "train/epoch"}
_TRAINER_TOKENS = {"train/num_input_tokens_seen", "train/train_tokens_per_second"}


class History:
    """The rows that a run logged, and its summary, as they arrive."""

    def __init__(self, path: Path) -> None:
        self.records = Records(path)
        self.summary: Record = {}
        """The values that were put in the summary since the history last had their names."""
        self.axes: dict[str, str] = {}
        """The column that a metric is charted against, by the metric's name or a glob."""
        self._latest: Record = {}
        self._media: dict[str, None] = {}
        self._training_has_ended = False
        self._closing_rows: list[int] = []
        """The evaluations that the Trainer made after training, which may be of its best checkpoint."""

    def add(self, row: Record) -> None:
        scalars = self._scalars(row)
        if "train/global_step" in scalars:
            self._follow_trainer({name for name in scalars if not name.startswith("_")} - _TRAINER_AXES)
        self._latest |= scalars
        for name in self.summary.keys() & scalars.keys():
            del self.summary[name]
        self.records.add(scalars)

    def update_summary(self, values: Record) -> None:
        self.summary |= self._scalars({name: values[name] for name in values if not name.startswith("_")})

    def to_log(self, format: str, options: Options) -> Log:
        self._add_summary()
        log = self.records.to_log(format, replace(options, decimal="."))
        log.run_column = None
        if self._closing_rows:
            log.add_note(CLOSING_NOTE)
            log.void = log.table.index.isin(self._closing_rows)
        if self._media:
            log.add_note(f"Histograms, tables and media are not read: {listed(self._media, 5)}.")
        if log.step_column == "_step":
            usable_axes = [axis for axis in set(self.axes.values()) if _can_be_the_step(axis, log, self.axes)]
            if len(usable_axes) == 1:
                log.step_column = usable_axes[0]
        if "_step" in log.table and log.step_column != "_step":
            log.attributes = ("_step",)
        return log

    def _follow_trainer(self, metrics: set[str]) -> None:
        """Watch for the end of Hugging Face's Trainer: a row of totals, which W&B moves to the summary."""
        if metrics <= _TRAINER_TOKENS or "train/train_runtime" in metrics:
            self._training_has_ended = True
        elif "train/loss" in metrics:
            self._training_has_ended = False
        elif self._training_has_ended and any(
            fnmatchcase(name, "eval*runtime") for name in metrics & self._latest.keys()
        ):
            self._closing_rows.append(self.records.rows)

    def _add_summary(self) -> None:
        """Put at the last step the values that the user wrote to the summary by hand."""
        results = {}
        for name, value in self.summary.items():
            is_aggregate = name.rpartition(".")[0] in self._latest  # W&B's own, such as loss.min
            if is_aggregate or _canonical(value) == _canonical(self._latest.get(name)):
                continue
            results[f"{name} (summary)" if name in self._latest else name] = value
        if not results:
            return
        if self.records.rows - 1 in self._closing_rows:  # that row will be left out of the curves
            steps = {name: cell for name, cell in self._latest.items() if name in {"_step", *_TRAINER_AXES}}
            self.records.add(steps | results)
        else:
            self.records.add_to_last_row(results)

    def _scalars(self, row: Record) -> Record:
        """Flatten a row, without its histograms and media, which are objects that have a `_type`."""
        flat = flatten(row)
        media = [name.removesuffix("._type") for name in flat if name.endswith("._type")]
        if not media:
            return flat
        self._media |= dict.fromkeys(media)
        prefixes = tuple(f"{name}." for name in media)
        return {name: value for name, value in flat.items() if not name.startswith(prefixes)}


def _can_be_the_step(axis: str, log: Log, axes: dict[str, str]) -> bool:
    """Whether every row has the axis, and it tells apart the points of metrics that were not put on it."""
    table = log.table
    if axis not in table or not is_numeric(table[axis]) or table[axis].hasnans:
        return False
    steps = table[axis].to_numpy(float)
    globs = [glob for glob in axes if axes[glob] == axis]
    for name in log.metrics - {axis}:
        if name.startswith("_") or any(fnmatchcase(name, glob) for glob in globs):
            continue
        if not (np.diff(steps[table[name].notna()]) > 0).all():
            return False
    return True


def _canonical(value: Any) -> str:
    """Spell a value in one way, as the summary and the history may write one number in two."""
    try:
        return repr(float(value))
    except (TypeError, ValueError):
        return str(value)
