"""The kernel of one page: an ordinary ipykernel, which also logs the files that its cells read.

It is started without Jupyter's kernelspecs, so that none of the user's can stand in for archbook's Python.
"""

import json
import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Empty
from types import SimpleNamespace
from typing import Any

import zmq
from ipykernel.kernelapp import IPKernelApp
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from archbook.book import processes
from archbook.book.cache.tracking import Tracker
from archbook.book.execution.chart_workers import converter
from archbook.book.layout import enter_book
from archbook.report.html import svg

processes.load("ipykernel.debugger")  # now, so that it goes without the debugger, which a build cannot use

# In the page's scratch folder:
INPUTS_LOG = "inputs.jsonl"
OUTPUT_LOG = "output"
_CONNECTION_FILE = "connection.json"

_LONGEST_SOCKET_FOLDER = 80
_SECONDS_TO_START = 60


def start_kernel(root: Path, scratch: Path, chart_worker: Connection | None) -> AsyncKernelManager:
    """Start a kernel that ends with this process, as does whatever its cells start."""
    manager: Any = _KernelManager(connection_file=str(scratch / _CONNECTION_FILE), client_factory=_Client)
    if sys.platform != "win32" and len(bytes(scratch)) < _LONGEST_SOCKET_FOLDER:
        manager.transport, manager.ip = "ipc", str(scratch / "socket")  # no port to race for
    manager.write_connection_file()
    (scratch / OUTPUT_LOG).touch()

    context: Any = multiprocessing.get_context("fork" if processes.can_fork() else "spawn")
    kernel = context.Process(target=_main, args=(root, scratch, chart_worker))
    kernel.start()
    processes.cleanups.callback(_kill, kernel)
    manager.provisioner = LocalProvisioner()
    manager.provisioner.process = SimpleNamespace(poll=lambda: kernel.exitcode)  # in place of a Popen
    return manager


def _kill(kernel: Any) -> None:
    kernel.kill()
    kernel.join()
    if sys.platform != "win32":
        os.killpg(kernel.pid, signal.SIGKILL)


def _main(*arguments: Any) -> None:
    try:
        _serve_cells(*arguments)
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)  # whatever threads are left


def _serve_cells(root: Path, scratch: Path, chart_worker: Connection | None) -> None:
    parent: Any = multiprocessing.parent_process()
    processes.exit_with_parent(parent.sentinel)
    multiprocessing.set_start_method(None, force=True)  # cells get the system's default, as in JupyterLab
    del sys.argv[1:]  # the build's own options
    _redirect_output(scratch / OUTPUT_LOG)

    os.environ["IPYTHONDIR"] = str(scratch / "ipython")  # a user's start-up files are no part of the book
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    app = IPKernelApp.instance(connection_file=str(scratch / _CONNECTION_FILE), ignore_cwd=True)
    app.parent_handle = app.interrupt = 0  # by default, those of a Jupyter from which the build was started
    app.initialize(["--HistoryManager.enabled=False"])
    svg.draw_charts_in(app.shell)
    if chart_worker:
        svg.use_converter(converter(chart_worker))
    import_folders = enter_book(root)

    with (scratch / INPUTS_LOG).open("a", buffering=1) as log:
        tracker = Tracker(root, lambda *entry: print(json.dumps(entry), file=log), scratch=scratch)
        tracker.watch_missing_modules(import_folders)
        app.start()


def _redirect_output(log: Path) -> None:
    with log.open("wb") as file:
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(file.fileno(), descriptor)
            # On Windows, the stream that was opened for a console cannot write to a file.
            stream = os.fdopen(
                descriptor, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False
            )
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)


class _Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """As Jupyter's, less the 0.2 s in which that drains old messages, which papermill ignores anyway."""
        deadline = time.monotonic() + _SECONDS_TO_START
        while time.monotonic() < deadline and await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.shell_channel.get_msg(timeout=1)
                await self.iopub_channel.get_msg(timeout=0.05)
                return
        raise RuntimeError("it did not answer")


class _KernelManager(AsyncKernelManager):
    def client(self, **options: Any) -> Any:
        client = super().client(**options)
        client.context.setsockopt(zmq.RECONNECT_IVL, 5)  # ms; the first call comes before the kernel listens
        return client

    async def shutdown_kernel(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        """Does nothing, as the kernel ends with this process."""
