"""Lock a book and replace its folders, so that a build or an update may be killed at any point."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from archbook.book.layout import Book
from archbook.common.progress import say

_SCRATCH = ".archbook-draft"


@contextmanager
def locked(book: Book) -> Iterator[None]:
    """Make builds and updates of a book take turns, and first clear up after any that was killed.

    The system drops the lock with the process, so none is ever left behind.
    """
    book.build.mkdir(exist_ok=True)
    lock = FileLock(book.build / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for another build of this book, or an update, to finish.")
        lock.acquire()
    try:
        _clear_up(book)
        yield
    finally:
        lock.release()


def _clear_up(book: Book) -> None:
    shutil.rmtree(book.work, ignore_errors=True)
    datasets = [backup.with_name(backup.stem[1:]) for backup in book.root.glob("data/*/.*.archbook-old")]
    for folder in (book.html, book.notebooks, book.skeleton, *datasets):
        recover_folder(folder)
    for scratch in (*book.root.glob(_SCRATCH), *book.root.glob(f"data/*/*{_SCRATCH}")):
        _remove_scratch(scratch)


def read_verbatim(path: Path) -> str:
    """Text that `write_file` turns back into the same bytes, whatever its line ends and encoding."""
    return path.read_bytes().decode(errors="surrogateescape")


def link_or_copy(source: str | Path, copy: str | Path) -> None:
    """A hard link takes no time or room, but not every file system has them."""
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)


def to_json(content: Any) -> str:
    return json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def keep_only(folder: Path, wanted: set[Path]) -> None:
    """Delete every other file under one of the build's own folders."""
    for parent, _, names in os.walk(folder, topdown=False):
        for path in {Path(parent, name) for name in names} - wanted:
            path.unlink()
        if not any(Path(parent).iterdir()):
            Path(parent).rmdir()


def replace_folder(target: Path, new: Path) -> None:
    """Put `new` in the place of `target`: in one step, or else in two that `recover_folder` can undo."""
    if not target.exists():
        new.rename(target)
    elif not _exchange(new, target):
        target.rename(_backup_of(target))
        new.rename(target)
        shutil.rmtree(_backup_of(target), ignore_errors=True)


def recover_folder(target: Path) -> None:
    """Finish or undo a `replace_folder` that was cut short."""
    backup = _backup_of(target)
    if backup.exists() and target.exists():
        shutil.rmtree(backup)
    elif backup.exists():
        backup.rename(target)


def _backup_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.archbook-old")


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders atomically. Returns False where the system or the file system cannot."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None)
    working_directory, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
    if hasattr(libc, "renameat2"):
        return libc.renameat2(working_directory, bytes(first), working_directory, bytes(second), swap) == 0
    return hasattr(libc, "renamex_np") and libc.renamex_np(bytes(first), bytes(second), swap) == 0


@contextmanager
def draft_in(folder: Path, name: str) -> Iterator[Path]:
    """A path at which to make a dataset before it takes its place. The caller must hold the book's lock.

    git ignores the draft, even if a kill leaves it behind.
    """
    scratch = folder / _SCRATCH
    scratch.mkdir()
    try:
        (scratch / ".gitignore").write_text("*\n")
        yield scratch / "dataset" / name
    finally:
        _remove_scratch(scratch)


def _remove_scratch(scratch: Path) -> None:
    shutil.rmtree(scratch / "dataset", ignore_errors=True)  # first, while the .gitignore still hides it
    shutil.rmtree(scratch, ignore_errors=True)
