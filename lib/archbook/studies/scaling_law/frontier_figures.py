"""IsoFLOP curves, and the frontier through their lowest points."""

import math

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, layered
from archbook.charts.parts import (
    HEIGHT,
    band_caption,
    band_layer,
    column_title,
    log_axis,
    log_range,
    saved,
    tooltips,
    zoomable,
)
from archbook.charts.section import Content, Table
from archbook.stats.surface import Surface
from archbook.stats.surface_grid import Grid
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.drawing import (
    TITLES,
    cell,
    decimals,
    ends,
    in_brackets,
    legend,
    named,
    rows,
    stacked,
    usual,
)
from archbook.studies.scaling_law.law_findings import backtested, unfit
from archbook.studies.scaling_law.recipe import ScalingLaw
from archbook.wording import words

_MOST_CURVES = 4
_VALLEY = 12
"""An IsoFLOP curve runs from the best size over this, to the best size times this."""


def frontier(result: ScalingLaw) -> Content:
    laws = {arm: arm.law for arm in result.arms if arm.law and not unfit(arm)}
    runs, series = stacked(map(usual, laws)), legend(result)
    spent = np.geomspace(runs["flops"].min(), runs["flops"].max(), 25)
    budgets = _round_budgets(spent[0], spent[-1])
    curves = stacked(_isoflop(arm, law, flops) for arm, law in laws.items() for flops in budgets)
    lowest = stacked(_best(arm, law, budgets) for arm, law in laws.items())
    best = stacked(_best(arm, law, spent) for arm, law in laws.items())

    loss, lines = column_title(result.dataset, "loss", "Loss"), theme.by_series(series, dash=True)
    marks = {
        "tooltip": tooltips(runs, series="Variant", **TITLES, loss=loss),
        **theme.by_series(series, shape=True),
    }
    flops = alt.X("flops:Q", **log_axis(TITLES["flops"], log_range(spent), 3))
    x = alt.X("params:Q", **log_axis(TITLES["params"], log_range(curves["params"]), 4))
    size = alt.Y("params:Q", **log_axis(TITLES["params"], log_range([*runs["params"], *best["params"]]), 4))
    y = alt.Y(
        "loss:Q", **log_axis(loss, log_range([*runs["loss"], *best["loss"], 0.92 * lowest["loss"].min()]))
    )
    floors = lowest.loc[lowest.groupby(lowest["flops"].map(words.short))["loss"].idxmin()]
    labels = alt.Chart(floors.assign(text=floors["flops"].map(words.short)))
    valleys = (
        alt.Chart(own).mark_line(clip=True, strokeWidth=width, opacity=opacity, tooltip=None)
        for own, width, opacity in ((curves, 1, 0.35), (curves[curves["among_runs"]], 1.8, 1))
    )
    panels = {
        "IsoFLOP curves": layered(
            *(valley.encode(x, y, detail="flops:Q", **lines) for valley in valleys),
            alt.Chart(lowest).mark_point(clip=True).encode(x, y, **marks),
            labels.mark_text(dy=14, clip=True).encode(x, y, text="text:N"),
        ),
        "The frontier": layered(
            alt.Chart(runs).mark_point(clip=True, size=16, opacity=0.5).encode(flops, y, **marks),
            alt.Chart(best).mark_line(clip=True, tooltip=None).encode(flops, y, **lines),
        ),
        "The best size": layered(
            *band_layer(best, flops, series),
            alt.Chart(best).mark_line(clip=True).encode(flops, size, tooltip=marks["tooltip"], **lines),
        ),
    }
    figure = Figure(
        "frontier",
        [zoomable(panel.properties(height=HEIGHT - 30, title=title)) for title, panel in panels.items()],
        "All by the fitted law. First, the loss of each size for a fixed number of FLOPs, faint beyond the "
        "runs. Then the lowest such loss against compute, with the runs as points, and the size that "
        "reaches it. "
        f"{band_caption(best, 'the interval of the best size')}".strip(),
        f"IsoFLOP curves, the compute-optimal loss and the best size, from {words.short(spent[0])} to "
        f"{words.short(spent[-1])} FLOPs.",
        saved(isoflop=curves, lowest_point=lowest, frontier=best, run=runs),
        series if len(series) > 1 else (),
    )
    asked = result.dataset.spec.best_for or [*budgets[-2:], float(f"{10 * spent[-1]:.1g}")]
    table = pd.DataFrame(_row(arm, law, flops) for flops in asked for arm, law in laws.items())
    beyond = (
        " † marks a run that lies outside the range of those so far."
        if table["FLOPs"].str.contains("†").any()
        else ""
    )
    caption = f"The best run for a budget, and the loss to expect of it.{in_brackets(result)}{beyond}"
    return [figure, Table(named(result, table), caption), result.say(backtested(*laws))]


def _round_budgets(least: float, most: float) -> list[float]:
    """Evenly spaced in logs: powers of ten, where the range has room for them."""
    powers = np.arange(np.ceil(np.log10(least)), np.floor(np.log10(most)) + 1)
    if len(powers) >= 3:
        return (10 ** powers[:: -math.ceil(len(powers) / _MOST_CURVES)][::-1]).tolist()
    return sorted({float(f"{flops:.1g}") for flops in np.geomspace(least, most, 7)[1::2]})


def _isoflop(arm: Arm, law: Surface, flops: float) -> pd.DataFrame:
    params = law.best_params(flops)[0] * np.geomspace(1 / _VALLEY, _VALLEY, 41)
    tokens = flops / arm.grid.cost / params
    curve = rows(arm, Grid(params, tokens, law.loss(params, tokens), arm.grid.cost))
    return curve.assign(flops=flops, among_runs=arm.grid.covers(params, tokens))


def _best(arm: Arm, law: Surface, budgets: np.ndarray | list[float]) -> pd.DataFrame:
    sizes = [law.best_run(flops)[0] for flops in budgets]
    params = np.array([size.value for size in sizes])
    tokens = np.array(budgets) / arm.grid.cost / params
    low, high = np.transpose([ends(arm, size) for size in sizes])
    return rows(arm, Grid(params, tokens, law.loss(params, tokens), arm.grid.cost)).assign(low=low, high=high)


def _row(arm: Arm, law: Surface, flops: float) -> dict[str, str]:
    params, tokens = law.best_run(flops)
    return {
        "Variant": arm.label,
        "FLOPs": words.short(flops) + ("" if arm.grid.covers(params.value, tokens.value) else " †"),
        "Parameters": cell(arm, params),
        "Tokens": cell(arm, tokens),
        "Loss": cell(arm, law.prediction(params.value, tokens.value), decimals(2)),
    }
