"""MLflow's file store: `mlruns/EXPERIMENT/RUN/` holds meta.yaml, and a file for each metric and parameter."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.logs.log import Log, NotALog, Options, cut_short
from archbook.logs.numbers import masked
from archbook.logs.points import log_from_points
from archbook.logs.source import Source
from archbook.notes import Notes

# Milliseconds, value, then the step (since MLflow 1.0) and a dataset's name and digest (since MLflow 3).
_POINT = re.compile(r"\s*(\d+)\s+([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))(?:\s+(-?\d+)(?:\s.*)?)?\s*", re.I)
_STATES = {"1": "still running", "2": "only scheduled", "4": "failed", "5": "killed"}


def is_run_folder(folder: Path) -> bool:
    return (folder / "metrics").is_dir() and (folder / "meta.yaml").is_file()


def run_folder_of(file: Path) -> Path | None:
    """The run to which a file belongs, unless it is one of the run's artifacts."""
    if file.name == "meta.yaml" and is_run_folder(file.parent):
        return file.parent
    parts = (folder for folder in file.parents if folder.name in ("metrics", "params", "tags"))
    return next((folder.parent for folder in parts if is_run_folder(folder.parent)), None)


def is_metric_file(source: Source) -> bool:
    point = _POINT.fullmatch(source.sample.strip().partition("\n")[0])
    return point is not None and len(point[1]) == 13


def read_metric_file(path: Path, options: Options) -> Log:
    return _read({path.name: path}, {}, [], [], options)


def read_run(folder: Path, chosen: Sequence[Path], options: Options) -> Log:
    """The run's parameters, and its metrics: those among the `chosen` files, or else all."""
    meta = dict(re.findall(r"(?m)^(\w+): *['\"]?(.*?)['\"]?\s*$", _text(folder / "meta.yaml")))
    if meta.get("lifecycle_stage") == "deleted":
        raise NotALog(f"{folder} is a run that was deleted in MLflow.")
    if "model_id" in meta:
        raise NotALog(f"{folder} is a logged model, whose metrics are its run's.")
    metrics = _files(folder / "metrics")
    metrics = {name: path for name, path in metrics.items() if path in chosen} or metrics
    if not metrics:
        raise NotALog(f"{folder} is a run that logged no metrics.")
    tags = _files(folder / "tags")
    name_tag = tags.get("mlflow.runName")
    described = {f"tags.{name}": path for name, path in tags.items() if not name.startswith("mlflow.")}
    described |= _files(folder / "params")
    state = _STATES.get(meta.get("status", ""))
    log = _read(
        metrics,
        {name: _text(path) for name, path in described.items()},
        [folder / "meta.yaml", *described.values(), *filter(None, [name_tag])],
        [f"MLflow marks the run as {state}."] if state else [],
        options,
    )
    name = (_text(name_tag) if name_tag else meta.get("run_name")) or folder.name
    ended = {"1": "running", "3": "finished", "4": "failed", "5": "failed"}
    return replace(log, run=name, state=ended.get(meta.get("status", "")))  # type: ignore[arg-type]


def _read(
    metrics: dict[str, Path], settings: dict[str, str], others: list[Path], notes: Notes, options: Options
) -> Log:
    parts = [_points(path, notes) for path in metrics.values()]
    milliseconds, values, steps = np.concatenate(parts).T
    codes = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    points = pd.DataFrame(
        {
            "metric": pd.Categorical.from_codes(codes, pd.Index(list(metrics))),
            "step": masked(steps),
            "wall_time": masked(milliseconds / 1000),
            "value": values,
        }
    )
    # Each metric has a file of its own, so only time brings the values of one step together.
    as_logged = points.iloc[np.lexsort((steps, milliseconds))]
    return log_from_points(
        "mlflow_metric", [*metrics.values(), *others], points, as_logged, settings, notes, options
    )


def _points(path: Path, notes: Notes) -> np.ndarray:
    points: list[tuple[float, ...]] = []
    for number, line in enumerate(Source.open(path).lines(), 1):
        point = _POINT.fullmatch(line)
        if line.strip() and not line.endswith("\n") and points and _lacks_its_end(point, points[-1]):
            notes.append(cut_short(line, path.name))
        elif point:
            points.append((float(point[1]), float(point[2]), float(point[3] or 0)))
        elif line.strip():
            raise InputError(f"{path}, line {number} is not a time stamp, a value and a step. Remove it.")
    return np.array(points).reshape(-1, 3)


def _lacks_its_end(point: re.Match[str] | None, previous: tuple[float, ...]) -> bool:
    """A step that lost a digit would pass for a restart, and erase the curve."""
    return point is None or (float(point[3] or 0) < previous[2] and float(point[1]) >= previous[0])


def _files(folder: Path) -> dict[str, Path]:
    """A slash in a name makes a folder."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _text(path: Path) -> str:
    return Source.open(path).sample.strip()
