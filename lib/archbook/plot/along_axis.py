"""An estimate against a number, such as a length or the count of runs; and against two, as a heat map."""

from collections.abc import Iterable

import altair as alt
import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings import words
from archbook.findings.say import capital
from archbook.plot import theme
from archbook.plot.basic import rule
from archbook.plot.marks import Axes, layered, mark
from archbook.plot.parts import (
    category,
    claimed_edges,
    has_values,
    linear_axis,
    margin_style,
    number,
)
from archbook.plot.vega_lite import Spec

_MOST_TICKS, _MOST_NUMBERS = 9, 80
_WIDE_RANGE = 4
"""Values that span this factor are drawn on a log axis, unless they are evenly spaced."""


def along(
    frame: pd.DataFrame, y: str = "estimate", *, x_title: str = "", y_title: str = ""
) -> alt.LayerChart:
    """A line for each arm against `along`, with a band where it has intervals. A gap is drawn about zero.

    Args:
        frame: `report.findings_frame("gap")`, whose band then holds for all values at once; or
            `ab.along.mean_scores(...)`. Its `benchmark` becomes the `slice` that a figure's menu chooses.
        y: The column to draw: "estimate" or "score".
        x_title, y_title: The axes' titles.

    Example:
        >>> ruler = ab.load("sparse-attention", "data/sparse-attention/minference-ruler").compare()
        >>> chart = ab.plot.along(ruler.findings_frame("gap"), x_title="Context length")
    """
    require_columns(frame, ["variant", "along", y])
    rows = frame.reindex(columns=["variant", "along", y, "low", "high"]).assign(slice=_line_names(frame))
    band_note = "Bands are intervals of the means."
    if has_values(frame, "simultaneous_low"):
        rows = rows.assign(low=frame["simultaneous_low"], high=frame["simultaneous_high"])
        band_note = "Bands hold for all values at once."
    rows = rows.dropna(subset="along").astype(dict.fromkeys([y, "low", "high"], float))
    y_axis = number(y, title=y_title or y, scale={"zero": False, "padding": 8})
    axes = Axes(_x_axis(sorted(rows["along"].unique()), x_title or "along"), y_axis)
    rules = [rule(y=0), *_claim_edges(frame)] if y == "estimate" else []
    return layered(axes.band(rows, band_note), axes.lines(rows), axes.points(rows), *rules)


def _claim_edges(findings: pd.DataFrame) -> list[alt.Chart]:
    """A dashed line at each end of a claimed range, other than zero."""
    ends = claimed_edges(findings)
    is_margin = ends.notna().all(axis=1).any()
    lines = []
    for edge in sorted(set(ends.melt()["value"].dropna()) - {0}):
        line = rule(y=edge, dashed=True)
        line.description = "Dashes mark the edge of the claim."
        if is_margin and "unit" in findings:
            line.mark["style"] = margin_style("y", findings["unit"].iloc[0])
        lines.append(line)
    return lines


def heat_map(
    frame: pd.DataFrame, *, x_title: str = "", y_title: str = "", higher_is_better: bool | None = True
) -> alt.LayerChart:
    """One variant's gap at each `along` and `across`, as for a needle at each length and depth.

    Args:
        frame: That variant's rows of `report.findings_frame("gap")`. Its `benchmark` becomes the `slice`.
        x_title, y_title: The axes' titles.
        higher_is_better: Which sign is drawn in blue. The other is orange.

    Example:
        >>> cells = pd.DataFrame({"along": [4096, 8192] * 2, "across": [0, 0, 50, 50]})
        >>> chart = ab.plot.heat_map(cells.assign(estimate=[0.5, -1, 0, -8]), x_title="Length")
    """
    require_columns(frame, ["along", "across", "estimate"])
    rows = frame.reindex(columns=["along", "across", "estimate", "simultaneous_low", "simultaneous_high"])
    rows = rows.astype(float).assign(slice=frame.get("benchmark"))
    is_clear = (rows["simultaneous_low"] > 0) | (rows["simultaneous_high"] < 0)
    rows["mark"] = _cell_texts(rows) + np.where(is_clear, "*", "")

    def axis(column: str, title: str) -> Spec:
        ticks = {"labelExpr": _label_expression(rows[column].unique()), "labelAngle": 0, "labelOverlap": True}
        return category(column, title=title or column, axis=ticks) | {"type": "ordinal"}

    largest = float(np.nan_to_num(rows["estimate"].abs().max())) or 1
    colours = ["#e8853d", "#f4f1ec", "#5b9fd6"]
    if higher_is_better is False:
        colours.reverse()
    scale = {"domain": [-largest, 0, largest], "range": colours, "interpolate": "rgb"}
    grid = {"x": axis("along", x_title), "y": axis("across", y_title)}
    tips = [number("along"), number("across"), number("estimate")]
    ink = {"condition": {"test": "isValid(datum.estimate)", "value": "#1a1a1a"}, "value": theme.GREY}
    note = "A star marks a gap that is clear of zero, on intervals that hold for all cells at once."
    return layered(
        mark(rows, "rect", grid | {"color": number("estimate", title="Gap", scale=scale), "tooltip": tips}),
        mark(
            rows,
            "text",
            grid | {"text": category("mark"), "color": ink},
            note if is_clear.any() else "",
            fontSize=11,
        ),
        height=max(160, 24 * rows["across"].nunique()),
    )


