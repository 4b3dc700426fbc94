"""Read the logs that `update` is given, and name their runs as the stored ones are named.

A run's name is a stretch of its path, and which stretch depends on the logs that it is read with. Read with
its siblings, runs/wide/s2/log.csv is `wide/s2`. Read alone it would be `s2`, and match no stored run.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from archbook.book.layout import SPEC
from archbook.data import read_spec
from archbook.data.files import FILES, Contents, path_shortener, read_files, shorten_paths
from archbook.io import Log, tidy
from archbook.io.naming import absolute

_NAMES_NO_RUN = re.compile(r"checkpoint-\d+|.*tfevents.*")
"""Parts of a path that come and go while a run goes on."""


def read_new_logs(paths: Sequence[str], folder: Path, stored: Contents) -> tuple[list[Log], dict[Path, str]]:
    """Read logs by the rules of the dataset in `folder`, with their private values hidden.

    Returns the logs, and each file with its path as it is shown.
    """
    if not paths:
        return [], {}
    paths = [name for path in paths for name in _log_paths(path, folder)]
    stored_logs = [log for logs in stored.logs.values() for log in logs]
    # Each column must get the type that it has in the stored logs.
    text = {name for options in stored.read_options.values() for name in options.text}
    numbers: set[str] = set()
    for log in stored_logs:
        text.update(log.table.select_dtypes(exclude="number").columns)
        numbers.update(log.table.select_dtypes("number").columns)
    text -= numbers
    stored_tables, logs = read_files(paths, replace(stored.read_options[FILES], text=frozenset(text)))
    files = [file for log in logs for file in log.files]
    shown, concealer = path_shortener(paths, files), stored.concealer

    # If a stored run is among them under its stored name, they were read as the stored ones were.
    are_named_alike = {concealer.label(log.run) for log in logs} & {log.run for log in stored_logs}
    named = []
    for log in logs:
        file = absolute(log.files[0])
        model = max(stored_logs, key=partial(_likeness, log.format, file))
        log = shorten_paths(log, paths, shown)
        if not are_named_alike:
            run = _renamed(log.run, file, model.run, model)
            home = _renamed(log.home, file, model.home, model)
            log = replace(log, run=run, home=home)
        named.append(_placed_beside(model, log, file))
    for table in stored_tables:
        named += tidy.read_stored(table)
    return concealer.logs(named), {absolute(file): concealer.text(shown(file)) for file in files}


def _log_paths(path: str, folder: Path) -> list[str]:
    """Another dataset's folder, such as the lab writes, stands for the files that it names."""
    if absolute(Path(path)) == folder or not Path(path, SPEC).is_file():
        return [path]
    spec = read_spec(Path(path, SPEC))
    entries = [entry for table in (spec, *spec.tables.values()) for entry in table.files]
    entries += filter(None, (spec.runs_table, spec.normalize))
    return [str(Path(path, entry)) for entry in entries]


def _likeness(log_format: str, file: Path, stored: Log) -> tuple:
    """How good a model a stored log is for a new one: by its file's name, its format, then its folders."""
    shared_parts = set(_parts(stored.files[0])) & set(_parts(file))
    return stored.files[0].name == file.name, stored.format == log_format, len(shared_parts)


def _renamed(name: str, file: Path, model_name: str, model: Log) -> str:
    """The name that takes as much of a file's path as the model's name takes of the model's."""
    parts = _parts(file)
    taken, wanted = _span(name, parts), _span(model_name, _parts(model.files[0]))
    if taken is None or wanted is None:
        return name
    not_from_the_path = name.split("/")[len(parts[taken]) :]
    return "/".join(parts[wanted] + not_from_the_path)


def _placed_beside(model: Log, log: Log, file: Path) -> Log:
    """The log, as if its run lay in the folder that holds the model's run."""
    parts, model_parts = _parts(file), _parts(model.files[0])
    run, model_run = _span(log.run, parts), _span(model.run, model_parts)
    if run is None or model_run is None:
        return log
    last = parts[-1] if _NAMES_NO_RUN.fullmatch(file.name) else file.name
    return replace(log, files=(Path(*model_parts[: model_run.start], *parts[run.start : -1], last),))


@cache
def _parts(file: Path) -> list[str]:
    """The parts of a path that may name a run, without the file's suffix."""
    *folders, name = [part for part in file.parts if not _NAMES_NO_RUN.fullmatch(part)] or [""]
    return [*folders, re.sub(r"(?<=.)(\.[A-Za-z]+)?(\.gz)?$", "", name, count=1)]


def _span(name: str, parts: list[str]) -> slice | None:
    """Where a name, or else its beginning, lies among a path's parts; counted from the path's end."""
    words = name.split("/")
    for length in range(len(words), 0, -1):
        for start in range(len(parts) - length, -1, -1):
            if parts[start : start + length] == words[:length]:
                return slice(start - len(parts), start + length - len(parts) or None)
    return None
