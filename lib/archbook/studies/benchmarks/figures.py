"""The sections of a one-file report on benchmarks. The chapter draws the same figures in its cells."""

import math

import pandas as pd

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
    gaps, averages = page.findings("gap"), page.findings("gap_average")
    caption, models = f"The gap to {page.baseline_label}", gaps["variant"].unique()
    if averages.empty:
        rows = gaps
    elif len(models) > _MOST_PANELS or len(gaps) > 3 * _MOST_ROWS:
        rows = averages
        caption += ", averaged over benchmarks"
    elif len(models) == 1:
        rows = pd.concat([gaps, averages.assign(slice="Average", kind="gap")])
        caption = f"The gap from {page.baseline_label} to {page.label(models[0])}"
    else:
        rows = pd.concat([averages.assign(panel="Average"), gaps.assign(panel=gaps["variant"])])
    return page.intervals("gaps", rows, f"{caption}.") or [gaps["summary"].iloc[0]]


def _scores(result: BenchmarksResult, page: Page) -> Content:
    scores = steps.estimate_scores(page.frame("answers"), page.level)
    if scores.empty:
        return ["No model has a score."]
    caption, figure = "Each model's score, on all the problems that it has.", []
    if len(scores) <= _MOST_ROWS and scores["slice"].nunique() <= _MOST_PANELS:
        rows = scores.assign(quantity=f"mean {page.style.titles['score']}")
        figure = page.intervals("scores", rows, caption, "slice", y="variant", no_effect=math.nan)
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
