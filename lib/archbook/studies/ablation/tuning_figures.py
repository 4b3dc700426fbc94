"""Score against setting."""

import altair as alt
import pandas as pd

from archbook.charts import theme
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
from archbook.comparison import tuning
from archbook.phrases import listed
from archbook.runs.settings import as_setting
from archbook.studies.ablation.recipe import Ablation
from archbook.studies.ablation.titles import arm_series, better_way, score_title


def tuning_section(result: Ablation) -> Content:
    dataset, legend = result.dataset, arm_series(result)
    runs = pd.DataFrame(
        {
            "series": dataset.label(variant),
            "setting": trial.name,
            "chosen": trial is own[0],
            "cell": trial.cell,
            "score": score.value,
        }
        | {f"tuned {index}": value for index, value in enumerate(trial.setting.values())}
        for variant, tried in result.study.trials.items()
        for own in tuning.by_cell(tried)
        for trial in own
        for score in trial.overall.scores
    ).dropna(axis=1, how="all")
    if runs.empty:
        return []
    cells = runs.groupby("cell", sort=False) if "cell" in runs else [("", runs)]
    panels = [
        _by_setting(result, own, index, name, legend).properties(title=dataset.label(str(cell)))
        for cell, own in cells
        for index, name in enumerate(dataset.spec.tune)
    ]
    others = " Each line takes the best of the other settings." if dataset.spec.tune[1:] else ""
    caption = (
        "Small markers are runs, and lines join the settings' means. "
        f"The large marker is the one compared.{others}"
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
    runs = runs[["series", "setting", "chosen", "score"]].assign(
        x=values.astype(float) if numeric else runs[f"tuned {index}"]
    )
    means = runs.groupby(["series", "setting", "chosen", "x"], as_index=False, sort=False)[["score"]].mean()
    best = means.sort_values("score", ascending=better_way(result) == "lower").drop_duplicates(
        ["series", "x"]
    )
    title = result.dataset.label(name)
    if not numeric:
        x = alt.X("x:N", title=title, sort=None)
    elif 0 < 4 * runs["x"].min() <= runs["x"].max():
        x = alt.X("x:Q", **log_axis(title, log_range(runs["x"]), 5))
    else:
        x = alt.X("x:Q", **linear_axis(title, padded(runs["x"]), 5))
    tips = tooltips(means, series="Arm", setting="Setting", score=score_title(result))
    place = {"x": x, "y": alt.Y("score:Q", **linear_axis(score_title(result))), "tooltip": tips}
    marks = {**place, **theme.by_series(legend, shape=True)}
    layers = [
        alt.Chart(best).mark_line().encode(**place, **theme.by_series(legend, dash=True)),
        alt.Chart(runs).mark_point(size=18, opacity=0.5).encode(**marks),
        alt.Chart(means[means["chosen"]]).mark_point(size=130).encode(**marks),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT)
