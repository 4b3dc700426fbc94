"""A whole build: take the lock, update the pages, and render the site if anything in it changed."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from filelock import FileLock, Timeout

from archbook.book.contents import read_contents
from archbook.book.files import recall, recover_folder, remember
from archbook.book.inputs import Fingerprints, Inputs, digest_of, environment, explain_change
from archbook.book.layout import CONFIG, TOC, Book, Settings
from archbook.book.pages import Pages
from archbook.book.processes import Child
from archbook.book.progress import Progress
from archbook.errors import BuildError


@contextmanager
def built(book: Book, *, force: bool = False, jobs: int | None = None) -> Iterator[None]:
    """Bring the site up to date, and keep other builds off it until the block ends."""
    progress = Progress()
    with ExitStack() as held:
        try:
            held.enter_context(_lock(book, progress))
            _build(book, force, jobs or _usable_cores(), progress)
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            raise BuildError(f"the build stopped: {error.strerror or error}{place}.") from None
        finally:
            progress.close()
        yield


def _build(book: Book, force: bool, jobs: int, progress: Progress) -> None:
    began = time.monotonic()
    for folder in (book.html, book.notebooks):
        recover_folder(folder)
    book.failure_log.unlink(missing_ok=True)
    settings = Settings.read(book)
    contents = read_contents(book, settings, progress.warn)
    fingerprints = Fingerprints(book.root, None if force else book.cache / "digests.json")
    site_entry = book.cache / "site.json"

    with ExitStack() as cleanup:

        @cache
        def renderer() -> Child:
            """Started at the first sign of work, so that it has loaded by the time it is needed."""
            shutil.rmtree(book.work, ignore_errors=True)
            cleanup.callback(shutil.rmtree, book.work, ignore_errors=True)
            child = Child("rendering", "archbook.book.site:make_site")
            cleanup.callback(child.stop)
            return child

        pages = Pages(book, settings, contents.pages, fingerprints, progress)
        executed = pages.update(force=force, jobs=jobs, before_work=renderer)

        declared = {f"page:{docname}": result.digest for docname, result in executed.items()}
        declared |= fingerprints.files(
            book.root / page.source for page in contents.pages if not page.notebook
        )
        declared |= fingerprints.files([book.root / CONFIG])
        declared |= {f"contents:{TOC}": digest_of(contents.toc)} | environment()
        last = recall(site_entry)
        if last.keys() != {"declared", "read", "output", "warnings"} or force:
            reason: str | None = "forced" if force else "new site"
        else:
            now = declared | fingerprints.again(last["read"]) | _output(book, fingerprints)
            reason = explain_change(last["declared"] | last["read"] | last["output"], now)
        if reason:
            progress.say(f"rendering: {reason}")
            renderer().start(book, contents, executed)
            read, warnings = renderer().result()
            last = {
                "declared": declared,
                "read": read,
                "output": _output(book, fingerprints),
                "warnings": warnings,
            }
            remember(site_entry, last)

    with suppress(OSError):  # it only saves time
        fingerprints.save()
    for warning in last["warnings"]:
        progress.say(warning)
    outcome = f"ran {pages.ran} of {len(executed)} notebooks" if reason or pages.ran else "nothing changed"
    progress.say(f"Built in {time.monotonic() - began:.1f} s: {outcome}.")


def _output(book: Book, fingerprints: Fingerprints) -> Inputs:
    return {
        f"output:_build/{folder.name}": fingerprints.folder(folder) for folder in (book.html, book.notebooks)
    }


@contextmanager
def _lock(book: Book, progress: Progress) -> Iterator[None]:
    """The system drops the lock with the process, so a killed build leaves none behind."""
    book.build.mkdir(exist_ok=True)
    lock = FileLock(book.build / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress.say("Waiting for another build of this book to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
