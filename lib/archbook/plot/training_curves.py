"""A score during training: every run, each arm's mean, and the difference from the baseline with its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import altair as alt
import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.data import Dataset
from archbook.data.as_frame import require_columns
from archbook.data.model import Run
from archbook.findings.finding import Finding
from archbook.judge.seed_steps import gaps_by_step, mean_curves
from archbook.plot import basic, theme
from archbook.plot.edges import at_edge
from archbook.plot.figure import Figure, Series
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.parts import (
    HEIGHT,
    SHORT_LABELS,
    Range,
    has_values,
    linear_axis,
    padded,
    tooltips,
    with_defaults,
)
from archbook.plot.scaling_curves import interval_level

_HEIGHT = HEIGHT - 60
_MOST_STEPS_WITH_MARKERS = 16
_EARLY = 0.2
"""The share of training whose values a chart may open without."""


def training(
    curves: pd.DataFrame, y: str = "score", *, axes: Mapping[str, Range] | None = None
) -> alt.LayerChart:
    """One benchmark's score against step: each seed thin, and each arm's mean thick.

    It opens without the first steps' values, where those would dwarf every later gap.

    Args:
        curves: A row for each point, as from `report.curves_frame()`. The steps that are `scored` are
            shaded, and runs that are not `compared` are dotted.
        y: The column that holds the score.
        axes: A fixed range for `step`, and for the score under its own name or the benchmark's.

    Example:
        >>> chart = ab.plot.training(report.curves_frame())
    """
    require_columns(curves, ["variant", "run", "step", y])
    curves = with_defaults(curves, benchmark=None, failure=None, compared=True, scored=False)
    curves = curves.dropna(subset=["step", y]).assign(row="run")
    benchmarks = curves["benchmark"].dropna().unique()
    if len(benchmarks) > 1:
        raise InputError("These are several benchmarks. Draw each with plot.each(plot.training, ...).")
    compared = curves[curves["compared"]]
    healthy = compared[compared["failure"].isna()]
    all_scores = padded(curves[y])
    opening_scores = _opening_range(healthy if len(healthy) else curves, [y], all_scores)
    by_run = healthy.groupby("run")[y]
    is_rising = (by_run.last() - by_run.first()).sum() > 0
    off_axis = _ends_off_the_axis(curves, y, opening_scores, is_rising)

    axes = axes or {}
    x_axis, all_steps = _step_axis(curves["step"], axes.get("step"), has_markers=not off_axis.empty)
    fixed_scores = next((axes[name] for name in (*benchmarks, y) if axes.get(name)), None)
    y_axis = alt.Y(
        field=basic.field_of(y),
        type="quantitative",
        **linear_axis(alt.Undefined, fixed_scores or opening_scores),
    )

    layers = _scored_windows(curves)
    has_several_seeds = compared.groupby("variant")["run"].transform("nunique") > 1
    seeds, others = compared[has_several_seeds], curves[~curves["compared"]]
    for rows, dash, note in (
        (others, theme.DASHES["dotted"], "Dotted lines are the runs at the settings that are not compared."),
        (seeds, [], "Thin lines are single seeds, and thick ones their mean."),
    ):
        if len(rows):
            lines = basic.curves(rows, "step", y).encode(x=x_axis, y=y_axis).properties(description=note)
            layers.append(lines.mark_line(strokeWidth=1, opacity=0.65, strokeDash=dash, clip=True))
    if len(off_axis):
        layers.append(_triangles_at_edge(off_axis, is_rising).encode(x=x_axis))
    layers += _thick_lines(compared[~has_several_seeds], y, x_axis, y_axis)
    layers += _thick_lines(mean_curves(seeds, y).assign(row="mean"), y, x_axis, y_axis)
    return _zoomable(layers or [basic.curves(curves, y=y)], all_steps, all_scores)


def _ends_off_the_axis(curves: pd.DataFrame, y: str, shown: Range, is_rising: bool) -> pd.DataFrame:
    """The last point of each run that diverged, or that is not compared and ends beyond the worse edge."""
    last_points, (low, high) = curves.drop_duplicates("run", keep="last"), shown
    is_beyond = last_points[y] < low if is_rising else last_points[y] > high
    return last_points[(last_points["failure"] == "diverged") | (is_beyond & ~last_points["compared"])]


def _triangles_at_edge(last_points: pd.DataFrame, is_rising: bool) -> alt.Chart:
    tips = tooltips(last_points, variant="Variant", setting="Setting", seed="Seed", failure="Failure")
    triangles = at_edge(last_points.assign(row="last point"), "down" if is_rising else "up")
    note = "Triangles at the edge mark where runs diverged, or ended off the axis."
    return triangles.encode(color=alt.Color("variant:N"), tooltip=tips).properties(description=note)


def _scored_windows(curves: pd.DataFrame) -> list[alt.Chart]:
    """A layer that shades the steps over which runs are scored, unless that is a single step."""
    windows = curves[curves["scored"]].groupby("variant")["step"].agg(start="min", end="max")
    windows = windows[windows["start"] < windows["end"]].drop_duplicates().assign(row="window")
    if windows.empty:
        return []
    shading = alt.Chart(windows, description="Runs are compared over the grey steps.")
    shading = shading.mark_rect(color=theme.GREY, opacity=0.14 / len(windows), clip=True)
    return [shading.encode(x=alt.X("start:Q"), x2=alt.X2("end:Q"))]


def differences(gaps: pd.DataFrame, judged: pd.DataFrame | None = None) -> alt.LayerChart:
    """One benchmark's gap to the baseline against step, with its band.

    Args:
        gaps: A row for each variant and step, with `gap`, `low` and `high`, as from `gaps_by_step`.
        judged: Final gaps to mark, as from `estimate_gaps`. Those of other benchmarks are left out.

    Example:
        >>> chart = ab.plot.differences(linear_attention.gaps_by_step(runs.frame, "gelu"))
    """
    require_columns(gaps, ["variant", "step", "gap", "low", "high"])
    gaps, final_gaps = gaps.assign(row="difference"), _final_gaps(gaps, judged)
    steps = pd.Series([*gaps["step"], *final_gaps["step"]])
    x, all_steps = _step_axis(steps, None, has_markers=not final_gaps.empty)
    columns, always_shown = ["gap", "low", "high"], [0, *final_gaps["gap"]]
    all_gaps = padded([*gaps[columns].to_numpy(float).ravel(), *always_shown])
    y = alt.Y("gap:Q", **linear_axis(alt.Undefined, _opening_range(gaps, columns, all_gaps, *always_shown)))

    notes = []
    if any(gaps.get("averaged", ())):
        notes.append("Differences are averaged over neighbouring steps.")
    if any(gaps.get("interpolated", ())):
        notes.append("Runs that log at other steps are interpolated.")
    layers = [basic.rule(y=0).properties(description=" ".join(notes)) if notes else basic.rule(y=0)]
    if has_values(gaps, "low"):
        level = f"{100 * gaps['level'].iloc[0]:g}% " if "level" in gaps else ""
        note = f"A band is the {level}interval of the difference at each step taken alone."
        layers.append(basic.band(gaps, "step").encode(x=x, y=alt.Y("low:Q")).properties(description=note))
    layers += _thick_lines(gaps, "gap", x, y) or [basic.curves(gaps, y="gap")]
    if len(final_gaps):
        bars = basic.band(final_gaps, "step").mark_rule(strokeWidth=2, clip=True)
        markers = basic.points(final_gaps, "step", "gap").mark_point(size=90, clip=True, filled=True)
        note = "The lines compare the arms step for step, and the large markers are the gaps that are judged."
        layers += [bars.encode(x=x, y=alt.Y("low:Q")), markers.encode(x=x, y=y).properties(description=note)]
    return _zoomable(layers, all_steps, all_gaps)


def _final_gaps(gaps: pd.DataFrame, judged: pd.DataFrame | None) -> pd.DataFrame:
    """The judged gaps of the benchmark that `gaps` is about, in its columns."""
    if judged is None or gaps.empty:
        return gaps.iloc[:0]
    require_columns(judged, ["variant", "slice", "at", "estimate", "low", "high"])
    rows = judged.rename(columns={"slice": "benchmark", "at": "step", "estimate": "gap"})
    if has_values(gaps, "benchmark"):
        rows = rows[rows["benchmark"].isin(gaps["benchmark"])]
    return rows.dropna(subset="step").assign(row="judged gap")


@dataclass(frozen=True)
class Axes:
    """The titles, range and markings of one slice's pair of panels."""

    score: str
    gap: str
    fixed: Range | None = None
    """The dataset's own range for the score."""
    windows: Sequence[Range] = ()
    """The steps over which runs are compared."""
    judged: Sequence[tuple[Finding, float]] = ()
    """Each variant's gap, and the step at which the variant is read for it."""


