"""Drop the second record of a run that a tool saved twice, which would otherwise count as another seed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.io import ultralytics
from archbook.io.log import Log
from archbook.io.naming import file_stem, has_generic_file_name, is_trainer_state, run_folder
from archbook.io.numbers import as_floats, is_numeric, parse_numbers

_TRACKER_FORMATS = ("wandb_run", "mlflow_db", "trackio_db")
_RESULT_NAME = re.compile(r"(?i)loss|acc|reward|return|score|error|ppl|bpb")


def drop_copies(logs: Sequence[Log]) -> tuple[list[Log], list[Path]]:
    """Return the logs to keep, and the files of the copies that are not used at all."""
    copies: set[Log] = set()
    for is_history in (_is_ray_history, ultralytics.is_results, _is_trainer_history):
        copies |= _find_copies(logs, [log for log in logs if is_history(log)])
    kept = [log for log in logs if log not in copies]
    files = [file for log in logs if log in copies for file in log.files]
    return _merge_tracked_copies(_merge_parents(kept)), files


def _find_copies(logs: Sequence[Log], histories: list[Log]) -> set[Log]:
    """Find the logs that repeat the fullest of one library's `histories` in their run's folder."""
    if not histories:
        return set()
    main_logs: dict[Path, Log] = {}
    for log in sorted(histories, key=_fullness, reverse=True):
        main_logs.setdefault(run_folder(log), log)

    copies = set()
    for log in logs:
        folder = run_folder(log)
        if folder not in main_logs and folder.parent.name == "runs":  # the Trainer's events are in runs/DATE
            folder = folder.parent.parent
        main = main_logs.get(folder, log)
        if main is log:
            continue
        if log.format == "hf_trainer_console" and _is_console_of(log, main):
            console_goes_further = len(_values(log, "loss")) > len(_values(main, "loss"))
            copy = main if console_goes_further else log
            copies.add(copy)
        elif _repeats(log, main):
            copies.add(log)
    return copies


def _is_ray_history(log: Log) -> bool:
    return log.format == "ray_tune" and log.path.name in ("result.json", "progress.csv")


def _is_trainer_history(log: Log) -> bool:
    return log.format in ("hf_trainer_state", "lightning_csv") and has_generic_file_name(log)


def _fullness(log: Log) -> int:
    """Ray's CSV lacks the metrics that began late, and the Trainer's checkpoints lack the later steps."""
    if is_trainer_state(log):
        return len(log.table)
    return int(log.path.name == "result.json")


def _repeats(log: Log, main: Log) -> bool:
    """Whether a log is an earlier checkpoint, a summary or the event file of the `main` log's run."""
    is_events = log.format == "tensorboard_events"
    is_beside = run_folder(log) == run_folder(main)
    if main.format == "ray_tune":
        return is_beside and (log.path.name == "progress.csv" or _any_start(log.metrics, "ray/tune/"))
    if ultralytics.is_results(main):
        return is_beside and is_events and _any_start(log.metrics & main.metrics, "metrics/")
    if not is_trainer_state(main):
        return is_events and log.metrics - {"hp_metric"} <= main.metrics and _values_agree(log, main)
    if is_beside and re.fullmatch(r"\w+_results|trainer_log", file_stem(log)):
        return True
    return (is_events or is_trainer_state(log)) and _values_agree(log, main)


def _any_start(names: set[str], prefix: str) -> bool:
    return any(name.startswith(prefix) for name in names)


def _is_console_of(console: Log, state: Log) -> bool:
    """Whether a console lies beside a Trainer's state, and prints its losses as far as both go."""
    if not is_trainer_state(state) or run_folder(console) != run_folder(state):
        return False
    printed, saved = _values(console, "loss"), _values(state, "loss")
    shared = min(len(printed), len(saved))
    return shared > 0 and np.allclose(printed[:shared], saved[:shared], rtol=1e-3, atol=1e-4, equal_nan=True)


def _merge_parents(logs: Sequence[Log]) -> list[Log]:
    """Drop each run that sums up the runs nested in it, and hand its settings to those.

    A parent that has the metric of several children holds their mean or their best, and is no seed.
    """
    children_of = defaultdict(list)
    for log in logs:
        if log.parent:
            children_of[log.parent].append(log)
    kept = []
    for log in logs:
        children = children_of[log.id]
        if sum(not log.metrics.isdisjoint(child.metrics) for child in children) < 2:
            kept.append(log)
            continue
        for child in children:
            child.add_settings(log.settings | {"parent_run": log.run}, log.files)
        children[0].add_note(
            f"Passed over: the run '{log.run}' sums up those nested in it, and gives only its settings.",
            "passed_over",
        )
    return kept


def _merge_tracked_copies(logs: Sequence[Log]) -> list[Log]:
    """Drop each tracker's run that has the same curve as one file, and hand that its settings and state.

    A tracker has its own names for a run and its steps, so only the values show which file it repeats.
    """
    tracked = {log for log in logs if log.format in _TRACKER_FORMATS}
    logs_with = defaultdict(set)
    if 0 < len(tracked) < len(logs):
        for log in logs:
            for curve in _result_curves(log):
                logs_with[curve].add(log)

    copies: set[Log] = set()
    for holders in logs_with.values():
        if len(holders) == 2 and len(holders & tracked) == 1 and holders.isdisjoint(copies):
            (original,), (copy,) = holders - tracked, holders & tracked
            copies.add(copy)
            original.add_settings(copy.settings, copy.files)
            original.state = original.state or copy.state
            original.add_note(
                f"The run '{copy.run or copy.id}' in {copy.path.name} repeats it, "
                "and gives only its settings."
            )
    return [log for log in logs if log not in copies]


def _result_curves(log: Log) -> Iterator[bytes]:
    """Yield the curves that two runs would not share by chance, as they would a learning rate's."""
    for name in sorted(log.metrics):
        if not _RESULT_NAME.search(name) or not is_numeric(log.table[name]):
            continue
        values = _values(log, name)
        if len(np.unique(values)) > 2:
            with np.errstate(over="ignore"):
                yield values.astype(np.float32).tobytes()


def _values(log: Log, name: str) -> np.ndarray:
    if name not in log.table:
        return np.empty(0)
    return as_floats(parse_numbers(log.table[name]).dropna())


def _values_agree(log: Log, main: Log) -> bool:
    """Whether the two logs have a value in common at each step at which both have a metric."""
    if not log.step_column or not main.step_column:
        return True
    for metric in log.metrics & main.metrics:
        if is_numeric(log.table[metric]) and is_numeric(main.table[metric]):
            both = _curve(log, metric).merge(_curve(main, metric), on="step")
            same = np.isclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0, equal_nan=True)
            if not pd.Series(same).groupby(both["step"]).any().all():
                return False
    return True


def _curve(log: Log, metric: str) -> pd.DataFrame:
    steps = as_floats(parse_numbers(log.table[log.step_column]))
    return pd.DataFrame({"step": steps[log.table[metric].notna()], "value": _values(log, metric)})
