"""The book's colours and line styles, and the encodings that tie marks to a figure's legend."""

from collections.abc import Sequence
from typing import Any

from archbook.plot.figure import Series

# Hues that stay apart under the common kinds of colour blindness, on light and dark backgrounds.
BLUE, RED, GREEN, YELLOW = "#2a7fc1", "#d55e00", "#009e73", "#c99700"
PURPLE, PINK, BROWN, ORANGE, GREY = "#8f63c9", "#cc79a7", "#9c6b3f", "#e68a00", "#85898f"
# With many variants, the last of these need their dashes and shapes as well to be told apart.
PALETTE: tuple[str, ...] = (BLUE, RED, GREEN, PURPLE, YELLOW, PINK, BROWN)
PALETTE += ("#00bcc8", "#d81b4f", "#72c020", "#d633e0", "#68761c", "#ff8f70")
SHAPES = "circle", "diamond", "triangle-up", "cross", "triangle-down"
DASHES = {"solid": [1, 0], "dashed": [7, 4], "dotted": [2, 3], "dash-dot": [8, 3, 2, 3]}

# The page's own text and background colours, whether it is light or dark.
INK, PAPER = "currentColor", "white"

ONLY_CHOSEN_SERIES = "datum.series === isolated"
"""A Vega filter for the rows of the series that the reader chose in the legend."""

_TEXT = {"labelColor": INK, "labelFontSize": 12, "titleColor": INK, "titleFontSize": 12.5}
CONFIG: dict[str, Any] = {
    # vl-convert measures text with a font of Arial's widths, so static labels keep their places.
    "font": "Arial, Helvetica, sans-serif",
    "background": None,
    "padding": {"left": 2, "right": 8, "top": 6, "bottom": 2},
    "aria": False,  # the figure's alt text speaks for its marks
    "view": {"stroke": None, "continuousHeight": 260},
    "axis": {
        **_TEXT,
        "domainColor": INK,
        "domainOpacity": 0.45,
        "gridColor": INK,
        "gridOpacity": 0.09,
        "labelLimit": 0,
        "labelOpacity": 0.8,
        "labelPadding": 4,
        "labelSeparation": 6,
        "tickColor": INK,
        "tickOpacity": 0.45,
        "tickSize": 4,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "legend": {**_TEXT, "orient": "bottom", "titleFontWeight": "normal"},
    "title": {"anchor": "start", "color": INK, "fontSize": 13, "subtitleColor": INK, "subtitleFontSize": 12},
    "range": {"category": list(PALETTE)},
    "mark": {"color": BLUE},
    "bar": {"tooltip": True},
    "line": {"strokeWidth": 2, "strokeJoin": "round", "tooltip": True},
    "point": {"filled": True, "opacity": 1, "size": 55, "tooltip": True},
    "rule": {"color": INK},
    "tick": {"opacity": 0.85, "thickness": 1.5},
    "text": {"color": INK, "fontSize": 12},
}


def by_series(legend: Sequence[Series], *, dash: bool = False, shape: bool = False) -> dict[str, Any]:
    """Encodings that style marks by their `series` column. The page draws the legend itself."""
    styles: dict[str, list[Any]] = {"color": [series.colour for series in legend]}
    if dash:
        styles["strokeDash"] = [DASHES[series.dash] for series in legend]
    if shape:
        styles["shape"] = [series.shape for series in legend]
    labels = [series.label for series in legend]
    return {
        name: {
            "field": "series",
            "type": "nominal",
            "scale": {"domain": labels, "range": values},
            "legend": None,
        }
        for name, values in styles.items()
    }
