"""A forest plot: a named row for each estimate, with its interval and any claimed range."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from archbook.common.terminal import escape_controls
from archbook.data.as_frame import require_columns
from archbook.findings import words
from archbook.findings.say import capital
from archbook.plot import theme
from archbook.plot.basic import rule
from archbook.plot.figure import Series
from archbook.plot.marks import as_encoding, at_edge, layered, mark
from archbook.plot.parts import (
    Range,
    claimed_edges,
    has_values,
    margin_style,
    number,
    tooltips,
)
from archbook.plot.vega_lite import Spec

BAR_ENDS = ["low", "high", "simultaneous_low", "simultaneous_high"]

_LINE_HEIGHT, _MANY_ROWS = 13, 20
_WIDEST_THIN_BARS = 4
"""Thin bars that span more than so many times all else run off the axis."""
_WIDEST_INTERVAL = 3
"""So does an interval that is so many times as wide as the usual one, if that halves the axis."""

# A word ends at a space or a separator, but the hyphens of -5, 3e-4 and 0k-2k are part of their numbers.
_WORD = re.compile(r"(?:(?<![^\s=_])-(?=\d)|\d[eEkKM]?-(?=\d)|[^\s_/-])+[\s_/-]?|.")
_NUMBER_OR_LETTER = re.compile(r"\d[\d.,]{0,11}(?:[eE][-+]?\d{1,3})?[kKMBT]?|.")


def intervals(
    frame: pd.DataFrame,
    y: str | Sequence[str] | None = None,
    *,
    no_effect: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """A row for each estimate, with its interval and any claimed margin.

    Args:
        frame: With `estimate`, `low` and `high`, as in `report.findings_frame()`. An axis has one unit, so
            where there are several values of `kind`, the first is drawn.
        y: The columns that name a row. By default, those of `variant` and `slice` that vary.
        no_effect: Where to draw a line. By default at 1 for a ratio, and else at 0; NaN for none.
        labels: The names to show in place of those in the frame, such as `runs.settings.labels`.

    Example:
        >>> chart = ab.plot.intervals(report.findings_frame("gap"))
        >>> mine = pd.DataFrame({"name": ["a", "b"], "estimate": [1, 2], "low": [0, 1], "high": [2, 4]})
        >>> chart = ab.plot.intervals(mine, y="name").properties(width=300)
    """
    require_columns(frame, ["estimate", "low", "high"])
    estimated = frame.dropna(subset="estimate")
    first_row = estimated.iloc[0].dropna() if len(estimated) else pd.Series()
    if "kind" in first_row:
        frame = frame[frame["kind"] == first_row["kind"]]
    # A row is named before those with no estimate go, so that the one task that has a gap keeps its name.
    frame = frame.assign(name=_names_from_columns(frame, y, labels or {})).dropna(subset="estimate")
    unit = first_row.get("unit")
    if no_effect is None:
        no_effect = 1.0 if unit == "×" else 0.0
    # A claimed range with two ends is shaded. The one end of any other is a `limit`.
    ends = claimed_edges(frame)
    has_two_ends = ends.notna().all(axis=1)
    limit = ends.max(axis=1).mask(has_two_ends)
    rows = frame.assign(
        region_low=ends["region_low"].where(has_two_ends),
        region_high=ends["region_high"].where(has_two_ends),
        limit=limit.mask(limit == no_effect),
    )
    axis_title = capital(first_row.get("quantity", "estimate"))
    if unit:
        axis_title += f" ({words.unit_text(unit)})"
    chart = interval_panel(rows, axis_title, no_effect, unit=unit)
    chart.description = _describe_marks(rows, first_row.get("level"), no_effect)
    return chart


def _names_from_columns(
    frame: pd.DataFrame, columns: str | Sequence[str] | None, labels: Mapping[str, str]
) -> list[str]:
    if columns is None:
        filled = [name for name in ("variant", "slice") if has_values(frame, name)]
        columns = [name for name in filled if frame[name].nunique() > 1] or filled[:1]
    columns = [columns] if isinstance(columns, str) else list(columns)
    require_columns(frame, columns)
    if not columns:
        return [str(name) for name in frame.index]
    return [
        ", ".join(labels.get(cell, str(cell)) for cell in row if pd.notna(cell))
        for row in frame[columns].to_numpy(object)
    ]


def _describe_marks(rows: pd.DataFrame, level: float | None, no_effect: float) -> str:
    """The sentences of a caption that explain the marks that this panel has."""
    sentence_by_column = {
        "low": f"Thick bars are {100 * level:g}% intervals." if level else "Bars are intervals.",
        "simultaneous_low": "Thin bars are wider, so as to hold for all the rows at once.",
        "region_low": "The shaded band is the claimed margin.",
        "limit": "The dashed line is the edge of the claimed range.",
    }
    sentences = [sentence for column, sentence in sentence_by_column.items() if has_values(rows, column)]
    if rows["low"].isna().any():
        sentences.append("A point without a bar has no interval.")
    if range_without_long_bars(rows, no_effect):
        sentences.append("An arrowhead is a bar that runs off the axis.")
    return " ".join(sentences)


def interval_panel(
    frame: pd.DataFrame,
    axis_title: str,
    no_effect: float | None,
    *,
    unit: str | None = None,
    legend: Sequence[Series] = (),
    domain: Range | None = None,
) -> alt.LayerChart:
    """A row for each `name` of the frame, with its `estimate` and whichever bars it has.

    The bars are `low` to `high`, the same with the prefixes `simultaneous_` and `region_`, and a line at each
    `limit`. With a `legend`, rows take the colour of their `series`.
    """
    frame = frame.assign(row=range(len(frame)))
    names = [wrap_name(name, 26 if len(frame) > _MANY_ROWS else 22) for name in frame["name"]]
    in_rows = {"y": _row_axis(names)}
    coloured = in_rows | (theme.by_series(legend) if legend else {})
    layers = _bars(frame, in_rows, coloured, unit)

    narrowed = None if domain else range_without_long_bars(frame, no_effect)
    if narrowed:
        domain = narrowed
        low, high = narrowed
        ends = frame.filter(BAR_ENDS)
        layers.append(at_edge(frame[ends.min(axis=1) < low], "left", coloured, size=110, tooltip=None))
        layers.append(at_edge(frame[ends.max(axis=1) > high], "right", coloured, size=110, tooltip=None))
    if "limit" in frame:
        layers += [_upright_line(edge, dashed=True) for edge in frame["limit"].dropna().unique()]
    if pd.notna(no_effect):
        layers.append(_upright_line(no_effect))

    points = in_rows | (theme.by_series(legend, shape=True) if legend else {})
    points["x"] = number("estimate", title=wrap_name(axis_title, 30) if axis_title else alt.Undefined)
    points["tooltip"] = tooltips(frame, name="Row", estimate="Estimate", low="Interval from", high="to")
    layers.append(mark(None, "point", points, color=theme.INK, size=70 if legend else 45))

    scale: Spec = {"padding": 8, "zero": False}
    if domain:
        scale |= {"domain": domain, "nice": False}
    height = (_LINE_HEIGHT * max(map(len, names), default=1) + 9) * len(frame) + 8
    return layered(
        *layers,
        data=frame,
        height=height,
        encoding=as_encoding({"x": {"axis": {"tickCount": 5}, "scale": scale}}),
    )


def _upright_line(place: Any, *, dashed: bool = False) -> alt.Chart:
    """Placed by a column of its own, so that it stays there if a user encodes x for the whole chart."""
    line = rule(x=place, dashed=dashed)
    line.data = pd.DataFrame({"at": [float(place)]})
    line.encoding = as_encoding({"x": number("at")})
    return line


def _row_axis(names: list[list[str]]) -> Spec:
    """Rows are placed by their numbers, so two may share a name. Each name's lines are centred on its row."""
    further_lines = json.dumps([len(lines) - 1 for lines in names])
    axis = {
        "ticks": False,
        "domain": False,
        "labelExpr": f"{json.dumps(names)}[datum.value]",
        "labelLineHeight": _LINE_HEIGHT,
        "labelOffset": {"expr": f"{-_LINE_HEIGHT / 2} * ({further_lines}[datum.value])"},
    }
    return {"field": "row", "type": "ordinal", "title": None, "axis": axis}


