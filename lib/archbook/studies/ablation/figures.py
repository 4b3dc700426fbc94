"""The sections of an ablation's page."""

from collections.abc import Sequence
from dataclasses import replace

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import stdtr

from archbook.charts import theme
from archbook.charts.curves import Axes, curves_figure
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.intervals import interval_figure, interval_panel, interval_text, row_names, summaries
from archbook.charts.looks import looks_figure
from archbook.charts.parts import (
    HEIGHT,
    linear_axis,
    log_axis,
    log_range,
    padded,
    rule_at,
    saved,
    tooltips,
    variant_legend,
)
from archbook.charts.section import Content, Section, Table
from archbook.comparison import tuning
from archbook.comparison.estimator import Estimator
from archbook.comparison.model import baseline_and_variants
from archbook.logs.numbers import parse_numbers
from archbook.phrases import counted, listed
from archbook.result import Result
from archbook.runs import MAIN
from archbook.runs.model import group_by
from archbook.runs.settings import as_setting
from archbook.stats.estimate import Estimate, t_quantile
from archbook.studies.ablation.design_figures import best_of_figure, leaderboard, profile_figure
from archbook.studies.ablation.recipe import Ablation, Raced, Searched
from archbook.wording import words
from archbook.wording.findings import Finding


def sections(result: Ablation | Raced | Searched) -> dict[str, Section]:
    """Every design has `gaps` and `arms`, which a book's chapter asks for by name."""
    if isinstance(result, Searched):
        return {
            "gaps": Section(
                "The best of k trials",
                lambda: best_of_figure(result, _series(result), _title(result), _title(result, "Gap in ")),
            ),
            "arms": Section("Each arm", lambda: _board(result)),
        }
    found = {
        "gaps": Section("The gap to the baseline", lambda: _lead(result)),
        "arms": Section("Each arm", lambda: _each_arm(result)),
    }
    if any(finding.claim for finding in result.of_kind("mean")):
        found["target"] = Section("Against the target", lambda: _target(result))
    if isinstance(result, Ablation) and result.of_kind("cost_ratio"):
        found["cost"] = Section("Quality beside cost", lambda: _cost(result))
    if isinstance(result, Ablation) and result.dataset.spec.tune:
        found["tuning"] = Section("Score against setting", lambda: _tuning(result))
    if any(len(np.unique(run.x)) > 1 for run in result.dataset.runs[MAIN].runs):
        found["curves"] = Section("Learning curves", lambda: _curves(result))
    return found


def _lead(result: Ablation | Raced) -> Content:
    if isinstance(result, Raced):
        return leaderboard(result)
    if not result.study.is_suite:
        return [*_gaps(result), *looks_figure(result)]
    kinds = {"Mean": "gap_average", "Interquartile mean": "gap_iqm"}
    panels = {title: result.of_kind(kind) for title, kind in kinds.items()}
    return [
        *profile_figure(result, _series(result), _title(result)),
        *interval_figure(result.dataset, "gaps", panels, _title(result, "Gap in "), _the_gap(result)),
        *looks_figure(result),
    ]


def _each_arm(result: Ablation | Raced) -> Content:
    if isinstance(result, Raced):
        return _board(result)
    if not result.study.is_suite:
        return _arms(result)
    gaps = (replace(finding, simultaneous_interval=None) for finding in result.of_kind("gap"))
    variants = group_by(gaps, lambda finding: result.dataset.label(finding.variant or ""))
    panels = {name: sorted(own, key=lambda f: f.estimate or 0) for name, own in variants.items()}
    what = f"{_the_gap(result)}. The tasks are in order of their gaps, with no allowance for there being many"
    return [
        *_board(result),
        *interval_figure(result.dataset, "tasks", panels, _title(result, "Gap in "), what),
    ]


def _board(result: Result) -> Content:
    board = result.board()
    return [Table(board.frame, board.caption)] if board else []


def _legend(result: Result) -> dict[str, Series]:
    return variant_legend(result.dataset, baseline_and_variants(result.dataset)[1], theme.GREY)


def _series(result: Result) -> list[Series]:
    return [*_legend(result).values()]


def _the_gap(result: Result) -> str:
    return (
        f"The gap to {result.dataset.label(result.dataset.spec.baseline or '')}; {_better(result)} is better"
    )


def _title(result: Result, opening: str = "") -> str:
    metric = result.dataset.runs[MAIN].metric
    unit = {"percent": "points" if opening else "%"}.get(metric.unit or "", metric.unit)
    return f"{opening}{metric.name}{f' ({unit})' if unit and unit != metric.name else ''}"


