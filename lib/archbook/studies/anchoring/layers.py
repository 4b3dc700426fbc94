"""Curves against layer, and the line styles of groups and question sets."""

from collections.abc import Sequence
from itertools import cycle

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Dash, Panel, Series
from archbook.charts.parts import HEIGHT, SHAPES, Range, linear_axis, rule_at, tooltips, zoomable

_GROUP_DASHES: tuple[Dash, ...] = ("solid", "dashed", "dotted", "dash-dot")


def group_legend(sets: Sequence[str], groups: Sequence[str]) -> list[Series]:
    """A colour for each question set, and a line style for each group."""
    return [
        Series(f"{group} ({entry.label})", entry.colour, dash, entry.shape)
        for entry in set_legend(sets)
        for group, dash in zip(groups, cycle(_GROUP_DASHES))
    ]


def set_legend(sets: Sequence[str]) -> list[Series]:
    return [
        Series(name, colour, shape=shape)
        for name, colour, shape in zip(sets, cycle(theme.PALETTE), cycle(SHAPES))
    ]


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
) -> Panel:
    """A line for each series, shaded from `low` to `high` where there are such columns."""
    last = max(rows["layer"].max(), 1)
    x = alt.X("layer:Q", **linear_axis("Layer", (min(rows["layer"].min(), 0), last), ticks=min(4, int(last))))
    y = alt.Y(f"{value}:Q", **linear_axis(title, domain))
    tips = tooltips(rows, series="Series", layer="Layer", **{value: title}, low="From", high="To", n="Items")
    base = alt.Chart(rows).encode(x=x, tooltip=tips)
    layers = [rule_at(no_effect)]
    if "low" in rows and rows["low"].notna().any():
        # A band that some layers lack would switch on and off as slabs, so those get whiskers instead.
        broken = rows["series"].isin(rows["series"][rows["low"].isna() & rows[value].notna()])
        ends = {"x": x, "y": "low:Q", "y2": "high:Q", **theme.by_series(legend)}
        if (~broken).any():
            layers.append(alt.Chart(rows[~broken]).mark_area(opacity=0.14, clip=True).encode(**ends))
        if len(whiskers := rows[broken].dropna(subset="low")):
            order = pd.factorize(whiskers["series"])[0]
            nudged = alt.Chart(whiskers.assign(nudge=2 * order - order.max()))
            rule = nudged.mark_rule(opacity=0.4, clip=True, xOffset=alt.ExprRef("datum.nudge"))
            layers.append(rule.encode(**ends))
    layers.append(
        base.mark_line(strokeWidth=1.7, clip=True).encode(y=y, **theme.by_series(legend, dash=True))
    )
    if marked or rows["layer"].nunique() < 3:
        layers.append(base.mark_point(size=40, clip=True).encode(y=y, **theme.by_series(legend, shape=True)))
    return zoomable(alt.LayerChart(layer=layers, height=height))
