"""An author's notes for a one-file report, rendered by Sphinx just as they would be in a book."""

import mimetypes
import re
import tempfile
from base64 import b64encode
from html import unescape
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from archbook.book.layout import CONFIG, TOC, Book, read_text, read_yaml
from archbook.book.notebooks import RECORD_TYPE
from archbook.book.processes import Child
from archbook.book.staging import include
from archbook.progress import say
from archbook.report import Page, Report
from archbook.web import Block, assets, standalone
from archbook.web.placeholders import fill, placeholder
from archbook.web.quotes import Quotes, Result

_PAGE = "archbook-notes"
_BIBLIOGRAPHY = "\n\n```{bibliography}\n:filter: docname in docnames\n```\n"


def page_with_notes(report: Report, path: Path) -> str:
    """As `report.to_html()`, with the notes under the answer."""
    page = Page(report)
    record: Any = page.answer()._repr_mimebundle_()[RECORD_TYPE]
    mark = placeholder("notes")
    whole = page.whole(mark).html
    result = Result(record, [whole.replace(mark, "")])
    quotes = Quotes({_PAGE: result, f"{record['study']}/{record['dataset']}": result})
    notes = fill(_rendered(path), lambda kind, **details: quotes.html(kind, page=_PAGE, root="#", **details))
    return standalone(record["title"], [Block(whole.replace(mark, notes))])


def _rendered(path: Path) -> str:
    """HTML that needs no other file. Quoted findings are left as placeholders."""
    folder = path.absolute().parent
    text, config = read_text(Book(folder), path.name), _settings(folder)
    cites = "{cite" in text and config["bibtex_bibfiles"]
    files = {
        TOC: f"root: {_PAGE}",
        CONFIG: yaml.safe_dump({key: value for key, value in config.items() if value}),
        f"{_PAGE}.md": f"# Notes\n\n{include(path.name, text)}{_BIBLIOGRAPHY if cites else ''}",
    }
    with tempfile.TemporaryDirectory(prefix="archbook-") as work:
        sphinx, site = Child("rendering", "archbook.book.render:render"), Path(work, "html")
        sphinx.start(folder, Path(work), files, {f"{_PAGE}.md": path.name})
        for warning in sphinx.result()[1]:
            say(warning)
        page = (site / f"{_PAGE}.html").read_text(encoding="utf-8")
        body = page.partition("</h1>")[2].rpartition("</article>")[0]
        styles = [assets.read("prose.css")]
        if 'class="sd-' in body:
            styles[:0] = [
                sheet.read_text(encoding="utf-8") for sheet in site.glob("_static/sphinx-design*.css")
            ]
        return f"<style>{''.join(styles)}</style><article><section>{_embedded(body, site)}</article>"


def _settings(folder: Path) -> dict[str, Any]:
    """Within a book, its bibliography, syntax and macros hold."""
    root = next((above for above in (folder, *folder.parents) if (above / TOC).is_file()), None)
    own = read_yaml(Book(root), CONFIG) if root and (root / CONFIG).is_file() else {}
    sphinx = (own.get("sphinx") or {}).get("config") or {}
    return {
        "bibtex_bibfiles": [str((root or folder) / name) for name in own.get("bibtex_bibfiles") or []],
        "parse": own.get("parse"),
        "sphinx": {"config": {k: v for k, v in sphinx.items() if k.startswith(("bibtex", "math", "myst"))}},
        # Or Sphinx would look for pages in every folder below, which may be all of someone's home.
        "exclude_patterns": [entry.name for entry in folder.iterdir() if entry.is_dir()],
    }


def _embedded(html: str, site: Path) -> str:
    def address(found: re.Match[str]) -> str:
        file = site / unquote(unescape(found[2]))
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        return f'{found[1]}="data:{kind};base64,{b64encode(file.read_bytes()).decode()}"'

    return re.sub(r'(src|href)="(_(?:images|downloads)/[^"]+)"', address, html)
