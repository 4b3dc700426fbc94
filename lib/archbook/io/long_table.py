"""Turn logs into one long table of run, metric, step and value, for `read_logs`, `read` and `inspect`."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.common.notes import Note
from archbook.common.phrases import column_key, counted, listed
from archbook.io import harness
from archbook.io.column_types import categorical, decimal_mark_question
from archbook.io.concealing import Concealer, masked_errors
from archbook.io.log import Log, placed
from archbook.io.numbers import as_floats, is_mostly_numeric, parse_numbers, stray_text
from archbook.io.reading import Paths, read

LABEL_NAMES = (
    *("variant", "model", "arch", "architecture", "agent", "method", "size"),
    *("seed", "randomseed", "repeat", "rep", "repetition", "replicate", "trial", "fold"),
)
"""Columns that tell a table's runs apart, and so are no metrics."""


class LongLog(NamedTuple):
    """A log, and its points."""

    log: Log
    points: pd.DataFrame
    """Run and metric are categorical; step and value are floats, and a blank step is NaN."""


def read_logs(path: Paths, *, pattern: str | None = None, decimal: str | None = None) -> pd.DataFrame:
    """Every point of a log, a glob or a tree of runs, as the columns run, metric, step and value.

    Points are in file order, with nothing dropped or merged. A logged NaN is a point; a blank cell is not.
    The sentences in `frame.attrs["notes"]` name each file's oddities, and a line or cell that is left out
    gives a warning.

    Args:
        path: A file, a glob or a folder, or several.
        pattern: For text logs, a regular expression with a named group for the step and for each metric.
        decimal: "." or ",", for a file in which `1,234` could be either.

    Example:
        >>> ab.read_logs("data/sparse-attention/lab-cpu/search.csv").columns.tolist()
        ['run', 'metric', 'step', 'value']
    """
    logs = require_points(read_long(path, pattern=pattern, decimal=decimal))
    frame = pd.concat([log.points.astype({"run": str, "metric": str}) for log in logs], ignore_index=True)
    if (frame["step"] % 1 == 0).all() and (frame["step"].abs() < 2**63).all():
        frame["step"] = frame["step"].astype(np.int64)
    notes = notes_with_files(logs)
    frame.attrs["notes"] = [note.text for note in notes]
    for note in notes:
        if note.kind == "dropped":
            warnings.warn(note.text, stacklevel=2)
    return frame


def read_long(path: Paths, *, pattern: str | None = None, decimal: str | None = None) -> list[LongLog]:
    """Read logs, conceal what is private in them, and list the points of each."""
    with masked_errors():
        raw_logs = read(path, pattern=pattern, text=LABEL_NAMES, decimal=decimal)
    logs = [_to_long(log) for log in Concealer(LABEL_NAMES).logs(raw_logs)]
    if len(logs) > 1:
        _prefix_clashing_runs(logs)
    return logs


def notes_with_files(logs: Sequence[LongLog]) -> list[Note]:
    """Return the notes of all the logs, each with its file."""
    return [note for log, _ in logs for note in placed(log.notes, log.path)]


def require_points(logs: list[LongLog]) -> list[LongLog]:
    if all(points.empty for _, points in logs):
        files = listed(dict.fromkeys(str(log.path) for log, _ in logs), 3)
        reasons = [note.text for note in notes_with_files(logs)[:10]]
        raise InputError("\n".join([f"There are no points in {files}: no metric has a value.", *reasons]))
    return logs


def _prefix_clashing_runs(logs: list[LongLog]) -> None:
    """Put a log's name before its runs' names, in place, if another log has one of its curves.

    Two files may each have a run called 0, whereas two exports of one run hold different metrics.
    """
    curves_by_log = [
        set(points[["run", "metric"]].drop_duplicates().itertuples(index=False)) for _, points in logs
    ]
    logs_with = Counter(curve for curves in curves_by_log for curve in curves)
    for (log, points), curves in zip(logs, curves_by_log, strict=True):
        if any(logs_with[curve] > 1 for curve in curves):
            runs = points["run"].cat
            points["run"] = runs.rename_categories([f"{log.run}/{name}" for name in runs.categories])


def _to_long(log: Log) -> LongLog:
    """List a log's points, and note the cells and columns that give no point."""
    if log.unclear:
        name, cell = next(iter(log.unclear.items()))
        raise decimal_mark_question(log.path, name, cell)
    if not log.step_column and log.points is None:
        log.step_column = _find_frames(log)
    table = log.table if log.points is None else log.points
    labels = run_labels(log, table)
    points = _melt(log, labels) if log.points is None else table[["metric", "value"]]

    steps = np.full(len(table), np.nan)
    if log.step_column:
        steps = as_floats(_parse_noting_text(table[log.step_column], log))
    runs = _join_cells(table[labels], default=log.run)
    rows = points.index.to_numpy()
    points = points.reset_index(drop=True).assign(run=pd.Series(runs.take(rows)), step=steps[rows])
    return LongLog(log, points[["run", "metric", "step", "value"]])