def curves_figure(
    dataset: Dataset,
    runs: Sequence[Run],
    legend: Mapping[str, Series],
    axes: Mapping[str | None, Axes],
    others: Sequence[Run] = (),
) -> list[Figure]:
    """The curves and their differences for each slice in `axes`, for a page that has no notebook.

    `legend` is by variant. The `others`, such as the settings that lost, are drawn but count for nothing.
    """
    panels_by_slice = []
    for slice_name, slice_axes in axes.items():
        curves = _points_of_slice(runs, others, slice_name, slice_axes.windows)
        if len(curves):
            panels_by_slice.append(_panels_of_slice(dataset, curves, slice_name, slice_axes))
    panels, columns = _arrange(panels_by_slice)
    first = next(iter(axes.values()))
    style = replace(PageStyle.of(dataset), legend=legend).with_titles(
        {"score": first.score, "gap": first.gap}
    )
    caption = (
        f"Each run during training, and the difference from {dataset.label(dataset.spec.baseline or '')}."
    )
    return [
        replace(figure, columns=columns) for figure in as_figure(panels, caption, "learning-curves", style)
    ]


def _points_of_slice(
    compared: Sequence[Run], others: Sequence[Run], slice_name: str | None, windows: Sequence[Range]
) -> pd.DataFrame:
    """The frame that `training` takes."""
    numbered = enumerate([*compared, *others])
    runs = {number: run for number, run in numbered if run.slice == slice_name and len(run.x)}
    if not runs:
        return pd.DataFrame()
    row_per_run = pd.DataFrame(
        {
            "variant": run.variant,
            "benchmark": slice_name,
            "seed": run.seed,
            "run": number,
            "setting": ", ".join(map(" ".join, run.labels.items())) if others else None,
            "compared": number < len(compared),
            "failure": run.failure,
        }
        for number, run in runs.items()
    )
    points = row_per_run.loc[row_per_run.index.repeat([len(run.x) for run in runs.values()])]
    points = points.reset_index(drop=True).assign(
        step=np.concatenate([run.x for run in runs.values()]),
        score=np.concatenate([run.y for run in runs.values()]),
        scored=False,
    )
    for window in windows:
        points["scored"] |= points["step"].between(*window)
    return points


