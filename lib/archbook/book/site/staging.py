"""Turn an executed notebook into the page that Sphinx is given.

The page gets its title and the author's prose, and loses the sections that do not apply. Its HTML outputs are
held back, for `finishing.py` to put in. So new data leaves the page as it was, and Sphinx need not run.
"""

import fnmatch
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from archbook.book import notebooks
from archbook.book.contents import Contents
from archbook.book.execution.scheduler import Execution
from archbook.book.layout import NOTES, UPDATES
from archbook.book.notebooks import Cell, has_tag, markdown_cell, tags
from archbook.book.sphinx.placeholders import placeholder
from archbook.book.sphinx.prose import as_plain_text, include, top_heading_level
from archbook.report.html.blocks import without_notebook_assets
from archbook.report.html.premises import BRIEF, CONCLUSION, EVIDENCE

REMOVING_TAGS = ("remove-cell", "remove_cell")
OUTPUT_HIDING_TAGS = (*REMOVING_TAGS, "remove-output", "remove_output")
INCLUDED_FILE = "archbook_includes"
"""The key, in a cell's metadata, of the file of the book that the cell stands for."""


class Staged:
    """One executed page. `prose` names the book's briefs and conclusions whose premises hold.

    Attributes:
        cells: The page's cells, with all their outputs.
        for_sphinx: The notebook that Sphinx is given.
        outputs: The HTML that was held back from it.
    """

    def __init__(self, contents: Contents, execution: Execution, prose: list[str]) -> None:
        self.book = contents.book
        self.page = execution.page
        self.record = execution.result
        notebook = json.loads(execution.path.read_bytes())
        self.cells = [cell for cell in notebook["cells"] if self._applies(cell)]
        self._add_conclusions(prose)
        if self.page.dataset:
            self._add_updates_and_notes()
            self._set_title(str(self.record["title"]))
        elif self.page.docname == "index" and not any(_heading_level(cell) == 1 for cell in self.cells):
            self._set_title(contents.settings.title)

        is_chapter = self.record and "dataset" in notebooks.parameters(notebook)
        hides_code = self.page.dataset or self.page.summary_of or is_chapter
        self.outputs: list[str] = []
        self.for_sphinx = notebook | {"cells": []}
        for original in self.cells:
            cell = original.copy()
            if cell["cell_type"] != "code":
                _inline_attachments(cell)
            elif hides_code and has_tag(cell, "parameters", "injected-parameters"):
                continue
            else:
                cell["outputs"] = list(self._outputs_for_sphinx(cell))
                if hides_code and not has_tag(cell, "remove-input", "hide-input", "show-input"):
                    cell["metadata"] = cell["metadata"] | {"tags": [*tags(cell), "hide-input"]}
            self.for_sphinx["cells"].append(cell)

    def _applies(self, cell: Cell) -> bool:
        """Whether the page's data have what a cell's `needs-X` tags ask for."""
        needs = {tag.removeprefix("needs-") for tag in tags(cell) if tag.startswith("needs-")}
        return self.record is None or needs <= set(self.record.get("has", []))

    def _add_conclusions(self, prose: list[str]) -> None:
        """Put each kind of prose just before the first cell with its tag."""
        folder = f"data/{self.page.study_opened or ''}"
        patterns = {
            "briefs": f"*/{BRIEF}",
            "conclusion": f"{folder}/{CONCLUSION}",
            "evidence": f"{folder}/{EVIDENCE}",
        }
        for tag, pattern in patterns.items():
            place = next((i for i, cell in enumerate(self.cells) if has_tag(cell, tag)), len(self.cells))
            if tag == "briefs" and place == len(self.cells):
                continue  # briefs need their tag, while a study's prose goes at the end without one
            for number, name in enumerate(fnmatch.filter(prose, pattern)):
                self.cells.insert(place + number, self._including(name, f"{tag}-{number}"))

    def _add_updates_and_notes(self) -> None:
        """Put the history of a dataset's updates, and then its notes, under the page's answer."""
        book, cells = self.book, self.cells
        place = next((i for i, cell in enumerate(cells, 1) if notebooks.first_record([cell])), len(cells))
        updates, notes = f"{self.page.dataset}/{UPDATES}", f"{self.page.dataset}/{NOTES}"
        if (book.root / updates).is_file():
            latest, _, earlier = book.read_text(updates).strip().partition("\n\n")
            if earlier:
                latest += f"\n\n~~~~{{dropdown}} What each update changed\n\n{earlier}\n~~~~"
            cells.insert(place, markdown_cell("updates", latest))
            place += 1
        if (book.root / notes).is_file():
            if top_heading_level(book.read_text(notes)):
                # Their heading would claim the main figure, so they wait for the chapter's next heading.
                while place < len(cells) and not _heading_level(cells[place]):
                    place += 1
            cells.insert(place, self._including(notes, "notes"))

    def _including(self, name: str, cell_id: str) -> Cell:
        source = include(name, self.book.read_text(name))
        return markdown_cell(cell_id, source) | {"metadata": {INCLUDED_FILE: name}}

    def _set_title(self, title: str) -> None:
        """Replace the page's first `#` heading, or give it one."""
        heading = f"# {as_plain_text(title)}"
        for cell in self.cells:
            if _heading_level(cell) == 1:
                cell["source"], count = re.subn(r"(?m)^# .*$", heading, cell["source"], count=1)
                if count:
                    return
        self.cells.insert(0, markdown_cell("title", heading))

    def _outputs_for_sphinx(self, cell: Cell) -> Iterator[notebooks.Output]:
        """A code cell's outputs, without its record and with placeholders for its HTML."""
        for output in cell["outputs"]:
            if "data" not in output:
                yield output
            elif data := notebooks.without_keys(output["data"], notebooks.RECORD_TYPE):
                is_glued = "scrapbook" in output["metadata"]  # it may be pasted on any page
                if "text/html" in data and not is_glued and not has_tag(cell, *OUTPUT_HIDING_TAGS):
                    self.outputs.append(without_notebook_assets(data["text/html"]))
                    data["text/html"] = placeholder("output", len(self.outputs) - 1)
                yield output | {"data": data}


def _heading_level(cell: Cell) -> int | None:
    return top_heading_level(cell["source"]) if cell["cell_type"] == "markdown" else None


def _inline_attachments(cell: Cell) -> None:
    """An image that was pasted into JupyterLab is kept in its cell, where Sphinx does not look."""
    # In reverse order, so that `a.png` does not replace the start of `a.png.png`.
    for name, versions in sorted(cell.get("attachments", {}).items(), reverse=True):
        for mime_type, lines in versions.items():
            address = f"data:{mime_type};base64," + re.sub(r"\s", "", "".join(lines))
            for spelling in (name, quote(name)):
                cell["source"] = cell["source"].replace(f"attachment:{spelling}", address)
