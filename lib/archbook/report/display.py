"""Figures and tables of your own, as a page of the book shows them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd

from archbook.common.errors import InputError
from archbook.plot.page_style import PageStyle, as_figure
from archbook.plot.tables import as_table
from archbook.report.html import Block
from archbook.report.page import as_html

if TYPE_CHECKING:
    from archbook.report.report import Report

_WORDS_IN_A_NAME = 6
_figure_numbers: dict[str, int] = {}
"""By name, so that a cell that runs again keeps its figure's number. The book numbers each page anew."""


def figure(
    chart: alt.TopLevelMixin | Sequence[alt.TopLevelMixin],
    caption: str,
    *,
    report: Report | None = None,
    name: str | None = None,
    alias: str | None = None,
    by_slice: bool = False,
) -> Block:
    """Any Altair chart as a numbered figure, which needs no network, suits dark mode and can be saved.

    In a notebook it is a picture, and on a page it comes to life. A chart with no rows shows nothing.

    Args:
        chart: A chart; or a list of them, which stand side by side and wrap on a phone, as `a | b` does.
        caption: Plain text. Each chart's `description` is added to it.
        report: Whose data it shows. The arms then take that page's names, colours and legend, and what a
            reader saves says what kind of evidence it is.
        name: For links and quotes, as in `#figure-NAME`. By default, the caption's first words.
        alias: A second name that it answers to.
        by_slice: Whether to show one value of `slice` at a time, from a menu that the whole page follows.

    Example:
        >>> shown = ab.figure(ab.plot.curves(runs.frame), "Loss by step.", report=report)
        >>> 'id="figure-loss-by-step"' in shown.html
        True
    """
    charts: list[Any] = list(chart) if isinstance(chart, list | tuple) else [chart]
    for panel in charts:
        if not isinstance(panel, alt.TopLevelMixin):
            raise InputError(f"A figure takes an Altair chart, and not a {type(panel).__name__}.")
    name = name or "-".join(re.findall(r"[a-z0-9]+", caption.lower())[:_WORDS_IN_A_NAME]) or "figure"
    figures = as_figure(charts, caption, name, _style_of(report), by_slice=by_slice)
    if alias != name:
        figures = [replace(drawn, alias=alias) for drawn in figures]
    return as_html(figures, _figure_numbers, report._result if report else None)


def table(
    frame: pd.DataFrame,
    caption: str,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    *,
    report: Report | None = None,
    by_slice: bool = False,
    folded: bool = False,
) -> Block:
    """A frame as a table that fits a phone, with its numbers rounded. Blank columns are left out.

    Args:
        frame: Any DataFrame. An `estimate` is shown with its interval, from `low` and `high`; and any
            other column X with its own, from `X_low` and `X_high`.
        caption: Plain text.
        columns: Those to show, or a mapping from them to their headings. By default, all.
        report: Whose data it shows. Arms and slices then take that page's names.
        by_slice: Whether to show only the rows of the `slice` that the reader chose on a figure.
        folded: Whether it opens closed, as a long one does.

    Example:
        >>> shown = ab.table(report.findings_frame("gap"), "The gap.", ["variant", "estimate"])
        >>> "95% interval" in shown.html
        True
    """
    return as_html(as_table(frame, caption, _style_of(report), columns, by_slice=by_slice, folded=folded), {})


def _style_of(report: Report | None) -> PageStyle:
    return report._style if report else PageStyle()
