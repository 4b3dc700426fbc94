"""A score during training: every run, each arm's mean, and the difference from the baseline with its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.parts import (
    HEIGHT,
    Range,
    band_caption,
    band_layer,
    column_title,
    linear_axis,
    padded,
    rule_at,
    saved,
    tooltips,
    zoomable,
)
from archbook.charts.thinning import points_per_curve, saved_points, thin
from archbook.comparison.scores import mean_curve
from archbook.phrases import listed
from archbook.runs import Dataset
from archbook.runs.model import Run, group_by
from archbook.stats.seeds import welch

_MARKED_POINTS = 16
_DIFFERENCE_POINTS = 60
_EARLY = 0.2
"""The share of training whose values a chart may open without."""


@dataclass(frozen=True)
class Axes:
    """What the curves of one slice are drawn on."""

    score: str
    gap: str
    fixed: Range | None = None
    """The dataset's own range for the score."""
    windows: Sequence[Range] = ()
    """The steps over which runs are compared."""


def curves_figure(
    dataset: Dataset, runs: Sequence[Run], legend: Mapping[str, Series], axes: Mapping[str | None, Axes]
) -> list[Figure]:
    """Two panels for each slice in `axes`. `legend` is by variant, and holds the baseline."""
    slices = group_by((run for run in runs if len(run.x)), lambda run: run.slice)
    if not (drawn := [where for where in axes if where in slices]):
        return []
    most, series = points_per_curve(len(runs)), list(legend.values())
    lines = {where: _lines(dataset, slices[where], most) for where in drawn}
    gaps = {where: _differences(dataset, slices[where]) for where in drawn}
    pairs = [_panels(dataset, where, axes[where], lines[where], gaps[where], series) for where in drawn]
    columns = 3 if len(pairs) % 3 == 0 and all(len(pair) == 2 for pair in pairs) else 2
    if columns == 3:  # each difference stands under its curves
        pairs = [list(row) for at in range(0, len(pairs), 3) for row in zip(*pairs[at : at + 3], strict=True)]

    points, thinned = saved_points(runs, "step", "score")
    all_lines, all_gaps = pd.concat(lines.values()), pd.concat(gaps.values())
    means = all_lines[all_lines["seed"] == "mean"].filter(["variant", "slice", "step", "score"])
    baseline = dataset.label(dataset.spec.baseline or "")
    caption = [
        f"Each run during training, and the difference from {baseline}." if len(all_gaps) else "Each run.",
        "Thin lines are single seeds, and thick ones their mean." if len(means) else "",
        band_caption(
            all_gaps, f"the {100 * dataset.spec.level:g}% interval of the difference at each step taken alone"
        ),
        "Runs are compared over the grey steps." if any(axes[where].windows for where in drawn) else "",
        "Differences are averaged over neighbouring steps." if any(all_gaps["averaged"]) else "",
        thinned,
    ]
    data = saved(run=points, mean=means, difference=all_gaps.drop(columns=["series", "averaged"]))
    return [
        Figure(
            "learning-curves",
            [panel for pair in pairs for panel in pair],
            " ".join(filter(None, caption)),
            f"{axes[drawn[0]].score} against step for {listed(entry.label for entry in series)}.",
            data.rename(columns={"slice": "benchmark"}),
            series,
            columns,
        )
    ]


def _lines(dataset: Dataset, runs: list[Run], most: int) -> pd.DataFrame:
    """An arm's only run is its main line; several are drawn thin, under their mean."""
    frames: list[pd.DataFrame] = []
    for variant, arm in group_by(runs, lambda run: run.variant).items():
        lines = [(len(arm) == 1, run.seed, not run.failure, run.x, run.y) for run in arm]
        if len(arm) > 1 and (sound := [run for run in arm if not run.failure]):
            lines.append((True, "mean", True, *mean_curve(sound)))
        for main, seed, finished, x, y in lines:
            kept = thin(x, y, most)
            names = {
                "variant": variant,
                "slice": arm[0].slice,
                "series": dataset.label(variant),
                "seed": seed,
            }
            kind = {"main": main, "finished": finished, "run": len(frames)}
            frames.append(pd.DataFrame(names | kind | {"step": x[kept], "score": y[kept]}))
    return pd.concat(frames, ignore_index=True)


