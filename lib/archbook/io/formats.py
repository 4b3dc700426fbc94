"""Tell a file's format from its content, and hand the file to that format's reader."""

import re
from itertools import islice
from pathlib import Path

from archbook.common.errors import InputError
from archbook.io import (
    baselines3,
    databases,
    digitizer,
    markdown,
    mlflow,
    ray_tune,
    tensorboard_downloads,
    wandb,
)
from archbook.io.column_types import Grid, decimal_mark_question
from archbook.io.console import pattern_parser, read_console
from archbook.io.delimited import find_delimiter, read_delimited
from archbook.io.excel import read_workbook
from archbook.io.json_logs import is_json, read_json
from archbook.io.lists import expand_list_cells
from archbook.io.log import Log, NotALog, Options
from archbook.io.parquet import read_parquet
from archbook.io.scripts import find_script_reader
from archbook.io.source import SAMPLE_CHARACTERS, Source
from archbook.io.tables import log_from_grid, widen_if_long

FORMATS = {
    "csv": "CSV or another delimited table",
    "parquet": "Parquet",
    "xlsx": "Excel workbook",
    "markdown": "Markdown table",
    "json": "JSON",
    "jsonl": "JSON Lines",
    "wandb_run": "Weights & Biases run",
    "wandb_chart_csv": "Weights & Biases chart export",
    "wandb_runs_csv": "table of runs, as Weights & Biases exports",
    "tensorboard_events": "TensorBoard event file",
    "tensorboard_csv": "TensorBoard CSV download",
    "tensorboard_json": "TensorBoard JSON download",
    "hf_trainer_state": "Hugging Face Trainer state",
    "hf_trainer_console": "Hugging Face Trainer's console",
    "lightning_csv": "CSV of steps and epochs, as Lightning writes",
    "mlflow_metric": "MLflow run",
    "mlflow_db": "MLflow database",
    "trackio_db": "trackio database",
    "ray_tune": "Ray Tune trial",
    "sb3_monitor": "Stable-Baselines3 monitor",
    "sb3_evaluations": "Stable-Baselines3 evaluations",
    "lm_eval_results": "lm-evaluation-harness results",
    "lm_eval_samples": "lm-evaluation-harness samples",
    "webplotdigitizer_csv": "WebPlotDigitizer CSV export",
    "webplotdigitizer_json": "WebPlotDigitizer project",
    "text_log": "text log",
}

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_PREAMBLE_LINES = 100_000
"""How many lines a script may print before its first step. Some print their own source code."""
_UNREADABLE_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    b"\x93NUMPY": "a NumPy array, whose columns have no names. Save it as CSV, with a header",
    b"%PDF": "a PDF. Digitise its figure with WebPlotDigitizer",
}
_NUMPY_ARCHIVE = re.compile(rb"(?s)PK\x03\x04.{26}[^\0]+\.npy")
"""A zip file whose first member, as its header names it, is a NumPy array."""
_CONTROL_CHARACTER = re.compile(r"[\1-\7\16-\32]")


def is_named_as_table(path: Path) -> bool:
    """Whether the suffix is a table's. It only breaks a tie, where the content could be a table or prose."""
    return not _TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:]))


def read_file(path: Path, options: Options) -> list[Log]:
    """Read the logs in one file. Only a database, a workbook or a Markdown file can hold several."""
    source = Source.open(path)
    if source.head.startswith(databases.MAGIC):
        return databases.read_database(path, options)
    if source.head.startswith(b"PAR1"):
        return [table_to_log(read_parquet(path, options), "parquet", path, options)]
    if _NUMPY_ARCHIVE.match(source.head):
        return [baselines3.read_evaluations(path)]
    if source.head.startswith(b"PK\x03\x04"):  # any other zip file
        return _titled_logs(read_workbook(path), "xlsx", path, options)

    _refuse_unless_text(source)
    if options.pattern:
        try:
            return [widen_if_long(read_console(source, options, pattern_parser(options.pattern)), options)]
        except NotALog:
            if not is_named_as_table(path):
                raise
    logs = _read_text(source, options)
    ray_tune.describe_if_trial(logs[0])
    return logs


def table_to_log(grid: Grid, format: str, path: Path, options: Options) -> Log:
    """Turn the cells of a table, from a file or a DataFrame, into a log."""
    if not grid.columns:
        raise NotALog(f"{path} has no columns.")
    log = expand_list_cells(log_from_grid(grid, format, path, options), grid, options)
    _reshape_for_its_tool(log, options)
    # The decimal mark is normally asked for when a column is used. A reshaped column has lost its name.
    for name, cell in log.unclear.items():
        if name not in log.table:
            raise decimal_mark_question(path, name, cell)
    return log


def _read_text(source: Source, options: Options) -> list[Log]:
    path = source.path
    if is_json(source):
        return [widen_if_long(read_json(source, options), options)]
    if mlflow.is_metric_file(source):
        return [mlflow.read_metrics({path.name: path})]

    read_script = find_script_reader(source.sample.splitlines())
    if read_script is None and len(source.head) >= SAMPLE_CHARACTERS and not is_named_as_table(path):
        read_script = find_script_reader(islice(source.lines(), _PREAMBLE_LINES))
    if read_script:
        return [read_script(source, options)]

    if grids := markdown.read_tables(source):
        return _titled_logs(grids, "markdown", path, options)
    if delimiter := find_delimiter(source, is_named_as_table(path)):
        log = table_to_log(read_delimited(source, delimiter, options), "csv", path, options)
        baselines3.describe_if_monitor(log, source.sample)
        return [log]
    raise NotALog(
        f"{path} is neither a table nor a log that archbook knows. For a text log, give a pattern: "
        r"--pattern 'step (?P<step>\d+).*loss (?P<loss>\S+)'."
    )


def _titled_logs(grids: dict[str, Grid], format: str, path: Path, options: Options) -> list[Log]:
    """Make a log of each table in a file. If there are several, their titles name the runs."""
    logs = []
    for title, grid in grids.items():
        log = table_to_log(grid, format, path, options)
        log.run = title if len(grids) > 1 else ""
        logs.append(log)
    return logs


def _reshape_for_its_tool(log: Log, options: Options) -> None:
    """Recognise a tool's export by its columns, and give it one row a step and one column a metric."""
    if digitizer.is_export(log):
        digitizer.stack_export(log)
    elif wandb.is_chart(log):
        wandb.stack_chart(log, options)
    elif tensorboard_downloads.is_download(log):
        tensorboard_downloads.name_download(log, "tensorboard_csv")
    else:
        widen_if_long(log, options)
    if log.format == "csv" and log.points is None:
        if wandb.is_runs_table(log):
            wandb.describe_runs_table(log, options)
        elif log.find("step") and log.find("epoch") and not log.text_columns:
            log.format = "lightning_csv"


def _refuse_unless_text(source: Source) -> None:
    path = source.path
    if source.head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the log itself. Run `git lfs pull` to fetch it.")
    for magic, description in _UNREADABLE_FORMATS.items():
        if source.head.startswith(magic):
            raise NotALog(f"{path} is {description}.")
    if "tfevents" in path.name and b"\0" in source.head:
        raise InputError(f"{path} is damaged: it does not start as an event file does. Copy it again.")
    if len(_CONTROL_CHARACTER.findall(source.sample[:1000])) > 5:
        raise NotALog(f"{path} is a binary file of no format that archbook knows.")
    if not source.sample.strip():
        raise NotALog(f"{path} is empty.")
    if re.match(r"(?i)\s*<(!doctype html|html)", source.sample):
        raise NotALog(f"{path} is a web page. Download the file itself.")
