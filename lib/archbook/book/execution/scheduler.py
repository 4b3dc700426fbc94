"""Bring every executed page up to date, several at a time, running only those whose inputs changed."""

import json
import re
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection

from archbook.book import notebooks, processes
from archbook.book.cache.inputs import Cache, Inputs, digest_of, environment
from archbook.book.cache.steps import Step
from archbook.book.contents import SUMMARIES, Contents, Page
from archbook.book.execution.chart_workers import start_worker
from archbook.book.files import keep_only
from archbook.book.layout import walk_files
from archbook.book.notebooks import Notebook, Record
from archbook.common.errors import BuildError
from archbook.common.progress import Progress, say
from archbook.common.writing import write_file


class Execution(Step):
    """The step that executes one page. Its output is the notebook, and its result is the page's record.

    Args:
        records: Those of the pages that it sums up.
    """

    def __init__(self, cache: Cache, page: Page, records: list[Record]) -> None:
        self.page = page
        self.began = 0.0
        self.path = cache.book.cache / f"pages/{page.docname}.ipynb"
        self.chart_worker: Connection | None = None
        super().__init__(cache, "page", f"pages/{page.docname}", [self.path], _inputs(cache, page, records))

    @property
    def findings(self) -> list[Record]:
        return self.result["findings"] if self.result else []

    @property
    def input_files(self) -> set[str]:
        """The files that its findings rest on, from its dataset's folder."""
        if not self.findings:
            return set()
        return {file["path"] for file in self.findings[0].get("inputs") or []}


def execute_pages(contents: Contents, cache: Cache, jobs: int) -> dict[str, Execution]:
    """Every notebook's execution, in the book's order. The first failure stops the others."""
    book = contents.book
    pages = [page for page in contents.pages if page.notebook]
    # Datasets go first, as other pages wait for them, and the front page waits longest.
    waiting = sorted(pages, key=lambda page: (bool(page.summary_of), page.docname == "index"))
    done: dict[str, Execution] = {}

    with Progress("Pages", len(pages)) as progress, _Processes(contents) as children:
        while waiting or children.running:
            ready = (page for page in waiting if all(name in done for name in _summed_up(page, pages)))
            page = next(ready, None)
            if page and len(children.running) < jobs:
                waiting.remove(page)
                execution = Execution(cache, page, [done[name].result for name in _summed_up(page, pages)])
                if execution.reason:
                    children.start(execution)
                else:
                    done[page.docname] = execution
            else:
                names = ", ".join(execution.page.docname for execution in children.running.values())
                progress.advance(len(done) - progress.done, f"running {names}")
                execution = children.finish_one()
                done[execution.page.docname] = execution
                _report(execution, f"{len(done)}/{len(pages)}")

    keep_only(book.cache / "pages", {path for step in done.values() for path in (step.path, step.file)})
    keep_only(book.root / SUMMARIES, {book.root / f"{SUMMARIES}/{page.summary_of}.json" for page in pages})
    return {page.docname: done[page.docname] for page in pages}


def _summed_up(page: Page, pages: list[Page]) -> list[str]:
    """The pages whose results a page needs."""
    if not page.summary_of:
        return []
    return [
        other.docname
        for other in pages
        if other.dataset and page.summary_of in ("book", other.docname.split("/")[0])
    ]


class _Processes(ExitStack):
    """The children that execute pages or draw their charts. Leaving its `with` block stops them all."""

    def __init__(self, contents: Contents) -> None:
        super().__init__()
        self.contents = contents
        self.running: dict[processes.Child, Execution] = {}
        self.idle_chart_workers: list[Connection] = []
        self.callback(self._stop_pages)
        code = "\n".join(notebooks.code_of(page.notebook) for page in contents.pages if page.notebook)
        self.uses_library = re.search(r"(from|import) archbook", code)

    def start(self, execution: Execution) -> None:
        preload = "preload_library" if self.uses_library else "preload"
        processes.fork_children_with(f"{__package__}.{preload}")
        if self.idle_chart_workers:
            execution.chart_worker = self.idle_chart_workers.pop()
        elif self.uses_library and processes.can_fork():
            execution.chart_worker = start_worker(self)
        page = execution.page
        arguments = self.contents.book, page, self.contents.settings.cell_timeout_s, execution.chart_worker
        child = processes.Child(f"page {page.docname}", f"{__package__}.page:execute_page", *arguments)
        self.running[child] = execution
        execution.began = time.monotonic()

    def finish_one(self) -> Execution:
        """Wait for any page, and save it."""
        child = processes.first_finished(list(self.running))
        execution = self.running.pop(child)
        notebook, read = child.result()
        if execution.chart_worker:
            self.idle_chart_workers.append(execution.chart_worker)
        record = _record_of(execution.page, notebook)
        write_file(execution.path, json.dumps(notebook, sort_keys=True))
        execution.save(read, record)
        return execution

    def _stop_pages(self) -> None:
        for child in self.running:
            child.stop()


def _inputs(cache: Cache, page: Page, records: list[Record]) -> Inputs:
    """The inputs that are known before a page runs. This also writes the summary that it expects."""
    inputs = {f"notebook:{page.source}": digest_of(page.notebook)}
    if page.dataset:
        inputs |= cache.of_files(walk_files(cache.root / page.dataset))
        # A notebook in this folder counts by its cells, and not by the outputs that JupyterLab saves.
        inputs.pop(f"file:{page.source}", None)
    if page.summary_of:
        path = cache.root / f"{SUMMARIES}/{page.summary_of}.json"
        summary = json.dumps(records).encode()
        if not path.exists() or path.read_bytes() != summary:
            write_file(path, summary)
        inputs["summary:the results that it sums up"] = cache.of_tree(path)
    for pattern in notebooks.declared_inputs(page.notebook, page.source):
        matches = cache.of_glob(pattern)
        if not matches:
            say(f"warning: {page.source} depends on {pattern}, which matches no file.")
        inputs |= matches
    return inputs | environment()


def _report(execution: Execution, count: str) -> None:
    seconds = time.monotonic() - execution.began
    say(f"[{count}] ran {execution.page.docname}: {execution.reason} ({seconds:.1f} s)")
    for note in (execution.result or {}).get("notes", []):
        say(f"    note: {note}")


def _record_of(page: Page, notebook: Notebook) -> Record | None:
    """The record of a page's first answer, under the page's name, so that no copy can pass for a dataset."""
    record = notebooks.first_record(notebook["cells"])
    if not isinstance(record, dict) or not {"title", "findings"} <= record.keys():
        if not page.dataset:
            return None
        raise BuildError(
            f"page {page.docname} failed: {page.source} showed no title and findings. "
            "Restore the cell that shows `report.answer()`, below the cell tagged `parameters`."
        )
    names = {"dataset": page.docname}
    if page.dataset:
        names["study"], names["dataset"] = page.docname.split("/")
    findings = [finding | names for finding in record["findings"]]
    return record | names | {"page": page.docname, "findings": findings}
