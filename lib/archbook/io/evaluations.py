"""Bring together the results and the samples of each call of lm-evaluation-harness."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.io import harness
from archbook.io.harness import RESULTS, SAMPLE_LABELS, SAMPLES
from archbook.io.log import Log
from archbook.io.naming import absolute
from archbook.io.numbers import as_floats
from archbook.io.records import Record, part
from archbook.io.source import Source

Key = tuple[str, str]
"""A metric and a filter."""

_NO_SCORES = {"alias", "name", "samples", "sample_len", "sample_count"}
_ROUNDING = 1e-5
_PROMPT_KEYS = ("chat_template", "system_instruction")
_KEPT_KEYS = (
    *("model_name", "results", "groups", "group_subtasks"),
    *("n-samples", "n-shot", "versions", "higher_is_better"),
)


@dataclass
class Evaluation:
    """One call of the harness: its `document` of results and each task's `samples`, or only one of them.

    Where a method takes a `name`, it is that of a task or of a group of tasks.
    """

    folder: Path
    run: str
    files: list[Path]
    document: Record = field(default_factory=dict)
    samples: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def model(self) -> str:
        return str(harness.model_name(self.document) or self.folder.name)

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        """Each group's members, which may be groups themselves."""
        groups = {}
        for name, members in part(self.document, "group_subtasks").items():
            if members and isinstance(members, list) and name not in members:
                groups[name] = list(map(str, members))
        return groups

    @cached_property
    def summaries(self) -> set[str]:
        """The rows that sum up others, without saying which."""
        return part(self.document, "groups").keys() - self.groups.keys()

    @cached_property
    def names(self) -> list[str]:
        """All its tasks and groups."""
        return list(dict.fromkeys([*part(self.document, "results"), *self.groups, *self.samples]))

    def tasks(self, name: str, above: tuple[str, ...] = ()) -> list[str]:
        """Return the tasks in a group, at any depth, or the task itself. `above` guards against a circle."""
        if name not in self.groups:
            return [name]
        tasks = []
        for member in self.groups[name]:
            if member not in above:
                tasks += self.tasks(member, (*above, name))
        return list(dict.fromkeys(tasks))

    def keys(self, name: str) -> list[Key]:
        """Return each metric and filter that was scored, in the file's order: the main filter is first."""
        scores = self._scores(name)
        if not scores and name in self.samples:
            rows = self.samples[name]
            metrics = [column for column in rows.columns if column not in SAMPLE_LABELS]
            return [(metric, filter_name) for filter_name in rows["filter"].unique() for metric in metrics]
        keys = []
        for score_name in scores:
            metric, _, filter_name = score_name.partition(",")
            if not metric.endswith("_stderr"):
                keys.append((metric, filter_name or "none"))
        return keys

    def score(self, name: str, key: Key) -> float:
        """Return the reported score, or without results the mean over the samples. NaN if there is none."""
        if self._scores(name):
            return self._reported(name, key)
        rows = self._sample_rows(name, key)
        return math.nan if rows is None else float(rows["score"].mean())

    def stderr(self, name: str, key: Key) -> float:
        """Return the score's standard error, or NaN.

        For a group that is the plain mean of its tasks it is worked out anew, as the reported one is wrong:
        the harness pools the tasks' errors by size, and lighteval averages them.
        """
        tasks = self.tasks(name)
        means = np.array([self.score(task, key) for task in tasks])
        if (
            name in self.groups
            and tasks
            and math.isclose(means.mean(), self.score(name, key), rel_tol=_ROUNDING)
        ):
            reported = np.array([self._reported(task, key, "_stderr") for task in tasks]) ** 2
            sizes = np.array([self.count(task) or np.nan for task in tasks])
            binomial = np.where((means >= 0) & (means <= 1), means * (1 - means), np.nan) / sizes
            variances = np.where(np.isnan(reported), binomial, reported)
            return math.sqrt(variances.sum()) / len(tasks)
        return self._reported(name, key, "_stderr")

    def count(self, name: str) -> float:
        """Return the number of problems that were scored, or NaN if the results do not say."""
        return sum(
            _as_number(part(self.document, "n-samples", task).get("effective")) for task in self.tasks(name)
        )

    def higher_is_better(self, name: str, metric: str) -> bool | None:
        direction = part(self.document, "higher_is_better", name).get(metric)
        return direction if isinstance(direction, bool) else None

    def problems(self, name: str, key: Key) -> pd.DataFrame | None:
        """Return a row for each problem, provided that all are there and their mean is the reported score."""
        rows_by_task = [self._sample_rows(task, key) for task in self.tasks(name)]
        if not rows_by_task or any(rows is None for rows in rows_by_task):
            return None
        rows = pd.concat(rows_by_task, ignore_index=True)
        agree = math.isclose(rows["score"].mean(), self.score(name, key), rel_tol=_ROUNDING, abs_tol=1e-9)
        if not agree or len(rows) < self.count(name):
            return None
        return rows

    def settings(self, name: str) -> dict[str, str]:
        """Return the settings that bear on a score, other than the model."""
        document, tasks = self.document, self.tasks(name)
        config = part(document, "config")
        shots = _alternatives(part(document, "n-shot").get(task, config.get("num_fewshot")) for task in tasks)
        settings = {
            "n_shot": shots,
            "fewshot_seed": None if shots == "0" else config.get("fewshot_seed"),
            "task_version": _alternatives(part(document, "versions").get(task) for task in tasks),
            "generation": _alternatives(
                part(document, "configs", task).get("generation_kwargs") for task in tasks
            ),
        }
        for key in _PROMPT_KEYS:
            if key in document:
                settings[key] = "yes" if document[key] else "no"
        return {key: _as_text(value) for key, value in settings.items() if value is not None}

    def add_samples(self, log: Log) -> None:
        rows = log.table.astype({name: str for name in SAMPLE_LABELS if name in log.table})
        task = rows["task"].iloc[0]
        # Where the samples do not name their filters, they are #1, #2 and so on, in the order of the results.
        filters = ["none"]
        if self._scores(task):
            filters = list(dict.fromkeys(filter_name for _, filter_name in self.keys(task)))
        names = {f"#{number}": filter_name for number, filter_name in enumerate(filters, 1)}
        self.samples[task] = rows.assign(filter=rows["filter"].replace(names))
        self.files += log.files

    def _scores(self, name: str) -> Record:
        scores = part(self.document, "results", name)
        return {key: value for key, value in scores.items() if key.strip() and key not in _NO_SCORES}

    def _reported(self, name: str, key: Key, suffix: str = "") -> float:
        """Return the number under `acc,FILTER`, or under `acc` as before version 0.4; or NaN."""
        metric, filter_name = key
        scores = self._scores(name)
        return _as_number(scores.get(f"{metric}{suffix},{filter_name}", scores.get(metric + suffix)))

    def _sample_rows(self, task: str, key: Key) -> pd.DataFrame | None:
        """Return the labels and the `score` of a task's problems, if its samples have this key."""
        metric, filter_name = key
        rows = self.samples.get(task)
        if rows is None or metric not in rows:
            return None
        rows = rows[rows["filter"] == filter_name]
        if rows.empty:
            return None
        return rows.filter(SAMPLE_LABELS).assign(
            score=as_floats(pd.to_numeric(rows[metric], errors="coerce"))
        )


