"""Curves against layer, and the line styles of groups and question sets."""

from collections.abc import Sequence
from itertools import cycle, product

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Dash, Series
from archbook.charts.parts import HEIGHT, SHAPES, Range, linear_axis, rule_at, tooltips

# Two groups for each of four question sets.
_STYLES: tuple[tuple[str, Dash], ...] = (
    (theme.BLUE, "solid"),
    (theme.BROWN, "dashed"),
    (theme.GREEN, "dotted"),
    (theme.GREY, "dash-dot"),
    (theme.PINK, "dash-dot"),
    (theme.ORANGE, "dotted"),
    (theme.PINK, "dashed"),
    (theme.GREY, "dotted"),
    (theme.PURPLE, "solid"),
    (theme.YELLOW, "solid"),
    (theme.RED, "dashed"),
    (theme.SKY, "dash-dot"),
)


def group_legend(sets: Sequence[str], groups: Sequence[str]) -> list[Series]:
    shapes = dict(zip(sets, cycle(SHAPES)))
    return [
        Series(f"{group} ({name})", *style, shapes[name])
        for (name, group), style in zip(product(sets, groups), cycle(_STYLES))
    ]


def set_legend(sets: Sequence[str]) -> list[Series]:
    """Each question set in the style of its first group."""
    return [Series(name, *style) for name, style in zip(sets, cycle(_STYLES[::2]))]


def by_layer_panel(
    rows: pd.DataFrame,
    legend: Sequence[Series],
    value: str,
    title: str,
    domain: Range | None = None,
    *,
    height: int = HEIGHT - 40,
    marked: bool = False,
    no_effect: float = 0,
) -> alt.LayerChart:
    """A line for each series, shaded from `low` to `high` where there are such columns."""
    last = max(rows["layer"].max(), 1)
    x = alt.X("layer:Q", **linear_axis("Layer", (min(rows["layer"].min(), 0), last), ticks=min(4, int(last))))
    y = alt.Y(f"{value}:Q", **linear_axis(title, domain))
    tips = tooltips(rows, series="Series", layer="Layer", **{value: title}, low="From", high="To", n="Items")
    base = alt.Chart(rows).encode(x=x, tooltip=tips)
    layers = [rule_at(no_effect)]
    if "low" in rows and rows["low"].notna().any():
        band = base.mark_area(opacity=0.16, clip=True)
        layers.append(band.encode(y="low:Q", y2="high:Q", **theme.by_series(legend)))
    layers.append(
        base.mark_line(strokeWidth=1.7, clip=True).encode(y=y, **theme.by_series(legend, dash=True))
    )
    if marked or rows["layer"].nunique() < 3:
        layers.append(base.mark_point(size=40).encode(y=y, **theme.by_series(legend, shape=True)))
    return alt.LayerChart(layer=layers, height=height)
