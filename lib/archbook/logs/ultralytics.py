"""Ultralytics' YOLO: results.csv, the event file that repeats it, and the plan in args.yaml."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archbook.logs.log import Log

_SCORE, _RATE = "metrics/", "lr/pg0"


def copies(logs: Sequence[Log]) -> set[int]:
    scores = {log.folder: set(_scores(log)) for log in logs if _is_results(log)}
    return {
        place
        for place, log in enumerate(logs)
        if log.format == "tensorboard_events" and log.metrics & scores.get(log.folder, set())
    }


def described(log: Log) -> Log:
    """With its planned epochs, or without the closing scores, which are of the best weights."""
    if _is_results(log):
        epochs, patience, hours = (log.settings.get(key, "") for key in ("epochs", "patience", "time"))
        may_stop_early = patience.isdigit() and 0 < int(patience) < len(log.table)
        if epochs.isdigit() and not may_stop_early and hours in ("", "null"):
            return replace(log, planned_steps=float(epochs))
    elif log.points is not None and _RATE in log.metrics and (scores := _scores(log)):
        # Every epoch logs a rate and then its scores.
        scored, rated = (np.flatnonzero(log.table[name].notna()) for name in (scores[0], _RATE))
        if len(scored) > 1 and rated[-1] <= scored[-2]:
            void = np.arange(len(log.table)) >= scored[-1]
            note = "The closing scores are of the best weights, and are no points of a curve."
            return replace(log, void=void if log.void is None else void | log.void, notes=(*log.notes, note))
    return log


def _is_results(log: Log) -> bool:
    return log.files[0].name == "results.csv" and log.step_column == "epoch" and bool(_scores(log))


def _scores(log: Log) -> list[str]:
    return [name for name in log.table.columns.tolist() if name.startswith(_SCORE)]
