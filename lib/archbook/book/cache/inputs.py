"""Digests of what a step of the build depends on. Only content counts, never a time stamp.

An input's key is `file:PATH` (its bytes), `list:PATH` (the names in a folder) or `exists:PATH`, with PATH
from the book's root where it lies inside. Other keys name things that are not files, such as packages.
"""

import glob
import hashlib
import json
import os
import stat
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from archbook.book.layout import LIBRARY, Book, files_at, is_clutter
from archbook.common.writing import write_file

Inputs = dict[str, str]
"""The digest of each input, by its key."""

ABSENT = "absent"
_NOT_USED_BY_PAGES = ("cli", "lab", "template")
_WORTH_REMEMBERING_BYTES = 64_000
_SETTLED_NS = 2 * 10**9
"""A file that changed more recently could change again within the same tick of the file system's clock."""


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def read_cache(path: Path) -> dict[str, Any]:
    """A JSON file of the cache. One that is missing or damaged counts as empty."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


class Fingerprints:
    """Computes the digests of a book's inputs."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def key(self, kind: str, path: Path) -> str:
        if path.is_relative_to(self.root):
            path = path.relative_to(self.root)
        return f"{kind}:{path.as_posix()}"

    def of(self, key: str) -> str:
        """The digest that an input has now."""
        kind, name = key.split(":", 1)
        path = self.root / name
        try:
            if kind == "list":
                return digest_of(sorted(entry.name for entry in path.iterdir() if not is_clutter(entry.name)))
            status = path.stat()
            if kind == "file" and stat.S_ISREG(status.st_mode):
                return self._file_digest(path, status)
        except (OSError, ValueError):
            return ABSENT
        return "present"

    def of_files(self, paths: Iterable[Path]) -> Inputs:
        keys = [self.key("file", path) for path in paths]
        return {key: self.of(key) for key in keys}

    def of_glob(self, pattern: str) -> Inputs:
        """The files that a glob matches, and those in the folders that it matches."""
        names = sorted(glob.glob(pattern, root_dir=self.root, recursive=True))  # noqa: PTH207
        return self.of_files(file for name in names for file in files_at(self.root / name))

    def of_tree(self, path: Path) -> str:
        """One digest for a file, or for everything in a folder."""
        return digest_of(self.of_files(files_at(path)))

    def _file_digest(self, path: Path, status: os.stat_result) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


class Cache(Fingerprints):
    """The digests for one build. A large file is read again only if the system has seen it change.

    With `force`, nothing that an earlier build left is trusted.
    """

    def __init__(self, book: Book, force: bool = False) -> None:
        super().__init__(book.root)
        self.book = book
        self.force = force
        self.file = book.cache / "digests.json"
        # The digest of each large file, by its path and change stamp.
        self.known = {} if force else read_cache(self.file)
        self.used: dict[str, str] = {}

    def save(self) -> None:
        with suppress(OSError):  # it only saves time
            write_file(self.file, json.dumps(self.used))

    def _file_digest(self, path: Path, status: os.stat_result) -> str:
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        if not is_settled or status.st_size < _WORTH_REMEMBERING_BYTES or sys.platform == "win32":
            return super()._file_digest(path, status)
        key = f"{path} {change_stamp(status)}"
        if key not in self.known:
            self.known[key] = super()._file_digest(path, status)
        self.used[key] = self.known[key]
        return self.used[key]


def change_stamp(status: os.stat_result) -> list[int]:
    """It differs after any edit, since no program can set a change time back. Windows keeps no such time."""
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


@cache
def environment() -> Inputs:
    """The inputs of every step: archbook's own code, and the versions of Python and of every package."""
    code = hashlib.sha256()
    for entry in sorted(LIBRARY.iterdir()):
        if entry.name not in _NOT_USED_BY_PAGES and not is_clutter(entry.name):
            for path in files_at(entry):
                code.update(bytes(path.relative_to(LIBRARY)) + b"\0" + path.read_bytes())
    inputs = {"library:archbook": code.hexdigest(), "package:Python": sys.version.split()[0]}
    # importlib.metadata would open a file for each package, and take most of a quick build's time.
    for folder in sys.path:
        for record in sorted(Path(folder).glob("*.*-info")):  # .dist-info or .egg-info
            package, _, version = record.stem.partition("-")
            inputs.setdefault(f"package:{package}", version)
    return inputs
