"""How many seeds it takes to see a gain, with and without pairs."""

from itertools import product

import numpy as np
import pandas as pd

from archbook.openings._example_parts import lines_and_points, panel
from archbook.plot.basic import rule
from archbook.plot.figure import Figure, Series
from archbook.plot.parts import linear_axis, tooltips
from archbook.plot.sliders import slider
from archbook.plot.theme import BLUE, RED
from archbook.report import html
from archbook.stats.estimate import LEVEL
from archbook.stats.power import POWER, chance_to_settle

_APART, _PAIRED = "Separate seeds", "Paired seeds"
_LEGEND = Series(_APART, BLUE), Series(_PAIRED, RED, "dash-dot", "diamond")
_GAINS, _SHARES, _SEEDS = (0.25, 0.5, 1, 2, 4), (0, 0.5, 0.8, 0.95), range(2, 21)


def chance(gain: float, seeds: int, shared: float | None = None) -> float:
    """The chance of seeing a gain of so many standard deviations. Pairs cancel the `shared` variance."""
    if shared is None:
        error, df = np.sqrt(2 / seeds), 2 * seeds - 2
    else:
        error, df = np.sqrt(2 * (1 - shared) / seeds), seeds - 1
    return chance_to_settle(gain, error, df, LEVEL, (0, np.inf))


def explorable() -> Figure:
    rows = []
    for true_gain, share, series, seeds in product(_GAINS, _SHARES, (_APART, _PAIRED), _SEEDS):
        seen = chance(true_gain, seeds, share if series == _PAIRED else None)
        rows.append((series, true_gain, share, seeds, round(100 * seen, 1)))
    frame = pd.DataFrame(rows, columns=["series", "gain", "shared", "seeds", "chance"])
    gain = slider("true_gain", "True gain, in seed standard deviations", _GAINS, 1)
    shared = slider(
        "pair_share", "Noise that a pair shares", _SHARES, 0.8, [f"{share:.0%}" for share in _SHARES]
    )
    channels = {
        "x": linear_axis("seeds", (1, 21), title="Seeds in each arm"),
        "y": linear_axis("chance", (0, 100), title="Chance of seeing the gain (%)"),
        "tooltip": tooltips(frame, series="Design", seeds="Seeds", chance="Chance (%)"),
    }
    chosen = "datum.gain == true_gain && datum.shared == pair_share"
    return Figure(
        "power",
        [panel(frame, chosen, [gain, shared], rule(y=100 * POWER), *lines_and_points(channels, _LEGEND))],
        f"How often a real gain gets a {LEVEL:.0%} interval that excludes zero, worked out for normal noise. "
        f"The grey line is {POWER:.0%}.",
        "The chance of seeing a gain rises with the number of seeds, and faster where seeds are paired.",
        frame,
        _LEGEND,
    )


def arithmetic() -> html.Block:
    def seeds(gain: float, shared: float | None) -> str:
        return str(next(count for count in range(2, 1000) if chance(gain, count, shared) >= POWER))

    rows = [(f"{gain:g}", seeds(gain, None), seeds(gain, 0.5), seeds(gain, 0.95)) for gain in _GAINS]
    frame = pd.DataFrame(rows, columns=["Gain ÷ SD", _APART, "Pairs that share 50%", "Pairs that share 95%"])
    return html.table(frame, f"The seeds that each arm needs for a gain to be seen {POWER:.0%} of the time.")
