"""Whether one arm had more training: by its steps, as reading.py found, or by another column or setting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from archbook.data.model import Run, group_by
from archbook.data.runs.early_stopping import share_one_patience
from archbook.data.runs.lengths import NEARLY_AS_LONG
from archbook.data.runs.work import amounts, batch, is_a_plan, work_kind
from archbook.judge.lengths import (
    Amount,
    Arms,
    are_unequal,
    arm_with_more,
    ratio_at_equal_size,
    ratios_by_size,
    scatter_alike,
)
from archbook.judge.model import Case, CheckResult, Concern, Favoured

_OF_PLAIN_LENGTHS = "budget.equal", "budget.longer", "budget.unequal", "budget.stated"
_RACES = "speedup", "cost_at_target"


def budget(case: Case) -> Iterator[CheckResult | Concern]:
    """Apply what reading.py found of the arms' lengths to this quantity."""
    result, arms = case.basis.budget, case.basis.trained_runs
    if not result:
        return
    # A variant with a stored and an unrolled size, and no compute, is set against the baseline by size.
    variant, baseline = (arm[0].points if arm else {} for arm in arms)
    reuses_weights = "params_unrolled" in variant and "compute" not in variant and "params" in baseline
    if reuses_weights and result.code in _OF_PLAIN_LENGTHS:
        yield _at_equal_size(case, arms)
    elif isinstance(result, CheckResult):
        yield result
    elif result.code != "budget.best":
        yield Concern(result.code, favours=_favoured_by_training(case, result.favours), **result.facts)
    elif _is_a_cost(case):  # a luckier best point does not make a run cheaper
        yield CheckResult("passed", "budget.stated", place=case.basis.place)
    else:
        without = case.without_gain(result.favours, result.facts["gain"])
        yield Concern(result.code, favours=result.favours, without=without, **result.facts)


def _favoured_by_training(case: Case, trained_more: Favoured) -> Favoured:
    """The arm that is flattered in this quantity, given the arm that trained more."""
    if case.spec.at == "end" or trained_more == "neither":
        return "neither"  # with `at: end`, the question is about each arm as it was run, its length included
    is_own_score = case.basis.metric.logged is not None  # more training may not help it
    return "either" if _is_a_cost(case) or is_own_score else trained_more


def _at_equal_size(case: Case, arms: Arms) -> CheckResult | Concern:
    """Compare the lengths at the size that this quantity holds equal. They cannot match at both sizes."""
    kind = case.quantity.kind
    if "compute" in kind:
        return CheckResult("passed", "budget.in_compute")
    is_unrolled = "unrolled" in kind or "per_flop" in kind
    read_at = {score.run: score.x[-1] for arm in case.basis.arms for score in arm.scores}
    ratio = ratio_at_equal_size(
        arms, "params_unrolled" if is_unrolled else "params", lambda run: read_at[run]
    )
    longer = arm_with_more([ratio])
    if longer == "neither":
        return CheckResult("passed", "budget.equal", place=case.basis.place)
    favours = _favoured_by_training(case, longer)
    return Concern("budget.at_equal_size", favours=favours, times=ratio, unrolled=is_unrolled)


def _is_a_cost(case: Case) -> bool:
    return case.quantity.kind.startswith("cost")


def work(case: Case) -> Iterator[Concern]:
    """Did one arm have more epochs, tokens or data, on any task?"""
    variant, baseline = (group_by(arm, lambda run: run.slice) for arm in case.basis.trained_runs)
    for task in variant:
        if task not in baseline:
            continue
        arms = [variant[task], baseline[task]]
        if case.quantity.kind in _RACES:
            # A race is over at the target, whatever was planned. But a step of a larger batch is dearer.
            if "cost" not in case.dataset.table and _axis(case, arms) == "steps":
                yield from _if_unequal(case, "budget.batches", _ratios(arms, _batch))
        elif not share_one_patience(variant[task] + baseline[task]):
            yield from _unequal_amounts(case, arms)


def plans(case: Case) -> Iterator[CheckResult]:
    """Runs that were to train for different lengths are no seeds. A search's trials need not be seeds."""
    if case.spec.pair == "seed" or case.spec.trials or case.quantity.kind in _RACES:
        return
    for arm in case.basis.trained_runs:
        lengths = defaultdict(set)
        for run in arm:
            for name, value in _plans(run).items():
                lengths[run.slice, run.size, name].add(value)
        for (*_, name), values in lengths.items():
            if min(values) < NEARLY_AS_LONG * max(values):
                yield CheckResult(
                    "failed", "replicates.plans", arm=arm[0].variant, name=name, values=sorted(values)
                )


