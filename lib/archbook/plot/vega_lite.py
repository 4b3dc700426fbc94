"""Any Altair chart as a Vega-Lite specification in plain dicts, which still holds its DataFrames.

A specification is a tree. Its parts are the charts that it is layered, joined or faceted from. A part that
has a DataFrame is a data holder, and the parts within it that have none draw from that one.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import altair as alt
import pandas as pd

Spec = dict[str, Any]

_LISTS_OF_CHARTS = "layer", "concat", "hconcat", "vconcat"


class LayersWithUsermeta(alt.LayerChart):
    """A chart whose `usermeta` tells a page how to zoom it.

    Vega-Lite allows that key only at the top. So it is left out where Altair writes this chart within
    another, as in `a | b`, but not by `as_spec`, since a page draws `a` and `b` as panels of their own.
    """

    def to_dict(self, validate: bool = True, **options: Any) -> Spec:
        spec = super().to_dict(validate, **options)
        context = options.get("context") or {}
        if not context.get("top_level", True) and not context.get("keep_usermeta"):
            spec.pop("usermeta", None)
        return spec


def as_spec(chart: alt.TopLevelMixin | Spec) -> Spec:
    """The chart's specification, with a DataFrame wherever Altair would write out rows."""
    if isinstance(chart, dict):
        return chart
    data_by_name: dict[str, Any] = {}

    def replace_by_name(data: Any) -> Any:
        if not isinstance(data, pd.DataFrame):
            return data
        name = f"@frame{len(data_by_name)}@"
        data_by_name[name] = data
        return {"name": name}

    # Validation would take longer than drawing, and drawing fails on a bad specification anyway.
    alt.data_transformers.register("archbook", replace_by_name)
    with alt.data_transformers.enable("archbook"), alt.theme.enable("none"):
        spec = chart.to_dict(validate=False, context={"keep_usermeta": True})
    spec.pop("$schema", None)
    data_by_name |= {name: {"values": rows} for name, rows in spec.pop("datasets", {}).items()}
    for part in parts(spec):
        lookups = [step["from"] for step in part.get("transform", ()) if "from" in step]
        for holder in (part, *lookups):
            name = (holder.get("data") or {}).get("name")
            if name in data_by_name:
                holder["data"] = data_by_name[name]
    return spec


def children(spec: Spec) -> list[Spec]:
    """The charts that it is layered, joined or faceted from."""
    if "spec" in spec:
        return [spec["spec"]]
    return [child for key in _LISTS_OF_CHARTS for child in spec.get(key, ())]


def parts(spec: Spec) -> Iterator[Spec]:
    """The chart itself, and all those within it."""
    yield spec
    for child in children(spec):
        yield from parts(child)


def data_holders(*specs: Spec) -> list[Spec]:
    """The parts that have a DataFrame. The one number that places a rule does not count as data."""
    holders = [part for spec in specs for part in parts(spec) if isinstance(part.get("data"), pd.DataFrame)]
    return [part for part in holders if mark_of(part) != "rule" or part["data"].shape != (1, 1)]


def parts_on_its_data(holder: Spec) -> Iterator[Spec]:
    """A data holder, and the parts within it that draw from its data."""
    yield holder
    for child in children(holder):
        if "data" not in child:
            yield from parts_on_its_data(child)


def channels(spec: Spec) -> Iterator[tuple[str, Spec]]:
    """The name and definition of each channel of this one part that shows a column."""
    facet = spec.get("facet", {})
    if "field" in facet:
        facet = {"facet": facet}
    for name, definition in (spec.get("encoding", {}) | facet).items():
        for channel in definition if isinstance(definition, list) else [definition]:
            if isinstance(channel, dict) and isinstance(channel.get("field"), str):
                yield name, channel


def all_channels(specs: Iterable[Spec]) -> list[tuple[str, Spec]]:
    """The `channels` of several parts."""
    return [pair for spec in specs for pair in channels(spec)]


def axis_types(panel: Spec, axis: str) -> set[str]:
    """The types of the columns on one of a panel's axes, such as "quantitative"."""
    return {channel.get("type", "") for name, channel in all_channels(parts(panel)) if name == axis}


def scale_of(channel: Spec) -> Spec:
    return channel.get("scale") or {}


def column_of(channel: Spec) -> str:
    """The name of the column that a channel shows, without Vega's escapes."""
    return channel["field"].replace("\\", "")


def mark_of(spec: Spec) -> str:
    """The type of a part's mark, such as "line"; empty where it only holds other parts."""
    mark = spec.get("mark", "")
    return mark if isinstance(mark, str) else mark["type"]
