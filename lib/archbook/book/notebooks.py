"""Read notebooks as plain JSON. nbformat would be slow to import, for a build that has nothing to do."""

import ast
import json
import re
from pathlib import Path
from typing import Any

from archbook.book.layout import Book, as_patterns
from archbook.common.errors import InputError

Notebook = dict[str, Any]
Cell = dict[str, Any]
Output = dict[str, Any]
Record = dict[str, Any]
"""What `report.answer()` hands to the book: a page's title, notes and findings."""

RECORD_TYPE = "application/vnd.archbook.page+json"
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
TIMING_KEYS = ("execution", "papermill")
"""The keys of metadata in which Jupyter and papermill note when something ran."""


def load(book: Book, source: str) -> Notebook:
    """A notebook without its saved outputs, which do not affect its page. Any other file gives {}."""
    text = book.read_text(source)
    try:
        if source.endswith(".ipynb"):
            saved = json.loads(text)
        else:
            saved = _myst_notebook(text, book.root / source)
            if saved is None:
                return {}
        metadata = without_keys(saved["metadata"], "language_info", "widgets")
        kernelspec = metadata.get("kernelspec") or {}
        if kernelspec.get("language", "python").lower() == "python":
            metadata["kernelspec"] = KERNELSPEC
        cells = [_unexecuted(cell, f"cell-{number}") for number, cell in enumerate(saved["cells"], 1)]
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except Exception as error:  # JSON of any shape may turn up, and the MyST reader has errors of its own
        raise InputError(f"{source} is not a version 4 Jupyter notebook: {error!r}.") from None
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _myst_notebook(text: str, path: Path) -> Notebook | None:
    if path.suffix == ".md" and re.match(r"---\s*\n", text) and "{code-cell}" in text:
        from myst_nb.core.read import is_myst_markdown_notebook, read_myst_markdown_notebook

        if is_myst_markdown_notebook(text):
            return json.loads(json.dumps(read_myst_markdown_notebook(text, path=path)))
    return None


def _unexecuted(cell: Cell, cell_id: str) -> Cell:
    metadata = without_keys(cell.get("metadata", {}), *TIMING_KEYS)
    cell = {**cell, "id": cell_id, "metadata": metadata, "source": "".join(cell["source"])}
    if cell["cell_type"] == "code":
        cell |= {"outputs": [], "execution_count": None}
    return cell


def markdown_cell(cell_id: str, source: str) -> Cell:
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}


def hidden_code_cell(cell_id: str, source: str) -> Cell:
    return _unexecuted(
        {"cell_type": "code", "metadata": {"tags": ["remove-cell"]}, "source": source}, cell_id
    )


def without_keys(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def is_python(notebook: Notebook) -> bool:
    return notebook["metadata"]["kernelspec"] == KERNELSPEC


def tags(cell: Cell) -> list[str]:
    return cell["metadata"].get("tags", [])


def has_tag(cell: Cell, *wanted: str) -> bool:
    return any(tag in wanted for tag in tags(cell))


def code_of(notebook: Notebook) -> str:
    return "\n".join(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code")


def outputs_of(cells: list[Cell]) -> list[Output]:
    return [output for cell in cells for output in cell.get("outputs", [])]


def first_record(cells: list[Cell]) -> Record | None:
    """The record of the first `report.answer()` that these cells show."""
    for output in outputs_of(cells):
        if RECORD_TYPE in output.get("data", {}):
            return output["data"][RECORD_TYPE]
    return None


def parameters(notebook: Notebook) -> dict[str, Any]:
    """The names set in the cell tagged `parameters`, with their values; or their code, if not constants."""
    code = "\n".join(cell["source"] for cell in notebook["cells"] if has_tag(cell, "parameters"))
    values = {}
    for name, expression in re.findall(r"^(\w+)\s*(?::[^=\n]+)?=\s*(.*)$", code, re.MULTILINE):
        try:
            values[name] = ast.literal_eval(expression)
        except (SyntaxError, ValueError):
            values[name] = expression
    return values


def with_dataset(code: str, folder: str) -> str:
    """The code of a cell of parameters, with another value for `dataset`."""
    line = f"dataset = {json.dumps(folder, ensure_ascii=False)}"
    assignment = r"""(?m)^dataset\s*(?::[^=\n]+)?=\s*(?:"[^"\n]*"|'[^'\n]*'|None)[ \t]*(?:#.*)?$"""
    code, count = re.subn(assignment, lambda _: line, code)
    return code if count else f"{code}\n{line}"


def chapter_for(path: Path) -> list[str]:
    """The keys of dataset.yml that call for a notebook `chapters/STUDY-METHOD.ipynb`, if it is one."""
    try:
        keys = str(json.loads(path.read_bytes())["metadata"]["archbook"]["chapter_for"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [key for key in keys.split(",") if key]


def declared_inputs(notebook: Notebook, source: str) -> list[str]:
    """Globs from the notebook's metadata, and from comments such as `# archbook: depends results/*.h5`."""
    settings = notebook["metadata"].get("archbook", {})
    if not isinstance(settings, dict):
        raise InputError(f"{source}: `archbook` in its metadata must hold keys, such as `depends`.")
    in_metadata = as_patterns(settings.get("depends"), f"{source}: `archbook.depends` in its metadata")
    return in_metadata + re.findall(r"(?m)^[ \t]*# archbook: depends[ \t]+(\S.*?)\s*$", code_of(notebook))
