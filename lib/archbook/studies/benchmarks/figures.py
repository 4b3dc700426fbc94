"""The sections of a one-file report on benchmarks. The chapter draws the same figures in its cells."""

import math
from dataclasses import replace

from archbook import plot
from archbook.data.model import group_by
from archbook.plot.forest import interval_figure
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.scaling_curves import interval_level
from archbook.plot.section import Content, Section
from archbook.plot.tables import as_table
from archbook.studies import benchmarks as steps
from archbook.studies.benchmarks.recipe import BenchmarksResult

_MOST_PANELS, _MOST_ROWS = 8, 80
_HEADINGS = {"slice": "Benchmark", "variant": "Model", "problems": "Problems"}


def sections(result: BenchmarksResult) -> dict[str, Section]:
    style = PageStyle.of(result.dataset)
    page = {
        "gaps": Section("The gap", lambda: _gaps(result, style)),
        "scores": Section("Each model's own score", lambda: _scores(result, style)),
    }
    if any(pair.is_paired for pairs in result.pairs.values() for pair in pairs):
        page["problems"] = Section("Problem by problem", lambda: _problems(result, style))
    return page


def _gaps(result: BenchmarksResult, style: PageStyle) -> Content:
    gaps, averages = result.of_kind("gap"), result.of_kind("gap_average")
    by_model = group_by(gaps, lambda finding: style.label(finding.variant))
    caption = f"The gap to {style.label(result.baseline)}"
    if not averages:
        panels = {"": gaps}
    elif len(by_model) > _MOST_PANELS or len(gaps) > 3 * _MOST_ROWS:
        panels = {"": averages}
        caption += ", averaged over benchmarks"
    elif len(by_model) == 1:
        panels = {"": gaps + [replace(f, slice="Average", quantity=gaps[0].quantity) for f in averages]}
        caption = f"The gap from {style.label(result.baseline)} to {style.label(gaps[0].variant)}"
    else:
        panels = {"Average": averages} | by_model
    return interval_figure(result.dataset, "gaps", panels, style.titles["gap"], caption) or [gaps[0].summary]


def _scores(result: BenchmarksResult, style: PageStyle) -> Content:
    scores = steps.estimate_scores(result.frames()["answers"](), interval_level(result.dataset))
    if scores.empty:
        return ["No model has a score."]
    caption, figure = "Each model's score, on all the problems that it has.", []
    if len(scores) <= _MOST_ROWS and scores["slice"].nunique() <= _MOST_PANELS:
        rows = scores.assign(quantity=f"mean {style.titles['score']}")
        panels = plot.each(
            plot.intervals, rows, "slice", y="variant", no_effect=math.nan, labels=style.labels
        )
        figure = as_figure(panels, caption, "scores", style)
    return [
        *figure,
        *as_table(scores, caption, style, _HEADINGS | {"estimate": "Score"}, folded=bool(figure)),
    ]


def _problems(result: BenchmarksResult, style: PageStyle) -> Content:
    counts = steps.count_differences(result.frames()["answers"](), result.baseline).round({"width": 0})
    caption = (
        f"The problems on which each model scores higher or lower than {style.label(result.baseline)}, "
        "and the interval's width beside that of two independent scores."
    )
    columns = _HEADINGS | {"higher": "Higher", "lower": "Lower", "same": "The same", "width": "Width (%)"}
    return as_table(counts, caption, style, columns)
