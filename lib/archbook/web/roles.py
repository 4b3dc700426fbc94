"""The roles and directives that quote findings. They only mark the place; `quotes` fills it in."""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole

from archbook.errors import InputError
from archbook.web.placeholders import placeholder
from archbook.web.quotes import BLOCKS, PHRASES


def setup(app: Sphinx) -> None:
    for name in PHRASES:
        app.add_role(name, _Phrase())
    for name in BLOCKS:
        app.add_directive(name, _Block)
    app.connect("doctree-read", _refuse_in_headings, priority=100)


class _Phrase(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        return [_mark(self, [self.text])], []


class _Block(SphinxDirective):
    optional_arguments = 1
    final_argument_whitespace = True
    has_content = True

    def run(self) -> list[nodes.Node]:
        lines = [line for text in (*self.arguments, *self.content) for line in text.splitlines()]
        return [_mark(self, [line for line in lines if line.strip()] or [""])]


def _mark(use: Any, references: list[str]) -> nodes.raw:
    source, line = use.get_source_info()
    file = Path(source).relative_to(use.env.srcdir) if Path(source).is_relative_to(use.env.srcdir) else source
    authors = use.config.html_context.get("authors_files", {}).get(use.env.docname, file)
    place = str(authors) if str(file).endswith(".ipynb") else f"{Path(file).as_posix()}:{line}"
    html = placeholder(use.name.lower(), references=references, place=place)
    return nodes.raw("", html, format="html", quoted_at=place)


def _refuse_in_headings(app: Sphinx, doctree: nodes.document) -> None:
    """A heading is copied to menus and links, where it would lack the number."""
    for section in doctree.findall(nodes.section):
        for mark in section[0].findall(nodes.raw):
            if "quoted_at" in mark:
                raise InputError(
                    f"{mark['quoted_at']}: a heading cannot quote a finding. Move it to the text."
                )
