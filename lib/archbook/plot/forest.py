"""Estimates side by side, as a forest plot of their intervals."""

from collections.abc import Mapping, Sequence

import altair as alt
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.findings import words
from archbook.findings.say import capital
from archbook.plot.interval_panel import interval_panel, range_without_long_bars
from archbook.plot.parts import claimed_edges, has_values


def intervals(
    frame: pd.DataFrame,
    y: str | Sequence[str] | None = None,
    *,
    no_effect: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """A row for each estimate, with its interval and any claimed margin.

    Args:
        frame: With `estimate`, `low` and `high`, as in `report.findings_frame()`. An axis has one unit, so
            where there are several values of `kind`, the first is drawn.
        y: The columns that name a row. By default, those of `variant` and `slice` that vary.
        no_effect: Where to draw a line. By default at 1 for a ratio, and else at 0; NaN for none.
        labels: The names to show in place of those in the frame, such as `runs.settings.labels`.

    Example:
        >>> chart = ab.plot.intervals(report.findings_frame("gap"))
        >>> mine = pd.DataFrame({"name": ["a", "b"], "estimate": [1, 2], "low": [0, 1], "high": [2, 4]})
        >>> chart = ab.plot.intervals(mine, y="name").properties(width=300)
    """
    require_columns(frame, ["estimate", "low", "high"])
    estimated = frame.dropna(subset="estimate")
    first_row = estimated.iloc[0].dropna() if len(estimated) else pd.Series()
    if "kind" in first_row:
        frame = frame[frame["kind"] == first_row["kind"]]
    # A row is named before those with no estimate go, so that the one task that has a gap keeps its name.
    frame = frame.assign(name=_names_from_columns(frame, y, labels or {})).dropna(subset="estimate")
    unit = first_row.get("unit")
    if no_effect is None:
        no_effect = 1.0 if unit == "×" else 0.0
    # A claimed range with two ends is shaded. The one end of any other is a `limit`.
    ends = claimed_edges(frame)
    has_two_ends = ends.notna().all(axis=1)
    limit = ends.max(axis=1).mask(has_two_ends)
    rows = frame.assign(
        region_low=ends["region_low"].where(has_two_ends),
        region_high=ends["region_high"].where(has_two_ends),
        limit=limit.mask(limit == no_effect),
    )
    axis_title = capital(first_row.get("quantity", "estimate"))
    if unit:
        axis_title += f" ({words.unit_text(unit)})"
    chart = interval_panel(rows, axis_title, no_effect, unit=unit)
    chart.description = _describe_marks(rows, first_row.get("level"), no_effect)
    return chart


def _names_from_columns(
    frame: pd.DataFrame, columns: str | Sequence[str] | None, labels: Mapping[str, str]
) -> list[str]:
    if columns is None:
        filled = [name for name in ("variant", "slice") if has_values(frame, name)]
        columns = [name for name in filled if frame[name].nunique() > 1] or filled[:1]
    columns = [columns] if isinstance(columns, str) else list(columns)
    require_columns(frame, columns)
    if not columns:
        return [str(name) for name in frame.index]
    return [
        ", ".join(labels.get(cell, str(cell)) for cell in row if pd.notna(cell))
        for row in frame[columns].to_numpy(object)
    ]


def _describe_marks(rows: pd.DataFrame, level: float | None, no_effect: float) -> str:
    """The sentences of a caption that explain the marks that this panel has."""
    sentence_by_column = {
        "low": f"Thick bars are {100 * level:g}% intervals." if level else "Bars are intervals.",
        "simultaneous_low": "Thin bars are wider, so as to hold for all the rows at once.",
        "region_low": "The shaded band is the claimed margin.",
        "limit": "The dashed line is the edge of the claimed range.",
    }
    sentences = [sentence for column, sentence in sentence_by_column.items() if has_values(rows, column)]
    if rows["low"].isna().any():
        sentences.append("A point without a bar has no interval.")
    if range_without_long_bars(rows, no_effect):
        sentences.append("An arrowhead is a bar that runs off the axis.")
    return " ".join(sentences)
