"""Name runs after where their files lie. One run gets one name, however many files it has."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from archbook.io.log import Log

_GENERIC_STEM = re.compile(
    r"(?i)(?:(?:train|training|eval|val|all)[-_]?)?(?:logs?|metrics|history|results?|output|progress|scalars)"
    r"|train|eval|val|main|out|stdout|trainer_(?:state|log)|results_\d{4}-.*|evaluations|(?:\d+\.)?monitor"
)
"""The name of a file, such as `metrics`, that says nothing of its run."""
GENERIC_FOLDER = re.compile(r"version_\d+|lightning_logs|logs?|train|validation|eval|tb|tensorboard")
SPLIT = re.compile(r"(?i)train(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?|test(?:ing)?")
"""The name of a split of the data."""
_CHECKPOINT = re.compile(r"checkpoint-\d+")
_FORMATS_WITH_A_FOLDER_A_RUN = ("tensorboard_events", "hf_trainer_state", "lightning_csv", "ray_tune")
_CONSOLE_FORMATS = ("text_log", "hf_trainer_console")


def name_runs(logs: Sequence[Log], base: Path) -> None:
    """Give each log a `run` and a `home`.

    Unless the log names its run, the name is its path from `base`, without a file name such as metrics.csv.
    Where two logs would then clash, both get longer names as `run`, and keep the short one as `home`.
    """
    share_a_file_name = len(logs) > 1 and len({log.path.name for log in logs}) == 1
    wandb_runs_in = Counter(run_folder(log) for log in logs if log.format == "wandb_run")
    homes = {log: log.run or _short_name(log, base, share_a_file_name, wandb_runs_in) for log in logs}
    names = dict(homes)
    for longer_name in (_long_name, _full_name):
        for log in _clashing_logs(names):
            names[log] = longer_name(log, base)
    _join_consoles_to_runs(homes)

    # In a tracker, seeds are often given one name, which is then the variant's, so it is kept as a setting.
    keeps_given_names = any(log.id and log.run not in ("", name) for log, name in names.items())
    for log, name in names.items():
        if keeps_given_names and log.id:
            log.settings = {"run_name": log.run} | log.settings
        log.home = name if log.run else homes[log]  # runs that a tool named alike do not share a folder
        log.run = name


def run_folder(log: Log) -> Path:
    """Return the folder of a log's run, which lies above W&B's own folders and the Trainer's checkpoints."""
    folder = absolute(log.folder)
    if log.format == "wandb_run":
        return folder.parent.parent if folder.parent.name == "wandb" else folder.parent
    if is_trainer_state(log) and _CHECKPOINT.fullmatch(folder.name):
        return folder.parent
    return folder


def file_stem(log: Log) -> str:
    """Return the name of a log's file without its suffix. That is letters only, as a run may be lr0.001."""
    return re.sub(r"(?<=.)(\.[A-Za-z]+)?(\.gz)?$", "", log.path.name, count=1)


def is_trainer_state(log: Log) -> bool:
    return log.format == "hf_trainer_state" and file_stem(log) == "trainer_state"


def absolute(path: Path) -> Path:
    """Make a path absolute without following links, as a link's name is the one that the user chose."""
    return Path(os.path.normpath(path.absolute()))


def _short_name(log: Log, base: Path, share_a_file_name: bool, wandb_runs_in: Counter[Path]) -> str:
    folder = run_folder(log)
    parts = folder.relative_to(base).parts if folder.is_relative_to(base) else ()
    if log.format == "wandb_run":
        if not parts or wandb_runs_in[folder] > 1:
            parts += (log.id,)
    elif not share_a_file_name and not has_generic_file_name(log):
        parts += (file_stem(log),)
    if parts:
        return "/".join(parts)
    if log.format not in _FORMATS_WITH_A_FOLDER_A_RUN:
        return file_stem(log)
    # The user named the run's own folder, so its name is looked for there and above.
    named = next(above for above in (folder, *folder.parents) if not GENERIC_FOLDER.fullmatch(above.name))
    return folder.relative_to(named.parent).as_posix()


def _long_name(log: Log, base: Path) -> str:
    """Name a log with its tracker's id, or with its file's stem."""
    if log.id and log.run:
        return f"{log.run} ({log.id[:8]})"
    name = absolute(log.path).relative_to(base).with_name(file_stem(log)).as_posix()
    if log.format in ("xlsx", "markdown") and log.run:
        return f"{name}/{log.run}"
    return name


def _full_name(log: Log, base: Path) -> str:
    parts = (absolute(log.path).relative_to(base).as_posix(), log.run, log.id)
    return "/".join(part for part in parts if part)


def _clashing_logs(names: dict[Log, str]) -> set[Log]:
    """Return the logs that share a name, and either have a metric in common or are all a tracker's.

    Others may share a name, as one run's train.csv and eval.csv do.
    """
    logs_called = Counter(names.values())
    holders = defaultdict(set)
    for log, name in names.items():
        if logs_called[name] == 1:
            continue
        for metric in log.metrics:
            holders[name, metric].add(log)
        if log.id:
            holders[name, ""].add(log)
    return set().union(*(logs for logs in holders.values() if len(logs) > 1))


def _join_consoles_to_runs(homes: dict[Log, str]) -> None:
    """Give a folder's only console log, whatever it is called, to the one run whose other logs lie there."""
    logs_in = defaultdict(list)
    for log in homes:
        logs_in[run_folder(log)].append(log)
    for logs in logs_in.values():
        consoles = [log for log in logs if log.format in _CONSOLE_FORMATS]
        others = [log for log in logs if log.format not in _CONSOLE_FORMATS]
        is_one_run = len({homes[log] for log in others}) == 1
        if len(consoles) == 1 and is_one_run and all(map(has_generic_file_name, others)):
            homes[consoles[0]] = homes[others[0]]


def has_generic_file_name(log: Log) -> bool:
    return log.format == "tensorboard_events" or _GENERIC_STEM.fullmatch(file_stem(log)) is not None
