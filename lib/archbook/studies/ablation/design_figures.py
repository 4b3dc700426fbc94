"""The pictures that lead a suite, a race and a search."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.intervals import interval_panel
from archbook.charts.parts import (
    HEIGHT,
    linear_axis,
    log_axis,
    log_range,
    padded,
    rule_at,
    saved,
    tooltips,
)
from archbook.stats.suites import profile
from archbook.studies.ablation.recipe import Ablation, Raced, Searched

_MOST_THRESHOLDS = 300


def profile_figure(result: Ablation, legend: Sequence[Series], score: str) -> list[Figure]:
    sign, parts = 1 if result.study.metric.higher_is_better else -1, []
    every = [value for arm in result.ranked.values() for value in arm.values]
    if not every or any(run.summary for arm in result.ranked.values() for run in arm.runs):
        return []
    domain = padded(every, 0.02)
    for name, arm in result.ranked.items():
        places = np.linspace(0, 1, min(len(arm.values), _MOST_THRESHOLDS))
        edges = np.unique([*domain, *np.quantile(arm.values, places, method="nearest")])
        shares = profile([sign * task.values for task in arm.tasks.values()], sign * edges)
        parts.append(
            pd.DataFrame({"series": result.dataset.label(name), "score": edges, "share": 100 * shares})
        )
    frame, title = pd.concat(parts, ignore_index=True), "Runs that do better (%)"
    chart = (
        alt.Chart(frame, height=HEIGHT)
        .mark_line(interpolate="step-after" if sign > 0 else "step-before")
        .encode(
            x=alt.X("score:Q", **linear_axis(score, domain)),
            y=alt.Y("share:Q", **linear_axis(title, (0, 100), 5)),
            tooltip=tooltips(frame, series="Arm", score=score, share=title),
            **theme.by_series(legend, dash=True),
        )
    )
    caption = (
        f"The performance profile: for each {score}, the share of an arm's runs that do better, with every "
        "task weighing the same. Where two lines cross, neither arm is ahead throughout."
    )
    return [
        Figure("profile", [chart], caption, f"Each arm's share of runs beyond each {score}.", frame, legend)
    ]


def leaderboard(result: Raced) -> list[Figure]:
    race, label = result.race, result.dataset.label
    medians = {(f.variant, f.slice): f for f in result.of_kind("cost_at_target")}
    title, panels, parts = f"{race.cost} at {race.target:g}", [], {}
    for where in race.runs.slices:
        fields = sorted(
            ((f.median, arm, f) for (arm, w), f in race.fields.items() if w == where), key=lambda row: row[0]
        )
        arms = (
            pd.DataFrame(
                [
                    (label(arm), (own := medians[arm, where]).estimate, *(own.interval or (None, None)))
                    for _, arm, _ in fields
                ],
                columns=["name", "estimate", "low", "high"],
            )
            .set_index("name")
            .astype(float)
            .reset_index()
        )
        runs = pd.DataFrame(
            {"row": row, "name": label(arm), "seed": c.run.seed, "crossed": c.latest < np.inf}
            | {"estimate": c.latest if c.latest < np.inf else c.earliest}
            for row, (_, arm, field) in enumerate(fields)
            for c in field.crossings
        ).replace(np.inf, np.nan)
        if runs["estimate"].isna().all():
            continue
        drawn = arms.assign(high=arms["high"].replace(np.inf, runs["estimate"].max()))
        place = {
            "x": alt.X("estimate:Q"),
            "y": alt.Y("row:O"),
            "tooltip": tooltips(runs, name="Arm", seed="Run", estimate=race.cost),
        }
        ticks = alt.Chart(runs[runs["crossed"]]).mark_tick(opacity=0.6, size=16, color=theme.GREY)
        misses = alt.Chart(runs[~runs["crossed"]]).mark_point(shape="triangle-right", color=theme.PALETTE[1])
        panels.append(
            ticks.encode(**place)
            + misses.encode(**place)
            + interval_panel(drawn, label(where or ""), title, None)
        )
        parts[where] = saved(median=arms.replace(np.inf, np.nan), run=runs.drop(columns="row")).assign(
            benchmark=where
        )
    if not panels:
        return []
    caption = (
        f"The {race.cost} at which each run reaches {race.target:g} is a tick, and each arm's median "
        f"a dot, with its {100 * result.dataset.spec.level:g}% interval from five runs. "
        "A triangle is where a run ended without getting there. Further left is faster."
    )
    data = pd.concat(parts.values(), ignore_index=True).dropna(axis=1, how="all")
    return [Figure("race", panels, caption, f"The arms in order of their median {title}.", data)]


def best_of_figure(result: Searched, legend: Sequence[Series], score: str) -> list[Figure]:
    search, label, gaps = result.search, result.dataset.label, result.of_kind("gap_at_budget")
    most = max(int(gap.slice or 1) for gap in gaps)
    steps = np.unique(np.geomspace(1, most, 40).round()).astype(int).tolist()
    curves = pd.DataFrame(
        {"series": label(arm), "k": k, "best": search.best_of(arm, k).value}
        for arm, values in search.values.items()
        for k in steps
        if k <= len(values)
    ).replace([np.inf, -np.inf], np.nan)
    bands = (
        pd.DataFrame(
            [
                (
                    label(f.variant or ""),
                    int(f.slice or 1),
                    f.estimate,
                    *(f.simultaneous_interval or f.interval or (None, None)),
                )
                for f in gaps
            ],
            columns=["series", "k", "gap", "low", "high"],
        )
        .astype(dict.fromkeys(("gap", "low", "high"), float))
        .replace([np.inf, -np.inf], np.nan)
    )
    if curves["best"].isna().all():
        return []
    x = alt.X("k:Q", **log_axis("Trials, k", log_range([1, most])))

    def panel(frame: pd.DataFrame, column: str, title: str, *under: alt.Chart) -> Panel:
        place = {"x": x, "y": alt.Y(f"{column}:Q", **linear_axis(title))}
        tips = tooltips(frame, series="Arm", k="Trials", low="Band from", high="to", **{column: title})
        line = alt.Chart(frame).mark_line().encode(**place, **theme.by_series(legend, dash=True))
        dots = (
            alt.Chart(frame)
            .mark_point(size=30)
            .encode(**place, tooltip=tips, **theme.by_series(legend, shape=True))
        )
        return alt.LayerChart(layer=[*under, line, dots], height=HEIGHT)

    bars = alt.Chart(bands.dropna()).mark_rule(strokeWidth=5, opacity=0.35)
    bars = bars.encode(x=x, y=alt.Y("low:Q"), y2=alt.Y2("high:Q"), **theme.by_series(legend))
    panels = [
        panel(curves, "best", f"Best {score}"),
        panel(bands, "gap", f"Gap in {score}", rule_at(0), bars),
    ]
    caption = (
        f"The median of the best {score} in k trials, and its gap to {label(search.baseline)}. "
        "The bars hold for every k at once, and stop where the trials no longer bound the best."
    )
    data = saved(best=curves, gap=bands)
    return [
        Figure("search", panels, caption, f"The best {score} against the number of trials.", data, legend)
    ]
