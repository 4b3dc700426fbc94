"""The sections of a one-file report on parameter reuse. The chapter draws the same figures in its cells."""

from archbook import plot
from archbook.findings.frame import findings_frame
from archbook.plot.forest import interval_figure, summaries
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.section import Content, Section
from archbook.plot.tables import as_table
from archbook.studies import parameter_reuse as steps
from archbook.studies.parameter_reuse.models import COUNTS
from archbook.studies.parameter_reuse.recipe import STUDY, ParameterReuseResult

_QUESTIONS = {
    "gap_stored": "At equal stored parameters",
    "gap_unrolled": "At equal compute for each token",
    "gap_compute": "At equal training compute",
}
_COUNTED = {"gap_stored": "Stored: each weight counted once", "gap_unrolled": "Unrolled: each use counted"}
_WORTH = {"worth_per_param": "Stored parameters", "worth_per_flop": "FLOPs for each token"}
_HEADINGS = {"variant": "Variant", "size": "Stored", "tokens": "Tokens", "loss": "Loss"}


def sections(result: ParameterReuseResult) -> dict[str, Section]:
    style = PageStyle.of(result.dataset, colours=STUDY.variant_colours)
    page = {
        "curves": Section("Loss against parameters", lambda: _curves(result, style)),
        "gaps": Section("The gap on each axis", lambda: _gaps(result, style)),
    }
    if result.of_kind("tokens_trend"):
        page["grid"] = Section("Across the grid", lambda: _grid(result, style))
    page["plain"] = Section("The plain model of equal loss", lambda: _worth(result, style))
    return page


def _curves(result: ParameterReuseResult, style: PageStyle) -> Content:
    spec, models = result.dataset.spec, result.models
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
        means = None if "budget" in models else findings_frame(result.of_kind(kind))
        chart = plot.each_model(gaps[gaps["kind"] == kind], count, means=means, labels=spec.labels)
        differences.append(chart.properties(title=_QUESTIONS[kind]))
    caption = "Final loss against parameters, and each model's gap to the baseline; below zero is better."
    return as_figure([*losses, *differences], caption, "loss-by-parameters", style)


def _gaps(result: ParameterReuseResult, style: PageStyle) -> Content:
    panels = {title: result.of_kind(kind) for kind, title in _QUESTIONS.items()}
    caption = f"The mean loss gap to {style.label(result.baseline)}; below zero is better"
    return interval_figure(result.dataset, "gaps", panels, "Loss gap (%)", caption)


def _grid(result: ParameterReuseResult, style: PageStyle) -> Content:
    gaps = steps.gap_of_each_model(result.models, result.baseline)
    panels = [
        plot.each_model(gaps[gaps["kind"] == kind], "tokens").properties(title=title)
        for kind, title in _QUESTIONS.items()
    ]
    twins = steps.pair_with_twins(result.models, result.baseline)
    columns = _HEADINGS | {"baseline_loss": "Its twin's", "difference": "Difference"}
    return [
        *as_figure(panels, "Each model's gap to its rival. A line joins one size.", "gap-by-tokens", style),
        *summaries(result.dataset, result.of_kind("tokens_trend")),
        *summaries(result.dataset, result.of_kind("size_trend")),
        *as_table(twins, "Each model beside the plain one of its size and tokens.", style, columns),
    ]


def _worth(result: ParameterReuseResult, style: PageStyle) -> Content:
    spec = result.dataset.spec
    level = None if spec.evidence == "described" else spec.level_of("worth_per_param")
    worth = steps.estimate_worth(result.models, result.baseline, spec.law, level)
    titled = worth.assign(panel=worth["kind"].map(_WORTH))
    panels = plot.each(plot.each_model, titled, "panel", y="estimate", no_effect=1, labels=spec.labels)
    caption = "The plain model of equal loss, over each model's own size and cost. Above 1, reuse saves."
    stored, total = worth[worth["kind"] == "worth_per_param"], len(result.of_kind("worth_per_param"))
    columns = _HEADINGS | {"plain_params": "Plain model", "estimate": "Plain ÷ stored"}
    reached = f"The baseline reaches the loss of {len(stored) or 'none'} of the {total} reuse models."
    return [
        *as_figure(panels, caption, "worth-by-size", style),
        " ".join(finding.summary for finding in result.of_kind("effective_params")),
        *(as_table(stored, reached, style, columns) or [reached]),
    ]
