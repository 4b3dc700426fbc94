"""The sections of a one-file report along an axis, or on finished models. The chapters draw the same."""

import pandas as pd

from archbook import plot
from archbook.data import MAIN
from archbook.findings.frame import findings_frame
from archbook.judge.finals import scores_frame
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.section import Content, Section
from archbook.plot.tables import as_table
from archbook.studies.along.result import AlongResult
from archbook.studies.along.steps import mean_scores


def sections(result: AlongResult, baseline_colour: str | None) -> dict[str, Section]:
    style, page = PageStyle.of(result.dataset, None, baseline_colour), {}
    if not result.axis.titles:
        page["finished"] = Section("Scores and gaps", lambda: _finished(result, style))
    elif len(result.axis.titles) == 2:
        page["cells"] = Section("The gap in each cell", lambda: _heat_maps(result, style))
    else:
        page["curves"] = Section("The score and the gap", lambda: _curves(result, style))
        if result.of_kind("gap_average"):
            page["average"] = Section("The average over benchmarks", lambda: _average(result, style))
    page["gaps"] = Section("Every gap", lambda: _table(result, style))
    if slopes := result.of_kind("gap_slope"):
        page["slope"] = Section("How the gap changes", lambda: [slope.summary for slope in slopes])
    if stretches := result.of_kind("holds_between"):
        page["stretch"] = Section("Where the claim holds", lambda: [stretch.summary for stretch in stretches])
    return page


def _scores(result: AlongResult) -> pd.DataFrame:
    gaps = [gap for gap in result.comparisons if gap.quantity.kind == "gap"]
    return result.with_places(scores_frame(gaps, has_axis=False))


def _gaps(result: AlongResult, kind: str = "gap") -> pd.DataFrame:
    return result.with_places(findings_frame(result.of_kind(kind)))


def _gap_title(result: AlongResult) -> str:
    unit = result.main_findings[0].unit
    return f"Gap ({unit})" if unit else "Gap"


def _curves(result: AlongResult, style: PageStyle) -> Content:
    axis, score = result.axis.titles[0], result.dataset.runs[MAIN].metric.name
    panels = [
        plot.along(mean_scores(_scores(result), level=None), "score", x_title=axis, y_title=score),
        plot.along(_gaps(result), x_title=axis, y_title=_gap_title(result)),
    ]
    caption = f"Each arm's {score} by {axis}, and its gap to {style.label(result.dataset.spec.baseline)}."
    return as_figure(panels, caption, "along", style, by_slice=True)


def _average(result: AlongResult, style: PageStyle) -> Content:
    averages = _gaps(result, "gap_average")
    chart = plot.along(averages, x_title=result.axis.titles[0], y_title=_gap_title(result))
    return as_figure([chart], "The gap, averaged over the benchmarks.", "average", style)


def _heat_maps(result: AlongResult, style: PageStyle) -> Content:
    x, y = result.axis.titles
    higher = result.dataset.runs[MAIN].metric.higher_is_better
    panels = plot.each(plot.heat_map, _gaps(result), "variant", x_title=x, y_title=y, higher_is_better=higher)
    caption = f"The gap to {style.label(result.dataset.spec.baseline)}, by {x} and {y}."
    return as_figure(panels, caption, "heat-map", style, by_slice=True)


def _finished(result: AlongResult, style: PageStyle) -> Content:
    scores = _scores(result).dropna(subset="score")
    scores["benchmark"] = scores["slice"]
    rows = "benchmark" if scores["slice"].notna().any() else "variant"
    panels = [plot.points(scores, "score", rows), plot.intervals(_gaps(result), labels=style.labels)]
    caption = f"Each model's score, and the gap to {style.label(result.dataset.spec.baseline)}."
    return as_figure(panels, caption, "finished", style)


def _table(result: AlongResult, style: PageStyle) -> Content:
    gaps = _gaps(result)
    if gaps["low"].isna().all():
        gaps = gaps.drop(columns=["low", "high"])
    columns = {"variant": "Variant", "slice": "Where", "estimate": _gap_title(result)}
    return as_table(gaps, "Each gap, with any interval taken alone.", style, columns)
