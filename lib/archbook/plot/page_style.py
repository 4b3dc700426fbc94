"""Turn plain Altair charts into a figure of a page, with the dataset's names, a legend and a CSV."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import altair as alt

from archbook.data import MAIN, Dataset
from archbook.findings.result import Result
from archbook.findings.say import capital
from archbook.plot import legends, slice_menu, theme, thinning
from archbook.plot.basic import DEFAULT_LOG_TICKS
from archbook.plot.drawn_rows import drawn_rows
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import log_axis, log_range
from archbook.plot.vega_lite import (
    Spec,
    all_channels,
    as_spec,
    axis_types,
    channels,
    column_of,
    data_holders,
    parts,
    parts_on_its_data,
)


@dataclass(frozen=True)
class PageStyle:
    """How one dataset's page names and colours its arms, its slices and its columns."""

    legend: Mapping[str, Series] = field(default_factory=dict)
    """Each arm's colour, dash and shape, by its name in the data."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The names to show in place of those in the data."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The title of each column, on an axis or over a table."""
    opening: str | None = None
    """The slice that is shown until the reader chooses another."""

    @classmethod
    def of(cls, result: Result, baseline_colour: str | None, colours: Sequence[str]) -> "PageStyle":
        """`colours` are the first variants' own, if the study has any."""
        dataset = result.dataset
        legend = legends.arm_legend(dataset, baseline_colour or theme.GREY, colours)
        titles = {column: _column_title(dataset, column) for column in dataset.table.columns}
        titles |= {"variant": "Variant", **_score_titles(dataset), **result.titles()}
        return cls(legend, dataset.spec.labels, titles, result.opening_slice(result.main_kind))

    def label(self, name: Any) -> Any:
        return self.labels.get(name, name)


def _column_title(dataset: Dataset, column: str) -> str:
    """The dataset's label for a column; or its name in the user's files; or our own name for it."""
    name_in_files = dataset.titles.get(column, column)
    return dataset.spec.labels.get(column) or (capital(column) if name_in_files == column else name_in_files)


def _score_titles(dataset: Dataset) -> dict[str, str]:
    """Titles for the score and its gap, with their units. The studies of loss title their own axes."""
    runs = dataset.runs[MAIN]
    if not runs.origin or not runs.origin.schema.score:
        return {}
    column, metric = runs.origin.schema.score, runs.metric.logged or runs.metric
    score_unit = gap_unit = ""
    if metric.unit == "percent":
        score_unit, gap_unit = " (%)", " (points)"
    elif metric.unit and metric.unit != metric.name:
        score_unit = gap_unit = f" ({metric.unit})"
    name = capital(metric.name) if metric.name == column else metric.name
    return {"loss": "Loss", column: name + score_unit, "gap": f"Gap in {metric.name}{gap_unit}"}


def as_figure(
    charts: Sequence[alt.TopLevelMixin], caption: str, name: str, style: PageStyle, *, by_slice: bool = False
) -> list[Figure]:
    """A list of one figure with a panel for each chart, or an empty list where the charts have no rows.

    With `by_slice`, the figure has a menu, and shows only the slice that the reader chooses.
    """
    panels = [panel for chart in charts for panel in _split_into_panels(as_spec(chart)) if _has_rows(panel)]
    if not panels:
        return []
    holders, notes = data_holders(*panels), _take_descriptions(panels)
    slices = slice_menu.label_slices(holders, style.labels) if by_slice else []

    is_csv_thinned = thinning.thin_lines(holders, thinning.MOST_SAVED, thinning.MOST_SAVED)
    csv_rows, rows_per_panel = drawn_rows(panels)
    is_drawing_thinned = thinning.thin_lines(holders, thinning.MOST_DRAWN, thinning.MOST_DRAWN_PER_LINE)
    if is_csv_thinned:
        notes.append("The lines and the CSV are thinned; the estimates use every point.")
    elif is_drawing_thinned:
        notes.append("Lines are thinned for drawing.")

    legend = legends.style_series(holders, style.legend)
    if legends.hide_crowded_bands(panels, legend):
        notes.append("Choose a name in the legend for its band.")
    legend = legend or legends.take_charts_own_legend(holders)

    for panel in panels:
        _title_channels(panel, style)
        if _is_one_view(panel):
            _round_log_ticks(panel, "x")
            _round_log_ticks(panel, "y")
        if slices:
            slice_menu.add_menu(panel, slices, style.label(style.opening), style.labels)
        if _can_zoom(panel):
            panel["usermeta"] = {"zoom": {}} | panel.get("usermeta", {})
    caption = " ".join([caption.strip(), *dict.fromkeys(notes)])
    has_named_rows = any(axis_types(panel, "y") - {"quantitative"} for panel in panels)
    columns = 2 if has_named_rows else None
    return [Figure(name, panels, caption, caption, csv_rows, legend, columns, rows_per_panel=rows_per_panel)]


