"""What lm-evaluation-harness writes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from archbook.logs.log import Log, Options
from archbook.logs.records import Records
from archbook.logs.tables import log_from_grid


def is_results(document: dict[str, Any]) -> bool:
    tasks = document.get("results")
    return isinstance(tasks, dict) and bool(document.keys() & {"versions", "configs", "n-shot"})


def read_results(document: dict[str, Any], path: Path, options: Options) -> Log:
    """One row a task. Before version 0.4 a metric is `acc`; since then it is `acc,FILTER`."""
    config = _object(document, "config")
    arguments = config.get("model_args")
    if not isinstance(arguments, dict):
        arguments = dict(re.findall(r"([^,=\s]+)=([^,]*)", str(arguments)))
    revision = arguments.get("revision") or config.get("model_revision")
    model = document.get("model_name") or arguments.get("pretrained") or config.get("model")
    step = re.search(r"(?:step|checkpoint|ckpt|iter)[-_]?(\d+)", f"{revision} {model} {path.stem}")
    groups = {name for name, members in _object(document, "group_subtasks").items() if members}
    groups |= set(_object(document, "groups"))

    records = Records(path)
    settings: dict[str, Any] = {}
    for task in document["results"]:
        scores = _object(document["results"], task)
        described = {
            "model": model,
            "revision": revision,
            "checkpoint_step": step and step[1],
            "params": config.get("model_num_parameters"),
            "task": task,
            "is_group": task in groups if groups else None,
            "n_shot": _object(document, "n-shot").get(task, config.get("num_fewshot")),
            "n_problems": _object(_object(document, "n-samples"), task).get("effective"),
        }
        described = {name: value for name, value in described.items() if value is not None}
        settings |= described
        records.add(described | {k: v for k, v in scores.items() if k.strip() not in ("", "alias", "name")})
    if groups:
        records.notes.append(
            f"Some rows are groups, which sum up other tasks (is_group): {', '.join(sorted(groups)[:5])}."
        )
    names = Options(text=options.text | {"model", "revision", "task"})
    log = log_from_grid(records.grid(), "lm_eval_results", path, names)
    return replace(log, attributes=tuple(settings))


def _object(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := parent.get(key), dict) else {}
