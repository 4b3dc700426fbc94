"""Runs that would set an axis by themselves, as diverged ones do, marked at its top instead."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Series
from archbook.phrases import counted


def at_the_top(
    runs: pd.DataFrame, x: alt.X, tips: list[alt.Tooltip], legend: Sequence[Series]
) -> list[alt.Chart]:
    """They take no part in the vertical scale, and their tooltips give their values."""
    marks = alt.Chart(runs).mark_point(clip=True, shape="triangle-up", filled=False, size=60, strokeWidth=1.5)
    return [marks.encode(x, y=alt.value(7), tooltip=tips, **theme.by_series(legend))] * bool(len(runs))


def top_caption(count: int, what: str = "that failed, or ended far above the rest") -> str:
    marks = "Hollow triangles at the top mark" if count > 1 else "A hollow triangle at the top marks"
    return f" {marks} {counted(count, 'run')} {what}." if count else ""
