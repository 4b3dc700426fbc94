"""Processes that turn charts into SVG for one page after another.

vl-convert takes over half a second to start its JavaScript engine, which cannot be forked. So each running
page borrows a worker, whose engine is started once and grows quicker with use.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from archbook.book.processes import Child


def start_worker(cleanups: ExitStack) -> Connection:
    """The connection to a new worker, which `cleanups` will stop."""
    connection, workers_end = multiprocessing.Pipe()
    with workers_end:
        cleanups.callback(Child("drawing", f"{__name__}:serve", workers_end).stop)
    return connection


def serve(connection: Connection) -> None:
    """In a worker: answer each chart with its SVG; or with None, and the page then meets the error itself."""
    from archbook.report.html import svg  # late, as the build itself imports this module

    with suppress(Exception):  # start the engine while the page is still reading its data
        svg.convert('{"mark": "text", "data": {"values": [{}]}}')
    while True:
        spec = connection.recv()
        drawing = None
        with suppress(Exception):
            drawing = svg.convert(spec)
        connection.send(drawing)


def converter(worker: Connection) -> Callable[[str], str]:
    """In a kernel: a function that has the worker draw a chart.

    A cell's own threads and forks would garble the connection, so they draw for themselves.
    """
    from archbook.report.html import svg

    owner = (os.getpid(), threading.get_ident())

    def convert(spec: str) -> str:
        if (os.getpid(), threading.get_ident()) == owner:
            with suppress(EOFError, OSError):
                worker.send(spec)
                if drawing := worker.recv():
                    return drawing
        return svg.convert(spec)

    return convert