def _bars(frame: pd.DataFrame, in_rows: Spec, coloured: Spec, unit: str | None) -> list[alt.Chart]:
    margin = {"color": theme.GREY, "opacity": 0.18, "height": {"band": 1}, "tooltip": None}
    marks_by_prefix: dict[str, tuple[str, Spec, Spec]] = {
        "region_": ("bar", in_rows, margin | {"style": margin_style("x", unit)}),
        "simultaneous_": ("rule", coloured, {"color": theme.BLUE, "strokeWidth": 1}),
        "": ("rule", coloured, {"color": theme.BLUE, "strokeWidth": 3.5}),
    }
    return [
        mark(None, kind, channels | {"x": number(f"{prefix}low"), "x2": {"field": f"{prefix}high"}}, **style)
        for prefix, (kind, channels, style) in marks_by_prefix.items()
        if has_values(frame, f"{prefix}low")
    ]


def range_without_long_bars(frame: pd.DataFrame, no_effect: float | None) -> Range | None:
    """A narrower range for the axis, where a few long bars would squeeze every estimate into one spot.

    That happens with one noisy task, or with simultaneous intervals from three seeds on forty tasks.
    """
    if no_effect is None or "low" not in frame:
        return None
    always_shown = frame.filter(["estimate", "region_low", "region_high", "limit"]).to_numpy(float).ravel()

    def range_with(bars: pd.DataFrame) -> Range:
        values = np.array([no_effect, *always_shown, *bars.to_numpy(float).ravel()], float)
        values = values[np.isfinite(values)]
        return (float(values.min()), float(values.max())) if len(values) else (0, 0)

    bars = frame.filter(BAR_ENDS)
    full_width = np.ptp(range_with(bars))
    if full_width > _WIDEST_THIN_BARS * np.ptp(range_with(bars[["low", "high"]])):
        bars = bars[["low", "high"]]
    widths = frame["high"] - frame["low"]
    is_unusual = widths > _WIDEST_INTERVAL * widths.dropna().median()
    if 2 * np.ptp(range_with(bars[~is_unusual])) < np.ptp(range_with(bars)):
        bars = bars[~is_unusual]
    return range_with(bars) if 0 < np.ptp(range_with(bars)) < full_width else None


def wrap_name(name: str, width: int) -> list[str]:
    """A name as lines, broken at its spaces and separators if it has any, and never inside a number."""
    lines = [""]
    for word in _WORD.findall(escape_controls(name)):
        for piece in [word] if len(word.rstrip()) <= width else _NUMBER_OR_LETTER.findall(word):
            if len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]
