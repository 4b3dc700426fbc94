"""The sections of a one-file report along an axis, or on finished models. The chapters draw the same."""

import pandas as pd

from archbook import plot
from archbook.judge.finals import scores_frame
from archbook.plot.section import Content, Section
from archbook.studies.along.result import AlongResult
from archbook.studies.along.steps import mean_scores
from archbook.studies.shared_figures import Page


def sections(result: AlongResult, baseline_colour: str | None) -> dict[str, Section]:
    page = Page(result, baseline_colour)
    if not result.axis.titles:
        page.add("finished", "Scores and gaps", _finished)
    elif len(result.axis.titles) == 2:
        page.add("cells", "The gap in each cell", _heat_maps)
    else:
        page.add("curves", "The score and the gap", _curves)
        if result.of_kind("gap_average"):
            page.add("average", "The average over benchmarks", _average)
    page.add("gaps", "Every gap", _table)
    if slopes := result.of_kind("gap_slope"):
        page.sections["slope"] = Section("How the gap changes", lambda: [slope.summary for slope in slopes])
    if stretches := result.of_kind("holds_between"):
        page.sections["stretch"] = Section(
            "Where the claim holds", lambda: [stretch.summary for stretch in stretches]
        )
    return page.sections


def _scores(result: AlongResult) -> pd.DataFrame:
    gaps = [gap for gap in result.comparisons if gap.quantity.kind == "gap"]
    return result.with_places(scores_frame(gaps, has_axis=False))


def _gap_title(result: AlongResult) -> str:
    unit = result.main_findings[0].unit
    return f"Gap ({unit})" if unit else "Gap"


def _curves(result: AlongResult, page: Page) -> Content:
    axis, score = result.axis.titles[0], page.metric.name
    panels = [
        plot.along(mean_scores(_scores(result), level=None), "score", x_title=axis, y_title=score),
        plot.along(page.findings("gap"), x_title=axis, y_title=_gap_title(result)),
    ]
    caption = f"Each arm's {score} by {axis}, and its gap to {page.baseline_label}."
    return page.figure("along", panels, caption, by_slice=True)


def _average(result: AlongResult, page: Page) -> Content:
    averages = page.findings("gap_average")
    chart = plot.along(averages, x_title=result.axis.titles[0], y_title=_gap_title(result))
    return page.figure("average", [chart], "The gap, averaged over the benchmarks.")


def _heat_maps(result: AlongResult, page: Page) -> Content:
    x, y = result.axis.titles
    higher = page.metric.higher_is_better
    panels = plot.each(
        plot.heat_map, page.findings("gap"), "variant", x_title=x, y_title=y, higher_is_better=higher
    )
    caption = f"The gap to {page.baseline_label}, by {x} and {y}."
    return page.figure("heat-map", panels, caption, by_slice=True)


def _finished(result: AlongResult, page: Page) -> Content:
    scores = _scores(result).dropna(subset="score")
    scores["benchmark"] = scores["slice"]
    rows = "benchmark" if scores["slice"].notna().any() else "variant"
    panels = [
        plot.points(scores, "score", rows),
        plot.intervals(page.findings("gap"), labels=page.spec.labels),
    ]
    caption = f"Each model's score, and the gap to {page.baseline_label}."
    return page.figure("finished", panels, caption)


def _table(result: AlongResult, page: Page) -> Content:
    gaps = page.findings("gap")
    if gaps["low"].isna().all():
        gaps = gaps.drop(columns=["low", "high"])
    columns = {"variant": "Variant", "slice": "Where", "estimate": _gap_title(result)}
    return page.table(gaps, columns, "Each gap, with any interval taken alone.")
