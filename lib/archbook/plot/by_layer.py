"""Curves against a model's layers: a colour for each question set, and a line style for each group."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import altair as alt
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.plot import theme
from archbook.plot.basic import rule
from archbook.plot.figure import Dash, Series
from archbook.plot.marks import Axes, layered
from archbook.plot.parts import (
    HEIGHT,
    Range,
    linear_axis,
    padded,
    tooltips,
    with_defaults,
)

_TITLES = {"delta_p": "ΔP (points)", "auc": "AUC (points)", "share": "Share of the items (%)"}
_MOST_LAYERS_WITH_MARKERS = 8
_DASHES: tuple[Dash, ...] = "solid", "dashed", "dotted", "dash-dot"


def layers(
    frame: pd.DataFrame,
    y: str,
    *,
    by: Sequence[str] = ("model",),
    no_effect: float = 0,
    labels: Mapping[str, str] | None = None,
    axes: Mapping[str, Range] | None = None,
    height: int = HEIGHT - 40,
) -> list[alt.LayerChart]:
    """A panel for each model, with a line against `layer` for each `dataset` and `group`.

    Args:
        frame: A row for each point. A band goes from its `low` to its `high`, where it has them.
        y: The column on the upright axis.
        by: The columns that tell the panels apart.
        no_effect: Where to draw a level line.
        labels: The names to show in place of those in the frame, such as `runs.settings.labels`.
        axes: A fixed range for a model. The others share one, so that they can be compared by eye.
        height: Of each panel, in pixels.

    Example:
        >>> readings = ab.load("anchoring", "data/anchoring/described").frame
        >>> [panel.title for panel in ab.plot.layers(readings, "delta_p")]
        ['Llama-3-8B', 'Llama-3-70B']
    """
    require_columns(frame, ["layer", y, *by])
    labels, axes = labels or {}, axes or {}
    frame, legend = _with_series(with_defaults(frame, low=float("nan"), high=float("nan")), labels)
    # A small group's band would flatten the curves, so only a band that has no line sets the axis.
    lone_bands = frame.loc[frame[y].isna(), ["low", "high"]].to_numpy(float).ravel()
    shared_range = padded([*frame[y], *lone_bands, no_effect], 0.1)
    panels = []
    for keys, rows in frame.groupby(list(by), sort=False, observed=True):
        names = [str(key) for key in keys]
        y_range = next((axes[name] for name in names if name in axes), shared_range)
        title = ", ".join(labels.get(name, name) for name in names)
        panels.append(
            layered(rule(y=no_effect), *_marks(rows, y, y_range, legend), title=title, height=height)
        )
    return panels


def _with_series(frame: pd.DataFrame, labels: Mapping[str, str]) -> tuple[pd.DataFrame, list[Series]]:
    """The frame with a `series` for each pair of `dataset` and `group`, and the legend of those."""

    def series_name(dataset: str, group: str) -> str:
        dataset = labels.get(dataset, dataset)
        if group and dataset:
            return f"{group} ({dataset})"
        return group or dataset

    keys = frame.reindex(columns=["dataset", "group"]).astype(object).fillna("").astype(str)
    names = [series_name(dataset, group) for dataset, group in keys.to_numpy()]
    legend = []
    for dataset, colour, shape in zip(keys["dataset"].unique(), cycle(theme.PALETTE), cycle(theme.SHAPES)):
        for group, dash in zip(keys["group"].unique(), cycle(_DASHES)):
            if series_name(dataset, group) in names:
                legend.append(Series(series_name(dataset, group), colour, dash, shape))
    return frame.assign(series=names), legend


def _marks(rows: pd.DataFrame, y: str, y_range: Range, legend: Sequence[Series]) -> list[alt.Chart]:
    rows, title = rows.sort_values("layer", kind="stable"), _TITLES.get(y, y)
    first, last = min(rows["layer"].min(), 0), max(rows["layer"].max(), 1)
    x_axis = linear_axis("layer", (first, last), min(4, int(last)), title="Layer")
    axes = Axes(x_axis, linear_axis(y, y_range, title=title))
    styles = theme.by_series(legend, dash=True, shape=True).values()
    colour, dash, shape = (style | {"legend": {"title": None}} for style in styles)
    names = {"model": "Model", "condition": "Condition", "series": "Series", "layer": "Layer", y: title}
    shared = {"color": colour, "tooltip": tooltips(rows, **names, low="From", high="To", n="Items")}

    # A band that comes and goes would be drawn as slabs, so it gets whiskers, which stand side by side.
    has_interval = rows["low"].notna()
    is_band = has_interval & _has_unbroken_band(rows)
    is_whisker = has_interval & ~is_band
    order = pd.factorize(rows["series"].where(is_whisker))[0]
    rows = rows.assign(nudge=2 * order - order.max())
    marks = [
        axes.band(rows[is_band], channels={"color": colour}, opacity=0.14),
        axes.bars(rows[is_whisker], channels={"color": colour}, opacity=0.4, xOffset={"expr": "datum.nudge"}),
        axes.lines(rows, channels=shared | {"strokeDash": dash}, strokeWidth=1.7),
    ]
    if rows["layer"].nunique() <= _MOST_LAYERS_WITH_MARKERS:
        marks.append(axes.points(rows, channels=shared | {"shape": shape}, size=40))
    return marks


def _has_unbroken_band(rows: pd.DataFrame) -> pd.Series:
    """For each row, whether its series has intervals at two or more layers, with no gap between them."""
    has_interval, series = rows["low"].notna(), rows["series"]
    starts_band = has_interval & ~has_interval.groupby(series).shift(fill_value=False)
    is_unbroken = starts_band.groupby(series).transform("sum") == 1
    return is_unbroken & (has_interval.groupby(series).transform("sum") > 1)
