"""Finished models against their counts of parameters: their losses, and any number worked out for each."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from archbook.common.phrases import counted
from archbook.data.as_frame import require_columns
from archbook.judge.finals import far_off
from archbook.plot.basic import rule
from archbook.plot.marks import DASHED_BY_ARM, Axes, layered, mark
from archbook.plot.parts import (
    HEIGHT,
    Range,
    category,
    claimed_edges,
    has_values,
    linear_axis,
    log_axis,
    log_range,
    padded,
    tooltips,
    with_defaults,
)
from archbook.plot.vega_lite import Spec

_COUNTS = ["params", "params_unrolled"]
_OF_A_MEAN = ["variant", "estimate", "low", "high"]
_SAME_SIZE = 1.05
"""Counts within this factor of each other are one size."""
_TITLES = {
    "params": "Parameters (non-embedding)",
    "params_unrolled": "Parameters, including reuse (non-embedding)",
    "tokens": "Training tokens",
    "gap": "Loss gap (%)",
    "estimate": "Plain model of equal loss ÷ own",
}
_TIPS = {"variant": "Variant", "params": "Stored", "params_unrolled": "Unrolled", "tokens": "Tokens"}


def loss_by_params(
    models: pd.DataFrame,
    x: str = "params",
    *,
    curve: pd.DataFrame | None = None,
    scores: pd.DataFrame | None = None,
    axes: Mapping[str, Range] | None = None,
    labels: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """Final loss against a count of parameters, on log axes that are the same for either count.

    Args:
        models: A row for each marker, with `variant`, `params` and `loss`. Lines join those of one `budget`.
        x: "params" or "params_unrolled".
        curve: The `variant`, `params` and `loss` of a line, which stands in for the one through its markers.
        scores: A row for each run, as from `report.scores_frame()`, to show seeds and diverged runs.
        axes: A fixed range for `params` or `loss`.
        labels: Titles for the columns, as in `runs.settings.labels`.

    Example:
        >>> chart = ab.plot.loss_by_params(models, curve=parameter_reuse.baseline_curve(models, "1x"))
    """
    require_columns(models, ["variant", "params", "loss", x])
    axes = axes or {}
    curve = models.iloc[:0] if curve is None else curve.assign(**{x: curve["params"]})
    if not _spans_a_range(pd.concat([models[x], curve[x]])):
        return layered(mark(models.iloc[:0], "point", {}))
    runs = with_defaults(models if scores is None else _runs_as_models(scores), failure=None)
    finished = runs.dropna(subset="loss")
    far_runs = finished[far_off(finished)]
    off_axis = pd.concat([far_runs, runs[runs["failure"] == "diverged"]])
    seeds = finished.drop(far_runs.index) if len(finished) > len(models) else finished.iloc[:0]
    # A model's mean goes off the axis with any of its seeds.
    far_models = pd.MultiIndex.from_frame(far_runs[["variant", "params"]])
    shown = models[~pd.MultiIndex.from_frame(models[["variant", "params"]]).isin(far_models)].assign(
        row="model"
    )

    counts = pd.concat([models, off_axis, curve]).filter(_COUNTS).to_numpy(float).ravel()
    x_axis = _log_x_axis(x, log_range(counts, axes.get("params")), labels)
    loss_range = log_range([*shown["loss"], *seeds["loss"], *curve["loss"]], axes.get("loss"))
    plot = Axes(x_axis, log_axis("loss", loss_range, 7))
    about_curve = "The dashed line is the baseline's law or fitted curve."
    marks = "Hollow triangles at the top mark" if len(off_axis) > 1 else "A hollow triangle at the top marks"
    about_far_runs = f"{marks} {counted(len(off_axis), 'run')} that diverged, or ended far above the rest."
    return layered(
        _lines(plot, curve.assign(row="baseline curve"), 2, DASHED_BY_ARM, about_curve),
        _lines(plot, shown[~shown["variant"].isin(curve["variant"])], 1.5, DASHED_BY_ARM),
        plot.points(seeds.assign(row="run"), "Small markers are single seeds.", size=16, opacity=0.5),
        plot.points(shown, channels={"tooltip": tooltips(models, **_TIPS, loss="Loss")}),
        plot.off_axis(off_axis.assign(row="off the axis"), "up", about_far_runs),
        height=HEIGHT - 50,
    )


def each_model(
    models: pd.DataFrame,
    x: str = "params",
    y: str = "gap",
    *,
    no_effect: float = 0,
    means: pd.DataFrame | None = None,
    labels: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """A number for each model, such as its gap or its worth, against its size or its tokens on a log axis.

    Args:
        models: A row for each marker. Where it has `low` and `high`, they are a bar.
        x, y: The columns on the axes. Lines join the models of one `budget`; or against tokens, of one size.
        no_effect: Where to draw a level line.
        means: Findings, as from `report.findings_frame("gap_stored")`. Each variant's is drawn as a band,
            in place of the lines, with any margin that is claimed.
        labels: Titles for the columns, as in `runs.settings.labels`.

    Example:
        >>> gaps = parameter_reuse.gap_of_each_model(models, "1x").query("kind == 'gap_stored'")
        >>> chart = ab.plot.each_model(gaps, "params", "gap")
    """
    require_columns(models, ["variant", x, y])
    models = models.dropna(subset=y).assign(row=y)
    if not _spans_a_range(models[x]):
        return layered(mark(models.iloc[:0], "point", {}))
    findings = pd.DataFrame(columns=_OF_A_MEAN) if means is None else means
    require_columns(findings, _OF_A_MEAN)
    # A variant's mean is repeated at each of its models, so as to draw a level band.
    levels = findings.dropna(subset="low")[_OF_A_MEAN].rename(columns={"estimate": y})
    levels = models[["variant", x]].merge(levels).assign(row="mean gap")
    edges = np.unique(claimed_edges(findings).dropna())
    heights = [no_effect, *models[y], *levels["low"], *levels["high"], *edges]  # all that the axis must show
    if has_values(models, "low"):
        heights += [*models["low"], *models["high"].clip(upper=2 * models[y].max())]

    title = _TITLES.get(y, y)
    plot = Axes(
        _log_x_axis(x, log_range(models[x]), labels), linear_axis(y, padded(heights, 0.06), title=title)
    )
    tips = tooltips(models, **{**_TIPS, y: title}, low="Interval from", high="to")
    joined = models if means is None else levels
    unit = findings["unit"].iloc[0] if has_values(findings, "unit") else None
    return layered(
        rule(y=no_effect),
        plot.band(levels, "A band is the interval of a variant's mean."),
        _lines(plot, joined, 1.3, {}),
        plot.margins(pd.DataFrame({y: edges}), unit),
        plot.bars(models, "Bars are intervals.", tooltip=None),
        plot.points(models, channels={"tooltip": tips}),
        height=HEIGHT - 80,
    )


def _lines(plot: Axes, rows: pd.DataFrame, width: float, channels: Spec, note: str = "") -> alt.Chart:
    """A line for each variant and token budget; or against tokens, for each variant and size."""
    keys = rows.columns.intersection(["params" if plot.x["field"] == "tokens" else "budget"])
    if "budget" in keys and not note:
        note = "A line joins the models of one token budget."
    detail = [category(name) for name in keys]
    return plot.lines(rows, note, channels | {"detail": detail}, strokeWidth=width, tooltip=None)


def _spans_a_range(sizes: pd.Series) -> bool:
    """Whether there are several sizes. At one there is nothing to draw, and a table says it all."""
    return bool(sizes.max() > _SAME_SIZE * sizes.min())


def _log_x_axis(column: str, domain: Range, labels: Mapping[str, str] | None) -> Spec:
    title = (labels or {}).get(column) or _TITLES.get(column, column)
    return log_axis(column, domain, title=title)


def _runs_as_models(scores: pd.DataFrame) -> pd.DataFrame:
    """A frame of scores in the columns of a frame of models. A blank unrolled count is the stored one."""
    require_columns(scores, ["variant", "params", "score"])
    runs = scores.filter(["variant", "seed", *_COUNTS, "tokens", "failure"]).assign(loss=scores["score"])
    numbers = runs.columns.intersection([*_COUNTS, "tokens"])
    runs[numbers] = runs[numbers].apply(pd.to_numeric, errors="coerce")
    if "params_unrolled" in runs:
        runs["params_unrolled"] = runs["params_unrolled"].fillna(runs["params"])
    return runs[runs["params"] > 0].drop_duplicates()
