"""An interval as it narrowed, run by run."""

import math

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure
from archbook.charts.parts import HEIGHT, linear_axis, padded, rule_at, tooltips, variant_legend
from archbook.comparison.looks import path_of
from archbook.result import Result

_MOST_PANELS = 6


def looks_figure(result: Result) -> list[Figure]:
    """For the primary claim, or else the main kind. Empty unless the dataset gives `up_to`."""
    dataset, up_to = result.dataset, result.dataset.spec.up_to
    shown = [j for j in result.judgements if j.role == "primary"]
    shown = shown or [j for j in result.judgements if j.members[0].key[0] == result.comparisons[0].key[0]]
    rows = [
        {
            "panel": ", ".join(map(dataset.label, filter(None, (found.variant, found.slice)))),
            "series": dataset.label(found.variant or ""),
            "runs": count,
            "estimate": estimate.value,
            **dict(zip(("low", "high"), estimate.interval(judged.family) or (None, None), strict=True)),
        }
        for judged in shown
        for found in judged.members
        for count, estimate in path_of(found, dataset.spec).items()
    ]
    if not (rows and up_to):
        return []
    frame, first = pd.DataFrame(rows).astype({"low": float, "high": float}), shown[0].members[0]
    name = result.say(first.quantity.name, first)
    edges = [edge for edge in shown[0].region or [first.quantity.no_effect] if math.isfinite(edge)]
    variants = [*dict.fromkeys(found.variant or "" for judged in shown for found in judged.members)]
    legend = [*variant_legend(dataset, variants, theme.GREY).values()]
    groups, panels = [*frame.groupby("panel", sort=False)], []
    for title, own in groups[:_MOST_PANELS]:
        axis = alt.Axis(tickMinStep=1, format="d")
        ends = [own["runs"].min() - 0.5, max(up_to, own["runs"].max()) + 0.5]
        x = alt.X("runs:Q", title="Runs an arm", scale=alt.Scale(domain=ends, nice=False), axis=axis)
        scale = linear_axis(
            name[0].upper() + name[1:], padded([*own[["estimate", "low", "high"]].stack(), *edges])
        )
        chart = alt.Chart(own).encode(x=x, **theme.by_series(legend))
        tips = tooltips(own, runs="Runs an arm", estimate="Estimate", low="Interval from", high="to")
        layers = [
            *(rule_at(edge, dashed=True) for edge in edges),
            chart.mark_rule(strokeWidth=3).encode(y=alt.Y("low:Q"), y2=alt.Y2("high:Q")),
            chart.mark_point().encode(y=alt.Y("estimate:Q", **scale), tooltip=tips),
        ]
        panels.append(alt.LayerChart(layer=layers, height=HEIGHT, title=str(title) * (len(groups) > 1)))
    caption = (
        f"The {name} as the runs came in, in the order of their seeds. The {100 * dataset.spec.level:g}% "
        f"intervals hold at all these looks at once, up to {up_to} runs an arm. "
        f"A dashed line is {'an edge of the claim' if shown[0].claim else 'no effect'}."
    )
    rest = f" The first {_MOST_PANELS} of {len(groups)} are drawn." * (len(groups) > _MOST_PANELS)
    return [Figure("looks", panels, caption + rest, f"The {name} against the number of runs.", frame)]
