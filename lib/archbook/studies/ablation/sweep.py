"""Every run of every setting, for the figures that leave none out."""

import numpy as np
import pandas as pd

from archbook.charts.edges import near_range
from archbook.charts.parts import Range
from archbook.comparison import tuning
from archbook.comparison.scores import Scores
from archbook.studies.ablation.recipe import Ablation
from archbook.studies.ablation.titles import better_way

OFF_THE_AXIS = "Triangles at the edge mark runs that diverged, or ended far off the axis."


def runs_of(arm: Scores) -> list[dict]:
    """A run that failed has no score."""
    scored = [{"seed": score.run.seed, "status": "finished", "score": score.value} for score in arm.scores]
    return scored + [{"seed": r.seed, "status": r.failure, "score": np.nan} for r in arm.runs if r.failure]


def every_run(result: Ablation) -> pd.DataFrame:
    """A row a run. The values of the tuned settings are in `tuned 0` and so on."""
    return pd.DataFrame(
        {"series": result.dataset.label(variant), "setting": trial.name, "chosen": trial is own[0]}
        | {"cell": trial.cell, **run}
        | {f"tuned {index}": value for index, value in enumerate(trial.setting.values())}
        for variant, tried in result.study.trials.items()
        for own in tuning.by_cell(tried)
        for trial in own
        for run in runs_of(trial.overall)
    )


def on_one_axis(result: Ablation, runs: pd.DataFrame) -> tuple[Range, pd.DataFrame, pd.DataFrame]:
    """The range of the scores, the runs within it, and those for its edge. What is compared is within."""
    scores = runs["score"]
    near = near_range(scores, scores[runs["chosen"]].dropna(), better_way(result) == "higher")
    within = scores.between(*near)
    return near, runs[within], runs[~within & (scores.notna() | (runs["status"] == "diverged"))]
