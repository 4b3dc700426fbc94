"""Execute one page with papermill. This runs in a child of the build, which makes one page and ends."""

import fnmatch
import json
import logging
import re
import shutil
import tempfile
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import nbformat
import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from papermill.engines import NBClientEngine

from archbook.book import notebooks, processes
from archbook.book.cache.inputs import Inputs
from archbook.book.contents import Page
from archbook.book.execution import inline_values, kernel, tidying
from archbook.book.layout import HELPER_FOLDERS, Book
from archbook.book.notebooks import Cell, Notebook, has_tag
from archbook.common.errors import ArchbookError, BuildError, InputError
from archbook.report.html.being_built import BuiltPage, announce

_EXITED = "it called exit(), so the page is incomplete."


def execute_page(
    book: Book, page: Page, cell_timeout_s: int | None, chart_worker: Connection | None
) -> tuple[Notebook, Inputs]:
    """Returns the executed notebook, and the files that its cells read."""
    scratch = Path(tempfile.mkdtemp(prefix="archbook-"))
    processes.cleanups.callback(shutil.rmtree, scratch, ignore_errors=True)
    announce(BuiltPage(page.docname, page.source, page.dataset))
    manager = kernel.start_kernel(book.root, scratch, chart_worker)
    # Every failure is raised as well, and reported once. A kernel that was forked later would log nothing.
    logging.disable()
    started: list[Cell] = []
    try:
        executed = NBClientEngine.execute_notebook(
            _with_parameters(page),
            "python3",
            progress_bar=False,
            execution_timeout=cell_timeout_s,
            km=manager,
            on_cell_execute=lambda cell, cell_index: started.append(cell),
            iopub_timeout=60,  # the default, 4 s, is too short on a busy machine
        )
    except CellTimeoutError:
        cause = f"it ran for over {cell_timeout_s} s. Raise `execute.timeout` in _config.yml to allow more."
        raise _failure(page, started[-1], cause) from None
    except DeadKernelError:
        raise _failure(page, started[-1], "the kernel died, perhaps for want of memory.") from None
    except RuntimeError as error:
        if started:
            raise
        output = (scratch / kernel.OUTPUT_LOG).read_text(errors="replace").strip()
        raise BuildError(f"{page.docname} failed: its kernel did not start: {error}\n{output}") from None

    for cell in executed.cells:
        if cell.metadata.papermill.exception:
            raise _cell_error(book, page, cell)
    if any(map(_was_not_reached, executed.cells)):
        raise _failure(page, started[-1], _EXITED)

    read = dict(map(json.loads, (scratch / kernel.INPUTS_LOG).read_text().splitlines()))
    notebook = json.loads(json.dumps(executed))
    tidying.tidy(notebook, book.root)
    _add_import_path(notebook, read)
    return notebook, read


def _with_parameters(page: Page) -> nbformat.NotebookNode:
    """The notebook to execute. Were papermill to run it too, it would refuse `raises-exception` cells."""
    cells = [part for cell in page.notebook["cells"] for part in inline_values.with_value_cells(cell)]
    notebook = nbformat.from_dict(page.notebook | {"cells": cells})
    parameters = {"dataset": page.dataset} if page.dataset else None
    return papermill.execute_notebook(notebook, None, parameters, prepare_only=True)


def _was_not_reached(cell: Cell) -> bool:
    if cell["cell_type"] != "code" or not cell["source"].strip() or has_tag(cell, "skip-execution"):
        return False
    return cell.get("execution_count") is None


def _add_import_path(notebook: Notebook, read: Inputs) -> None:
    """Let the notebook find the book's modules under plain papermill, which does not put them on the path."""
    if folders := [name for name in HELPER_FOLDERS if fnmatch.filter(read, f"file:{name}/*.py")]:
        code = f"import sys\n\nsys.path += {json.dumps(folders)}"
        notebook["cells"].insert(0, notebooks.hidden_code_cell("cell-0", code))


def _cell_error(book: Book, page: Page, cell: Cell) -> ArchbookError:
    error = next((output for output in cell["outputs"] if output.output_type == "error"), None)
    if error is None or error.ename == "SystemExit":
        return _failure(page, cell, _EXITED)
    if error.ename == "InputError":
        return InputError(f"{error.evalue}\n  (page {page.docname}, {_place(page, cell)})")
    cause = f"{error.ename}: {error.evalue}"
    if error.ename == "FileNotFoundError":
        cause += " (notebooks run from the book's root; `%load_ext archbook` makes JupyterLab do the same)"
    failure = _failure(page, cell, cause)
    trace = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback))  # without its colours
    with suppress(OSError):
        book.failure_log.write_text(trace, encoding="utf-8")
        return BuildError(f"{failure}\nThe full trace is in _build/failure.log.")
    return failure


def _place(page: Page, cell: Cell) -> str:
    if has_tag(cell, "injected-parameters"):
        return f"the parameters of {page.source}"
    number = cell["id"].split("-")[1]  # of `cell-3`, or of `cell-3-value-1`
    return f"cell {number} of {page.source}"


def _failure(page: Page, cell: Cell, cause: str) -> BuildError:
    lines = cell["source"].strip().splitlines()
    if len(lines) > 6:
        lines[5:] = ["..."]
    return BuildError("\n    ".join([f"page {page.docname} failed in {_place(page, cell)}: {cause}", *lines]))
