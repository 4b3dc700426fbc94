"""Where in size and tokens a variant differs from the baseline."""

import math

import altair as alt
import numpy as np
import pandas as pd

from archbook.charts import theme
from archbook.charts.figure import Figure, Panel, Series, layered
from archbook.charts.gaps import gap_layers, margins
from archbook.charts.intervals import summaries
from archbook.charts.parts import HEIGHT, band_caption, log_axis, log_range, saved, tooltips, zoomable
from archbook.charts.section import Content, Table
from archbook.stats.estimate import verdict
from archbook.stats.surface_contrast import Contrast, matched_gaps
from archbook.stats.surface_grid import rungs
from archbook.studies.scaling_law.contrast_findings import Pair
from archbook.studies.scaling_law.drawing import (
    TITLES,
    cell,
    decimals,
    ends,
    in_brackets,
    legend,
    rows,
    stacked,
)
from archbook.studies.scaling_law.recipe import ScalingLaw
from archbook.wording import words
from archbook.wording.findings import Finding

_MOST_ROWS = 12
_NO_CLAIM = ("Lower loss", "Higher loss", "Not clear")
_CLAIM = ("The claim holds", "It does not", "Not clear")
_OUTCOMES = ("supported", "contradicted", "undecided")


def gaps(result: ScalingLaw) -> Content:
    findings = {finding.variant: finding for finding in result.of_kind("gap")}
    contrasts = {pair: pair.contrast for pair in result.pairs if pair.contrast and pair.has_a_map}
    worth = [
        summaries(result.dataset, result.of_kind(kind)) for kind in ("compute_multiplier", "effective_params")
    ]
    return [
        *_by_size(result, contrasts, findings),
        *(_map(result, contrasts, findings) if contrasts and not result.arms[0].approximate else ()),
        *(part for parts in worth for part in parts),
    ]


def _measured(pair: Pair) -> pd.DataFrame:
    places, measured = matched_gaps(*(arm.grid.take(~arm.far) for arm in (pair.ours, pair.theirs)))
    return rows(pair.ours, places).drop(columns="loss").assign(gap=measured)


def _means(pair: Pair, contrast: Contrast, column: str) -> pd.DataFrame:
    """The laws' gap, averaged over the shared settings of each size or each number of tokens a parameter."""
    places, measured, draws = rows(pair.ours, pair.common), _measured(pair), contrast.gaps()
    ranks, found = rungs(places[column].to_numpy()), []
    for rank in range(ranks.max() + 1):
        values, gap = places[column][ranks == rank], contrast.estimate(draws[:, ranks == rank].mean(1))
        seen = measured["gap"][measured[column].between(0.99 * values.min(), 1.01 * values.max())].mean()
        found.append(
            (values.median(), gap.value, *ends(pair.ours, gap), seen, cell(pair.ours, gap, decimals(2)))
        )
    frame = pd.DataFrame(found, columns=[column, "gap", "low", "high", "measured", "shown"])
    return frame.assign(series=pair.ours.label)


