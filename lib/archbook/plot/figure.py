"""A figure of a page: its panels, its legend, its caption and its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import altair as alt
import pandas as pd

from archbook.plot.vega_lite import Spec

Panel = alt.Chart | alt.LayerChart
Dash = Literal["solid", "dashed", "dotted", "dash-dot"]


@dataclass(frozen=True)
class Series:
    """One legend entry. Rows whose `series` column equals `label` are drawn in its style."""

    label: str
    colour: str
    dash: Dash = "solid"
    shape: str = "circle"
    variant: str | None = None
    """Its name in the data, if it is one arm."""


@dataclass(frozen=True)
class Figure:
    """Panels stand side by side and wrap on a narrow screen. Every string is plain text."""

    name: str
    """Unique within a page: the figure's anchor, and the stem of the files that it is saved as."""
    panels: Sequence[Panel | Spec]
    caption: str
    alt: str
    data: pd.DataFrame
    """What a reader saves as CSV: all that is drawn, in the axes' units.

    The page keeps the rows of the chosen `series` or `variant` that pass filters like `datum.a == input`.
    """
    legend: Sequence[Series] = ()
    columns: int | None = None
    """The most panels in a row; by default three where they fill their rows, and else two."""
    alias: str | None = None
    """A second name, by which it can be linked and quoted too."""
    rows_per_panel: Sequence[int] = ()
    """How many rows of `data` each panel draws, in order, for a page that quotes only the first panels."""

    @property
    def panels_per_row(self) -> int:
        if len(self.panels) == 1:
            return 1
        return self.columns or (2 if len(self.panels) % 3 else 3)