def _better(result: Result) -> str:
    return "higher" if result.dataset.runs[MAIN].metric.higher_is_better else "lower"


def _gaps(result: Ablation) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    slices = group_by(gaps, lambda finding: dataset.label(finding.slice or ""))
    one_scale = len(result.study.variants) == 1 and dataset.spec.unit == "percent"
    panels: dict[str, Sequence[Finding]] = {"Each benchmark": gaps} if one_scale else dict(slices)
    if averages := result.of_kind("gap_average"):
        panels = {"Their average" if one_scale else "Average": averages, **panels}
    return [
        *interval_figure(dataset, "gaps", panels, _title(result, "Gap in "), _the_gap(result)),
        *(summaries(dataset, averages) if averages else ()),
    ]


def _arms(result: Ablation) -> Content:
    ranking, label = result.ranking, result.dataset.label
    if ranking.empty:
        return ["The arms share no finished runs by which to rank them."]
    several = len(result.dataset.runs[MAIN].slices) > 1
    spread = ranking["sd"].median() / np.sqrt(ranking["runs"].median())
    spread = spread if spread > 0 else np.ptp(ranking["mean"].to_numpy()) / 10 or 1
    places = min(8, max(0, 1 - int(np.floor(np.log10(spread)))))
    frame = pd.DataFrame(
        {
            "Arm": label(row["variant"]),
            "Setting": None
            if result.dataset.spec.tune_within
            else result.study.trials[row["variant"]][0].name or None,
            "Mean": words.number(row["mean"], places),
            "SD": words.number(row["sd"], places) if np.isfinite(row["sd"]) else None,
            "Pairs" if result.dataset.spec.pair not in (None, "seed") else "Runs": f"{row['runs']:.0f}",
            "Failed": str(row["failed"]) if ranking["failed"].any() else None,
            "May be the best": ("yes" if row["may_be_best"] else "no") if result.ranks_fairly else None,
        }
        for row in ranking.to_dict("records")
    ).dropna(axis=1, how="all")
    averaged = ", averaged over the benchmarks" if several else ""
    doubt = "" if result.ranks_fairly else " They were not all read alike, so none is ruled out."
    return [
        *_each_run(result, averaged),
        Table(frame, f"The arms in order of {_title(result)}{averaged}.{doubt}"),
    ]


def _each_run(result: Ablation, averaged: str) -> list[Figure]:
    """With pairs, the differences are what the interval rests on."""
    label, pair, legend = result.dataset.label, result.dataset.spec.pair, _legend(result)
    if pair:
        rows = [
            {
                "name": key if len(result.study.variants) == 1 else f"{label(variant)}, {key}",
                "series": label(variant),
                "estimate": gap,
            }
            for variant, gaps in _differences(result).items()
            for key, gap in _in_order(gaps)
        ]
        frame = pd.DataFrame(rows)
        caption = f"For each {pair}, {_title(result, 'the gap in ')}{averaged}; {_better(result)} is better."
        if frame.empty:
            return []
        series = [legend[variant] for variant in result.study.variants]
        return [
            Figure(
                "runs",
                [interval_panel(frame, "", _title(result, "Gap in "), 0, series)],
                caption,
                caption,
                frame,
                series,
            )
        ]
    score = _title(result) + averaged
    names = [label(variant) for variant in result.ranking["variant"]]
    means = pd.DataFrame({"name": names, "series": names, "estimate": result.ranking["mean"]})
    runs = pd.DataFrame(
        {"row": row, "series": label(variant), "seed": score.run.seed, "estimate": score.value}
        for row, variant in enumerate(result.ranking["variant"])
        for score in result.ranked[variant].scores
    )
    series = list(legend.values())
    dots = (
        alt.Chart(runs)
        .mark_tick(opacity=0.6, size=14)
        .encode(
            x=alt.X("estimate:Q"),
            y=alt.Y("row:O"),
            tooltip=tooltips(runs, series="Arm", seed="Run", estimate=score),
            **theme.by_series(series),
        )
    )
    caption = f"Each run's {score} is a tick, and each arm's mean a marker; {_better(result)} is better."
    data = saved(mean=means.drop(columns="name"), run=runs.drop(columns="row"))
    return [
        Figure(
            "runs", [interval_panel(means, "", _title(result), None, series) + dots], caption, caption, data
        )
    ]


def _differences(result: Ablation) -> dict[str, dict[str | None, float]]:
    values = {name: Estimator(result.study.pair).by_pair(arm) for name, arm in result.ranked.items()}
    theirs = values.pop(result.study.baseline, {})
    return {
        name: {key: own[key] - theirs[key] for key in own if key in theirs} for name, own in values.items()
    }


