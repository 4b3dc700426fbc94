"""A menu by which a figure shows one slice at a time. figures.js makes the whole page follow it."""

import json
from collections.abc import Mapping, Sequence

from archbook.plot.parts import SHORT_LABELS, log_ticks
from archbook.plot.vega_lite import Spec, all_channels, data_holders, parts

SIGNAL = "chosen_slice"

_TICKS = 7


def label_slices(holders: Sequence[Spec], labels: Mapping[str, str]) -> list[str]:
    """If the data have several slices, replace their names by their labels, and return those."""
    holders = [holder for holder in holders if "slice" in holder["data"]]
    names = [name for holder in holders for name in holder["data"]["slice"].dropna().unique()]
    label_of = {name: labels.get(name, name) for name in names}
    options = list(dict.fromkeys(label_of.values()))
    if len(options) < 2:
        return []
    for holder in holders:
        holder["data"] = holder["data"].assign(slice=holder["data"]["slice"].map(label_of))
    return options


def add_menu(panel: Spec, slices: Sequence[str], default: str | None, labels: Mapping[str, str]) -> None:
    """Make the panel show only the rows of the chosen slice, and those that have no slice."""
    menu = {"input": "select", "options": list(slices), "name": labels.get("slice", "Slice")}
    variable = {"name": SIGNAL, "value": default if default in slices else slices[0], "bind": menu}
    panel["params"] = [*panel.get("params", ()), variable]

    y_ranges = panel.get("usermeta", {}).pop("y_by_slice", None)
    if y_ranges:
        lows, highs = zip(*y_ranges.values(), strict=True)
        by_label = dict.fromkeys(slices, (min(lows), max(highs)))
        by_label |= {labels.get(name, name): ends for name, ends in y_ranges.items()}
        ticks = {label: log_ticks(low, high, _TICKS) for label, (low, high) in by_label.items()}
        scale = {"type": "log", "domain": _chosen_from(by_label), "nice": False}
        axis = {"values": _chosen_from(ticks), "tickCount": _TICKS, "labelExpr": SHORT_LABELS}
        for name, channel in all_channels(parts(panel)):
            if name == "y":
                channel.update(scale=scale, axis=axis)

    only_chosen = {"filter": f"!isValid(datum.slice) || datum.slice === {SIGNAL}"}
    for holder in data_holders(panel):
        if "slice" in holder["data"]:
            holder["transform"] = [only_chosen, *holder.get("transform", ())]


def _chosen_from(by_slice: Mapping[str, object]) -> Spec:
    """A Vega expression for the value of the chosen slice."""
    return {"expr": f"{json.dumps(list(by_slice.values()))}[indexof({json.dumps(list(by_slice))}, {SIGNAL})]"}
