"""Telling a file's format from its content, and handing it to its reader."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from archbook.errors import InputError
from archbook.logs import events, mlflow, text, tools, wandb
from archbook.logs.columns import Grid
from archbook.logs.delimited import find_delimiter, read_delimited
from archbook.logs.json_logs import is_json, read_json
from archbook.logs.log import Log, NotALog, Options
from archbook.logs.source import Source, decoded
from archbook.logs.stored import read_parquet, read_workbook
from archbook.logs.tables import log_from_grid, widen_if_long
from archbook.phrases import column_key

FORMATS = {
    "csv": "CSV or another delimited table",
    "parquet": "Parquet",
    "xlsx": "Excel workbook",
    "json": "JSON",
    "jsonl": "JSON Lines",
    "wandb_chart_csv": "Weights & Biases chart export",
    "wandb_runs_csv": "table of runs, as Weights & Biases exports",
    "tensorboard_events": "TensorBoard event file",
    "tensorboard_csv": "TensorBoard CSV download",
    "tensorboard_json": "TensorBoard JSON download",
    "hf_trainer_state": "Hugging Face Trainer state",
    "lightning_csv": "CSV of steps and epochs, as Lightning writes",
    "mlflow_metric": "MLflow run",
    "lm_eval_results": "lm-evaluation-harness results",
    "webplotdigitizer_csv": "WebPlotDigitizer CSV export",
    "webplotdigitizer_json": "WebPlotDigitizer project",
    "text_log": "text log",
}

_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"})
_PREAMBLE_LINES = 100_000
_NOT_LOGS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    b"SQLite format 3": "an SQLite database. Export its metrics as CSV",
    b":W&B": "W&B's own record of a run. Export a chart or the runs table as CSV",
    b"%PDF": "a PDF. Digitise its figure with WebPlotDigitizer",
}


def is_named_as_table(path: Path) -> bool:
    """Only ever a tie-break, where the content could be a table or prose."""
    return not _TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:]))


def read_source(source: Source, options: Options) -> list[Log]:
    """A log is left unnamed unless it names its run itself."""
    path, head = source.path, source.head
    if events.is_events(head):
        return [events.read_events([path], options)]
    if head.startswith(b"PAR1"):
        return [_table(read_parquet(path, options), "parquet", path, options)]
    if head.startswith(b"PK\x03\x04"):
        sheets = read_workbook(path)
        logs = {title: _table(grid, "xlsx", path, options) for title, grid in sheets.items()}
        return [replace(log, run=title if len(logs) > 1 else "") for title, log in logs.items()]
    _refuse_what_is_not_text(source)
    if options.pattern:
        try:
            return [
                widen_if_long(text.read_text(source, text.pattern_parser(options.pattern), options), options)
            ]
        except NotALog:
            if not is_named_as_table(path):
                raise
    return [_read_text_format(source, options)]


def _read_text_format(source: Source, options: Options) -> Log:
    if is_json(source):
        return widen_if_long(read_json(source, options), options)
    if mlflow.is_metric_file(source):
        return mlflow.read_metric_file(source.path, options)
    script = text.find_script(source.sample.splitlines())
    named_as_table = is_named_as_table(source.path)
    if script is None and not source.fits_sample and not named_as_table:
        script = text.find_script(islice(source.lines(), _PREAMBLE_LINES))
    if script:
        return text.read_text(source, script, options)
    if delimiter := find_delimiter(source, named_as_table):
        return _table(read_delimited(source, delimiter), "csv", source.path, options)
    raise NotALog(
        f"{source.path} is neither a table nor a log that archbook knows. For a text log, give a pattern: "
        r"--pattern 'step (?P<step>\d+).*loss (?P<loss>\S+)'."
    )


def _table(grid: Grid, format: str, path: Path, options: Options) -> Log:
    if not grid.columns:
        raise NotALog(f"{path} has no columns.")
    log = log_from_grid(grid, format, path, options)
    if tools.is_digitised(log):
        return tools.stack_digitised(log)
    if wandb.is_chart(log):
        return wandb.stack_chart(log, options)
    if tools.is_download(log):
        return tools.name_download(log)
    log = widen_if_long(log, options)
    if format != "csv" or log.points is not None:
        return log
    if wandb.is_runs_table(log):
        return wandb.describe_runs_table(log, options)
    counters = {"step", "epoch"} <= set(map(column_key, log.table.columns.tolist()))
    if counters and all(isinstance(kind, pd.Float64Dtype) for kind in log.table.dtypes):
        return replace(log, format="lightning_csv")
    return log


def _refuse_what_is_not_text(source: Source) -> None:
    path = source.path
    if source.head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the log itself. Run `git lfs pull` to fetch it.")
    for start, what in _NOT_LOGS.items():
        if source.head.startswith(start):
            raise NotALog(f"{path} is {what}.")
    if "tfevents" in path.name and b"\0" in source.head:
        raise InputError(f"{path} is damaged: it does not start as an event file does. Copy it again.")
    if len(re.findall(r"\0+|[\1-\7\16-\32]", str(decoded(source.head[:1000]).unicode_markup))) > 5:
        raise NotALog(f"{path} is a binary file of no format that archbook knows.")
    if not source.sample.strip():
        raise NotALog(f"{path} is empty.")
    if source.sample.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
        raise NotALog(f"{path} is a web page. Download the file itself.")
