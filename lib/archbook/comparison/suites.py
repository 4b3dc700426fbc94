"""Tasks that were each trained apart: their aggregates, and what could mislead in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from archbook.comparison.model import Case, Check, Comparison, Entry, Quantity, limited_by
from archbook.comparison.scores import Score, Scores, side_by_side
from archbook.comparison.seeds import Seeds, gap_quantity, mean_quantity
from archbook.notes import Said
from archbook.runs import MAIN, Dataset
from archbook.runs.model import group_by, sound
from archbook.runs.names import is_return, summaries
from archbook.runs.wording import words
from archbook.stats import suites
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import mean

_SWAMPS = 10
"""A task whose scores are so many times the usual task's outweighs that many others in a mean."""
_MANY_TASKS = 10


def with_tasks_settled(dataset: Dataset) -> Dataset:
    """Where each log holds one task, seed 1 of two tasks is two runs.

    But a file of final scores for each task may be one model's evaluations, so that is put to the test.
    """
    runs, spec = dataset.runs[MAIN], dataset.spec
    logs = group_by((run for run in runs.runs if run.log), lambda run: run.log).values()
    is_apart = all(len({run.slice for run in own}) == 1 for own in logs)
    if spec.separate_runs or len(runs.slices) < 2 or spec.pair not in (None, "seed"):
        return dataset
    if "tasks" not in spec.choose and is_apart:
        is_trained = _is_of_episodes(dataset) or all(len(run.x) > 1 for run in sound(runs.runs))
        dataset.ledger.choose("tasks", "separate", open_to=["together"] * (not is_trained))
    is_separate = spec.choose.get("tasks", "separate" * is_apart) == "separate"
    return replace(dataset, spec=spec.with_keys({"separate_runs": is_separate}))


def looks_like_a_suite(dataset: Dataset) -> bool:
    runs = dataset.runs[MAIN]
    has_seeds = len({run.seed for run in runs.runs}) > 1 and dataset.spec.pair in (None, "seed")
    return has_seeds and len(runs.slices) >= (2 if _is_of_episodes(dataset) else _MANY_TASKS)


def _is_of_episodes(dataset: Dataset) -> bool:
    in_environments = {"env", "game"} & {*words(dataset.titles.get("benchmark", ""))}
    return bool(in_environments) or is_return(dataset.runs[MAIN].metric.title)


def aggregates(study: Seeds, variant: str) -> list[Comparison]:
    """The mean gap, the gap in the interquartile mean, the chance to improve, and the gap on other tasks."""
    average, metric = study.average(variant), study.metric
    tasks, estimator = study.averaged(variant), study.estimator(study.shared(variant))
    sign = metric.sign

    def improvement(*arms: Sequence[Floats]) -> Estimate:
        return suites.improvement_probability(*([sign * task for task in arm] for arm in arms))

    def across(ours: Scores, theirs: Scores) -> Estimate | None:
        gaps = [gap.value for gap in estimator.by_task(ours, theirs)]
        return mean(np.array(gaps), "t on the tasks' gaps") if gaps else None

    def on_runs(estimate: Callable[..., Estimate]) -> Callable[[Scores, Scores], Estimate]:
        return lambda *arms: estimate(*([task.values for task in arm.tasks.values()] for arm in arms))

    def found(quantity: Quantity, estimate: Callable[[Scores, Scores], Estimate | None]) -> Comparison:
        own = replace(average, quantity=quantity, path=None)
        own = study.allowed_for_tuning(own, estimate(*average.basis.arms) if tasks else None)
        return replace(own, checks=[*checks], at_worst=partial(_at_worst, study, own, estimate))

    checks: list[Check] = [
        *average.checks,
        _scale,
        partial(_missing, [w for w in study.slices if w not in {*tasks, *summaries(study.slices)}]),
    ]
    score = partial(Said, metric=metric, count=len(tasks))
    chance = Quantity(
        "improvement_probability", score("chance.name"), None, "seed", 0.5, higher_is_better=True
    )
    by_rank = [
        found(gap_quantity(metric, "gap_iqm", score("score.iqm"), "seed"), on_runs(suites.interquartile_gap)),
        replace(
            found(chance, on_runs(improvement)), summary=Said("chance.summary"), grain=None, ceiling=np.inf
        ),
    ]
    sample = found(gap_quantity(metric, "gap_across_tasks", score("score.any_task"), "task"), across)
    has_tasks = sample.estimate and sample.estimate.interval()  # it needs no seeds
    return [
        replace(average, checks=checks, at_worst=partial(_at_worst, study, average, estimator.gap)),
        *(_needs_runs(one, study) for one in by_rank if not _has_summaries(average)),
        replace(sample, obstacle=None if has_tasks else sample.obstacle, advice=Said("advice.tasks")),
    ]


