"""Suites: tasks that were each trained apart, and the aggregates over them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import group_by, without_failed
from archbook.data.names import is_return
from archbook.data.text import words
from archbook.judge import averages
from archbook.judge.model import Check, Comparison, Quantity, Side, without_interval_if
from archbook.judge.scores import Scores, side_by_side
from archbook.judge.seeds import Seeds, gap_quantity, mean_quantity
from archbook.stats import suites
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import mean

_CHANCE = "improvement_probability"
_MANY_TASKS = 10


def resolve_separate_runs(dataset: Dataset) -> Dataset:
    """Decide `separate_runs`, unless it is given: where each log holds one task, each task has its own runs.

    But a file of final scores for each task may be one model's evaluations, so that choice is left open.
    """
    runs, spec = dataset.runs[MAIN], dataset.spec
    if spec.separate_runs or len(runs.slices) < 2 or spec.pair not in (None, "seed"):
        return dataset
    if "tasks" in spec.choose:
        is_separate = spec.choose["tasks"] == "separate"
    else:
        logs = group_by((run for run in runs.runs if run.log), lambda run: run.log)
        is_separate = all(len({run.slice for run in in_log}) == 1 for in_log in logs.values())
        if is_separate:
            is_trained = _is_of_episodes(dataset) or all(len(run.x) > 1 for run in without_failed(runs.runs))
            dataset.decisions.choose("tasks", "separate", open_to=[] if is_trained else ["together"])
    return replace(dataset, spec=spec.with_keys({"separate_runs": is_separate}))


def looks_like_a_suite(dataset: Dataset) -> bool:
    """Whether the tasks are so many, or so like environments, that each was probably trained apart."""
    runs = dataset.runs[MAIN]
    has_seeds = len({run.seed for run in runs.runs}) > 1 and dataset.spec.pair in (None, "seed")
    return has_seeds and len(runs.slices) >= (2 if _is_of_episodes(dataset) else _MANY_TASKS)


def _is_of_episodes(dataset: Dataset) -> bool:
    in_environments = {"env", "game"}.intersection(words(dataset.titles.get("benchmark", "")))
    return bool(in_environments) or is_return(dataset.runs[MAIN].metric.title)


def aggregates(study: Seeds, variant: str) -> list[Comparison]:
    """The mean gap, the gap in the interquartile mean, the chance to improve, and the gap on other tasks."""
    average, estimator = study.average(variant), study.estimator(study.shared(variant))
    comparisons = [_with_checks(study, average, estimator.gap, averages.mean_gap)]
    if not _has_summaries(average):  # ranks need the runs themselves
        comparisons += [_interquartile_gap(study, average), _chance_to_improve(study, average)]
    return [*comparisons, _gap_across_tasks(study, average)]


def arm_iqm(study: Seeds, arm: str) -> list[Comparison]:
    """One arm's interquartile mean, on the tasks that every arm has. Empty if that cannot be worked out."""
    is_baseline = arm == study.baseline
    variant, tasks = study.variants[0] if is_baseline else arm, study.averaged(*study.variants)
    if not tasks:
        return []
    average = study.average(variant)
    if _has_summaries(average):
        return []
    both = study.viewed(variant, tasks, side_by_side)
    scores = both.baseline_arm if is_baseline else both.variant_arm
    name = Message("score.iqm", metric=study.metric, count=len(tasks))
    comparison = Comparison(
        replace(mean_quantity(study.metric, name, "seed"), kind="iqm", alone=True),
        variant=arm,
        slice=None,
        basis=replace(both, variant_arm=scores, baseline_arm=Scores()),
        estimate=None,
        summary=Message("mean.summary"),
        obstacle=average.obstacle,
        units={arm: average.units[arm]},
        runs_per_arm=[average.units[arm]],
    )
    estimate = suites.interquartile_mean(_by_task(scores))
    return [_if_ranks_hold(study, study.allowed_for_tuning(comparison, estimate))]


def _interquartile_gap(study: Seeds, average: Comparison) -> Comparison:
    count = len(study.averaged(average.variant or "")) if study.averages_alike else None
    score = Message("score.iqm", metric=study.metric, count=count)
    return _from_ranks(
        study, average, gap_quantity(study.metric, "gap_iqm", score, "seed"), suites.interquartile_gap
    )


