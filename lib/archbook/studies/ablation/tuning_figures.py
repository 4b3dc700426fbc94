"""Score against setting."""

import altair as alt
import pandas as pd

from archbook.charts import theme
from archbook.charts.edges import at_edge
from archbook.charts.figure import Figure, Panel, Series
from archbook.charts.parts import (
    HEIGHT,
    linear_axis,
    log_axis,
    log_range,
    padded,
    tooltips,
)
from archbook.charts.section import Content
from archbook.phrases import listed
from archbook.runs.settings import as_setting
from archbook.studies.ablation.recipe import Ablation
from archbook.studies.ablation.sweep import OFF_THE_AXIS, every_run, on_one_axis
from archbook.studies.ablation.titles import arm_series, better_way, score_title


def tuning_section(result: Ablation) -> Content:
    dataset, legend = result.dataset, arm_series(result)
    runs = every_run(result).dropna(axis=1, how="all")
    if "score" not in runs:
        return []
    cells = [*runs.groupby("cell", sort=False)] if "cell" in runs else [("", runs)]
    panels = [
        _by_setting(result, own, index, name, legend).properties(title=dataset.label(str(cell)))
        for cell, own in cells
        for index, name in enumerate(dataset.spec.tune)
    ]
    others = " Each line takes the best of the other settings." if dataset.spec.tune[1:] else ""
    edge = f" {OFF_THE_AXIS}" * any(len(on_one_axis(result, own)[2]) for _, own in cells)
    caption = (
        "Small markers are runs, and lines join the settings' means. "
        f"The large marker is the one compared.{others}{edge}"
    )
    lost = [
        f"{trial.name} for {dataset.label(variant)}"
        for variant, own in result.study.trials.items()
        for trial in own
        if trial.overall.failed
    ]
    data = runs.rename(
        columns={f"tuned {index}": f"{name} (tuned)" for index, name in enumerate(dataset.spec.tune)}
    )
    figure = Figure(
        "tuning", panels, caption, f"{score_title(result)} against {listed(dataset.spec.tune)}.", data, legend
    )
    return [figure, f"Runs failed at {listed(lost)}, which count among the settings tried." if lost else ""]


def _by_setting(result: Ablation, runs: pd.DataFrame, index: int, name: str, legend: list[Series]) -> Panel:
    values = runs[f"tuned {index}"].map(as_setting)
    numeric = all(isinstance(value, float) for value in values)
    runs = runs.assign(x=values.astype(float) if numeric else runs[f"tuned {index}"])
    near, within, far = on_one_axis(result, runs)
    means = runs.groupby(["series", "setting", "chosen", "x"], as_index=False, sort=False)[["score"]].mean()
    means = means.dropna()
    best = means.sort_values("score", ascending=better_way(result) == "lower").drop_duplicates(
        ["series", "x"]
    )
    title = result.dataset.label(name)
    if not numeric:
        x = alt.X("x:N", title=title, scale=alt.Scale(domain=[*runs["x"].unique()]))
    elif 0 < 4 * runs["x"].min() <= runs["x"].max():
        x = alt.X("x:Q", **log_axis(title, log_range(runs["x"]), 5))
    else:
        x = alt.X("x:Q", **linear_axis(title, padded(runs["x"]), 5))
    score = score_title(result)
    names = {"series": "Arm", "setting": "Setting", "seed": "Seed", "status": "Run", "score": score}
    of_means, of_runs = (tooltips(frame, **names) for frame in (means, runs))
    place = {"x": x, "y": alt.Y("score:Q", **linear_axis(score, near))}
    marks = {**place, **theme.by_series(legend, shape=True)}
    lines = alt.Chart(best).mark_line(clip=True).encode(**place, **theme.by_series(legend, dash=True))
    order = far.groupby("x")["series"].transform(lambda arms: pd.factorize(arms)[0]).astype(float)
    far = far.assign(nudge=8 * order - 4 * order.groupby(far["x"]).transform("max"))  # arms side by side
    edge = at_edge(far, "up" if better_way(result) == "lower" else "down", xOffset=alt.ExprRef("datum.nudge"))
    layers = [
        lines.encode(tooltip=of_means),
        alt.Chart(within).mark_point(size=20, opacity=0.7).encode(tooltip=of_runs, **marks),
        alt.Chart(means[means["chosen"]]).mark_point(size=130).encode(tooltip=of_means, **marks),
        edge.encode(x=x, tooltip=of_runs, **theme.by_series(legend)),
    ]
    return alt.LayerChart(layer=[layer for layer in layers if len(layer.data)], height=HEIGHT)
