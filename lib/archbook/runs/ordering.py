"""Which axis orders a table's curves, and what becomes of runs that no label tells apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from archbook.phrases import listed
from archbook.runs.cells import Cells, Numbers, Text, group_codes
from archbook.runs.columns import LABEL_FIELD, Columns
from archbook.runs.curves import Curves, SeparateRuns, curve_name
from archbook.runs.dataset import TableSchema
from archbook.runs.sheet import RUN, STEP
from archbook.runs.slices import measured_columns
from archbook.runs.wording import number

_FINISHED = 0.9
"""A seed is unfinished if it stops short of this share of the furthest seed's steps."""


@dataclass(frozen=True)
class Rows:
    """Our columns, and the row of the sheet that each row came from, where those differ."""

    cells: dict[str, Cells]
    origin: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Rows":
        if self.origin is not None:
            origin = self.origin[rows]
        else:
            origin = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Rows({name: cells.take(rows) for name, cells in self.cells.items()}, origin)

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())).blank)


def as_curves(rows: Rows, found: Columns, schema: TableSchema, notes: list[str]) -> Rows:
    """The rows curve by curve, in order, with one row at each point."""

    def logged(column: str) -> Cells:
        return found.sheet[column] if rows.origin is None else found.sheet[column].take(rows.origin)

    keys = {name: rows.cells[name] for name in schema.curve if name in rows.cells}
    axis = rows.cells.get(schema.progress or "")
    progress = np.zeros(len(rows)) if axis is None else axis.as_numbers().values
    if np.isnan(progress).any():
        progress = np.nan_to_num(progress, nan=0)
    # Where the study's own axis stands still along a log, its steps tell which row is the run's last.
    by_step = STEP in found.sheet and schema.progress != "step" and _stands_still(progress, keys)
    if by_step := by_step and not logged(STEP).as_numbers().blank.any():
        progress = logged(STEP).as_numbers().values
    values = rows.cells[str(schema.value)].as_numbers().values
    try:
        order = Curves(found.sheet, keys, values, progress, _spare(found, schema), rows.origin).tidy(notes)
    except SeparateRuns as collision:
        if "seed" in keys or "seed" not in schema.curve:
            raise
        rows.cells["seed"] = logged(RUN) if collision.named else _turns(keys, progress)
        notes.append(
            "No column gives the seed, so runs that share every other label were taken as seeds. "
            "If they differ in more than that, the intervals do not hold."
        )
        return as_curves(rows, found, schema, notes)
    if by_step:
        order = _last_rows(np.arange(len(rows)) if order is None else order, keys, progress, notes)
    return rows if order is None else rows.take(order)


def _stands_still(progress: np.ndarray, keys: dict[str, Cells]) -> bool:
    for count in (1000, len(progress)):  # the first rows nearly always settle it
        head = np.arange(min(count, len(progress)))
        codes = group_codes([cells.take(head) for cells in keys.values()], len(head))
        if pd.Series(progress[head]).groupby(codes).nunique().max() > 1:
            return False
    return True


def _turns(keys: dict[str, Cells], progress: np.ndarray) -> Text:
    """1 for the first row at each point of each curve, 2 for the second, and so on."""
    none = np.zeros(len(progress), bool)
    codes = group_codes([*keys.values(), Numbers(progress, none)], len(progress))
    return Numbers(pd.Series(codes).groupby(codes).cumcount().to_numpy() + 1.0, none).as_text()


def _last_rows(order: np.ndarray, keys: dict[str, Cells], steps: np.ndarray, notes: list[str]) -> np.ndarray:
    """The study will not see the steps, so seeds that stopped early are left out here."""
    codes = group_codes(list(keys.values()), len(steps))[order]
    last = order[np.append(codes[1:] != codes[:-1], True)]
    if len(last) == len(order):
        return order
    siblings = group_codes([cells.take(last) for name, cells in keys.items() if name != "seed"], len(last))
    short = steps[last] < _FINISHED * pd.Series(steps[last]).groupby(siblings).transform("max").to_numpy()
    if short.any():
        names = listed((f"{curve_name(keys, row)} (step {number(steps[row])})" for row in last[short]), 50)
        notes.append(f"Left out as unfinished (it stops well before another seed): {names}.")
    last = last[~short]
    ends = listed(map(number, np.unique(steps[last])), last="or")
    notes.append(f"Each run's result is its last row, at step {ends}; earlier rows are not shown.")
    return last


def _spare(found: Columns, schema: TableSchema) -> list[str]:
    """The files' columns that neither name a curve nor lie along it."""
    used = list(measured_columns(found, schema).values())
    for ours in filter(None, (*schema.curve, schema.value, schema.progress)):
        theirs = found.spec.columns.get(ours) or ours
        used += theirs if isinstance(theirs, list) else [theirs, *LABEL_FIELD.findall(theirs)]
    taken = set(map(found.sheet.find, used))
    return [name for name in found.sheet.names if name not in taken]
