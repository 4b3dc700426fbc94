"""The sections of a page whose units are documents."""

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel, Series, layered
from archbook.charts.intervals import interval_figure
from archbook.charts.parts import HEIGHT, column_title, linear_axis, rule_at, tooltips, variant_legend
from archbook.charts.section import Content, Section
from archbook.phrases import listed
from archbook.studies.sparse_attention.documents import Swapped


def sections(result: Swapped) -> dict[str, Section]:
    return {
        "curves": Section("Loss by position", lambda: _by_position(result)),
        "documents": Section("The gap in each document", lambda: _by_document(result)),
    }


def _legend(result: Swapped) -> dict[str, Series]:
    return variant_legend(result.dataset, result.study.variants, theme.RED)


def _by_position(result: Swapped) -> Content:
    dataset, study, legend = result.dataset, result.study, _legend(result)
    arms = {(study.baseline, at): basis.theirs for (_, at), basis in study.bases.items()}
    arms |= {key: basis.ours for key, basis in study.bases.items()}
    gaps = {(f.variant, f.slice): f for f in result.of_kind("gap") if f.estimate is not None}
    rows = []
    for (name, at), arm in arms.items():
        row: dict[str, object] = {"series": dataset.label(name), "slice": dataset.label(at or "all")}
        if gap := gaps.get((name, at)):
            row |= dict(zip(("gap", "low", "high"), (gap.estimate, *(gap.interval or ())), strict=False))
        rows += [row | {"loss": arm.values.mean()}] if arm.scores else []
    data = pd.DataFrame(rows).reindex(columns=["series", "slice", "loss", "gap", "low", "high"])
    place, series = column_title(dataset, "slice", "Slice"), [*legend.values()]
    x = alt.X("slice:O", title=place, sort=[*data["slice"].unique()], axis=alt.Axis(labelAngle=-45))
    tips = tooltips(data, series="Variant", slice=place, loss="Loss", gap="Gap", low="From", high="To")

    def panel(column: str, title: str, *under: Panel) -> Panel:
        y = alt.Y(f"{column}:Q", **linear_axis(title))
        chart = alt.Chart(data.dropna(subset=column)).encode(x=x, y=y, tooltip=tips)
        line = chart.mark_line().encode(**theme.by_series(series, dash=True))
        points = chart.mark_point(size=30).encode(**theme.by_series(series, shape=True))
        return layered(*under, line, points).properties(height=HEIGHT)

    bars = alt.Chart(data.dropna(subset="low")).mark_rule(strokeWidth=1.5)
    bars = bars.encode(x=x, y=alt.Y("low:Q"), y2=alt.Y2("high:Q"), **theme.by_series(series))
    baseline = dataset.label(study.baseline)
    return [
        Figure(
            "loss-by-position",
            [panel("loss", "Loss (nats)"), panel("gap", "Gap in loss (nats)", rule_at(0), bars)],
            f"Each arm's mean loss, and its gap to {baseline} on the same text. "
            f"Bars are {100 * dataset.spec.level:g}% intervals, each taken alone.",
            f"Loss in each slice for {listed(entry.label for entry in series)}.",
            data,
            series,
        )
    ]


def _by_document(result: Swapped) -> Content:
    dataset, study, where = result.dataset, result.study, result.opening_slice("gap")
    matcher, legend, rows = study.estimator([where]), _legend(result), []
    for name in study.variants:
        ours, theirs = map(matcher.by_pair, study.bases[name, where].arms)
        rows += [(dataset.label(name), key, ours[key] - theirs[key]) for key in ours if key in theirs]
    data = pd.DataFrame(rows, columns=["series", "unit", "gap"])
    at = f" at {dataset.label(where)}" if where else ""
    what = f"The gap in loss to {dataset.label(study.baseline)}{at}"
    means = [f for f in result.of_kind("gap") if f.slice == where]
    content = [*interval_figure(dataset, "gaps", {"": means}, "Gap in loss (nats)", what)]
    if data.empty:
        return content
    series, unit = [legend[name] for name in study.variants], str(study.pair)
    order = [*data.groupby("unit")["gap"].mean().sort_values().index]
    points = alt.Chart(data).mark_point(size=45)
    points = points.encode(
        x=alt.X("gap:Q", **linear_axis("Gap in loss (nats)")),
        y=alt.Y("unit:N", title=None, sort=order),
        tooltip=tooltips(data, series="Variant", unit=unit.capitalize(), gap="Gap"),
        **theme.by_series(series, shape=True),
    )
    panel = layered(rule_at(0, "x"), points).properties(height=min(20 * len(order), 3 * HEIGHT))
    caption = f"{what}, in each {unit}."
    return [*content, Figure("each-document", [panel], caption, caption, data, series)]
