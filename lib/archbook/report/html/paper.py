"""A figure for a paper: one Altair chart that holds its own legend, and that chart at a column's width."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import product
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode
from rich.cells import cell_len

from archbook.common.errors import BuildError
from archbook.common.terminal import escape_controls
from archbook.plot.figure import Figure, Series
from archbook.plot.theme import CONFIG, DASHES, INK, PAPER
from archbook.plot.vega_lite import Spec, axis_types, parts
from archbook.report.html import svg
from archbook.report.html.blocks import EVIDENCE
from archbook.report.html.specs import Specs, to_specs

Chart = alt.ConcatChart

_COLUMN_POINTS = 234
"""3.25 inches, as in the two-column styles of ICML and CVPR."""
# In the chart's own pixels, of which three make two points: the theme's 12-pixel labels print at 8 points.
_COLUMN_WIDTH, _PAGE_HEIGHT, _PLOT_SIZE, _AXIS_HEIGHT = 351, 780, 270, 70
_LETTER_WIDTH, _LINE_HEIGHT, _SWATCH_WIDTH = 6.3, 15, 34
_TITLE_LETTERS = {"x": 46, "y": 30}
_SEPARATE_STYLES = {
    "scale": dict.fromkeys(("color", "fill", "stroke", "shape", "strokeDash", "size"), "independent")
}


def charts_of(figure: Figure, evidence: str, cautions: Sequence[str]) -> Iterator[tuple[list[str], Spec]]:
    """A chart for each option of the figure's menus, and each page that its panels fill.

    With each come the words that tell it from the others. Sliders stay where the figure opens.
    """
    specs = to_specs(figure.panels)
    panels = [_for_print(panel) for panel in specs.panels]
    # Vega-Lite refuses a variable that two panels declare, so they move to the top.
    variables = _take_variables(panels)
    menus, slider_notes = _take_inputs(variables)
    kinds = dict.fromkeys(figure.data["evidence"]) if "evidence" in figure.data else [evidence]
    warnings = [EVIDENCE.get(kind, str(kind)) for kind in kinds if kind != "measured"]
    pages = _pages(panels, figure.panels_per_row)

    for options in product(*(menu["options"] for menu in menus.values())):
        menu_notes = []
        for (name, menu), option in zip(menus.items(), options, strict=True):
            variables[name] = variables[name] | {"value": option}
            menu_notes.append(f"{menu.get('name', name)}: {option}")
        key = _key(figure.legend, specs, [*menu_notes, *slider_notes, *warnings, *cautions])
        for number, page in enumerate(pages, 1):
            chart = {
                "description": figure.caption,
                "concat": [{"vconcat": page, "spacing": 12, "resolve": _SEPARATE_STYLES}, *key],
                "params": [{"name": "key_indent", "value": 0}, *variables.values()],
                "config": _for_print(CONFIG) | {"background": PAPER},
                "resolve": _SEPARATE_STYLES,
                "columns": 1,
                "align": "none",
                "spacing": 8,
            }
            qualifiers = [*options, f"part {number}"] if len(pages) > 1 else list(options)
            yield qualifiers, _with_width(specs.with_rows(chart), _PLOT_SIZE)


def _take_variables(panels: Sequence[Spec]) -> dict[str, Spec]:
    """Remove the parameters of the panels and their layers, and return them by name. Selections stay."""
    variables = {}
    for panel in panels:
        for part in parts(panel):
            for param in part.pop("params", []):
                if "select" in param:
                    part.setdefault("params", []).append(param)
                else:
                    variables[param["name"]] = param
    return variables


def _take_inputs(variables: dict[str, Spec]) -> tuple[dict[str, Spec], list[str]]:
    """Unbind the variables. Returns the menus by variable, and a note of where each slider stands."""
    menus, slider_notes = {}, []
    for name, variable in variables.items():
        bind = variable.pop("bind", {})
        if "options" not in bind:
            continue
        if isinstance(bind["options"][0], str):
            menus[name] = bind
        else:
            labels = dict(zip(bind["options"], bind.get("labels") or bind["options"], strict=True))
            slider_notes.append(
                f"{bind.get('name', name)}: {labels.get(variable['value'], variable['value'])}"
            )
    return menus, slider_notes


def _for_print(spec: Any, key: str = "", channel: str = "") -> Any:
    """A copy in black ink, with titles that wrap. `spec` is the value of `key`, within `channel`."""
    if key == "title" and isinstance(spec, str):
        lines = textwrap.wrap(spec, _TITLE_LETTERS.get(channel, 48), break_on_hyphens=False)
        return lines if len(lines) > 1 else spec
    if isinstance(spec, list) and key != "title":
        return [_for_print(item) for item in spec]
    if isinstance(spec, dict):
        channel = channel if key == "axis" else key
        return {name: _for_print(value, name, channel) for name, value in spec.items() if name != "usermeta"}
    return "black" if spec == INK and key else spec


def _pages(panels: Sequence[Spec], per_row: int) -> list[list[Spec]]:
    """The panels, stacked on pages. Those that share a row on the web share a page if they fit."""
    for panel in panels:  # each is made less tall, unless it has named rows, which need their height
        height = panel.get("height", CONFIG["view"]["continuousHeight"])
        if axis_types(panel, "y").isdisjoint({"ordinal", "nominal"}) and isinstance(height, int):
            panel["height"] = max(round(0.7 * height), min(height, 150))
    groups = []
    for start in range(0, len(panels), per_row):
        row = list(panels[start : start + per_row])
        groups += [row] if _stack_height(row) <= _PAGE_HEIGHT else [[panel] for panel in row]
    pages: list[list[Spec]] = [[]]
    for group in groups:
        if pages[-1] and _stack_height(pages[-1] + group) > _PAGE_HEIGHT:
            pages.append([])
        pages[-1] += group
    return pages


def _stack_height(panels: Sequence[Spec]) -> float:
    heights = (panel.get("height") for panel in panels)
    return sum(
        _AXIS_HEIGHT + (height if isinstance(height, int | float) else _PLOT_SIZE) for height in heights
    )


def _key(legend: Sequence[Series], specs: Specs, notes: Sequence[str]) -> list[Spec]:
    """A chart of the legend and some lines of text. Vega's own legend cannot join a line and a marker."""
    longest_label = max((cell_len(series.label) for series in legend), default=0)
    entry_width = longest_label * _LETTER_WIDTH + _SWATCH_WIDTH + 12
    per_row = max(1, int(_COLUMN_WIDTH // entry_width))
    layers, y = [], _LINE_HEIGHT // 2
    for start in range(0, len(legend), per_row):
        for column, series in enumerate(legend[start : start + per_row]):
            x = column * entry_width
            text, height = _text(series.label, x + _SWATCH_WIDTH, y)
            layers += [*_swatch(series, specs.glyphs(series.label) or {"line"}, x, y), text]
        y += height
    for note in notes:
        text, height = _text(note, 0, y)
        layers.append(text)
        y += height
    if not layers:
        return []
    return [{"data": {"values": [{}]}, "layer": layers, "width": 1, "height": y - _LINE_HEIGHT // 2}]


def _swatch(series: Series, glyphs: set[str], x: float, y: float) -> Iterator[Spec]:
    ends = {"x": x, "x2": x + _SWATCH_WIDTH - 6}
    if "patch" in glyphs:
        opacity = 0.25 if len(glyphs) > 1 else 0.9
        yield _placed("rect", ends | {"y": y - 5, "y2": y + 5}, color=series.colour, opacity=opacity)
    if "line" in glyphs:
        yield _placed(
            "rule", ends | {"y": y}, color=series.colour, strokeWidth=2, strokeDash=DASHES[series.dash]
        )
    if "shape" in glyphs:
        yield _placed(
            "point", {"x": x + _SWATCH_WIDTH / 2 - 3, "y": y}, color=series.colour, shape=series.shape
        )


def _text(text: str, x: float, y: float) -> tuple[Spec, int]:
    """A layer of text that wraps at the column's edge, and its height."""
    lines = textwrap.wrap(text, int((_COLUMN_WIDTH - 10 - x) / _LETTER_WIDTH))
    layer = _placed(
        "text", {"x": x, "y": y}, text=lines, align="left", baseline="middle", lineHeight=_LINE_HEIGHT
    )
    return layer, _LINE_HEIGHT * len(lines)


def _placed(mark: str, pixels: dict[str, float], **style: Any) -> Spec:
    """A layer of one mark of the key. `as_svg` sets `key_indent`, to start the key at the column's edge."""
    encoding = {
        channel: {"value": {"expr": f"key_indent + {place}"} if channel in ("x", "x2") else place}
        for channel, place in pixels.items()
    }
    return {"mark": {"type": mark, "tooltip": None, **style}, "encoding": encoding}


def _with_width(chart: Spec, width: int) -> Spec:
    stack, *key = chart["concat"]
    panels = [panel | {"width": width} for panel in stack["vconcat"]]
    return chart | {"concat": [stack | {"vconcat": panels}, *key]}


def as_altair(spec: Spec) -> Chart:
    """Only the outermost parts become Altair's objects. `from_dict` would spend seconds on the others."""
    with debug_mode(False):
        concat = [alt.NonNormalizedSpec(**{"data": alt.Undefined} | part) for part in spec["concat"]]
        params = [alt.VariableParameter(**param) for param in spec["params"]]
        spec = dict(spec, concat=concat, params=params)
        return Chart(**spec)


def as_svg(chart: Spec, name: str) -> str:
    """The chart as wide as a column.

    Vega-Lite cannot fit a stack of panels to a width, so a first drawing measures what their labels take.
    """
    trial = svg.draw(chart | {"concat": chart["concat"][:1]}, name)
    if not svg.has_marks(trial):
        raise BuildError(f"The figure {name} has no marks to draw, so it would be blank.")
    trial_width, _, left = _measure(trial)
    indent, *params = chart["params"]
    chart = chart | {"params": [indent | {"value": 4 - left}, *params]}
    drawing = svg.draw(
        _with_width(chart, max(_PLOT_SIZE + _COLUMN_WIDTH - trial_width, _PLOT_SIZE // 3)), name
    )
    width, height, _ = _measure(drawing)
    width = max(width, _COLUMN_WIDTH)
    size = f'width="{_COLUMN_POINTS}pt" height="{_COLUMN_POINTS * height / width:.1f}pt"'
    opening_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}">'
    description = escape(escape_controls(chart["description"]))
    return f"{opening_tag}<desc>{description}</desc>{drawing.partition('>')[2]}"


def _measure(drawing: str) -> list[int]:
    """A drawing's width, its height, and how far from the left its plots begin."""
    sizes = re.search(r'viewBox="0 0 (\d+)\S* (\d+).*?translate\((\d+)', drawing)
    assert sizes
    return [int(size) for size in sizes.groups()]


def as_pdf(drawing: str) -> bytes:
    import vl_convert

    return vl_convert.svg_to_pdf(drawing.replace('pt"', '"', 2))  # it takes a pixel for a point
