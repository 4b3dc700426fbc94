"""A score during training: every run, each arm's mean, and the difference from the baseline with its band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.edges import at_edge
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.parts import (
    HEIGHT,
    SHORT_LABELS,
    Range,
    band_caption,
    band_layer,
    column_title,
    linear_axis,
    padded,
    rule_at,
    saved,
    stacked,
    tooltips,
    zoomable,
)
from archbook.charts.thinning import points_per_curve, saved_points, thin
from archbook.comparison.scores import mean_curve
from archbook.phrases import listed
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Run, group_by
from archbook.stats.estimate import Floats
from archbook.stats.seeds import welch
from archbook.wording.findings import Finding

_MARKED_POINTS = 16
_DIFFERENCE_POINTS = 60
_GAP_COLUMNS = ["variant", "slice", "series", "step", "gap", "low", "high"]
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
    judged: Sequence[tuple[Finding, float]] = ()
    """Each variant's gap, and the step at which the variant is read for it."""


def curves_figure(
    dataset: Dataset,
    runs: Sequence[Run],
    legend: Mapping[str, Series],
    axes: Mapping[str | None, Axes],
    others: Sequence[Run] = (),
) -> list[Figure]:
    """Two panels for each slice in `axes`. `legend` is by variant, and holds the baseline.

    The `others`, such as the settings that lost, are drawn but count towards nothing.
    """
    if others:
        runs, others = ([replace(run, size=_setting(run)) for run in own] for own in (runs, others))
    slices, rest = (group_by((r for r in own if len(r.x)), lambda r: r.slice) for own in (runs, others))
    if not (drawn := [where for where in axes if where in slices]):
        return []
    most, series = points_per_curve(len(runs) + len(others)), list(legend.values())
    lines = {where: _lines(dataset, slices[where], rest.get(where, []), most) for where in drawn}
    gaps = {where: _differences(dataset, slices[where]) for where in drawn}
    ends = {where: _judged(dataset, slices[where], axes[where]) for where in drawn}
    pairs = [_panels(dataset, at, axes[at], lines[at], gaps[at], ends[at], series) for at in drawn]
    columns = 3 if len(pairs) % 3 == 0 and all(len(pair) == 2 for pair in pairs) else 2
    if columns == 3:  # each difference stands under its curves
        pairs = [list(row) for at in range(0, len(pairs), 3) for row in zip(*pairs[at : at + 3], strict=True)]

    points, thinned = saved_points([*runs, *others], "step", "score")
    all_lines, all_gaps, all_ends = (pd.concat(frames.values()) for frames in (lines, gaps, ends))
    means = all_lines[all_lines["seed"] == "mean"].filter(["variant", "slice", "step", "score"])
    baseline = dataset.label(dataset.spec.baseline or "")
    caption = [
        f"Each run during training, and the difference from {baseline}." if len(all_gaps) else "Each run.",
        "Thin lines are single seeds, and thick ones their mean." if len(means) else "",
        "Dotted lines are the runs at the settings that are not compared." if rest else "",
        "Triangles at the edge mark where runs diverged, or ended off the axis." * any(all_lines["lost"]),
        band_caption(
            all_gaps, f"the {100 * dataset.spec.level:g}% interval of the difference at each step taken alone"
        ),
        "Runs are compared over the grey steps." if any(axes[where].windows for where in drawn) else "",
        "Differences are averaged over neighbouring steps." if any(all_gaps["averaged"]) else "",
        "Runs that log at other steps are interpolated." if any(all_gaps["interpolated"]) else "",
        "The arms end at different steps. The lines compare them step for step, and the large markers are "
        "the gaps that are judged."
        if len(all_ends)
        else "",
        thinned,
    ]
    differences = all_gaps.drop(columns=["series", "averaged", "interpolated"])
    points = points.rename(columns={"size": "setting"} if others else {})
    data = saved(run=points, mean=means, difference=differences, judged_gap=all_ends.drop(columns="series"))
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


def _setting(run: Run) -> str:
    return ", ".join(map(" ".join, run.labels.items()))


def _lines(dataset: Dataset, runs: list[Run], others: list[Run], most: int) -> pd.DataFrame:
    """An arm's only run is its main line; several are drawn thin, under their mean.

    `lost` is the last point of a run that diverged, or of one of the `others` that ends off the worse edge.
    """
    lines = [("other", run) for run in others]
    for arm in group_by(runs, lambda run: run.variant).values():
        lines += [("seed" if arm[1:] else "main", run) for run in arm]
        if arm[1:] and (sound := [run for run in arm if not run.failure]):
            x, y = mean_curve(sound)
            lines.append(("main", Run(arm[0].variant, arm[0].slice, None, "mean", x, y)))
    frame = stacked(
        {"variant": run.variant, "slice": run.slice, "series": dataset.label(run.variant)}
        | {"seed": run.seed, "setting": run.size if others else None, "role": role, "run": number}
        | {"counts": role != "other" and not run.failure, "diverged": run.failure == "diverged"}
        | {"step": run.x[kept], "score": run.y[kept]}
        for number, (role, run) in enumerate(lines)
        for kept in [thin(run.x, run.y, most)]
    )
    (low, high), _ = _opening_range(frame, ["score"])
    is_off = frame["score"] < low if dataset.runs[MAIN].metric.higher_is_better else frame["score"] > high
    is_lost = frame["diverged"] | (is_off & (frame["role"] == "other"))
    return frame.assign(lost=is_lost & ~frame.duplicated("run", keep="last"))