def _in_order(gaps: dict[str | None, float]) -> list[tuple[str | None, float]]:
    """By value where the names are numbers, as 70m and 1.4b are."""
    values = parse_numbers(pd.Series([*gaps], dtype=object)).to_numpy(float, na_value=np.inf)
    return [[*gaps.items()][index] for index in np.argsort(values, kind="stable")]


def _target(result: Result) -> Content:
    dataset, means = result.dataset, result.of_kind("mean")
    target = next(edge for f in means if f.region for edge in f.region if np.isfinite(edge))
    panels = group_by(means, lambda finding: dataset.label(finding.slice or ""))
    what = f"Each variant's own mean. The line is the target of {words.plain(target)}"
    estimates = [m.estimate for m in result.comparisons if m.quantity.kind == "mean"]
    sign = 1 if _better(result) == "higher" else -1
    frame = pd.DataFrame(
        (name, *interval_text(finding), _p_value(estimate, target, sign) if finding.testable else None)
        for name, finding, estimate in zip(row_names(dataset, means), means, estimates, strict=True)
    ).set_axis(["For", "Mean", f"{100 * means[0].level:g}% interval", "One-sided p"], axis=1)
    caption = "Each variant is held to the target by itself, with no allowance for there being several."
    figure = interval_figure(dataset, "target", panels, _title(result), what, target)
    return [*figure, Table(frame.dropna(axis=1, how="all"), caption)]


def _p_value(own: Estimate | None, target: float, sign: int) -> str | None:
    """After tuning, a plain t would overstate the evidence."""
    if not own or not (interval := own.interval()) or words.is_lopsided(own) or own.up_to:
        return None
    error = (interval[1] - own.value) / t_quantile(own.level, own.df)
    p = stdtr(own.df, sign * (target - own.value) / error)
    return "< 0.0001" if p < 0.00005 else f"{p:.4f}"


def _cost(result: Ablation) -> Content:
    dataset, ratios = result.dataset, result.of_kind("cost_ratio")
    gaps = {finding.variant: finding for finding in result.of_kind("gap_average") or result.of_kind("gap")}
    rows = [
        (
            dataset.label(ratio.variant or ""),
            ratio.estimate,
            *(ratio.interval or (None, None)),
            gap.estimate,
            *(gap.interval or (None, None)),
        )
        for ratio in ratios
        if ratio.estimate is not None and (gap := gaps[ratio.variant]).estimate is not None
    ]
    numbers = ["cost", "cost_low", "cost_high", "gap", "gap_low", "gap_high"]
    legend, baseline = _series(result), dataset.label(result.study.baseline)
    frame = pd.DataFrame([*rows, (baseline, 1, None, None, 0, None, None)], columns=["series", *numbers])
    frame = frame.astype(dict.fromkeys(numbers, float))
    text = [*summaries(dataset, ratios), *_to_target(result)]
    if not rows:
        return text
    cost = dataset.spec.labels.get("cost") or dataset.titles.get("cost", "cost")
    titles = f"Ratio of {cost}", _title(result, "Gap in ")
    x, y = (
        linear_axis(title, padded(frame[columns].to_numpy(float).ravel(), 0.08), 5)
        for title, columns in zip(titles, (numbers[:3], numbers[3:]), strict=True)
    )
    chart = alt.Chart(frame).encode(**theme.by_series(legend))
    layers = [
        rule_at(0),
        rule_at(1, "x"),
        chart.mark_rule(strokeWidth=2).encode(
            x=alt.X("cost_low:Q"), x2=alt.X2("cost_high:Q"), y=alt.Y("gap:Q")
        ),
        chart.mark_rule(strokeWidth=2).encode(
            x=alt.X("cost:Q"), y=alt.Y("gap_low:Q"), y2=alt.Y2("gap_high:Q")
        ),
        chart.mark_point(size=80).encode(
            x=alt.X("cost:Q", **x),
            y=alt.Y("gap:Q", **y),
            tooltip=tooltips(frame, series="Arm", cost=titles[0], gap=titles[1]),
            **theme.by_series(legend, shape=True),
        ),
    ]
    corner = "top" if _better(result) == "higher" else "bottom"
    caption = (
        f"Each variant against {baseline}, with {100 * dataset.spec.level:g}% intervals. "
        f"Towards the {corner} left it is both better and cheaper."
    )
    alt_text = f"{titles[1]} against the ratio of {cost}, for {counted(len(frame) - 1, 'variant')}."
    return [
        Figure("cost", [alt.LayerChart(layer=layers, height=HEIGHT)], caption, alt_text, frame, legend),
        *text,
    ]


