"""Every run's score, in a row for each arm or against a setting. Far-off runs are marked at the edge."""

import math
from collections.abc import Iterable, Mapping

import altair as alt
import numpy as np
import pandas as pd

from archbook.common.phrases import counted
from archbook.data.as_frame import require_columns
from archbook.plot import theme
from archbook.plot.interval_panel import interval_panel
from archbook.plot.marks import Axes, Edge, at_edge, layered, mark
from archbook.plot.parts import (
    HEIGHT,
    Range,
    category,
    linear_axis,
    log_axis,
    log_range,
    number,
    padded,
    tooltips,
    with_defaults,
)
from archbook.plot.vega_lite import Spec

_ABOUT_OTHERS = "Short grey ticks are the runs that are not compared."
_ABOUT_CENSORED = "An arrowhead is where a run ended without getting there."
_ABOUT_FAR = "Triangles at the edge mark runs that diverged, or ended far off the axis."
_LEAP = 3
"""A value is far if the step to it is so many times the spread of all the better ones."""
_FAR = 0.25
"""It must also differ from the best by this share of it, or any clear gap between quiet runs would do."""


def strips(
    runs: pd.DataFrame,
    arms: pd.DataFrame,
    title: str = "",
    *,
    higher_is_better: bool | None = False,
    labels: Mapping[str, str] | None = None,
) -> alt.LayerChart:
    """A row for each arm, with a tick for each of its runs and a marker for their middle.

    Args:
        runs: A row for each run, with its `variant` and `score`. Those that are not `compared` are grey.
            Those that are `censored` had not got there yet, and are arrowheads.
        arms: A row for each arm, in order, with the `estimate` to mark, and perhaps `low` and `high`.
        title: That of the axis. By default, the score's name.
        higher_is_better: Runs that diverged, or are far worse than the rest, go to the worse edge.
        labels: The names to show for the arms, such as `runs.settings.labels`.

    Example:
        >>> chart = ab.plot.strips(report.scores_frame(), report.frame("ranking"))
    """
    require_columns(runs, ["variant", "score"])
    require_columns(arms, ["variant", "estimate"])
    names = [*dict.fromkeys([*arms["variant"], *runs["variant"]])]
    arms = arms.set_index("variant").reindex(names).reset_index()
    if "high" in arms:  # an interval with no upper end is drawn as far as any run got
        arms["high"] = arms["high"].replace(math.inf, runs["score"].max())
    runs = with_defaults(runs, compared=True, censored=False, failure=None)
    runs = runs.assign(row=runs["variant"].map(names.index))
    near_scores, near_runs, far_runs = _split_off_far_runs(runs, higher_is_better)

    tips = tooltips(
        runs, variant="Arm", setting="Setting", seed="Run", failure="Failure", score=title or "Score"
    )
    channels = {"x": number("score"), "y": {"field": "row", "type": "ordinal"}, "tooltip": tips}
    has_bars = "high" in arms
    finished, censored = near_runs[~near_runs["censored"]], near_runs[near_runs["censored"]]
    compared, others = finished[finished["compared"]], finished[~finished["compared"]]
    unscored = len(runs) - len(near_runs) - len(far_runs)
    arms["name"] = [(labels or {}).get(name, name) for name in names]
    middles = interval_panel(arms, title, None, domain=None if has_bars else near_scores)
    if unscored:
        middles.description = f"There is no score to draw for {counted(unscored, 'run')}."
    tick_colour = theme.GREY if has_bars else theme.BLUE  # bars are blue
    worse_edge: Edge = "left" if higher_is_better else "right"
    return layered(
        mark(compared, "tick", channels, size=16, color=tick_colour),
        mark(others, "tick", channels, _ABOUT_OTHERS, size=9, color=theme.GREY),
        mark(censored, "point", channels, _ABOUT_CENSORED, shape="triangle-right", color=theme.RED),
        at_edge(far_runs, worse_edge, channels, _ABOUT_FAR, color=theme.RED),
        middles,
        height=middles.height,
    )


