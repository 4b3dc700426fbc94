"""What the worked examples draw with: panels under sliders, whose marks may stand on an axis's very end."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from archbook.plot.figure import Series
from archbook.plot.marks import layered, mark
from archbook.plot.parts import HEIGHT, category
from archbook.plot.theme import by_series
from archbook.plot.vega_lite import Spec


def panel(
    rows: pd.DataFrame, chosen: str, sliders: Sequence[alt.Parameter], *layers: Any, **properties: Any
) -> alt.LayerChart:
    """Layers with no rows of their own draw those `rows` that pass `chosen`, a Vega test of the sliders."""
    chart = layered(*layers, data=rows, transform=[{"filter": chosen}], height=HEIGHT, **properties)
    return chart.add_params(*sliders)


def layer(kind: str, channels: Spec, rows: pd.DataFrame | None = None, **style: Any) -> alt.Chart:
    return mark(rows, kind, channels, clip=False, **style)


def lines_and_points(channels: Spec, legend: Sequence[Series]) -> list[alt.Chart]:
    return [
        layer("line", channels | by_series(legend, dash=True)),
        layer("point", channels | by_series(legend, shape=True), size=30),
    ]


def readout(text: str) -> alt.Chart:
    """Bold words in a panel's corner, from a Vega expression."""
    words = layer(
        "text", {"text": category("text")}, align="right", x="width", y=14, fontSize=14, fontWeight="bold"
    )
    return words.transform_calculate(text=text)


def share_in_words(test: str, weight: str, words: str) -> alt.LayerChart:
    """A `readout` of the share of the rows that pass a test. It and their weight are Vega expressions."""
    chart = layered(readout(f"format(datum.part / datum.all, '.0%') + ' {words}'"))
    chart = chart.transform_calculate(all=weight, part=f"{test} ? {weight} : 0")
    return chart.transform_aggregate(all="sum(all)", part="sum(part)")


def saved(**frames: pd.DataFrame) -> pd.DataFrame:
    """A figure's frames as one table for its CSV, whose `row` column has each frame's keyword."""
    return pd.concat(frames, names=["row"]).reset_index(level="row")