def _chance_to_improve(study: Seeds, average: Comparison) -> Comparison:
    def chance(variant: suites.Arm, baseline: suites.Arm) -> Estimate:
        sign = study.metric.sign
        return suites.improvement_probability(
            [sign * task for task in variant], [sign * task for task in baseline]
        )

    quantity = Quantity(_CHANCE, Message("chance.name"), None, "seed", 0.5, higher_is_better=True)
    comparison = _from_ranks(study, average, quantity, chance)
    return replace(comparison, summary=Message("chance.summary"), grain=None, ceiling=np.inf)


def _gap_across_tasks(study: Seeds, average: Comparison) -> Comparison:
    """The mean gap, with the tasks taken as a sample of others. Its interval needs no seeds."""
    estimator = study.estimator(study.shared(average.variant or ""))

    def across_tasks(variant: Scores, baseline: Scores) -> Estimate | None:
        gaps = [gap.value for gap in estimator.gaps_by_task(variant, baseline)]
        return mean(np.array(gaps), "t on the tasks' gaps") if gaps else None

    score = Message("score.any_task", metric=study.metric)
    quantity = gap_quantity(study.metric, "gap_across_tasks", score, "task")
    comparison = _other_aggregate(study, average, quantity, across_tasks, averages.mean_gap)
    if comparison.estimate and comparison.estimate.interval():
        comparison = replace(comparison, obstacle=None)
    return replace(comparison, advice=Message("advice.tasks"))


def _from_ranks(
    study: Seeds, average: Comparison, quantity: Quantity, estimate_from: Callable[..., Estimate]
) -> Comparison:
    """An aggregate that ranks the runs. `estimate_from` takes each arm's scores by task."""

    def from_arms(variant: Scores, baseline: Scores) -> Estimate:
        return estimate_from(_by_task(variant), _by_task(baseline))

    def value(variant: Sequence[Floats], baseline: Sequence[Floats]) -> float:
        return estimate_from(variant, baseline).value

    return _if_ranks_hold(study, _other_aggregate(study, average, quantity, from_arms, value))


def _other_aggregate(
    study: Seeds,
    average: Comparison,
    quantity: Quantity,
    estimate_from: averages.EstimateFrom,
    aggregate: averages.Aggregate,
) -> Comparison:
    """Another quantity, from the same runs as the `average`."""
    comparison = replace(average, quantity=quantity, path=None, summary=Message("gap.summary"))
    estimate = estimate_from(*average.basis.arms) if study.averaged(average.variant or "") else None
    return _with_checks(study, study.allowed_for_tuning(comparison, estimate), estimate_from, aggregate)


def _with_checks(
    study: Seeds, comparison: Comparison, estimate_from: averages.EstimateFrom, aggregate: averages.Aggregate
) -> Comparison:
    variant = comparison.variant or ""

    def at_worst(side: Side) -> float:
        shift = averages.shift_at_worst(study, variant, aggregate, study.shared(variant), side)
        return comparison.estimate.value + shift if comparison.estimate else np.nan

    checks: list[Check] = [*comparison.checks, partial(averages.tasks_left_out, study, aggregate)]
    if comparison.quantity.kind != _CHANCE:  # that ranks runs within each task, whatever its scale
        checks.append(partial(averages.unequal_scales, study, estimate_from))
    return replace(comparison, checks=checks, at_worst=at_worst)


def _if_ranks_hold(study: Seeds, comparison: Comparison) -> Comparison:
    """Add an obstacle where ranks mislead: they take runs as independent, and tuned once for all tasks."""
    spec, obstacle = study.dataset.spec, comparison.obstacle
    if spec.tune_within or spec.pair or study.folds:
        obstacle = Message("obstacle.no_ranks")
    return replace(comparison, obstacle=obstacle, estimate=without_interval_if(obstacle, comparison.estimate))


def _by_task(arm: Scores) -> list[Floats]:
    return [task.values for task in arm.tasks.values()]


def _has_summaries(comparison: Comparison) -> bool:
    return any(run.summary for run in comparison.basis.runs)