def _plans(run: Run) -> dict[str, float]:
    """The run's planned lengths, by name. A count of epochs that stands still beside the steps is one."""
    has_steps = "step" in run.key and not run.stopped_early
    named = {
        name: value
        for name, value in amounts(run).items()
        if is_a_plan(name) or (has_steps and work_kind(name) == "epochs" and name in run.settings)
    }
    return {"planned_steps": run.planned} if run.planned and not named else named


def _unequal_amounts(case: Case, arms: Arms) -> Iterator[Concern]:
    """Compare each amount of training that both arms record, unless the study allows for it."""
    variant, baseline = (dict.fromkeys(name for run in arm for name in amounts(run)) for arm in arms)
    names_by_measure = group_by((name for name in variant if name in baseline), work_kind)
    columns = arms[0][0].key
    if "tokens" in columns:
        # The study allows for the data that was read, unless tokens that were read twice count once.
        names_by_measure = {"epochs": names_by_measure.get("epochs", [])}
    elif "compute" in columns:
        return
    elif {"tokens", "samples"} & {_axis(case, arms), *names_by_measure}:
        names_by_measure.pop("steps", None)  # the data are counted, in whatever batches they came
    elif are_unequal(_ratios(arms, _batch)):
        yield from _if_unequal(
            case, "budget.batches", _ratios_of_data(case, arms, names_by_measure.pop("steps", []))
        )

    for kind, names in names_by_measure.items():
        may_be_where_they_stopped = "patience" in names_by_measure and kind != "patience"
        for name in names:
            recording = [[run for run in arm if name in amounts(run)] for arm in arms]
            scatters = any(len({run.work[name] for run in arm}) > 1 for arm in recording)
            if not (may_be_where_they_stopped and scatters):
                yield from _if_unequal(case, "budget.more", _ratios_beyond_length(recording, name), name=name)


def _ratios_of_data(case: Case, arms: Arms, names: Sequence[str]) -> list[float]:
    """The ratios of the batch times the steps taken, which come from the axis or a column in `names`."""
    if _axis(case, arms) != "steps":
        known = [name for name in names if all(name in run.work for arm in arms for run in arm)]
        return _ratios(arms, lambda run: run.work[known[0]] * _batch(run)) if known else []
    if case.spec.at == "common" or isinstance(case.spec.at, float):  # all are read at one step
        return _ratios(arms, _batch)
    return _ratios(arms, lambda run: run.key["step"] * _batch(run))


def _ratios_beyond_length(arms: Arms, name: str) -> list[float]:
    """The ratios of an amount; empty if it only grows with the runs' steps, which are audited already."""
    ratios = _ratios(arms, lambda run: run.work[name])
    if all(run.key.get("step", 0) > 0 for arm in arms for run in arm):
        rates = _ratios(arms, lambda run: run.work[name] / run.key["step"])
        if arm_with_more(rates) not in (arm_with_more(ratios), "either"):
            return []
    return ratios


def _ratios(arms: Arms, amount: Amount) -> list[float]:
    """The variant's amount over the baseline's, at each size. Empty if they only scatter."""
    runs = [*arms[0], *arms[1]]
    if not all(amount(run) > 0 for run in runs) or scatter_alike(arms, amount):
        return []
    by_size = ratios_by_size(arms, amount)
    if not by_size and all("params" in run.points and run.key["params"] > 0 for run in runs):
        return [ratio_at_equal_size(arms, "params", amount)]
    return list(by_size.values())


def _if_unequal(case: Case, code: str, ratios: Sequence[float], **facts: Any) -> Iterator[Concern]:
    """A concern with the most extreme of the ratios, if they show that one arm had more."""
    if are_unequal(ratios):
        times = max(ratios, key=lambda ratio: abs(np.log(ratio)))
        yield Concern(code, favours=_favoured_by_training(case, arm_with_more(ratios)), times=times, **facts)


def _axis(case: Case, arms: Arms) -> str | None:
    """What the runs' steps count."""
    return work_kind(case.dataset.titles.get("step", "step")) if "step" in arms[0][0].key else None


def _batch(run: Run) -> float:
    return batch(run) or 0
