"""Loss against compute: the curves with their fitted laws, and the gap at each size."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from archbook.data import Dataset
from archbook.data.as_frame import points_frame, require_columns
from archbook.findings import words
from archbook.judge import scaling_steps as steps
from archbook.judge.sizes import SCHEMA, Scaling
from archbook.plot import basic, theme
from archbook.plot.edges import at_edge
from archbook.plot.figure import Figure, layered
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.parts import HEIGHT, Range, has_values, log_axis, log_range, margin_rules, with_defaults
from archbook.plot.section import Content
from archbook.plot.tables import as_table

_HEIGHT = HEIGHT - 30
_LAW_COLUMNS = {
    "variant": "Variant",
    "floor": "E",
    "coefficient": "a",
    "exponent": "b",
    "low": "b, from",
    "high": "to",
    "printed_coefficient": "Printed a",
    "printed_exponent": "Printed b",
}


def scaling(
    curves: pd.DataFrame,
    finals: pd.DataFrame,
    laws: pd.DataFrame | None = None,
    *,
    axes: Mapping[str, Range] | None = None,
) -> alt.LayerChart:
    """Loss against compute on log axes: each run's curve, each size's final loss, and each arm's law.

    Args:
        curves: A row for each point, with `compute` in PFLOP/s-days and `loss`.
        finals: A row for each arm and size, with the same columns. The chart opens on these.
        laws: A row for each arm, with `floor`, `coefficient` and `exponent`.
        axes: A fixed range for `compute` or `loss`.

    Example:
        >>> chart = ab.plot.scaling(paper.frame, finals, sparse_attention.fit_laws(finals))
    """
    for frame in (curves, finals):
        require_columns(frame, ["variant", "compute", "loss"])
    axes = axes or {}
    curves = _drawable_points(curves)
    is_diverged = with_defaults(curves, failure=None)["failure"] == "diverged"
    stable = curves if is_diverged.all() else curves[~is_diverged]  # a blown-up run would flatten the others
    ends = finals if len(finals) else stable
    has_curves = len(curves) > len(_last_points(curves))

    # The chart opens on the final losses, with room for the curves to come down to them.
    least_compute = ends["compute"].min() / 3 if has_curves else ends["compute"].min()
    opening_compute = log_range([*ends["compute"], least_compute], axes.get("compute"))
    all_compute = log_range([*curves["compute"], *opening_compute])
    title, per_day = _compute_unit(ends)
    x = alt.X("compute:Q", **log_axis(title, _times(opening_compute, per_day), 5))
    y = alt.Y("loss:Q", **log_axis(alt.Undefined, _loss_range(ends, axes.get("loss"), has_curves)))

    def in_axis_unit(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
        return frame.assign(compute=frame["compute"] * per_day, row=kind)

    runs = basic.curves(in_axis_unit(curves, "run"), "compute", "loss").mark_line(strokeWidth=1.1, clip=True)
    markers = basic.points(in_axis_unit(finals, "final loss"), "compute", "loss")
    subject = "Each thin line is one run, and markers" if has_curves else "Markers"
    layers = [runs, markers.properties(description=f"{subject} are the final losses.")]
    if laws is not None and len(laws):
        layers.append(_law_lines(in_axis_unit(_law_points(laws, all_compute), "fitted law")))
    layers = [layer.encode(x=x, y=y) for layer in layers]
    if is_diverged.any():
        lost = _last_points(curves[is_diverged])
        # One that diverged early ends before the axis begins.
        lost = lost.assign(compute=lost["compute"].clip(*log_range(ends["compute"])))
        layers.append(_diverged_runs(in_axis_unit(lost, "diverged")).encode(x=x))

    zoomed_out = {"x": _times(all_compute, per_day), "y": log_range(stable["loss"])}
    y_by_slice = {}
    if "slice" in ends:
        for name, rows in ends.groupby("slice", sort=False):
            y_by_slice[name] = _loss_range(rows, axes.get("loss"), has_curves)
    usermeta = {"zoom": zoomed_out, "y_by_slice": y_by_slice}
    return layered(*layers).properties(height=_HEIGHT, usermeta=usermeta)


def _law_lines(points: pd.DataFrame) -> alt.Chart:
    lines = basic.curves(points, "compute", "loss")
    lines = lines.mark_line(clip=True, strokeDash=theme.DASHES["dashed"], strokeWidth=1.5, tooltip=None)
    note = "Dashed lines are laws fitted to the markers; no verdict rests on them."
    return lines.encode(tooltip=alt.value(None)).properties(description=note)


def _diverged_runs(last_points: pd.DataFrame) -> alt.Chart:
    names = last_points.filter(["variant", "size", "seed", "failure"]).columns
    triangles = at_edge(last_points, "up").encode(
        color=alt.Color("variant:N"), tooltip=[alt.Tooltip(f"{name}:N") for name in names]
    )
    return triangles.properties(description="A triangle at the top is a run that diverged.")


def gaps(sizes: pd.DataFrame, lines: pd.DataFrame, claims: pd.DataFrame | None = None) -> alt.LayerChart:
    """The loss gap at each size, and the line through them with its band.

    Args:
        sizes: A row for each variant and size, with `compute` in PFLOP/s-days and `gap` in per cent.
        lines: Points along each line, with `low` and `high` as well.
        claims: Findings, as from `report.findings_frame("gap")`, whose margins to mark.

    Example:
        >>> sizes, lines = sparse_attention.gap_at_each_size(pairs), sparse_attention.gap_lines(pairs)
        >>> chart = ab.plot.gaps(sizes, lines)
    """
    require_columns(sizes, ["variant", "compute", "gap"])
    require_columns(lines, ["variant", "compute", "gap", "low", "high"])
    sizes = sizes.dropna(subset="gap")
    title, per_day = _compute_unit(sizes)
    sizes = sizes.assign(compute=sizes["compute"] * per_day, row="gap")
    lines = lines.assign(compute=lines["compute"] * per_day, row="fitted gap")
    x = alt.X("compute:Q", **log_axis(title, log_range(sizes["compute"]), 5))
    y = alt.Y(
        "gap:Q",
        title="Loss gap (%)",
        scale=alt.Scale(padding=8, nice=False),
        axis=alt.Axis(tickCount=6, grid=True),
    )
    layers = [basic.rule(y=0)]
    if has_values(lines, "low"):
        band = basic.band(lines, "compute").encode(x=x, y=alt.Y("low:Q"))
        layers.append(band.properties(description="A band is the interval of the line through the gaps."))
    line = basic.curves(lines, "compute", "gap").mark_line(strokeWidth=1.3, clip=True, tooltip=None)
    layers.append(line.encode(x=x, y=y, tooltip=alt.value(None)))
    layers.append(basic.points(sizes, "compute", "gap").encode(x=x, y=y))
    if claims is not None and len(sizes):
        edges = _margin_edges(claims)
        if len(edges):
            layers.append(margin_rules(edges, y, "%"))
    return layered(*layers).properties(height=_HEIGHT, usermeta={"zoom": {}})


def scaling_figure(
    dataset: Dataset, fit: Scaling, claims: pd.DataFrame, style: PageStyle, axes: Mapping[str, Range]
) -> list[Figure]:
    """The curves beside the gaps, for a page that has no notebook."""
    curves = scaling(points_frame(fit.runs, SCHEMA), fit.finals, steps.fit_laws(fit.finals), axes=axes)
    lines = steps.gap_lines(fit.pairs, interval_level(dataset))
    difference = gaps(steps.gap_at_each_size(fit.pairs), lines, claims)
    panels = [
        curves.properties(title="Each arm"),
        difference.properties(title=f"The difference from {style.label(fit.baseline)}"),
    ]
    caption = "Loss against training compute, and the gap at each size, where above zero is worse."
    return as_figure(panels, caption, "scaling", style, by_slice=True)


def laws_table(dataset: Dataset, fit: Scaling, style: PageStyle) -> Content:
    """Each arm's fitted law, beside any that the source printed."""
    laws = steps.fit_laws(fit.finals, interval_level(dataset), dataset.tables.get("laws"))
    caption = "Our fit of L = E + a·Cᵇ, with C in PFLOP/s-days."
    return as_table(laws, caption, style, _LAW_COLUMNS, by_slice=True)


