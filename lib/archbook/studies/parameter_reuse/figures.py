"""The sections of a parameter-reuse page."""

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel
from archbook.charts.intervals import interval_figure
from archbook.charts.parts import HEIGHT, column_title, log_axis, log_range, tooltips, variant_legend
from archbook.charts.section import Content, Section, Table
from archbook.findings import words
from archbook.phrases import listed
from archbook.studies.parameter_reuse.recipe import AXES, ParameterReuse

_COLOURS = (theme.PURPLE, theme.BLUE, theme.YELLOW, theme.GREEN, theme.RED, theme.PINK)
_TITLES = {
    "unrolled": ("Unrolled: each use of a weight counted", "Parameters, including reuse (non-embedding)"),
    "stored": ("Stored: each weight counted once", "Parameters (non-embedding)"),
}


def sections(result: ParameterReuse) -> dict[str, Section]:
    return {
        "curves": Section("Loss against parameters", lambda: _curves(result)),
        "gaps": Section("The gap on each axis", lambda: _gaps(result)),
        "plain": Section("The plain model of equal loss", lambda: _plain(result)),
    }


def _curves(result: ParameterReuse) -> Content:
    dataset, counts = result.dataset, [AXES[axis] for axis in result.axes]
    legend = list(variant_legend(dataset, result.variants, theme.GREY, _COLOURS, ["solid"]).values())
    models, runs = (
        frame.assign(series=frame["variant"].map(dataset.label)) for frame in (result.models, result.runs)
    )
    reusing = models[models["variant"] != result.baseline]
    curve = result.baseline_curve.assign(series=legend[-1].label, params_unrolled=lambda f: f["params"])
    loss = column_title(dataset, "loss", "Loss")
    x_range = log_range([*runs[counts].to_numpy().ravel(), *curve["params"]], dataset.spec.axes.get("params"))
    y_range = log_range([*runs["loss"], *curve["loss"]], dataset.spec.axes.get("loss"))
    has_seeds = len(runs) > len(models)

    def panel(axis: str) -> Panel:
        title, name = _TITLES[axis]
        place = {
            "x": alt.X(f"{AXES[axis]}:Q", **log_axis(name, x_range, most=5)),
            "y": alt.Y("loss:Q", **log_axis(loss, y_range)),
        }
        tips = tooltips(models, series="Variant", params="Stored", params_unrolled="Unrolled", loss=loss)
        lines = {**place, **theme.by_series(legend, dash=True)}
        marks = {**place, **theme.by_series(legend, shape=True), "tooltip": tips}
        layers = [
            alt.Chart(curve).mark_line(clip=True).encode(tooltip=tooltips(curve, series="Baseline"), **lines),
            alt.Chart(reusing).mark_line(clip=True, strokeWidth=1.5).encode(tooltip=tips, **lines),
            *([alt.Chart(runs).mark_point(clip=True, size=16, opacity=0.5).encode(**marks)] * has_seeds),
            alt.Chart(models).mark_point(clip=True).encode(**marks),
        ]
        return alt.LayerChart(layer=layers, height=HEIGHT - 20, title=title)

    source = "the published law for" if dataset.spec.law else "the curve fitted to"
    caption = [
        "Final loss against parameters, on log axes.",
        "Both panels show the same models; only the count differs." if len(counts) > 1 else "",
        f"The dashed line is {source} {legend[-1].label}." if len(curve) else "",
        "Small markers are single seeds." if has_seeds else "",
    ]
    alt_text = f"Loss against parameters for {listed(series.label for series in legend)}."
    return [
        Figure(
            "loss-by-parameters",
            [panel(axis) for axis in reversed(result.axes)],
            " ".join(filter(None, caption)),
            f"{alt_text} {result.overview or ''}".strip(),
            result.runs.filter(["variant", "seed", *counts, "tokens", "loss"]),
            legend,
        )
    ]


def _gaps(result: ParameterReuse) -> Content:
    panels = {f"Per {axis} parameter": result.of_kind(f"gap_{axis}") for axis in reversed(result.axes)}
    baseline = result.dataset.label(result.baseline)
    what = f"The mean loss gap to {baseline} of the same size; below zero is better"
    return interval_figure(result.dataset, "gaps", panels, "Loss gap (%)", what)


def _plain(result: ParameterReuse) -> Content:
    label = result.dataset.label
    models = result.models.assign(ratio=lambda f: f["plain_params"] / f["params"])
    by_variant = {variant: models[models["variant"] == variant] for variant in result.variants}
    worth = [
        f"{words.span((ratios.min(), ratios.max()), places=2)} for {label(variant)}"
        for variant, rows in by_variant.items()
        if len(ratios := rows["ratio"].dropna())
    ]
    frame = pd.DataFrame(
        {
            "Variant": label(variant),
            "Stored": words.short(row["params"]),
            "Unrolled": words.short(row["params_unrolled"]) if "params_unrolled" in row else None,
            "Loss": f"{row['loss']:.3f}",
            "Plain model": words.short(row["plain_params"]) if np.isfinite(row["ratio"]) else "out of range",
            "Plain ÷ stored": f"{row['ratio']:.2f}×" if np.isfinite(row["ratio"]) else None,
        }
        for variant, rows in by_variant.items()
        for row in rows.to_dict("records")
    )
    unreached = any(rows["ratio"].isna().any() for rows in by_variant.values())
    beyond = ", where the baseline's runs reach that loss" if unreached else ""
    summary = (
        f"As a multiple of the stored parameters, the plain model's size is {listed(worth)}{beyond}."
        if worth
        else "No model's loss falls within the range that the baseline's runs cover."
    )
    caption = (
        "Each reuse model, and the size at which the baseline has the same loss. These have no intervals."
    )
    return [summary, *([Table(frame.dropna(axis=1, how="all"), caption)] if len(frame) else [])]