def sweep(runs: pd.DataFrame, x: str, *, higher_is_better: bool | None = False) -> alt.LayerChart:
    """Score against one setting: each run, a line through the settings' means, and the one that is compared.

    Args:
        runs: A row for each run, as from `report.frame("trials")`: its `variant`, its `score`, the name of
            its whole `setting`, and whether that is the one `compared`.
        x: The column of the setting. Where others were tuned too, a line takes the best of them.
        higher_is_better: Runs that diverged, or are far worse than the rest, go to the worse edge.

    Example:
        >>> rates = pd.concat([logs, logs.assign(lr=0.01, loss=logs["loss"] + 0.2)])
        >>> trials = ab.compare("ablation", rates, "gelu", tune=["lr"]).frame("trials")
        >>> chart = ab.plot.sweep(trials, "lr")
    """
    require_columns(runs, ["variant", "setting", "compared", "score", x])
    runs = with_defaults(runs, failure=None)
    near_scores, near_runs, far_runs = _split_off_far_runs(runs, higher_is_better)
    means = runs.groupby(["variant", "setting", "compared", x], as_index=False, sort=False)[["score"]].mean()
    means = means.assign(row="mean")
    best = means.dropna().sort_values("score", ascending=not higher_is_better).drop_duplicates(["variant", x])

    # At the edge, the arms that share a setting stand side by side.
    order = far_runs.groupby(x)["variant"].transform(lambda arms: pd.factorize(arms)[0]).astype(float)
    far_runs = far_runs.assign(row="run", nudge=8 * order - 4 * order.groupby(far_runs[x]).transform("max"))
    axes = Axes(_setting_axis(runs[x], x), linear_axis("score", near_scores))
    worse_edge: Edge = "down" if higher_is_better else "up"
    return layered(
        axes.lines(best),
        axes.points(near_runs.assign(row="run"), size=20, opacity=0.7),
        axes.points(means[means["compared"]], size=130),
        axes.off_axis(far_runs, worse_edge, _ABOUT_FAR, xOffset={"expr": "datum.nudge"}),
        height=HEIGHT,
        description="Small markers are runs, and lines join the settings' means. "
        "The large marker is the one compared.",
    )


def _setting_axis(values: pd.Series, name: str) -> Spec:
    """Logarithmic where the settings span a factor of four, as learning rates do."""
    if not pd.api.types.is_numeric_dtype(values):
        return category(name, scale={"domain": list(values.unique())})
    if 0 < 4 * values.min() <= values.max():
        return log_axis(name, log_range(values), title=name)
    return linear_axis(name, padded(values), 5, title=name)


def _split_off_far_runs(
    runs: pd.DataFrame, higher_is_better: bool | None
) -> tuple[Range, pd.DataFrame, pd.DataFrame]:
    """The range of the axis, the runs within it, and those for its edge. Compared runs are always within."""
    scores = runs["score"]
    low, high = near_range(scores, scores[runs["compared"]].dropna(), bool(higher_is_better))
    is_near = scores.between(low, high)
    is_far = ~is_near & (scores.notna() | (runs["failure"] == "diverged"))
    return (low, high), runs[is_near], runs[is_far]


def near_range(values: Iterable[float], kept: Iterable[float], higher_is_better: bool) -> Range:
    """The range of the scores, less those far worse than the rest. It holds `kept`, and the best third."""
    sign = -1 if higher_is_better else 1
    losses = np.sort([sign * value for value in values if np.isfinite(value)] or [0.0])
    if len(losses) > 1:
        worst_kept = max([losses[max(1, len(losses) // 3)], *(sign * value for value in kept)])
        behind_best = losses - losses[0]
        is_leap = np.diff(losses) > _LEAP * behind_best[:-1]
        is_far = behind_best[1:] > _FAR * abs(losses[0])
        can_end_here = is_leap & is_far & (losses[:-1] >= worst_kept)
        if can_end_here.any():
            losses = losses[: can_end_here.argmax() + 1]
    return padded(sign * losses, 0.08)
