"""Read all the logs in files, globs and trees of runs, and give each its name and its settings."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from archbook.common.errors import InputError
from archbook.common.phrases import column_key, counted, listed
from archbook.io import baselines3, events, limits, mlflow, ray_tune, trainer, ultralytics, wandb_run
from archbook.io.copies import drop_copies
from archbook.io.event_folders import join_curve_folders, join_hparams_folders
from archbook.io.formats import is_named_as_table, read_file
from archbook.io.log import Log, NotALog, Options, reading_progress
from archbook.io.naming import absolute, name_runs
from archbook.io.restarts import split_whole_runs
from archbook.io.search import FileSearch, natural_order
from archbook.io.settings import add_settings_files, settings_to_constants

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Refusals = dict[Path, str]
"""The files that were opened and hold no log, each with a sentence that says why."""

_MOST_REFUSALS_SHOWN = 20
_NAMED_AS_RESULTS = re.compile(
    r"(?i)(?:final.)?(?:test|eval|val)[a-z]*(?:.(?:results?|metrics|scores?))?\.\w+"
)


def read(
    path: Paths,
    *,
    pattern: str | None = None,
    text: Collection[str] = (),
    decimal: str | None = None,
    samples: bool = False,
) -> list[Log]:
    """Read logs as they are, with nothing concealed. The first one's notes name the files passed over.

    Args:
        path: A file, a glob or a folder, or several.
        pattern: For text logs, a regular expression with a named group for each column.
        text: The columns that stay as typed even if they look numeric.
        decimal: "." or ",", for a file in which `1,234` could be either.
        samples: Whether to read the files in a folder that have a line for each problem of a benchmark.
            A glob for `samples_*` reads them too.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '.' or ',', not {decimal!r}.")
    options = Options(pattern, frozenset(map(column_key, text)), decimal, samples)
    paths = [os.fspath(path)] if isinstance(path, str | os.PathLike) else [os.fspath(item) for item in path]
    if not paths:
        raise InputError("No log was given. Name a file, a glob or a folder of runs.")
    names_samples = any(Path(path).name.startswith("samples_") for path in paths)
    search = FileSearch(has_pattern=bool(pattern), wants_samples=samples or names_samples)
    for given in paths:
        with _as_input_error(given):
            search.add(given)

    refusals: Refusals = {}
    logs = _join_parts(_read_files(search.files, options, refusals), search.files, refusals)
    logs, copies = drop_copies(logs)
    if not logs:
        error = NotALog(" ".join([f"There is no log in {', '.join(paths)}.", *list(refusals.values())[:1]]))
        error.files = list(search.files)
        raise error
    logs = _describe_runs(logs, search.base, options)
    _note_passed_over(logs, search, refusals, copies)
    return logs


def _read_files(is_named: dict[Path, bool], options: Options, refusals: Refusals) -> list[Log]:
    """Read each file, or each group of files that make one log. `is_named` is `FileSearch.files`."""
    groups = defaultdict(list)
    for path in is_named:
        with _as_input_error(path):
            groups[_group_of(path)].append(path)

    logs = []
    with reading_progress(counted(len(groups), "log"), len(groups)) as progress:
        for (kind, place), files in groups.items():
            named = any(is_named[file] for file in files)
            try:
                with _as_input_error(place):
                    logs += _read_group(kind, place, files, named, options)
            except NotALog as refusal:
                if named:
                    refusal.files = list(is_named)
                    raise
                refusals[place] = f"Passed over: {refusal}"
            progress.advance()
    pa.default_memory_pool().release_unused()  # Arrow would keep it, though only NumPy works from here on
    return logs


def _group_of(path: Path) -> tuple[str, Path]:
    """Return a kind and a place that the files of an MLflow run, a W&B run or a folder of events share."""
    limits.check_bytes(path, path.stat().st_size, limits.FILE_BYTES)
    if folder := mlflow.run_folder_of(path):
        return "mlflow", folder
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(wandb_run.MAGIC):
        return "wandb", path.parent.parent / path.name
    if events.is_events(head):
        return "events", path.parent if "tfevents" in path.name else path
    return "file", path


def _read_group(kind: str, place: Path, files: list[Path], named: bool, options: Options) -> list[Log]:
    if kind == "mlflow":
        return [mlflow.read_run(place, files)]
    if kind == "wandb":
        return wandb_run.read_runs(files, options)
    if kind == "events":
        logs = events.read_folder(sorted(files, key=natural_order))
        if logs[0].table.empty and not logs[0].settings:
            raise NotALog(f"{files[0]} holds no scalars.")
        return logs
    logs = read_file(place, options)
    # Any text file in a folder of runs can happen to look like a table.
    may_be_prose = not named and not is_named_as_table(place) and logs[0].format in ("csv", "markdown")
    if may_be_prose and logs[0].step_column is None:
        raise NotALog(f"{place} has no steps.")
    return logs


def _join_parts(logs: list[Log], files: Iterable[Path], refusals: Refusals) -> list[Log]:
    """Bring together the parts of a run that a tool spreads over several folders or files."""
    baselines3.share_timesteps(logs)
    event_folders = {file.parent for file in files if "tfevents" in file.name}
    kept = []
    for log in join_hparams_folders(join_curve_folders(logs, event_folders)):
        if log.format == "tensorboard_events" and log.table.empty:
            refusals[log.path] = f"Passed over: {log.path} holds settings, and no scalars."
        else:
            kept.append(log)
    return kept


def _describe_runs(logs: list[Log], base: Path, options: Options) -> list[Log]:
    """Give each run its name, settings, plan and state, which depend on the files around it."""
    name_runs(logs, base)
    add_settings_files(logs, base)
    mlflow.forget_unclosed_states(logs)
    trainer.drop_plans_of_best_checkpoints(logs)
    runs = []
    for log in logs:
        if log.format == "ray_tune":
            ray_tune.drop_repeated_config(log)
        elif ultralytics.is_results(log):
            ultralytics.apply_settings(log)
        runs += split_whole_runs(log)
    settings_to_constants(runs, options)
    return runs


def _note_passed_over(logs: list[Log], search: FileSearch, refusals: Refusals, copies: list[Path]) -> None:
    """Name in the first log's notes the files that are not read."""
    sentences = list(refusals.values())[:_MOST_REFUSALS_SHOWN]
    if others := len(refusals) - len(sentences):
        sentences.append(f"{counted(others, 'more file')} held no log.")
    used = {file for log in logs for file in log.files}
    if ignored := [path for path in search.ignored if path not in used]:
        sentences.append(f"Passed over, as no logs by their names: {_list_files(ignored, search.base)}.")
    if copies:
        names = _list_files(copies, search.base)
        sentences.append(f"Passed over, as second copies of a run that is read: {names}.")
    for sentence in sentences:
        logs[0].add_note(sentence, "passed_over")
    # One such as test_results.txt may still hold the scores.
    possible_results = [path.name for path in refusals if _NAMED_AS_RESULTS.fullmatch(path.name)]
    logs[0].unread += tuple(dict.fromkeys(possible_results))


def _list_files(paths: list[Path], base: Path) -> str:
    return listed([absolute(path).relative_to(base).as_posix() for path in paths], 5)


@contextmanager
def _as_input_error(path: Path | str) -> Iterator[None]:
    """Turn deep nesting, or a failure of the file system or of gzip, into an error that names the file."""
    try:
        yield
    except RecursionError:
        raise InputError(
            f"{path} is nested more than {limits.NESTING} levels deep, which is the limit. Flatten it."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        file = getattr(error, "filename", None) or path
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{file} cannot be read: {cause}.") from None
