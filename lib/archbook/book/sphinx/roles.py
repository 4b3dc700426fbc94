"""The roles and directives that quote findings. They only leave a placeholder, which is filled later."""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective, SphinxRole

from archbook.book.sphinx.placeholders import placeholder
from archbook.book.sphinx.prose import references_in
from archbook.report.html.quotes import BLOCKS, PHRASES

_log = logging.getLogger(__name__)


def setup(app: Sphinx) -> None:
    for name in PHRASES:
        app.add_role(name, _QuoteRole())
    for name in BLOCKS:
        app.add_directive(name, _QuoteDirective)
    app.connect("doctree-read", _refuse_in_headings, priority=100)


class _QuoteRole(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        return [_placeholder_for(self, [self.text])], []


class _QuoteDirective(SphinxDirective):
    optional_arguments = 1
    final_argument_whitespace = True
    has_content = True

    def run(self) -> list[nodes.Node]:
        return [_placeholder_for(self, references_in("\n".join([*self.arguments, *self.content])))]


def _placeholder_for(quote: Any, references: list[str]) -> nodes.raw:
    place = place_of(quote.env, *quote.get_source_info())
    html = placeholder(quote.name.lower(), references, place)
    return nodes.raw("", html, format="html", quoted_at=place)


def authors_file(env: BuildEnvironment) -> str | None:
    """The author's file that the current page was made from. For a dataset's page, that is its chapter."""
    return env.config.html_context.get("authors_files", {}).get(env.docname)


def place_of(env: BuildEnvironment, source: str | None, line: int | None) -> str:
    """A place that Sphinx gives, as the author's file and line."""
    page = Path(env.doc2path(env.docname))
    file = Path(source or page)
    name = (file.relative_to(env.srcdir) if file.is_relative_to(env.srcdir) else file).as_posix()
    if file.suffix == ".ipynb" or not line:
        return authors_file(env) or name
    if file != page and file.suffix == ".md":
        line -= 1  # MyST counts an included file's lines from 2
    return f"{name}:{line}"


def _refuse_in_headings(app: Sphinx, doctree: nodes.document) -> None:
    """A heading is copied to menus and links, where it would lack the number."""
    for section in doctree.findall(nodes.section):
        heading = section[0]
        for raw in heading.findall(nodes.raw):
            if "quoted_at" in raw:
                _log.error("%s: a heading cannot quote a finding. Move it to the text.", raw["quoted_at"])
