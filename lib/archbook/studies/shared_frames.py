"""The comparisons and curves that a result's main findings rest on, for its figures and for its report."""

import numpy as np
import pandas as pd

from archbook.common.errors import InputError
from archbook.data import MAIN
from archbook.data.as_frame import has_curves, points_frame
from archbook.data.model import Run, group_by
from archbook.findings.result import Result
from archbook.judge.model import Comparison
from archbook.judge.scores import Scores


def main_comparisons(result: Result, table: str) -> list[Comparison]:
    """The comparisons of a table's main kind, less any between arms that the study made up itself."""
    by_kind = group_by(result.comparisons, lambda comparison: comparison.quantity.kind)
    if table != MAIN:
        if f"{table}_gap" not in by_kind:
            raise InputError(f"No runs are compared in a table '{table}'. Its rows may be in `runs.tables`.")
        return by_kind[f"{table}_gap"]
    variants = {run.variant for run in result.dataset.runs[MAIN].runs}
    return [
        comparison
        for comparison in by_kind.get("gap") or next(iter(by_kind.values()))
        if any(arm.runs and arm.variant in variants for arm in comparison.basis.arms)
    ]


def compared_curves(result: Result, table: str = MAIN) -> pd.DataFrame:
    """A row for each point of the runs that were compared, and whether it is `scored`."""
    comparisons, runs = main_comparisons(result, table), result.dataset.runs[table]
    if not (runs.origin and has_curves(runs)):
        raise InputError(
            f"The study {result.dataset.study} has no curves here. Its rows are in `runs.frame`."
        )
    # The baseline is read anew for each variant, and its first reading is the one shown.
    arms: dict[tuple[str, str | None], Scores] = {}
    for comparison in reversed(comparisons):
        arms |= {(arm.variant, comparison.slice): arm for arm in comparison.basis.arms if arm.runs}
    compared = [run for arm in reversed(arms.values()) for run in arm.runs] or runs.runs
    scored_steps = {score.run: score.x for arm in arms.values() for score in arm.scores}
    is_scored = [_is_in_window(run, scored_steps.get(run, np.empty(0))) for run in compared]
    return points_frame(compared, runs.origin.schema).assign(scored=np.concatenate(is_scored))


def _is_in_window(run: Run, scored_steps: np.ndarray) -> np.ndarray:
    """For each of the run's rows. A run with no point still has one row."""
    if not len(run.x) or not len(scored_steps):
        return np.zeros(max(1, len(run.x)), bool)
    return (scored_steps[0] <= run.x) & (run.x <= scored_steps[-1])