def own_iqm(study: Seeds, arm: str) -> list[Comparison]:
    """On the tasks that every arm has."""
    variant, tasks = arm if arm in study.variants else study.variants[0], study.averaged(*study.variants)
    if not tasks or _has_summaries(average := study.average(variant)):
        return []
    basis = study.viewed(variant, tasks, side_by_side)
    basis = replace(basis, ours=basis.arms[arm == study.baseline], theirs=Scores())
    name = Said("score.iqm", metric=study.metric, count=len(tasks))
    quantity = replace(mean_quantity(study.metric, name, "seed"), kind="iqm", alone=True)
    own = Comparison(quantity, arm, None, basis, None, Said("mean.summary"), average.obstacle)
    estimate = suites.interquartile_mean([task.values for task in basis.ours.tasks.values()])
    own = replace(own, units={arm: average.units[arm]}, runs_an_arm=[average.units[arm]])
    return [_needs_runs(study.allowed_for_tuning(own, estimate), study)]


def _has_summaries(found: Comparison) -> bool:
    return any(run.summary for run in found.basis.runs)


def _needs_runs(found: Comparison, study: Seeds) -> Comparison:
    """Ranks take the runs as independent, and cannot allow for a tuning on each task."""
    spec = study.dataset.spec
    obstacle = Said("obstacle.no_ranks") if spec.tune_within or spec.pair or study.folds else found.obstacle
    return replace(found, obstacle=obstacle, estimate=limited_by(obstacle, found.estimate))


def _at_worst(
    study: Seeds, found: Comparison, estimate: Callable[[Scores, Scores], Estimate | None], side: int
) -> float:
    """The estimate, had each failed run of one arm scored as badly as anything seen on its task, or 0."""
    arms: list[list[Scores]] = [[], []]
    for where in study.shared(found.variant or ""):
        basis = study.bases[found.variant or "", where]
        seen = np.concatenate([[0], *(run.y for run in basis.runs)])
        worst = np.array([seen.min() if study.metric.higher_is_better else seen.max()])
        lost = [Score(run, worst, worst) for run in basis.arms[side].runs if run.failure]
        filled = [replace(arm, scores=[*arm.scores, *lost * (n == side)]) for n, arm in enumerate(basis.arms)]
        for own, arm in zip(arms, filled, strict=True) if all(arm.scores for arm in filled) else ():
            own.append(arm)
    gap = estimate(*map(side_by_side, arms))
    return gap.value if gap else np.nan


def _scale(case: Case) -> Iterator[Entry]:
    tasks = side_by_side(case.basis.arms).tasks
    sizes = {name: np.abs(task.values).max() for name, task in tasks.items()}
    if sizes and not case.dataset.spec.normalize:
        largest = max(sizes, key=sizes.__getitem__)
        usual = np.median([size for name, size in sizes.items() if name != largest] or [np.inf])
        if sizes[largest] > _SWAMPS * usual > 0:
            yield Entry("warning", "scale.swamps", task=largest, times=sizes[largest] / usual)


def _missing(tasks: Sequence[str | None], case: Case) -> Iterator[Entry]:
    if tasks:
        yield Entry("warning", "failures.tasks", names=tasks)
