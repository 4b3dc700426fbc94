"""Imported once by the parent that pages are forked from, so that no page pays for these imports.

Importing is all that may happen here: a process that has drawn a chart has threads, and its forks hang.
"""

import atexit
import gc
import importlib
import os
import signal
from contextlib import suppress

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the build answers Ctrl-C, and this process follows it

for module in (
    "archbook.book.execute",
    *os.environ.pop("ARCHBOOK_PRELOAD", "").split(),
):
    with suppress(Exception):  # the page that needs the module will report what is wrong with it
        importlib.import_module(module)

gc.freeze()
atexit.register(os._exit, 0)  # there is nothing to save, and unloading is slow
