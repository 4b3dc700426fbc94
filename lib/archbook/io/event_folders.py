"""Join to a run the folders of event files that Keras, `add_scalars` and `add_hparams` make inside it."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from archbook.io.log import Log
from archbook.io.naming import SPLIT
from archbook.io.points import concat_points, log_from_marked_points

Parts = dict[Log, dict[str, str]]
"""The logs that make up one run, each with the new names of its metrics."""


def join_curve_folders(logs: Sequence[Log], event_folders: Collection[Path]) -> list[Log]:
    """Join the folder that Keras makes for each split, and the one that `add_scalars` makes for each key.

    `event_folders` are all the folders that have an event file, even one without scalars.
    """
    only_log_in = {folder: group[0] for folder, group in _logs_by_folder(logs).items() if len(group) == 1}
    runs = _key_parts(only_log_in.values(), event_folders)
    keyed = set().union(*runs.values())
    for run, parts in _split_parts(only_log_in, keyed).items():
        runs.setdefault(run, {}).update(parts)

    inner = set().union(*runs.values())
    for run, parts in runs.items():
        if run in only_log_in and only_log_in[run] not in inner:  # the run's own event file comes first
            runs[run] = {only_log_in[run]: {}} | parts
    return _replace_parts(logs, runs)


def join_hparams_folders(logs: Sequence[Log]) -> list[Log]:
    """Join the folder to which `add_hparams` writes a run's settings and its final values.

    Several such folders with different settings are a sweep that shares one writer, and stay apart.
    """
    logs_in = _logs_by_folder(logs)
    inside = defaultdict(list)
    for folder, group in logs_in.items():
        for log in group:
            if log.settings and log.points is not None and log.points["metric"].is_unique:
                inside[folder.parent].append(log)
    runs: dict[Path, Parts] = {}
    for folder, parts in inside.items():
        if len(logs_in[folder]) == 1 and all(part.settings == parts[0].settings for part in parts):
            (main,) = logs_in[folder]
            # A final value is logged at step 0, so it cannot go on the curve of the same name.
            new_names = {name: f"{name} (hparams)" for name in main.metrics}
            runs[folder] = {main: {}} | dict.fromkeys(parts, new_names)
    return _replace_parts(logs, runs)


def _logs_by_folder(logs: Sequence[Log]) -> defaultdict[Path, list[Log]]:
    folders = defaultdict(list)
    for log in logs:
        if log.format == "tensorboard_events":
            folders[log.folder].append(log)
    return folders


def _key_parts(logs: Collection[Log], event_folders: Collection[Path]) -> dict[Path, Parts]:
    """Find the folders of `add_scalars`: PyTorch writes RUN/TAG_KEY, and tensorboardX RUN/TAG/KEY."""
    runs: dict[Path, Parts] = {}
    has_a_split = False
    for log in logs:
        if len(log.metrics) != 1:
            continue
        (tag,) = log.metrics
        before_key = f"{re.escape(tag.replace('/', '_'))}_|{re.escape(tag)}/"
        match = re.fullmatch(rf"(.*/)?(?:{before_key})([^/]+)", log.folder.as_posix())
        if not match:
            continue
        run, key = Path(match[1] or ""), match[2]
        is_split = SPLIT.fullmatch(key) is not None
        if is_split or run in event_folders:
            runs.setdefault(run, {})[log] = {tag: f"{tag}/{key}"}
            has_a_split |= is_split
    if len(runs) == 1 and not has_a_split:
        return {}  # with no other run to compare it with, its keys may be the arms
    return runs


def _split_parts(only_log_in: dict[Path, Log], taken: set[Log]) -> dict[Path, Parts]:
    """Find the folders such as RUN/train and RUN/validation. A tag that two share gets their names."""
    splits_of = defaultdict(list)
    for folder, log in only_log_in.items():
        if SPLIT.fullmatch(folder.name) and log not in taken:
            splits_of[folder.parent].append(log)

    # A tag is renamed in every run or in none, though one may have stopped before its first validation.
    shared_tags, has_several_parts = set(), False
    for run, splits in splits_of.items():
        parts = [*splits, only_log_in[run]] if run in only_log_in else splits
        has_several_parts |= len(parts) > 1
        counts = Counter(tag for log in parts for tag in (*log.metrics, *log.rare))
        shared_tags |= {tag for tag, count in counts.items() if count > 1}
    if not has_several_parts:
        return {}
    return {
        run: {log: {tag: f"{log.folder.name}/{tag}" for tag in shared_tags} for log in splits}
        for run, splits in splits_of.items()
    }


def _replace_parts(logs: Sequence[Log], runs: dict[Path, Parts]) -> list[Log]:
    """Put each run, as one log, in the place of its first part."""
    joined = {next(iter(parts)): _join(parts, folder) for folder, parts in runs.items()}
    all_parts = set().union(*runs.values())
    return [joined.get(log, log) for log in logs if log in joined or log not in all_parts]


def _join(parts: Parts, folder: Path) -> Log:
    frames = []
    for log, new_names in parts.items():
        assert log.points is not None
        frames.append(log.points.assign(metric=log.points["metric"].cat.rename_categories(new_names)))
    notes = [note for log in parts for note in log.notes]
    first = next(iter(parts))
    joined = log_from_marked_points(first.format, first.files, concat_points(frames), notes)
    joined.notes = tuple(dict.fromkeys(joined.notes))
    joined.gathered_in = folder
    for log in parts:
        joined.add_settings(log.settings, log.files)
    return joined
