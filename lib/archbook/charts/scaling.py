"""Loss against compute: the curves with their fitted laws, the gap at each size, and the laws as a table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.edges import at_edge
from archbook.charts.figure import Figure, Panel, Series, layered
from archbook.charts.gaps import fitted_gap, gap_layers, margins
from archbook.charts.parts import (
    HEIGHT,
    Range,
    band_caption,
    chooser,
    log_axis,
    log_axis_by_choice,
    log_range,
    saved,
    stacked,
    tooltips,
    zoomable,
)
from archbook.charts.section import Table
from archbook.charts.thinning import points_per_curve, saved_points, thin
from archbook.comparison.sizes import Scaling, arm
from archbook.phrases import counted, listed
from archbook.runs import Dataset
from archbook.wording import words
from archbook.wording.findings import Finding

SLICE_CHOICE = "chosen_slice"


def scaling_figure(
    dataset: Dataset,
    found: Scaling,
    gaps: Sequence[Finding],
    legend: dict[str, Series],
    opening: str | None,
    loss: str,
    axes: dict[str, Range],
) -> list[Figure]:
    """The curves beside the gaps. `gaps` has a finding for each of the contrasts."""
    curves = _curves(dataset, found)
    if curves.empty:
        return []
    finals = stacked(
        _keys(dataset, *key) | {"size": [size], "compute": point.compute, "loss": point.loss}
        for key, points in found.points.items()
        for size, point in points.items()
    )
    sound = curves[curves["status"] != "diverged"]  # or a run that blew up would flatten all the others
    sound = sound if len(sound) else curves
    has_curves = any(len(run.x) > 1 for run in found.runs)
    ends = finals if len(finals) else sound
    x_range = log_range(
        [*ends["compute"], ends["compute"].min() / (3 if has_curves else 1)], axes.get("compute")
    )
    whole_x = log_range([*curves["compute"], *x_range])
    grid = np.geomspace(*whole_x, 40 if any(law.floor for law in found.laws.values()) else 2)
    laws = stacked(
        _keys(dataset, *key) | {"compute": grid, "loss": law.loss(grid)} for key, law in found.laws.items()
    )
    unit, per_day = words.compute_unit(float(ends["compute"].median()))
    compute = f"Compute ({unit})"

    def x_axis(domain: Range) -> alt.X:
        return alt.X("compute:Q", **log_axis(compute, (domain[0] * per_day, domain[1] * per_day), 5))

    def chart(rows: pd.DataFrame) -> alt.Chart:
        return alt.Chart(in_unit(rows))

    def in_unit(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(compute=rows["compute"] * per_day) if len(rows) else rows

    series = [replace(entry, dash="dashed" if found.laws else "solid") for entry in legend.values()]
    y = _loss_axis(dataset, found, ends, loss, axes.get("loss"), has_curves)
    place: dict = {"x": x_axis(x_range), "y": y}
    titles = {"series": "Variant", "size": "Size", "seed": "Seed", "compute": compute, "loss": loss}
    layers = [
        chart(curves)
        .mark_line(strokeWidth=1.1, opacity=0.75 if len(series) <= 4 else 0.55, clip=True)
        .encode(
            detail=alt.Detail("run:N"),
            tooltip=tooltips(in_unit(curves), **titles, status="Run"),
            **place,
            **theme.by_series(series),
        )
    ]
    if len(laws):
        law_lines = chart(laws).mark_line(
            clip=True, strokeDash=theme.DASHES["dashed"], strokeWidth=1.5, tooltip=None
        )
        layers.append(law_lines.encode(**place, **theme.by_series(series)))
    if len(finals):
        tips = tooltips(in_unit(finals), **titles)
        layers.append(
            chart(finals)
            .mark_point(clip=True)
            .encode(tooltip=tips, **place, **theme.by_series(series, shape=True))
        )
    lost = curves[curves["status"] == "diverged"].drop_duplicates("run", keep="last")
    if len(lost):  # one that diverged early ends before the axis begins
        edge = at_edge(in_unit(lost.assign(compute=lost["compute"].clip(*log_range(ends["compute"])))), "up")
        tips = tooltips(lost, series="Variant", size="Size", seed="Seed", status="Run")
        layers.append(edge.encode(x=place["x"], tooltip=tips, **theme.by_series(series)))
    whole = (whole_x[0] * per_day, whole_x[1] * per_day), log_range(sound["loss"])
    panels = [zoomable(_by_slice(dataset, found, opening, layers), *whole).properties(title="Each arm")]

    sizes, lines, limits = _gaps(dataset, found, gaps)
    if len(sizes):
        layers = gap_layers(
            in_unit(sizes), in_unit(lines), limits, x_axis(log_range(sizes["compute"])), series
        )
        title = f"The difference from {dataset.label(found.baseline)}"
        panels.append(zoomable(_by_slice(dataset, found, opening, layers)).properties(title=title))
    points, thinned = saved_points(found.runs, "compute", "loss")
    caption = [
        "Loss against training compute, on log axes.",
        f"{'Each thin line is one run, and markers' if has_curves else 'Markers'} are the final losses.",
        "A triangle at the top is a run that diverged." if len(lost) else "",
        "Dashed lines are laws fitted to the markers; no verdict rests on them." if len(laws) else "",
        "The second panel has the gap at each size, where above zero is worse." if len(sizes) else "",
        band_caption(lines, "the interval of the line through a variant's gaps"),
        "Dotted lines mark the claimed margin." if len(limits) else "",
        thinned,
    ]
    if "slice" in points:
        points["slice"] = points["slice"].map(dataset.label, na_action="ignore")
    parts = {"run": points, "final_loss": finals, "fitted_law": laws, "gap": sizes, "fitted_gap": lines}
    names = listed(entry.label for entry in series)
    return [
        Figure(
            "scaling",
            panels,
            " ".join(filter(None, caption)),
            f"Loss against compute for {names}, at {counted(curves['size'].nunique(), 'size')}.",
            saved(
                **{
                    name: in_unit(rows).drop(columns="series", errors="ignore")
                    for name, rows in parts.items()
                }
            ),
            series,
        )
    ]


def _curves(dataset: Dataset, found: Scaling) -> pd.DataFrame:
    most = points_per_curve(len(found.runs))
    return stacked(
        _keys(dataset, run.variant, run.slice)
        | {"size": run.size, "seed": run.seed, "status": run.failure or "finished", "run": number}
        | {"compute": run.x[kept], "loss": run.y[kept]}
        for number, run in enumerate(found.runs)
        for kept in [thin(run.x, run.y, most, log=True)]
    )


def _loss_axis(
    dataset: Dataset, found: Scaling, finals: pd.DataFrame, title: str, fixed: Range | None, has_curves: bool
) -> alt.Y:
    """It opens on the final losses, with room above for the curves to come down through."""

    def near(losses: pd.Series) -> Range:
        low, high = log_range(losses if len(losses) else finals["loss"])
        return (
            log_range([], fixed)
            if fixed and fixed[0] > 0
            else (low, high * (high / low) ** (0.35 * has_curves))
        )

    if len(found.slices) == 1:
        return alt.Y("loss:Q", **log_axis(title, near(finals["loss"])))
    labels = [dataset.label(where or "") for where in found.slices]
    ranges = {label: near(finals["loss"][finals["slice"] == label]) for label in labels}
    return alt.Y("loss:Q", **log_axis_by_choice(title, SLICE_CHOICE, ranges))


def _gaps(dataset: Dataset, found: Scaling, gaps: Sequence[Finding]) -> tuple[pd.DataFrame, ...]:
    """The gap at each size, the line through them, and the ends of any claimed margin."""
    sizes, lines, limits = [], [], []
    for contrast, finding in zip(found.contrasts, gaps, strict=True):
        if (comparison := contrast.fit) and finding.estimate is not None:
            keys, compute = _keys(dataset, contrast.variant, contrast.slice), arm(contrast.ours).size
            sizes.append(keys | {"size": list(contrast.ours), "compute": compute, "gap": comparison.gaps})
            line = fitted_gap(compute, finding, comparison.trend).rename(columns={"at": "compute"})
            lines.append(keys | {str(name): column for name, column in line.items()})
            limits.append({"slice": keys["slice"], "gap": margins(finding)})
    return stacked(sizes), stacked(lines), stacked(limits).drop_duplicates()


def size_gaps_table(dataset: Dataset, found: Scaling, where: str | None) -> list[Table]:
    """Each size's final losses, and the gap between them."""
    rows = [
        {
            "Variant": dataset.label(contrast.variant) if found.variants[1:] else None,
            "Size": size,
            "Its loss": point.loss,
            "Baseline's": contrast.theirs[size].loss if contrast.is_paired else None,
            "Gap (%)": gap,
        }
        for contrast in found.contrasts
        if contrast.slice == where and contrast.fit
        for (size, point), gap in zip(contrast.ours.items(), contrast.fit.gaps, strict=True)
    ]
    if not rows:
        return []
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    places = words.decimals(float(frame["Gap (%)"].abs().median()))
    for column in frame.columns.intersection(["Its loss", "Baseline's", "Gap (%)"]):
        own = places if column == "Gap (%)" else places + 2
        frame[column] = [words.number(value, own) if np.isfinite(value) else "" for value in frame[column]]
    at = f", at {dataset.label(where)}" if where else ""
    return [Table(frame, f"The final loss at each size{at}.", folded=len(frame) > 16)]


