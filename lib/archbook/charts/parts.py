"""Axes, legends and tooltips that the studies' figures share."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Dash, Series
from archbook.runs import Dataset

HEIGHT = 280
SHAPES = ("circle", "diamond", "triangle-up", "cross", "triangle-down")
DASHES: tuple[Dash, ...] = ("solid", "dash-dot", "dotted")

Range = tuple[float, float]
# Vega's own SI prefix for a billion is G, and it writes 0.5 as 500m.
_SHORT = (
    "datum.value >= 1e15 || datum.value < 1e-3 ? format(datum.value, '~e') : "
    "datum.value >= 1e3 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~r')"
)


def variant_legend(
    dataset: Dataset,
    variants: Sequence[str],
    baseline_colour: str,
    colours: Sequence[str] = theme.PALETTE,
    dashes: Sequence[Dash] = DASHES,
) -> dict[str, Series]:
    """By variant. The baseline comes last, and is dashed."""
    others = [colour for colour in colours if colour != baseline_colour]
    legend = {
        variant: Series(dataset.label(variant), colour, dash, shape)
        for variant, colour, dash, shape in zip(variants, cycle(others), cycle(dashes), cycle(SHAPES))
    }
    baseline = dataset.spec.baseline or "baseline"
    return legend | {baseline: Series(dataset.label(baseline), baseline_colour, "dashed", "square")}


def column_title(dataset: Dataset, column: str, usual: str) -> str:
    """The dataset's label for a column; or the user's own name for it; or the usual one."""
    theirs = dataset.titles.get(column, column)
    return dataset.spec.labels.get(column) or (usual if theirs == column else theirs)


def log_range(values: Iterable[float], fixed: Range | None = None) -> Range:
    """The dataset's own range, or the data's with a little room."""
    if fixed and fixed[0] > 0:
        return fixed
    logs = np.log([value for value in values if 0 < value < np.inf] or [1.0])
    room = 0.04 * np.ptp(logs) if np.ptp(logs) > 1e-6 else 0.1
    return float(np.exp(logs.min() - room)), float(np.exp(logs.max() + room))


def log_axis(title: str, domain: Range, most: int = 7) -> dict[str, Any]:
    """Keywords for alt.X or alt.Y. Vega's own log ticks crowd a wide range and desert a narrow one."""
    return {
        "title": title,
        "scale": alt.Scale(type="log", domain=list(domain), nice=False),
        "axis": alt.Axis(values=_log_ticks(*domain, most), labelExpr=_SHORT),
    }


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    """The finest round ticks that fit: evenly spaced over a narrow range, and by decades over a wide one."""
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    candidates = [np.outer(decades, multiples).ravel() for multiples in ([1, 2, 5], [1, 3], [1])]
    if high / low < 8:
        steps = 10 ** np.floor(np.log10((high - low) / most)) * np.array([1, 2, 5, 10])
        candidates = [step * np.arange(np.floor(low / step), np.ceil(high / step) + 1) for step in steps]
    for candidate in candidates:
        ticks = [tick for tick in (float(f"{value:.9g}") for value in candidate) if low <= tick <= high]
        if len(ticks) <= most:
            return ticks
    return ticks[:: math.ceil(len(ticks) / most)]


def linear_axis(title: str, domain: Range | None = None, ticks: int = 6) -> dict[str, Any]:
    scale = alt.Scale(domain=list(domain), nice=False, zero=False) if domain else alt.Scale(zero=False)
    return {"title": title, "scale": scale, "axis": alt.Axis(tickCount=ticks)}


def tooltips(frame: pd.DataFrame, **titles: str) -> list[alt.Tooltip]:
    """For those of the named columns that have any values."""
    return [
        alt.Tooltip(f"{name}:Q", title=title, format=",.5~g")
        if pd.api.types.is_numeric_dtype(frame[name])
        else alt.Tooltip(f"{name}:N", title=title)
        for name, title in titles.items()
        if name in frame and frame[name].notna().any()
    ]


def rule_at(value: float, channel: str = "y") -> alt.Chart:
    """A faint line for no effect."""
    line = alt.Chart(pd.DataFrame({"at": [float(value)]})).mark_rule(opacity=0.45, tooltip=None)
    return line.encode(**{channel: "at:Q"})


def chooser(name: str, label: str, options: Sequence[str], opening: str) -> alt.Parameter:
    return alt.param(name=name, value=opening, bind=alt.binding_select(options=list(options), name=label))
