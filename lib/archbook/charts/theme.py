"""The book's colours and line styles, and the encodings that tie marks to a figure's legend."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from archbook.charts.figure import Series

# Hues that stay apart under the common kinds of colour blindness, on light and dark backgrounds.
BLUE, RED, GREEN, YELLOW = "#2a7fc1", "#d55e00", "#009e73", "#c99700"
PURPLE, PINK, SKY, BROWN, ORANGE, GREY = "#8f63c9", "#cc79a7", "#45a9dc", "#9c6b3f", "#e68a00", "#85898f"
PALETTE = (BLUE, RED, GREEN, PURPLE, YELLOW, PINK, SKY, BROWN)
DASHES = {"solid": [1, 0], "dashed": [7, 4], "dotted": [2, 3], "dash-dot": [8, 3, 2, 3]}


def by_series(legend: Sequence[Series], *, dash: bool = False, shape: bool = False) -> dict[str, Any]:
    """Encodings that style marks by their `series` column. The page draws the legend itself."""

    def scale(styles: list[Any]) -> alt.Scale:
        return alt.Scale(domain=[series.label for series in legend], range=styles)

    channels: dict[str, Any] = {
        "color": alt.Color("series:N", scale=scale([s.colour for s in legend]), legend=None)
    }
    if dash:
        dashes = scale([DASHES[s.dash] for s in legend])
        channels["strokeDash"] = alt.StrokeDash("series:N", scale=dashes, legend=None)
    if shape:
        channels["shape"] = alt.Shape("series:N", scale=scale([s.shape for s in legend]), legend=None)
    return channels
