"""Names for runs, from where their files lie. One run gets one name, however many files it has."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from archbook.logs.log import Log
from archbook.logs.numbers import parse_numbers
from archbook.logs.tables import is_numeric
from archbook.phrases import column_key

_PLAIN_STEM = re.compile(
    r"(?i)(?:(?:train|training|eval|val|all)[-_]?)?(?:logs?|metrics|history|results?|output|progress|scalars)"
    r"|train|eval|val|main|out|stdout|trainer_(?:state|log)|results_\d{4}-.*"
)
_PLAIN_FOLDER = re.compile(r"version_\d+|lightning_logs|logs?|train|validation|eval|tb|tensorboard")
_CHECKPOINT = re.compile(r"checkpoint-\d+")
_NAMED_BY_TOOL = ("tensorboard_events", "hf_trainer_state", "lightning_csv")


def name_runs(logs: Sequence[Log], base: Path) -> list[Log]:
    """A name is the path from `base`, without a file name that says nothing, such as metrics.csv."""
    one_stem = len(logs) > 1 and len({log.files[0].name for log in logs}) == 1
    homes = [log.run or _short_name(log, base, one_stem) for log in logs]
    names = list(homes)
    for longer in (_long_name, _full_name):
        for place in _clashing(logs, names):
            names[place] = longer(logs[place], base)
    # Runs that a tool named alike are namesakes, and do not share a place.
    return [
        replace(log, run=name, home=name if log.run else home)
        for log, name, home in zip(logs, names, homes, strict=True)
    ]


def without_copies(logs: Sequence[Log]) -> tuple[list[Log], list[Path]]:
    """A run that was saved twice would count as two seeds. Gives the logs to keep, and the files not kept.

    Each of Hugging Face's checkpoints repeats the history before it, and both it and Lightning
    also write event files.
    """
    latest: dict[Path, Log] = {}
    for log in logs:
        if log.format in ("hf_trainer_state", "lightning_csv") and _PLAIN_STEM.fullmatch(_stem(log)):
            held = latest.setdefault(_folder(log), log)
            if _is_state(log) and len(log.table) > len(held.table):
                latest[_folder(log)] = log

    def is_copy(log: Log) -> bool:
        folder = _folder(log)
        main = latest.get(
            folder.parent.parent if folder.parent.name == "runs" and folder not in latest else folder
        )
        if main is None or main is log:
            return False
        if _is_state(main):
            beside = _folder(main) == folder and re.fullmatch(r"\w+_results|trainer_log", _stem(log))
            return bool(beside) or (
                (_is_state(log) or log.format == "tensorboard_events") and _agree(log, main)
            )
        held = _metrics(log) - {"hp_metric"} <= _metrics(main)
        return log.format == "tensorboard_events" and held and _agree(log, main)

    copies = list(map(is_copy, logs))
    kept = [log for log, copy in zip(logs, copies, strict=True) if not copy]
    return kept, [file for log, copy in zip(logs, copies, strict=True) if copy for file in log.files]


def _agree(log: Log, main: Log) -> bool:
    """Whether each value is one that `main` has for that step, wherever it has any."""
    if not (log.step_column and main.step_column):
        return True
    for metric in _metrics(log) & _metrics(main):
        if is_numeric(log.table[metric]) and is_numeric(main.table[metric]):
            both = _curve(log, metric).merge(_curve(main, metric), on="step")
            same = np.isclose(both["value_x"], both["value_y"], rtol=1e-6, atol=0, equal_nan=True)
            if not pd.Series(same).groupby(both["step"]).any().all():
                return False
    return True


def _curve(log: Log, metric: str) -> pd.DataFrame:
    rows = log.table[log.table[metric].notna()]
    columns = {"step": parse_numbers(rows[log.step_column]), "value": rows[metric]}
    return pd.DataFrame({name: cells.to_numpy(float, na_value=np.nan) for name, cells in columns.items()})


def _is_state(log: Log) -> bool:
    return log.format == "hf_trainer_state" and _stem(log) == "trainer_state"


def _short_name(log: Log, base: Path, one_stem: bool) -> str:
    folder, stem = _folder(log), _stem(log)
    parts = folder.relative_to(base).parts if folder.is_relative_to(base) else ()
    if log.format != "tensorboard_events" and not (one_stem or _PLAIN_STEM.fullmatch(stem)):
        return "/".join((*parts, stem))
    if parts or log.format not in _NAMED_BY_TOOL:
        return "/".join(parts) or stem
    named = next(above for above in (folder, *folder.parents) if not _PLAIN_FOLDER.fullmatch(above.name))
    return folder.relative_to(named.parent).as_posix()


def _long_name(log: Log, base: Path) -> str:
    if log.format == "mlflow_metric" and log.run:
        run_id = next(path for path in log.files if path.name == "meta.yaml").parent.name
        return f"{log.run} ({run_id[:8]})"
    name = _relative(log, base).with_name(_stem(log)).as_posix()
    return f"{name}/{log.run}" if log.format == "xlsx" and log.run else name


def _full_name(log: Log, base: Path) -> str:
    return "/".join(filter(None, (_relative(log, base).as_posix(), log.run)))


def _clashing(logs: Sequence[Log], names: Sequence[str]) -> set[int]:
    """Logs may share a name if they hold different metrics, as one run's train.csv and eval.csv do."""
    holders = defaultdict(list)
    for place, (log, name) in enumerate(zip(logs, names, strict=True)):
        for metric in _metrics(log):
            holders[name, metric].append(place)
    return {place for places in holders.values() if len(places) > 1 for place in places}


def _metrics(log: Log) -> set[str]:
    others = {log.run_column, log.step_column, log.time_column, *log.attributes}
    return {name for name in log.table.columns if name not in others and column_key(name) != "epoch"}


def _relative(log: Log, base: Path) -> Path:
    return absolute(log.files[0]).relative_to(base)


def _folder(log: Log) -> Path:
    folder = absolute(log.files[0]).parent
    return folder.parent if _is_state(log) and _CHECKPOINT.fullmatch(folder.name) else folder


def _stem(log: Log) -> str:
    """Without a suffix of letters only, as a run may be called lr0.001."""
    return re.sub(r"(?<=.)(\.[A-Za-z]+)?(\.gz)?$", "", log.files[0].name, count=1)


def absolute(path: Path) -> Path:
    """Links are not followed, as a link's name is the one that the user chose."""
    return Path(os.path.normpath(path.absolute()))
