"""The estimators on anything like an array, such as a column. Each value is one independent unit."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from archbook.common.errors import InputError
from archbook.stats import seeds, suites
from archbook.stats.estimate import LEVEL, Estimate, Floats
from archbook.stats.regression import centred_line

Tasks = Iterable[ArrayLike] | Mapping[Any, ArrayLike] | Iterable[tuple[Hashable, ArrayLike]]


def mean(values: ArrayLike, *, level: float = LEVEL) -> Estimate:
    """The mean, with Student's interval.

    Args:
        values: One number for each run. One value, or equal ones, give no interval.
        level: The interval's level.

    Example:
        >>> ab.stats.mean([3.1, 3.3, 3.2, 3.4])
        3.25 (95% interval 3.04 to 3.46), n = 4
    """
    return _at_level(level, seeds.arm_mean(_numbers(values)))


def difference(variant: ArrayLike, baseline: ArrayLike, *, level: float = LEVEL) -> Estimate:
    """The variant's mean less the baseline's, with Welch's interval.

    Args:
        variant, baseline: One number for each run of that arm.
        level: The interval's level.

    Example:
        >>> ab.stats.difference([3.1, 3.3, 3.2], [3.6, 3.5, 3.7])
        -0.40 (95% interval -0.63 to -0.17), n = 6
    """
    return _at_level(level, seeds.welch(_numbers(variant), _numbers(baseline)))


def paired_difference(variant: ArrayLike, baseline: ArrayLike, *, level: float = LEVEL) -> Estimate:
    """The mean difference within pairs, with Student's interval.

    Args:
        variant, baseline: One number for each pair. They are matched by position, so two columns whose
            indexes would match them otherwise are refused.
        level: The interval's level.

    Example:
        >>> ab.stats.paired_difference([3.1, 4.3, 5.2], [3.0, 4.1, 5.1])
        0.13 (95% interval -0.01 to 0.28), n = 3
    """
    variant, baseline = _matched(variant, baseline)
    return _at_level(level, seeds.mean(variant - baseline, "t on the differences"))


def ratio(variant: ArrayLike, baseline: ArrayLike, *, level: float = LEVEL) -> Estimate:
    """The ratio of the geometric means, with Welch's interval in logs.

    Args:
        variant, baseline: One number above zero for each run, such as its cost.
        level: The interval's level.

    Example:
        >>> ab.stats.ratio([81, 79, 80], [100, 102, 98])
        0.800 (95% interval 0.768 to 0.833), n = 6
    """
    variant, baseline = _numbers(variant), _numbers(baseline)
    if min(variant.min(), baseline.min()) <= 0:
        raise InputError("A ratio takes values above zero. Use `difference` for these.")
    return _at_level(level, seeds.as_ratio(seeds.welch(np.log(variant), np.log(baseline))))


def contrast(groups: Iterable[ArrayLike], weights: ArrayLike, *, level: float = LEVEL) -> Estimate:
    """A weighted sum of the groups' means. Each has its own noise, as in Welch's interval.

    Args:
        groups: The runs of each arm.
        weights: One for each group. The interaction of a 2×2 design has 1, -1, -1 and 1.
        level: The interval's level.

    Example:
        >>> neither, a, b, both = [1.0, 1.2], [2.0, 2.1], [1.5, 1.6], [4.0, 4.2]
        >>> ab.stats.contrast([neither, a, b, both], [1, -1, -1, 1])
        1.60 (95% interval 1.09 to 2.11), n = 8
    """
    arms, factors = [_numbers(group) for group in groups], _numbers(weights)
    if len(arms) != len(factors):
        raise InputError(f"There are {len(arms)} groups and {len(factors)} weights. Give one for each.")
    weighted = [factor * arm for factor, arm in zip(factors, arms, strict=True)]
    return _at_level(level, seeds.sum_of_means(weighted, "weighted sum of means, with Satterthwaite's t"))


def line(x: ArrayLike, y: ArrayLike, *, level: float = LEVEL) -> tuple[Estimate, Estimate]:
    """A straight line by least squares: its height at the mean of x, and its slope.

    Args:
        x, y: One point for each run. Give logs to fit a power law.
        level: The intervals' level.

    Example:
        >>> height, slope = ab.stats.line([1, 2, 3, 4], [2.1, 3.9, 6.2, 7.8])
        >>> slope
        1.94 (95% interval 1.55 to 2.33), n = 4
    """
    fit = centred_line(*_matched(x, y))
    if fit is None:
        raise InputError("A line takes at least two different values of x.")
    method = "least squares, t interval"
    return _at_level(level, fit.estimate(0, method)), _at_level(level, fit.estimate(1, method))


def interquartile_mean(tasks: Tasks, *, level: float = LEVEL) -> Estimate:
    """The mean of the middle half of a suite's scores. Every task weighs the same.

    Args:
        tasks: For each task, the scores of its runs: as lists, a mapping, or
            `frame.groupby("benchmark")["score"]`. An interval takes two runs or more of every task.
        level: The interval's level.

    Example:
        >>> ab.stats.interquartile_mean([[1, 3, 2, 4], [6, 9, 7, 8]]).value
        5.0
    """
    return _at_level(level, suites.interquartile_mean([*_suite(tasks).values()]))


def improvement_probability(variant: Tasks, baseline: Tasks, *, level: float = LEVEL) -> Estimate:
    """The chance that a run of the variant scores higher than one of the baseline, on a random task.

    Args:
        variant, baseline: Each arm's tasks, as for `interquartile_mean`. Tasks with names are matched by
            them, and others by position.
        level: The interval's level.

    Example:
        >>> ab.stats.improvement_probability([[3, 4], [5, 7]], [[1, 2], [6, 8]]).value
        0.625
    """
    tasks, baseline_tasks = _suite(variant), _suite(baseline)
    if len(tasks) != len(baseline_tasks):
        raise InputError(
            f"The variant has {len(tasks)} tasks, and the baseline {len(baseline_tasks)}. Give the same."
        )
    for name in tasks:
        if name not in baseline_tasks:
            raise InputError(f"The baseline lacks the variant's {name!r}. Give the same tasks.")
    matched = [baseline_tasks[name] for name in tasks]
    return _at_level(level, suites.improvement_probability(list(tasks.values()), matched))


def _numbers(values: ArrayLike) -> Floats:
    """The values as an array, which is refused unless it is one column of finite numbers."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The values must be numbers, as in one column of scores.") from None
    if numbers.ndim != 1 or not len(numbers):
        raise InputError(f"The values have the shape {numbers.shape}. Give one column, with a row or more.")
    if lost := int((~np.isfinite(numbers)).sum()):
        raise InputError(
            f"{lost} of the {len(numbers)} values are missing or infinite. If those runs failed, the others "
            "may flatter their arm: `compare` audits that. Else leave them out with dropna()."
        )
    return numbers


