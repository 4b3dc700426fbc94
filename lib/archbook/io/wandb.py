"""Read the CSV exports of Weights & Biases: a chart, and a table of runs."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import yaml

from archbook.common.errors import InputError
from archbook.common.phrases import column_key, listed, quoted
from archbook.io.log import Log, NotALog, Options
from archbook.io.naming import SPLIT
from archbook.io.numbers import as_floats, is_mostly_numeric, is_numeric
from archbook.io.points import metric_column_name
from archbook.io.records import Record, Records
from archbook.io.settings import flat_settings, load_yaml

_LINE_NAME = re.compile(r"(?:(?P<run>.+) - )?(?P<metric>.+?)(?P<bound>__MIN|__MAX)?", re.IGNORECASE)
_NUMBERED_COPY = re.compile(r"(.+)( \(\d+\))")  # as `distinct_names` calls a second column of one name
_GROUP_KEY = re.compile(r"(?:^|, )([\w./-]+): ")
_BOOKKEEPING = ("runtime", "sweep", "id", "createdtimestamp", "gpucount", "endtime")
_UNFINISHED = ("crashed", "failed", "killed", "running", "preempted")

Lines = dict[tuple[str, str], dict[str, pd.Series]]
"""Each run's columns by their metrics. A run is its name, and a suffix such as " (2)" if that repeats."""


def is_chart(log: Log) -> bool:
    """Whether a table has an x column and a `RUN - METRIC` column for each line of a chart."""
    names = log.columns
    if any(name.upper().endswith(("__MIN", "__MAX")) and name[:-5] in log.table for name in names):
        return True
    x, *lines = names
    if not lines or not all(" - " in name for name in lines):
        return False
    # With no bands to show it, `Train - loss` and `Val - loss` are more likely one run's.
    runs, metrics = zip(*(name.rsplit(" - ", 1) for name in lines), strict=True)
    compares_runs = len(set(metrics)) < len(metrics) and not any(map(SPLIT.fullmatch, runs + metrics))
    return x == "Step" or (is_numeric(log.table[x]) and ("/" in x or compares_runs))


def stack_chart(log: Log, options: Options) -> None:
    """Turn a chart's columns into one block of rows a run, with one column a metric."""
    x, line_names = _find_axis_and_lines(log.table)
    for name in log.table.columns.drop([x, *line_names]):
        log.add_note(f"Column {name!r} is no line of the chart, and is left out.", "dropped")
    runs = _read_lines(log, x, line_names)
    if not runs:
        raise NotALog(f"{log.path} is a chart with no x axis. Export it again, with its first column.")

    blocks = [pd.DataFrame(columns, copy=False).dropna(how="all") for columns in runs.values()]
    for (run, _), block in zip(runs, blocks, strict=True):
        if block.empty:
            log.add_note(f"Run {run!r} has no values.")
    metrics = pd.concat(blocks)
    steps = log.table.loc[metrics.index, [x]]
    labels = Records(log.path, _run_labels(runs)).to_frame(replace(options, text=options.text | {"runname"}))
    labels = labels.drop(columns=labels.columns[1:].intersection([x, *metrics.columns]))
    labels = labels.loc[labels.index.repeat(list(map(len, blocks)))]
    log.table = pd.concat([frame.reset_index(drop=True) for frame in (labels, steps, metrics)], axis=1)
    log.format = "wandb_chart_csv"
    log.run_column = "run"
    log.step_column = x
    log.time_column = None
    log.attributes = (*labels.columns[1:], *metrics.filter(regex="^_step").columns)


def _find_axis_and_lines(chart: pd.DataFrame) -> tuple[str, list[str]]:
    """Return the x column and the lines' columns. A chart of a single run does not name it in those."""
    lines = [name for name in chart.columns if " - " in name and is_mostly_numeric(chart[name])]
    others = [name for name in chart.columns if name not in lines]
    if lines and others:
        return others[0], lines
    return chart.columns[0], chart.columns[1:].tolist()


