"""Turn logs that hold one value a record into a table with one column a metric."""

from collections.abc import Collection, Container, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from archbook.common.notes import Notes
from archbook.io import limits
from archbook.io.column_types import categorical
from archbook.io.log import Log
from archbook.io.numbers import nullable_floats

CLOSING_NOTE = "An evaluation after training ended may be of any checkpoint, and is no point of a curve."
VOID = "\0void"
"""The column of a `points_frame` that marks the points that belong to no curve. No metric has this name."""
_TRAINER_RUNTIME = ("train/train_runtime", "train_runtime")
_TRAINER_LOSS = ("train/loss", "loss")
_ULTRALYTICS_LEARNING_RATE = "lr/pg0"


def points_frame(metrics: Collection[str], numbers: ArrayLike) -> pd.DataFrame:
    """Make a frame of a tracker's points, whose `numbers` are each one's step, time in seconds and value."""
    steps, seconds, values = np.asarray(numbers, float).reshape(-1, 3).T
    return pd.DataFrame(
        {
            "metric": categorical(metrics),
            "step": nullable_floats(steps),
            "wall_time": nullable_floats(seconds),
            "value": values,
            VOID: False,
        }
    )


def concat_points(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Put several of `points_frame` end to end."""
    names = pd.CategoricalDtype(
        list(dict.fromkeys(name for frame in frames for name in frame["metric"].cat.categories))
    )
    return pd.concat([frame.astype({"metric": names}) for frame in frames], ignore_index=True)


def log_from_points(format: str, files: Iterable[Path], points: pd.DataFrame, notes: Notes) -> Log:
    """Make a log from a `points_frame` that is in the order of their logging."""
    closing = _closing_scores(points["metric"])
    if closing.any():
        points = points.assign(**{VOID: points[VOID] | closing})
        notes = [*notes, CLOSING_NOTE]
    return log_from_marked_points(format, files, points, notes)


def log_from_marked_points(format: str, files: Iterable[Path], points: pd.DataFrame, notes: Notes) -> Log:
    """Make a log from a `points_frame` in any order. Only the points marked in `VOID` are set apart."""
    log = Log(format, tuple(files), points, step_column="step", time_column="wall_time", notes=tuple(notes))
    widen(log, ["step", VOID])
    void = log.table.pop(VOID).to_numpy()
    log.void = void if void.any() else None
    return log


def widen(log: Log, keys: Sequence[str]) -> None:
    """Make a log's table of `metric` and `value` its `points`, and give it a table with a column a metric.

    Neighbouring points that agree on the `keys` share a row. A metric that comes again starts another,
    so nothing is merged and each keeps its order.
    """
    log.points = log.table
    shared = log.table.drop(columns=["metric", "value"])
    names, values = log.table["metric"].cat.categories, log.table["value"].to_numpy()
    codes = log.table["metric"].cat.codes.to_numpy()
    by_metric = np.argsort(codes, kind="stable")
    row_of_point, row_count = _assign_rows(_block_starts(shared, keys), codes, by_metric)
    counts = np.bincount(codes, minlength=len(names))
    rare_names = limits.rare_columns(dict(zip(names, counts.tolist(), strict=True)), row_count)
    limits.check_shape(log.path, 0, len(names))
    limits.check_shape(log.path, row_count, len(names) - len(rare_names))

    first_point = np.empty(row_count, int)
    first_point[row_of_point[::-1]] = np.arange(len(values))[::-1]  # the last assignment wins
    columns = {name: shared[name].array.take(first_point) for name in shared.columns}
    rare = {}
    for metric, points in zip(names, np.split(by_metric, np.cumsum(counts)), strict=False):
        name, rows = metric_column_name(metric, shared.columns), row_of_point[points]
        if metric in rare_names:
            rare[name] = pd.Series(nullable_floats(values[points]), rows)
        else:
            cells, blank = np.zeros(row_count), np.ones(row_count, bool)
            cells[rows], blank[rows] = values[points], False
            columns[name] = nullable_floats(cells, blank)
    log.table = pd.DataFrame(columns, copy=False)
    log.set_rare(rare)


def metric_column_name(metric: str, taken: Container[str]) -> str:
    """Name a metric's column so that it differs from those `taken`. A metric may be called `step`."""
    return f"{metric} (metric)" if metric in taken else metric


def _block_starts(shared: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    """Return a mask of the points that start a block, which is a stretch of points that agree on the keys."""
    starts = np.zeros(len(shared), bool)
    starts[:1] = True
    for key in keys:
        column = shared[key]
        if isinstance(column.dtype, pd.CategoricalDtype):
            cells = column.cat.codes.to_numpy()
        else:
            cells = column.to_numpy(np.float64, na_value=-np.inf)  # so that blanks are equal
        starts[1:] |= cells[1:] != cells[:-1]
    return starts


def _assign_rows(starts: np.ndarray, codes: np.ndarray, by_metric: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each point's row, and the number of rows. A metric's nth value in a block is in its nth row."""
    block = np.cumsum(starts) - 1
    # Sorted by metric, the points of one metric in one block are neighbours, so each can count back.
    is_first = np.ones(len(codes), bool)
    is_first[1:] = (np.diff(block[by_metric]) != 0) | (np.diff(codes[by_metric]) != 0)
    positions = np.arange(len(codes))
    row_in_block = np.empty_like(positions)
    row_in_block[by_metric] = positions - np.maximum.accumulate(np.where(is_first, positions, 0))
    heights = np.maximum.reduceat(row_in_block, np.flatnonzero(starts)) + 1
    top_rows = np.cumsum(heights) - heights
    return top_rows[block] + row_in_block, int(heights.sum())


def _closing_scores(metrics: pd.Series) -> np.ndarray:
    """Return a mask of the scores that the Trainer or Ultralytics logged for its best weights after training.

    They have the name of a curve, and would pass for its last point.
    """
    closing = np.zeros(len(metrics), bool)
    if metrics.cat.categories.isin(_TRAINER_RUNTIME).any():
        end = np.flatnonzero(metrics.isin(_TRAINER_RUNTIME))[-1]
        before, after = metrics.iloc[:end], metrics.iloc[end:]
        if not after.isin(_TRAINER_LOSS).any():  # or else training went on
            closing[end:] = after.str.startswith("eval") & after.isin(before.unique())
    elif _ULTRALYTICS_LEARNING_RATE in metrics.cat.categories:
        # Each epoch logs it once, before its scores.
        end = np.flatnonzero(metrics == _ULTRALYTICS_LEARNING_RATE)[-1]
        after = metrics.iloc[end:]
        closing[end:] = after.str.startswith("metrics/") & after.duplicated()
    return closing
