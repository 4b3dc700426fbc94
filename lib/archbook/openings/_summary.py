"""The records of result pages, which the build hands to the pages that sum them up."""

import json
from pathlib import Path

from archbook import web
from archbook.web.records import Record


def read(summary: str) -> list[Record] | None:
    """None if the book has not been built. In JupyterLab a notebook runs below the book's root."""
    for folder in (Path(), *Path.cwd().parents):
        if (folder / summary).is_file():
            return json.loads((folder / summary).read_text(encoding="utf-8"))
        if (folder / "_toc.yml").is_file():
            break
    return None


def nothing_yet(records: list[Record] | None, study: str) -> web.Block:
    if records is None:
        return web.join(
            web.paragraphs("Results appear here once the book is built:"), web.command("archbook build")
        )
    return web.join(
        web.paragraphs("There are no results here yet. Add some runs, and their verdicts will appear:"),
        web.command(f"archbook add {study} NAME PATH\narchbook build"),
    )
