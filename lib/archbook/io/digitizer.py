"""Read the CSV exports and the projects of WebPlotDigitizer, with which points are read off a figure."""

from pathlib import Path
from typing import Any

import pandas as pd

from archbook.common.errors import InputError
from archbook.io.log import Log, Options
from archbook.io.numbers import as_floats
from archbook.io.records import Records
from archbook.io.rows import DATASET_AXIS_JOINER


def is_export(log: Log) -> bool:
    return DATASET_AXIS_JOINER in log.columns[0]


def stack_export(log: Log) -> None:
    """Stack the export's datasets, each of which has an X and a Y column, side by side."""
    names = []
    for name in log.columns:
        if DATASET_AXIS_JOINER in name:
            names.append(name)
        else:
            log.add_note(f"Column {name!r} is in no dataset, and is left out.", "dropped")
    datasets = []
    for x, y in zip(names[::2], names[1::2], strict=False):
        name = x.partition(DATASET_AXIS_JOINER)[0] or log.path.stem
        datasets.append(pd.DataFrame({"dataset": name, "X": log.numbers(x), "Y": log.numbers(y)}))
    if not datasets:
        raise InputError(f"{log.path} has an X column with no Y column next to it. Export it again.")
    log.table = pd.concat(datasets).dropna(subset="Y", ignore_index=True).astype({"dataset": "category"})
    log.format = "webplotdigitizer_csv"
    _sort_points(log)


def read_project(datasets: Any, path: Path) -> Log:
    """Read the `datasetColl` of a project's JSON."""
    records = Records(path)
    try:
        for dataset in datasets:
            for point in dataset["data"]:
                x, y = point["value"][:2]
                records.add({"dataset": dataset["name"] or path.stem, "X": x, "Y": y})
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path}: a dataset has no X and Y values. Calibrate its axes, and export again."
        ) from None
    if not records.rows:
        raise InputError(f"{path} has no digitised points.")
    return _sort_points(records.to_log("webplotdigitizer_json", Options(text=frozenset({"dataset"}))))


def _sort_points(log: Log) -> Log:
    """Keep the points in the order of their clicks, but sort the table, or it passes for a resumed run."""
    values = as_floats(log.numbers("Y"))
    log.points = pd.DataFrame({"metric": log.table["dataset"], "X": log.numbers("X"), "value": values})
    log.table = log.table.sort_values(["dataset", "X"], ignore_index=True)
    log.step_column = "X"
    log.attributes = ("dataset",)
    return log
