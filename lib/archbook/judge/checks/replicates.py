"""Whether the runs are independent repeats, and not copies, checkpoints of one run, or a sweep."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from archbook.data import MAIN, Dataset
from archbook.data.model import Run, group_by
from archbook.data.names import is_hyperparameter, is_outcome, is_repeat
from archbook.data.runs.coincidence import COPY, chance_of_agreeing
from archbook.judge.checks.settings import setting_names, setting_values
from archbook.judge.model import Case, CheckResult, Concern

_CHECKPOINT = r"(?i)(step|checkpoint|ckpt|epoch|iter|revision)"
_WORK = re.compile(r"(?i)token|compute|flop")
_MANY_VALUES = 20
"""A whole arm that has so many distinct values does not repeat them all by chance, however round."""
_MOSTLY_ROUND = 0.75
_hashes: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
"""Each run's values are hashed once, since a curve may have millions."""


def replicates(case: Case) -> Iterator[CheckResult | Concern]:
    variant, baseline = case.basis.trained_runs
    if not variant:
        return
    arms = [arm for arm in (variant, baseline) if arm]
    for arm in arms:
        yield from _within_an_arm(arm, case)
    yield from _between_the_arms(variant, baseline, case)

    unit = case.quantity.replicate
    if case.comparison.runs_per_arm:
        fewest = min(case.comparison.runs_per_arm)
    elif unit == "size":
        fewest = min(len({run.size for run in arm}) for arm in arms)
    else:
        fewest = min(len(arm) for arm in arms)
    if fewest <= 2:  # a warning alone, since the interval is as wide as so few runs call for
        yield Concern(
            "replicates.few", favours="neither", count=fewest, unit="seed" if unit == "task" else unit
        )
    yield CheckResult("passed", "replicates.none")


def _within_an_arm(arm: Sequence[Run], case: Case) -> Iterator[CheckResult]:
    spec, name = case.spec, arm[0].variant
    for seeds in group_by(arm, lambda run: (run.slice, run.size)).values():
        for twins in group_by(seeds, _content).values():
            if len(twins) > 1 and _are_copies(twins, seeds, arm, case):
                yield CheckResult("failed", "replicates.copies", runs=twins)
        swept = None if spec.pair == "seed" else _swept_setting(seeds, case.dataset)
        if swept:
            yield CheckResult(
                "failed", "replicates.mixed", arm=name, name=swept, values=setting_values(seeds, swept)
            )
    # To tune each budget anew is to say that each was trained by itself. On a grid, a size counts once.
    if spec.tune_within or case.basis.on_a_grid:
        return
    if _are_checkpoints(arm, case.dataset.titles.get(spec.pair or "size", "")):
        yield CheckResult("failed", "replicates.checkpoints", arm=name)


def _are_copies(twins: list[Run], seeds: list[Run], arm: Sequence[Run], case: Case) -> bool:
    """Whether the `twins`, which have the same values among these `seeds`, cannot agree by chance."""
    chance = chance_of_agreeing(twins[0].y, (run.y for run in seeds), is_loss=case.basis.metric.is_loss)
    if chance * math.comb(len(seeds), 2) < COPY:
        return True
    return (twins == seeds and _is_one_run_a_size(arm)) or _are_reruns(twins, case.dataset)


def _is_one_run_a_size(arm: Sequence[Run]) -> bool:
    """Whether the seeds of every size are identical, over enough sizes and values to rule out chance."""
    sizes = {run.size for run in arm}
    if len(sizes) <= 2 or len({_content(run) for run in arm}) > len(sizes):
        return False
    return len(np.unique(np.concatenate([run.y for run in arm]))) >= _MANY_VALUES


def _are_reruns(twins: Sequence[Run], dataset: Dataset) -> bool:
    """Whether only their names make the runs seeds, while scikit-learn records one seed for them all."""
    if not (_seeds_were_inferred(dataset) or dataset.titles.get("seed") == "run"):
        return False
    states = {run.settings.get("random_state") for run in twins}
    return len(states) == 1 and isinstance(states.pop(), float)