def _to_target(result: Ablation) -> Content:
    findings = result.of_kind("cost_to_target")
    known = [finding for finding in findings if finding.estimate is not None]
    unknown = [finding.summary for finding in findings if finding.estimate is None]
    table = Table(
        pd.DataFrame({"Why there is no ratio": unknown}), "Runs that never reach the target.", folded=True
    )
    return [*(summaries(result.dataset, known) if known else ()), *([table] if unknown[2:] else unknown)]


def _tuning(result: Ablation) -> Content:
    dataset, legend = result.dataset, _series(result)
    runs = pd.DataFrame(
        {
            "series": dataset.label(variant),
            "setting": trial.name,
            "chosen": trial is own[0],
            "cell": trial.cell,
            "score": score.value,
        }
        | {f"tuned {index}": value for index, value in enumerate(trial.setting.values())}
        for variant, tried in result.study.trials.items()
        for own in tuning.by_cell(tried)
        for trial in own
        for score in trial.overall.scores
    ).dropna(axis=1, how="all")
    if runs.empty:
        return []
    cells = runs.groupby("cell", sort=False) if "cell" in runs else [("", runs)]
    panels = [
        _by_setting(result, own, index, name, legend).properties(title=dataset.label(str(cell)))
        for cell, own in cells
        for index, name in enumerate(dataset.spec.tune)
    ]
    others = " Each line takes the best of the other settings." if dataset.spec.tune[1:] else ""
    caption = (
        "Small markers are runs, and lines join the settings' means. "
        f"The large marker is the one compared.{others}"
    )
    lost = [
        f"{trial.name} for {dataset.label(variant)}"
        for variant, own in result.study.trials.items()
        for trial in own
        if trial.overall.failed
    ]
    data = runs.rename(
        columns={f"tuned {index}": f"{name} (tuned)" for index, name in enumerate(dataset.spec.tune)}
    )
    figure = Figure(
        "tuning", panels, caption, f"{_title(result)} against {listed(dataset.spec.tune)}.", data, legend
    )
    return [figure, f"Runs failed at {listed(lost)}, which count among the settings tried." if lost else ""]


def _by_setting(result: Ablation, runs: pd.DataFrame, index: int, name: str, legend: list[Series]) -> Panel:
    values = runs[f"tuned {index}"].map(as_setting)
    numeric = all(isinstance(value, float) for value in values)
    runs = runs[["series", "setting", "chosen", "score"]].assign(
        x=values.astype(float) if numeric else runs[f"tuned {index}"]
    )
    means = runs.groupby(["series", "setting", "chosen", "x"], as_index=False, sort=False)[["score"]].mean()
    best = means.sort_values("score", ascending=_better(result) == "lower").drop_duplicates(["series", "x"])
    title = result.dataset.label(name)
    if not numeric:
        x = alt.X("x:N", title=title, sort=None)
    elif 0 < 4 * runs["x"].min() <= runs["x"].max():
        x = alt.X("x:Q", **log_axis(title, log_range(runs["x"]), 5))
    else:
        x = alt.X("x:Q", **linear_axis(title, padded(runs["x"]), 5))
    tips = tooltips(means, series="Arm", setting="Setting", score=_title(result))
    place = {"x": x, "y": alt.Y("score:Q", **linear_axis(_title(result))), "tooltip": tips}
    marks = {**place, **theme.by_series(legend, shape=True)}
    layers = [
        alt.Chart(best).mark_line().encode(**place, **theme.by_series(legend, dash=True)),
        alt.Chart(runs).mark_point(size=18, opacity=0.5).encode(**marks),
        alt.Chart(means[means["chosen"]]).mark_point(size=130).encode(**marks),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def _curves(result: Ablation | Raced) -> Content:
    dataset, every = result.dataset, result.dataset.runs[MAIN]
    runs, bases = every.runs, {}
    if isinstance(result, Ablation):
        tried, bases = result.study.trials.values(), result.study.bases
        runs = [run for own in tried for where in every.slices for run in tuning.chosen_runs(own, where)]

    def axes(where: str | None) -> Axes:
        spans = {arm.span for (_, place), basis in bases.items() if place == where for arm in basis.arms}
        windows = sorted(span for span in spans if dataset.spec.final_window and np.isfinite(span).all())
        return Axes(
            _title(result), _title(result, "Gap in "), dataset.spec.axes.get(where or "score"), windows
        )

    return curves_figure(dataset, runs, _legend(result), {where: axes(where) for where in every.slices})
