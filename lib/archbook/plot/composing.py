"""Make panels of plain charts, and retitle their axes."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import altair as alt
import pandas as pd

from archbook.common.errors import InputError
from archbook.data.as_frame import require_columns
from archbook.plot.marks import as_channel
from archbook.plot.parts import Range, linear_axis, log_axis, log_range, padded
from archbook.plot.vega_lite import as_spec, channels, column_of, scale_of

_Chart = TypeVar("_Chart", alt.Chart, alt.LayerChart)


def each(draw: Callable[..., _Chart], frame: pd.DataFrame, by: str, **options: Any) -> list[_Chart]:
    """A titled chart for each value of a column, with axes of its own. `figure` takes the list.

    Args:
        draw: Any function from a frame to a chart, such as `plot.curves`.
        frame: The rows of all the panels.
        by: The column that tells the panels apart. Where the frame lacks it, there is one panel.
        options: For `draw`.

    Example:
        >>> len(ab.plot.each(ab.plot.curves, runs.frame, "seed", y="score"))
        4
    """
    require_columns(frame, [])
    if by not in frame or frame[by].isna().all():
        return [draw(frame, **options)] if len(frame) else []
    groups = frame.groupby(by, sort=False, observed=True, dropna=False)
    return [draw(rows, **options).properties(title=str(name)) for name, rows in groups]


def titled(chart: Any, **titles: str) -> Any:
    """The chart with new titles on its axes. Unlike `encode`, this keeps their scales, in every layer.

    Args:
        chart: A plain or layered chart.
        titles: By channel, such as `x` and `y`.

    Example:
        >>> chart = ab.plot.titled(ab.plot.curves(runs.frame), y="Validation loss")
    """
    chart = chart.copy()
    if isinstance(chart, alt.LayerChart):
        chart.layer = [titled(layer, **titles) for layer in chart.layer]
    if chart.encoding is alt.Undefined:
        return chart
    for name, title in titles.items():
        if isinstance(chart.encoding[name], alt.FieldChannelMixin):
            chart.encoding[name]["title"] = title
    return chart


def facets(
    chart: alt.Chart | alt.LayerChart | alt.FacetChart, by: str, *, axes: Mapping[str, Range] | None = None
) -> list[alt.LayerChart]:
    """A panel for each value of a column, on the same axes. Unlike `facet`, its layers may differ in data.

    Args:
        chart: One chart, or layers. Those whose frames lack the column are in every panel.
        by: The column.
        axes: A fixed range for any column, as in `runs.settings.axes`.

    Example:
        >>> len(ab.plot.facets(ab.plot.curves(runs.frame) + ab.plot.rule(y=3.6), "seed"))
        4
    """
    if isinstance(chart, alt.FacetChart):
        raise InputError("This chart has facets already. Give a plain one, or layers.")
    layers = list(_layers(chart))
    frames = [layer.data for layer in layers if _has_column(layer, by)]
    if not frames:
        raise InputError(f"No layer of this chart has a column '{by}'.")
    _fix_axis(layers, "x", axes or {})
    _fix_axis(layers, "y", axes or {})
    values = dict.fromkeys(value for frame in frames for value in frame[by].dropna())
    if len(values) < 2:
        return [alt.LayerChart(layer=layers, height=chart.height)]
    panels = []
    for value in values:
        copies = [layer.copy(deep=False) for layer in layers]
        for layer in copies:
            if _has_column(layer, by):
                layer.data = layer.data[layer.data[by] == value]
        panels.append(alt.LayerChart(layer=copies, title=str(value), height=chart.height))
    return panels


def _has_column(layer: alt.Chart, column: str) -> bool:
    return isinstance(layer.data, pd.DataFrame) and column in layer.data


def _layers(chart: Any, inherited_data: Any = alt.Undefined) -> Iterator[alt.Chart]:
    """A copy of each layer, with its data. Altair moves data up to the parent where layers share them."""
    chart = chart.copy(deep=False)
    if chart.data is alt.Undefined:
        chart.data = inherited_data
    if isinstance(chart, alt.LayerChart):
        for layer in chart.layer:
            yield from _layers(layer, chart.data)
    else:
        yield chart


def _fix_axis(layers: list[alt.Chart], axis: str, fixed_ranges: Mapping[str, Range]) -> None:
    """Give a numeric axis that has no range of its own the range of all the layers' rows."""
    shown = []
    for layer in layers:
        for name, channel in channels(as_spec(layer)):
            if name == axis and channel.get("type") == "quantitative":
                shown.append((layer, channel))
    scales = [scale_of(channel) for _, channel in shown]
    if not shown or any("domain" in scale for scale in scales):
        return
    columns = [layer.data[column_of(channel)].astype(float) for layer, channel in shown]
    values, fixed = pd.concat(columns), fixed_ranges.get(columns[0].name)
    if any(scale.get("type") == "log" for scale in scales):
        shared = log_axis("", log_range(values, fixed))
    else:
        shared = linear_axis("", fixed or padded(values))
    for layer, channel in shown:
        layer.encoding = layer.encoding.copy()
        layer.encoding[axis] = as_channel(axis, channel | {"scale": shared["scale"], "axis": shared["axis"]})
