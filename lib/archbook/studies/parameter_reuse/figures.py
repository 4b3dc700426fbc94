"""The sections of a one-file report on parameter reuse. The chapter draws the same figures in its cells."""

from archbook import plot
from archbook.plot.section import Content, Section
from archbook.studies import parameter_reuse as steps
from archbook.studies.parameter_reuse.models import COUNTS
from archbook.studies.parameter_reuse.recipe import STUDY, ParameterReuseResult
from archbook.studies.shared_figures import Page

_QUESTIONS = {
    "gap_stored": "At equal stored parameters",
    "gap_unrolled": "At equal compute for each token",
    "gap_compute": "At equal training compute",
}
_COUNTED = {"gap_stored": "Stored: each weight counted once", "gap_unrolled": "Unrolled: each use counted"}
_WORTH = {"worth_per_param": "Stored parameters", "worth_per_flop": "FLOPs for each token"}
_HEADINGS = {"variant": "Variant", "size": "Stored", "tokens": "Tokens", "loss": "Loss"}


def sections(result: ParameterReuseResult) -> dict[str, Section]:
    page = Page(result, colours=STUDY.variant_colours)
    page.add("curves", "Loss against parameters", _curves)
    page.add("gaps", "The gap on each axis", _gaps)
    if result.of_kind("tokens_trend"):
        page.add("grid", "Across the grid", _grid)
    page.add("plain", "The plain model of equal loss", _worth)
    return page.sections


def _curves(result: ParameterReuseResult, page: Page) -> Content:
    spec, models = page.spec, result.models
    curve = steps.baseline_curve(models, result.baseline, spec.law)
    gaps = steps.gap_of_each_model(models, result.baseline, spec.law)
    losses, differences = [], []
    for kind, count in reversed(COUNTS.items()):
        if count not in models:
            continue
        chart = plot.loss_by_params(
            models, count, curve=curve, scores=result.scores, axes=spec.axes, labels=spec.labels
        )
        losses.append(chart.properties(title=_COUNTED[kind]))
        means = None if "budget" in models else page.findings(kind)
        chart = plot.each_model(gaps[gaps["kind"] == kind], count, means=means, labels=spec.labels)
        differences.append(chart.properties(title=_QUESTIONS[kind]))
    caption = "Final loss against parameters, and each model's gap to the baseline; below zero is better."
    return page.figure("loss-by-parameters", [*losses, *differences], caption)


def _gaps(result: ParameterReuseResult, page: Page) -> Content:
    gaps = page.findings(*_QUESTIONS).replace({"kind": _QUESTIONS})
    caption = f"The mean loss gap to {page.baseline_label}; below zero is better."
    return page.intervals("gaps", gaps, caption, "kind")


def _grid(result: ParameterReuseResult, page: Page) -> Content:
    gaps = steps.gap_of_each_model(result.models, result.baseline)
    panels = [
        plot.each_model(gaps[gaps["kind"] == kind], "tokens").properties(title=title)
        for kind, title in _QUESTIONS.items()
    ]
    twins = steps.pair_with_twins(result.models, result.baseline)
    columns = _HEADINGS | {"baseline_loss": "Its twin's", "difference": "Difference"}
    return [
        *page.figure("gap-by-tokens", panels, "Each model's gap to its rival. A line joins one size."),
        *page.summaries("tokens_trend"),
        *page.summaries("size_trend"),
        *page.table(twins, columns, "Each model beside the plain one of its size and tokens."),
    ]


def _worth(result: ParameterReuseResult, page: Page) -> Content:
    spec = page.spec
    level = None if spec.evidence == "described" else spec.level_of("worth_per_param")
    worth = steps.estimate_worth(result.models, result.baseline, spec.law, level)
    titled = worth.assign(panel=worth["kind"].map(_WORTH))
    panels = plot.each(plot.each_model, titled, "panel", y="estimate", no_effect=1, labels=spec.labels)
    caption = "The plain model of equal loss, over each model's own size and cost. Above 1, reuse saves."
    stored, total = worth[worth["kind"] == "worth_per_param"], len(result.of_kind("worth_per_param"))
    columns = _HEADINGS | {"plain_params": "Plain model", "estimate": "Plain ÷ stored"}
    reached = f"The baseline reaches the loss of {len(stored) or 'none'} of the {total} reuse models."
    return [
        *page.figure("worth-by-size", panels, caption),
        " ".join(finding.summary for finding in result.of_kind("effective_params")),
        *(page.table(stored, columns, reached) or [reached]),
    ]