def _differences(dataset: Dataset, runs: list[Run]) -> pd.DataFrame:
    """Each variant's mean minus the baseline's, over the steps that all their finished runs span."""
    arms = group_by((run for run in runs if not run.failure), lambda run: run.variant)
    baseline, rows = arms.pop(dataset.spec.baseline or "", None), []
    for variant, arm in arms.items() if baseline else ():
        both = [*arm, *(baseline or ())]
        steps, interpolated = _common_steps(both)
        count = min(len(steps), _DIFFERENCE_POINTS)
        for part in np.array_split(steps, count) if count else ():
            values = np.array([_mean_over(run, part) for run in both])
            gap = welch(values[: len(arm)], values[len(arm) :])
            band = dataset.spec.evidence != "described" and replace(gap, level=dataset.spec.level).interval()
            names, how = (variant, runs[0].slice, dataset.label(variant)), (len(part) > 1, interpolated)
            rows.append((*names, part.mean(), gap.value, *(band or (np.nan, np.nan)), *how))
    return pd.DataFrame(rows, columns=[*_GAP_COLUMNS, "averaged", "interpolated"])


def _common_steps(runs: list[Run]) -> tuple[Floats, bool]:
    """Those that every run logs, since a line between two evaluations can miss by more than the gap.

    If they are too few, then those of the sparsest run, at which the rest must be interpolated.
    """
    first, last = max(run.x[0] for run in runs), min(run.x[-1] for run in runs)
    own = [run.x[(first <= run.x) & (run.x <= last)] for run in runs]
    shared, sparsest = reduce(np.intersect1d, own), np.unique(min(own, key=len))
    return (shared, False) if 2 * len(shared) > len(sparsest) else (sparsest, True)


def _judged(dataset: Dataset, runs: list[Run], axes: Axes) -> pd.DataFrame:
    """Where arms end apart, the last difference that can be drawn may differ from the answer in sign."""
    arms = group_by((run for run in runs if not run.failure), lambda run: run.variant)
    ends = {max(run.x[-1] for run in arm) for arm in arms.values()}
    rows = [
        (f.variant, f.slice, dataset.label(f.variant or ""), step, f.estimate, *(f.interval or (None, None)))
        for f, step in axes.judged
        if len(ends) > 1 and f.estimate is not None
    ]
    return pd.DataFrame(rows, columns=_GAP_COLUMNS).astype(dict.fromkeys(_GAP_COLUMNS[3:], float))


def _mean_over(run: Run, steps: np.ndarray) -> float:
    first, last = np.searchsorted(run.x, steps[[0, -1]])
    near = slice(max(first - 1, 0), last + 1)
    return float(np.interp(steps, run.x[near], run.y[near]).mean())


def _opening_range(frame: pd.DataFrame, columns: list[str], *include: float) -> tuple[Range, Range]:
    """The range to open on, and the whole one. The first steps and lone spikes may dwarf every later gap."""
    whole = padded([*frame[columns].to_numpy(float).ravel(), *include])
    sound = frame[frame["counts"]] if "counts" in frame and frame["counts"].any() else frame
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
    judged: pd.DataFrame,
    legend: list[Series],
) -> list[Panel]:
    step, first, last = column_title(dataset, "step", "Step"), lines["step"].min(), lines["step"].max()
    room = 0.03 * (last - first) * bool(len(judged) or lines["lost"].any())  # for their markers
    all_steps = (first, last + room) if first < last else padded([first])
    steps = dataset.spec.axes.get("step") or all_steps
    ticks = (
        alt.Axis(tickCount=5, labelExpr=SHORT_LABELS)
        if steps[1] >= 1e4
        else alt.Axis(tickCount=5, format="~r")
    )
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
        drawn = [layer for layer in layers if len(layer.data)]
        return zoomable(
            alt.LayerChart(layer=drawn, height=HEIGHT - 60, title=title or alt.Undefined), all_steps, whole
        )

    near, whole = _opening_range(lines, ["score"])
    place: dict = {
        "x": x,
        "y": alt.Y("score:Q", **linear_axis(axes.score, axes.fixed or near)),
        "tooltip": tooltips(
            lines, series="Variant", setting="Setting", seed="Seed", step=step, score=axes.score
        ),
    }
    colour, roles = theme.by_series(legend), dict([*lines.groupby("role")])
    under = [
        alt.Chart(roles[role])
        .mark_line(strokeWidth=1, opacity=0.65, strokeDash=theme.DASHES[dash], clip=True)
        .encode(detail=alt.Detail("run:N"), **place, **colour)
        for role, dash in (("other", "dotted"), ("seed", "solid"))
        if role in roles
    ]
    if len(lost := lines[lines["lost"]]):
        edge = at_edge(lost, "down" if dataset.runs[MAIN].metric.higher_is_better else "up")
        under.append(edge.encode(x=x, tooltip=place["tooltip"], **colour))
    main = lines[lines["role"] == "main"]
    panels = [panel(main, under, place, whole, name or "Each arm" * bool(len(gaps)))]
    if len(gaps):
        near, whole = _opening_range(gaps, ["gap", "low", "high"], 0, *judged["gap"])
        place = {
            "x": x,
            "y": alt.Y("gap:Q", **linear_axis(axes.gap, near)),
            "tooltip": tooltips(gaps, series="Variant", step=step, gap=axes.gap, low="From", high="To"),
        }
        under = [rule_at(0), *band_layer(gaps, x, legend)]
        if len(judged):
            bars = alt.Chart(judged).mark_rule(strokeWidth=2, clip=True)
            markers = alt.Chart(judged).mark_point(size=90, clip=True)
            under.append(bars.encode(x=x, y=alt.Y("low:Q"), y2=alt.Y2("high:Q"), **colour))
            under.append(markers.encode(**place, **theme.by_series(legend, shape=True)))
        panels.append(
            panel(gaps, under, place, whole, f"{name}: the difference" if name else "The difference")
        )
    return panels
