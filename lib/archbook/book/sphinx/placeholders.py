"""Marks in a rendered page, for what comes after Sphinx: outputs, quoted findings and checks of links."""

import json
import re
from base64 import b64decode, b64encode
from typing import Any, NamedTuple

from archbook.common.errors import InputError
from archbook.report.html.quotes import Quotes


def placeholder(kind: str, *details: Any) -> str:
    """An HTML comment that holds its arguments, and that Sphinx passes through unchanged.

    | Kind | Details |
    |---|---|
    | `output` | Its number on the page |
    | `link` | The fields of a `Link` |
    | A role or directive that quotes | Its references, and the author's file and line |
    """
    return f"<!--archbook:{b64encode(json.dumps([kind, *details]).encode()).decode()}-->"


def to_site_root(docname: str) -> str:
    """The relative address of the site's root, from a page."""
    return "../" * docname.count("/")


class Link(NamedTuple):
    """A link to a page of the site, which can be checked only once the results are in."""

    path: str
    anchor: str
    chosen_slice: str
    place: str
    """The author's file and line."""


class Filler:
    """Fills pages, and collects what is wrong with them, so that the author learns of it all at once."""

    def __init__(self, quotes: Quotes) -> None:
        self.quotes = quotes
        self.links: list[Link] = []
        self.errors: list[str] = []

    def fill(self, html: str, docname: str, outputs: list[str], root: str) -> str:
        """`root` is the address of the site's root, from this page."""

        def quote(kind: str, references: list[str], place: str) -> str:
            try:
                return self.quotes.html(kind, references, place, docname, root)
            except InputError as error:
                self.errors.append(str(error))
            if kind == "estimates" and len(references) > 1:  # the error names only the first that fails
                for reference in references:
                    quote(kind, [reference], place)
            return ""

        def content(match: re.Match[str]) -> str:
            kind, *details = json.loads(b64decode(match[1]))
            if kind == "output":
                return outputs[details[0]]
            if kind == "link":
                self.links.append(Link(*details))
                return ""
            return quote(kind, *details)

        return re.sub(r"<!--archbook:([A-Za-z0-9+/=]+)-->", content, html)

    def raise_errors(self) -> None:
        if self.errors:
            raise InputError("\n".join(dict.fromkeys(self.errors)))