def _by_size(
    result: ScalingLaw, contrasts: dict[Pair, Contrast], findings: dict[str | None, Finding]
) -> Content:
    points = stacked(map(_measured, result.pairs))
    if points.empty and not contrasts:
        return []
    series = legend(result)[:-1]
    limits = pd.DataFrame({"gap": sorted({end for finding in findings.values() for end in margins(finding)})})
    blank = pd.DataFrame(columns=["series", "params", "ratio", "gap", "low", "high", "measured", "shown"])
    means = {
        c: stacked([_means(*pair, c) for pair in contrasts.items()] or [blank]) for c in ("params", "ratio")
    }
    drawn = {column: frame.drop(columns=["measured", "shown"]) for column, frame in means.items()}

    def panel(column: str) -> Panel:
        x = alt.X(
            f"{column}:Q", **log_axis(TITLES[column], log_range([*points[column], *means[column][column]]), 5)
        )
        return zoomable(
            layered(*gap_layers(points, drawn[column], limits, x, series)).properties(height=HEIGHT - 30)
        )

    baseline = result.pairs[0].theirs.label
    caption = [
        f"The loss gap to {baseline}; below zero is better.",
        "A point is a size and token budget that both ran." * bool(len(points)),
        "Runs that ended far above their law are not drawn." * any(arm.far.any() for arm in result.arms),
        "A line is the mean gap between the two fitted laws." * bool(contrasts),
        band_caption(drawn["params"], "its interval"),
    ]
    figure = Figure(
        "gap-by-size",
        [panel("params"), panel("ratio")],
        " ".join(filter(None, caption)),
        f"The loss gap to {baseline}, against size and against tokens a parameter.",
        saved(setting=points, mean_by_size=drawn["params"], mean_by_ratio=drawn["ratio"]),
        series,
    )
    sizes = means["params"]
    frame = pd.DataFrame(
        {
            "Variant": sizes["series"],
            "Parameters": sizes["params"].map(words.short),
            "Measured": sizes["measured"].map(decimals(2), na_action="ignore"),
            "By the fitted laws": sizes["shown"],
        }
    ).dropna(axis=1, how="all")
    table = Table(
        frame.fillna(""),
        f"The mean gap at each size, in per cent.{in_brackets(result)}",
        len(frame) > _MOST_ROWS,
    )
    return [figure, *[table] * bool(contrasts)]


def _map(result: ScalingLaw, contrasts: dict[Pair, Contrast], findings: dict[str | None, Finding]) -> Content:
    """Against the claim if every variant has one, and else against no difference."""
    regions = {pair: findings[pair.ours.variant].region for pair in contrasts}
    claimed = all(regions.values())
    names = dict(zip(_OUTCOMES, _CLAIM if claimed else _NO_CLAIM, strict=True))
    styles = zip(
        names.values(), (theme.BLUE, theme.RED, theme.GREY), ("circle", "cross", "diamond"), strict=True
    )
    series = [Series(name, colour, shape=shape) for name, colour, shape in styles]

    def judged(pair: Pair, contrast: Contrast) -> pd.DataFrame:
        region = (claimed and regions[pair]) or (-math.inf, 0)
        found = [contrast.estimate(draws) for draws in contrast.gaps().T]
        low, high = np.transpose([ends(pair.ours, gap) for gap in found])
        return (
            rows(pair.ours, pair.common)
            .drop(columns="loss")
            .assign(
                variant=pair.ours.label,
                series=[names[verdict(gap.interval(), region)] for gap in found],
                gap=[gap.value for gap in found],
                low=low,
                high=high,
            )
        )

    places = stacked(judged(*pair) for pair in contrasts.items())
    series = [entry for entry in series if entry.label in set(places["series"])]
    x, y = (log_axis(TITLES[column], log_range(places[column]), 5) for column in ("params", "tokens"))
    tips = tooltips(places, **TITLES, gap="Gap (%)", low="Interval from", high="to")
    panels = [
        alt.Chart(own, title=str(name), height=HEIGHT - 50)
        .mark_point(clip=True, size=70)
        .encode(
            alt.X("params:Q", **x),
            alt.Y("tokens:Q", **y),
            tooltip=tips,
            **theme.by_series(series, shape=True),
        )
        for name, own in places.groupby("variant", sort=False)
    ]
    tally = ", ".join(f"“{name}” at {count}" for name, count in places["series"].value_counts().items())
    caption = (
        f"Where {'the claim holds' if claimed else 'the loss differs'}: each setting of size and tokens, "
        "by the interval of the laws' gap there. Each is judged alone, so the map is a guide, and no verdict."
    )
    return [
        Figure(
            "gap-map",
            [*map(zoomable, panels)],
            caption,
            f"Settings of size and tokens: {tally}.",
            places,
            series,
        )
    ]
