"""The Sphinx extension that makes a Jupyter Book self-contained, and gives it archbook's theme."""

import json
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.parsers.rst.directives.body import Sidebar
from sphinx.application import Sphinx
from sphinx.config import Config

from archbook.book.sphinx import links, maths, prose, roles
from archbook.report.html import assets

_THEME = "archbook"
_SECTION = re.compile(r'<section id="([^"]+)">\s*(?:<span[^>]*></span>)*<h2>(.*?)<a class="headerlink"')
_INCLUDED_FILE = re.compile(
    r"(?m)(?P<start>(?:[`~:]{3}\{(?:literal)?include\}|^ *:file:) +)(?P<file>\S.*?) *$"
)
_CURRENT_LEAF = re.compile(r'<a class="current reference internal"[^>]*>(?:(?!</a>).)*</a>(?=</li>)')


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_html_theme(_THEME, str(Path(__file__).parent / "theme"))
    app.add_directive("margin", _Margin, override=True)
    roles.setup(app)
    maths.setup(app)
    app.connect("config-inited", _configure, priority=100)
    app.connect("source-read", _prepare_page)
    app.connect("include-read", _prepare_included)
    app.connect("doctree-read", links.resolve_addresses, priority=90)  # before Sphinx collects the images
    app.connect("html-page-context", _finish_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


class _Margin(Sidebar):
    """The `{margin}` directive, which belongs to the theme that this one replaces."""

    def run(self) -> Any:
        (aside,) = super().run()
        aside["classes"].append("margin")
        return [aside]


def _configure(app: Sphinx, config: Config) -> None:
    config.nb_render_markdown_format = "myst"  # so that a generated citation resolves
    config.myst_enable_extensions = sorted({*config.myst_enable_extensions, "amsmath"})  # as in JupyterLab
    config.myst_dmath_double_inline = True  # for `$$` with no blank line above
    config.html_math_renderer = config.html_math_renderer or maths.RENDERER
    priorities = {"blocks.css": 600, "maths.css": 600}
    if config.html_theme in ("sphinx_book_theme", _THEME):
        _use_theme(app, config)
        priorities |= {"page.css": 550, "prose.css": 650}
    for name, priority in priorities.items():
        config.html_static_path = [*config.html_static_path, str(assets.STATIC / name)]
        app.add_css_file(name, priority=priority)


def _use_theme(app: Sphinx, config: Config) -> None:
    config.html_theme = _THEME
    # These are named for Jupyter Book's own theme, so Sphinx would warn of them as options of this one.
    book = {**config.html_theme_options, "author": config.author, "copyright": config.copyright}
    config.html_context = {"book": book, **config.html_context}
    config.html_theme_options = {}
    config.html_copy_source = config.html_use_index = False
    config.html_additional_pages = {"search": "search.html", **config.html_additional_pages}
    config.html_permalinks_icon = "#"
    app.add_css_file("book.css", priority=660)
    app.connect("doctree-read", _mark_folded_code)
    # Sphinx never sees the results, so `search.py` indexes the finished pages in its place.
    app.connect("builder-inited", lambda _: setattr(app.builder, "search", False))


def _prepare_page(app: Sphinx, docname: str, content: list[str]) -> None:
    suffix = Path(app.env.doc2path(docname)).suffix
    if suffix == ".md":
        content[0] = prose.as_myst(content[0])
    elif suffix == ".ipynb":
        notebook = json.loads(content[0])
        for cell in notebook["cells"]:
            if cell["cell_type"] == "markdown":
                cell["source"] = prose.as_myst("".join(cell["source"]))
        content[0] = json.dumps(notebook)


def _prepare_included(app: Sphinx, path: Path, page: str, content: list[str]) -> None:
    """Hide an included file's front matter, and find the files that it includes in turn beside it."""
    if path.suffix != ".md":
        return

    def from_root(match: re.Match[str]) -> str | None:
        file = path.parent / match["file"]
        if not match["file"].startswith("/") and (app.srcdir / file).is_file():
            return f"{match['start']}/{file.as_posix()}"
        return None

    text = prose.without_front_matter(content[0])
    content[0] = prose.as_myst(prose.substitute(_INCLUDED_FILE, from_root, text))


def _mark_folded_code(app: Sphinx, doctree: nodes.document) -> None:
    """The theme unfolds all of a page's code with one switch, in place of a bar above each cell."""
    for cell in doctree.findall(nodes.container):
        if cell.get("hide_mode") == "input":
            del cell["hide_mode"]
            cell["classes"].append("ab-folded-code")


def _finish_page(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object) -> None:
    # Docutils puts this deprecated role within a list, where screen readers expect list items.
    body = context["body"] = context.get("body", "").replace('role="doc-biblioentry"', 'role="listitem"')
    context["has_folded_code"] = "ab-folded-code" in body
    context["with_sections"] = _with_sections


def _with_sections(contents: str, body: str) -> str:
    """The book's contents, with this page's sections under its entry unless other pages are there."""
    items = ""
    for anchor, title in _SECTION.findall(body):
        items += f'<li><a href="#{anchor}">{re.sub("<[^>]*>", "", title)}</a></li>'
    sections = f'<ul class="ab-sections">{items}</ul>' if items else ""
    contents = contents.replace('role="heading">', 'role="heading" aria-level="2">')  # Sphinx gives no level
    return _CURRENT_LEAF.sub(lambda entry: entry[0] + sections, contents, count=1)
