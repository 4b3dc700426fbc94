"""Findings side by side, as a figure of intervals or a table."""

from collections.abc import Mapping, Sequence

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel
from archbook.charts.parts import rule_at, tooltips
from archbook.findings import words
from archbook.findings.types import Finding
from archbook.phrases import counted
from archbook.runs import Dataset

_ROW_HEIGHT = 22


def interval_figure(
    dataset: Dataset, name: str, panels: Mapping[str, Sequence[Finding]], axis: str, what: str
) -> list[Figure]:
    """A panel for each title, and a row for each finding. Empty where nothing was estimated."""
    frames = {title: _rows(dataset, findings) for title, findings in panels.items()}
    frames = {title: frame for title, frame in frames.items() if len(frame)}
    if not frames:
        return []
    data = pd.concat(frames, names=["panel"]).reset_index(level=0)
    parts = {
        "low": "Thick bars are 95% intervals.",
        "simultaneous_low": "Thin bars are wider, so as to hold for the whole family at once.",
        "region_low": "The shaded band is the claimed margin.",
    }
    keys = [text for column, text in parts.items() if data[column].notna().any()]
    if data["low"].isna().any():
        keys.append("A point without a bar has no interval.")
    extent = words.span((data["estimate"].min(), data["estimate"].max()))
    return [
        Figure(
            name,
            [_panel(frame, title if len(frames) > 1 else "", axis) for title, frame in frames.items()],
            " ".join([f"{what}.", *keys]),
            f"{what}: {counted(len(data), 'estimate')}, at {extent}.",
            data,
        )
    ]


def interval_text(finding: Finding) -> tuple[str, str]:
    """The estimate and its interval, to the same number of decimals."""
    if finding.estimate is None:
        return "", ""
    places = words.decimals(finding.estimate, finding.interval)
    interval = words.span(finding.interval, places=places) if finding.interval else "none"
    return words.with_unit(words.number(finding.estimate, places), finding.unit), interval


def row_names(dataset: Dataset, findings: Sequence[Finding]) -> list[str]:
    """Each finding by whatever tells it from the others."""
    keys = [key for key in ("variant", "quantity", "slice") if len({getattr(f, key) for f in findings}) > 1]
    keys = keys or ["slice" if findings[0].variant is None else "variant"]
    return [", ".join(dataset.label(getattr(f, key) or "") for key in keys) for f in findings]


def _rows(dataset: Dataset, findings: Sequence[Finding]) -> pd.DataFrame:
    rows = []
    for name, finding in zip(row_names(dataset, findings), findings, strict=True):
        margin = finding.region if finding.region and abs(sum(finding.region)) < float("inf") else None
        ends = (*(finding.interval or (None, None)), *(finding.simultaneous_interval or (None, None)))
        if finding.estimate is not None:
            rows.append((name, finding.estimate, *ends, *(margin or (None, None))))
    numbers = [
        "estimate",
        "low",
        "high",
        "simultaneous_low",
        "simultaneous_high",
        "region_low",
        "region_high",
    ]
    return pd.DataFrame(rows, columns=["name", *numbers]).astype(dict.fromkeys(numbers, float))


def _panel(frame: pd.DataFrame, title: str, axis: str) -> Panel:
    # A long name of two parts takes two lines, and leaves a phone some room for the bars.
    two_lines = any(len(name) > 20 for name in frame["name"]) and all("/" in name for name in frame["name"])
    labels = alt.Axis(ticks=False, domain=False)
    if two_lines:
        labels = alt.Axis(
            ticks=False, domain=False, labelExpr="split(datum.label, '/')", labelOffset=-6, labelLineHeight=13
        )
    rows = alt.Chart(frame).encode(y=alt.Y("name:N", sort=list(frame["name"]), title=None, axis=labels))
    x = alt.X("estimate:Q", title=axis, axis=alt.Axis(tickCount=6), scale=alt.Scale(padding=8))
    tips = tooltips(frame, name="Row", estimate="Estimate", low="95% interval from", high="to")
    bars = (
        (
            "region_",
            rows.mark_bar(color=theme.GREY, opacity=0.18, height=alt.RelativeBandSize(1), tooltip=None),
        ),
        ("simultaneous_", rows.mark_rule(color=theme.BLUE, strokeWidth=1)),
        ("", rows.mark_rule(color=theme.BLUE, strokeWidth=3.5)),
    )
    layers = [
        bar.encode(x=f"{prefix}low:Q", x2=f"{prefix}high:Q")
        for prefix, bar in bars
        if frame[f"{prefix}low"].notna().any()
    ]
    points = rows.mark_point(color=theme.INK, size=45).encode(x=x, tooltip=tips)
    height = (_ROW_HEIGHT + 12 * two_lines) * len(frame) + 8
    chart = alt.LayerChart(layer=[*layers, rule_at(0, "x"), points], height=height)
    return chart.properties(title=title) if title else chart