def _differences(dataset: Dataset, runs: list[Run]) -> pd.DataFrame:
    """Each variant's mean minus the baseline's, over the steps that all their finished runs span."""
    arms = group_by((run for run in runs if not run.failure), lambda run: run.variant)
    baseline, rows = arms.pop(dataset.spec.baseline or "", None), []
    for variant, arm in arms.items() if baseline else ():
        both = [*arm, *(baseline or ())]
        steps = np.unique(np.concatenate([run.x for run in both]))
        steps = steps[(max(run.x[0] for run in both) <= steps) & (steps <= min(run.x[-1] for run in both))]
        count = min(len(steps), _DIFFERENCE_POINTS)
        for part in np.array_split(steps, count) if count else ():
            values = np.array([_mean_over(run, part) for run in both])
            gap = welch(values[: len(arm)], values[len(arm) :])
            band = dataset.spec.evidence != "described" and replace(gap, level=dataset.spec.level).interval()
            names = variant, runs[0].slice, dataset.label(variant)
            rows.append((*names, part.mean(), gap.value, *(band or (np.nan, np.nan)), len(part) > 1))
    return pd.DataFrame(
        rows, columns=["variant", "slice", "series", "step", "gap", "low", "high", "averaged"]
    )


def _mean_over(run: Run, steps: np.ndarray) -> float:
    first, last = np.searchsorted(run.x, steps[[0, -1]])
    near = slice(max(first - 1, 0), last + 1)
    return float(np.interp(steps, run.x[near], run.y[near]).mean())


def _opening_range(frame: pd.DataFrame, columns: list[str], *include: float) -> tuple[Range, Range]:
    """The range to open on, and the whole one. The first steps and lone spikes may dwarf every later gap."""
    whole = padded([*frame[columns].to_numpy(float).ravel(), *include])
    sound = frame[frame["finished"]] if "finished" in frame and frame["finished"].any() else frame
    late = sound[sound["step"] >= sound["step"].min() + _EARLY * np.ptp(sound["step"].to_numpy(float))]
    values = late[columns].to_numpy(float).ravel()
    if not np.isfinite(values).any():
        return whole, whole
    ends = late.groupby("series")[columns[0]].last()
    bulk = np.quantile(values[np.isfinite(values)], [0.005, 0.995], method="nearest")
    near = padded([*bulk, *ends, *include], 0.1)
    return (near if bulk[0] < bulk[1] and np.ptp(near) < 0.5 * np.ptp(whole) else whole), whole


def _panels(
    dataset: Dataset,
    where: str | None,
    axes: Axes,
    lines: pd.DataFrame,
    gaps: pd.DataFrame,
    legend: list[Series],
) -> list[Panel]:
    step, first, last = column_title(dataset, "step", "Step"), lines["step"].min(), lines["step"].max()
    all_steps = (first, last) if first < last else padded([first])
    steps = dataset.spec.axes.get("step") or all_steps
    ticks = alt.Axis(tickCount=5, format="~s" if steps[1] >= 1e4 else "~r")
    x = alt.X("step:Q", **linear_axis(step, steps))
    x["axis"] = ticks
    windows = (
        alt.Chart(pd.DataFrame(axes.windows, columns=["start", "end"]))
        .mark_rect(color=theme.GREY, opacity=0.14 / max(len(axes.windows), 1), clip=True)
        .encode(x=alt.X("start:Q"), x2=alt.X2("end:Q"))
    )
    marked = lines.groupby("run").size().max() <= _MARKED_POINTS
    name = dataset.label(where) if where else ""

    def panel(main: pd.DataFrame, under: list[alt.Chart], place: dict, whole: Range, title: str) -> Panel:
        layers = [windows, *under]
        width = 2 if len(legend) <= 4 else 1.4
        chart = alt.Chart(main).encode(**place)
        layers.append(
            chart.mark_line(clip=True, strokeWidth=width).encode(**theme.by_series(legend, dash=True))
        )
        if marked or main["step"].nunique() == 1:
            layers.append(chart.mark_point(size=22, clip=True).encode(**theme.by_series(legend, shape=True)))
        drawn = alt.LayerChart(layer=[layer for layer in layers if len(layer.data)], height=HEIGHT - 60)
        return zoomable(drawn.properties(title=title) if title else drawn, all_steps, whole)

    near, whole = _opening_range(lines, ["score"])
    place = {
        "x": x,
        "y": alt.Y("score:Q", **linear_axis(axes.score, axes.fixed or near)),
        "tooltip": tooltips(lines, series="Variant", seed="Seed", step=step, score=axes.score),
    }
    seeds = alt.Chart(lines[~lines["main"]]).mark_line(strokeWidth=0.8, opacity=0.35, clip=True)
    seeds = seeds.encode(detail=alt.Detail("run:N"), **place, **theme.by_series(legend))
    panels = [panel(lines[lines["main"]], [seeds], place, whole, name or "Each arm" * bool(len(gaps)))]
    if len(gaps):
        near, whole = _opening_range(gaps, ["gap", "low", "high"], 0)
        place = {
            "x": x,
            "y": alt.Y("gap:Q", **linear_axis(axes.gap, near)),
            "tooltip": tooltips(gaps, series="Variant", step=step, gap=axes.gap, low="From", high="To"),
        }
        under = [rule_at(0), *band_layer(gaps, x, legend)]
        panels.append(
            panel(gaps, under, place, whole, f"{name}: the difference" if name else "The difference")
        )
    return panels
