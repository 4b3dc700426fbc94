"""Imported once by the server that children are forked from, so that no page pays for its imports."""

import atexit
import os
import signal
from contextlib import suppress

from archbook.book.processes import load


def preload(*modules: str) -> None:
    for module in modules:
        with suppress(Exception):  # a page that needs it will report its fault
            load(module)


signal.signal(signal.SIGINT, signal.SIG_IGN)  # the build answers Ctrl-C, and this process follows it
atexit.register(os._exit, 0)  # there is nothing to save, and unloading is slow
preload(f"{__package__}.page", "IPython.core.completerlib", "IPython.core.debugger", "IPython.core.oinspect")
load("nbformat.v4").new_notebook()  # compiles the schema of notebooks
