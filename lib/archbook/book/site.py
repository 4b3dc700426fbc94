"""Assemble a new site beside the old one, check it, and only then put it in the old one's place.

Only a child of the build imports this, and it does so while the pages are still being executed.
"""

import json
import shutil
from pathlib import Path

import yaml

from archbook.book import notebooks
from archbook.book.contents import Contents, Page
from archbook.book.files import replace_folder
from archbook.book.findings import write_findings
from archbook.book.inputs import Inputs
from archbook.book.layout import TOC, Book, is_clutter, is_environment
from archbook.book.pages import Executed
from archbook.book.render import render, warm_up
from archbook.errors import BuildError
from archbook.web import count_figures

warm_up()


def make_site(book: Book, contents: Contents, executed: dict[str, Executed]) -> tuple[Inputs, list[str]]:
    """Returns the book's files that rendering read, and its warnings."""
    source, html, saved = book.work / "source", book.work / "html", book.work / "notebooks"
    staged = {TOC: yaml.safe_dump(contents.toc, sort_keys=False)}
    figures = {}
    for page in contents.pages:
        if result := executed.get(page.docname):
            notebook = notebooks.as_page(result.notebook(), result.record, fold_code=_is_generated(page))
            staged[_staged_name(page)] = json.dumps(notebook)
            figures[page.docname] = _count_shown_figures(notebook)
    _mirror(book.root, source, staged)
    read, warnings = render(book, source, html, [_staged_name(page) for page in contents.pages])

    for page in contents.pages:
        _check_page(page, html, figures.get(page.docname, 0))
    saved.mkdir()
    for docname, result in executed.items():
        for folder in (html, saved):
            (folder / docname).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(result.path, folder / f"{docname}.ipynb")
    findings = [item for result in executed.values() if result.record for item in result.record["findings"]]
    write_findings(html, findings)
    replace_folder(book.html, html)
    replace_folder(book.notebooks, saved)
    return read, warnings


def _is_generated(page: Page) -> bool:
    return bool(page.dataset or page.summary)


def _staged_name(page: Page) -> str:
    return f"{page.docname}.ipynb" if page.notebook else page.source


def _mirror(folder: Path, mirror: Path, staged: dict[str, str]) -> None:
    """Make a view of the author's folder in which some files are replaced or added."""
    mirror.mkdir(parents=True)
    deeper: dict[str, dict[str, str]] = {}
    for name, text in staged.items():
        first, _, rest = name.partition("/")
        if rest:
            deeper.setdefault(first, {})[rest] = text
        else:
            (mirror / name).write_text(text, encoding="utf-8")
    for name, files in deeper.items():
        _mirror(folder / name, mirror / name, files)
    for entry in folder.iterdir() if folder.is_dir() else []:
        if not (is_clutter(entry.name) or is_environment(entry) or (mirror / entry.name).exists()):
            _link(entry, mirror / entry.name)


def _link(original: Path, link: Path) -> None:
    try:
        link.symlink_to(original, target_is_directory=original.is_dir())
    except OSError:  # Windows allows few users to make symbolic links
        if original.is_dir():
            _mirror(original, link, {})
        else:
            try:
                link.hardlink_to(original)
            except OSError:
                shutil.copyfile(original, link)


def _count_shown_figures(notebook: notebooks.Notebook) -> int:
    hidden = {"remove-cell", "remove-output", "remove_cell", "remove_output"}
    shown = {"cells": [cell for cell in notebook["cells"] if hidden.isdisjoint(notebooks.tags(cell))]}
    return sum(map(count_figures, notebooks.displayed(shown, "text/html")))


def _check_page(page: Page, html: Path, figures_drawn: int) -> None:
    """An upgrade can leave every tool content and every chart missing, so look at what came out."""
    path = html / f"{page.docname}.html"
    if not path.is_file():
        raise BuildError(f"{page.source} was not rendered. Is it among `exclude_patterns` in _config.yml?")
    expected = max(figures_drawn, 1 if page.dataset else 0)
    if expected and (shown := count_figures(path.read_text(encoding="utf-8"))) < expected:
        raise BuildError(
            f"page {page.docname} failed: it shows {shown} charts, and should show at least {expected}. "
            f"Check that {page.source} draws its figures, and any package that was upgraded lately."
        )
