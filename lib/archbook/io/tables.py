"""Make a `Log` from a table's cells: find its runs, steps and time stamps, and widen a long table."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.common.phrases import column_key
from archbook.common.privacy import looks_secret
from archbook.io.column_types import METRIC_NAMES, RUN_NAMES, Grid, infer_types
from archbook.io.log import Log, Options
from archbook.io.numbers import as_floats, is_mostly_numeric, is_numeric, nullable_floats, stray_text
from archbook.io.points import metric_column_name, widen
from archbook.io.spreads import split_spreads

STEP_NAMES = (
    *("globalstep", "trainer/globalstep", "train/globalstep", "step", "steps", "trainstep", "trainingstep"),
    *("train/step", "currentsteps", "iteration", "iter", "iternum", "iterations", "trainingiteration"),
    *("update", "numupdates", "timestep", "timesteps", "totaltimesteps", "time/totaltimesteps", "xs"),
    "epoch",
)
"""The `column_key` of each column that may count steps, best first."""
ROW_NUMBERS = ("column 1", "Unnamed: 0", "__index_level_0__")
"""The names that pandas' index has once it is saved."""
_TIME_NAMES = ("walltime", "timestamp", "createdat", "datetime", "time", "date")


def log_from_grid(grid: Grid, format: str, path: Path, options: Options) -> Log:
    log = infer_types(grid, format, path, options)
    if split_grid := split_spreads(grid, log):
        log = infer_types(split_grid, format, path, options)
    log.unread = grid.unread
    log.run_column = log.find(*RUN_NAMES)
    log.time_column = _convert_time_stamps(log)
    log.step_column = _find_step_column(log)
    log.attributes = tuple(
        name for name in log.columns[:1] if name in ROW_NUMBERS and is_numeric(log.table[name])
    )
    return log


def widen_if_long(log: Log, options: Options) -> Log:
    """Give a table of metric and value one column a metric, unless the metric was asked for as text."""
    metric, value = log.find(*METRIC_NAMES), log.find("value")
    if metric is None and log.find("name") != log.run_column:
        metric = log.find("name")
    if metric is None or value is None or column_key(metric) in options.text or log.rare:
        return log
    if is_numeric(log.table[metric]) or not is_mostly_numeric(log.table[value]):
        return log
    names_of_texts = log.table[metric][stray_text(log.table[value]).index].dropna()
    if any(looks_secret(name) for name in names_of_texts):  # these are settings, which no error may quote
        return log

    values = log.numbers(value)
    table = log.table[values.notna()].reset_index(drop=True)
    # A table with `Value` may have a `value` too, and the points need that name.
    shared = table.drop(columns=[metric, value]).rename(
        columns={"metric": "metric (2)", "value": "value (2)"}
    )
    metrics = table[metric]
    if metrics.hasnans:
        metrics = metrics.cat.add_categories("(no name)").fillna("(no name)")
    log.table = shared.assign(metric=metrics, value=as_floats(values)[values.notna()])
    widen(log, [name for name in shared.columns if name not in (log.time_column, *log.attributes)])
    log.attributes = tuple(name for name in shared.columns if name not in (log.step_column, log.time_column))
    if value in log.percent_columns:
        log.percent_columns += tuple(
            metric_column_name(name, shared.columns) for name in metrics.cat.categories
        )
    return log


def _find_step_column(log: Log) -> str | None:
    """Return the best counter of steps, if there is one."""
    table = log.table
    counters = [name for name in log.columns if _step_key(name) in STEP_NAMES]
    counters.sort(key=lambda name: ("." in name, STEP_NAMES.index(_step_key(name))))

    def drawbacks(name: str) -> tuple[bool, bool, bool]:
        counts_epochs = _step_key(name) == "epoch"
        has_blanks = bool(table[name].isna().any())
        counts_calls = name.startswith("_")  # W&B's `_step` counts the calls to its logger
        return counts_epochs, has_blanks, counts_calls

    usable = [name for name in counters if is_mostly_numeric(table[name]) and table[name].notna().any()]
    if usable:
        return min(usable, key=drawbacks)
    return next((name for name in counters if is_numeric(table[name])), None)


@cache
def _step_key(name: str) -> str:
    """Return the `column_key` without NumPy's hash or the keys of JSON that the name is nested in."""
    return column_key(name.lstrip("#").rpartition(".")[2])


def _convert_time_stamps(log: Log) -> str | None:
    """Find the column of time stamps, turn it into seconds in place, and return its name."""
    for key in _TIME_NAMES:
        name = log.find(key)
        if name is None or log.table[name].isna().all():
            continue
        column = log.table[name]
        seconds = _as_seconds(column)
        if seconds is not None:
            log.table[name] = nullable_floats(seconds, column.isna().to_numpy(copy=True))
            return name
    return None


def _as_seconds(column: pd.Series) -> np.ndarray | None:
    """Return Unix or ISO 8601 times in seconds, or None for other text and for durations."""
    if not is_numeric(column):
        texts = column.cat.categories
        if not re.match(r"\d{4}-\d\d-\d\d[T ]\d", texts[0]):
            return None
        times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        if times.hasnans:
            return None
        return (times - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()[column.cat.codes]
    seconds = as_floats(column)
    earliest = as_floats(column.dropna()).min()
    if not 1e9 <= earliest < np.inf and column_key(str(column.name)) != "walltime":
        return None
    while 1e11 < earliest < np.inf:  # milliseconds, or finer
        seconds, earliest = seconds / 1000, earliest / 1000
    return seconds
