"""Simulated noise, put through the same split as a real knockout."""

import numpy as np
import pandas as pd

from archbook import web
from archbook.charts.figure import Figure
from archbook.studies.anchoring import noise_split
from archbook.studies.anchoring.noise_split import ALL, FLIPPED, KEPT

_ITEMS, _LAYERS = 4000, 32
CLEAN_SPREAD = 2.0
_NOISES, _START = (0.5, 1, 2, 3, 4, 6, 8), 3
_BIN_EDGES = np.linspace(-4.5, 4.5, 37)  # in standard deviations


def simulate() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's mean ΔP by layer, and the histogram of its shifts at the last layer."""
    rng = np.random.default_rng(0)
    clean = np.abs(rng.normal(0, CLEAN_SPREAD, _ITEMS))  # the logit of the predicted class
    walk = rng.normal(0, _LAYERS**-0.5, (_LAYERS, _ITEMS)).cumsum(axis=0)
    means, shifts = [], []
    for noise in _NOISES:
        for layer, shift in enumerate(noise * walk, 1):
            delta_p = 100 * (_probability(clean + shift) - _probability(clean))
            flipped = clean + shift < 0
            groups = {FLIPPED: flipped, KEPT: ~flipped, ALL: np.ones_like(flipped)}
            means += [(noise, layer, s, g.sum(), delta_p[g].mean()) for s, g in groups.items() if g.any()]
        edges = noise * _BIN_EDGES
        for series in (FLIPPED, KEPT):
            counts, _ = np.histogram(shift[groups[series]], edges)
            shifts += [(noise, series, *bin_) for bin_ in zip(edges[:-1], edges[1:], counts, strict=True)]
    return (
        pd.DataFrame(means, columns=["noise", "layer", "series", "items", "delta_p"]).round(2),
        pd.DataFrame(shifts, columns=["noise", "series", "low", "high", "items"]),
    )


def _probability(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))


def explorable() -> Figure:
    return noise_split.figure(*simulate(), _START)


def arithmetic() -> web.Block:
    means = simulate()[0].query(f"layer == {_LAYERS}").set_index(["noise", "series"])

    def delta_p(noise: float, series: str) -> str:
        return f"{means['delta_p'][noise, series]:+.0f}".replace("-0", "+0").replace("-", "−")

    table = pd.DataFrame(
        {
            "Noise (logits)": f"{noise:g}",
            "Items flipped": f"{means['items'][noise, FLIPPED] / _ITEMS:.0%}",
            "ΔP, flipped": delta_p(noise, FLIPPED),
            "ΔP, the rest": delta_p(noise, KEPT),
        }
        for noise in (1, 2, 3, 8)
    )
    caption = (
        f"Simulated noise at the last layer. Clean logits have a standard deviation of {CLEAN_SPREAD:g}."
    )
    return web.join(
        web.table(table, caption),
        web.paragraphs(
            f"With noise of {_START} logits, the items that flip average {delta_p(_START, FLIPPED)} points "
            f"and the rest {delta_p(_START, KEPT)}, although nothing but luck tells them apart."
        ),
    )
