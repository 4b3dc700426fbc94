"""From runs in seeds to estimates, as frames. A gap goes through the `Estimator` of the verdict."""

from collections import defaultdict
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from archbook.common.choices import Decisions
from archbook.common.errors import InputError
from archbook.common.phrases import nearest
from archbook.data import MAIN, Dataset
from archbook.data.as_frame import require_columns
from archbook.data.model import Metric, Run
from archbook.judge.estimator import Estimator, count_folds
from archbook.judge.finals import records
from archbook.judge.scores import Score, Scores
from archbook.stats.estimate import FIRST_LOOK, LEVEL, Floats, numbers_of
from archbook.stats.seeds import deviation_within_chance, welch

DESIGN = "archbook design"
"""The key of `attrs` under which a frame of scores says how its runs are compared."""
_MOST_STEPS = 60


def design_of(dataset: Dataset) -> dict[str, Any]:
    """What `estimate_gaps` must know beside the scores: pairs, folds, planned looks and the scale."""
    spec, metric = dataset.spec, dataset.runs[MAIN].metric
    folds = count_folds(dataset, Decisions(spec.choose))
    scale = {"unit": metric.unit, "higher_is_better": metric.higher_is_better, "is_loss": metric.is_loss}
    return {"pair": spec.pair, "folds": folds, "up_to": spec.up_to, "scale": scale}


def arm_means(scores: pd.DataFrame) -> pd.DataFrame:
    """For each slice and arm: its `seeds`, how many `failed`, and their `mean` and `sd`.

    Args:
        scores: A row for each run, as from `report.scores_frame()`.

    Example:
        >>> arms = linear_attention.arm_means(report.scores_frame())
        >>> arms[["variant", "seeds", "mean"]].round(1).values.tolist()
        [['swiglu', 4, 3.4], ['gelu', 4, 3.5]]
    """
    rows = []
    for key, arm in _arms(scores).items():
        values = pd.Series(arm.values, dtype=float)
        rows.append((*key, arm.span[1], len(values), arm.failed, values.mean(), values.std()))
    return pd.DataFrame(rows, columns=["slice", "variant", "against", "at", "seeds", "failed", "mean", "sd"])


def estimate_gaps(scores: pd.DataFrame, baseline: str, level: float | None = LEVEL) -> pd.DataFrame:
    """For each variant and slice: its mean score less the baseline's, with Welch's interval.

    A frame from `report.scores_frame()` knows of pairs, folds and planned looks, and the interval heeds them.

    Args:
        scores: A row for each run. A run with no `score` does not count.
        baseline: The name of the arm that the others are compared with.
        level: The intervals' level, or None for no interval. Nor is there one from one seed.

    Returns:
        `estimate`, `low`, `high`, `n`, and the step that the variant is read `at`. Between two single runs,
        `erasing_sd` is the standard deviation between seeds at which chance could explain the gap.

    Example:
        >>> gaps = linear_attention.estimate_gaps(report.scores_frame(), "gelu")
        >>> gaps[["estimate", "low", "high"]].round(2).values.tolist()
        [[-0.1, -0.12, -0.08]]
    """
    _require_baseline(scores, baseline)
    design, rows = scores.attrs.get(DESIGN, {}), []
    metric = Metric("score", "score", **design["scale"]) if design else None
    estimator = Estimator(design.get("pair"), folds=design.get("folds"), metric=metric)
    up_to = design.get("up_to")
    arms = _arms(scores, estimator.pair)
    for (where, variant, _), arm in arms.items():
        baseline_arm = arms.get((where, baseline, variant)) or arms.get((where, baseline, None), Scores())
        gap = estimator.gap(arm, baseline_arm)
        if variant == baseline or not gap:
            continue
        gap = replace(gap, up_to=up_to)
        if up_to and min(estimator.counts(arm, baseline_arm)) < FIRST_LOOK:
            gap = gap.without_interval()
        are_single_runs = len(arm.values) == len(baseline_arm.values) == 1
        erasing_sd = deviation_within_chance(gap.value) if level and are_single_runs else None
        rows.append(("gap", variant, where, arm.span[1], *numbers_of(gap, level), erasing_sd, gap.method))
    columns = ["kind", "variant", "slice", "at", "estimate", "low", "high", "n", "erasing_sd", "method"]
    return pd.DataFrame(rows, columns=columns).astype({"erasing_sd": float}).assign(level=level)


def mean_curves(curves: pd.DataFrame, y: str = "score") -> pd.DataFrame:
    """Each arm's mean at every step that any of its runs logs. Runs that failed do not count.

    Args:
        curves: A row for each point, as from `report.curves_frame()`.
        y: The column that holds the score.

    Example:
        >>> linear_attention.mean_curves(runs.frame).query("step == 400")["score"].round(1).tolist()
        [3.5, 3.4]
    """
    means = []
    for where, arms in _finished_curves(curves, y).items():
        for variant, runs in arms.items():
            steps = np.unique(np.concatenate([x for x, _ in runs]))
            total = sum(np.interp(steps, x, values, left=0, right=0) for x, values in runs)
            runs_that_span = sum((x[0] <= steps) & (steps <= x[-1]) for x, _ in runs)
            mean = total / runs_that_span
            means.append(pd.DataFrame({"variant": variant, "benchmark": where, "step": steps, y: mean}))
    return pd.concat(means, ignore_index=True) if means else curves.iloc[:0]


