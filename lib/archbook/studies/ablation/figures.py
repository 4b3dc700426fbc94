"""The sections of an ablation's one-file report. The chapters draw the same figures in their cells."""

import numpy as np
import pandas as pd

from archbook import plot
from archbook.data import MAIN
from archbook.data.as_frame import points_frame
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.plot.section import Content, Section, board_table
from archbook.plot.tables import summaries
from archbook.studies import ablation as steps
from archbook.studies.ablation.results import RaceResult, SearchResult, SeedsResult
from archbook.studies.shared_figures import Page, learning_curves, looks
from archbook.studies.shared_frames import compared_curves

_FRONT = 1.15
"""Arms within this factor of the fastest get a panel of their own, where stragglers would crowd them."""


def sections(result: SeedsResult | RaceResult | SearchResult) -> dict[str, Section]:
    """Every design has the sections `gaps` and `arms`."""
    page = Page(result)
    if isinstance(result, SeedsResult):
        _add_sections_of_seeds(result, page)
    elif isinstance(result, SearchResult):
        page.add("gaps", "The best of k trials", _search)
        page.add("arms", "Each arm", _board)
    else:
        page.add("gaps", "The gap to the baseline", _race)
        page.add("arms", "Each arm", _board)
        _add_target(result, page)
        page.add("curves", "Learning curves", _race_curves)
    return page.sections


def _add_sections_of_seeds(result: SeedsResult, page: Page) -> None:
    page.add("gaps", "The gap to the baseline", _gaps)
    page.add("arms", "Each arm", _arms)
    if result.of_kind("gap_average"):
        page.allow("suite" if result.study.is_suite else "average")
    if page.spec.up_to:
        page.allow("looks")
    _add_target(result, page)
    if result.of_kind("cost_ratio"):
        page.add("cost", "Quality beside cost", _cost)
    if page.spec.tune:
        page.add("tuning", "Score against setting", _tuning)
    if any(len(np.unique(run.x)) > 1 for run in result.dataset.runs[MAIN].runs):
        page.add("curves", "Learning curves", _curves)


def _add_target(result: Result, page: Page) -> None:
    if any(finding.claim for finding in result.of_kind("mean")):
        page.add("target", "Against the target", _target)


def _board(result: Result, page: Page) -> Content:
    return board_table(result.leaderboard())


def _which_is_better(page: Page) -> str:
    """The end of a caption, such as "; lower is better". It is empty if that is unknown."""
    if page.metric.direction == "unknown":
        return ""
    return "; higher is better" if page.metric.higher_is_better else "; lower is better"


def _gaps(result: SeedsResult, page: Page) -> Content:
    is_suite = result.study.is_suite
    rows = page.findings("gap_average", "gap_iqm" if is_suite else "gap")
    titles = {"gap_average": "Average", "gap_iqm": "Interquartile mean"}
    if len(result.study.variants) == 1 and page.spec.unit == "percent" and len(rows) > 1:
        titles["gap"] = "Each benchmark"  # they share a scale
    rows["panel"] = [titles.get(kind, name) for kind, name in rows[["kind", "slice"]].to_numpy()]
    caption = f"The gap to {page.baseline_label}{_which_is_better(page)}."
    content = [*_profile(result, page), *page.intervals("gaps", rows, caption)]
    if not is_suite:
        content += page.summaries("gap_average")
    return [*content, *looks(page)]


def _profile(result: SeedsResult, page: Page) -> Content:
    if not result.of_kind("gap_iqm") or page.metric.direction == "unknown":
        return []
    higher_is_better = bool(page.metric.higher_is_better)
    profile = steps.performance_profile(page.frame("runs").query("compared"), higher_is_better)
    chart = plot.curves(profile, "score", "share").mark_line(
        interpolate="step-after" if higher_is_better else "step-before", clip=True
    )
    caption = (
        "The performance profile: for each score, the share of an arm's runs that do better, with every "
        "task weighing the same. Where two lines cross, neither arm is ahead throughout."
    )
    return page.figure("profile", [chart], caption)


def _arms(result: SeedsResult, page: Page) -> Content:
    board, better = _board(result, page), _which_is_better(page)
    if result.study.is_suite:
        gaps = page.findings("gap").drop(columns=["simultaneous_low", "simultaneous_high"])
        caption = f"The gap on each task{better}. They are in order, with no allowance for there being many."
        return [*board, *page.intervals("tasks", gaps.sort_values("estimate"), caption, "variant", y="slice")]
    if page.spec.pair:
        pairs = page.frame("pairs")
        pairs["gap"] = pairs["score"] - pairs["baseline_score"]
        chart = plot.rule(x=0) + plot.points(pairs, "gap", "pair")
        caption = f"The gap for each {page.spec.pair}{better}."
    else:
        runs, ranking = page.frame("runs"), page.frame("ranking")
        higher_is_better = page.metric.higher_is_better
        chart = plot.strips(runs, ranking, higher_is_better=higher_is_better, labels=page.spec.labels)
        caption = f"Each run is a tick, and each arm's mean a marker{better}."
    if result.of_kind("gap_average"):
        caption += " Scores are averaged over the benchmarks."
    return [*page.figure("runs", [chart], caption), *board]


def _target(result: Result, page: Page) -> Content:
    means = page.frame("target")
    target = means["target"].iloc[0]
    about_means = f"Each variant's own mean. The line is the target of {target:g}."
    caption = "Each variant is held to the target by itself, with no allowance for there being several."
    columns = {"variant": "Variant", "slice": "Benchmark", "estimate": "Mean", "p": "One-sided p"}
    return [
        *page.intervals("target", means, about_means, "slice", y="variant", no_effect=target),
        *page.table(means, columns, caption),
    ]