def _find_frames(log: Log) -> str | None:
    """Return a column of frames, as in RL, to stand for the steps. One that does not rise is a setting."""
    name = log.find("frame", "frames")
    if not name or not is_mostly_numeric(log.table[name]):
        return None
    runs = _join_cells(log.table[run_labels(replace(log, step_column=name), log.table)], default=log.run)
    changes = parse_numbers(log.table[name]).groupby(runs.codes).diff().dropna()
    return name if len(changes) and (changes > 0).all() else None


def run_labels(log: Log, table: pd.DataFrame) -> list[str]:
    """Return the columns that name a row's run: the run column, or those such as variant and seed.

    If points still share a run and a step, any other column of text that tells them apart is added.
    """
    if log.format in (harness.RESULTS, harness.SAMPLES, "ray_tune") or log.id:
        return []
    if log.run_column and log.step_column is None:
        return [log.run_column]
    text_columns = table.select_dtypes("category").columns
    text = [name for name in text_columns if name not in (log.step_column, log.time_column, "metric")]
    labels = [name for name in text if column_key(name) in LABEL_NAMES]
    if log.run_column:
        labels = [log.run_column]
    point_keys = [log.step_column] if log.step_column else []
    if log.points is not None:
        point_keys.append("metric")

    @cache
    def count_points(*names: str) -> int:
        keys = [*names, *point_keys]
        return len(table.drop_duplicates(keys)) if keys else 1

    for name in text:
        if name in labels or not _may_name_runs(table[name], log):
            continue
        if count_points(*labels) == len(table):
            break
        if count_points(*labels, name) > count_points(*labels):
            labels.append(name)
    return [name for name in table.columns if name in labels]


def _may_name_runs(column: pd.Series, log: Log) -> bool:
    """Along a curve, a column that is different on most rows, such as a message, names no run."""
    distinct = column.nunique()
    if distinct < 2 or _holds_values(column):
        return False
    return not log.step_column or distinct <= len(column) / 2


def _holds_values(column: pd.Series) -> bool:
    return column_key(str(column.name)) not in LABEL_NAMES and is_mostly_numeric(column)


def _melt(log: Log, labels: list[str]) -> pd.DataFrame:
    """Return the metric and the value of each filled cell, row by row, with its row as the index."""
    table = log.table
    not_metrics = {log.step_column, log.time_column, log.run_column, *log.attributes, *labels}
    candidates = {name: table[name] for name in log.columns if name not in not_metrics} | dict(log.rare)
    columns = {}
    for name, cells in candidates.items():
        if _holds_values(cells):
            numbers = _parse_noting_text(cells, log)
            columns[name] = numbers.dropna() if numbers.hasnans else numbers  # which saves a copy
    if text_columns := [name for name in candidates if name not in columns]:
        log.add_note(f"Columns of text are no metrics: {listed(text_columns)}.")
    log.notes += tuple(f"{name} has no values." for name, column in columns.items() if column.empty)

    rows = np.concatenate([np.empty(0, int), *(column.index for column in columns.values())])
    values = np.concatenate([np.empty(0), *map(as_floats, columns.values())])
    metrics = categorical(list(columns)).repeat(list(map(len, columns.values())))
    points = pd.DataFrame({"metric": metrics, "value": values}, rows, copy=False).sort_index(kind="stable")
    if log.format in (harness.RESULTS, harness.SAMPLES):
        name_parts = points.join(table.filter(["task", "filter"])).filter(["task", "metric", "filter"])
        points["metric"] = _join_cells(name_parts, default="")
    return points


def _parse_noting_text(column: pd.Series, log: Log) -> pd.Series:
    """Parse a column as numbers, and note any text that this leaves out."""
    stray = stray_text(column)
    if len(stray):
        log.add_note(
            f"{column.name} has {counted(len(stray), 'cell')} of text among its numbers, left out: "
            f"the first is {stray.iloc[0]!r}, in data row {stray.index[0] + 1}.",
            "dropped",
        )
    return parse_numbers(column)


def _join_cells(frame: pd.DataFrame, default: str) -> "pd.Categorical[str]":
    """Join the filled cells of each row with slashes. Each distinct row is joined once."""
    codes = np.zeros(len(frame), int)  # equal for two rows that agree in the columns so far
    for _, column in frame.items():
        column_codes, distinct = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + column_codes)[0]
    first_rows = np.unique(codes, return_index=True)[1]
    names = []
    for row in frame.iloc[first_rows].to_numpy():
        names.append("/".join(cell for cell in row if isinstance(cell, str)) or default)
    return categorical(names, codes)
