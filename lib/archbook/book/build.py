"""`archbook build`: list the pages, execute those that changed, and update the site."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from archbook.book.cache.inputs import Cache
from archbook.book.contents import Contents
from archbook.book.datasets.file_warnings import file_warnings
from archbook.book.execution.scheduler import execute_pages
from archbook.book.files import locked
from archbook.book.layout import Book
from archbook.book.site.assembly import update_site
from archbook.common.errors import BuildError
from archbook.common.progress import say


def build(book: Book, *, force: bool = False, jobs: int | None = None) -> Path:
    """Bring the site up to date. Returns its front page."""
    with built(book, force=force, jobs=jobs):
        return book.html / "index.html"


@contextmanager
def built(book: Book, *, force: bool = False, jobs: int | None = None) -> Iterator[None]:
    """Bring the site up to date, and keep other builds off it until the block ends."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(book))
            _build(book, force, jobs or _usable_cores())
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            raise BuildError(f"the build stopped: {error.strerror or error}{place}.") from None
        yield


def _build(book: Book, force: bool, jobs: int) -> None:
    began = time.monotonic()
    book.failure_log.unlink(missing_ok=True)
    contents = Contents(book, _warn)
    cache = Cache(book, force)
    executed = execute_pages(contents, cache, jobs)
    site = update_site(contents, cache, executed)
    cache.save()

    inputs = {page.dataset: executed[page.docname].input_files for page in contents.pages if page.dataset}
    files_used = {book.root / key.removeprefix("file:") for key in site.read if key.startswith("file:")}
    for warning in file_warnings(book, inputs, files_used):
        _warn(warning)
    contents.warn_of_unlisted_pages(files_used)

    ran = [execution for execution in executed.values() if execution.reason]
    outcome = f"ran {len(ran)} of {len(executed)} notebooks" if ran or site.reason else "nothing changed"
    say(f"Built in {time.monotonic() - began:.1f} s: {outcome}.")


def _warn(message: str) -> None:
    say(f"warning: {message}")


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
