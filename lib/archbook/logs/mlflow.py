"""MLflow's file store: `mlruns/EXPERIMENT/RUN/` holds meta.yaml, and a file for each metric and parameter."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.logs.log import Log, NotALog, State, cut_short
from archbook.logs.numbers import masked
from archbook.logs.points import log_from_points
from archbook.logs.source import Source
from archbook.notes import Notes

# Milliseconds, value, then the step (since MLflow 1.0) and a dataset's name and digest (since MLflow 3).
_POINT = re.compile(r"\s*(\d+)\s+([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))(?:\s+(-?\d+)(?:\s.*)?)?\s*", re.I)
_NAME = "mlflow.runName"
_STATUS_NUMBERS = {"1": "RUNNING", "2": "SCHEDULED", "3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "FINISHED": "finished",
    "FAILED": "failed",
    "KILLED": "failed",
}


def is_artifacts(folder: Path) -> bool:
    """Beside a database, `mlruns/` holds nothing else."""
    owner = folder.parent.name if folder.name == "artifacts" else ""
    return folder.name == "mlartifacts" or re.fullmatch(r"(m-)?[0-9a-f]{32}", owner) is not None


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


def read_metric_file(path: Path) -> Log:
    return _read({path.name: path}, [])


def read_run(folder: Path, chosen: Sequence[Path]) -> Log:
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
    tags, params = _files(folder / "tags"), _files(folder / "params")
    tags = {name: path for name, path in tags.items() if name == _NAME or not name.startswith("mlflow.")}
    log = _read(metrics, [folder / "meta.yaml", *tags.values(), *params.values()])
    tag_texts, param_texts = ({name: _text(path) for name, path in own.items()} for own in (tags, params))
    name = tag_texts.get(_NAME) or meta.get("run_name") or folder.name
    status = _STATUS_NUMBERS.get(meta.get("status", ""), "")
    return with_run(log, name, folder.name, status, described(tag_texts, param_texts))


def described(tags: Mapping[str, str], params: Mapping[str, str]) -> dict[str, str]:
    return {
        **{f"tags.{name}": text for name, text in tags.items() if not name.startswith("mlflow.")},
        **params,
    }


def with_run(log: Log, name: str, run_id: str, status: str, settings: Mapping[str, str]) -> Log:
    unfinished = [f"MLflow marks the run '{name}' as {status.lower()}."] * (status not in ("", "FINISHED"))
    notes = (*log.notes, *unfinished)
    return replace(log, run=name, id=run_id, state=_STATES.get(status), settings=settings, notes=notes)


def log_from_arrays(
    files: Sequence[Path],
    metrics: "pd.Categorical[str]",
    milliseconds: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
    notes: Notes,
) -> Log:
    points = pd.DataFrame(
        {"metric": metrics, "step": masked(steps), "wall_time": masked(milliseconds / 1000), "value": values}
    )
    # Only time brings the values of one step together.
    return log_from_points(
        "mlflow_metric", files, points, points.iloc[np.lexsort((steps, milliseconds))], notes
    )


def _read(metrics: dict[str, Path], others: list[Path]) -> Log:
    notes: Notes = []
    parts = [_points(path, notes) for path in metrics.values()]
    milliseconds, values, steps = np.concatenate(parts).T
    codes = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    names = pd.Categorical.from_codes(codes, pd.Index(list(metrics)))
    return log_from_arrays([*metrics.values(), *others], names, milliseconds, steps, values, notes)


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
