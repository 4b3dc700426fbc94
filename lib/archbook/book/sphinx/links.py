"""Resolve an author's links and images: to files beside the text that names them, or to the site's pages."""

import os
import posixpath
import re
from html import unescape
from pathlib import Path
from urllib.parse import quote, unquote

from docutils import nodes
from docutils.utils import get_source_line
from sphinx.addnodes import download_reference, pending_xref
from sphinx.application import Sphinx
from sphinx.util import logging

from archbook.book.sphinx.placeholders import placeholder, to_site_root
from archbook.book.sphinx.roles import authors_file, place_of

_ADDRESS_IN_HTML = re.compile(
    r"""(?P<start><(?:img|video|audio|source|a)\b[^<>]*?\s(?P<attribute>src|href)=)"""
    r"""(?P<address>"[^"]*"|'[^']*'|[^\s"'>]+)"""
)
_log = logging.getLogger(__name__)


def resolve_addresses(app: Sphinx, doctree: nodes.document) -> None:
    for kind, key in ((nodes.image, "uri"), (download_reference, "reftarget")):
        for node in doctree.findall(kind):
            node[key] = _find_file(app, node, node[key]) or node[key]
    for link in list(doctree.findall(pending_xref)):
        if link["reftype"] == "myst":
            _resolve_link(app, link)
    for raw in doctree.findall(nodes.raw):
        if raw.get("format") == "html":
            _resolve_html(app, raw)


def _find_file(app: Sphinx, node: nodes.Element, address: str) -> str | None:
    """A file's path from the book's root. A dataset's notes and notebook name files from its own folder."""
    page = Path(app.env.doc2path(app.env.docname))
    written_in = Path(get_source_line(node)[0] or page)
    for neighbour in (written_in, page, app.srcdir / (authors_file(app.env) or page)):
        for name in (address, unquote(address)):
            folder = app.srcdir if name.startswith("/") else neighbour.parent
            file = Path(os.path.normpath(folder / name.lstrip("/")))
            if file.is_relative_to(app.srcdir) and os.path.isfile(file):  # noqa: PTH113 (any text may be here)
                return f"/{file.relative_to(app.srcdir).as_posix()}"
    return None


def _resolve_link(app: Sphinx, link: pending_xref) -> None:
    """Make a Markdown link a download, or a link to a finished page. MyST resolves any other."""
    page, target = app.env.docname, link["reftarget"]
    is_included = get_source_line(link)[0] != str(app.env.doc2path(page))
    names = [target]
    if link["refdomain"] == "doc":
        if target in app.env.found_docs or not is_included:
            return
        # A file beside the notes, which MyST took for a page and so stripped of its suffix.
        names = [f"/{target}{suffix}" for suffix in app.config.source_suffix]
    for name in names:
        if file := _find_file(app, link, name):
            link.replace_self(download_reference("", "", *link.children, reftarget=file))
            return

    path, _, anchor = target.partition("#")
    path, _, chosen_slice = path.partition("?slice=")
    if path.endswith(".html"):
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(page), path))
        _link_to_page(app, link, path, anchor, unquote(chosen_slice))
    elif is_included and target.startswith("figure-"):
        _link_to_page(app, link, f"/{page}.html", target, "")


def _link_to_page(app: Sphinx, link: pending_xref, path: str, anchor: str, chosen_slice: str) -> None:
    """Figures are put in after Sphinx, so the link gets a placeholder by which it is checked then."""
    here, address = f"/{app.env.docname}.html", ""
    if path != here:
        address = quote(posixpath.relpath(path, posixpath.dirname(here)))
    if chosen_slice:
        address += f"?slice={quote(chosen_slice, safe='')}"
    if anchor:
        address += f"#{anchor}"
    words = link.children if link["refexplicit"] else [nodes.Text(link["reftarget"])]
    reference = nodes.reference("", "", *words, refuri=address, internal=True)
    place = place_of(app.env, *get_source_line(link))
    check = placeholder("link", path[1:], anchor, chosen_slice, place)
    link.replace_self([reference, nodes.raw("", check, format="html")])


def _resolve_html(app: Sphinx, raw: nodes.raw) -> None:
    """Have Sphinx copy the files that raw HTML names, and point it at the copies."""

    def point_at_copy(match: re.Match[str]) -> str:
        address, page = unescape(match["address"].strip("\"'")), app.env.docname
        file = _find_file(app, raw, address)
        if file and not address.endswith(".html"):
            app.env.note_dependency(file[1:])
            copy = Path(app.env.dlfiles.add_file(page, file[1:])).as_posix()
            return f'{match["start"]}"{to_site_root(page)}_downloads/{quote(copy)}"'
        if match["attribute"] == "src" and not re.match(r"\w+:|//|.*_(static|images)/", address):
            _log.warning("file not found: %s", address, location=raw)
        return match[0]

    raw.children = [nodes.Text(_ADDRESS_IN_HTML.sub(point_at_copy, raw.astext()))]
