"""Processes that turn charts into SVG for one page after another.

vl-convert takes over half a second to start its JavaScript engine, which cannot be forked. So each running
page borrows a painter, whose engine is started once and grows quicker with use.
"""

import multiprocessing
import os
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from archbook.book.processes import Child

_OPTIONS: dict[str, Any] = {"allowed_base_urls": []}
"""How `archbook.web` calls vl-convert. An author's own calls stay in the kernel."""


class Painters:
    def __init__(self) -> None:
        self.children: list[Child] = []
        self.idle: list[Connection] = []

    def borrow(self) -> Connection:
        if self.idle:
            return self.idle.pop()
        ours, theirs = multiprocessing.Pipe()
        child = Child("drawing", f"{__name__}:paint", pipe=theirs)
        theirs.close()
        child.start(not self.children)  # the first has time to spare while the library is imported
        self.children.append(child)
        return ours

    def give_back(self, painter: Connection) -> None:
        self.idle.append(painter)

    def stop(self) -> None:
        for child in self.children:
            child.stop()


def paint(warm_up: bool, pipe: Connection) -> None:
    """In the painter. It answers None if it fails, and the page then meets the same error itself."""
    import vl_convert

    if warm_up:
        vl_convert.vegalite_to_svg({"mark": "text", "data": {"values": [{}]}}, **_OPTIONS)
    with suppress(EOFError):
        while True:
            spec, svg = pipe.recv(), None
            with suppress(Exception):
                svg = vl_convert.vegalite_to_svg(spec, **_OPTIONS)
            pipe.send(svg)


def draw_through(painter: Connection) -> None:
    """In a kernel."""
    import vl_convert

    draw_here, owner = vl_convert.vegalite_to_svg, (os.getpid(), threading.get_ident())

    def draw(*arguments: Any, **options: Any) -> str:
        if len(arguments) == 1 and options == _OPTIONS and (os.getpid(), threading.get_ident()) == owner:
            with suppress(EOFError, OSError):
                painter.send(arguments[0])
                if svg := painter.recv():
                    return svg
        return draw_here(*arguments, **options)

    vl_convert.vegalite_to_svg = draw
