"""The sections of a one-file report on benchmarks. The chapter draws the same figures in its cells."""

import math
from dataclasses import replace

from archbook import plot
from archbook.data.model import group_by
from archbook.plot.section import Content, Section
from archbook.studies import benchmarks as steps
from archbook.studies.benchmarks.recipe import BenchmarksResult
from archbook.studies.shared_figures import Page

_MOST_PANELS, _MOST_ROWS = 8, 80
_HEADINGS = {"slice": "Benchmark", "variant": "Model", "problems": "Problems"}


def sections(result: BenchmarksResult) -> dict[str, Section]:
    page = Page(result)
    page.add("gaps", "The gap", _gaps)
    page.add("scores", "Each model's own score", _scores)
    if any(pair.is_paired for pairs in result.pairs.values() for pair in pairs):
        page.add("problems", "Problem by problem", _problems)
    return page.sections


def _gaps(result: BenchmarksResult, page: Page) -> Content:
    gaps, averages = result.of_kind("gap"), result.of_kind("gap_average")
    by_model = group_by(gaps, lambda finding: finding.variant or "")
    caption = f"The gap to {page.baseline_label}"
    if not averages:
        panels = {"": gaps}
    elif len(by_model) > _MOST_PANELS or len(gaps) > 3 * _MOST_ROWS:
        panels = {"": averages}
        caption += ", averaged over benchmarks"
    elif len(by_model) == 1:
        panels = {"": gaps + [replace(f, slice="Average", kind="gap") for f in averages]}
        caption = f"The gap from {page.baseline_label} to {page.label(gaps[0].variant)}"
    else:
        panels = {"Average": averages} | by_model
    return page.intervals("gaps", panels, f"{caption}.") or [gaps[0].summary]


def _scores(result: BenchmarksResult, page: Page) -> Content:
    scores = steps.estimate_scores(page.frame("answers"), page.level)
    if scores.empty:
        return ["No model has a score."]
    caption, figure = "Each model's score, on all the problems that it has.", []
    if len(scores) <= _MOST_ROWS and scores["slice"].nunique() <= _MOST_PANELS:
        rows = scores.assign(quantity=f"mean {page.style.titles['score']}")
        panels = plot.each(
            plot.intervals, rows, "slice", y="variant", no_effect=math.nan, labels=page.spec.labels
        )
        figure = page.figure("scores", panels, caption)
    return [
        *figure,
        *page.table(scores, _HEADINGS | {"estimate": "Score"}, caption, folded=bool(figure)),
    ]


def _problems(result: BenchmarksResult, page: Page) -> Content:
    counts = steps.count_differences(page.frame("answers"), result.baseline).round({"width": 0})
    caption = (
        f"The problems on which each model scores higher or lower than {page.baseline_label}, "
        "and the interval's width beside that of two independent scores."
    )
    columns = _HEADINGS | {"higher": "Higher", "lower": "Lower", "same": "The same", "width": "Width (%)"}
    return page.table(counts, columns, caption)