def _panels_of_slice(
    dataset: Dataset, curves: pd.DataFrame, slice_name: str | None, axes: Axes
) -> list[alt.LayerChart]:
    """The curves, and their differences from the baseline if there are any."""
    fixed_ranges = dict(dataset.spec.axes)
    if axes.fixed:
        fixed_ranges["score"] = axes.fixed
    curves_title, gaps_title = "Each arm", "The difference"
    if slice_name:
        curves_title = dataset.label(slice_name)
        gaps_title = f"{curves_title}: the difference"
    panels = [training(curves, axes=fixed_ranges).properties(title=curves_title)]
    compared, baseline = curves[curves["compared"]], dataset.spec.baseline or ""
    if baseline in set(compared["variant"]):
        gaps = gaps_by_step(compared, baseline, level=interval_level(dataset))
        if len(gaps):
            panels.append(differences(gaps, _judged_gaps(compared, axes)).properties(title=gaps_title))
    return panels


def _arrange(panels_by_slice: list[list[alt.LayerChart]]) -> tuple[list[alt.LayerChart], int]:
    """The panels in reading order, and how many columns. In three, a difference goes under its curves."""
    if len(panels_by_slice) % 3 or any(len(pair) != 2 for pair in panels_by_slice):
        return [panel for pair in panels_by_slice for panel in pair], 2
    panels: list[alt.LayerChart] = []
    for start in range(0, len(panels_by_slice), 3):
        curves, gaps = zip(*panels_by_slice[start : start + 3], strict=True)
        panels += [*curves, *gaps]
    return panels, 3


