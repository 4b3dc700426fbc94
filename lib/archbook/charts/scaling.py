"""Loss against compute: the curves with their fitted laws, the gap at each size, and the laws as a table."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import altair as alt
import numpy as np
import pandas as pd

from archbook.analysis.scaling import Scaling, arm
from archbook.charts import theme
from archbook.charts.figure import Figure, Series
from archbook.charts.parts import HEIGHT, Range, chooser, linear_axis, log_axis, log_range, rule_at, tooltips
from archbook.charts.section import Table
from archbook.charts.thinning import points_per_curve, saved_points, thin
from archbook.findings import words
from archbook.findings.types import Finding
from archbook.phrases import counted, listed
from archbook.runs import Dataset

COMPUTE = "PFLOP/s-days"


def curves_figure(
    dataset: Dataset,
    found: Scaling,
    legend: dict[str, Series],
    opening: str | None,
    loss: str,
    axes: dict[str, Range],
) -> list[Figure]:
    most = points_per_curve(len(found.runs))
    frames = []
    for number, run in enumerate(found.runs):
        kept = thin(run.x, run.y, most, log=True)
        names = {"size": run.size, "seed": run.seed, "status": run.failure or "finished", "run": number}
        frames.append(
            pd.DataFrame(
                _keys(dataset, run.variant, run.slice) | names | {"compute": run.x[kept], "loss": run.y[kept]}
            )
        )
    curves = pd.concat(frames, ignore_index=True)
    if curves.empty:
        return []
    finals = pd.DataFrame(
        [
            _keys(dataset, *key) | {"size": size, "compute": point.compute, "loss": point.loss}
            for key, points in found.points.items()
            for size, point in points.items()
        ],
        columns=["series", "slice", "size", "compute", "loss"],
    )
    x_range = log_range(curves["compute"], axes.get("compute"))
    grid = np.geomspace(*x_range, 24 if any(law.floor for law in found.laws.values()) else 2)
    laws = [
        pd.DataFrame(_keys(dataset, *key) | {"compute": grid, "loss": law.loss(grid)})
        for key, law in found.laws.items()
    ]
    # A run that blew up leaves the picture, rather than flatten all the others.
    sound = curves[curves["status"] != "diverged"]
    y_range = log_range((sound if len(sound) else curves)["loss"], axes.get("loss"))

    series = [replace(entry, dash="dashed" if found.laws else "solid") for entry in legend.values()]
    position = {
        "x": alt.X("compute:Q", **log_axis(COMPUTE, x_range)),
        "y": alt.Y("loss:Q", **log_axis(loss, y_range)),
    }
    if len(found.slices) > 1:
        position["y"]["axis"]["title"] = alt.ExprRef(f"{json.dumps(loss + ' ')} + chosen_slice")
    titles = {"series": "Variant", "size": "Size", "seed": "Seed", "compute": COMPUTE, "loss": loss}
    layers = [
        alt.Chart(curves)
        .mark_line(strokeWidth=1.1, opacity=0.75, clip=True)
        .encode(
            detail="run:N",
            tooltip=tooltips(curves, **titles, status="Run"),
            **position,
            **theme.by_series(series),
        )
    ]
    if laws:
        projections = pd.concat(laws, ignore_index=True)
        layers.append(
            alt.Chart(projections)
            .mark_line(clip=True, strokeDash=theme.DASHES["dashed"])
            .encode(
                tooltip=tooltips(projections, series="Projection of"), **position, **theme.by_series(series)
            )
        )
    layers.append(
        alt.Chart(finals)
        .mark_point(clip=True)
        .encode(tooltip=tooltips(finals, **titles), **position, **theme.by_series(series, shape=True))
    )
    data, thinned = saved_points(found.runs, "compute", "loss")
    has_curves = any(len(run.x) > 1 for run in found.runs)
    caption = [
        "Loss against training compute, on log axes.",
        "Each thin line is one run, and markers are the final losses."
        if has_curves
        else "Markers are the final losses.",
        "Each dashed projection is a law fitted to the markers; no verdict rests on it beyond them."
        if laws
        else "",
        thinned,
    ]
    drawn = listed(entry.label for entry in series)
    return [
        Figure(
            "scaling",
            [_by_slice(dataset, found, opening, layers)],
            " ".join(filter(None, caption)),
            f"Loss against compute for {drawn}, at {counted(curves['size'].nunique(), 'size')}.",
            data,
            series,
        )
    ]


def size_gaps_figure(
    dataset: Dataset, found: Scaling, gaps: Sequence[Finding], legend: dict[str, Series], opening: str | None
) -> list[Figure]:
    """`gaps` has a finding for each of the contrasts."""
    sizes, middles = [], []
    for contrast, finding in zip(found.contrasts, gaps, strict=True):
        if comparison := contrast.comparison:
            keys, ours = _keys(dataset, contrast.variant, contrast.slice), arm(contrast.ours)
            columns = {"size": list(contrast.ours), "compute": ours.size, "gap": comparison.gaps}
            sizes.append(pd.DataFrame(keys | columns))
            low, high = finding.interval or (np.nan, np.nan)
            # Variants of the same sizes share a middle, so their bars are nudged apart.
            nudge = 7 * (found.variants.index(contrast.variant) - (len(found.variants) - 1) / 2)
            middles.append(
                keys
                | {"compute": ours.middle, "gap": finding.estimate, "low": low, "high": high, "nudge": nudge}
            )
    if not sizes:
        return []
    points, bars = pd.concat(sizes, ignore_index=True), pd.DataFrame(middles)
    series = [legend[variant] for variant in found.variants]
    x = alt.X("compute:Q", **log_axis(COMPUTE, log_range(points["compute"])))
    y = alt.Y("gap:Q", **linear_axis("Loss gap (%)"))
    tips = tooltips(bars, series="Variant", gap="Gap at mid-range (%)", low="95% interval from", high="to")
    middle = alt.Chart(bars).encode(x=x, tooltip=tips, **theme.by_series(series))
    nudged = alt.ExprRef("datum.nudge")
    layers = [
        rule_at(0),
        middle.mark_rule(strokeWidth=7, opacity=0.35, xOffset=nudged).encode(y="low:Q", y2="high:Q"),
        middle.mark_tick(orient="horizontal", size=16, thickness=2.5, opacity=1, xOffset=nudged).encode(y=y),
        alt.Chart(points)
        .mark_point()
        .encode(
            x=x,
            y=y,
            tooltip=tooltips(points, series="Variant", size="Size", compute=COMPUTE, gap="Gap (%)"),
            **theme.by_series(series, shape=True),
        ),
    ]
    baseline = dataset.label(found.baseline)
    interval = ", with its 95% interval" if bars["low"].notna().any() else ""
    data = pd.concat({"size": points, "mid-range": bars.drop(columns="nudge")}, names=["row"])
    return [
        Figure(
            "gap-by-size",
            [_by_slice(dataset, found, opening, layers).properties(height=220)],
            f"The loss gap to {baseline} at each size; above zero is worse. The short line is the gap at the "
            f"middle of the range{interval}.",
            f"The loss gap to {baseline} against compute, one marker a size.",
            data.reset_index(level=0),
            series,
        )
    ]


def laws_table(
    dataset: Dataset, found: Scaling, slices: list[str | None], *, folded: bool = False
) -> list[Table]:
    laws = dataset.tables.get("laws", pd.DataFrame()).to_dict("records")
    printed = {(law["variant"], law.get("slice")): law for law in laws}
    rows = []
    for where, variant in product(slices, (*found.variants, found.baseline)):
        if law := found.laws.get((variant, where)):
            interval = law.exponent.interval() if dataset.spec.evidence != "described" else None
            theirs = printed.get((variant, where))
            rows.append(
                {
                    "Slice": where and dataset.label(where),
                    "Variant": dataset.label(variant),
                    "E": words.number(law.floor) if law.floor else None,
                    "a": f"{law.coefficient:#.4g}",
                    "b": words.number(law.exponent.value, 3),
                    "b, 95% interval": interval and words.span(interval, places=3),
                    "Printed a": theirs and words.plain(theirs["coefficient"]),
                    "Printed b": theirs and words.plain(theirs["exponent"]),
                }
            )
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    caption = f"Our fit of L = {'E + ' * ('E' in frame)}a·Cᵇ, with C in {COMPUTE}."
    return [Table(frame, "The laws of every slice" if folded else caption, folded)] if rows else []


def _keys(dataset: Dataset, variant: str, where: str | None) -> dict[str, object]:
    return {"series": dataset.label(variant), "slice": where and dataset.label(where)}


def _by_slice(
    dataset: Dataset, found: Scaling, opening: str | None, layers: list[alt.Chart]
) -> alt.LayerChart:
    """One slice at a time, chosen from a list."""
    if len(found.slices) == 1:
        return alt.LayerChart(layer=layers, height=HEIGHT)
    options = [dataset.label(where or "") for where in found.slices]
    chosen = chooser(
        "chosen_slice", dataset.spec.labels.get("slice", "Slice"), options, dataset.label(opening or "")
    )
    shown = [
        layer.transform_filter("!isValid(datum.slice) || datum.slice === chosen_slice") for layer in layers
    ]
    return alt.LayerChart(layer=shown, height=HEIGHT).add_params(chosen)