def _between_the_arms(
    variant: Sequence[Run], baseline: Sequence[Run], case: Case
) -> Iterator[CheckResult | Concern]:
    """Round numbers may well agree, so it takes many digits or many values to show a copy of the baseline."""
    is_loss = case.basis.metric.is_loss

    def is_beyond_chance(values: np.ndarray) -> bool:
        chance = chance_of_agreeing(values, (run.y for run in baseline), is_loss=is_loss)
        return chance * len(variant) * len(baseline) < COPY

    if not _are_alike(variant, baseline):
        contents = set(map(_content, baseline))
        if copies := [run for run in variant if _content(run) in contents and is_beyond_chance(run.y)]:
            yield CheckResult("failed", "replicates.baseline", runs=copies)
        return
    values = np.concatenate([run.y for run in variant])
    distinct = len(np.unique(values))
    if distinct >= _MANY_VALUES or ((distinct > 3 or is_loss) and is_beyond_chance(values)):
        yield CheckResult("failed", "replicates.baseline", runs=variant)
    elif distinct > 1:
        in_all_slices = group_by(case.dataset.runs[MAIN].runs, lambda run: run.variant)
        if _are_alike(in_all_slices.get(variant[0].variant, []), in_all_slices.get(baseline[0].variant, [])):
            yield Concern("replicates.same")


def _are_alike(variant: Sequence[Run], baseline: Sequence[Run]) -> bool:
    return Counter(map(_content, variant)) == Counter(map(_content, baseline))


def _content(run: Run) -> tuple[object, ...]:
    if run not in _hashes:
        _hashes[run] = hash(run.y.tobytes())
    return run.slice, run.size, run.summary, _hashes[run]


def _seeds_were_inferred(dataset: Dataset) -> bool:
    return any(choice.name == "seeds" for choice in dataset.decisions.choices)


def _swept_setting(seeds: Sequence[Run], dataset: Dataset) -> str | None:
    """A column in which supposed seeds differ, and whose values somebody chose."""
    for name in setting_names(seeds):
        values = setting_values(seeds, name)
        if len(values) < 2 or is_outcome(name) or is_repeat(name):
            continue
        numbers = sorted(value for value in values if isinstance(value, float))
        if is_hyperparameter(name) and all(_looks_typed(value) for value in numbers):
            return name
        if _seeds_were_inferred(dataset) and _look_like_a_grid(numbers):
            return name
    return None


def _looks_typed(value: float) -> bool:
    """Whether it is whole or has at most three digits, unlike a value that a schedule arrived at."""
    return float(f"{value:.3g}") == value or value % 1 == 0


def _look_like_a_grid(numbers: Sequence[float]) -> bool:
    """Whether these sorted values are mostly round, and do not just count up as the numbers of seeds do."""
    if not numbers or numbers == list(numbers[0] + np.arange(len(numbers))):
        return False
    # A round value has one digit, or is a power of two.
    are_round = [float(f"{value:.1g}") == value or math.log2(abs(value)) % 1 == 0 for value in numbers]
    return sum(are_round) >= _MOSTLY_ROUND * len(numbers)


def _are_checkpoints(arm: Sequence[Run], size_column: str) -> bool:
    """Whether the arm's "sizes" are named as checkpoints, or are one run's."""
    if len({run.size for run in arm}) < 2:
        return False
    if re.search(_CHECKPOINT, size_column) or all(
        re.match(rf"{_CHECKPOINT}s?.?\d", run.size or "") for run in arm
    ):
        return True
    # Several sizes that share a log and a seed may be one model, at different amounts of training.
    for first, *others in group_by(arm, lambda run: (run.source, run.seed)).values():
        if "params" in first.points:
            is_one_model = all(run.points["params"][-1] == first.points["params"][-1] for run in others)
        else:
            is_one_model = bool(_WORK.search(size_column)) or (first.named and first.source != first.variant)
        if others and is_one_model:
            return True
    return False
