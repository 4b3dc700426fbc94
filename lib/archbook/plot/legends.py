"""Give a figure's marks their colours, dashes and shapes, and return the legend that the page draws.

Styled marks are tied to the legend by a `series` column, which holds each row's label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import pandas as pd

from archbook.data import MAIN, Dataset
from archbook.findings.say import capital
from archbook.plot import theme
from archbook.plot.figure import Dash, Series
from archbook.plot.vega_lite import Spec, all_channels, mark_of, parts, parts_on_its_data, scale_of

_STYLE_CHANNELS = "color", "fill", "stroke", "shape", "strokeDash"
_VARIANT_DASHES: tuple[Dash, ...] = "solid", "dash-dot", "dotted"
_MOST_SERIES_WITH_BANDS = 4


def arm_legend(dataset: Dataset, baseline_colour: str, first_colours: Sequence[str]) -> dict[str, Series]:
    """Each arm's style, by its name in the data. The baseline comes last, and is dashed."""
    arms = [run.variant for runs in dataset.runs.values() for run in runs.runs]
    for name, table in dataset.tables.items():
        if name != MAIN and "variant" in table:  # a table of timings, say, may have further arms
            arms += list(table["variant"].unique())
    variants = [name for name in dict.fromkeys(arms) if name != dataset.spec.baseline]
    colours = [name for name in dict.fromkeys([*first_colours, *theme.PALETTE]) if name != baseline_colour]
    dashes = _VARIANT_DASHES[:1] if first_colours else _VARIANT_DASHES
    legend = {
        variant: Series(dataset.label(variant), colour, dash, shape, variant)
        for variant, colour, dash, shape in zip(variants, cycle(colours), cycle(dashes), cycle(theme.SHAPES))
    }
    baseline = dataset.spec.baseline or "baseline"
    return legend | {baseline: Series(dataset.label(baseline), baseline_colour, "dashed", "square", baseline)}


def style_series(holders: Sequence[Spec], arms: Mapping[str, Series]) -> list[Series]:
    """Style the marks by the one column of categories that colours them all, or else by their arms."""
    return _style_by_category(holders) or _style_by_column(holders, "variant", arms)


def _channels_of(holders: Sequence[Spec]) -> list[tuple[str, Spec]]:
    return all_channels(part for holder in holders for part in parts_on_its_data(holder))


def _style_by_category(holders: Sequence[Spec]) -> list[Series]:
    colour_channels = [channel for name, channel in _channels_of(holders) if name == "color"]
    fields = {channel["field"] for channel in colour_channels}
    if len(fields) != 1 or fields == {"variant"}:
        return []
    column, scale = fields.pop(), scale_of(colour_channels[0])
    values = next((holder["data"][column] for holder in holders if column in holder["data"]), None)
    if values is None or not isinstance(values.dtype, pd.CategoricalDtype) or scale.keys() - {"range"}:
        return []
    for channel in colour_channels:
        channel.pop("scale", None)
    styles = zip(values.cat.categories, cycle(scale.get("range", theme.PALETTE)), cycle(theme.SHAPES))
    legend = {name: Series(name, colour, shape=shape) for name, colour, shape in styles}
    return _style_by_column(holders, column, legend)


def _style_by_column(holders: Sequence[Spec], column: str, known: Mapping[str, Series]) -> list[Series]:
    """Returns the legend, which is empty if the column styles nothing or has a value that is not `known`."""
    holders = [holder for holder in holders if column in holder["data"]]
    drawn = {name for holder in holders for name in holder["data"][column].dropna().unique()}
    if not drawn or not drawn <= known.keys():
        return []
    legend = {name: series for name, series in known.items() if name in drawn}
    styled = {name for holder in holders for name in _style_holder(holder, column, legend)}
    if not styled:
        return []
    # A swatch shows a dash or a shape only if some mark does.
    return [
        replace(
            series,
            dash=series.dash if "strokeDash" in styled else "solid",
            shape=series.shape if "shape" in styled else "circle",
        )
        for series in legend.values()
    ]


def _style_holder(holder: Spec, column: str, legend: Mapping[str, Series]) -> set[str]:
    """Point the channels that show `column` at `series`, and return the names of those that were styled."""
    labels = {name: series.label for name, series in legend.items()}
    encodings = theme.by_series(list(legend.values()), dash=True, shape=True)
    encodings |= dict.fromkeys(("fill", "stroke"), encodings["color"])
    styled = set()
    for name, channel in _channels_of([holder]):
        if channel["field"] != column:
            continue
        if name in _STYLE_CHANNELS and "scale" not in channel:
            channel.update(encodings[name])
            styled.add(name)
        elif name not in _STYLE_CHANNELS and "domain" not in scale_of(channel):
            channel.update(field="series", title=channel.get("title", capital(column)))
            if isinstance(channel.get("sort"), list):
                channel["sort"] = [labels.get(value, value) for value in channel["sort"]]
    rows = holder["data"].assign(series=holder["data"][column].map(labels))
    if "strokeDash" in styled:  # the dashed baseline goes on top, so that both of two equal lines show
        order = {name: place for place, name in enumerate(legend)}
        rows = rows.sort_values(column, key=lambda names: names.astype(object).map(order), kind="stable")
    holder["data"] = rows
    return styled


def take_charts_own_legend(holders: Sequence[Spec]) -> list[Series]:
    """Where a chart styles `series` on scales of its own, replace Vega's legend by the page's."""
    styles: dict[str, dict[str, Any]] = {"color": {}, "strokeDash": {}, "shape": {}}
    for name, channel in _channels_of(holders):
        scale = scale_of(channel)
        if channel["field"] == "series" and name in _STYLE_CHANNELS and {"domain", "range"} <= scale.keys():
            styles[name] = dict(zip(scale["domain"], scale["range"], strict=False))
            channel["legend"] = None
    dash_names: dict[str, Any] = {str(pattern): name for name, pattern in theme.DASHES.items()}
    legend = []
    for label, colour in styles["color"].items():
        dash = dash_names.get(str(styles["strokeDash"].get(label)), "solid")
        legend.append(Series(label, colour, dash, styles["shape"].get(label, "circle")))
    return legend


def hide_crowded_bands(panels: Sequence[Spec], legend: Sequence[Series]) -> bool:
    """Of many series, show only the band of the one chosen in the legend. Returns whether any is hidden."""
    areas = [part for panel in panels for part in parts(panel) if mark_of(part) == "area"]
    bands = [area for area in areas if area["encoding"].get("color", {}).get("field") == "series"]
    if len(legend) <= _MOST_SERIES_WITH_BANDS or not bands:
        return False
    for band in bands:
        band["transform"] = [*band.get("transform", ()), {"filter": theme.ONLY_CHOSEN_SERIES}]
    for panel in panels:
        panel["params"] = [*panel.get("params", ()), {"name": "isolated", "value": ""}]
    return True
