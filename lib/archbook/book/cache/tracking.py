"""Notice which files the running process reads, lists or looks for, through Python's audit hook."""

import os
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import wraps
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from archbook.book.cache.inputs import Fingerprints
from archbook.book.layout import BUILD, LIBRARY

_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/System", "/Library", "~/.cache")


class Tracker(Fingerprints):
    """Calls `report(key, digest)` once for each input, before it is read, so that no later edit is missed.

    It starts at once. An audit hook cannot be removed, so this is for processes that do one job.

    Args:
        root: The book's root.
        report: Is given each input's key and digest.
        mirror: A folder whose files stand for the book's own.
        scratch: A folder whose files are no inputs.
    """

    def __init__(
        self, root: Path, report: Callable[..., None], mirror: Path | None = None, scratch: Path | None = None
    ) -> None:
        super().__init__(root)
        self.report, self.mirror = report, mirror
        self.seen: set[tuple[str, str]] = set()
        self.tracks_listings = True
        self.ignored_folders = _as_prefixes(root / BUILD, scratch, *_installation_folders())
        self.system_folders = _as_prefixes(*(Path(folder).expanduser() for folder in _SYSTEM_FOLDERS))
        sys.addaudithook(self._audit)
        self._watch_lookups()
        self._ignore_cached_bytecode()

    def watch_missing_modules(self, folders: list[str]) -> None:
        """Track the imports that fail, since a new module in one of these folders would satisfy them."""
        # Whatever searches the import path probes the folders themselves.
        self.seen |= {(kind, folder) for kind in ("exists", "file") for folder in folders}

        def find_spec(name: str, package_path: object = None, target: object = None) -> None:
            importer = sys._getframe(1)
            while importer.f_back and "importlib" in importer.f_code.co_filename:
                importer = importer.f_back
            if package_path is None and not importer.f_code.co_filename.startswith(self.ignored_folders):
                for folder in folders:
                    self._note("exists", Path(folder, f"{name}.py"))
                    self._note("exists", Path(folder, name))

        sys.meta_path.append(SimpleNamespace(find_spec=find_spec))  # last, so it sees only the failures

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            self._note("written" if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) else "file", path)
        elif event == "sqlite3.connect":
            self._note("file", arguments[0])
        elif event in ("os.listdir", "os.scandir") and self.tracks_listings:
            # Any import lists the book's root, and a new file there is no reason to run again.
            by_import = "importlib" in sys._getframe(1).f_code.co_filename
            if not by_import:
                self._note("list", arguments[0] or ".")

    def _note(self, kind: str, given: Any) -> None:
        """Report an input, unless it was reported before, or this process wrote it."""
        if not isinstance(given, str | bytes | os.PathLike):
            return
        path = self._tracked_path(given)
        if path is None or (kind, path) in self.seen or ("written", path) in self.seen:
            return
        self.seen.add((kind, path))  # first, as taking its digest leads back here
        if kind == "written" or (kind == "exists" and not self._absence_matters(path)):
            return
        key = self.key(kind, Path(path))
        self.report(key, self.of(key))

    def _absence_matters(self, path: str) -> bool:
        """Outside the book, libraries probe all sorts of places. Only a glob's search counts there."""
        if ("file", path) in self.seen:  # its content counts already
            return False
        is_searched = any(("list", str(folder)) in self.seen for folder in Path(path).parents)
        return is_searched or _is_in(path, self.root)

    def _tracked_path(self, given: Any) -> str | None:
        """The absolute path of an input; None for a file of Python, a package, the system or the build."""
        typed = os.fsdecode(given)
        path = os.path.abspath(typed)  # noqa: PTH100 (it must not follow links)
        if os.pardir in Path(typed).parts:  # after a link, `..` leads to the parent of its target
            whole = Path(typed).absolute()
            if os.path.realpath(whole) != os.path.realpath(path):
                path = str(whole)
        if self.mirror and _is_in(path, self.mirror):
            path = str(self.root) + path.removeprefix(str(self.mirror))
        if (path + os.sep).startswith(self.ignored_folders) or "__pycache__" in path:
            return None
        if (path + os.sep).startswith(self.system_folders) and not _is_in(path, self.root):
            return None
        return path

    def _watch_lookups(self) -> None:
        """Wrap what `Path.exists` and its kin call. They raise no audit event, and there is no other hook."""

        def watched(original: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(original)
            def look_up(path: Any, *arguments: Any, **options: Any) -> Any:
                self._note("exists", path)
                return original(path, *arguments, **options)

            for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in functions:
                    functions.add(look_up)
            return look_up

        os.stat, os.lstat, os.access = watched(os.stat), watched(os.lstat), watched(os.access)

    def _ignore_cached_bytecode(self) -> None:
        """Compile the author's modules afresh. Python would miss an edit that keeps size and time stamp."""

        def finder_for(folder: str) -> FileFinder:
            if self._tracked_path(folder) is None or not Path(folder).is_dir():
                raise ImportError  # the usual finders take over
            return FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FreshLoader, [".py"]))

        sys.path_hooks.insert(0, finder_for)
        sys.path_importer_cache.clear()


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _installation_folders() -> list[str | Path]:
    """Where Python and its packages are. Their versions stand for their files."""
    folders: list[str | Path] = [LIBRARY, site.getusersitepackages(), *site.getsitepackages()]
    folders += [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [entry for entry in sys.path if entry.endswith(("site-packages", ".zip"))]
    for prefix in (sys.prefix, sys.base_prefix):
        folders += [Path(prefix, "etc"), Path(prefix, "share")]
    return folders


def _as_prefixes(*folders: str | Path | None) -> tuple[str, ...]:
    """For `str.startswith`. The hook runs for every file that is opened, and pathlib would be too slow."""
    return tuple({str(folder).rstrip(os.sep) + os.sep for folder in folders if folder})


def _is_in(path: str, folder: Path) -> bool:
    return (path + os.sep).startswith(_as_prefixes(folder))
