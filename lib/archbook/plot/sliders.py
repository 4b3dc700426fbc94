"""Figures to play with: sliders, and the answer at each of their stops, which is worked out beforehand."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings import words
from archbook.plot import theme
from archbook.plot.marks import as_encoding, layered, mark
from archbook.plot.parts import (
    category,
    has_values,
    linear_axis,
    log_axis,
    log_range,
    number,
    padded,
)
from archbook.plot.tables import with_brackets
from archbook.plot.vega_lite import Spec

_SAME_STOP = 0.01
"""A row is at a stop if within this share of it, as a page keeps fewer digits of its data than of stops."""
_LINE_HEIGHT = 17
_WITHIN, _BEYOND = "Within the range of the runs", "Extrapolated: no run was like this"


def slider(
    name: str, label: str, options: Sequence[float], start: float, shown: Sequence[str] = ()
) -> alt.Parameter:
    """A choice among numbers, which the page draws as a slider. `shown` has a text for each stop."""
    labels = list(shown) or [f"{option:g}" for option in options]
    return alt.param(name, start, alt.binding_select(options=list(options), labels=labels, name=label))


def calculator(
    frame: pd.DataFrame, answer: Sequence[str], sliders: Mapping[str, str], *, log: bool = False
) -> alt.LayerChart:
    """For each arm, at the sliders' values: its answer in words, whether that is extrapolated, and a bar.

    Args:
        frame: A row for each arm and stop, and whether it is `extrapolated`. The sliders open at the first.
        answer: The columns to state, each with `X_low` and `X_high`. The first is drawn.
        sliders: A label for each column that has a slider.
        log: Whether the axis is logarithmic.

    Example:
        >>> losses = scaling_law.predict_loss(grid, [1e9, 7e9], [1e11])
        >>> chart = ab.plot.calculator(losses, ["loss"], {"params": "Parameters"})
    """
    require_columns(frame, ["variant", "extrapolated", *sliders, *(f"{name}_low" for name in answer)])
    if frame.empty:
        return layered(mark(frame, "point", {}))
    arms = frame.groupby("variant", sort=False, dropna=False)
    arm_height = _LINE_HEIGHT * (len(answer) + 3)
    rows = frame.assign(text=_answer_texts(frame, answer), top=arms.ngroup() * arm_height)
    at_the_stops = " && ".join(f"abs(datum.{name} / own_{name} - 1) < {_SAME_STOP}" for name in sliders)
    text = "datum.text"
    colour: Spec = {"value": theme.BLUE}
    if has_values(frame, "variant"):
        text = "(datum.series || datum.variant) + ': ' + datum.text"  # only a report gives a `series`
        colour = category("variant")

    # One range serves all the stops. A wild interval at a far stop runs off it.
    drawn = answer[0]
    ends = frame[[drawn, f"{drawn}_low", f"{drawn}_high"]]
    values = ends.clip(frame[drawn].min() / 1.5, 1.5 * frame[drawn].max()).to_numpy(float).ravel()
    x = log_axis(drawn, log_range(values)) if log else linear_axis(drawn, padded(values))
    interval = {"x": number(f"{drawn}_low"), "x2": {"field": f"{drawn}_high"}, "color": colour}
    under_the_text: Spec = {"yOffset": _LINE_HEIGHT * (len(answer) + 1.6), "tooltip": None}

    def words_of(column: str, lines_above: int, **style: Any) -> alt.Chart:
        place: Spec = {"align": "left", "baseline": "top", "x": 0, "dy": _LINE_HEIGHT * lines_above}
        return mark(None, "text", {"text": category(column)}, lineHeight=_LINE_HEIGHT, **place, **style)

    chart = layered(
        words_of("answer", 0, fontSize=13, fontWeight="bold"),
        words_of("beyond", len(answer), color=theme.RED, fontWeight="bold"),
        words_of("within", len(answer), opacity=0.7),
        mark(None, "rule", interval, strokeWidth=3, **under_the_text),
        mark(None, "point", {"x": x, "color": colour}, size=90, **under_the_text),
        data=rows,
        transform=[
            {"filter": at_the_stops},
            {"calculate": f"split({text}, '|')", "as": "answer"},
            {"calculate": f"datum.extrapolated ? {_BEYOND!r} : ''", "as": "beyond"},
            {"calculate": f"datum.extrapolated ? '' : {_WITHIN!r}", "as": "within"},
        ],
        encoding=as_encoding({"y": number("top", scale=None, title=None)}),
        height=arm_height * arms.ngroups,
    )
    for column, label in sliders.items():
        stops, start = sorted(frame[column].unique().tolist()), float(frame[column].iloc[0])
        chart = chart.add_params(slider(f"own_{column}", label, stops, start, list(map(words.short, stops))))
    return chart


def _answer_texts(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Each row's answer. Several columns get a line each, with a bar between the lines."""
    if len(columns) == 1:
        return with_brackets(frame, columns[0])
    lines = [[f"{column} {text}" for text in with_brackets(frame, column)] for column in columns]
    return ["|".join(row) for row in zip(*lines, strict=True)]
