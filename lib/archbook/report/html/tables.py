"""Tables as HTML. Their cells are text or blocks, with any numbers rounded already."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from itertools import takewhile
from typing import TYPE_CHECKING

from archbook.report.html.blocks import Block, badge

if TYPE_CHECKING:
    import pandas as pd

Cell = str | Block

_VERDICTS = ("supported", "contradicted", "undecided")
_NUMBER = re.compile(r"(?:< |[\[(])?[-+−±]?\d[^A-Za-z]*(?:[A-Za-z]{1,2}(?:[^A-Za-z]+|$)){0,4}|[-–—]?")
_SHORT_CELL = 24
_MOST_STACKED = 6  # page.css shows the first four of more
_PHONE_LETTERS = 50  # across a phone's column, in Firefox as well


def table(frame: pd.DataFrame, caption: str, *, label: str = "Table", grouped: bool = False) -> Block:
    """On a narrow screen a table that would not fit wraps each row's cells, and opens on its first rows.

    A column named Verdict is drawn as badges, and a missing value as an empty cell.
    If `grouped`, a first cell heads its own row and the following ones whose first cell is empty.
    """
    header = [str(name) for name in frame.columns]
    values = frame.astype(object).to_numpy(na_value="")
    rows = [[cell if isinstance(cell, Block) else str(cell) for cell in row] for row in values]
    kinds = [_kind([row[index] for row in rows]) for index in range(len(header))]
    head = "".join(
        f'<th scope="col" class="ab-{kind}">{escape(name)}</th>' if name else "<td></td>"
        for name, kind in zip(header, kinds, strict=True)
    )
    body = ""
    for index, row in enumerate(rows):
        cells = [_cell(*column) for column in zip(header, kinds, row, strict=True)]
        if grouped:
            cells[0] = _group_heading(rows[index:])
        body += f"<tr>{''.join(cells)}</tr>\n"
    classes, show_all = "ab-table", ""
    if (
        "words" in kinds
        or (len(header) > 2 and "Verdict" in header)
        or _least_width(header, rows) > _PHONE_LETTERS
    ):
        classes += " ab-stacks"
        if len(rows) > _MOST_STACKED:
            show_all = (
                f'<label class="ab-more" hidden=""><input type="checkbox"/> Show all {len(rows)} rows</label>'
            )
    if grouped:
        classes += " ab-grouped"
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return Block(
        f'<div class="{classes}" role="group" tabindex="0" aria-label="{escape(caption or label)}">'
        f"<table>{title}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{show_all}</div>"
    )


def _group_heading(rows_from_here: Sequence[Sequence[Cell]]) -> str:
    heading, *later = (row[0] for row in rows_from_here)
    if not heading:
        return ""
    span = 1 + len(list(takewhile(lambda cell: not cell, later)))
    return f'<th scope="row" rowspan="{span}">{_html(heading)}</th>'


def _least_width(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> int:
    """In letters, when names and headings wrap and numbers do not."""

    def width(cell: Cell) -> int:
        text = str(cell)
        return len(text) if _NUMBER.fullmatch(text) else max(map(len, text.split(" ")))

    return sum(1 + max(map(width, column)) for column in zip(header, *rows, strict=True))


def _kind(column: Sequence[Cell]) -> str:
    """How the style sheet sets a column: as a "number", a short "name", or "words" that wrap."""
    texts = [cell for cell in column if isinstance(cell, str)]
    if len(texts) < len(column):
        return "words"
    if any(texts) and all(_NUMBER.fullmatch(text) for text in texts):
        return "number"
    return "words" if any(len(text) > _SHORT_CELL for text in texts) else "name"


def _cell(name: str, kind: str, cell: Cell) -> str:
    if isinstance(cell, str) and name == "Verdict" and cell.lower() in _VERDICTS:
        cell = badge(cell)
    content = f"<span>{_html(cell)}</span>" if _html(cell) else ""
    return f'<td class="ab-{kind}" data-label="{escape(name)}">{content}</td>'


def _html(cell: Cell) -> str:
    return cell.html if isinstance(cell, Block) else escape(cell)
