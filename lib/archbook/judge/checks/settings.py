"""Whether the arms were given the same test, and differ in nothing but the change that is being tested."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from archbook.data import MAIN
from archbook.data.dataset import SEARCH
from archbook.data.model import Run, Setting, group_by
from archbook.data.names import is_hyperparameter, is_outcome
from archbook.data.runs.setting_kinds import (
    arms_are_named_for,
    is_tokenizer_setting,
    sets_the_test,
    training_kind,
)
from archbook.data.text import words
from archbook.judge.model import Case, CheckResult, Concern

_PER_BYTE = frozenset({"bpb", "bpc", "byte", "char", "character"})


Difference = tuple[list[Setting], list[Setting]]
"""The values that the variant and the baseline have for one setting."""


def settings(case: Case) -> Iterator[CheckResult | Concern]:
    variant, baseline = case.basis.variant_arm.runs, case.basis.baseline_arm.runs
    # The dataset's `hold` is about two arms of its main table.
    held = case.spec.hold if baseline and case.basis.metric is case.dataset.runs[MAIN].metric else []
    recorded = _recorded_by_both(variant, baseline, held)
    differences = {}
    for name in recorded:
        if difference := _difference(name, variant, baseline):
            differences[name] = difference
    by_kind: dict[str, dict[str, Difference]] = {}
    for name, difference in differences.items():
        kind = "held" if name in held else _kind(name, differences, case)
        by_kind.setdefault(kind, {})[name] = difference

    for kind in ("held", "test"):
        if kind in by_kind:
            yield CheckResult("failed", f"settings.{kind}", differences=by_kind[kind])
    if "training" in by_kind:
        yield Concern("settings.differ", differences=by_kind["training"])
    if unrecorded := [name for name in held if name not in recorded]:
        yield Concern("settings.unrecorded", names=unrecorded)
    if "change" in by_kind:
        yield CheckResult("passed", "settings.change", differences=by_kind["change"])
    if agreed := [name for name in recorded if name not in differences]:
        yield CheckResult("passed", "settings.agree", names=agreed)


def setting_names(runs: Iterable[Run]) -> list[str]:
    """The names of the settings that any of the runs has."""
    return list(dict.fromkeys(name for run in runs for name in run.settings))


def setting_values(runs: Iterable[Run], name: str) -> list[Setting]:
    """The distinct values that the runs have for one setting."""
    return list(dict.fromkeys(run.settings[name] for run in runs if name in run.settings))


def _recorded_by_both(variant: Sequence[Run], baseline: Sequence[Run], held: Sequence[str]) -> list[str]:
    in_baseline = set(setting_names(baseline))
    shared = [name for name in setting_names(variant) if name in in_baseline]
    return [name for name in shared if name in held or _is_setting(name, [*variant, *baseline])]


def _is_setting(name: str, runs: Sequence[Run]) -> bool:
    """Whether a column is a setting, whose values recur, and not an id or a metric, which never do."""
    distinct, lengths = len(setting_values(runs, name)), {len(run.x) for run in runs}
    if is_hyperparameter(name):
        return True
    if sets_the_test(name) or training_kind(name):
        return distinct < len(runs) or distinct <= 2
    if is_outcome(name):
        return False
    if lengths == {0}:  # finished models
        return True
    if min(lengths) > 1:  # a metric would have moved along the curves
        return distinct < len(runs) or distinct == 2
    return distinct <= max(1, len(runs) / 2)


def _kind(name: str, differences: Mapping[str, Difference], case: Case) -> str:
    """Whether a setting that differs alters the "test" or the "training", or is the "change" itself."""
    arms = [case.comparison.variant or "", case.spec.baseline or ""]
    names_the_arms = arms_are_named_for(arms, name, list(chain(*differences[name])))
    if sets_the_test(name):
        # Another tokenizer is harmless to a score per byte; or, if it is the change, to all but a loss.
        metric = case.basis.metric
        is_harmless = _PER_BYTE.intersection(words(metric.title)) or (names_the_arms and not metric.is_loss)
        return "change" if is_tokenizer_setting(name) and is_harmless else "test"
    if training_kind(name) is None or names_the_arms or _was_tuned(name, arms, case):
        return "change"
    if training_kind(name) == "batch":
        only_sets_speed = not any(len(run.y) for run in case.basis.runs)  # of evaluating finished models
        if only_sets_speed or _is_one_batch(differences):
            return "change"
    return "training"


def _was_tuned(name: str, arms: Sequence[str], case: Case) -> bool:
    """Whether each arm is at its own best value, from the table `search` or from retries of its sizes."""
    tables = case.dataset.runs
    if SEARCH in tables and name in setting_names(tables[SEARCH].runs):
        return True  # the check of tuning looks into that
    variant, baseline = (
        {run.labels.get(name) for run in tables[MAIN].runs if run.variant == arm} for arm in arms
    )
    return variant == baseline and len(variant) > 1


def _is_one_batch(differences: Mapping[str, Difference]) -> bool:
    """Whether the batches differ only in how they are cut up, as 8 accumulated 4 times and 32 do."""
    ratio = 1.0
    for name, (variant, baseline) in differences.items():
        if training_kind(name) == "batch":
            if not (isinstance(variant[0], float) and isinstance(baseline[0], float) and baseline[0]):
                return False
            ratio *= variant[0] / baseline[0]
    return math.isclose(ratio, 1)


def _difference(name: str, variant: Sequence[Run], baseline: Sequence[Run]) -> Difference | None:
    """The arms' values in the first slice and size where they differ. A rate may well change with size."""
    variant_cells, baseline_cells = (
        group_by(arm, lambda run: (run.slice, run.size)) for arm in (variant, baseline)
    )
    matched = [(runs, baseline_cells[cell]) for cell, runs in variant_cells.items() if cell in baseline_cells]
    for variant_runs, baseline_runs in matched or [(list(variant), list(baseline))]:
        values = setting_values(variant_runs, name), setting_values(baseline_runs, name)
        if not all(values):
            continue
        numbers = [[value for value in arm if isinstance(value, float)] for arm in values]
        if sets_the_test(name):
            differ = _differ_in_mixture(name, variant_runs, baseline_runs)
        elif matched:
            differ = set(values[0]) != set(values[1])
        elif all(numbers):  # with no size in common, the values of fair arms still overlap
            differ = max(numbers[0]) < min(numbers[1]) or max(numbers[1]) < min(numbers[0])
        else:
            differ = set(values[0]).isdisjoint(values[1])
        if differ:
            return values
    return None


def _differ_in_mixture(name: str, variant_runs: Sequence[Run], baseline_runs: Sequence[Run]) -> bool:
    """Whether the arms took the tests in different shares. More runs on an easier test are an advantage."""
    variant, baseline = (
        Counter(run.settings[name] for run in runs if name in run.settings)
        for runs in (variant_runs, baseline_runs)
    )
    if all(len(counts) == counts.total() > 2 for counts in (variant, baseline)):
        return set(variant).isdisjoint(baseline)  # each seed draws a split of its own
    return any(
        variant[value] * baseline.total() != baseline[value] * variant.total() for value in variant | baseline
    )
