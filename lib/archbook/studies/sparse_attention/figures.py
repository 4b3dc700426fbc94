"""The sections of a one-file report on sparse attention. The chapters draw the same figures."""

from archbook import plot
from archbook.judge.finals import scores_frame
from archbook.plot.section import Content, Section
from archbook.plot.tables import summaries_by_slice
from archbook.studies import sparse_attention as steps
from archbook.studies.shared_figures import Page, laws_table, scaling_figure
from archbook.studies.sparse_attention.documents import SwapResult
from archbook.studies.sparse_attention.recipe import STUDY, WITH_ATTENTION, SparseAttentionResult

_GAP_IN_NATS = "Gap in loss (nats)"


def sections(result: SparseAttentionResult | SwapResult) -> dict[str, Section]:
    page = Page(result, STUDY.baseline_colour)
    if isinstance(result, SwapResult):
        page.add("curves", "Loss by position", _by_position)
        page.add("documents", "The gap in each document", _by_document)
        return page.sections
    page.add("curves", "Loss against compute", _curves)
    page.add("sizes", "The gap at each size", _sizes)
    if len(result.scaling.slices) > 1:
        page.add("slices", "The gap in each slice", _slices)
    page.add("multiplier", "The gap as compute", lambda *_: _summaries(page, "compute_multiplier"))
    if not steps.fit_laws(result.scaling.finals).empty:
        page.add("laws", "Fitted laws", laws_table)
    if result.costs is not None:
        page.add("cost", "What attention costs", _cost)
    return page.sections


def _summaries(page: Page, kind: str) -> Content:
    return summaries_by_slice(page.result.dataset, page.result.of_kind(kind), page.style.opening)


def _curves(result: SparseAttentionResult, page: Page) -> Content:
    figure = scaling_figure(page, result.scaling, "gap", page.spec.axes)
    # The answer above speaks for the opening slice.
    others = [finding for finding in result.of_kind("gap") if finding.slice != page.style.opening]
    return [*figure, *summaries_by_slice(result.dataset, others, page.style.opening)]


def _sizes(result: SparseAttentionResult, page: Page) -> Content:
    gaps = steps.gap_at_each_size(result.scaling.pairs)
    columns = {"variant": "Variant", "size": "Size", "loss": "Its loss"}
    columns |= {"baseline_loss": "Baseline's", "gap": "Gap (%)"}
    table = page.table(gaps, columns, "The final loss at each size.", by_slice=True)
    return [*table, *_summaries(page, "gap_trend")]


def _slices(result: SparseAttentionResult, page: Page) -> Content:
    caption = f"The loss gap to {page.baseline_label} in each slice, at the middle of the range of compute."
    return page.intervals("gap-by-slice", page.findings("gap"), caption, "variant")


def _cost(result: SparseAttentionResult, page: Page) -> Content:
    assert result.costs is not None
    sparsity = dict.fromkeys(
        f"With blocks of {row['block_size']:,.0f} and top-{row['top_k']:.0f} in a context of "
        f"{row['context']:,.0f}, {page.label(row['variant'])} skips {row['skipped_last']:.1%} of the keys "
        f"at the last position, and {row['skipped_causal']:.1%} of all causal query-key pairs."
        for row in result.costs.query("skipped_causal > 0").to_dict("records")
    )
    caption = "Training compute in PFLOP/s-days, counted from each model's shape."
    columns = {"size": "Size", "variant": "Variant", "six_nd": "6ND", "with_attention": "With attention"}
    table = page.table(result.costs.sort_values("six_nd", kind="stable"), columns, caption)
    return [*sparsity, *table, *_summaries(page, WITH_ATTENTION.kind)]


def _by_position(result: SwapResult, page: Page) -> Content:
    scores = scores_frame(result.comparisons, has_axis=False).fillna({"slice": "all"})
    means = scores.groupby(["variant", "slice"], sort=False, as_index=False).agg(loss=("score", "mean"))
    losses = plot.curves(means, "slice", "loss") + plot.points(means, "slice", "loss")
    gaps = page.findings("gap").fillna({"slice": "all"})
    line = plot.curves(gaps, "slice", "estimate") + plot.points(gaps, "slice", "estimate")
    difference = plot.titled(plot.rule(y=0) + plot.band(gaps, "slice") + line, y=_GAP_IN_NATS)
    caption = (
        f"Each arm's mean loss, and its gap to {page.baseline_label} on the same text. "
        f"Bars are {100 * page.spec.level:g}% intervals, each taken alone."
    )
    return page.figure("loss-by-position", [losses, difference], caption)


def _by_document(result: SwapResult, page: Page) -> Content:
    """For the slice that the page opens on."""
    scores = scores_frame(
        [gap for gap in result.comparisons if gap.slice == page.style.opening], has_axis=False
    )
    pairs = steps.pair_by_document(scores, result.study.baseline).sort_values("gap")
    chart = plot.titled(plot.rule(x=0) + plot.points(pairs, "gap", "document"), x=_GAP_IN_NATS)
    means = page.findings("gap").fillna({"slice": ""})
    means = means[means["slice"] == (page.style.opening or "")]
    caption = f"The gap in loss to {page.baseline_label}"
    if page.style.opening:
        caption += f" at {page.label(page.style.opening)}"
    return [
        *page.intervals("gaps", means, f"{caption}."),
        *page.figure("each-document", [chart], f"{caption}, in each document."),
    ]
