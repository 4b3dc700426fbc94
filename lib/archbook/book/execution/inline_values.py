"""MyST's `{eval}`, which would otherwise need a running kernel while Sphinx reads the page.

Each expression is executed as a hidden cell just before its paragraph, and its value is then glued there.
"""

import re

from archbook.book.notebooks import Cell, Output, hidden_code_cell
from archbook.book.sphinx.prose import substitute

_EVAL = re.compile(
    r"\{eval\}`(?P<inline>[^`]+)`"
    r"|(?<=[`~:]{3})\{eval(?P<form>(?::figure)?)\} +(?P<block>.+)"
    r"|(?<!`)(?P<ticks>``?)(?!`).+?(?<!`)(?P=ticks)(?!`)"  # quoted code, which is passed over
)


def with_value_cells(cell: Cell) -> list[Cell]:
    """A hidden cell for each of a cell's expressions, and then the cell, with `{glue}` for `{eval}`."""
    if cell["cell_type"] != "markdown" or "{eval" not in cell["source"]:
        return [cell]
    value_cells: list[Cell] = []

    def as_glue(match: re.Match[str]) -> str | None:
        if match["ticks"]:
            return None
        key = f"{cell['id']}-value-{len(value_cells)}"
        expression = match["inline"] or match["block"]
        value_cells.append(hidden_code_cell(key, f"({expression.strip()})"))
        return f"{{glue}}`{key}`" if match["inline"] else f"{{glue{match['form']}}} {key}"

    source = substitute(_EVAL, as_glue, cell["source"])
    return [*value_cells, cell | {"source": source}]


def is_value_cell(cell: Cell) -> bool:
    return "-value-" in cell["id"]


def glued_output(cell: Cell) -> Output:
    """A hidden cell's value as `glue` would store it, less Python's quotation marks or `np.float64(...)`."""
    displayed = [output["data"] for output in cell["outputs"] if "data" in output]
    data = displayed[-1] if displayed else {"text/plain": "None"}
    if wrapped := re.fullmatch(r"""'(.*)'|"(.*)"|np\.\w+\((.*)\)""", data.get("text/plain", "")):
        data["text/plain"] = "".join(wrapped.groups(""))
    return {"output_type": "display_data", "data": data, "metadata": {"scrapbook": {"name": cell["id"]}}}
