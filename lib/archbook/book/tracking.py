"""Notice which files the running process reads, lists or looks for, through Python's audit hook."""

import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from archbook.book.inputs import LIBRARY, Fingerprints, name_from
from archbook.book.layout import BUILD

_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/System", "/Library", "~/.cache")


class Tracker:
    """Calls `report(key, digest)` once for each input, before it is read: a later edit is then never missed.

    Installed packages are left out, as their versions stand for them. A hook cannot be removed, so this is
    for processes that do one job. `mirror` is a folder whose files stand for the book's own.
    """

    def __init__(self, root: Path, report: Callable[[str, str], None], mirror: Path | None = None) -> None:
        self.root, self.report, self.mirror = root, report, mirror
        self.fingerprints = Fingerprints(root)
        self.seen: set[tuple[str, str]] = set()
        self.thread = threading.local()
        self.sees_listings = True
        installed = [LIBRARY, site.getusersitepackages(), *site.getsitepackages(), root / BUILD]
        installed += [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
        installed += [entry for entry in sys.path if entry.endswith(("site-packages", ".zip"))]
        installed += [
            Path(prefix, name) for prefix in (sys.prefix, sys.base_prefix) for name in ("etc", "share")
        ]
        self.never = _prefixes(installed)
        self.in_book = _prefixes([root])
        self.system = _prefixes([Path(folder).expanduser() for folder in _SYSTEM_FOLDERS])

    def start(self) -> None:
        sys.addaudithook(self._audit)
        self._watch_lookups()
        self._compile_helpers_afresh()

    def watch_missing_modules(self, folders: list[str]) -> None:
        """A cell may try an import that fails today, and that a new helper module would satisfy."""
        # Whatever searches the path probes the folders themselves.
        self.seen |= {(kind, folder) for kind in ("exists", "file") for folder in folders}

        def find_spec(name: str, package_path: object = None, target: object = None) -> None:
            importer = sys._getframe(1)
            while importer.f_back and "importlib" in importer.f_code.co_filename:
                importer = importer.f_back
            if package_path is None and not importer.f_code.co_filename.startswith(self.never):
                for folder in folders:
                    self._note("exists", Path(folder, f"{name}.py"))
                    self._note("exists", Path(folder, name))

        sys.meta_path.append(SimpleNamespace(find_spec=find_spec))

    def ignore(self, folder: Path) -> None:
        self.never += _prefixes([folder])

    @contextmanager
    def _paused(self) -> Iterator[None]:
        before, self.thread.unwatched = getattr(self.thread, "unwatched", False), True
        try:
            yield
        finally:
            self.thread.unwatched = before

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            self._note("written" if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) else "file", path)
        elif event == "sqlite3.connect":
            self._note("file", arguments[0])
        # Any import lists the book's root, and a new file there is no reason to run again.
        elif event in ("os.listdir", "os.scandir") and self.sees_listings:
            by_import = "importlib" in sys._getframe(1).f_code.co_filename
            if not by_import:
                self._note("list", arguments[0] or ".")

    def _note(self, kind: str, given: Any) -> None:
        if getattr(self.thread, "unwatched", False) or not isinstance(given, str | bytes | os.PathLike):
            return
        path = self._tracked(given)
        if path is None or (kind, path) in self.seen or ("written", path) in self.seen:
            return
        self.seen.add((kind, path))
        if kind != "written" and (kind != "exists" or self._absence_matters(path)):
            key = f"{kind}:{name_from(self.root, Path(path))}"
            with self._paused():
                self.report(key, self.fingerprints.of(key))

    def _absence_matters(self, path: str) -> bool:
        """Outside the book, libraries probe all sorts of places. Only a glob's search counts there."""
        in_book = (path + os.sep).startswith(self.in_book)
        return in_book or any(("list", str(folder)) in self.seen for folder in Path(path).parents)

    def _tracked(self, given: Any) -> str | None:
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100 (it must not follow links)
        if os.pardir in (typed := Path(os.fsdecode(given))).parts:
            with self._paused():  # after a link, `..` leads to the parent of its target
                if os.path.realpath(typed) != os.path.realpath(path):
                    path = str(typed.absolute())
        if self.mirror and (path + os.sep).startswith(f"{self.mirror}{os.sep}"):
            path = str(self.root) + path.removeprefix(str(self.mirror))
        folder = path + os.sep
        if folder.startswith(self.never) or "__pycache__" in path:
            return None
        return path if folder.startswith(self.in_book) or not folder.startswith(self.system) else None

    def _watch_lookups(self) -> None:
        """`Path.exists` and its kin raise no audit event, and Python offers no other hook for them."""

        def watched(original: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(original)
            def look_up(path: Any, *arguments: Any, **options: Any) -> Any:
                self._note("exists", path)
                return original(path, *arguments, **options)

            for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in abilities:
                    abilities.add(look_up)
            return look_up

        os.stat, os.lstat, os.access = watched(os.stat), watched(os.lstat), watched(os.access)

    def _compile_helpers_afresh(self) -> None:
        """Python trusts cached bytecode if the source has kept its size and time stamp."""

        def finder_for(folder: str) -> FileFinder:
            with self._paused():
                if self._tracked(folder) is None or not Path(folder).is_dir():
                    raise ImportError  # the usual finders take over
            return FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FreshLoader, [".py"]))

        sys.path_hooks.insert(0, finder_for)
        for folder in [folder for folder in sys.path_importer_cache if self._tracked(folder)]:
            del sys.path_importer_cache[folder]


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _prefixes(folders: list[Any]) -> tuple[str, ...]:
    return tuple({str(folder).rstrip(os.sep) + os.sep for folder in folders})