def _cost(result: SeedsResult, page: Page) -> Content:
    arms, x, y = steps.gap_and_cost(findings_frame(result.findings)), "cost_ratio", "gap"
    bars = plot.bars(arms, x, y, along="x") + plot.bars(arms, x, y, along="y")
    chart = plot.rule(x=1) + plot.rule(y=0) + bars + plot.points(arms, x, y)
    better = _which_is_better(page)
    caption = f"Each variant against the baseline, with intervals. Further left is cheaper{better}."
    to_target = result.of_kind("cost_to_target")
    reasons = pd.DataFrame({"why": [finding.summary for finding in to_target if finding.estimate is None]})
    return [
        *page.figure("cost", [chart], caption),
        *page.summaries("cost_ratio"),
        *summaries(result.dataset, [finding for finding in to_target if finding.estimate is not None]),
        *page.table(reasons, {"why": "Why"}, "Those that have no ratio.", folded=len(reasons) > 2),
    ]


def _tuning(result: SeedsResult, page: Page) -> Content:
    trials, tuned = page.frame("trials"), page.spec.tune
    higher_is_better = page.metric.higher_is_better
    panels = []
    for setting in tuned:
        panels += plot.each(plot.sweep, trials, "within", x=setting, higher_is_better=higher_is_better)
    caption = "The score at each setting."
    if len(tuned) > 1:
        caption += " Each line takes the best of the other settings."
    failed = trials.dropna(subset=["setting", "failure"]).drop_duplicates(["variant", "setting"])
    about_failures = "Runs failed at these settings, which count among those tried."
    return [
        *page.figure("tuning", panels, caption),
        *page.table(failed, {"variant": "Variant", "setting": "Setting"}, about_failures),
    ]


def _curves(result: SeedsResult, page: Page) -> Content:
    curves = compared_curves(result).assign(compared=True)
    if page.spec.tune:
        named_values = [f"{name} " + curves[name].astype(str) for name in page.spec.tune]
        curves["setting"] = [", ".join(row) for row in zip(*named_values, strict=True)]
    curves = pd.concat([curves, page.frame("other_curves")], ignore_index=True)
    return learning_curves(page, curves, "score", shade=bool(page.spec.final_window))


def _race(result: RaceResult, page: Page) -> Content:
    crossings = page.frame("crossings")
    medians = page.findings("cost_at_target").sort_values("estimate")
    groups = dict(iter(medians.fillna({"slice": ""}).groupby("slice", sort=False)))
    fastest, slowest = medians["estimate"].min(), medians["estimate"].max()
    front = medians[medians["estimate"] <= _FRONT * fastest]
    if list(groups) == [""] and len(front) > 2 and slowest > 1.5 * fastest:
        groups = {"Every arm": medians, "The front of the field": front}
    panels = []
    for title, arms in groups.items():
        runs = crossings[crossings["variant"].isin(arms["variant"])]
        runs = runs[runs["slice"].isna() | (runs["slice"] == title)]
        chart = plot.strips(runs, arms, arms["quantity"].iloc[0], labels=page.spec.labels)
        panels.append(chart.properties(title=title))
    caption = (
        "Each run is a tick. A dot is an arm's median, with its interval if it has five runs. Further left "
        "is faster. A bar is for one arm alone. To rule an arm out takes a wider interval, which allows for "
        "all its rivals, so it may be the fastest though its bar lies apart from the leader's."
    )
    return page.figure("race", panels, caption)


def _race_curves(result: RaceResult, page: Page) -> Content:
    race = result.race
    assert race.runs.origin
    curves = points_frame(race.runs.runs, race.runs.origin.schema)
    by_step = steps.gaps_by_step(curves, race.baseline, level=page.level)
    each_run = plot.each(plot.training, curves, "benchmark", axes=page.spec.axes)
    panels = [panel + plot.rule(y=race.target, dashed=True) for panel in each_run]
    panels += plot.each(plot.differences, by_step, "benchmark")
    caption = (
        f"Each run during training, and the difference from {page.baseline_label}. "
        f"A level dashed line marks the target of {race.target:g}, if that is in view."
    )
    return page.figure("learning-curves", panels, caption)


def _search(result: SearchResult, page: Page) -> Content:
    findings = page.findings("gap_at_budget")
    gaps = findings[["variant"]].assign(k=findings["slice"].map(result.budgets), gap=findings["estimate"])
    for end in ("low", "high"):
        gaps[end] = findings[f"simultaneous_{end}"].fillna(findings[end]).replace([np.inf, -np.inf], np.nan)
    budgets = [*np.geomspace(1, gaps["k"].max(), 40).round().astype(int), *gaps["k"]]
    best = steps.best_of_k(page.frame("trials"), budgets, page.metric.higher_is_better)
    if best.empty:
        return []
    each_arm = plot.curves(best, "k", "best", log="x") + plot.points(best, "k", "best", log="x")
    line = plot.curves(gaps, "k", "gap", log="x") + plot.points(gaps, "k", "gap", log="x")
    caption = (
        "The median of the best score in k trials, and its gap to the baseline. "
        "The bars hold for every k at once, and stop where the trials no longer bound the best."
    )
    return page.figure("search", [each_arm, plot.rule(y=0) + plot.bars(gaps, "k", "gap") + line], caption)