def _cell_texts(rows: pd.DataFrame) -> pd.Series:
    """Each cell's gap. A grid too fine for numbers marks only the cells that have none."""
    gaps = rows["estimate"]
    if rows["along"].nunique() * rows["across"].nunique() > _MOST_NUMBERS:
        return gaps.isna().map({True: "×", False: ""})
    places = words.decimals_apart(gaps)
    return gaps.map(lambda gap: "none" if np.isnan(gap) else words.number(gap, places))


def _line_names(frame: pd.DataFrame) -> pd.Series:
    """What tells one arm's lines apart: the benchmark, and any second axis."""
    names = frame.reindex(columns=["benchmark"])["benchmark"].astype(object)
    if "across" not in frame:
        return names
    return (names.fillna("") + " " + frame["across"].map(words.plain)).str.strip()


def _x_axis(values: list[float], title: str) -> Spec:
    steps = np.diff(values)
    is_even = len(values) > 2 and np.allclose(steps, steps[0])
    is_log = len(values) > 1 and values[0] > 0 and values[-1] >= _WIDE_RANGE * values[0] and not is_even
    ticks = [float(value) for value in values[:: 1 + len(values) // _MOST_TICKS]]
    scale = {"type": "log" if is_log else "linear", "zero": False, "nice": False, "padding": 12}
    axis = {"values": ticks, "labelExpr": _label_expression(ticks), "labelOverlap": True, "grid": True}
    return number("along", title=title, scale=scale, axis=axis)


def _label_expression(values: Iterable[float]) -> str:
    """A Vega expression for tick labels. Lengths in powers of two read as people quote them: 4096 is 4k."""
    large = [value for value in values if value >= 1000]
    is_binary = all(value % 1024 == 0 for value in large) and any(value % 1000 for value in large)
    if is_binary:
        in_k = "datum.value >= 1024 ? datum.value / 1024 + 'k' : datum.value"
        return f"datum.value >= 1048576 ? datum.value / 1048576 + 'M' : {in_k}"
    return "datum.value >= 1000 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~g')"


def looks(frame: pd.DataFrame) -> alt.LayerChart:
    """An estimate and its interval after each number of runs, with the edges of the claim.

    Args:
        frame: As from `report.frame("looks")`.

    Example:
        >>> chart = ab.plot.looks(runs.compare(better=True, up_to=8).frame("looks"))
    """
    require_columns(
        frame, ["quantity", "runs", "estimate", "low", "high", "region_low", "region_high", "up_to"]
    )
    if frame.empty:
        return layered(mark(frame, "point", {}))
    first = frame.iloc[0]
    order = frame.groupby("variant", sort=False).ngroup()
    frame = frame.assign(nudge=6 * (order - order.max() / 2))  # variants stand side by side
    counts = frame["runs"].min() - 0.5, max(first["up_to"], frame["runs"].max()) + 0.5
    plot = Axes(
        linear_axis("runs", counts, title="Runs an arm", axis={"tickMinStep": 1, "format": "d"}),
        number("estimate", title=capital(first["quantity"]), scale={"zero": False}),
    )
    return layered(
        *(rule(y=edge, dashed=True) for edge in claimed_edges(frame).iloc[0].dropna()),
        plot.bars(frame, strokeWidth=3, xOffset={"expr": "datum.nudge"}),
        plot.points(frame, xOffset={"expr": "datum.nudge"}),
        description=f"The intervals hold at all these looks at once, up to {first['up_to']} runs an arm. "
        "A dashed line is an edge of the claim, or else no effect.",
    )
