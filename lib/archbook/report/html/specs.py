"""Altair panels as Vega-Lite specifications, with their data set apart so that a page holds it once.

From their marks come a figure's swatches, the units in its CSV, and the rows of it that save.js keeps.
"""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from archbook.plot.drawn_rows import columns_named_in
from archbook.plot.figure import Panel
from archbook.plot.theme import ONLY_CHOSEN_SERIES
from archbook.plot.vega_lite import Spec, as_spec, children

Columns = dict[str, list[Any]]

_DIGITS = 6
# Vega keeps values as the keys of JavaScript objects, which already have these. So a name that is one of them
# gets an invisible suffix, which figures.js takes off again.
_RESERVED_NAMES = {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString"}
_RESERVED_NAMES |= {"toString", "valueOf", "__proto__", "__defineGetter__", "__defineSetter__"}
_RESERVED_NAMES |= {"__lookupGetter__", "__lookupSetter__"}
_INVISIBLE = "\N{ZERO WIDTH SPACE}"
_RESERVED_IN_JSON = re.compile(rf'(?<=")({"|".join(sorted(_RESERVED_NAMES))})(?=\\?"(?!:))')
_GLYPHS = {
    **dict.fromkeys(("line", "trail", "rule", "errorbar"), "line"),
    **dict.fromkeys(("point", "circle", "square"), "shape"),
    **dict.fromkeys(("area", "bar", "rect", "errorband"), "patch"),
}
_EQUALS = re.compile(r"\bdatum\.(\w+) (?:===?|/(?= \w+ - 1\) < )) ([A-Za-z_]\w*)\b(?![.(\[])")
"""As in `datum.a == input`, or `abs(datum.a / input - 1) < 0.01` for values that a page rounds."""


@dataclass(frozen=True)
class Mark:
    """One layer of a panel, with all that it inherits from the layers around it."""

    style: Spec
    table: str
    encoding: Spec
    filters: tuple[str, ...]


@dataclass(frozen=True)
class Specs:
    """A figure's panels, each of which names its tables."""

    panels: list[Spec]
    tables: dict[str, Columns]

    @cached_property
    def marks(self) -> list[Mark]:
        return [mark for panel in self.panels for mark in _marks(panel, Mark({}, "", {}, ()))]

    def with_rows(self, panel: Spec) -> Spec:
        """One panel, complete with the tables that it names."""
        text = json.dumps(panel)
        rows = {
            name: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            for name, columns in self.tables.items()
            if name in text
        }
        return panel | {"datasets": panel.get("datasets", {}) | rows}

    def packed_tables(self) -> dict[str, dict[str, Any]]:
        """Column by column, with each repeated text written once. figures.js unpacks them."""
        return {
            name: {field: _pack(values) for field, values in columns.items()}
            for name, columns in self.tables.items()
        }

    def glyphs(self, label: str) -> set[str]:
        """How a series is drawn when the figure opens: as a line, a shape or a patch."""
        glyphs = set()
        for mark in self.marks:
            if self._draws(mark, label):
                glyphs.add(_GLYPHS.get(mark.style["type"], ""))
                if mark.style.get("point") not in (None, False, "transparent"):
                    glyphs.add("shape")
        return glyphs - {""}

    def _draws(self, mark: Mark, label: str) -> bool:
        fields = [mark.encoding.get(channel, {}).get("field") for channel in ("color", "fill", "stroke")]
        if "series" not in fields or mark.style.get("opacity") == 0 or ONLY_CHOSEN_SERIES in mark.filters:
            return False
        table = self.tables.get(mark.table, {})
        if "series" not in table:  # the chart calculates it, so it may be any
            return True
        heights = table.get(mark.encoding.get("y", {}).get("field"), table["series"])
        name = _json_value(label)
        return any(
            series == name and y is not None for series, y in zip(table["series"], heights, strict=True)
        )


def to_specs(panels: Sequence[Panel | Spec]) -> Specs:
    """A table is named by its content, so that panels share equal ones, and has only the columns in use."""
    frames: dict[str, pd.DataFrame] = {}

    def placeholder_for(frame: pd.DataFrame) -> Spec:
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"A chart holds a {type(frame).__name__}, which cannot be drawn.")
        name = next((name for name, seen in frames.items() if seen is frame), f"@table{len(frames)}@")
        frames[name] = frame
        return {"name": name}

    text = json.dumps([as_spec(panel) for panel in panels], ensure_ascii=False, default=placeholder_for)
    text = _RESERVED_IN_JSON.sub(rf"\1{_INVISIBLE}", text)
    tables = {}
    for placeholder, frame in frames.items():
        # One column is always kept, as a mark that uses none is still drawn once for each row.
        used = columns_named_in(f"series {text}", frame) or frame.columns[:1]
        columns = {str(name): _json_values(frame[name]) for name in used}
        name = "table-" + hashlib.sha256(json.dumps(columns).encode()).hexdigest()[:10]
        tables[name] = columns
        text = text.replace(json.dumps(placeholder), json.dumps(name))
    return Specs(json.loads(text), tables)


