"""The sections of an ablation's one-file report. The chapters draw the same figures in their cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook import plot
from archbook.data import MAIN
from archbook.data.as_frame import points_frame
from archbook.data.model import group_by
from archbook.findings.finding import Finding
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.judge import tuning
from archbook.plot.forest import interval_figure, summaries
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.scaling_curves import interval_level
from archbook.plot.section import Content, Section, board_table
from archbook.plot.sequential import looks_figure
from archbook.plot.tables import as_table
from archbook.studies import ablation as steps
from archbook.studies.ablation import frames
from archbook.studies.ablation.results import RaceResult, SearchResult, SeedsResult
from archbook.studies.shared_figures import EMPTY_SECTION, learning_curves

_FRONT = 1.15
"""Arms within this factor of the fastest get a panel of their own, where stragglers would crowd them."""


def sections(result: SeedsResult | RaceResult | SearchResult) -> dict[str, Section]:
    """Every design has the sections `gaps` and `arms`."""
    style = PageStyle.of(result.dataset).with_titles(result.titles())
    if isinstance(result, SeedsResult):
        return _sections_of_seeds(result, style)
    arms = Section("Each arm", lambda: board_table(result.leaderboard()))
    if isinstance(result, SearchResult):
        return {"gaps": Section("The best of k trials", lambda: _search(result, style)), "arms": arms}
    return {
        "gaps": Section("The gap to the baseline", lambda: _race(result, style)),
        "arms": arms,
        **_target_section(result, style),
        "curves": Section("Learning curves", lambda: _race_curves(result, style)),
    }


def _sections_of_seeds(result: SeedsResult, style: PageStyle) -> dict[str, Section]:
    spec = result.dataset.spec
    page = {
        "gaps": Section("The gap to the baseline", lambda: _gaps(result, style)),
        "arms": Section("Each arm", lambda: _arms(result, style)),
    }
    if result.of_kind("gap_average"):
        page["suite" if result.study.is_suite else "average"] = EMPTY_SECTION
    if spec.up_to:
        page["looks"] = EMPTY_SECTION
    page |= _target_section(result, style)
    if result.of_kind("cost_ratio"):
        page["cost"] = Section("Quality beside cost", lambda: _cost(result, style))
    if spec.tune:
        page["tuning"] = Section("Score against setting", lambda: _tuning(result, style))
    if any(len(np.unique(run.x)) > 1 for run in result.dataset.runs[MAIN].runs):
        page["curves"] = Section("Learning curves", lambda: _curves(result, style))
    return page


def _target_section(result: Result, style: PageStyle) -> dict[str, Section]:
    if any(finding.claim for finding in result.of_kind("mean")):
        return {"target": Section("Against the target", lambda: _target(result, style))}
    return {}


def _which_is_better(result: Result) -> str:
    """The end of a caption, such as "; lower is better". It is empty if that is unknown."""
    metric = result.dataset.runs[MAIN].metric
    if metric.direction == "unknown":
        return ""
    return "; higher is better" if metric.higher_is_better else "; lower is better"


def _gaps(result: SeedsResult, style: PageStyle) -> Content:
    dataset, study = result.dataset, result.study
    gaps, averages = result.of_kind("gap"), result.of_kind("gap_average")
    panels: dict[str, Sequence[Finding]] = {"Average": averages}
    if study.is_suite:
        panels["Interquartile mean"] = result.of_kind("gap_iqm")
    elif len(study.variants) == 1 and dataset.spec.unit == "percent":  # the benchmarks share a scale
        panels["Each benchmark"] = gaps
    else:
        panels |= group_by(gaps, lambda finding: style.label(finding.slice or ""))
    caption = f"The gap to {style.label(study.baseline)}{_which_is_better(result)}"
    content = [
        *_profile(result, style),
        *interval_figure(dataset, "gaps", panels, style.titles["gap"], caption),
    ]
    if averages and not study.is_suite:
        content += summaries(dataset, averages)
    return [*content, *looks_figure(result)]


def _profile(result: SeedsResult, style: PageStyle) -> Content:
    if not result.of_kind("gap_iqm") or result.study.metric.direction == "unknown":
        return []
    higher_is_better = bool(result.study.metric.higher_is_better)
    profile = steps.performance_profile(result.frames()["runs"]().query("compared"), higher_is_better)
    chart = plot.curves(profile, "score", "share").mark_line(
        interpolate="step-after" if higher_is_better else "step-before", clip=True
    )
    caption = (
        "The performance profile: for each score, the share of an arm's runs that do better, with every "
        "task weighing the same. Where two lines cross, neither arm is ahead throughout."
    )
    return as_figure([chart], caption, "profile", style)


def _arms(result: SeedsResult, style: PageStyle) -> Content:
    dataset, board, better = result.dataset, board_table(result.leaderboard()), _which_is_better(result)
    if result.study.is_suite:
        gaps = [replace(finding, simultaneous_interval=None) for finding in result.of_kind("gap")]
        gaps.sort(key=lambda finding: finding.estimate or 0)
        panels = group_by(gaps, lambda finding: style.label(finding.variant))
        caption = f"The gap on each task{better}. They are in order, with no allowance for there being many"
        return [*board, *interval_figure(dataset, "tasks", panels, style.titles["gap"], caption)]
    if dataset.spec.pair:
        pairs = result.frames()["pairs"]()
        pairs["gap"] = pairs["score"] - pairs["baseline_score"]
        chart = plot.rule(x=0) + plot.points(pairs, "gap", "pair")
        caption = f"The gap for each {dataset.spec.pair}{better}."
    else:
        runs, ranking = result.frames()["runs"](), result.frames()["ranking"]()
        higher_is_better = result.study.metric.higher_is_better
        chart = plot.strips(runs, ranking, higher_is_better=higher_is_better, labels=style.labels)
        caption = f"Each run is a tick, and each arm's mean a marker{better}."
    if result.of_kind("gap_average"):
        caption += " Scores are averaged over the benchmarks."
    return [*as_figure([chart], caption, "runs", style), *board]


def _target(result: Result, style: PageStyle) -> Content:
    means = frames.means_against_target(result)
    target = means["target"].iloc[0]
    panels = plot.each(plot.intervals, means, "slice", y="variant", no_effect=target, labels=style.labels)
    caption = "Each variant is held to the target by itself, with no allowance for there being several."
    columns = {"variant": "Variant", "slice": "Benchmark", "estimate": "Mean", "p": "One-sided p"}
    return [
        *as_figure(
            panels, f"Each variant's own mean. The line is the target of {target:g}.", "target", style
        ),
        *as_table(means, caption, style, columns),
    ]


def _cost(result: SeedsResult, style: PageStyle) -> Content:
    arms, x, y = steps.gap_and_cost(findings_frame(result.findings)), "cost_ratio", "gap"
    bars = plot.bars(arms, x, y, along="x") + plot.bars(arms, x, y, along="y")
    chart = plot.rule(x=1) + plot.rule(y=0) + bars + plot.points(arms, x, y)
    better = _which_is_better(result)
    caption = f"Each variant against the baseline, with intervals. Further left is cheaper{better}."
    content = [
        *as_figure([chart], caption, "cost", style),
        *summaries(result.dataset, result.of_kind("cost_ratio")),
    ]
    to_target = result.of_kind("cost_to_target")
    if estimated := [finding for finding in to_target if finding.estimate is not None]:
        content += summaries(result.dataset, estimated)
    reasons = pd.DataFrame({"Why": [finding.summary for finding in to_target if finding.estimate is None]})
    return [*content, *as_table(reasons, "Those that have no ratio.", style, folded=len(reasons) > 2)]


def _tuning(result: SeedsResult, style: PageStyle) -> Content:
    trials, tuned = frames.trials(result.study), result.dataset.spec.tune
    higher_is_better = result.study.metric.higher_is_better
    panels = []
    for setting in tuned:
        panels += plot.each(plot.sweep, trials, "within", x=setting, higher_is_better=higher_is_better)
    caption = "The score at each setting."
    if len(tuned) > 1:
        caption += " Each line takes the best of the other settings."
    failed = trials.dropna(subset=["setting", "failure"]).drop_duplicates(["variant", "setting"])
    about_failures = "Runs failed at these settings, which count among those tried."
    return [
        *as_figure(panels, caption, "tuning", style),
        *as_table(failed, about_failures, style, {"variant": "Variant", "setting": "Setting"}),
    ]


def _curves(result: SeedsResult, style: PageStyle) -> Content:
    study, runs = result.study, []
    for trials in study.trials.values():
        for benchmark in study.slices:
            runs += tuning.chosen_runs(trials, benchmark)
    has_window = bool(result.dataset.spec.final_window)
    return learning_curves(result, style, "score", runs, frames.runs_not_compared(study), shade=has_window)


def _race(result: RaceResult, style: PageStyle) -> Content:
    crossings = frames.crossings(result.race)
    medians = findings_frame(result.of_kind("cost_at_target")).sort_values("estimate")
    groups = dict(iter(medians.fillna({"slice": ""}).groupby("slice", sort=False)))
    fastest, slowest = medians["estimate"].min(), medians["estimate"].max()
    front = medians[medians["estimate"] <= _FRONT * fastest]
    if list(groups) == [""] and len(front) > 2 and slowest > 1.5 * fastest:
        groups = {"Every arm": medians, "The front of the field": front}
    panels = []
    for title, arms in groups.items():
        runs = crossings[crossings["variant"].isin(arms["variant"])]
        runs = runs[runs["slice"].isna() | (runs["slice"] == title)]
        chart = plot.strips(runs, arms, arms["quantity"].iloc[0], labels=style.labels)
        panels.append(chart.properties(title=title))
    caption = (
        "Each run is a tick. A dot is an arm's median, with its interval if it has five runs. Further left "
        "is faster. A bar is for one arm alone. To rule an arm out takes a wider interval, which allows for "
        "all its rivals, so it may be the fastest though its bar lies apart from the leader's."
    )
    return as_figure(panels, caption, "race", style)


def _race_curves(result: RaceResult, style: PageStyle) -> Content:
    race = result.race
    assert race.runs.origin
    curves = points_frame(race.runs.runs, race.runs.origin.schema)
    by_step = steps.gaps_by_step(curves, race.baseline, level=interval_level(result.dataset))
    each_run = plot.each(plot.training, curves, "benchmark", axes=result.dataset.spec.axes)
    panels = [panel + plot.rule(y=race.target, dashed=True) for panel in each_run]
    panels += plot.each(plot.differences, by_step, "benchmark")
    caption = (
        f"Each run during training, and the difference from {style.label(race.baseline)}. "
        f"A level dashed line marks the target of {race.target:g}, if that is in view."
    )
    return as_figure(panels, caption, "learning-curves", style)


def _search(result: SearchResult, style: PageStyle) -> Content:
    findings = findings_frame(result.of_kind("gap_at_budget"))
    gaps = findings[["variant"]].assign(k=findings["slice"].map(result.budgets), gap=findings["estimate"])
    for end in ("low", "high"):
        gaps[end] = findings[f"simultaneous_{end}"].fillna(findings[end]).replace([np.inf, -np.inf], np.nan)
    budgets = [*np.geomspace(1, gaps["k"].max(), 40).round().astype(int), *gaps["k"]]
    best = steps.best_of_k(
        frames.search_trials(result.search), budgets, result.search.metric.higher_is_better
    )
    if best.empty:
        return []
    each_arm = plot.curves(best, "k", "best", log="x") + plot.points(best, "k", "best", log="x")
    line = plot.curves(gaps, "k", "gap", log="x") + plot.points(gaps, "k", "gap", log="x")
    caption = (
        "The median of the best score in k trials, and its gap to the baseline. "
        "The bars hold for every k at once, and stop where the trials no longer bound the best."
    )
    return as_figure(
        [each_arm, plot.rule(y=0) + plot.bars(gaps, "k", "gap") + line], caption, "search", style
    )
