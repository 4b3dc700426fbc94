"""Notice which files the running process reads, lists or looks for, through Python's audit hook."""

import os
import site
import sys
import sysconfig
import threading
from collections.abc import Callable
from functools import wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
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
        self.paused = False
        self.inside_hook = threading.local()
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

    def ignore(self, folder: Path) -> None:
        self.never += _prefixes([folder])

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            self._note("written" if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) else "file", path)
        elif event == "sqlite3.connect":
            self._note("file", arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            # Any import lists the book's root, and a new file there is no reason to run again.
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self._note("list", arguments[0] or ".")

    def _note(self, kind: str, given: Any) -> None:
        if (
            self.paused
            or getattr(self.inside_hook, "busy", False)
            or not isinstance(given, str | bytes | os.PathLike)
        ):
            return
        self.inside_hook.busy = True
        try:
            path = self._tracked(given)
            if path is None or (kind, path) in self.seen or ("written", path) in self.seen:
                return
            self.seen.add((kind, path))
            if kind != "written" and (kind != "exists" or (path + os.sep).startswith(self.in_book)):
                key = f"{kind}:{name_from(self.root, Path(path))}"
                self.report(key, self.fingerprints.of(key))
        finally:
            self.inside_hook.busy = False

    def _tracked(self, given: Any) -> str | None:
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100 (it must not follow links)
        if self.mirror and (path + os.sep).startswith(f"{self.mirror}{os.sep}"):
            path = str(self.root) + path.removeprefix(str(self.mirror))
        folder = path + os.sep
        if folder.startswith(self.never) or "__pycache__" in path:
            return None
        return path if folder.startswith(self.in_book) or not folder.startswith(self.system) else None

    def _watch_lookups(self) -> None:
        """`Path.exists` and its kin raise no audit event."""

        def watched(original: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(original)
            def look_up(path: Any, *arguments: Any, **options: Any) -> Any:
                self._note("exists", path)
                return original(path, *arguments, **options)

            for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in abilities:
                    abilities.add(look_up)
            return look_up

        os.stat, os.access = watched(os.stat), watched(os.access)

    def _compile_helpers_afresh(self) -> None:
        """Python trusts cached bytecode if the source has kept its size and time stamp."""
        cached_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            if self._tracked(loader.path) is None:
                return cached_code(loader, name)
            return loader.source_to_code(loader.get_data(loader.path), loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]


def _prefixes(folders: list[Any]) -> tuple[str, ...]:
    return tuple({str(folder).rstrip(os.sep) + os.sep for folder in folders})
