"""From frames to frames: a suite's aggregates, a race's speedups, a search's best, and gaps beside costs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.model import Run
from archbook.judge import races
from archbook.judge.seed_steps import DESIGN
from archbook.stats import quantiles, suites
from archbook.stats.estimate import LEVEL, Floats
from archbook.stats.seeds import welch
from archbook.studies.shared import arms_of, estimates_frame, variants_of

_MOST_THRESHOLDS = 300


def aggregate_tasks(
    scores: pd.DataFrame, baseline: str, higher_is_better: bool = True, level: float | None = LEVEL
) -> pd.DataFrame:
    """For each variant of a suite: its gaps in the mean and the interquartile mean, and its chance to win.

    It is empty where the runs are pairs, folds, summaries or planned looks, which only `compare` allows for.

    Args:
        scores: A row for each run, whose task is its `slice`, as from `report.frame("averages")`.
        baseline: The name of the arm that the others are compared with.
        higher_is_better: Which way is an improvement.
        level: The intervals' level, or None for no interval.

    Example:
        >>> suite = ab.load("ablation", "data/ablation/tdmpc2-suite").compare().frame("averages")
        >>> gaps = ablation.aggregate_tasks(suite, "tdmpc").query("variant == 'tdmpc2'")
        >>> gaps["kind"].tolist()
        ['gap_average', 'gap_iqm', 'improvement_probability']
    """
    require_columns(scores, ["variant", "slice", "score"])
    design = scores.attrs.get(DESIGN, {})
    if design.get("pair") or design.get("folds") or design.get("up_to") or "sd" in scores:
        return estimates_frame([], level)
    sign = 1 if higher_is_better else -1
    rows = []
    for variant in variants_of(scores, baseline):
        arms = [_by_task(arm) for arm in arms_of(scores, variant, baseline)]
        tasks = [task for task in arms[0] if task in arms[1]]
        if not tasks:
            continue
        variant_tasks, baseline_tasks = ([arm[task] for task in tasks] for arm in arms)
        estimates = {
            "gap_average": suites.mean_of(list(map(welch, variant_tasks, baseline_tasks)), suites.MEAN_GAP),
            "gap_iqm": suites.interquartile_gap(variant_tasks, baseline_tasks),
            "improvement_probability": suites.improvement_probability(
                [sign * task for task in variant_tasks], [sign * task for task in baseline_tasks]
            ),
        }
        rows += [((kind, variant, None), estimate) for kind, estimate in estimates.items()]
    return estimates_frame(rows, level)


def performance_profile(scores: pd.DataFrame, higher_is_better: bool = True) -> pd.DataFrame:
    """For each arm and `score`, the `share` of its runs that do better, in per cent. Tasks weigh the same.

    Args:
        scores: A row for each run, whose task is its `slice`.
        higher_is_better: Which way is better.

    Example:
        >>> scores = pd.DataFrame({"variant": "a", "slice": ["x", "x", "y"], "score": [1, 2, 3]})
        >>> ablation.performance_profile(scores)["share"].tolist()
        [100.0, 75.0, 50.0, 0.0, 0.0]
    """
    require_columns(scores, ["variant", "slice", "score"])
    scores = scores.dropna(subset="score")
    sign = 1 if higher_is_better else -1
    lowest, highest = scores["score"].min(), scores["score"].max()
    padding = 0.02 * (highest - lowest) or 1
    rows = []
    for variant, runs in scores.groupby("variant", sort=False):
        fractions = np.linspace(0, 1, min(len(runs), _MOST_THRESHOLDS))
        observed = np.quantile(runs["score"], fractions, method="nearest")
        thresholds = np.unique([lowest - padding, *observed, highest + padding])
        shares = suites.profile([sign * task for task in _by_task(runs).values()], sign * thresholds)
        rows += [(variant, score, 100 * share) for score, share in zip(thresholds, shares, strict=True)]
    return pd.DataFrame(rows, columns=["variant", "score", "share"])


def gap_and_cost(findings: pd.DataFrame) -> pd.DataFrame:
    """A row for each arm: its `gap` beside its `cost_ratio`, each with its interval. Empty with no cost.

    Args:
        findings: As from `report.findings_frame()`. Of several benchmarks, the gap is their average.

    Example:
        >>> timed = ab.compare("ablation", logs.assign(cost=logs["step"] + logs["seed"]), "gelu")
        >>> ablation.gap_and_cost(timed.findings_frame())[["gap", "cost_ratio"]].round(1).values.tolist()
        [[-0.1, 1.0], [0.0, 1.0]]
    """
    require_columns(findings, ["kind", "variant", "baseline", "estimate", "low", "high"])

    def as_columns(kind: str, name: str) -> pd.DataFrame:
        rows = findings[findings["kind"] == kind].dropna(subset="estimate").drop_duplicates("variant")
        columns = {"estimate": name, "low": f"{name}_low", "high": f"{name}_high"}
        return rows[["variant", *columns]].rename(columns=columns)

    gap_kind = "gap_average" if (findings["kind"] == "gap_average").any() else "gap"
    arms = as_columns(gap_kind, "gap").merge(as_columns("cost_ratio", "cost_ratio"))
    if arms.empty:
        return arms
    baseline = pd.DataFrame({"variant": findings["baseline"].dropna()[:1], "gap": 0.0, "cost_ratio": 1.0})
    return pd.concat([arms, baseline], ignore_index=True)


def estimate_speedups(crossings: pd.DataFrame, baseline: str, level: float | None = LEVEL) -> pd.DataFrame:
    """For each variant and slice, the baseline's median cost of reaching the target over the variant's.

    Args:
        crossings: A row for each run, as from `report.frame("crossings")`. It got there between `earliest`
            and `latest`, which is infinite if it never did.
        baseline: The name of the arm that the others are compared with.
        level: The intervals' level, or None for no interval. Nor is there one from too few runs.

    Example:
        >>> crossings = runs.compare(faster=True, target=3.6).frame("crossings")
        >>> ablation.estimate_speedups(crossings, "gelu")["estimate"].round(1).tolist()
        [1.4]
    """
    require_columns(crossings, ["variant", "slice", "earliest", "latest"])
    no_curve = Run("", None, None, None, np.empty(0), np.empty(0))
    rows: list[tuple] = []
    for benchmark, runs in crossings.groupby("slice", sort=False, dropna=False):
        arms = {}
        for name, costs in runs.groupby("variant", sort=False)[["earliest", "latest"]]:
            arms[name] = races.Field([races.Crossing(no_curve, *ends) for ends in costs.to_numpy()])
        if baseline not in arms:
            continue
        baseline_arm = arms.pop(baseline)
        for variant, arm in arms.items():
            rows.append((("speedup", variant, benchmark), races.speedup(arm, baseline_arm)))
    speedups = estimates_frame(rows, level)
    uninformative = speedups.query("low == high or (low == 0 and high == inf)").index
    speedups.loc[uninformative, ["low", "high"]] = math.nan
    # A speedup of 0 or infinity means that an arm's median run never got there.
    return speedups.replace({"estimate": [0, math.inf]}, math.nan).assign(unit="×")


def best_of_k(trials: pd.DataFrame, budgets: Sequence[int], higher_is_better: bool | None) -> pd.DataFrame:
    """For each arm and number of trials `k`, the median of the `best` score that so many would find.

    Args:
        trials: A row for each trial, as from `report.frame("trials")`.
        budgets: The values of k. Those above an arm's count of trials are left out.
        higher_is_better: Which way is better.

    Example:
        >>> trials = pd.DataFrame({"variant": "a", "score": range(1, 101)})
        >>> ablation.best_of_k(trials, [1, 2, 4], higher_is_better=True)["best"].tolist()
        [50.0, 71.0, 85.0]
    """
    require_columns(trials, ["variant", "score"])
    rows = []
    for variant, scores in trials.groupby("variant", sort=False)["score"]:
        for k in sorted(set(budgets)):
            if k <= len(scores):
                best = quantiles.best_of(scores.to_numpy(float), k, highest=bool(higher_is_better))
                rows.append((variant, k, best.value))
    return pd.DataFrame(rows, columns=["variant", "k", "best"]).replace([math.inf, -math.inf], math.nan)


def _by_task(scores: pd.DataFrame) -> dict[object, Floats]:
    tasks = scores.dropna(subset="score").groupby("slice", sort=False, dropna=False)["score"]
    return {task: values.to_numpy(float) for task, values in tasks}
