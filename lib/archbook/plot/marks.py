"""Lines, markers and bands on a pair of axes, from which the other charts are layered.

Marks and channels are written as Vega-Lite's own dicts, and become Altair's objects once, in `mark`. Altair's
own methods would check and copy them at every step, which takes longer than drawing them.
"""

from dataclasses import dataclass
from typing import Any, Literal

import altair as alt
import pandas as pd
from altair.utils.schemapi import debug_mode

from archbook.plot import theme
from archbook.plot.parts import category, channel, has_values, margin_style, number
from archbook.plot.vega_lite import LayersWithUsermeta, Spec, column_of

Edge = Literal["up", "down", "left", "right"]

_TELL_LINES_APART = "run", "slice", "benchmark", "size", "seed"
_IN_TOOLTIPS = "variant", "slice", "benchmark", "size", "setting", "seed", "params", "tokens", "failure"
_MANY_LINES = 6

DASHED_BY_ARM = {"strokeDash": category("variant")}


def mark(rows: Any, kind: Any, channels: Spec, note: str = "", **style: Any) -> alt.Chart:
    """One layer, with a `note` for the caption. Without `rows`, it takes those of the chart around it."""
    with debug_mode(False):
        definition = alt.MarkDef(kind, **{"clip": True, **style})
    data = alt.Undefined if rows is None else rows
    return alt.Chart(data, as_encoding(channels), definition, description=note or alt.Undefined)


def as_encoding(channels: Spec) -> alt.FacetedEncoding:
    """The channels as Altair's objects, so that a user can change them as in any chart."""
    return alt.FacetedEncoding(**{name: as_channel(name, options) for name, options in channels.items()})


def as_channel(name: str, options: Any) -> Any:
    """One channel's dict, or list of dicts, in Altair's class for it: `X`, `XValue` or `XDatum` for "x"."""
    if isinstance(options, list):
        return [as_channel(name, item) for item in options]
    class_name = name[0].upper() + name[1:]
    if "value" in options:
        class_name += "Value"
    elif "datum" in options:
        class_name += "Datum"
    return getattr(alt, class_name)(**options)


def layered(*layers: Any, **properties: Any) -> alt.LayerChart:
    """The layers as one chart. Those with no rows are left out, with their notes, unless none has any."""
    kept = list(layers)
    if any(len(layer.data) for layer in layers if isinstance(layer.data, pd.DataFrame)):
        kept = [layer for layer in layers if not isinstance(layer.data, pd.DataFrame) or len(layer.data)]
    chart_class = LayersWithUsermeta if "usermeta" in properties else alt.LayerChart
    return chart_class(layer=kept, **properties)


def at_edge(rows: pd.DataFrame, edge: Edge, channels: Spec, note: str = "", **style: Any) -> alt.Chart:
    """Triangles that point off a panel, wherever it is zoomed. The `channels` place them along that edge."""
    inset = style.setdefault("size", 70) ** 0.5 / 2
    axis, position, offset = {
        "up": ("y", 0, inset),
        "down": ("y", "height", -inset),
        "left": ("x", 0, inset),
        "right": ("x", "width", -inset),
    }[edge]
    style[f"{axis}Offset"] = offset
    return mark(
        rows, "point", channels | {axis: {"value": position}}, note, shape=f"triangle-{edge}", **style
    )


@dataclass(frozen=True)
class Axes:
    """Two channels of position, and the column that colours the marks of any frame that has it.

    Each method draws a frame as one layer. It takes a `note` for the caption, and properties of the mark.
    """

    x: Spec
    y: Spec
    color: str = "variant"

    def lines(
        self, rows: pd.DataFrame, note: str = "", channels: Spec | None = None, **style: Any
    ) -> alt.Chart:
        """A line for each run. Unless a style is given, its width suits their number."""
        keys = [name for name in _TELL_LINES_APART if name in rows and name != column_of(self.x)]
        if not style:
            groups: Any = [*keys, self.color] if self.color in rows else keys
            lengths = rows.groupby(groups or [0] * len(rows), dropna=False, observed=True).size()
            style["strokeWidth"] = 1.4 if len(lengths) > _MANY_LINES else 2
            style["point"] = bool(lengths.max() == 1)  # a line through one point is not seen
        encoding = self._channels(rows) | {"detail": [category(name) for name in keys]}
        if style.get("tooltip", True):
            encoding["tooltip"] = _tooltips(rows, column_of(self.x), column_of(self.y))
        return mark(rows, "line", encoding | (channels or {}), note, **style)

    def points(
        self, rows: pd.DataFrame, note: str = "", channels: Spec | None = None, **style: Any
    ) -> alt.Chart:
        encoding = self._channels(rows) | {"tooltip": _tooltips(rows, column_of(self.x), column_of(self.y))}
        if encoding.get("color") == category(self.color):
            encoding["shape"] = encoding["color"]
        return mark(rows, "point", encoding | (channels or {}), note, filled=True, **style)

    def band(
        self, rows: pd.DataFrame, note: str = "", channels: Spec | None = None, **style: Any
    ) -> alt.Chart:
        """An area from `low` to `high`."""
        style.setdefault("opacity", 0.18)
        return self._low_to_high("area", rows, note, channels, style)

    def bars(
        self, rows: pd.DataFrame, note: str = "", channels: Spec | None = None, **style: Any
    ) -> alt.Chart:
        """An upright bar from `low` to `high`."""
        return self._low_to_high("rule", rows, note, channels, style)

    def _low_to_high(
        self, kind: str, rows: pd.DataFrame, note: str, channels: Spec | None, style: Spec
    ) -> alt.Chart:
        ends = {"y": number("low", scale=self.y["scale"]), "y2": {"field": "high"}}
        encoding = self._channels(rows) | ends | (channels or {})
        if not has_values(rows, column_of(encoding["y"])):
            rows = rows.iloc[:0]
        return mark(rows, kind, encoding, note, **style)

    def off_axis(self, rows: pd.DataFrame, edge: Edge, note: str, **style: Any) -> alt.Chart:
        """Hollow triangles at the top or the bottom."""
        channels = self._channels(rows) | {"tooltip": _tooltips(rows, "score", "loss")}
        return at_edge(rows, edge, channels, note, size=60, filled=False, strokeWidth=1.5, **style)

    def margins(self, edges: pd.DataFrame, unit: Any) -> alt.Chart:
        """A dotted level line at each end of a claimed margin."""
        style: Spec = {"strokeDash": theme.DASHES["dotted"], "opacity": 0.8, "style": margin_style("y", unit)}
        note = "Dotted lines mark the claimed margin."
        return mark(edges.assign(row="margin"), "rule", {"y": self.y}, note, **style)

    def _channels(self, rows: pd.DataFrame) -> Spec:
        channels = {"x": self.x, "y": self.y}
        if has_values(rows, self.color):
            is_continuous = pd.api.types.is_float_dtype(rows[self.color])
            channels["color"] = number(self.color) if is_continuous else category(self.color)
        return channels


def _tooltips(rows: pd.DataFrame, *columns: str) -> list[Spec]:
    """Each row's labels, and these columns."""
    names = dict.fromkeys([*_IN_TOOLTIPS, *columns])
    return [channel(rows, name) for name in names if has_values(rows, name)]
