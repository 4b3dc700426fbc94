"""A figure as HTML: static SVG that always shows, and the specification that brings it to life."""

from __future__ import annotations

import json
import re
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable
from html import escape
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from archbook.common.errors import BuildError
from archbook.report.html import controls, svg
from archbook.report.html.blocks import EVIDENCE, Block, embedded_json

if TYPE_CHECKING:
    import pandas as pd

    from archbook.plot.figure import Figure
    from archbook.report.html.specs import Specs

# By the number of columns. Static panels are narrow enough to stay legible when a phone shrinks them.
_STATIC_WIDTH = {1: 420, 2: 420, 3: 290}
_FIGURE = re.compile(r'<figure class="ab-figure"[^<]*+(?:<(?!/figure>)[^<]*+)*+</figure>')
_ZOOM = (
    '<div class="ab-zoom" role="group" aria-label="Zoom" title="Or drag across a chart">'
    '<button type="button" data-zoom="in" disabled>Zoom in</button>'
    '<button type="button" data-zoom="all" disabled>Show all</button>'
    '<button type="button" data-zoom="reset" disabled>Reset</button></div>'
)
_NAME = re.compile(r'data-name="([\w-]+)"')
_CSV_LINK = re.compile(r'<a download="([\w-]+\.csv)" href="data:text/csv;base64,([^"]*)"')


def figure(
    fig: Figure, number: int, evidence: str | None = None, verdicts: controls.Verdicts | None = None
) -> Block:
    """The kind of `evidence` goes with whatever a reader saves, unless the data have such a column.

    If the figure has a menu of slices, the chosen slice's `verdicts` stand under it.
    """
    from archbook.io import csv_text
    from archbook.report.html.specs import chosen_columns, to_specs, with_units

    name = re.sub(r"[^A-Za-z0-9_]+", "-", fig.name).strip("-") or str(number)
    specs = to_specs(fig.panels)
    shared = {"config": _take_config(specs.panels), "autosize": {"type": "fit-x", "contains": "padding"}}
    panels = _static_panels(specs, shared, name, fig.panels_per_row)
    if not svg.has_marks(panels):
        raise BuildError(f"Figure {number} ({fig.name}) has no marks to draw, so it would be blank.")

    data = fig.data.assign(evidence=evidence) if evidence and "evidence" not in fig.data else fig.data
    csv = b64encode(csv_text(with_units(data, specs)).encode()).decode()
    alias = f'<span id="figure-{fig.alias}" data-name="{fig.alias}"></span>' if fig.alias else ""
    live = {
        "shared": shared,
        "panels": specs.panels,
        "tables": specs.packed_tables(),
        "chosen": chosen_columns(specs),
        "rows_per_panel": list(fig.rows_per_panel),
    }
    return Block(
        f'<figure class="ab-figure" id="figure-{name}" data-name="{name}" '
        f'data-evidence="{escape(_evidence_in_words(data))}">{alias}{_controls(fig, specs, verdicts or {})}'
        f'<div class="ab-panels" data-columns="{fig.panels_per_row}" role="img" '
        f'aria-label="{escape(fig.alt)}">{panels}</div>{embedded_json(live)}'
        f'<figcaption><a class="ab-number" href="#figure-{name}">Figure {number}.</a> {escape(fig.caption)} '
        f'<span class="ab-save" role="group" aria-label="Save figure {number}">Save as '
        '<button type="button" data-save="svg" hidden>SVG</button> '
        '<button type="button" data-save="png" hidden>PNG</button> '
        f'<a download="{name}.csv" href="data:text/csv;base64,{csv}">CSV</a></span></figcaption></figure>'
    )


def _take_config(panels: list[dict[str, Any]]) -> dict[str, Any]:
    """Remove what the charts' own `configure` gave them, and return it merged over the theme."""
    from archbook.plot.theme import CONFIG

    config = dict(CONFIG)
    for panel in panels:
        for key, value in panel.pop("config", {}).items():
            are_both_tables = isinstance(config.get(key), dict) and isinstance(value, dict)
            config[key] = config[key] | value if are_both_tables else value
    return config


