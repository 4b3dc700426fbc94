"""Child processes that end when the build does, however it ends.

Each child watches its pipe to the build. When that closes, the child cleans up and exits.

On Linux, children are forked from one server that has done their imports once.
Elsewhere forking is unsafe or missing, and each starts from nothing.
"""

import gc
import multiprocessing
import os
import pkgutil
import sys
import threading
import traceback
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from archbook.common.errors import ArchbookError, BuildError

_SLOW_MODULES = ("debugpy", "isoduration", "rfc3986_validator", "rfc3987_syntax")
"""ipykernel and jsonschema would spend over a second on loading these, and work as well without them."""

_CHILD_VARIABLES = {
    "PYTHONHASHSEED": "0",  # sets then iterate in the same order in every build
    "PYTHONSAFEPATH": "1",  # no file of the book shadows archbook's imports
    "OPENBLAS_THREAD_TIMEOUT": "4",  # its idle threads would spin, on the core of another page
    # glibc would return each large array to the system, and fault the next one in page by page.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TOP_PAD_": str(2**27),
}

cleanups = ExitStack()
"""In a child: what to do at its end, even if the build is killed."""
_context: Any = multiprocessing.get_context("spawn")


def can_fork() -> bool:
    return sys.platform == "linux" and not os.environ.get("ARCHBOOK_NO_FORK")


def fork_children_with(*modules: str) -> None:
    """From now on, where it is safe, fork each child from a server that has imported these modules."""
    global _context
    if can_fork():
        _context = multiprocessing.get_context("forkserver")
        _context.set_forkserver_preload(modules)


class Child:
    """A process that calls one function.

    Args:
        task: What it does, for the error if it dies.
        function: As `module:name`, since only the child imports it.
        arguments: The function's.
    """

    def __init__(self, task: str, function: str, *arguments: Any) -> None:
        self.task = task
        self.connection, childs_end = _context.Pipe()
        self.process = _context.Process(target=_main, args=(childs_end, function, arguments))
        before = {name: os.environ[name] for name in _CHILD_VARIABLES if name in os.environ}
        os.environ.update(_CHILD_VARIABLES)
        try:
            self.process.start()
        finally:
            for name in _CHILD_VARIABLES:
                del os.environ[name]
            os.environ.update(before)
        childs_end.close()

    def result(self) -> Any:
        """Wait for what the function returns, or raise what it raised."""
        outcome = BuildError(f"{self.task} failed: its process died, perhaps for want of memory.")
        try:
            first_finished([self])
            with suppress(EOFError, ConnectionError):
                if self.connection.poll():
                    outcome = self.connection.recv()
        finally:
            self.stop()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self.connection.close()
        self.process.join(timeout=5)
        self.process.kill()


def first_finished(children: list[Child]) -> Child:
    """Wait until one of them has a result, or has died."""
    by_handle = {handle: child for child in children for handle in (child.connection, child.process.sentinel)}
    return by_handle[wait(by_handle)[0]]


def load(name: str) -> Any:
    """Import `module` or `module:name` as quickly as can be, in a process that is soon over."""
    gc.set_threshold(50_000)  # at the default of 700, collecting takes much of its time
    hidden: dict[str, Any] = {module: None for module in _SLOW_MODULES if module not in sys.modules}
    sys.modules.update(hidden)
    try:
        return pkgutil.resolve_name(name)
    finally:
        for module in hidden:
            del sys.modules[module]
        gc.freeze()  # or each fork's collector would copy every page of memory that it looks at


def exit_with_parent(pipe: Any) -> threading.Thread:
    """Start a thread that cleans up and ends this process, once the other end of a pipe is closed."""

    def watch() -> None:
        with suppress(OSError), cleanups:
            wait([pipe])
        os._exit(0)

    if sys.platform != "win32":
        os.setsid()  # a signal to the build's whole group must leave it alive to clean up
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    return watcher


def _main(connection: Connection, function: str, arguments: tuple[Any, ...]) -> None:
    os.environ.pop("PYTHONSAFEPATH", None)
    watcher = exit_with_parent(connection)
    try:
        outcome = load(function)(*arguments)
    except (ArchbookError, OSError) as error:
        outcome = error
    except Exception:
        outcome = BuildError(f"archbook failed unexpectedly:\n{traceback.format_exc()}")
    with suppress(OSError):
        connection.send(outcome)
    watcher.join()