def laws_table(
    dataset: Dataset, found: Scaling, slices: list[str | None], *, folded: bool = False
) -> list[Table]:
    laws = dataset.tables.get("laws", pd.DataFrame()).to_dict("records")
    printed = {(law["variant"], law.get("slice")): law for law in laws}
    rows = []
    for where, variant in product(slices, (*found.variants, found.baseline)):
        if law := found.laws.get((variant, where)):
            interval = (
                replace(law.exponent, level=dataset.spec.level).interval()
                if dataset.spec.evidence != "described"
                else None
            )
            theirs = printed.get((variant, where))
            rows.append(
                {
                    "Slice": where and dataset.label(where),
                    "Variant": dataset.label(variant),
                    "E": words.number(law.floor) if law.floor else None,
                    "a": f"{law.coefficient:#.4g}",
                    "b": words.number(law.exponent.value, 3),
                    f"b, {100 * law.exponent.level:g}% interval": interval and words.span(interval, places=3),
                    "Printed a": theirs and words.plain(theirs["coefficient"]),
                    "Printed b": theirs and words.plain(theirs["exponent"]),
                }
            )
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    at = f", at {dataset.label(slices[0])}" if slices[0] else ""
    caption = f"Our fit of L = {'E + ' * ('E' in frame)}a·Cᵇ, with C in PFLOP/s-days{at}."
    caption += " Printed values are the source's own." if "Printed a" in frame else ""
    return [Table(frame, "The laws of every slice" if folded else caption, folded)] if rows else []


def _keys(dataset: Dataset, variant: str, where: str | None) -> dict[str, Any]:
    return {"variant": variant, "series": dataset.label(variant), "slice": where and dataset.label(where)}


def _by_slice(dataset: Dataset, found: Scaling, opening: str | None, layers: list[alt.Chart]) -> Panel:
    """One slice at a time, chosen from a list."""
    if len(found.slices) == 1:
        return layered(*layers).properties(height=HEIGHT - 30)
    options = [dataset.label(where or "") for where in found.slices]
    chosen = chooser(
        SLICE_CHOICE, dataset.spec.labels.get("slice", "Slice"), options, dataset.label(opening or "")
    )
    test = f"!isValid(datum.slice) || datum.slice === {SLICE_CHOICE}"
    return (
        layered(*(layer.transform_filter(test) for layer in layers))
        .add_params(chosen)
        .properties(height=HEIGHT - 30)
    )
