"""Find the numbers in cells such as `71.32 ± 0.41`, `71.32 (0.41)`, `**71.32**` and `tensor(0.7132)`."""

import re
from collections.abc import Iterable
from dataclasses import replace

from archbook.io.column_types import Grid, text_column
from archbook.io.log import Log
from archbook.io.numbers import BLANKS, NUMBER, looks_numeric

PLUS_MINUS = " ±"
"""Ends the name of the column that holds the spreads."""
_BEFORE_A_SPREAD = re.compile(r"\s*\(?\s*(?:±|\+/?-|\$?\\pm\$?)\s*|(?<=[\d%]) ?\((?=\d*\.\d+%?\)?$)")
_PRINTED_SCALAR = re.compile(
    rf"(?:tensor|tf\.Tensor|[aA]rray|np\.\w+)\(\[?({NUMBER})\]?(?:, \w+=.*)?\)|\[({NUMBER})\]"
)
_MARKUP = re.compile(r"\\(?:textbf|mathbf|underline)|_(?=\{)|\\(?=%)|[${}*]")
_MOST_DISTINCT_CELLS = 10_000  # no paper's table has more in a column


def split_spreads(grid: Grid, log: Log) -> Grid | None:
    """Turn each column of such cells into plain numbers, with a column for their spreads if they have any.

    `log` is the grid with its types. Returns None if no column changes.
    """
    text_columns = set(log.text_columns)
    columns = {}
    has_changed = False
    for name, cells in grid.columns.items():
        columns[name] = cells
        if name not in text_columns or name + PLUS_MINUS in grid.columns:
            continue
        texts = log.table[name]
        if len(texts.cat.categories) > _MOST_DISTINCT_CELLS:
            continue
        means, spreads = _parse_cells(texts.cat.categories)
        if means:
            has_changed = True
            columns[name] = text_column([means.get(text) for text in texts])
        if spreads:
            columns[name + PLUS_MINUS] = text_column([spreads.get(text) for text in texts])
    return replace(grid, columns=columns) if has_changed else None


def _parse_cells(texts: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return each text's number, and its spread if it has one; or nothing, if some text holds no number."""
    means, spreads = {}, {}
    for text in texts:
        if text in BLANKS:
            continue
        if printed := _PRINTED_SCALAR.fullmatch(text):
            parts = [printed[1] or printed[2]]
        else:
            parts = _BEFORE_A_SPREAD.split(_MARKUP.sub("", text).rstrip(")"), maxsplit=1)
        if not all(map(looks_numeric, parts)):
            return {}, {}
        means[text] = parts[0]
        if len(parts) > 1:
            spreads[text] = parts[1]
    if all(mean == text for text, mean in means.items()):  # labels such as 1.10, which are to stay text
        return {}, {}
    return means, spreads
