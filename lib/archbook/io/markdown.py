"""Read the tables in a Markdown file."""

import re
from collections import Counter
from itertools import takewhile
from pathlib import Path

from archbook.io.column_types import Grid
from archbook.io.rows import Row, distinct_names, grid_from_rows
from archbook.io.source import Source

_RULE = re.compile(r"(?=.*\|)[ \t]*\|?(?:[ \t]*:?-+:?[ \t]*\|)*[ \t]*:?-+:?[ \t]*\|?[ \t]*$")
"""The line under a table's header, such as |---|--:|."""
_EMPHASIS_OR_LINK = re.compile(r"(\*{1,3}|_{1,3}|`)(.+)\1|<(b|i|u|em|strong|ins)>(.+)</\3>|\[(.+)\]\(.*\)")


def read_tables(source: Source) -> dict[str, Grid]:
    """Return each table by the heading above it, or by its caption in bold where several share a heading."""
    if "|" not in source.sample or not any(map(_RULE.match, source.sample.splitlines())):
        return {}
    lines = [line.strip() for line in source.lines()]
    heading = caption = ""
    titles, grids = [], []
    for index, line in enumerate(lines):
        if match := re.fullmatch(r"#+ +(.*)", line):
            heading, caption = match[1], ""
        elif "|" not in line and (match := re.match(r"\*\*([^*]+?)[:.]?\*\*", line)):
            caption = match[1]
        elif index and "|" in lines[index - 1] and _RULE.match(line):
            grids.append(_read_table(lines, index - 1, source.path))
            titles.append((heading or "table", caption))
            caption = ""
    tables_under = Counter(heading for heading, _ in titles)
    names = [caption if caption and tables_under[heading] > 1 else heading for heading, caption in titles]
    return dict(zip(distinct_names(names, []), grids, strict=True))


def _read_table(lines: list[str], header: int, path: Path) -> Grid:
    rows = [_split_cells(lines[header])]
    for line in takewhile(lambda line: "|" in line, lines[header + 1 :]):
        # A rule is left as a blank row, so that the lines keep their numbers.
        rows.append([] if _RULE.match(line) else _split_cells(line))
    return grid_from_rows(rows, path, "|", first_line=header + 1)


def _split_cells(line: str) -> Row:
    without_borders = re.sub(r"^\||(?<!\\)\|$", "", line)
    return [_strip_markup(cell.strip()) for cell in re.split(r"(?<!\\)\|", without_borders)]


def _strip_markup(cell: str) -> str:
    """Take off emphasis, links and escapes. The best result is often in bold."""
    while match := _EMPHASIS_OR_LINK.fullmatch(cell):
        cell = (match[2] or match[4] or match[5]).strip()
    return re.sub(r"\\([|_*])", r"\1", cell)
