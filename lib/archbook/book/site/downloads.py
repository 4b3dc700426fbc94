"""A page as a reader downloads it: a notebook that reads as the page does, and that runs again."""

import json
import re
from dataclasses import replace

from archbook.book.execution.inline_values import is_value_cell
from archbook.book.notebooks import Cell, has_tag, markdown_cell, outputs_of, with_dataset
from archbook.book.site.plain_markdown import Bibliography, PlainMarkdown
from archbook.book.site.staging import INCLUDED_FILE, OUTPUT_HIDING_TAGS, REMOVING_TAGS, Staged
from archbook.report.html.figures import renumber
from archbook.report.html.quotes import Quotes

_HOW_TO_RUN = (
    "*To run this notebook again, install archbook, and copy the book's folder `{folder}` to the same path "
    "beside it. Or set `dataset` to logs of your own.*"
)
_LINK_TO_ITSELF = re.compile(r'<p class="ab-text"><a href="[^"/]*\.ipynb" download>[^<]*</a></p>')
_BETWEEN_OUTPUTS = "<!--archbook output-->"


def notebook_to_download(staged: Staged, quotes: Quotes, bibliography: Bibliography) -> str:
    """The notebook's JSON. This changes the staged cells."""
    book, page = staged.book, staged.page
    plain = PlainMarkdown(
        book.root, page.source, page.docname, quotes, bibliography, _glued_values(staged.cells)
    )
    cells = list(filter(_is_kept, staged.cells))
    for cell in cells:
        if name := cell["metadata"].pop(INCLUDED_FILE, None):
            cell["source"] = replace(plain, source=name).convert(book.read_text(name))
        elif cell["cell_type"] == "markdown":
            cell["source"] = plain.convert(cell["source"])
        elif cell["cell_type"] == "code" and has_tag(cell, *OUTPUT_HIDING_TAGS):
            cell["outputs"] = []
    _convert_outputs(cells, plain)
    if page.dataset:
        _set_dataset(cells, page.dataset)
    return json.dumps(staged.for_sphinx | {"cells": cells}, indent=1) + "\n"


def _glued_values(cells: list[Cell]) -> dict[str, str]:
    """The text of each value that `glue` stored, by its key."""
    values = {}
    for output in outputs_of(cells):
        if scrap := output.get("metadata", {}).get("scrapbook"):
            for mime_type, content in output["data"].items():
                if mime_type.endswith("text/plain"):
                    values[scrap["name"]] = content.strip("'")
    return values


def _is_kept(cell: Cell) -> bool:
    """Code that the page hides stays, as later cells may need it."""
    if cell["cell_type"] == "code":
        return not is_value_cell(cell)
    return not has_tag(cell, *REMOVING_TAGS)


def _convert_outputs(cells: list[Cell], plain: PlainMarkdown) -> None:
    """Make their MyST plain, and number their figures as the page does, which lacks some sections."""
    bundles = [output.get("data", {}) for output in outputs_of(cells)]
    numbered = renumber(_BETWEEN_OUTPUTS.join(bundle.get("text/html", "") for bundle in bundles))
    for bundle, html in zip(bundles, numbered.split(_BETWEEN_OUTPUTS), strict=False):
        if html:
            bundle["text/html"] = _LINK_TO_ITSELF.sub("", html)
        if "text/markdown" in bundle:
            bundle["text/markdown"] = plain.convert(bundle["text/markdown"])


def _set_dataset(cells: list[Cell], folder: str) -> None:
    """Move `dataset` into the notebook's own parameters: a later papermill drops the cell it injected."""
    injected = next(cell for cell in cells if has_tag(cell, "injected-parameters"))
    parameters = next((cell for cell in cells if has_tag(cell, "parameters")), injected)
    if parameters is not injected:
        parameters["source"] = with_dataset(parameters["source"], folder)
        cells.remove(injected)
    cells.insert(cells.index(parameters), markdown_cell("to-run", _HOW_TO_RUN.format(folder=folder)))
