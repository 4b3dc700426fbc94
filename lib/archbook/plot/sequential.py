"""How an estimate's interval narrowed as the runs came in."""

import altair as alt
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings.say import capital
from archbook.plot.basic import points, rule
from archbook.plot.marks import Axes, layered
from archbook.plot.parts import (
    claimed_edges,
    linear_axis,
    number,
)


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
        return layered(points(frame, "runs", "estimate"))
    first = frame.iloc[0]
    order = frame.groupby("variant", sort=False).ngroup()
    frame = frame.assign(nudge=6 * (order - order.max() / 2))  # variants stand side by side
    counts = frame["runs"].min() - 0.5, max(first["up_to"], frame["runs"].max()) + 0.5
    plot = Axes(
        linear_axis("runs", counts, title="Runs an arm", axis={"tickMinStep": 1, "format": "d"}),
        number("estimate", title=capital(first["quantity"]), scale={"zero": False}),
    )
    return layered(
        *(rule(y=edge, dashed=True) for edge in claimed_edges(frame).iloc[0].dropna()),
        plot.bars(frame, strokeWidth=3, xOffset={"expr": "datum.nudge"}),
        plot.points(frame, xOffset={"expr": "datum.nudge"}),
        description=f"The intervals hold at all these looks at once, up to {first['up_to']} runs an arm. "
        "A dashed line is an edge of the claim, or else no effect.",
    )
