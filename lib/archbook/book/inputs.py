"""Fingerprints of what a page depends on. Only content counts, never a time stamp.

An input's key is `file:PATH` (its bytes), `list:PATH` (the names in a folder) or `exists:PATH`, with PATH
from the book's root where it lies inside; other keys name things that are not files, such as packages.
"""

import glob
import hashlib
import json
import os
import stat
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from archbook.book.files import recall, remember
from archbook.book.layout import is_clutter, walk_files

Inputs = dict[str, str]

ABSENT = "absent"
LIBRARY = Path(__file__).parents[1]
_NOT_USED_BY_PAGES = ("cli", "lab", "template")
_WORTH_REMEMBERING_BYTES = 64_000
_SETTLED_NS = 2 * 10**9


class Rendered(NamedTuple):
    """What Sphinx reports of a site."""

    read: Inputs
    warnings: list[str]
    named: list[str]
    """The book's files that its pages link, embed or include."""


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Fingerprints:
    """Digests of files. With a `memory`, large files are read again only if the system saw them change."""

    def __init__(self, root: Path, memory: Path | None = None) -> None:
        self.root, self.memory = root, memory
        self.known = recall(memory) if memory else {}
        self.used: dict[str, list[Any]] = {}

    def of(self, key: str) -> str:
        kind, name = key.split(":", 1)
        path = self.root / name
        try:
            if kind == "list":
                return digest_of(sorted(entry.name for entry in path.iterdir() if not is_clutter(entry.name)))
            status = path.stat()
            return (
                self._content(path, status) if kind == "file" and stat.S_ISREG(status.st_mode) else "present"
            )
        except (OSError, ValueError):
            return ABSENT

    def again(self, inputs: Inputs) -> Inputs:
        return {key: self.of(key) for key in inputs}

    def files(self, paths: Iterable[Path]) -> Inputs:
        keys = (f"file:{name_from(self.root, path)}" for path in paths)
        return {key: self.of(key) for key in keys}

    def matching(self, pattern: str) -> Inputs:
        """The files that a glob matches, and those in the folders that it matches."""
        found = [self.root / name for name in sorted(glob.glob(pattern, root_dir=self.root, recursive=True))]  # noqa: PTH207
        return self.files(file for path in found for file in (walk_files(path) if path.is_dir() else [path]))

    def folder(self, folder: Path) -> str:
        return digest_of(self.files(walk_files(folder)))

    def save(self) -> None:
        if self.memory and self.used != self.known:
            remember(self.memory, self.used)

    def _content(self, path: Path, status: os.stat_result) -> str:
        # No program can set a file's change time back, though Windows keeps none.
        stamp = [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]
        known = self.used.get(str(path)) or self.known.get(str(path))
        if known and known[:-1] == stamp:
            self.used[str(path)] = known
            return known[-1]
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS  # else it may change within the same tick
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if settled and status.st_size >= _WORTH_REMEMBERING_BYTES and sys.platform != "win32":
            self.used[str(path)] = [*stamp, digest]
        return digest


def name_from(root: Path, path: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


@cache
def environment() -> Inputs:
    """The library's own code, Python's version, and the version of every installed package."""
    code = hashlib.sha256()
    for entry in sorted(LIBRARY.iterdir()):
        if entry.name not in _NOT_USED_BY_PAGES and not is_clutter(entry.name):
            for path in walk_files(entry) if entry.is_dir() else [entry]:
                code.update(path.relative_to(LIBRARY).as_posix().encode() + b"\0" + path.read_bytes())
    found = {"library:archbook": code.hexdigest(), "package:Python": sys.version.split()[0]}
    for folder in filter(Path.is_dir, map(Path, sys.path)):
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            if name.endswith((".dist-info", ".egg-info")):
                package, _, version = name.rpartition(".")[0].partition("-")
                found.setdefault(f"package:{package}", version)
    return found


def explain_change(before: Inputs, now: Inputs) -> str | None:
    """Why something must be made again, in a few words; None if it need not be."""
    changed = [key for key in now | before if before.get(key, ABSENT) != now.get(key, ABSENT)]
    if not changed:
        return None
    reasons = [_describe(key, before.get(key, ABSENT), now.get(key, ABSENT)) for key in changed]
    reasons = list(dict.fromkeys(reasons))
    return ", ".join(reasons[:3]) + (f" and {len(reasons) - 3} more" if len(reasons) > 3 else "")


def _describe(key: str, before: str, now: str) -> str:
    kind, name = key.split(":", 1)
    if before == ABSENT:
        return f"{name} is new"
    if now == ABSENT:
        return f"{name} is gone"
    if kind == "package":
        return f"{name} went from {before} to {now}"
    return f"the files in {name} changed" if kind == "list" else f"{name} changed"
