"""A table whose cells are text, how it is written for the terminal and for a paper, and its name there."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from archbook.common.terminal import escape_controls
from archbook.data import MAIN, Dataset

SIGNATURE = "Written by archbook."
TERMINAL_WIDTH = 100
MOST_TERMINAL_LINES = 32

# In small type, on a page of 5.5 by 9 inches.
_PAGE_LETTERS, _LETTERS_BETWEEN_COLUMNS, _PAGE_ROWS = 82, 3, 44


class Bold(str):
    """A cell to set in bold."""


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    is_numeric: bool = False


@dataclass(frozen=True)
class TextTable:
    name: str
    """The end of its LaTeX label."""
    title: str
    columns: Sequence[Column]
    notes: Sequence[str]
    can_split: bool = False
    """Whether each column needs only the first beside it, so that a wide table may be cut into blocks."""

    @property
    def caption(self) -> str:
        return " ".join([self.title, *self.notes])


def _aligned_rows(columns: Sequence[Column], escape: Callable[[str], str]) -> list[tuple[str, ...]]:
    """The header and the body, escaped and padded to each column's width. Numbers are set to the right."""
    padded_columns = []
    for column in columns:
        cells = [escape(cell) for cell in (column.heading, *column.cells)]
        width = max(map(cell_len, cells))
        if column.is_numeric:
            padded_columns.append([" " * (width - cell_len(cell)) + cell for cell in cells])
        else:
            padded_columns.append([cell + " " * (width - cell_len(cell)) for cell in cells])
    return list(zip(*padded_columns, strict=True))


def terminal_rows(columns: Sequence[Column]) -> list[str]:
    return [f"  {'  '.join(row)}".rstrip() for row in _aligned_rows(columns, escape_controls)]


def terminal_lines(table: TextTable) -> list[str]:
    lines = [*textwrap.wrap(table.title, TERMINAL_WIDTH), *shortened(terminal_rows(table.columns))]
    for note in table.notes:
        lines += textwrap.wrap(note, TERMINAL_WIDTH)
    return [*lines, ""]


def shortened(lines: list[str]) -> list[str]:
    """A list that is too long for a terminal, cut to its first lines and a note of where the rest are."""
    if len(lines) <= MOST_TERMINAL_LINES:
        return lines
    kept = MOST_TERMINAL_LINES // 2
    return [*lines[:kept], f"  For {len(lines) - kept} more, give --json or --html."]


def as_markdown(tables: Sequence[TextTable]) -> str:
    paragraphs = [f"<!-- {SIGNATURE} -->"]
    for table in tables:
        header, *body = _aligned_rows(table.columns, _escape_markdown)
        rule = [
            "-" * max(2, cell_len(heading) - 1) + (":" if column.is_numeric else "-")
            for heading, column in zip(header, table.columns, strict=True)
        ]
        paragraphs.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)))
        paragraphs.append(_escape_markdown(table.caption))
    return "\n\n".join(paragraphs) + "\n"


def as_latex(tables: Sequence[TextTable], label_stem: str) -> str:
    lines = [rf"% {SIGNATURE} It needs \usepackage{{booktabs}} and \usepackage[T1]{{fontenc}}."]
    for table in tables:
        for body in _floats(table, f"tab:{label_stem}-{slug(table.name)}"):
            lines += [
                r"\begin{table}",
                r"  \centering\small",
                *(f"  {line}" for line in body),
                r"\end{table}",
            ]
    return "\n".join(lines) + "\n"


def _floats(table: TextTable, label: str) -> list[list[str]]:
    """The lines within each float. A long table takes several, as TeX would print a tall one off the page."""
    floats: list[list[str]] = []
    for tabular in _tabulars(table):
        if not floats:
            floats.append([rf"\caption{{{_escape_latex(table.caption)}}}", rf"\label{{{label}}}", *tabular])
        elif len(floats[-1] + tabular) <= _PAGE_ROWS + 10:
            floats[-1] += [r"\par\medskip", *tabular]
        else:
            floats.append([rf"\caption{{Table~\ref{{{label}}}, continued.}}", *tabular])
    return floats


def _tabulars(table: TextTable) -> Iterator[list[str]]:
    """The lines of each piece of the table that fits across and down a page."""
    for columns in _blocks_of_columns(table):
        header, *body = (rf"  {' & '.join(row)} \\" for row in _aligned_rows(columns, _escape_latex))
        alignments = "".join("r" if column.is_numeric else "l" for column in columns)
        for start in range(0, len(body), _PAGE_ROWS):
            yield [
                rf"\begin{{tabular}}{{{alignments}}}",
                r"  \toprule",
                header,
                r"  \midrule",
                *body[start : start + _PAGE_ROWS],
                r"  \bottomrule",
                r"\end{tabular}",
            ]


def _blocks_of_columns(table: TextTable) -> list[list[Column]]:
    """The columns that fit across a page, then those that go under them. Each block repeats the first."""

    def width(column: Column) -> int:
        return max(map(cell_len, (column.heading, *column.cells))) + _LETTERS_BETWEEN_COLUMNS

    blocks = [list(table.columns[:2])]
    for column in table.columns[2:]:
        if table.can_split and sum(map(width, blocks[-1])) + width(column) > _PAGE_LETTERS:
            blocks.append([table.columns[0]])
        blocks[-1].append(column)
    return blocks


def _escape_markdown(text: str) -> str:
    """It also escapes what would become a link, or maths."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$@{^]|:(?=\S)|(?<=www)\.", r"\\\g<0>", _one_line(text))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def _escape_latex(text: str) -> str:
    """It also breaks ligatures, and guards a bracket or star that would attach to the row before."""
    from pylatexenc.latexencode import unicode_to_latex

    escaped = unicode_to_latex(_one_line(text), unknown_char_warning=False)
    escaped = re.sub(r"^(?=[\[*])|(?<=-)(?=-)|(?<=,)(?=,)", "{}", escaped)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def _one_line(text: str) -> str:
    return escape_controls(" ".join(text.split()))


def file_stem(dataset: Dataset) -> str:
    """How one dataset's file names and LaTeX labels begin, so that several datasets can share a paper."""
    if dataset.name:
        return slug(dataset.study, dataset.name)
    parts = slug(dataset.study), slug(dataset.spec.title), slug(dataset.runs[MAIN].metric.title)
    return slug(*dict.fromkeys(parts))


def slug(*texts: str) -> str:
    """The texts as one name that is safe in a path and in LaTeX. Each is cut short, to leave room for all."""
    parts = ("-".join(re.findall(r"[^\W_]+", text.casefold()))[:60].strip("-") for text in texts)
    return "-".join(filter(None, parts))
