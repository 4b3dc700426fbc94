"""Turns runs back into one tidy DataFrame, as `runs.frame` and the charts use."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.data.cells import Text
from archbook.data.model import ROW, Origin, Run, Runs
from archbook.data.schema import TableSchema
from archbook.data.slices import score_sources, slice_column

_ALWAYS_TEXT = "variant", "slice", "benchmark"
_NO_ROW = -1


def frame_of_runs(runs: Runs, table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each point of each run, with the logs' other columns beside the study's.

    If the runs have no curves, the rows are those of the table.
    """
    assert runs.origin
    if has_curves(runs):
        frame = points_frame(runs.runs, runs.origin.schema)
        rows = np.concatenate([row_numbers_of(run) for run in runs.runs])
    else:
        frame = with_plain_labels(table)
        rows = runs.origin.in_table.astype(int)
    others = _other_columns(runs.origin, rows).drop(columns=frame.columns, errors="ignore")
    return pd.concat([frame, with_plain_labels(others.set_axis(frame.index))], axis=1)


def has_curves(runs: Runs) -> bool:
    """Return whether the runs hold the table's rows as points. Scores on problems stay in the table."""
    return any(ROW in run.points for run in runs.runs)


def row_numbers_of(run: Run) -> np.ndarray:
    """Return the row number of each of a run's points. A run with none is shown by one blank row."""
    return run.points[ROW].astype(int) if len(run.y) else np.array([_NO_ROW])


def points_frame(runs: Sequence[Run], schema: TableSchema) -> pd.DataFrame:
    """Return a row for each point of each run: the study's columns, then `run` and `failure`."""
    slice_name = slice_column(schema) or "slice"
    value = schema.measured or "score"
    labels = pd.DataFrame(
        {"variant": run.variant, slice_name: run.slice, **run.labels, "seed": run.seed} for run in runs
    ).dropna(axis=1, how="all")
    labels = with_plain_labels(labels).assign(
        run=_run_names(runs), failure=pd.Series([run.failure for run in runs])
    )
    lengths = [max(len(run.y), 1) for run in runs]
    frame = labels.loc[labels.index.repeat(lengths)].reset_index(drop=True)

    numbers = dict.fromkeys(name for run in runs for name in run.points if name not in (ROW, value))
    for name in (*numbers, value):
        parts = []
        for run, length in zip(runs, lengths, strict=True):
            values = run.y if name == value else run.points.get(name, np.empty(0))
            parts.append(values if len(values) else np.full(length, np.nan))
        frame[name] = np.concatenate(parts)
    return frame[[*frame.columns.drop(["run", "failure"]), "run", "failure"]]


def with_plain_labels(table: pd.DataFrame, *, numbers: bool = True) -> pd.DataFrame:
    """Return the table with its categorical labels as plain text.

    With `numbers`, labels that are all numbers become numeric, so that `seed == 3` finds its run.
    """
    columns = {}
    for name, column in table.items():
        if not pd.api.types.is_numeric_dtype(column):
            column = column.astype(object).infer_objects()
            column = column.mask(column == "")  # where an arm has no value on an axis
            if numbers and name not in _ALWAYS_TEXT and _are_distinct_numbers(column):
                column = pd.to_numeric(column)
        columns[name] = column
    return pd.DataFrame(columns, index=table.index)


def require_columns(frame: pd.DataFrame, columns: Iterable[str]) -> None:
    """Raise `InputError` unless a user's frame has these columns. Altair would only draw an empty chart."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"This takes a DataFrame, such as runs.frame, and not a {type(frame).__name__}.")
    for name in columns:
        if name not in frame:
            raise InputError(f"The frame has no column '{name}'. {nearest(name, map(str, frame.columns))}")


def _other_columns(origin: Origin, rows: np.ndarray) -> pd.DataFrame:
    """Return the logs' columns that the study does not use, at these row numbers."""
    columns, sheet = origin.columns, origin.columns.sheet
    sources = [*score_sources(columns), *map(columns.title, origin.schema.by_name)]
    used = {sheet.find(name) or name for name in sources}

    positions = rows if origin.in_sheet is None else origin.in_sheet[rows]
    blank = rows == _NO_ROW
    others: dict[str, np.ndarray | pd.Categorical[str]] = {}
    for name in dict.fromkeys([*sheet.names, *columns.spec.derive]):
        if name in used:
            continue
        cells = columns.unmapped(name).take(positions)
        if isinstance(cells, Text):
            others[name] = Text(np.where(blank, -1, cells.codes), cells.names).as_categorical()
        else:
            others[name] = np.where(blank, np.nan, cells.values)
    return pd.DataFrame(others, index=range(len(rows)))


def _run_names(runs: Sequence[Run]) -> list[str]:
    """Return a name for each run that is unique within its slice: that of its log, where that will do."""
    runs_by_source = Counter((run.source, run.slice) for run in runs)
    seen: Counter[tuple[str, str | None]] = Counter()
    names = []
    for run in runs:
        name = run.source if run.source and runs_by_source[run.source, run.slice] == 1 else run.name
        seen[name, run.slice] += 1
        if seen[name, run.slice] > 1:
            name += f" #{seen[name, run.slice]}"
        names.append(name)
    return names


def _are_distinct_numbers(labels: pd.Series) -> bool:
    """Return whether every label is a number, and no two are the same number, as 1.1 and 1.10 are."""
    distinct = pd.Series(labels.dropna().unique())
    return pd.to_numeric(distinct, errors="coerce").nunique() == len(distinct)