def gaps_by_step(
    curves: pd.DataFrame, baseline: str, y: str = "score", level: float | None = LEVEL
) -> pd.DataFrame:
    """Each variant's mean less the baseline's, over the steps that all their finished runs span.

    Args:
        curves: A row for each point, as from `report.curves_frame()`.
        baseline: The name of the arm that the others are compared with.
        y: The column that holds the score.
        level: That of Welch's interval at each step taken alone, or None for no interval.

    Returns:
        `gap`, `low` and `high` at up to 60 steps, and whether those were `averaged` or `interpolated`.

    Example:
        >>> linear_attention.gaps_by_step(runs.frame, "gelu")["gap"].round(2).tolist()
        [-0.1, -0.1, -0.1, -0.1]
    """
    _require_baseline(curves, baseline)
    rows = []
    for where, arms in _finished_curves(curves, y).items():
        for variant, runs in arms.items():
            if variant == baseline or baseline not in arms:
                continue
            steps, interpolated = _common_steps([x for x, _ in runs + arms[baseline]])
            values = [np.array([np.interp(steps, *run) for run in arm]) for arm in (runs, arms[baseline])]
            for part in np.array_split(np.arange(len(steps)), _MOST_STEPS):
                if not len(part):
                    continue
                means = [arm[:, part].mean(axis=1) for arm in values]
                gap, low, high, _ = numbers_of(welch(*means), level)
                rows.append((variant, where, steps[part].mean(), gap, low, high, len(part) > 1, interpolated))
    columns = ["variant", "benchmark", "step", "gap", "low", "high", "averaged", "interpolated"]
    return pd.DataFrame(rows, columns=columns).assign(level=level)


def _arms(scores: pd.DataFrame, pair: str | None = None) -> dict[tuple[Any, str, Any], Scores]:
    """The frame's arms: by slice, variant, and the variant `against` which a baseline was read."""
    require_columns(scores, ["variant", "score"])
    runs_of_arms, arms = defaultdict(list), {}
    for row in records(scores):
        x, y = np.array([[row.get("at")], [row["score"]]], float)
        summary = (row["sd"], row["runs"]) if (row.get("runs") or 1) > 1 else None
        labels = {pair: str(row.get(pair))} if pair else {}
        run = Run(
            row["variant"], row.get("slice"), None, row.get("seed"), x, y, labels=labels, summary=summary
        )
        runs_of_arms[run.slice, run.variant, row.get("against")].append(run)
    for key, runs in runs_of_arms.items():
        finished = [Score(run, run.x, run.y) for run in runs if np.isfinite(run.y[0])]
        end = max((score.x[0] for score in finished), default=np.nan)
        arms[key] = Scores(runs, finished, (end, end))
    return arms


def _finished_curves(curves: pd.DataFrame, y: str) -> dict[Any, dict[str, list[Any]]]:
    """By benchmark and variant, the steps and values of each run that did not fail."""
    require_columns(curves, ["variant", "run", "step", y])
    points = curves.reindex(columns=["benchmark", "variant", "run", "failure", "step", y])
    points = points[points["failure"].isna()].dropna(subset=["step", y])
    runs: dict[Any, dict[str, list[Any]]] = {}
    for (where, variant, _), rows in points.groupby(
        ["benchmark", "variant", "run"], dropna=False, sort=False
    ):
        arms = runs.setdefault(None if pd.isna(where) else str(where), defaultdict(list))
        arms[str(variant)].append(rows[["step", y]].sort_values("step", kind="stable").to_numpy(float).T)
    return runs


def _common_steps(runs: list[Floats]) -> tuple[Floats, bool]:
    """The steps at which to compare the runs, and whether some must be interpolated there.

    They are those that every run logs, since a line between two evaluations can miss by more than the gap.
    If those are too few, they are the sparsest run's.
    """
    first, last = max(x[0] for x in runs), min(x[-1] for x in runs)
    spanned = [x[(first <= x) & (x <= last)] for x in runs]
    shared, sparsest = reduce(np.intersect1d, spanned), np.unique(min(spanned, key=len))
    return (shared, False) if 2 * len(shared) > len(sparsest) else (sparsest, True)


def _require_baseline(frame: pd.DataFrame, baseline: str) -> None:
    require_columns(frame, ["variant"])
    arms = set(frame["variant"])
    if baseline not in arms:
        raise InputError(f"The frame has no variant '{baseline}'. {nearest(baseline, map(str, arms))}")
