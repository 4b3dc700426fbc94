"""Simulated noise, put through the same split as a real knockout."""

from functools import cache

import altair as alt
import numpy as np
import pandas as pd
from scipy.special import logit

from archbook.openings._example_parts import layer, panel, saved, share_in_words
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import number, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, GREY, ORANGE, PAPER, by_series
from archbook.report import html
from archbook.studies.anchoring.knockout_noise import CLEAN_SPREAD, simulate_noise

_NOISES, _START = (0.5, 1, 2, 3, 4, 6, 8), 3
_ITEMS, _ITEMS_A_ROW = 4000, 400_000
_SETTINGS = (CLEAN_SPREAD, 1), (CLEAN_SPREAD, _START), (CLEAN_SPREAD, 8), (6, 4)
"""The clean logits' spread, and the noise. The last two fall about as far as the paper's chart."""
_BIN_EDGES = np.linspace(-4.5, 4.5, 37)  # in standard deviations
FLIPPED, KEPT, ALL = "“Q-Anchored”: flipped", "“A-Anchored”: did not flip", "All items"
LEGEND = (Series(FLIPPED, BLUE), Series(KEPT, ORANGE, "dashed"), Series(ALL, GREY, "dotted"))


@cache
def simulate() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's mean ΔP by layer, and the histogram of its shifts at the last layer."""
    means, shifts = [], []
    for noise in _NOISES:
        items = simulate_noise(np.random.default_rng(0), _ITEMS, noise=noise)
        delta_p, flipped = items.delta_p("question").T, items.flipped("question").T
        groups = {FLIPPED: flipped, KEPT: ~flipped, ALL: np.ones_like(flipped)}
        for series, members in groups.items():
            for depth, chosen in enumerate(members):
                if chosen.any():
                    means.append((noise, depth + 1, series, chosen.sum(), delta_p[depth, chosen].mean()))
        # Not `logit_shift`, whose limit on certainty would fold the bell's tails in.
        clean, after = logit(items.clean["question"][:, -1]), logit(items.after["question"][:, -1])
        shift, edges = np.sign(clean) * (after - clean), noise * _BIN_EDGES
        for series in (FLIPPED, KEPT):
            counts, _ = np.histogram(shift[groups[series][-1]], edges)
            shifts += [(noise, series, *bin_) for bin_ in zip(edges[:-1], edges[1:], counts, strict=True)]
    return (
        pd.DataFrame(means, columns=["noise", "layer", "series", "items", "delta_p"]).round(2),
        pd.DataFrame(shifts, columns=["noise", "series", "low", "high", "items"]),
    )


def explorable() -> Figure:
    means, shifts = simulate()
    sliders, chosen = [slider("noise", "Noise (logits)", _NOISES, _START)], "datum.noise == noise"
    by_layer = {
        "x": number("layer", title="Layer", scale={"nice": False}),
        "y": number("delta_p", title="ΔP (points)", scale={"domain": [-80, 20]}),
        "tooltip": tooltips(means, series="Group", layer="Layer", items="Items", delta_p="Mean ΔP"),
    }
    bins = {
        "x": number("low", title="Shift towards the predicted class (logits)", axis={"tickCount": 7}),
        "x2": {"field": "high"},
        "y": number("bottom", title="Items", axis={"tickCount": 5}),
        "y2": {"field": "top"},
        "tooltip": tooltips(shifts, series="Group", items="Items"),
    }
    curves = layer("line", by_layer | by_series(LEGEND, dash=True))
    histogram = layer("rect", bins | by_series(LEGEND), stroke=PAPER, strokeWidth=0.5).transform_stack(
        ["bottom", "top"], "items", ["low"], sort=[alt.SortField("series", "descending")]
    )
    flips = share_in_words(f'datum.series == "{FLIPPED}"', "datum.items", "flip")
    return Figure(
        name="noise-split",
        panels=[
            panel(means, chosen, sliders, curves, title="Simulated noise, split by whether it flipped"),
            panel(
                shifts, chosen, sliders, histogram, flips, title="The same noise at the last layer: one bell"
            ),
        ],
        legend=LEGEND,
        caption=(
            f"Simulated data, with no model behind them. Each of {means['items'].max():,} items gets a "
            "random probe logit, and the “knockout” adds fresh noise at each layer. The slider sets its "
            "standard deviation at the last. There is one kind of item, and yet there are two curves."
        ),
        alt=(
            "Simulated mean ΔP against layer. Items whose prediction flipped fall steeply and the rest rise "
            "a little. A histogram shows that the shifts of both groups form a single bell curve."
        ),
        data=saved(mean=means, histogram=shifts).assign(evidence="simulated"),
    )


def arithmetic() -> html.Block:
    table = pd.DataFrame(_split(spread, noise) for spread, noise in _SETTINGS)
    unsure, sure = table.iloc[-2], table.iloc[-1]
    caption = "Simulated noise at the last layer. Spread and noise are standard deviations, in logits."
    return html.join(
        html.table(table, caption),
        html.paragraphs(
            f"With the figure's spread of {CLEAN_SPREAD:g}, noise that takes the flipped items to "
            f"{unsure['ΔP, flipped']} points lifts the rest to {unsure['ΔP, the rest']}. With surer probes, "
            f"in the last row, they are at {sure['ΔP, flipped']} and {sure['ΔP, the rest']}, although "
            "nothing but luck tells them apart."
        ),
    )


def _split(spread: float, noise: float) -> dict[str, str]:
    items = simulate_noise(np.random.default_rng(0), _ITEMS_A_ROW, depth=1, noise=noise, spread=spread)
    delta_p, flipped = items.delta_p("question"), items.flipped("question")
    return {
        "Clean spread": f"{spread:g}",
        "Noise": f"{noise:g}",
        "Items flipped": f"{flipped.mean():.0%}",
        "ΔP, flipped": f"{delta_p[flipped].mean():+.0f}".replace("-", "−"),
        "ΔP, the rest": f"{delta_p[~flipped].mean():+.0f}".replace("-", "−"),
    }