def _json_values(column: pd.Series) -> list[Any]:
    codes, levels = pd.factorize(column)
    values = [*map(_json_value, levels.tolist()), None]  # a missing value has the code -1
    return [values[code] for code in codes.tolist()]


def _json_value(value: Any) -> Any:
    """A cell as the page holds it, with numbers cut to the digits that a chart can show."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.{_DIGITS}g}")
    if isinstance(value, str):
        return value + _INVISIBLE if value in _RESERVED_NAMES else value
    if isinstance(value, int):
        return value
    return _json_value(value.item()) if hasattr(value, "item") else str(value)


def _pack(values: list[Any]) -> Any:
    levels = {value: code for code, value in enumerate(dict.fromkeys(values))}
    if not all(isinstance(level, str) for level in levels) or 2 * len(levels) > len(values):
        return values
    return {"levels": list(levels), "codes": [levels[value] for value in values]}


def _marks(spec: Spec, outer: Mark) -> Iterator[Mark]:
    style = spec.get("mark", {})
    filters = [step["filter"] for step in spec.get("transform", ()) if isinstance(step.get("filter"), str)]
    mark = Mark(
        {"type": style} if isinstance(style, str) else style,
        spec.get("data", {}).get("name", outer.table),
        outer.encoding | spec.get("encoding", {}),
        (*outer.filters, *filters),
    )
    if style:
        yield mark
    for layer in children(spec):
        yield from _marks(layer, mark)


def with_units(data: pd.DataFrame, specs: Specs) -> pd.DataFrame:
    """The data with a last column, `axes`, whose first row has the axis title, and so the unit, of each."""
    titles = [
        f"{column}: {texts.pop()}"
        for column, texts in _axis_titles(specs).items()
        if column in data and len(texts) == 1
    ]
    if not titles or "axes" in data or data.empty:
        return data
    only_first_row = [0] + [-1] * (len(data) - 1)
    return data.assign(axes=pd.Categorical.from_codes(only_first_row, pd.Index(["; ".join(titles)])))


def chosen_columns(specs: Specs) -> dict[str, str]:
    """The columns of which every mark shows only the value that an input holds, each with that signal."""
    chosen: dict[str, str] = {}
    for mark in specs.marks:
        chosen |= _signals_by_column(mark)
    for mark in specs.marks:
        for column in specs.tables.get(mark.table, {}).keys() - _signals_by_column(mark).keys():
            chosen.pop(column, None)
    return chosen


def _signals_by_column(mark: Mark) -> dict[str, str]:
    """From the filters that let through a signal's value, and perhaps blanks, but nothing else."""
    tests = (re.sub(r"^!isValid\(datum\.\w+\) \|\| ", "", test) for test in mark.filters)
    return dict(pair for test in tests if "||" not in test for pair in _EQUALS.findall(test))


def _axis_titles(specs: Specs) -> dict[str, set[str]]:
    """The titles of the numeric axes that show each column."""
    titles = defaultdict(set)
    for mark in specs.marks:
        for axis in ("x", "y"):
            channel = mark.encoding.get(axis, {})
            title = channel.get("title") or (channel.get("axis") or {}).get("title")
            if isinstance(title, list):  # it was wrapped, at a space or after a separator
                title = re.sub(r"(?<=[_/-])\n", "", "\n".join(title))
            if channel.get("type") == "quantitative" and "field" in channel and isinstance(title, str):
                titles[channel["field"]].add(title.replace("\n", " "))
    return titles
