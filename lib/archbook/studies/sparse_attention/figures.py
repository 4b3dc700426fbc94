"""The sections of a one-file report on sparse attention. The chapters draw the same figures."""

from archbook import plot
from archbook.data.model import group_by
from archbook.findings.frame import findings_frame
from archbook.findings.result import Result
from archbook.judge.finals import scores_frame
from archbook.plot.forest import interval_figure, summaries_by_slice
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.scaling_curves import laws_table, scaling_figure
from archbook.plot.section import Content, Section
from archbook.plot.tables import as_table
from archbook.studies import sparse_attention as steps
from archbook.studies.sparse_attention.documents import SwapResult
from archbook.studies.sparse_attention.recipe import STUDY, WITH_ATTENTION, SparseAttentionResult

_GAP_IN_NATS = "Gap in loss (nats)"


def sections(result: SparseAttentionResult | SwapResult) -> dict[str, Section]:
    style = PageStyle.of(result.dataset, result.opening_slice("gap"), STUDY.baseline_colour)
    if isinstance(result, SwapResult):
        return {
            "curves": Section("Loss by position", lambda: _by_position(result, style)),
            "documents": Section("The gap in each document", lambda: _by_document(result, style)),
        }
    page = {
        "curves": Section("Loss against compute", lambda: _curves(result, style)),
        "sizes": Section("The gap at each size", lambda: _sizes(result, style)),
    }
    if len(result.scaling.slices) > 1:
        page["slices"] = Section("The gap in each slice", lambda: _slices(result, style))
    page["multiplier"] = Section(
        "The gap as compute", lambda: _summaries(result, "compute_multiplier", style)
    )
    if not steps.fit_laws(result.scaling.finals).empty:
        page["laws"] = Section("Fitted laws", lambda: laws_table(result.dataset, result.scaling, style))
    if result.costs is not None:
        page["cost"] = Section("What attention costs", lambda: _cost(result, style))
    return page


def _summaries(result: Result, kind: str, style: PageStyle) -> Content:
    return summaries_by_slice(result.dataset, result.of_kind(kind), style.opening)


def _curves(result: SparseAttentionResult, style: PageStyle) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    figure = scaling_figure(dataset, result.scaling, findings_frame(gaps), style, dataset.spec.axes)
    # The answer above speaks for the opening slice.
    others = [finding for finding in gaps if finding.slice != style.opening]
    return [*figure, *summaries_by_slice(dataset, others, style.opening)]


def _sizes(result: SparseAttentionResult, style: PageStyle) -> Content:
    gaps = steps.gap_at_each_size(result.scaling.pairs)
    columns = {"variant": "Variant", "size": "Size", "loss": "Its loss"}
    columns |= {"baseline_loss": "Baseline's", "gap": "Gap (%)"}
    table = as_table(gaps, "The final loss at each size.", style, columns, by_slice=True)
    return [*table, *_summaries(result, "gap_trend", style)]


def _slices(result: SparseAttentionResult, style: PageStyle) -> Content:
    panels = group_by(result.of_kind("gap"), lambda finding: style.label(finding.variant))
    baseline = style.label(result.scaling.baseline)
    caption = f"The loss gap to {baseline} in each slice, at the middle of the range of compute"
    return interval_figure(result.dataset, "gap-by-slice", panels, "Loss gap (%)", caption)


def _cost(result: SparseAttentionResult, style: PageStyle) -> Content:
    assert result.costs is not None
    sparsity = dict.fromkeys(
        f"With blocks of {row['block_size']:,.0f} and top-{row['top_k']:.0f} in a context of "
        f"{row['context']:,.0f}, {style.label(row['variant'])} skips {row['skipped_last']:.1%} of the keys "
        f"at the last position, and {row['skipped_causal']:.1%} of all causal query-key pairs."
        for row in result.costs.query("skipped_causal > 0").to_dict("records")
    )
    caption = "Training compute in PFLOP/s-days, counted from each model's shape."
    columns = {"size": "Size", "variant": "Variant", "six_nd": "6ND", "with_attention": "With attention"}
    table = as_table(result.costs.sort_values("six_nd", kind="stable"), caption, style, columns)
    return [*sparsity, *table, *_summaries(result, WITH_ATTENTION.kind, style)]


def _by_position(result: SwapResult, style: PageStyle) -> Content:
    scores = scores_frame(result.comparisons, has_axis=False).fillna({"slice": "all"})
    means = scores.groupby(["variant", "slice"], sort=False, as_index=False).agg(loss=("score", "mean"))
    losses = plot.curves(means, "slice", "loss") + plot.points(means, "slice", "loss")
    gaps = findings_frame(result.of_kind("gap")).fillna({"slice": "all"})
    line = plot.curves(gaps, "slice", "estimate") + plot.points(gaps, "slice", "estimate")
    difference = plot.titled(plot.rule(y=0) + plot.band(gaps, "slice") + line, y=_GAP_IN_NATS)
    caption = (
        f"Each arm's mean loss, and its gap to {style.label(result.study.baseline)} on the same text. "
        f"Bars are {100 * result.dataset.spec.level:g}% intervals, each taken alone."
    )
    return as_figure([losses, difference], caption, "loss-by-position", style)


def _by_document(result: SwapResult, style: PageStyle) -> Content:
    """For the slice that the page opens on."""
    scores = scores_frame([gap for gap in result.comparisons if gap.slice == style.opening], has_axis=False)
    pairs = steps.pair_by_document(scores, result.study.baseline).sort_values("gap")
    chart = plot.titled(plot.rule(x=0) + plot.points(pairs, "gap", "document"), x=_GAP_IN_NATS)
    means = [finding for finding in result.of_kind("gap") if finding.slice == style.opening]
    caption = f"The gap in loss to {style.label(result.study.baseline)}"
    if style.opening:
        caption += f" at {style.label(style.opening)}"
    return [
        *interval_figure(result.dataset, "gaps", {"": means}, _GAP_IN_NATS, caption),
        *as_figure([chart], f"{caption}, in each document.", "each-document", style),
    ]