def _static_panels(specs: Specs, shared: dict[str, Any], name: str, per_row: int) -> str:
    html = ""
    for index, panel in enumerate(specs.panels):
        title, width = _take_title(panel), panel.get("width")
        if not isinstance(width, int | float):
            width = _STATIC_WIDTH[per_row]
        drawing = svg.draw(specs.with_rows(panel) | shared | {"width": width}, f"{name}-{index}")
        html += f'<div class="ab-panel">{title}<div class="ab-chart">{drawing}</div></div>'
    return html


def _take_title(panel: dict[str, Any]) -> str:
    """Move a fixed title out of the chart and into HTML, where a long one can wrap."""
    holder = next((spec for spec in (panel, *panel.get("layer", ())) if "title" in spec), {})
    title = holder.get("title")
    if not isinstance(title, dict):
        title = {"text": title}
    lines: list[Any] = [title.get("text"), title.get("subtitle", "")]
    if not all(isinstance(line, str | list) for line in lines):  # there is none, or it is an expression
        return ""
    del holder["title"]
    text, subtitle = (escape(line if isinstance(line, str) else " ".join(line)) for line in lines)
    if subtitle:
        text += f" <small>{subtitle}</small>"
    return f'<div class="ab-title">{text}</div>'


def _controls(fig: Figure, specs: Specs, verdicts: controls.Verdicts) -> str:
    from archbook.plot import slice_menu

    legend = controls.legend([(series, specs.glyphs(series.label)) for series in fig.legend])
    inputs = controls.inputs_of(specs.panels)
    zoom = _ZOOM if any("zoom" in panel.get("usermeta", {}) for panel in specs.panels) else ""
    html = f'<div class="ab-keys">{legend}{controls.labelled(inputs)}{zoom}</div>'
    if slice_menu.SIGNAL in inputs:
        html += "".join(controls.verdict_lines(inputs[slice_menu.SIGNAL], verdicts))
    return html


def _evidence_in_words(data: pd.DataFrame) -> str:
    return ". ".join(EVIDENCE.get(kind, str(kind)) for kind in dict.fromkeys(data.get("evidence", ())))


def count_figures(html: str) -> int:
    """How many of a page's figures hold drawn marks."""
    return sum(map(svg.has_marks, _FIGURE.findall(html)))


def figures_in(html: str) -> dict[str, str]:
    """The HTML of each of a page's figures, by its name and by any alias."""
    return {name: markup for markup in _FIGURE.findall(html) for name in _NAME.findall(markup)}


def renumber(html: str) -> str:
    """Number a page's figures in order, and give a repeated one ids and a file name of its own.

    Sphinx numbers an author's own figures through the whole book, so beside one of those these take letters.
    """
    takes_letters = '<span class="caption-number">Fig' in html
    copies: Counter[str] = Counter()

    def numbered(match: re.Match[str]) -> str:
        markup, named = match[0], _NAME.search(match[0])
        name = named[1] if named else ""
        copies[name] += 1
        if name and copies[name] > 1:
            uses = rf'( id="|url\(#|href="#|download="|data-name=")((?:figure-)?{re.escape(name)})(?=[-".])'
            markup = re.sub(uses, rf"\1\2-copy{copies[name]}", markup)
        number = copies.total()
        label = ascii_uppercase[number - 1] if takes_letters and number <= len(ascii_uppercase) else number
        before, tag, caption = markup.rpartition("<figcaption>")
        return before + tag + re.sub(r'(">Figure |"Save figure )\w+', rf"\g<1>{label}", caption)

    return _FIGURE.sub(numbered, html)


def move_csv_out(html: str, store: Callable[[str, bytes], str]) -> str:
    """Hand each figure's CSV to `store`, and link to the address that it returns, to lighten the page."""

    def moved(link: re.Match[str]) -> str:
        name, content = link[1], b64decode(link[2])
        # For save.js: a page that was opened as a file can load only scripts.
        store(f"{name}.js", f"document.currentScript.csv = {json.dumps(content.decode())}".encode())
        return f'<a download="{name}" href="{escape(store(name, content))}"'

    return _CSV_LINK.sub(moved, html)
