"""Read MLflow's file store, and make logs of MLflow's points from there or from its database.

In the file store, `mlruns/EXPERIMENT/RUN/` holds meta.yaml, and a file for each metric, parameter and tag.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from archbook.common.errors import InputError
from archbook.common.notes import Notes
from archbook.io.log import Log, NotALog, State, cut_short_note
from archbook.io.points import log_from_points, points_frame
from archbook.io.source import Source

# Milliseconds, value, then the step (since MLflow 1.0) and a dataset's name and digest (since MLflow 3).
_METRIC_LINE = re.compile(
    r"\s*(\d+)\s+([-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))(?:\s+(-?\d+)(\s.*)?)?\s*", re.I
)
NAME_TAG = "mlflow.runName"
_PARENT_TAG = "mlflow.parentRunId"
_STATUS_NUMBERS = {"1": "RUNNING", "2": "SCHEDULED", "3": "FINISHED", "4": "FAILED", "5": "KILLED"}
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "FINISHED": "finished",
    "FAILED": "failed",
    "KILLED": "failed",
}


@dataclass(slots=True)
class Point:
    """One value of a metric."""

    metric: str
    dataset: str
    """Its name and its digest, or nothing."""
    step: float
    milliseconds: float
    value: float


def is_artifacts(folder: Path) -> bool:
    """Whether a folder holds artifacts. Beside a database, `mlruns/` holds nothing else."""
    if folder.name == "artifacts":
        return re.fullmatch(r"(m-)?[0-9a-f]{32}", folder.parent.name) is not None
    return folder.name == "mlartifacts"


def is_run_folder(folder: Path) -> bool:
    """Whether a folder is a run's. It may lack `metrics`, as Git keeps no empty folder."""
    return (folder / "meta.yaml").is_file() and (
        (folder / "metrics").is_dir() or (folder / "params").is_dir()
    )


def run_folder_of(file: Path) -> Path | None:
    """Return the run to which a file belongs, unless it is one of the run's artifacts."""
    if file.name == "meta.yaml" and is_run_folder(file.parent):
        return file.parent
    for folder in file.parents:
        if folder.name in ("metrics", "params", "tags") and is_run_folder(folder.parent):
            return folder.parent
    return None


def is_metric_file(source: Source) -> bool:
    """Whether the first line is a point, which starts with the 13 digits of a time in milliseconds."""
    match = _METRIC_LINE.fullmatch(source.sample.strip().partition("\n")[0])
    return match is not None and len(match[1]) == 13


def read_run(folder: Path, chosen: Sequence[Path]) -> Log:
    """Read a run's parameters, and its metrics: those among the `chosen` files, or else all."""
    meta = dict(re.findall(r"(?m)^(\w+): *['\"]?(.*?)['\"]?\s*$", _read_value(folder / "meta.yaml")))
    if meta.get("lifecycle_stage") == "deleted":
        raise NotALog(f"{folder} is a run that was deleted in MLflow.")
    if "model_id" in meta:
        raise NotALog(f"{folder} is a logged model, whose metrics are its run's.")
    metric_files = _files_by_name(folder / "metrics")
    if not metric_files:
        raise NotALog(f"{folder} is a run that logged no metrics.")
    log = read_metrics({name: path for name, path in metric_files.items() if path in chosen} or metric_files)

    tag_files = {name: path for name, path in _files_by_name(folder / "tags").items() if _is_useful_tag(name)}
    param_files = _files_by_name(folder / "params")
    log.files += (folder / "meta.yaml", *tag_files.values(), *param_files.values())
    tags = {name: _read_value(path) for name, path in tag_files.items()}
    params = {name: _read_value(path) for name, path in param_files.items()}
    name = tags.get(NAME_TAG) or meta.get("run_name") or folder.name
    status = _STATUS_NUMBERS.get(meta.get("status", ""), "")
    return describe_run(log, name, folder.name, status, tags, params)


def describe_run(
    log: Log, name: str, run_id: str, status: str, tags: dict[str, str], params: dict[str, str]
) -> Log:
    """Give a log its run's name, id, state and settings."""
    log.run = name
    log.id = run_id
    log.parent = tags.get(_PARENT_TAG, "")
    log.state = _STATES.get(status)
    if status not in ("", "FINISHED"):
        log.add_note(f"MLflow marks the run '{name}' as {status.lower()}.")
    log.settings |= {f"tags.{key}": text for key, text in tags.items() if not key.startswith("mlflow.")}
    log.settings |= params
    return log


def forget_unclosed_states(logs: Sequence[Log]) -> None:
    """Forget the state "running" if most runs of a single result have it, as PyCaret closes few runs."""
    results = [log for log in logs if log.format in ("mlflow_metric", "mlflow_db") and len(log.table) == 1]
    running = [log for log in results if log.state == "running"]
    if 2 * len(running) > len(results):
        for log in running:
            log.state = None


def points_to_log(format: str, files: Iterable[Path], points: Sequence[Point], notes: Notes) -> Log:
    """Make a log of a run's points. A metric of several datasets gets their names, or also their digests."""
    curves = dict.fromkeys((point.metric, point.dataset) for point in points)
    curves_of = Counter(metric for metric, _ in curves)
    namesakes = Counter((metric, dataset.rpartition(" ")[0]) for metric, dataset in curves)
    names = {}
    for metric, dataset in curves:
        dataset_name = dataset.rpartition(" ")[0]
        if not dataset or curves_of[metric] == 1:
            names[metric, dataset] = metric
        elif namesakes[metric, dataset_name] == 1:
            names[metric, dataset] = f"{metric} ({dataset_name})"
        else:
            names[metric, dataset] = f"{metric} ({dataset})"

    frame = points_frame(
        [names[point.metric, point.dataset] for point in points],
        [(point.step, point.milliseconds / 1000, point.value) for point in points],
    )
    # Each metric is stored apart, so only time brings the values of one step together.
    log = log_from_points(format, files, frame.sort_values(["wall_time", "step"]), notes)
    log.points = frame
    return log


def read_metrics(files: dict[str, Path]) -> Log:
    notes: Notes = []
    points = [point for metric, path in files.items() for point in _read_points(metric, path, notes)]
    return points_to_log("mlflow_metric", files.values(), points, notes)


def _read_points(metric: str, path: Path, notes: Notes) -> list[Point]:
    points: list[Point] = []
    for number, line in enumerate(Source.open(path).lines(), 1):
        if not line.strip():
            continue
        point = None
        if match := _METRIC_LINE.fullmatch(line):
            milliseconds, value, step, dataset = match.groups(default="")
            point = Point(metric, dataset.strip(), float(step or 0), float(milliseconds), float(value))
        if not line.endswith("\n") and points and _may_be_cut(point, points[-1]):
            notes.append(cut_short_note(f"line of {path.name}"))
        elif point:
            points.append(point)
        else:
            raise InputError(f"{path}, line {number} is not a time stamp, a value and a step. Remove it.")
    return points


def _may_be_cut(last: Point | None, previous: Point) -> bool:
    """Whether a line with no end may have lost some. A step that lost a digit would pass for a restart."""
    if last is None or previous.dataset:
        return True
    return last.step < previous.step and last.milliseconds >= previous.milliseconds


def _is_useful_tag(name: str) -> bool:
    return name in (NAME_TAG, _PARENT_TAG) or not name.startswith("mlflow.")


def _files_by_name(folder: Path) -> dict[str, Path]:
    """Return the file of each metric, parameter or tag. A slash in a name makes a sub-folder."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _read_value(path: Path) -> str:
    return Source.open(path).sample.strip()