def _read_lines(log: Log, x: str, line_names: list[str]) -> Lines:
    """Return the lines, and those of their bands that differ from them."""
    runs: Lines = {}
    banded_metrics: dict[str, None] = {}
    for name in line_names:
        column = log.numbers(name)
        suffix = ""
        if (copy := _NUMBERED_COPY.fullmatch(name)) and copy[1] in log.table:
            name, suffix = copy.groups()
        match = _LINE_NAME.fullmatch(name)
        assert match
        run, metric, bound = match.groups(default="")
        centre = name.removesuffix(bound) + suffix
        if bound and centre in log.table:
            if np.array_equal(as_floats(column), as_floats(log.numbers(centre)), equal_nan=True):
                continue
            if metric != "_step":
                banded_metrics[metric] = None
        columns = runs.setdefault((run or log.path.stem, suffix), {})
        columns[metric_column_name(metric + bound.upper(), [x])] = column
    if banded_metrics:
        log.add_note(
            f"{listed(banded_metrics)} differs from its __MIN or __MAX, so each value stands for several "
            "runs or steps. Export the chart without grouping to compare seeds."
        )
    return runs


def _run_labels(runs: Lines) -> Iterator[Record]:
    """Yield a row for each run, with its name in `run`.

    A grouped line is called `Group: NAME`, or `KEY: VALUE, KEY: VALUE`, and each key becomes a column.
    Where lines share a name, each is a numbered run, and `run_name` holds the name.
    """
    has_namesakes = any(suffix for _, suffix in runs)
    for name, suffix in runs:
        before_keys, *pairs = _GROUP_KEY.split(name)
        keys = {} if before_keys else dict(zip(pairs[::2], pairs[1::2], strict=True))
        if list(keys) == ["Group"]:
            name = keys["Group"]
        if has_namesakes:
            yield {"run": name + (suffix or " (1)"), "run_name": name} | keys
        else:
            yield {"run": name} | keys


def is_runs_table(log: Log) -> bool:
    if log.find("name") and log.find("summary") and log.find("config"):
        return True
    first = log.columns[0]
    return column_key(first) == "name" and bool(log.find("state") or log.table[first].is_unique)


def describe_runs_table(log: Log, options: Options) -> None:
    """Unpack a table of runs, and note those that did not finish or that share a name."""
    log.format = "wandb_runs_csv"
    log.run_column = log.find("name")
    for name in (log.find("config"), log.find("summary")):
        if name and log.table[name].astype(str).str.startswith("{").all():
            _unpack_dictionaries(log, name, options)
    runs = log.table[log.run_column]
    if state := log.find("state"):
        for run, how in zip(runs, log.table[state], strict=True):
            if str(how).lower() in _UNFINISHED:
                log.add_note(f"Run {run!r} is {how}.")
    repeated = runs[runs.duplicated()].dropna().unique()
    if len(repeated):
        log.add_note(f"More than one run is called {quoted(repeated, 5)}.")
    log.attributes += tuple(name for name in log.columns if column_key(name) in _BOOKKEEPING)


def _unpack_dictionaries(log: Log, name: str, options: Options) -> None:
    """Replace a column of Python dictionaries, as the export in W&B's API guide has, by a column a key."""
    records = Records(log.path)
    for row, cell in enumerate(log.table[name], 1):
        try:
            dictionary = dict(load_yaml(cell))  # YAML reads it without running it
            records.add(flat_settings(dictionary, log.path))
        except (yaml.YAMLError, TypeError, ValueError, RecursionError):
            raise InputError(f"{log.path}, row {row}: {name} is not a dictionary. Export it again.") from None
    unpacked = records.to_frame(options).rename(columns={key: f"{name}.{key}" for key in log.columns})
    log.table = pd.concat([log.table.drop(columns=name), unpacked], axis=1)