def _judged_gaps(curves: pd.DataFrame, axes: Axes) -> pd.DataFrame | None:
    """The gaps to mark where arms end at different steps.

    The last difference that can be drawn may then differ from the answer, even in sign.
    """
    if curves[curves["failure"].isna()].groupby("variant")["step"].max().nunique() < 2:
        return None
    rows = [
        (gap.variant, gap.slice, step, gap.estimate, *(gap.interval or (np.nan, np.nan)))
        for gap, step in axes.judged
        if gap.estimate is not None
    ]
    return pd.DataFrame(rows, columns=["variant", "slice", "at", "estimate", "low", "high"])


def _zoomable(layers: list[alt.Chart], all_x: Range, all_y: Range) -> alt.LayerChart:
    """The layers as one chart, which "Show all" zooms out to these ranges."""
    return alt.LayerChart(layer=layers, height=_HEIGHT, usermeta={"zoom": {"x": all_x, "y": all_y}})


def _thick_lines(rows: pd.DataFrame, column: str, x: alt.X, y: alt.Y) -> list[alt.Chart]:
    """A line for each variant, with markers if it has few steps."""
    if rows.empty:
        return []
    width = 2 if rows["variant"].nunique() <= 4 else 1.4
    line = basic.curves(rows, "step", column).mark_line(clip=True, strokeWidth=width)
    layers = [line.encode(x=x, y=y, strokeDash=alt.StrokeDash("variant:N"))]
    if rows.groupby("variant").size().max() <= _MOST_STEPS_WITH_MARKERS:
        markers = basic.points(rows, "step", column).mark_point(size=22, clip=True, filled=True)
        layers.append(markers.encode(x=x, y=y))
    return layers


def _step_axis(steps: pd.Series, fixed: Range | None, *, has_markers: bool) -> tuple[alt.X, Range]:
    """The axis, and the range that holds every step, with room for any markers at the last."""
    first, last = float(steps.min()), float(steps.max())
    if not first < last:
        first, last = padded([first])
    elif has_markers:
        last += 0.03 * (last - first)
    low, high = fixed or (first, last)
    ticks = (
        alt.Axis(tickCount=5, labelExpr=SHORT_LABELS) if high >= 1e4 else alt.Axis(tickCount=5, format="~r")
    )
    return alt.X("step:Q", scale=alt.Scale(domain=[low, high], nice=False, zero=False), axis=ticks), (
        first,
        last,
    )


def _opening_range(rows: pd.DataFrame, columns: list[str], full_range: Range, *always_shown: float) -> Range:
    """The range without the first steps and lone spikes, if that halves it; and else the full range."""
    late = rows[rows["step"] >= (1 - _EARLY) * rows["step"].min() + _EARLY * rows["step"].max()]
    values = late[columns].to_numpy(float).ravel()
    values = values[np.isfinite(values)]
    if not len(values):
        return full_range
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    last_values = late.groupby("variant")[columns[0]].last()
    narrow = padded([low, high, *last_values, *always_shown], 0.1)
    return narrow if low < high and np.ptp(narrow) < 0.5 * np.ptp(full_range) else full_range
