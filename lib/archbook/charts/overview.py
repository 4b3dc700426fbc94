"""The estimates and intervals of all of a study's datasets, side by side."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import altair as alt
import pandas as pd

from archbook.charts.figure import Figure, Panel, Series, layered
from archbook.charts.theme import INK, PALETTE, by_series

_SHAPES = ("circle", "square", "triangle", "diamond", "cross")
_ROW_HEIGHT, _LETTER_WIDTH = 44, 8


def figure(estimates: pd.DataFrame, remarks: Sequence[str]) -> Figure:
    """A panel for each kind and unit, and a row for each estimate. See `openings` for the columns."""
    series = estimates["title"] + " (" + estimates["evidence"] + "; " + estimates["scale"] + ")"
    legend = [
        Series(label, colour, shape=shape)
        for label, colour, shape in zip(series.unique(), cycle(PALETTE), cycle(_SHAPES))
    ]
    label = estimates["dataset"] + ": " + estimates["subject"] if len(legend) > 1 else estimates["subject"]
    drawn = estimates.assign(series=series, label=label.str.removesuffix(": ")).astype(
        {"low": float, "high": float}
    )
    groups = [rows for _, rows in drawn.groupby(["kind", "unit"], sort=False)]
    caption = ["Estimates with their 95% intervals. The upright tick marks no difference."]
    if (drawn["low"].isna() | drawn["high"].isna()).any():
        caption.append("A point with no bar has no bounded interval.")
    if len(legend) > 1:
        caption.append("The datasets are not pooled: each speaks for its own scale.")
    return Figure(
        name="every-dataset",
        panels=[_panel(rows, legend) for rows in groups],
        legend=legend,
        caption=" ".join([*caption, *remarks]),
        alt="Estimates and intervals. "
        + " ".join(
            f"{row.quantity} in {row.title}, {row.subject}: {row.shown} ({row.interval})."
            for row in drawn.itertuples()
        ),
        data=estimates.drop(columns=["shown", "interval"]),
    )


def _panel(rows: pd.DataFrame, legend: Sequence[Series]) -> Panel:
    """Labels stand above their intervals, not beside them, so that long names fit on a phone."""
    quantity, unit = rows["quantity"].iloc[0], rows["unit"].iloc[0]
    no_difference = 1 if unit == "×" else 0
    ends = pd.concat([rows["estimate"], rows["low"], rows["high"], pd.Series([no_difference])])
    room = 0.06 * (ends.max() - ends.min()) or 1
    scale = alt.Scale(domain=[ends.min() - room, ends.max() + room], nice=False, zero=False)
    x: dict[str, Any] = {"scale": scale, "title": f"{quantity} ({unit})" if unit else quantity}
    axis = alt.Axis(tickCount=6, grid=False)
    base = alt.Chart(rows.assign(row=range(len(rows)), no_difference=no_difference)).encode(
        alt.Y("row:O", axis=None, scale=alt.Scale(padding=0.6)),
        tooltip=[
            alt.Tooltip("title:N", title="Dataset"),
            alt.Tooltip("scale:N", title="Scale"),
            alt.Tooltip("subject:N", title="For"),
            alt.Tooltip("shown:N", title="Estimate"),
            alt.Tooltip("interval:N", title="95% interval"),
        ],
    )
    return layered(
        base.mark_rule(opacity=0.12, yOffset=9),
        base.mark_tick(color=INK, opacity=0.7, size=12, thickness=1.5, yOffset=9).encode(
            alt.X("no_difference:Q", axis=axis, **x)
        ),
        base.mark_rule(strokeWidth=2.5, yOffset=9).encode(
            alt.X("low:Q", **x), x2="high:Q", **by_series(legend)
        ),
        base.mark_point(size=90, yOffset=9).encode(alt.X("estimate:Q", **x), **by_series(legend, shape=True)),
        base.mark_text(
            align="left",
            x=0,
            dy=-8,
            limit=alt.ExprRef(f"width - {_LETTER_WIDTH * rows['shown'].str.len().max()}"),
        ).encode(text="label:N"),
        base.mark_text(align="right", x="width", dy=-8, fontWeight="bold").encode(text="shown:N"),
    ).properties(height=_ROW_HEIGHT * len(rows) + 10, title=quantity)
