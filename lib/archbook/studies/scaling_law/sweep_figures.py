"""An IsoFLOP sweep's profiles, and its minima against compute."""

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.edges import at_the_top, top_caption
from archbook.charts.figure import Figure, Panel, Series, layered
from archbook.charts.intervals import interval_panel, row_names, summaries
from archbook.charts.parts import HEIGHT, column_title, log_axis, log_range, saved, tooltips, zoomable
from archbook.charts.section import Content, Table
from archbook.phrases import counted
from archbook.runs.model import sound
from archbook.studies.scaling_law.drawing import TITLES, cell, decimals, in_brackets, legend, named
from archbook.studies.scaling_law.profiles import Profile, size_of
from archbook.studies.scaling_law.recipe import ScalingLaw
from archbook.studies.scaling_law.sweep_findings import GAP, WITHOUT_ATTENTION
from archbook.wording import words

_COUNTS = {"flops": "Every FLOP counted", "other_flops": "Attention left out of the count"}


def profiles(result: ScalingLaw) -> Content:
    series, loss = legend(result), column_title(result.dataset, "loss", "Loss")
    runs = pd.DataFrame(
        _row(result, profile, size_of(run), run.y[-1] if len(run.y) else np.nan) | {"failure": run.failure}
        for profile in result.profiles
        for run in profile.runs
    )
    failed = runs[runs["failure"].notna() & (runs["params"] > 0)]
    runs = runs[runs["failure"].isna()].drop(columns="failure")
    curves = pd.DataFrame(
        [
            _row(result, profile, size, float(profile.valley.curve(size)))
            for profile in result.profiles
            if profile.valley.fit
            for fitted in [profile.valley.size[profile.valley.near]]
            for size in np.geomspace(fitted.min(), fitted.max(), 30)
        ],
        columns=runs.columns,
    )
    lowest, fixed = _lowest(result), result.dataset.spec.axes
    sizes = log_range([*runs["params"], *failed["params"]], fixed.get("params"))
    losses = log_range([*runs["loss"], *lowest["loss"], runs["loss"].max() * 1.01], fixed.get("loss"))
    x, y = (
        alt.X("params:Q", **log_axis(TITLES["params"], sizes, 4)),
        alt.Y("loss:Q", **log_axis(loss, losses)),
    )
    tips = tooltips(runs, series="Variant", params=TITLES["params"], loss=loss)

    def panel(budget: str) -> Panel:
        points, lines, floors, lost = (own[own["budget"] == budget] for own in (runs, curves, lowest, failed))
        chart = layered(
            alt.Chart(lines)
            .mark_line(clip=True, strokeWidth=1.5, tooltip=None)
            .encode(x, y, **theme.by_series(series, dash=True)),
            alt.Chart(points)
            .mark_point(clip=True, size=26, opacity=0.75)
            .encode(x, y, tooltip=tips, **theme.by_series(series, shape=True)),
            alt.Chart(floors)
            .mark_point(clip=True, size=150, filled=False, strokeWidth=1.5, color=theme.INK)
            .encode(x, y, tooltip=tips),
            *at_the_top(lost, x, [*tips, *tooltips(lost, failure="Left out as")], series),
        )
        return zoomable(chart.properties(height=HEIGHT - 30, title=result.dataset.label(budget)))

    budgets = [*dict.fromkeys(profile.budget for profile in result.profiles)]
    figure = Figure(
        "isoflop-profiles",
        [*map(panel, budgets)],
        "Each panel spends one budget on models of many sizes, so a larger model sees fewer tokens. A "
        "line is the parabola fitted near the lowest loss, which is ringed."
        + top_caption(len(failed), "that failed"),
        f"Loss against parameters at {counted(len(budgets), 'budget')}, for {counted(len(runs), 'model')}.",
        saved(run=runs, failed_run=failed, parabola=curves, minimum=lowest),
        series if len(series) > 1 else (),
    )
    return [figure, _table(result)]


def equal_compute(result: ScalingLaw) -> Content:
    counts = ["flops", "other_flops"][: 1 + bool(result.of_kind("attention_share"))]
    lesser = (result.of_kind(kind) for kind in ("gap_trend", "attention_part"))
    return [
        *_frontier(result, counts),
        *_gaps(result),
        *(part for findings in lesser if findings for part in summaries(result.dataset, findings)),
    ]