def with_documents(logs: Sequence[Log]) -> list[Log]:
    """Give each log of results its `document`. The results beside any samples are read too."""
    logs = list(logs)
    results = {absolute(log.path) for log in logs if log.format == RESULTS}
    for samples in [absolute(log.path) for log in logs if log.format == SAMPLES]:
        beside = _results_for(samples, sorted(samples.parent.glob("*.json*")))
        if beside and beside not in results:
            results.add(beside)
            logs.append(Log(RESULTS, (beside,), pd.DataFrame(), samples.parent.name))
    for log in logs:
        if log.format == RESULTS:
            log.document = _relevant_parts(_read_document(log.path))
    return logs


def evaluations(logs: Sequence[Log]) -> list[Evaluation]:
    """Gather logs into evaluations. Samples go with the results of the same date beside them."""
    by_path: dict[Path, Evaluation] = {}
    for log in logs:
        if log.format == RESULTS:
            by_path[log.path] = Evaluation(log.folder, log.run, [log.path], log.document)
    results = sorted(by_path)
    for log in logs:
        if log.format == SAMPLES:
            place = _results_for(log.path, results) or log.folder / (_date(log.path) or "samples")
            evaluation = by_path.setdefault(place, Evaluation(log.folder, log.folder.name, []))
            if len(log.table):
                evaluation.add_samples(log)
    return list(by_path.values())


def _date(path: Path) -> str | None:
    file_name = harness.SAMPLES_NAME.fullmatch(path.name)
    return file_name["date"] if file_name else None


def _results_for(samples: Path, files: Sequence[Path]) -> Path | None:
    """Return the file that holds the results of these samples, if it is among the `files`."""
    date = _date(samples)
    name = re.compile(rf".*_{date}\.json(\.gz)?" if date else r"results\.json")
    return next((file for file in files if file.parent == samples.parent and name.fullmatch(file.name)), None)


def _relevant_parts(document: Record) -> Record:
    """Keep only what an `Evaluation` uses. The rest holds prompts, paths and the machine's environment."""
    config = part(document, "config")
    kept = {key: document[key] for key in _KEPT_KEYS if key in document}
    kept["config"] = {key: config[key] for key in ("model", "num_fewshot", "fewshot_seed") if key in config}
    kept["config"]["model_args"] = harness.model_arguments(document)
    kept["config"]["model_sha"] = str(config.get("model_sha") or "")[:8]
    kept["configs"] = {
        task: {"generation_kwargs": task_config["generation_kwargs"]}
        for task, task_config in part(document, "configs").items()
        if isinstance(task_config, dict) and "generation_kwargs" in task_config
    }
    return kept | {key: bool(document[key]) for key in _PROMPT_KEYS if key in document}


def _read_document(path: Path) -> Record:
    try:
        document = json.loads(Source.open(path).document())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as the harness's results ({error}). Copy it again."
        ) from None
    return harness.in_harness_terms(document) if isinstance(document, dict) else {}


def _alternatives(values: Iterable[Any]) -> str | None:
    """Join the distinct values that a group's tasks have for one setting: `0 or 5`."""
    return " or ".join(dict.fromkeys(_as_text(value) for value in values if value is not None)) or None


def _as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value, sort_keys=True)
    return f"{value:g}" if isinstance(value, float) else str(value)
