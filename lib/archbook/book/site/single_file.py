"""An author's notes for a one-file report, rendered by Sphinx just as they would be in a book."""

import re
import tempfile
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from archbook.book.layout import CONFIG, TOC, Book
from archbook.book.notebooks import RECORD_TYPE
from archbook.book.processes import Child
from archbook.book.site.plain_markdown import data_url
from archbook.book.sphinx import RENDER
from archbook.book.sphinx.placeholders import Filler, placeholder
from archbook.book.sphinx.prose import include, top_heading_level
from archbook.common.progress import say
from archbook.report.html import Block, assets, standalone
from archbook.report.html.quotes import Quotes, Result
from archbook.report.report import Report

_PAGE = "archbook-notes"
_BIBLIOGRAPHY = "\n\n```{bibliography}\n:filter: docname in docnames\n```\n"


def page_with_notes(report: Report, notes: Path) -> str:
    """As `report.to_html()`, with the notes under the answer."""
    record: Any = report.answer()._repr_mimebundle_()[RECORD_TYPE]
    mark = placeholder("notes")
    before, _, after = report.whole(mark).html.partition(mark)
    result = Result(record, [before + after])
    filler = Filler(Quotes({_PAGE: result, f"{record['study']}/{record['dataset']}": result}))
    notes_html, _ = _render(notes, Book.around(notes.absolute().parent))
    notes_html = filler.fill(notes_html, _PAGE, [], root="#")
    filler.raise_errors()
    for path, anchor, _, place in filler.links:
        if path != f"{_PAGE}.html" or f' id="{anchor}"' not in before + after:
            say(f"warning: {place}: a link leads to a page or figure that this file does not hold.")

    if top_heading_level(_read(notes)):  # as in a book, such notes go after the main figure
        figure, heading, rest = after.partition("<h2")
        before, after = before + figure, heading + rest
    return standalone(record["title"], [Block(before + notes_html + after)])


def files_linked_by(notes: Path, book: Book) -> list[str]:
    """The files, beside some notes or below them, that they would link, embed or include in this book."""
    _, linked_files = _render(notes, book)
    return [name for name in linked_files if name != notes.name]


def _read(notes: Path) -> str:
    return Book(notes.parent).read_text(notes.name)


def _render(notes: Path, book: Book | None) -> tuple[str, list[str]]:
    """The notes as HTML, in which quoted findings are still placeholders; and the files that they use."""
    folder, text = notes.absolute().parent, _read(notes)
    config = _book_settings(book) if book else {}
    # Or Sphinx would look for pages in every folder below, which may be all of someone's home.
    config["exclude_patterns"] = [entry.name for entry in folder.iterdir() if entry.is_dir()]
    page = f"# Notes\n\n{include(notes.name, text)}"
    if "{cite" in text and config.get("bibtex_bibfiles"):
        page += _BIBLIOGRAPHY
    files = {
        TOC: f"root: {_PAGE}",
        CONFIG: yaml.safe_dump({key: value for key, value in config.items() if value}),
        f"{_PAGE}.md": page,
    }
    with tempfile.TemporaryDirectory(prefix="archbook-") as work:
        sphinx = Child("rendering", RENDER, folder, Path(work), files, {f"{_PAGE}.md": notes.name}, False)
        _, warnings, linked_files = sphinx.result()
        for warning in warnings:
            say(warning)
        return _article(Path(work, "html")), linked_files


def _book_settings(book: Book) -> dict[str, Any]:
    """A book's bibliography, syntax and macros."""
    config = book.read_config()
    sphinx = (config.get("sphinx") or {}).get("config") or {}
    sphinx = {key: value for key, value in sphinx.items() if key.startswith(("bibtex", "math", "myst"))}
    return {
        "bibtex_bibfiles": [str(book.root / name) for name in config.get("bibtex_bibfiles") or []],
        "parse": config.get("parse"),
        "sphinx": {"config": sphinx},
    }


def _article(site: Path) -> str:
    """The rendered notes, as HTML that needs no other file."""

    def embed(match: re.Match[str]) -> str:
        return f'{match[1]}="{data_url(site / unquote(unescape(match[2])))}"'

    page = (site / f"{_PAGE}.html").read_text(encoding="utf-8")
    body = page.partition("</h1>")[2].rpartition("</article>")[0]
    styles = ""
    if 'class="sd-' in body:
        for sheet in site.glob("_static/sphinx-design*.css"):
            styles += sheet.read_text(encoding="utf-8")
    styles += assets.read("prose.css") + assets.read("maths.css")
    body = re.sub(r'(src|href)="(_(?:images|downloads)/[^"]+)"', embed, body)
    return f"<style>{styles}</style><article><section>{body}</article>"
