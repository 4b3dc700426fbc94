"""Suites: tasks that were each trained apart, and the aggregates over them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import group_by, without_failed
from archbook.data.names import is_return
from archbook.data.text import words
from archbook.judge.averages import Aggregate
from archbook.judge.model import Comparison, Quantity, without_interval_if
from archbook.judge.scores import Scores, side_by_side
from archbook.judge.seeds import Seeds, gap_quantity, mean_quantity
from archbook.stats import suites
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import mean

_CHANCE = Quantity(
    "improvement_probability", Message("chance.name"), None, "seed", 0.5, higher_is_better=True
)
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
    metric = study.metric
    average = study.average(variant)
    tasks = study.averaged(variant)
    estimator = study.estimator(study.shared(variant))

    def compare(quantity: Quantity, aggregate: Aggregate) -> Comparison:
        """Another quantity, from the same runs as the average."""
        comparison = replace(average, quantity=quantity, path=None, summary=Message("gap.summary"))
        estimate = aggregate.estimate(*average.basis.arms) if tasks else None
        return aggregate.with_checks(study.allowed_for_tuning(comparison, estimate))

    def compare_ranks(quantity: Quantity, from_arrays: Callable[..., Estimate]) -> Comparison:
        aggregate = Aggregate(
            study,
            variant,
            estimate=lambda new, old: from_arrays(_by_task(new), _by_task(old)),
            value=lambda new, old: from_arrays(new, old).value,
        )
        return _if_ranks_hold(study, compare(quantity, aggregate))

    def chance_to_improve(new: suites.Arm, old: suites.Arm) -> Estimate:
        sign = metric.sign
        return suites.improvement_probability([sign * task for task in new], [sign * task for task in old])

    def across_tasks(*arms: Scores) -> Estimate | None:
        gaps = [gap.value for gap in estimator.estimates_by_task(*arms)]
        return mean(np.array(gaps), "t on the tasks' gaps") if gaps else None

    comparisons = [Aggregate(study, variant, estimator.gap).with_checks(average)]
    if not average.basis.has_summaries:  # ranks need the runs themselves
        count = len(tasks) if study.averages_alike else None
        iqm_gap = gap_quantity(metric, "gap_iqm", Message("score.iqm", metric=metric, count=count), "seed")
        comparisons.append(compare_ranks(iqm_gap, suites.interquartile_gap))
        chance = compare_ranks(_CHANCE, chance_to_improve)
        comparisons.append(replace(chance, summary=Message("chance.summary"), grain=None, ceiling=np.inf))

    # The tasks are taken as a sample of others, so this interval needs no seeds.
    quantity = gap_quantity(metric, "gap_across_tasks", Message("score.any_task", metric=metric), "task")
    gap = compare(quantity, Aggregate(study, variant, across_tasks))
    obstacle = None if gap.estimate and gap.estimate.interval() else gap.obstacle
    return [*comparisons, replace(gap, obstacle=obstacle, advice=Message("advice.tasks"))]


def arm_iqm(study: Seeds, arm: str) -> list[Comparison]:
    """One arm's interquartile mean, on the tasks that every arm has. Empty if that cannot be worked out."""
    is_baseline = arm == study.baseline
    variant = study.variants[0] if is_baseline else arm
    tasks = study.averaged(*study.variants)
    if not tasks:
        return []
    average = study.average(variant)
    if average.basis.has_summaries:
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


def _if_ranks_hold(study: Seeds, comparison: Comparison) -> Comparison:
    """Add an obstacle where ranks mislead: they take runs as independent, and tuned once for all tasks."""
    spec, obstacle = study.dataset.spec, comparison.obstacle
    if spec.tune_within or spec.pair or study.folds:
        obstacle = Message("obstacle.no_ranks")
    return replace(comparison, obstacle=obstacle, estimate=without_interval_if(obstacle, comparison.estimate))


def _by_task(arm: Scores) -> list[Floats]:
    return [task.values for task in arm.tasks.values()]
