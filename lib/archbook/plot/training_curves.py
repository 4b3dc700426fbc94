"""A score during training: every run, each arm's mean, and the difference from the baseline with its band."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.data.as_frame import require_columns
from archbook.judge.seed_steps import mean_curves
from archbook.plot import theme
from archbook.plot.basic import rule
from archbook.plot.marks import DASHED_BY_ARM, Axes, layered, mark
from archbook.plot.parts import (
    HEIGHT,
    SHORT_LABELS,
    Range,
    has_values,
    linear_axis,
    number,
    padded,
    with_defaults,
)
from archbook.plot.vega_lite import Spec

_HEIGHT = HEIGHT - 60
_MOST_STEPS_WITH_MARKERS = 16
_EARLY = 0.2
"""The share of training whose values a chart may open without."""
_ABOUT_OTHERS = "Dotted lines are the runs at the settings that are not compared."
_ABOUT_TRIANGLES = "Triangles at the edge mark where runs diverged, or ended off the axis."
_ABOUT_JUDGED = (
    "The lines compare the arms step for step, and the large markers are the gaps that are judged."
)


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
    plot = Axes(x_axis, linear_axis(y, fixed_scores or opening_scores))
    has_several_seeds = compared.groupby("variant")["run"].transform("nunique") > 1
    seeds, others = compared[has_several_seeds], curves[~curves["compared"]]
    return layered(
        _scored_windows(curves),
        plot.lines(others, _ABOUT_OTHERS, strokeWidth=1, opacity=0.65, strokeDash=theme.DASHES["dotted"]),
        plot.lines(
            seeds, "Thin lines are single seeds, and thick ones their mean.", strokeWidth=1, opacity=0.65
        ),
        plot.off_axis(off_axis, "down" if is_rising else "up", _ABOUT_TRIANGLES),
        *_thick_lines(plot, compared[~has_several_seeds]),
        *_thick_lines(plot, mean_curves(seeds, y).assign(row="mean")),
        height=_HEIGHT,
        usermeta={"zoom": {"x": all_steps, "y": all_scores}},
    )


def _ends_off_the_axis(curves: pd.DataFrame, y: str, shown: Range, is_rising: bool) -> pd.DataFrame:
    """The last point of each run that diverged, or that is not compared and ends beyond the worse edge."""
    # A run at a setting that lost may have the same name as one that is compared.
    ends = curves.drop_duplicates(["run", "compared"], keep="last").assign(row="last point")
    low, high = shown
    is_beyond = ends[y] < low if is_rising else ends[y] > high
    return ends[(ends["failure"] == "diverged") | (is_beyond & ~ends["compared"])]


def _scored_windows(curves: pd.DataFrame) -> alt.Chart:
    """A layer that shades the steps over which runs are scored, unless that is a single step."""
    windows = curves[curves["scored"]].groupby("variant")["step"].agg(start="min", end="max")
    windows = windows[windows["start"] < windows["end"]].drop_duplicates().assign(row="window")
    channels = {"x": number("start"), "x2": {"field": "end"}}
    note = "Runs are compared over the grey steps."
    return mark(windows, "rect", channels, note, color=theme.GREY, opacity=0.14 / max(1, len(windows)))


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
    plot = Axes(x, linear_axis("gap", _opening_range(gaps, columns, all_gaps, *always_shown)))

    notes = []
    if any(gaps.get("averaged", ())):
        notes.append("Differences are averaged over neighbouring steps.")
    if any(gaps.get("interpolated", ())):
        notes.append("Runs that log at other steps are interpolated.")
    level = f"{100 * gaps['level'].iloc[0]:g}% " if has_values(gaps, "level") else ""
    return layered(
        rule(y=0),
        plot.band(gaps, f"A band is the {level}interval of the difference at each step taken alone."),
        *_thick_lines(plot, gaps),
        plot.bars(final_gaps, strokeWidth=2),
        plot.points(final_gaps, _ABOUT_JUDGED, size=90),
        height=_HEIGHT,
        usermeta={"zoom": {"x": all_steps, "y": all_gaps}},
        description=" ".join(notes) or alt.Undefined,
    )


def _final_gaps(gaps: pd.DataFrame, judged: pd.DataFrame | None) -> pd.DataFrame:
    """The judged gaps of the benchmark that `gaps` is about, in its columns."""
    if judged is None or gaps.empty:
        return gaps.iloc[:0]
    require_columns(judged, ["variant", "slice", "at", "estimate", "low", "high"])
    rows = judged.rename(columns={"slice": "benchmark", "at": "step", "estimate": "gap"})
    if has_values(gaps, "benchmark"):
        rows = rows[rows["benchmark"].isin(gaps["benchmark"])]
    return rows.dropna(subset="step").assign(row="judged gap")


def _thick_lines(plot: Axes, rows: pd.DataFrame) -> list[alt.Chart]:
    """A line for each variant, with markers if it has few steps."""
    lengths = rows.groupby("variant").size()
    layers = [plot.lines(rows, channels=DASHED_BY_ARM, strokeWidth=2 if len(lengths) <= 4 else 1.4)]
    if lengths.max() <= _MOST_STEPS_WITH_MARKERS:
        layers.append(plot.points(rows, size=22))
    return layers


def _step_axis(steps: pd.Series, fixed: Range | None, *, has_markers: bool) -> tuple[Spec, Range]:
    """The axis, and the range that holds every step, with room for any markers at the last."""
    first, last = float(steps.min()), float(steps.max())
    if not first < last:
        first, last = padded([first])
    elif has_markers:
        last += 0.03 * (last - first)
    shown = fixed or (first, last)
    labels = {"labelExpr": SHORT_LABELS} if shown[1] >= 1e4 else {"format": "~r"}
    return linear_axis("step", shown, axis={"tickCount": 5, **labels}), (first, last)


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