def _matched(left: ArrayLike, right: ArrayLike) -> tuple[Floats, Floats]:
    """Two columns as arrays, which are refused unless they pair up without doubt."""
    first, second = _numbers(left), _numbers(right)
    if len(first) != len(second):
        raise InputError(f"{len(first)} values cannot be matched with {len(second)}. Give equally many.")
    left_index, right_index = (list(side.keys()) if hasattr(side, "keys") else [] for side in (left, right))
    if left_index != right_index and not set(left_index).isdisjoint(right_index):
        raise InputError(
            "These columns pair up differently by index and by position. Put them side by side in one "
            "frame, as pivot does; or give .to_numpy() of each, to match by position."
        )
    return first, second


def _suite(tasks: Any) -> dict[Hashable, Floats]:
    """Each task's scores, by the task's name, or else by its position."""
    if hasattr(tasks, "columns"):
        raise InputError('Give the tasks apart, as frame.groupby("benchmark")["score"] does.')
    if not hasattr(tasks, "ngroups"):  # a groupby yields its names already
        tasks = tasks.items() if hasattr(tasks, "items") else enumerate(tasks)
    named = list(tasks)
    if not named:
        raise InputError("There are no tasks. Give the scores of one or more.")
    if len(dict(named)) < len(named):
        raise InputError("Two tasks have one name. Give each task once, with all its runs.")
    return {name: _numbers(scores) for name, scores in named}


def _at_level(level: float, estimate: Estimate) -> Estimate:
    if not 0 < level < 1:
        raise InputError(f"The level is {level}. Give one between 0 and 1, such as 0.95.")
    return replace(estimate, value=float(estimate.value), level=level)
