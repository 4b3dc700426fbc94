"""General charts. Each is one plain Altair chart over one frame, to change with Altair's own methods.

A chart's `description` explains its marks, and `figure` adds it to the caption.
"""

from typing import Literal

import altair as alt
import pandas as pd

from archbook.common.errors import InputError
from archbook.data.as_frame import require_columns
from archbook.plot import theme
from archbook.plot.marks import Axes, Edge, mark
from archbook.plot.parts import (
    SHORT_LABELS,
    category,
    channel,
    has_values,
    number,
)
from archbook.plot.vega_lite import Spec

Log = Literal["x", "y", "xy", ""]

DEFAULT_LOG_TICKS = {"tickCount": 5, "labelExpr": f"datum.label === '' ? '' : {SHORT_LABELS}"}


def curves(
    frame: pd.DataFrame, x: str = "step", y: str = "score", *, color: str = "variant", log: Log = ""
) -> alt.Chart:
    """A line for each run.

    Args:
        frame: A row for each point, such as `runs.frame`. Its `run`, `slice`, `benchmark`, `size` and
            `seed`, where it has them, tell the lines apart.
        x, y: The columns on the axes.
        color: The column that colours the lines, if the frame has it.
        log: The axes that are logarithmic: "x", "y" or "xy".

    Example:
        >>> chart = ab.plot.curves(runs.frame, x="step", y="score")
        >>> wide = chart.encode(x=alt.X("step").scale(type="log")).properties(width=600)
        >>> by_seed = chart.facet("seed")
    """
    return _axes(frame, x, y, color, log).lines(frame)


def points(frame: pd.DataFrame, x: str, y: str, *, color: str = "variant", log: Log = "") -> alt.Chart:
    """A marker for each row.

    Args:
        frame: A row for each marker, such as `report.scores_frame()`.
        x, y: The columns on the axes, of numbers or of names.
        color: The column that gives the markers their colours and shapes, if the frame has it.
        log: The axes that are logarithmic: "x", "y" or "xy".

    Example:
        >>> chart = ab.plot.points(report.scores_frame(), x="score", y="variant")
    """
    axes = _axes(frame, x, y, color, log)
    for axis in (axes.x, axes.y):
        if axis["scale"] == {"zero": False}:  # a linear one needs room for the outermost markers
            axis["scale"] |= {"nice": False, "padding": 10}
    return axes.points(frame)


def band(
    frame: pd.DataFrame,
    x: str,
    low: str = "low",
    high: str = "high",
    *,
    color: str = "variant",
    log: Log = "",
) -> alt.Chart:
    """An interval at each x, to put under curves or points. Where x holds names, it is a bar at each.

    Args:
        frame: A row for each interval.
        x: The column along which they lie.
        low, high: The columns that hold their ends.
        color: The column that colours them, if the frame has it.
        log: The axes that are logarithmic: "x", "y" or "xy".

    Example:
        >>> steps = runs.frame.groupby(["variant", "step"])["score"]
        >>> spread = steps.agg(score="mean", low="min", high="max").reset_index()
        >>> chart = ab.plot.band(spread, "step") + ab.plot.curves(spread, "step", "score")
    """
    require_columns(frame, [high])
    axes = _axes(frame, x, low, color, log)
    ends = {"y": number(low, scale=axes.y["scale"]), "y2": {"field": number(high)["field"]}}
    if axes.x["type"] == "quantitative":
        return axes.band(frame, channels=ends)
    return axes.bars(frame, channels=ends, strokeWidth=1.5)


def rule(*, x: float | None = None, y: float | None = None, dashed: bool = False) -> alt.Chart:
    """A line across a chart, as for no effect or the edge of a claim.

    Args:
        x, y: Where it stands, on one of the two axes.
        dashed: Whether it is dashed.

    Example:
        >>> chart = ab.plot.curves(runs.frame) + ab.plot.rule(y=3.0, dashed=True)
    """
    if (x is None) == (y is None):
        raise InputError("A rule takes x or y, as in rule(y=0).")
    axis, place = ("x", x) if y is None else ("y", y)
    style: Spec = {"strokeDash": theme.DASHES["dashed"]} if dashed else {"opacity": 0.45}
    return mark(
        {"values": [{}]}, "rule", {axis: {"datum": place, "type": "quantitative"}}, tooltip=None, **style
    )


def bars(
    frame: pd.DataFrame, x: str, y: str, *, along: Literal["x", "y"] = "y", color: str = "variant"
) -> alt.Chart:
    """An error bar for each row, from `low` to `high`, to put under points.

    Args:
        frame: A row for each bar. The ends of a column X may also be called `X_low` and `X_high`.
        x, y: The columns on the axes.
        along: The axis along which the bars lie.
        color: The column that colours them, if the frame has it.

    Example:
        >>> gaps = report.findings_frame("gap")
        >>> chart = ab.plot.bars(gaps, "variant", "estimate") + ab.plot.points(gaps, "variant", "estimate")
    """
    column = x if along == "x" else y
    low, high = (f"{column}_{end}" if f"{column}_{end}" in frame else end for end in ("low", "high"))
    require_columns(frame, [x, y, low, high])
    channels = {"x": channel(frame, x), "y": channel(frame, y)}
    channels |= {along: channel(frame, low), f"{along}2": {"field": number(high)["field"]}}
    if has_values(frame, color):
        channels["color"] = category(color)
    return mark(frame, "rule", channels, strokeWidth=2, tooltip=None)


def off_axis(frame: pd.DataFrame, x: str, *, edge: Edge = "up", color: str = "variant") -> alt.Chart:
    """A triangle at the top or the bottom for each row, such as a run that would flatten all the others.

    Args:
        frame: A row for each triangle.
        x: The column that places it along that edge.
        edge: "up" or "down".
        color: The column that colours them, if the frame has it.

    Example:
        >>> near, far = runs.frame.query("score < 3.8"), runs.frame.query("score >= 3.8")
        >>> chart = ab.plot.points(near, "step", "score") + ab.plot.off_axis(far, "step")
    """
    require_columns(frame, [x] if color == "variant" else [x, color])
    note = "Hollow triangles at the edge mark runs that failed, or ended far off the axis."
    return Axes(channel(frame, x), {}, color).off_axis(frame, edge, note if len(frame) else "")


def _axes(frame: pd.DataFrame, x: str, y: str, color: str, log: Log) -> Axes:
    """The axes of a basic chart. Only the default `color` may be missing from the frame."""
    require_columns(frame, [x, y] if color == "variant" else [x, y, color])
    if log not in ("x", "y", "xy", ""):
        raise InputError(f"log is {log!r}. Give 'x', 'y' or 'xy'.")
    x_axis = _axis(frame, x, is_log="x" in log)
    x_axis.setdefault("axis", {"labelAngle": -45})  # names are slanted
    return Axes(x_axis, _axis(frame, y, is_log="y" in log), color)


def _axis(frame: pd.DataFrame, column: str, *, is_log: bool) -> Spec:
    if not pd.api.types.is_numeric_dtype(frame[column]):
        return category(column, sort=frame[column].dropna().unique().tolist(), scale={"padding": 0.5})
    if not is_log:
        return number(column, scale={"zero": False}, axis={"tickCount": 6, "grid": True})
    if (frame[column] <= 0).any():
        raise InputError(f"A log axis cannot show {column} at or below 0. Keep the rows with {column} > 0.")
    return number(column, scale={"type": "log", "nice": False, "padding": 6}, axis=DEFAULT_LOG_TICKS.copy())
