"""The Sphinx extension that makes a Jupyter Book self-contained, and gives it archbook's theme."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

from archbook.web import assets, maths
from archbook.web.blocks import NOTEBOOK_STYLE
from archbook.web.figures import move_csv_out

_THEME = "archbook"
_CSV_FOLDER = "_figures"
# Outside _static, because Jupyter Book puts every script there on every page.
_SCRIPT_FOLDER = "_scripts"
_NOTEBOOK_STYLE = re.compile(re.escape(NOTEBOOK_STYLE) + ".*?</style>", re.DOTALL)
_SECTION = re.compile(r'<section id="([^"]+)">\s*(?:<span[^>]*></span>)*<h2>(.*?)<a class="headerlink"')
_CURRENT_LEAF = re.compile(r'<a class="current reference internal"[^>]*>(?:(?!</a>).)*</a>(?=</li>)')
# Jupyter Book always loads these. Thebe fetches its script from elsewhere; the other is its own theme's.
_UNWANTED = ("sphinx_thebe", "sphinx_book_theme")


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_html_theme(_THEME, str(Path(__file__).parent / "theme"))
    app.add_html_math_renderer("mathml", (maths.visit_inline, None), (maths.visit_block, None))
    app.connect("config-inited", _configure, priority=100)
    app.connect("doctree-read", _tidy_cells)
    app.connect("html-page-context", _finish_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _configure(app: Sphinx, config: Config) -> None:
    config.html_math_renderer = config.html_math_renderer or "mathml"
    config.nb_render_markdown_format = "myst"  # so that a generated citation resolves
    config.html_static_path = [*config.html_static_path, str(assets.STATIC / "blocks.css")]
    app.add_css_file("blocks.css", priority=600)
    if config.html_theme not in ("sphinx_book_theme", _THEME):
        return
    config.html_theme = _THEME
    # These are named for Jupyter Book's own theme, so Sphinx would warn of them as options of ours.
    book = {**config.html_theme_options, "author": config.author, "copyright": config.copyright}
    config.html_context = {"book": book, **config.html_context}
    config.html_theme_options = {}
    config.html_copy_source = config.html_use_index = False
    config.html_permalinks_icon = "#"
    config.html_static_path.append(str(assets.STATIC / "page.css"))
    app.add_css_file("page.css", priority=550)
    app.add_css_file("book.css", priority=650)
    for listeners in list(app.events.listeners.values()):
        for listener in list(listeners):
            if getattr(listener.handler, "__module__", "").startswith(_UNWANTED):
                app.disconnect(listener.id)
    registry = app.registry
    registry.js_files = [file for file in registry.js_files if file[0] != "scripts/sphinx-book-theme.js"]
    registry.css_files = [file for file in registry.css_files if file[0] != "sphinx-thebe.css"]


def _tidy_cells(app: Sphinx, doctree: nodes.document) -> None:
    """The theme unfolds all of a page's code with one switch, in place of a bar above each cell."""
    if app.config.html_theme != _THEME:
        return
    for cell in doctree.findall(nodes.container):
        if cell.get("hide_mode") == "input":
            del cell["hide_mode"]
            cell["classes"].append("ab-folded-code")


def _finish_page(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    site = Path(app.outdir)

    def address(path: str) -> str:
        return context["pathto"](quote(path), resource=True)

    def store_csv(name: str, content: bytes) -> str:
        path = f"{_CSV_FOLDER}/{page}/{name}"
        _write(site / path, content)
        return address(path)

    body = move_csv_out(_NOTEBOOK_STYLE.sub("", context.get("body", "")), store_csv)
    # Docutils puts this deprecated role within a list, where screen readers expect list items.
    body = body.replace('role="doc-biblioentry"', 'role="listitem"')
    for name in assets.scripts_for(body):
        _write(site / _SCRIPT_FOLDER / name, assets.script(name).encode())
        body += f'\n<script defer src="{address(f"{_SCRIPT_FOLDER}/{name}")}"></script>'
    context["body"] = body
    context["has_folded_code"] = "ab-folded-code" in body
    context["with_sections"] = lambda contents: _with_sections(contents, body)


def _with_sections(contents: str, body: str) -> str:
    """The book's contents, with this page's sections under its entry unless other pages are there."""
    links = "".join(
        f'<li><a href="#{anchor}">{re.sub("<[^>]*>", "", title)}</a></li>'
        for anchor, title in _SECTION.findall(body)
    )
    sections = f'<ul class="ab-sections">{links}</ul>' if links else ""
    return _CURRENT_LEAF.sub(lambda entry: entry[0] + sections, contents, count=1)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
