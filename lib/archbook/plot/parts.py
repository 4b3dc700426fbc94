"""The ranges, axes and tooltips that the charts share, as Vega-Lite's own dicts."""

import math
import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from archbook.plot.vega_lite import Spec

HEIGHT = 280

Range = tuple[float, float]

SHORT_LABELS = (
    "datum.value >= 1e15 || datum.value > 0 && datum.value < 1e-3 ? "
    "replace(replace(format(datum.value, '~e'), '+', ''), '-', '−') : "
    "datum.value >= 1e3 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~r')"
)
"""A Vega expression for tick labels. Vega's own SI prefix for a billion is G, and it writes 0.5 as 500m."""

_NARROW_LOG_RANGE = 8
"""A log axis that spans less than this factor has evenly spaced ticks."""


def log_range(values: Iterable[float], fixed: Range | None = None) -> Range:
    """A range for a log axis: `fixed`, or else that of the positive values with a little room."""
    if fixed and fixed[0] > 0:
        return fixed
    logs = np.log([value for value in values if 0 < value < np.inf] or [1.0])
    room = 0.04 * np.ptp(logs) if np.ptp(logs) > 1e-6 else 0.1
    return float(np.exp(logs.min() - room)), float(np.exp(logs.max() + room))


def padded(values: Iterable[float], share: float = 0.04) -> Range:
    """The range of the finite values, widened at each end by a share of its width."""
    finite = np.array([value for value in values if np.isfinite(value)] or [0.0])
    room = share * np.ptp(finite) or 0.05 * abs(finite[0]) or 1
    return float(finite.min() - room), float(finite.max() + room)


def number(column: str, **options: Any) -> Spec:
    """A channel that shows a column of numbers. Unescaped, val.loss and acc[top1] would be read as paths."""
    return {"field": re.sub(r"([.\[\]\\])", r"\\\1", column), "type": "quantitative", **options}


def category(column: str, **options: Any) -> Spec:
    """A channel that shows a column of names."""
    return number(column, type="nominal", **options)


def channel(frame: pd.DataFrame, column: str, **options: Any) -> Spec:
    """A channel of whichever type suits the frame's column."""
    of_type = number if pd.api.types.is_numeric_dtype(frame[column]) else category
    return of_type(column, **options)


def log_axis(column: str, domain: Range, most: int = 5, **options: Any) -> Spec:
    """A channel on a log axis, with at `most` so many round ticks."""
    ticks = {"values": log_ticks(*domain, most), "tickCount": most, "labelExpr": SHORT_LABELS}
    return number(column, scale={"type": "log", "domain": domain, "nice": False}, axis=ticks, **options)


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """The finest round ticks that fit and include the powers of ten.

    Vega's own crowd a wide range, and leave a narrow one bare.
    """

    def in_range(values: np.ndarray) -> list[float]:
        rounded = (float(f"{value:.9g}") for value in values)
        return [tick for tick in rounded if low <= tick <= high]

    candidates = []
    if high / low < _NARROW_LOG_RANGE:
        finest_step = 10 ** np.floor(np.log10((high - low) / most))
        for step in finest_step * np.array([1, 2, 5, 10, 20]):
            candidates.append(step * np.arange(np.floor(low / step), np.ceil(high / step) + 1))
    exponents = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    candidates += [np.outer(10**exponents, multiples).ravel() for multiples in ([1, 2, 5], [1, 3])]

    powers_of_ten = in_range(10**exponents)
    for ticks in map(in_range, candidates):
        if len(ticks) <= most and set(powers_of_ten) <= set(ticks):
            return ticks
    stride = max(1, math.ceil(len(powers_of_ten) / most))
    return in_range(10 ** exponents[exponents % stride == 0])


def linear_axis(column: str, domain: Range, ticks: int = 6, **options: Any) -> Spec:
    """A channel on a linear axis, which need not include zero."""
    scale = {"domain": domain, "nice": False, "zero": False}
    return number(column, scale=scale, axis={"tickCount": ticks, "grid": True}) | options


def has_values(frame: pd.DataFrame, column: str) -> bool:
    """Whether the frame has that column, and it is not all blank."""
    return column in frame and bool(frame[column].notna().any())


def with_defaults(frame: pd.DataFrame, **defaults: Any) -> pd.DataFrame:
    """The frame with each of these columns that it lacks."""
    return frame.assign(**{name: value for name, value in defaults.items() if name not in frame})


def tooltips(frame: pd.DataFrame, **titles: str) -> list[Any]:
    """A tooltip for each of the named columns that has any values. figures.js formats the numbers."""
    return [channel(frame, name, title=title) for name, title in titles.items() if has_values(frame, name)]


def claimed_edges(findings: pd.DataFrame) -> pd.DataFrame:
    """The `region_low` and `region_high` of each finding, blank where its claim has no such end."""
    ends = findings.reindex(columns=["region_low", "region_high"]).astype(float)
    return ends.where(np.isfinite(ends))


def margin_style(axis: Literal["x", "y"], unit: Any) -> str:
    """The `style` of a mark that shows a claimed margin.

    By it, figures.js knows on which axis to draw the margin that a reader sets on the slider of that unit.
    """
    return f"margin {axis} {unit if isinstance(unit, str) else ''}"
