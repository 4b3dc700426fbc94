"""The sections of a sparse-attention page."""

from collections.abc import Callable, Sequence

import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Series
from archbook.charts.intervals import interval_figure, interval_texts, summaries
from archbook.charts.parts import column_title, variant_legend
from archbook.charts.scaling import laws_table, scaling_figure, size_gaps_table
from archbook.charts.section import BySlice, Content, Section, Table
from archbook.studies.sparse_attention import document_figures
from archbook.studies.sparse_attention.documents import Swapped
from archbook.studies.sparse_attention.recipe import WITH_ATTENTION, SparseAttention
from archbook.wording import words


def sections(result: SparseAttention | Swapped) -> dict[str, Section]:
    if isinstance(result, Swapped):
        return document_figures.sections(result)
    found = {
        "curves": Section("Loss against compute", lambda: _curves(result)),
        "sizes": Section("The gap at each size", lambda: _sizes(result)),
        "slices": Section("The gap in each slice", lambda: _slices(result)),
        "multiplier": Section("The gap as compute", lambda: _multiplier(result)),
        "laws": Section("Fitted laws", lambda: _laws(result)),
        "cost": Section("What attention costs", lambda: _cost(result)),
    }
    if len(result.scaling.slices) == 1:
        del found["slices"]
    if not result.scaling.laws:
        del found["laws"]
    if result.costs is None:
        del found["cost"]
    return found


def _legend(result: SparseAttention) -> dict[str, Series]:
    return variant_legend(result.dataset, result.scaling.variants, theme.RED)


def _by_slice(result: SparseAttention, draw: Callable[[str | None], Sequence[Table | str]]) -> Content:
    slices, label = result.scaling.slices, result.dataset.label
    if len(slices) == 1:
        return draw(slices[0])
    parts = {label(where or ""): draw(where) for where in slices}
    return [BySlice(parts, label(result.opening_slice("gap") or ""))]


def _summaries(result: SparseAttention, kind: str, where: str | None) -> list[Table | str]:
    return summaries(result.dataset, [finding for finding in result.of_kind(kind) if finding.slice == where])


def _curves(result: SparseAttention) -> Content:
    dataset, opening, gaps = result.dataset, result.opening_slice("gap"), result.of_kind("gap")
    loss = column_title(dataset, "loss", "Loss")
    figure = scaling_figure(dataset, result.scaling, gaps, _legend(result), opening, loss, dataset.spec.axes)
    # The answer above speaks for the opening slice.
    return [*figure, *_by_slice(result, lambda at: [] if at == opening else _summaries(result, "gap", at))]


def _sizes(result: SparseAttention) -> Content:
    dataset, found = result.dataset, result.scaling
    return _by_slice(
        result, lambda at: [*size_gaps_table(dataset, found, at), *_summaries(result, "gap_trend", at)]
    )


def _slices(result: SparseAttention) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    panels = {dataset.label(v): [f for f in gaps if f.variant == v] for v in result.scaling.variants}
    baseline = dataset.label(result.scaling.baseline)
    what = f"The loss gap to {baseline} in each slice, at the middle of the range of compute"
    return interval_figure(dataset, "gap-by-slice", panels, "Loss gap (%)", what)


def _multiplier(result: SparseAttention) -> Content:
    content = [*_by_slice(result, lambda at: _summaries(result, "compute_multiplier", at))]
    if len(result.scaling.slices) > 1:
        label, findings = result.dataset.label, result.of_kind("compute_multiplier")
        rows = [
            (label(f.slice or ""), label(f.variant or ""), *texts)
            for f, texts in zip(findings, interval_texts(findings), strict=True)
        ]
        frame = pd.DataFrame(
            rows, columns=["Slice", "Variant", "Multiplier", f"{100 * result.dataset.spec.level:g}% interval"]
        )
        content.append(Table(frame, "The multiplier in every slice", folded=True))
    return content


def _laws(result: SparseAttention) -> Content:
    dataset, found = result.dataset, result.scaling
    every = laws_table(dataset, found, list(found.slices), folded=True) if found.slices[1:] else []
    return [*_by_slice(result, lambda at: laws_table(dataset, found, [at])), *every]


def _cost(result: SparseAttention) -> Content:
    assert result.costs is not None
    costs, label = result.costs.to_dict("records"), result.dataset.label
    sparsity = dict.fromkeys(
        f"With blocks of {row['block_size']:,.0f} and top-{row['top_k']:.0f} in a context of "
        f"{row['context']:,.0f}, {label(row['variant'])} skips {row['skipped_last']:.1%} of the keys "
        f"at the last position, and {row['skipped_causal']:.1%} of all causal query-key pairs."
        for row in costs
        if row["skipped_causal"] > 0
    )
    unit, per_day = words.compute_unit(float(result.costs["six_nd"].median()))
    frame = pd.DataFrame(
        {
            "Size": row["size"],
            "Variant": label(row["variant"]),
            "6ND": _three_digits(row["six_nd"] * per_day),
            "With attention": _three_digits(row["with_attention"] * per_day),
            "Attention's share": f"{1 - row['six_nd'] / row['with_attention']:.0%}",
        }
        for row in sorted(costs, key=lambda row: row["six_nd"])
    )
    return [
        *sparsity,
        Table(frame, f"Training compute in {unit}, counted from each model's shape."),
        *_by_slice(result, lambda at: _summaries(result, WITH_ATTENTION.kind, at)),
    ]


def _three_digits(value: float) -> str:
    return f"{value:#.3g}" if 1e-3 <= value < 99.95 else words.short(value)
