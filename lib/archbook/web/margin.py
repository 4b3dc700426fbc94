"""A slider for the margin, beside intervals whose verdicts follow it. margin.js moves it."""

import math
from collections.abc import Sequence
from decimal import Decimal
from html import escape

from archbook.web.blocks import Block, badge

Row = tuple[str, float, float | None, float | None]
_NO_MARGIN = "no margin"


def margin_control(rows: Sequence[Row], unit: str, margin: float | None) -> Block:
    """Rows are (label, estimate, low, high). With no margin, nothing is judged until the reader picks one."""
    rows = [_bounded(row) for row in rows if math.isfinite(row[1])]
    if not rows:
        return Block("")
    unit = {"percent": "%", "%": "%", "": ""}.get(unit, f" {unit}")
    ends = [abs(value) for row in rows for value in row[1:] if value is not None]
    reach = 1.15 * max(*ends, margin or 0) or 1.0
    step = Decimal(10) ** math.floor(math.log10(reach / 30))
    if margin and Decimal(f"{margin:g}") % step:
        step /= 10
    reach = float(math.ceil(reach / float(step)) * step)
    shown = f"±{margin:g}{unit}" if margin else "not chosen"
    return Block(
        f'<div class="ab-margin" data-unit="{escape(unit)}" style="--margin:{(margin or 0) / reach:.4f}">'
        f'<div class="ab-controls"><label><span>Margin</span><input type="range" min="0" max="{reach:g}" '
        f'step="{step:f}" value="{margin or 0:g}" autocomplete="off" disabled>'
        f'<b aria-hidden="true">{escape(shown)}</b></label></div>'
        f"<ul>{''.join(_row(row, unit, margin, reach) for row in rows)}</ul>"
        '<p class="ab-tally" role="status"></p></div>'
    )


def _bounded(row: Row) -> Row:
    label, estimate, low, high = row
    if low is None or high is None or not math.isfinite(high - low):
        return label, float(estimate), None, None
    return label, float(estimate), float(low), float(high)


def _row(row: Row, unit: str, margin: float | None, reach: float) -> str:
    from archbook.findings import words
    from archbook.stats.estimate import verdict

    label, estimate, low, high = row

    def place(value: float) -> str:
        return f"{50 + 50 * value / reach:.2f}%"

    data, bar, text = "", "", f"{words.number(estimate)}{unit}, no interval"
    if low is not None and high is not None:
        data = f' data-low="{low!r}" data-high="{high!r}"'
        bar = f'<i class="ab-interval" style="left:{place(low)};right:{place(-high)}"></i>'
        places = words.decimals(estimate, (low, high))
        text = f"{words.number(estimate, places)}{unit} ({words.span((low, high), places=places)})"
    interval = None if low is None or high is None else (low, high)
    outcome = verdict(interval, (-margin, margin)) if margin else _NO_MARGIN
    return (
        f'<li{data}><span class="ab-label">{escape(label)} <small>{escape(text)}</small></span>'
        f'<span class="ab-track">{bar}<i class="ab-estimate" style="left:{place(estimate)}"></i></span>'
        f"{badge(outcome).html}</li>"
    )