def _gaps(result: ScalingLaw) -> list[Figure]:
    """On one axis, so that the two counts can be compared."""
    series = [
        Series(_COUNTS["flops"], theme.BLUE),
        Series(_COUNTS["other_flops"], theme.RED, shape="diamond"),
    ]
    rows = [
        (name, count.label, finding.estimate, *(finding.interval or (np.nan, np.nan)))
        for count, findings in zip(series, map(result.of_kind, (GAP, WITHOUT_ATTENTION)), strict=True)
        for name, finding in zip(
            row_names(result.dataset, findings) if findings else (), findings, strict=True
        )
        if finding.estimate is not None
    ]
    if not rows:
        return []
    data = pd.DataFrame(rows, columns=["name", "series", "estimate", "low", "high"])
    what = "The gap between the lowest losses at each budget; below zero is better."
    bars = f" Bars are {100 * result.dataset.spec.level:g}% intervals." * bool(data["low"].notna().any())
    panel = interval_panel(data, "", "Loss gap (%)", legend=series)
    return [Figure("isoflop-gaps", [panel], what + bars, what, data, series * (data["series"].nunique() > 1))]


def _frontier(result: ScalingLaw, counts: list[str]) -> list[Figure]:
    lowest, series = _lowest(result), legend(result)
    if lowest["budget"].nunique() < 2:
        return []
    loss = column_title(result.dataset, "loss", "Loss")
    spent = log_range(lowest[counts].to_numpy().ravel())
    y = alt.Y("loss:Q", **log_axis(loss, log_range(lowest["loss"])))
    tips = tooltips(
        lowest, series="Variant", params="Best size", loss=loss, **{c: _COUNTS[c] for c in counts}
    )

    def panel(count: str) -> Panel:
        x, floors = alt.X(f"{count}:Q", **log_axis(TITLES["flops"], spent, 4)), alt.Chart(lowest)
        chart = layered(
            floors.mark_line(clip=True, tooltip=None).encode(x, y, **theme.by_series(series, dash=True)),
            floors.mark_point(clip=True).encode(x, y, tooltip=tips, **theme.by_series(series, shape=True)),
        )
        return zoomable(
            chart.properties(height=HEIGHT - 30, **{"title": _COUNTS[count]} if counts[1:] else {})
        )

    again = " In the second panel the same runs are charged nothing for attention."
    caption = f"The lowest loss at each budget.{again * (len(counts) > 1)}"
    alt_text = (
        f"The lowest loss against compute, from {words.short(spent[0])} to {words.short(spent[1])} FLOPs."
    )
    return [Figure("isoflop-frontier", [*map(panel, counts)], caption, alt_text, lowest, series)]


def _row(result: ScalingLaw, profile: Profile, size: float, loss: float) -> dict[str, object]:
    return {
        "series": result.dataset.label(profile.variant),
        "budget": profile.budget,
        "params": size,
        "loss": loss,
    }


def _lowest(result: ScalingLaw) -> pd.DataFrame:
    rows = [
        _row(result, profile, valley.best_size, valley.least)
        | {"flops": profile.flops, "other_flops": profile.other_flops}
        for profile in result.profiles
        if (valley := profile.valley).fit
    ]
    return pd.DataFrame(rows, columns=["series", "budget", "params", "loss", *_COUNTS])


def _table(result: ScalingLaw) -> Table:
    found = {m.key: m.estimate for m in result.comparisons}
    frame = pd.DataFrame(
        {
            "Budget": result.dataset.label(profile.budget),
            "Variant": result.dataset.label(profile.variant),
            "Lowest loss": cell(
                result.arms[0], found["isoflop_loss", profile.named, profile.budget], decimals(3)
            ),
            "Best size": words.short(valley.best_size) + " †" * valley.is_at_an_edge if valley.fit else "",
            "Attention": f"{profile.attention:.0%}" if profile.attention > 0 else "",
            "Runs": str(len(sound(profile.runs))),
            "Failed": str(profile.scores.failed or ""),
        }
        for profile in result.profiles
        for valley in [profile.valley]
    )
    keys = {
        " Attention is its share of the FLOPs there.": frame["Attention"].any(),
        " † marks a minimum at the edge of the sizes.": frame["Best size"].str.contains("†").any(),
    }
    caption = f"The bottom of each profile.{in_brackets(result)}"
    caption += "".join(key for key, is_used in keys.items() if is_used)
    return Table(named(result, frame).loc[:, lambda cells: (cells != "").any()], caption)
