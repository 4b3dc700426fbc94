"""How an estimate's interval narrowed as the runs came in."""

import altair as alt
import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings.result import Result, looks_frame
from archbook.findings.say import capital
from archbook.plot import basic
from archbook.plot.figure import Figure, layered
from archbook.plot.page_style import PageStyle, as_figure


def looks(frame: pd.DataFrame) -> alt.LayerChart:
    """An estimate and its interval after each number of runs, with the edges of the claim.

    Args:
        frame: As from `report.frame("looks")`.

    Example:
        >>> chart = ab.plot.looks(runs.compare(better=True, up_to=8).frame("looks"))
    """
    require_columns(
        frame, ["quantity", "runs", "estimate", "low", "high", "region_low", "region_high", "up_to"]
    )
    if frame.empty:
        return layered(basic.points(frame, "runs", "estimate"))
    first = frame.iloc[0]
    order = frame.groupby("variant", sort=False).ngroup()
    frame = frame.assign(nudge=6 * (order - order.max() / 2))  # variants stand side by side
    counts = [frame["runs"].min() - 0.5, max(first["up_to"], frame["runs"].max()) + 0.5]
    x = alt.X(
        "runs:Q",
        title="Runs an arm",
        scale=alt.Scale(domain=counts, nice=False, zero=False),
        axis=alt.Axis(tickMinStep=1, format="d"),
    )
    y = alt.Y("estimate:Q", title=capital(first["quantity"]), scale=alt.Scale(zero=False))
    nudge = alt.ExprRef("datum.nudge")
    bars = basic.bars(frame, "runs", "estimate").mark_rule(strokeWidth=3, clip=True, xOffset=nudge)
    points = basic.points(frame, "runs", "estimate").mark_point(clip=True, xOffset=nudge).encode(x=x, y=y)
    edges = [float(edge) for edge in first[["region_low", "region_high"]] if np.isfinite(edge)]
    note = (
        f"The intervals hold at all these looks at once, up to {first['up_to']} runs an arm. "
        "A dashed line is an edge of the claim, or else no effect."
    )
    rules = [basic.rule(y=edge, dashed=True) for edge in edges]
    return layered(*rules, bars, points).properties(description=note)


def looks_figure(result: Result) -> list[Figure]:
    """The `looks` of a result, for a page that has no notebook. Empty unless the dataset gives `up_to`."""
    caption = "The estimate as the runs came in, in the order of their seeds."
    return as_figure(
        [looks(looks_frame(result))], caption, "looks", PageStyle.of(result.dataset), by_slice=True
    )
