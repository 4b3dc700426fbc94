"""`Points`: a table's rows as arrays of x and y, and the curve that each row is on. Every step reads it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from archbook.common.choices import Decisions
from archbook.data.cells import Cells, group_codes
from archbook.data.columns import LABEL_FIELD, Columns
from archbook.data.model import Metric
from archbook.data.rows import Rows
from archbook.data.runs.grids import evenly_spaced, looks_like_a_curve
from archbook.data.runs.lengths import MUCH_LONGER
from archbook.data.runs.summaries import COUNT, SPREAD
from archbook.data.schema import TableSchema
from archbook.data.sheet import NAMED, RUN, STEP, TIME, Sheet
from archbook.data.slices import measured_columns, slice_column
from archbook.data.text import words


@dataclass
class Points:
    """Arrays with a value for each row of a table. Tables can be huge, so each is made on first use."""

    rows: Rows
    """The study's columns."""
    columns: Columns
    """All the columns of the logs."""
    schema: TableSchema
    metric: Metric
    hold: Collection[str]
    """The columns that the user wants held equal in both arms, which are always read as settings."""
    decisions: Decisions

    @property
    def sheet(self) -> Sheet:
        return self.columns.sheet

    def numbers(self, name: str) -> np.ndarray:
        """Return one of the study's columns."""
        return self.rows.cells[name].as_numbers().values

    def logged(self, name: str, rows: np.ndarray | None = None) -> Cells:
        """Return one of the logs' columns, at all the table's rows or at some."""
        return self.rows.aligned_column(self.sheet[name], rows)

    def logged_numbers(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a `logged` column as numbers, with NaN for anything else."""
        return self.logged(name, rows).as_numbers().values

    @cached_property
    def other_columns(self) -> list[str]:
        """The logs' columns that the study does not use, and that might be settings."""
        used = list(measured_columns(self.columns, self.schema).values())
        for name in (*(column.name for column in self.schema.columns), SPREAD, COUNT):
            mapped = self.columns.spec.columns.get(name, name)
            used += mapped if isinstance(mapped, list) else [mapped, *LABEL_FIELD.findall(mapped)]
        taken = {*map(self.sheet.find, used), *self.sheet.clocks}
        return [name for name in self.sheet.names if name not in taken]

    # Where each row lies.

    @cached_property
    def steps(self) -> np.ndarray | None:
        """The steps that the logs give, if every row has one."""
        if STEP not in self.sheet:
            return None
        steps = self.logged_numbers(STEP)
        return steps if np.isfinite(steps).all() else None

    @cached_property
    def times(self) -> np.ndarray:
        """The time stamps, or NaN where a log has none."""
        return self.logged_numbers(TIME) if TIME in self.sheet else np.broadcast_to(np.nan, len(self.rows))

    @cached_property
    def axis(self) -> str | None:
        """The name of x: the study's column of progress; or `step`, if that column never moves in a log."""
        progress = self.schema.progress if self.schema.progress in self.rows.cells else None
        if progress == "step" or self.steps is None:
            return progress
        if progress and any(np.ptp(self.numbers(progress)[rows]) > 0 for rows in self.curves):
            return progress
        return "step"

    @cached_property
    def x(self) -> np.ndarray:
        """How far training had got, or 0 where nothing says."""
        if self.axis == self.schema.progress and self.axis in self.rows.cells:
            values = self.numbers(self.axis)
            return np.nan_to_num(values, nan=0) if np.isnan(values).any() else values
        return np.zeros(len(self.rows)) if self.steps is None else self.steps

    @cached_property
    def y(self) -> np.ndarray:
        """The measured values. Trainer and Megatron log a NaN loss as 0, and that is undone here."""
        values = self.numbers(self.schema.measured or "")
        if not self.metric.is_loss or values.all():
            return values
        # A count of NaN iterations, or the gradient's norm, shows it.
        has_nan = np.zeros(len(self.rows), bool)
        for name in self.sheet.names:
            if "nan" in words(name):
                has_nan |= self.logged_numbers(name) > 0
            elif {"grad", "norm"} <= set(words(name)):
                norms = self.logged(name).as_numbers()
                has_nan |= ~np.isfinite(norms.values) & ~norms.blank
        return np.where((values == 0) & has_nan, np.nan, values)

    # Which curve each row is on.

    @cached_property
    def labels(self) -> dict[str, Cells]:
        """The study's columns that tell one curve from another."""
        names = list(self.schema.curve or ("variant", "size", slice_column(self.schema) or "", "seed"))
        progress = self.schema.progress or ""
        if self.has_curves_for_models:
            names.remove(progress)
        elif self.schema.grids and self._has_models_for_curves():
            names.append(progress)
        return {name: self.rows.cells[name] for name in names if name in self.rows.cells}

    @cached_property
    def has_curves_for_models(self) -> bool:
        """Whether a study that expects a row for each finished model was given whole training curves."""
        if self.schema.progress not in self.schema.curve or not self._has_steps_or_run_names():
            return False
        return any(looks_like_a_curve(tokens) for tokens in self._progress_by_log() if len(tokens) > 1)

    def _has_models_for_curves(self) -> bool:
        """Decide whether rows of one size at several token counts are finished models, or one curve."""
        progress = self.schema.progress or ""
        if progress not in self.rows.cells or not (self.numbers(progress) > 0).all():
            return False
        varied = [tokens for tokens in self._progress_by_log() if tokens.max() > MUCH_LONGER * tokens.min()]
        if not varied:
            return False
        look_like_curves = any(
            looks_like_a_curve(tokens) or evenly_spaced(tokens, fewest=3) for tokens in varied
        )
        if look_like_curves or self._has_steps_or_run_names():
            return self.decisions.choose("token_rows", "curves") == "models"
        # They may yet be checkpoints, so the last of each run alone must not give the opposite verdict.
        reading = self.decisions.choose("token_rows", "models", open_to=["curves"], demands="no opposition")
        return reading == "models"

    def _has_steps_or_run_names(self) -> bool:
        return self.steps is not None or bool(self.logged(NAMED).as_text().used())

    def _progress_by_log(self) -> list[np.ndarray]:
        """Return the column of progress, split by log and by every other label."""
        progress, cells = self.schema.progress or "", self.rows.cells
        labels = [cells[name] for name in self.schema.curve if name != progress and name in cells]
        return [self.numbers(progress)[rows] for rows in self.group_rows(*labels, self.logged(RUN))]

    @cached_property
    def curves(self) -> list[np.ndarray]:
        """The rows of each curve in each log."""
        return self.group_rows(*self.labels.values(), self.logged(RUN))

    def group_rows(self, *columns: Cells) -> list[np.ndarray]:
        """Return the rows that have each combination of the columns' values, in order of appearance."""
        codes = group_codes(columns, len(self.rows))
        starts = np.flatnonzero(codes[1:] != codes[:-1]) + 1
        if len(starts) < len(pd.unique(codes[np.append(0, starts)])):
            return np.split(np.arange(len(codes)), starts)  # each group is one stretch, which spares a sort
        order = np.argsort(codes, kind="stable")
        return sorted(np.split(order, np.flatnonzero(np.diff(codes[order])) + 1), key=lambda rows: rows[0])