def interval_level(dataset: Dataset) -> float | None:
    """The level of the intervals on a gap; None for readings of a figure, which get no interval."""
    return None if dataset.spec.evidence == "described" else dataset.spec.level_of("gap")


def _drawable_points(curves: pd.DataFrame) -> pd.DataFrame:
    """The points that log axes can show, one for each compute: some logs repeat a run's total."""
    curves = curves[(curves["compute"] > 0) & (curves["loss"] > 0)]
    return curves.drop_duplicates([*_run_keys(curves), "compute"], keep="last")


def _last_points(curves: pd.DataFrame) -> pd.DataFrame:
    return curves.drop_duplicates(_run_keys(curves), keep="last")


def _run_keys(curves: pd.DataFrame) -> list[str]:
    return [name for name in ("variant", "slice", "size", "seed", "run") if name in curves]


def _compute_unit(rows: pd.DataFrame) -> tuple[str, float]:
    """The axis's title, and how many of its unit make a PFLOP/s-day."""
    unit, per_day = words.compute_unit(float(rows["compute"].median()) if len(rows) else 1)
    return f"Compute ({unit})", per_day


def _times(ends: Range, factor: float) -> Range:
    low, high = ends
    return low * factor, high * factor


def _loss_range(finals: pd.DataFrame, fixed: Range | None, has_curves: bool) -> Range:
    """The range of the final losses, with room above for any curves to come down through."""
    if fixed and fixed[0] > 0:
        return fixed
    low, high = log_range(finals["loss"])
    if has_curves:
        high *= (high / low) ** 0.35
    return low, high


def _law_points(laws: pd.DataFrame, compute: Range) -> pd.DataFrame:
    require_columns(laws, ["variant", "floor", "coefficient", "exponent"])
    is_curved = (laws["floor"] > 0).any()
    points = laws.merge(
        pd.DataFrame({"compute": np.geomspace(*compute, 40 if is_curved else 2)}), how="cross"
    )
    return points.assign(
        loss=points["floor"] + points["coefficient"] * points["compute"] ** points["exponent"]
    )


def _margin_edges(claims: pd.DataFrame) -> pd.DataFrame:
    """A row for each end of each slice's claimed margin."""
    require_columns(claims, ["slice", "region_low", "region_high"])
    margins = claims[np.isfinite(claims["region_high"] - claims["region_low"])]
    edges = margins.melt("slice", ["region_low", "region_high"], value_name="gap")
    return edges[["slice", "gap"]].drop_duplicates()
