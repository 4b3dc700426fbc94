"""Read a run's settings from the files beside its log, and turn them into constant columns."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from archbook.common.errors import InputError
from archbook.common.phrases import column_key
from archbook.io import limits
from archbook.io.log import Log, Options, names_by_key
from archbook.io.naming import GENERIC_FOLDER, absolute
from archbook.io.records import JSON_DECODER, Record, Records, part
from archbook.io.source import Source

_SETTINGS_FILES = (
    *("hparams.yaml", "params.json", "config.json", "config.yaml", "config.yml"),
    *("args.yaml", "args.json", "opt.yaml"),
)
"""Where two give one key, the earlier wins: it is nearer to what the run used."""
_HYDRA_FILE = ".hydra/config.yaml"
_TRACKER_FORMATS = ("mlflow_metric", "mlflow_db", "trackio_db", "wandb_run")
_LOOKUP_TABLE = re.compile(r"(?:.*\.)?(?:id2label|label2id)")
_YAML_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # leaves every value as typed, and runs no tag
_MOST_LIST_ITEMS = 100
_MOST_LIST_CHARACTERS = 1000


def flat_settings(document: Record, path: Path) -> dict[str, str]:
    """Return settings as text. Nested keys are joined by dots, and a list is one setting."""
    leaves = list(islice(_leaves(document, ""), limits.COLUMNS + 1))  # YAML's aliases can make billions
    limits.check_shape(path, 0, len(leaves))
    return {name: text for name, text in leaves if text is not None}


def load_yaml(text: str) -> Any:
    """Parse YAML with every value left as text. Nesting that would overflow libyaml's stack is refused."""
    depth = 0
    for event in yaml.parse(text, _YAML_LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        limits.check_depth(depth)
    return yaml.load(text, _YAML_LOADER)


def add_settings_files(logs: Sequence[Log], base: Path) -> None:
    """Give each log the settings in its run's folder. Nothing above `base` is looked at."""
    described_by: dict[Path, list[Log]] = defaultdict(list)
    for log in logs:
        for file in _find_settings_files(log, base):
            described_by[file].append(log)

    for file, described in described_by.items():
        try:
            if _are_several_runs(described):
                raise InputError(
                    f"{file} lies beside the logs of several runs, and may describe any of them."
                )
            settings = _read_settings_file(file)
        except (InputError, OSError) as error:
            described[0].add_note(f"Passed over: {error}", "passed_over")
        else:
            for log in described:
                log.add_settings(settings, [file])


def settings_to_constants(logs: Sequence[Log], options: Options) -> None:
    """Fill in each log's `constants` from its settings. A setting is a number if it is one in every log."""
    setting_keys = {column_key(name) for log in logs for name in log.settings}
    if not setting_keys:
        return
    taken_keys = {"run", "file", "step"}
    for log in logs:
        columns = names_by_key(tuple(log.columns))
        for key in setting_keys.intersection(columns) - taken_keys - options.text:
            if log.table[columns[key]].nunique() > 1:  # some log measures it
                taken_keys.add(key)
    for log in logs:
        log.settings = _rename_clashing_settings(log, taken_keys)

    records = Records(logs[0].path, [log.settings for log in logs])
    table = records.to_frame(Options(text=options.text, decimal="."))
    values = {name: column.array.to_numpy(object, na_value=None) for name, column in table.items()}
    for row, log in enumerate(logs):
        log.constants = {name: values[name][row] for name in log.settings}


def _rename_clashing_settings(log: Log, taken_keys: set[str]) -> dict[str, str]:
    """Call a setting `params.NAME` if its name is taken, and drop one that a column of the log repeats."""
    columns = names_by_key(tuple(log.columns))
    settings = {}
    for name, text in log.settings.items():
        name, key = name.strip(), column_key(name)
        if key in columns and key not in taken_keys and _holds_only(log.table[columns[key]], text):
            continue
        if key in columns or key in taken_keys:
            name = f"params.{name}"
        if name and column_key(name) not in columns:
            settings[name] = text
    return settings


def _holds_only(column: pd.Series, text: str) -> bool:
    cells = column.dropna().unique()
    return len(cells) == 1 and str(cells[0]).removesuffix(".0") == text


def _find_settings_files(log: Log, base: Path) -> Iterator[Path]:
    """Yield the files that describe a log, nearest first.

    A folder such as `logs` or `version_0` is part of the run's folder. Hydra's file describes all below it.
    """
    if log.run_column or log.format in _TRACKER_FORMATS:
        return
    folder = log.folder
    names = [*_SETTINGS_FILES, _HYDRA_FILE]
    while absolute(folder).is_relative_to(base):
        for name in names:
            file = folder / name
            if file.is_file() and file not in log.files:
                yield file
        if absolute(folder) == base:
            break
        if not GENERIC_FOLDER.fullmatch(folder.name) and not folder.name.startswith("checkpoint-"):
            names = [_HYDRA_FILE]
        # Paths stay as the user gave them, and `parent` cannot leave "." or "..".
        folder = folder / ".." if folder.name in ("", "..") else folder.parent


def _are_several_runs(logs: Sequence[Log]) -> bool:
    """Whether logs of different runs have a format and a metric in common."""
    if len(logs) < 2:
        return False
    runs_with = defaultdict(set)
    for log in logs:
        for metric in log.metrics:
            runs_with[log.format, metric].add(log.home)
    return any(len(runs) > 1 for runs in runs_with.values())


def _read_settings_file(file: Path) -> dict[str, str]:
    text = Source.open(file).document()
    try:
        document = JSON_DECODER.decode(text) if file.suffix == ".json" else load_yaml(text)
        if not document:
            return {}
        if not isinstance(document, dict):
            raise InputError(f"{file} holds no settings by name.")
        if "_wandb" in document:  # W&B wraps each value
            del document["_wandb"]
            document = {name: part(document, name).get("value") for name in document}
        return flat_settings(document, file)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file} cannot be read as settings ({error}).") from None
    except yaml.YAMLError as error:  # its own message quotes the text, which may be a secret
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1}" if mark else ""
        raise InputError(f"{file} cannot be read as settings (it is not YAML{line}).") from None


def _leaves(node: Any, name: str, depth: int = 0) -> Iterator[tuple[str, str | None]]:
    """Yield the dotted name and the text of each value under a node. An empty value has no text."""
    limits.check_depth(depth)
    if isinstance(node, dict) and node and not _LOOKUP_TABLE.fullmatch(name):
        for key, value in node.items():
            if key == "<<":  # YAML's merge key brings in the keys of one mapping, or of several
                mappings = value if isinstance(value, list) else [value]
                for mapping in mappings:
                    yield from _leaves(mapping, name, depth + 1)
            else:
                yield from _leaves(value, f"{name}.{key}" if name else key, depth + 1)
    elif isinstance(node, list):
        yield name, _list_as_text(node, depth)
    elif node is None or isinstance(node, dict):
        yield name, None
    elif isinstance(node, bool):
        yield name, str(node).lower()
    else:
        yield name, str(node)


def _list_as_text(items: list[Any], depth: int) -> str:
    leaves = (leaf for item in items for leaf in _leaves(item, "", depth + 1))
    texts = [f"{name}: {text}" if name else str(text) for name, text in islice(leaves, _MOST_LIST_ITEMS)]
    return f"[{', '.join(texts)}]"[:_MOST_LIST_CHARACTERS]
