"""The sections of a sparse-attention page."""

import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Series
from archbook.charts.intervals import interval_figure, interval_text
from archbook.charts.parts import column_title, variant_legend
from archbook.charts.scaling import COMPUTE, curves_figure, laws_table, size_gaps_figure
from archbook.charts.section import Content, Section, Table
from archbook.findings import words
from archbook.studies.sparse_attention.recipe import WITH_ATTENTION, SparseAttention


def sections(result: SparseAttention) -> dict[str, Section]:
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


def _sentences(result: SparseAttention, kind: str) -> list[str]:
    opening = result.opening_slice("gap")
    return [finding.summary for finding in result.of_kind(kind) if finding.slice == opening]


def _curves(result: SparseAttention) -> Content:
    dataset, opening = result.dataset, result.opening_slice("gap")
    loss = column_title(dataset, "loss", "Loss")
    return curves_figure(dataset, result.scaling, _legend(result), opening, loss, dataset.spec.axes)


def _sizes(result: SparseAttention) -> Content:
    gaps, opening = result.of_kind("gap"), result.opening_slice("gap")
    figure = size_gaps_figure(result.dataset, result.scaling, gaps, _legend(result), opening)
    return [*figure, " ".join(_sentences(result, "gap_trend"))]


def _slices(result: SparseAttention) -> Content:
    dataset, gaps = result.dataset, result.of_kind("gap")
    panels = {dataset.label(v): [f for f in gaps if f.variant == v] for v in result.scaling.variants}
    what = f"The loss gap to {dataset.label(result.scaling.baseline)} at mid-range, in each slice"
    return interval_figure(dataset, "gap-by-slice", panels, "Loss gap (%)", what)


def _multiplier(result: SparseAttention) -> Content:
    content: list[str | Table] = [" ".join(_sentences(result, "compute_multiplier"))]
    if len(result.scaling.slices) > 1:
        rows = [
            (result.dataset.label(f.slice or ""), result.dataset.label(f.variant or ""), *interval_text(f))
            for f in result.of_kind("compute_multiplier")
        ]
        frame = pd.DataFrame(rows, columns=["Slice", "Variant", "Multiplier", "95% interval"])
        content.append(Table(frame, "The multiplier in every slice", folded=True))
    return content


def _laws(result: SparseAttention) -> Content:
    dataset, found = result.dataset, result.scaling
    tables = laws_table(dataset, found, [result.opening_slice("gap")])
    return tables + (laws_table(dataset, found, list(found.slices), folded=True) if found.slices[1:] else [])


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
    frame = pd.DataFrame(
        {
            "Size": row["size"],
            "Variant": label(row["variant"]),
            "6ND": _three_digits(row["six_nd"]),
            "With attention": _three_digits(row["with_attention"]),
            "Attention's share": f"{1 - row['six_nd'] / row['with_attention']:.0%}",
        }
        for row in sorted(costs, key=lambda row: row["six_nd"])
    )
    return [
        " ".join(sparsity),
        Table(frame, f"Training compute in {COMPUTE}, counted from each model's shape."),
        " ".join(_sentences(result, WITH_ATTENTION.kind)),
    ]


def _three_digits(value: float) -> str:
    return f"{value:#.3g}" if 1e-3 <= value < 99.95 else words.short(value)
