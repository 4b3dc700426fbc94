"""Find the separate experiments in a folder that cannot be read as one."""

import glob
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from archbook.data.guess.baseline import word_pattern
from archbook.io import limits
from archbook.io.formats import is_named_as_table

_MOST_OF_A_KIND = 4
_SEARCHED_CHARACTERS = 2**20
_ANY = "\0"
"""Stands for a star until the rest of a glob has been escaped."""


def find_experiments(folder: Path, baseline: str) -> list[str]:
    """Globs for the files that are named like one of the baseline's, then tables that hold the baseline."""
    files = list(islice(folder.rglob("*"), limits.FILES + 1))
    if len(files) > limits.FILES:  # searching so many would hold the refusal up
        return []
    word = word_pattern(baseline)
    globs, tables = Counter[str](), []
    for file in sorted(files):
        is_table = is_named_as_table(file)
        if not (is_table or "tfevents" in file.name) or not file.is_file():
            continue
        name = file.relative_to(folder).as_posix()
        if word.search(name):
            globs[_glob_like(name, word)] += 1
        elif is_table and word.search(_start_of(file)):
            tables.append(file)
    tables.sort(key=lambda file: ("seed" not in file.name, "ablation" not in file.name, len(file.parts)))
    root = glob.escape(folder.as_posix())
    commonest = [f"{root}/{pattern}" for pattern, _ in globs.most_common(_MOST_OF_A_KIND)]
    return [*commonest, *map(str, tables[:_MOST_OF_A_KIND])]


def _start_of(file: Path) -> str:
    try:
        with file.open(encoding="utf-8", errors="replace") as text:
            return text.read(_SEARCHED_CHARACTERS)
    except OSError:
        return ""


def _glob_like(name: str, baseline: re.Pattern[str]) -> str:
    """dense_seed1/log.csv gives */log.csv, and dense_history.json gives *_history.json."""
    name = re.sub(r"(?<=tfevents).*|\d+", _ANY, baseline.sub(_ANY, name))
    *folders, file = name.split("/")
    folders = [_ANY if _ANY in folder else folder for folder in folders]
    return re.sub(f"{_ANY}+", "*", glob.escape("/".join([*folders, file])))
