"""Read the SQLite files of MLflow and trackio."""

import shutil
import sqlite3
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from math import inf, nan
from pathlib import Path
from sqlite3 import Connection

from archbook.common.errors import InputError
from archbook.common.phrases import counted, listed, quoted
from archbook.io import mlflow
from archbook.io.history import History
from archbook.io.log import Log, NotALog, Options, reading_progress
from archbook.io.mlflow import Point
from archbook.io.records import JSON_DECODER
from archbook.io.settings import flat_settings

MAGIC = b"SQLite format 3\0"
_INFINITIES = {sys.float_info.max: inf, -sys.float_info.max: -inf}
"""MLflow stores infinity as the largest float."""
_USUAL_SPLITS = 3  # training, validation and test

Skipped = dict[str, list[str]]
"""The names of the runs that are not read, under the start of a sentence that says why."""


def read_database(path: Path, options: Options) -> list[Log]:
    """Read every run, from a copy: even a read-only connection may write files beside a database."""
    real = path.resolve() if path.is_symlink() else path
    journals = (real.with_name(real.name + suffix) for suffix in ("-wal", "-journal"))
    beside = tuple(file for file in journals if file.is_file() and file.stat().st_size)
    skipped: Skipped = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for file in (real, *beside):
            shutil.copyfile(file, Path(folder, file.name))
        try:
            with closing(sqlite3.connect(Path(folder, real.name))) as database:
                if "run_uuid" in _columns(database, "metrics"):
                    logs = list(_mlflow_runs(database, path, skipped))
                elif _columns(database, "metrics") >= {"run_name", "step", "timestamp", "metrics"}:
                    logs = list(_trackio_runs(database, path, options, skipped))
                else:
                    raise NotALog(
                        f"{path} is an SQLite database of neither MLflow nor trackio. "
                        "Export its metrics as CSV."
                    )
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise InputError(f"{path} is a damaged database ({error}). Copy it again.") from None
    sentences = [f"{why} {quoted(names, 5)}." for why, names in skipped.items()]
    if not logs:
        raise NotALog(" ".join([f"{path} holds no run with metrics.", *sentences]))
    for sentence in sentences:
        logs[0].add_note(f"Passed over in {path}: {sentence}", "passed_over")
    for log in logs:
        log.files += beside
    return logs


def _columns(database: Connection, table: str) -> set[str]:
    """Return a table's columns, or none if there is no such table."""
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])}


def _mlflow_runs(database: Connection, path: Path, skipped: Skipped) -> Iterator[Log]:
    runs = database.execute(
        "SELECT run_uuid, runs.name, status, runs.lifecycle_stage, experiments.name "
        "FROM runs LEFT JOIN experiments USING (experiment_id) ORDER BY start_time, runs.rowid"
    ).fetchall()
    with reading_progress(counted(len(runs), "run"), len(runs)) as progress:
        for run_id, name, status, stage, experiment in runs:
            progress.advance()
            tags = _values_by_key(database, "tags", run_id)
            params = _values_by_key(database, "params", run_id)
            name = tags.get(mlflow.NAME_TAG) or name or run_id
            if stage == "deleted":
                skipped["Deleted in MLflow:"].append(name)
            elif points := _mlflow_points(database, run_id):
                log = mlflow.points_to_log("mlflow_db", [path], points, [])
                log.settings["experiment"] = str(experiment)
                yield mlflow.describe_run(log, name, run_id, status, tags, params)
            else:
                skipped["No metrics were logged by"].append(name)


def _values_by_key(database: Connection, table: str, run: str) -> dict[str, str]:
    query = f"SELECT key, coalesce(value, '') FROM {table} WHERE run_uuid = ? ORDER BY key"
    return dict(database.execute(query, [run]))


def _mlflow_points(database: Connection, run: str) -> list[Point]:
    """Return a run's points. The database keeps a point's dataset only if it was logged for a model."""
    datasets = {}
    if _columns(database, "logged_model_metrics"):
        query = (
            "SELECT metric_name, metric_timestamp_ms, metric_value, metric_step, "
            "dataset_name || ' ' || dataset_digest FROM logged_model_metrics WHERE run_id = ?"
        )
        datasets = {row[:4]: row[4] for row in database.execute(query, [run])}
    query = "SELECT key, timestamp, value, step, is_nan FROM metrics WHERE run_uuid = ? ORDER BY rowid"
    points = []
    for metric, time, value, step, is_nan in database.execute(query, [run]):
        dataset = datasets.get((metric, time, value, step)) or ""
        value = nan if is_nan else _INFINITIES.get(value, value)
        points.append(Point(metric, dataset, step, time, value))

    query = (
        "SELECT name FROM inputs JOIN datasets ON source_id = dataset_uuid "
        "WHERE destination_id = ? ORDER BY inputs.rowid"
    )
    inputs = database.execute(query, [run]) if _columns(database, "inputs") else []
    _separate_datasets(points, [name for (name,) in inputs])
    return points


def _separate_datasets(points: list[Point], datasets: list[str]) -> None:
    """Split a metric that has two or three values at every step into a curve for each.

    The database has lost their datasets. Only the user knows which came first, so the curves are numbered.
    """
    points_at: dict[str, dict[float, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        if not point.dataset:
            points_at[point.metric][point.step].append(point)
    among = f" of {listed(datasets)}" if len(datasets) > 1 else ""
    for by_step in points_at.values():
        if _mixes_datasets(list(map(len, by_step.values())), len(datasets)):
            for together in by_step.values():
                for number, point in enumerate(together, 1):
                    point.metric += f" (value {number}{among})"


def _mixes_datasets(values_per_step: list[int], dataset_count: int) -> bool:
    usual, last = values_per_step[0], values_per_step[-1]
    if not 1 < usual <= max(_USUAL_SPLITS, dataset_count):
        return False
    if len(values_per_step) == 1:  # with no steps, only the run's datasets are a sign
        return dataset_count > 1
    # A run that was stopped may lack its last step's later values.
    return set(values_per_step[:-1]) == {usual} and last <= usual


def _trackio_runs(database: Connection, path: Path, options: Options, skipped: Skipped) -> Iterator[Log]:
    """Yield trackio's runs. It does not record how one ended."""
    key = "run_id" if "run_id" in _columns(database, "metrics") else "run_name"  # older versions have no id
    names = {}
    histories: dict[str, History] = defaultdict(lambda: History(path))
    (count,) = database.execute("SELECT count(*) FROM metrics").fetchone()
    query = f"SELECT {key}, run_name, step, timestamp, CAST(metrics AS TEXT) FROM metrics ORDER BY rowid"
    with reading_progress(path.name, count) as progress:
        for run, name, step, time, text in database.execute(query):
            progress.advance()
            names[run] = name
            row = {"_step": str(step), "_timestamp": time}
            for metric, value in dict(JSON_DECODER.decode(text)).items():
                row["step" if metric == "__step" else metric] = value  # trackio renames the user's `step`
            histories[run].add(row)

    configs = {}
    if key in _columns(database, "configs"):
        for run, name, text in database.execute(f"SELECT {key}, run_name, CAST(config AS TEXT) FROM configs"):
            configs[run] = dict(JSON_DECODER.decode(text))
            if run not in histories:
                skipped["No metrics were logged by"].append(name)
    for run, history in histories.items():
        log = history.to_log("trackio_db", options)
        log.run = names[run]
        log.id = run
        config = configs.get(run, {})  # trackio's own keys start with an underscore
        user_config = {key: value for key, value in config.items() if not key.startswith("_")}
        log.settings = flat_settings({"group": config.get("_Group")} | user_config, path)
        yield log
