"""Execute one page with papermill. This runs in a child of the build, which makes one page and ends."""

import json
import logging
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Empty
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.launcher import launch_kernel
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from papermill.exceptions import PapermillExecutionError

from archbook.book import kernel, notebooks, painters, processes
from archbook.book.contents import Page
from archbook.book.inputs import Inputs
from archbook.book.layout import Book
from archbook.book.notebooks import Notebook
from archbook.errors import ArchbookError, BuildError, InputError

_LONGEST_SOCKET_FOLDER = 80


def execute_page(
    book: Book, page: Page, cell_timeout_s: int | None, pipe: Connection | None = None
) -> tuple[Notebook, Inputs]:
    """The executed notebook, and the files that its cells read. `pipe` leads to a painter."""
    logging.disable(logging.CRITICAL)  # every failure is raised as well, and reported once
    scratch = Path(tempfile.mkdtemp(prefix="archbook-"))
    processes.before_leaving(lambda: shutil.rmtree(scratch, ignore_errors=True))
    started: dict[int, dict[str, Any]] = {}
    try:
        executed = papermill.execute_notebook(
            nbformat.from_dict(page.notebook),
            None,
            parameters={"dataset": page.dataset} if page.dataset else None,
            progress_bar=False,
            execution_timeout=cell_timeout_s,
            km=_Kernel(book.root, scratch, pipe),
            on_cell_execute=lambda cell, cell_index: started.update({cell_index: cell}),
            iopub_timeout=60,  # the default, 4 s, is too short on a busy machine
        )
    except PapermillExecutionError as error:
        raise _cell_error(book, page, started[error.cell_index], error) from None
    except CellTimeoutError:
        cause = f"it ran for over {cell_timeout_s} s. Raise `execute.timeout` in _config.yml to allow more."
        raise BuildError(_failure(page, started[max(started)], cause)) from None
    except DeadKernelError:
        raise BuildError(
            _failure(page, started[max(started)], "the kernel died, perhaps for want of memory.")
        ) from None
    except RuntimeError as error:
        if started:
            raise
        output = (scratch / "output").read_text(errors="replace").strip()
        raise BuildError(f"{page.docname} failed: its kernel did not start: {error}\n{output}") from None

    if any(cell.get("execution_count") is None for cell in executed.cells if _must_run(cell)):
        raise BuildError(
            _failure(page, started[max(started)], "it called exit(), so the page is unfinished.")
        )
    read = dict(map(json.loads, (scratch / kernel.INPUTS_LOG).read_text().splitlines()))
    modules = [key.removeprefix("file:") for key in read if re.fullmatch(r"file:.*\.py", key)]
    folders = [name for name in kernel.HELPER_FOLDERS if any(m.startswith(f"{name}/") for m in modules)]
    return notebooks.tidy(json.loads(json.dumps(executed)), book.root, folders), read


def _must_run(cell: dict[str, Any]) -> bool:
    is_code = cell["cell_type"] == "code" and cell["source"].strip()
    return bool(is_code) and "skip-execution" not in notebooks.tags(cell)


def _cell_error(
    book: Book, page: Page, cell: dict[str, Any], error: PapermillExecutionError
) -> ArchbookError:
    if error.ename == InputError.__name__:
        return InputError(f"{error.evalue}\n  (page {page.docname}, {_place(page, cell)})")
    cause = f"{error.ename}: {error.evalue}"
    if error.ename == FileNotFoundError.__name__:
        cause += " (notebooks run from the book's root)"
    message = _failure(page, cell, cause)
    with suppress(OSError):
        book.failure_log.write_text(
            re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(error.traceback)), encoding="utf-8"
        )
        message += "\nThe full trace is in _build/failure.log."
    return BuildError(message)


def _place(page: Page, cell: dict[str, Any]) -> str:
    injected = "injected-parameters" in notebooks.tags(cell)
    return f"{'the parameters' if injected else cell['id'].replace('-', ' ')} of {page.source}"


def _failure(page: Page, cell: dict[str, Any], cause: str) -> str:
    lines = cell["source"].strip().splitlines()
    code = "".join(f"\n    {line}" for line in (lines if len(lines) <= 6 else [*lines[:5], "..."]))
    return f"page {page.docname} failed in {_place(page, cell)}: {cause}{code}"


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """The stock client then idles for 0.2 s to drain old messages, which papermill ignores anyway."""
        deadline = time.monotonic() + (timeout or math.inf)
        while time.monotonic() < deadline and await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.shell_channel.get_msg(timeout=1)
                await self.iopub_channel.get_msg(timeout=0.05)
                return
        raise RuntimeError("it did not answer")


class _Kernel(AsyncKernelManager):
    """A kernel that we start ourselves, so that no kernelspec of the user's can stand in for it."""

    def __init__(self, root: Path, scratch: Path, painter: Connection | None) -> None:
        super().__init__(connection_file=str(scratch / kernel.CONNECTION_FILE))
        self.client_factory = _Client
        if sys.platform != "win32" and len(bytes(scratch)) < _LONGEST_SOCKET_FOLDER:
            self.transport, self.ip = "ipc", str(scratch / "socket")  # no port to race for
        self.write_connection_file()
        with (scratch / "output").open("wb") as output:
            if processes.can_fork():
                self._running = _fork_kernel(root, scratch, output, painter)
            else:
                self._running = _spawn_kernel(root, scratch, output)

    def client(self, **options: Any) -> Any:
        client = super().client(**options)
        client.context.setsockopt(zmq.RECONNECT_IVL, 5)  # ms; we call before the kernel listens
        return client

    @property
    def has_kernel(self) -> bool:
        return True

    async def _async_is_alive(self) -> bool:
        return self._running()

    is_alive = _async_is_alive

    async def shutdown_kernel(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        """The kernel ends with this process."""


def _fork_kernel(root: Path, scratch: Path, output: Any, painter: Connection | None) -> Callable[[], bool]:
    parent = os.getpid()
    if (pid := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            if painter:
                painters.draw_through(painter)
            kernel.run_kernel(root, scratch, parent)
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    os.setpgid(pid, pid)
    processes.before_leaving(lambda: _kill_group(pid))
    return lambda: os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None


def _spawn_kernel(root: Path, scratch: Path, output: Any) -> Callable[[], bool]:
    command = [sys.executable, "-P", "-m", kernel.__name__, str(root), str(scratch)]
    process = launch_kernel(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    processes.before_leaving(process.kill if sys.platform == "win32" else lambda: _kill_group(process.pid))
    return lambda: process.poll() is None


def _kill_group(leader: int) -> None:
    """End a kernel and whatever its cells started."""
    os.killpg(leader, signal.SIGKILL)
    os.waitpid(leader, 0)