def _split_into_panels(spec: Spec) -> list[Spec]:
    """The charts of `a | b` become panels, which wrap on a phone. Charts that are linked stay together."""
    if "hconcat" not in spec or spec.keys() - {"hconcat", "data", "config"}:
        return [spec]
    shared = {key: value for key, value in spec.items() if key != "hconcat"}
    return [panel for chart in spec["hconcat"] for panel in _split_into_panels(shared | chart)]


def _has_rows(panel: Spec) -> bool:
    """A panel with no DataFrame at all may have its data inline, and so counts as having rows."""
    holders = data_holders(panel)
    return not holders or any(len(holder["data"]) for holder in holders)


def _take_descriptions(panels: Sequence[Spec]) -> list[str]:
    """Remove each part's `description`, and return their sentences for the caption."""
    sentences = []
    for panel in panels:
        for part in parts(panel):
            if "description" in part:
                sentences += re.split(r"(?<=\.) (?=[A-Z])", part.pop("description"))
    return sentences


def _is_one_view(panel: Spec) -> bool:
    """Whether it is a plain or layered chart, with no facets or charts side by side."""
    return all("layer" in part or "mark" in part for part in parts(panel))


def _can_zoom(panel: Spec) -> bool:
    """Whether it is one view with numbers on both axes, and no mark would spill over them."""
    marks = [part.get("mark") for part in parts(panel) if "layer" not in part]
    is_clipped = all(isinstance(mark, dict) and mark.get("clip") for mark in marks)
    is_scaled = all(channel.get("scale", {}) is not None for _, channel in all_channels(parts(panel)))
    return is_clipped and is_scaled and axis_types(panel, "x") == axis_types(panel, "y") == {"quantitative"}


def _title_channels(panel: Spec, style: PageStyle) -> None:
    """Label the panel, and title each channel that has none.

    Layers share an axis, so only the first of them titles it.
    """
    if isinstance(panel.get("title"), str):
        panel["title"] = style.label(panel["title"])
    shared_axes = {"x", "y"} if _is_one_view(panel) else set()
    titled_axes = {name for name, channel in all_channels(parts(panel)) if "title" in channel} & shared_axes
    for part in parts(panel):
        for name, channel in channels(part):
            if channel.keys() & {"title", "aggregate"} or name in {*titled_axes, "x2", "y2"}:
                continue
            if name in shared_axes and "layer" in panel and f"{name}2" in part.get("encoding", {}):
                continue  # the lower end of a band is no title for its axis
            column = column_of(channel)
            channel["title"] = style.titles.get(column, column)
            if name in shared_axes:
                titled_axes.add(name)


def _round_log_ticks(panel: Spec, axis: str) -> None:
    """Where a basic chart left a log axis's ticks to Vega, choose round ones from all the layers' rows."""
    axis_channels: list[Spec] = []
    values: list[float] = []
    for holder in data_holders(panel):
        for name, channel in all_channels(parts_on_its_data(holder)):
            if name != axis or not channel.keys() & {"axis", "scale"}:
                continue
            if channel.get("axis") != DEFAULT_LOG_TICKS or column_of(channel) not in holder["data"]:
                return
            axis_channels.append(channel)
            values.extend(holder["data"][column_of(channel)])
    for channel in axis_channels:
        channel["axis"] = log_axis("", log_range(values))["axis"]
        if axis == "x":  # a tick may fall just inside an end, where its label would be cut
            channel["axis"]["labelFlush"] = 12
