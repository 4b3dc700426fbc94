"""Loss against compute: the curves with their fitted laws, and the gap at each size."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings import words
from archbook.plot import theme
from archbook.plot.basic import rule
from archbook.plot.marks import Axes, layered
from archbook.plot.parts import (
    HEIGHT,
    Range,
    log_axis,
    log_range,
    number,
    with_defaults,
)

_HEIGHT = HEIGHT - 30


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
    run_keys = list(curves.columns.intersection(["variant", "slice", "size", "seed", "run"]))
    curves = curves[(curves["compute"] > 0) & (curves["loss"] > 0)]  # all that log axes can show
    curves = curves.drop_duplicates([*run_keys, "compute"], keep="last")  # some logs repeat a run's total
    is_diverged = with_defaults(curves, failure=None)["failure"] == "diverged"
    stable = curves if is_diverged.all() else curves[~is_diverged]  # a blown-up run would flatten the others
    ends = finals if len(finals) else stable
    has_curves = bool(curves.duplicated(run_keys).any())

    # The chart opens on the final losses, with room for the curves to come down to them.
    least_compute = ends["compute"].min() / 3 if has_curves else ends["compute"].min()
    opening_compute = log_range([*ends["compute"], least_compute], axes.get("compute"))
    all_compute = log_range([*curves["compute"], *opening_compute])
    title, per_day = _compute_unit(ends)
    plot = Axes(
        log_axis("compute", _times(opening_compute, per_day), title=title),
        log_axis("loss", _loss_range(ends, axes.get("loss"), has_curves), 7),
    )

    def in_axis_unit(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
        return frame.assign(compute=frame["compute"] * per_day, row=kind)

    subject = "Each thin line is one run, and markers" if has_curves else "Markers"
    layers = [
        plot.lines(in_axis_unit(curves, "run"), strokeWidth=1.1),
        plot.points(in_axis_unit(finals, "final loss"), f"{subject} are the final losses."),
    ]
    if laws is not None and len(laws):
        fitted = in_axis_unit(_law_points(laws, all_compute), "fitted law")
        note = "Dashed lines are laws fitted to the markers; no verdict rests on them."
        layers.append(
            plot.lines(fitted, note, strokeDash=theme.DASHES["dashed"], strokeWidth=1.5, tooltip=None)
        )
    lost = curves[is_diverged].drop_duplicates(run_keys, keep="last")
    # One that diverged early ends before the axis begins.
    lost = lost.assign(compute=lost["compute"].clip(*log_range(ends["compute"])))
    layers.append(
        plot.off_axis(in_axis_unit(lost, "diverged"), "up", "A triangle at the top is a run that diverged.")
    )

    zoomed_out = {"x": _times(all_compute, per_day), "y": log_range(stable["loss"])}
    y_by_slice = {}
    if "slice" in ends:
        for name, rows in ends.groupby("slice", sort=False):
            y_by_slice[name] = _loss_range(rows, axes.get("loss"), has_curves)
    return layered(*layers, height=_HEIGHT, usermeta={"zoom": zoomed_out, "y_by_slice": y_by_slice})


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
    plot = Axes(
        log_axis("compute", log_range(sizes["compute"]), title=title),
        number(
            "gap",
            title="Loss gap (%)",
            scale={"padding": 8, "nice": False},
            axis={"tickCount": 6, "grid": True},
        ),
    )
    layers = [
        rule(y=0),
        plot.band(lines, "A band is the interval of the line through the gaps."),
        plot.lines(lines, strokeWidth=1.3, tooltip=None),
        plot.points(sizes),
    ]
    if claims is not None and len(sizes):
        require_columns(claims, ["slice", "region_low", "region_high"])
        margins = claims[np.isfinite(claims["region_high"] - claims["region_low"])]
        edges = margins.melt("slice", ["region_low", "region_high"], value_name="gap")
        layers.append(plot.margins(edges[["slice", "gap"]].drop_duplicates(), "%"))
    return layered(*layers, height=_HEIGHT)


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
