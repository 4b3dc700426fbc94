"""How a budget is best split between size and tokens, by a published law."""

import numpy as np
import pandas as pd

from archbook.findings import words
from archbook.openings._example_parts import layer, panel, saved
from archbook.plot.figure import Figure, Series
from archbook.plot.marks import mark
from archbook.plot.parts import category, linear_axis, log_axis, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, GREY, RED, by_series
from archbook.report import html
from archbook.stats.estimate import Floats
from archbook.stats.surface_grid import FLOPS_PER_USE

_E, _A, _B, _ALPHA, _BETA = 1.8172, 482.01, 2085.43, 0.3478, 0.3658  # Besiroglu et al. 2024
_POWERS = range(18, 25)
_SIZES = (1e7, 1e12)
_LEGEND = (
    Series("Loss", BLUE),
    Series("With unlimited tokens", GREY, "dashed"),
    Series("With unlimited size", RED, "dotted"),
)


def _terms(params: Floats | float, flops: float) -> tuple[Floats, Floats]:
    """The loss that a model pays for being small, and for reading few tokens on this budget."""
    return _A / np.power(params, _ALPHA), _B / np.power(flops / FLOPS_PER_USE / params, _BETA)


def _loss(params: float, flops: float) -> float:
    return float(_E + sum(_terms(params, flops)))


def _best(flops: float) -> float:
    """The size with the lowest loss on this budget."""
    return (_ALPHA * _A / (_BETA * _B) * (flops / FLOPS_PER_USE) ** _BETA) ** (1 / (_ALPHA + _BETA))


def explorable() -> Figure:
    params, curves, lowest = np.geomspace(*_SIZES, 41), [], []
    for power in _POWERS:
        flops = 10.0**power
        small, short = _terms(params, flops)
        for series, excess in zip(_LEGEND, (small + short, small, short), strict=True):
            curves.append(
                pd.DataFrame({"power": power, "series": series.label, "params": params, "loss": _E + excess})
            )
        best = _best(flops)
        text = f"Best: {words.short(best)} parameters, {words.short(flops / FLOPS_PER_USE / best)} tokens"
        lowest.append({"power": power, "params": best, "loss": _loss(best, flops), "text": text})
    lines, points = pd.concat(curves, ignore_index=True), pd.DataFrame(lowest)
    budget = slider("budget", "FLOPs", _POWERS, 21, [f"1e{power}" for power in _POWERS])
    axes = {
        "x": log_axis("params", _SIZES, 7, title="Parameters"),
        "y": linear_axis("loss", (1.7, 4.2), title="Loss"),
    }
    chosen = "datum.power == budget"
    layers = [
        mark(lines, "line", axes | by_series(_LEGEND, dash=True), tooltip=None).transform_filter(chosen),
        layer("point", axes | {"tooltip": tooltips(points, params="Parameters", loss="Loss")}, size=110),
        layer(
            "text", {"text": category("text")}, align="right", x="width", y=-8, fontSize=13, fontWeight="bold"
        ),
    ]
    return Figure(
        "isoflop",
        [panel(points, chosen, [budget], *layers)],
        "One budget, spent on models of every size. A small model is held back by its size, and a large one "
        "by the few tokens that the budget leaves it. The law is Besiroglu et al.'s fit to the runs behind "
        f"Chinchilla: L = {_E} + {_A} / N^{_ALPHA} + {_B} / D^{_BETA}, for N parameters and D tokens.",
        "Loss against parameters at fixed compute: a valley, which moves down and right as compute grows.",
        saved(curve=lines, best=points.drop(columns="text")),
        _LEGEND,
    )


def arithmetic() -> html.Block:
    budgets, rows = (1e19, 1e21, 1e23), []
    for flops in budgets:
        best = _best(flops)
        counts = [words.short(count) for count in (flops, best, flops / FLOPS_PER_USE / best)]
        rows.append((*counts, f"{_loss(best, flops):.3f}", f"{_loss(best / 2, flops):.3f}"))
    table = pd.DataFrame(rows, columns=["FLOPs", "Best size", "Tokens", "Loss", "At half the size"])
    flops, share = budgets[1], _BETA / (_ALPHA + _BETA)
    price = _loss(_best(flops) / 2, flops) / _loss(_best(flops), flops) - 1
    return html.join(
        html.table(table, "The best use of three budgets, by that law."),
        html.paragraphs(
            f"Ten times the compute calls for {10**share:.1f} times the size and {10 ** (1 - share):.1f} "
            f"times the tokens. The valley is shallow: at {words.short(flops)} FLOPs, half the best size "
            f"costs only {price:.1%} in loss. So the best size is far harder to pin down than the loss is."
        ),
    )
