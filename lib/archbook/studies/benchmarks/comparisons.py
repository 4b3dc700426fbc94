"""Turns answers into comparisons to be judged: a gap between two models, or one model's score."""

import math
from collections.abc import Sequence
from functools import partial

from archbook.common.notes import Message
from archbook.data.model import Metric
from archbook.judge.answers import Answers, Pair
from archbook.judge.model import Basis, Comparison
from archbook.judge.scores import Scores, grain
from archbook.judge.seeds import gap_quantity, mean_quantity
from archbook.stats import problems
from archbook.stats.estimate import Estimate
from archbook.studies.benchmarks import audit

_CAVEATS = [Message("caveat.these_models")]
_CHECKS = audit.missing_problems, audit.copies, audit.long_tail, audit.same_test


def estimate_score(answers: Answers) -> Estimate:
    limits = (0, answers.whole) if answers.whole else (-math.inf, math.inf)
    return answers.mean.estimate("mean over problems", limits)


def compare_with_target(metric: Metric, answers: Answers) -> Comparison:
    """One model's score, which a claim holds against a target."""
    estimate = estimate_score(answers)
    of_unknown_noise = [answers] if math.isnan(answers.mean.variance) else []
    return Comparison(
        quantity=mean_quantity(metric, metric.name, _replicate([answers], is_counted=answers.count >= 1)),
        variant=answers.variant,
        slice=answers.benchmark,
        basis=Basis(metric, _as_scores([answers])),
        estimate=estimate,
        summary=Message("mean.summary"),
        obstacle=_obstacle(estimate, of_unknown_noise),
        caveats=_CAVEATS,
        ceiling=answers.whole or math.inf,
        units={answers.variant: estimate.n},
    )


def compare_pairs(metric: Metric, pairs: Sequence[Pair], family: int) -> Comparison:
    """The gap on one benchmark, or the average over several. `family` counts the models judged at once."""
    models, baselines = [pair.model for pair in pairs], [pair.baseline for pair in pairs]
    is_counted = all(pair.model.count >= 1 or pair.baseline.count >= 1 for pair in pairs)
    replicate = _replicate(models, is_counted=is_counted)
    if len(pairs) == 1:
        gap, benchmark = pairs[0].gap, pairs[0].benchmark
        quantity = gap_quantity(metric, "gap", metric.name, replicate)
        summary = Message("gap.summary")
    else:
        gap, benchmark = problems.average([pair.gap for pair in pairs]), None
        quantity = gap_quantity(metric, "gap_average", Message("score.over_benchmarks"), replicate)
        summary = Message("gap.average", count=len(pairs))
    largest = models[0].whole or math.inf
    estimate = gap.estimate(describe_method(pairs), (-largest, largest))
    of_unknown_noise = next((pair.arms for pair in pairs if math.isnan(pair.gap.variance)), ())
    return Comparison(
        quantity=quantity,
        variant=models[0].variant,
        slice=benchmark,
        basis=Basis(metric, _as_scores(models), _as_scores(baselines)),
        estimate=estimate,
        summary=summary,
        obstacle=_obstacle(estimate, of_unknown_noise),
        caveats=_CAVEATS,
        checks=[partial(check, pairs) for check in _CHECKS],
        grain=grain(_as_scores([answers for answers in models + baselines if answers.is_total])),
        ceiling=largest,
        family=family,
        units={pairs[0].arms[side].variant: _count_units(pairs, side) for side in (0, 1)},
    )


def missing_gap(metric: Metric, variant: str, benchmark: str | None = None) -> Comparison:
    """Stands where a model and the baseline have no scores to compare."""
    quantity, obstacle = gap_quantity(metric, "gap", metric.name, "problem"), Message("obstacle.no_benchmark")
    return Comparison(
        quantity, variant, benchmark, Basis(metric, Scores()), None, Message("gap.summary"), obstacle
    )


def describe_method(pairs: Sequence[Pair]) -> str:
    designs = []
    for pair in pairs:
        if not pair.is_paired:
            designs.append("independent scores")
        elif pair.clusters is None:
            designs.append("paired by problem")
        else:
            designs.append("paired by problem, in clusters")
    method = ", or ".join(dict.fromkeys(designs))
    if len(pairs) > 1:
        method = f"mean of the gaps on each benchmark: {method}"
    if any(pair.gap.allowance for pair in pairs):
        method += ", with an allowance for unseen differences"
    return method


def _as_scores(every: Sequence[Answers]) -> Scores:
    return Scores([answers.run for answers in every], every)


def _count_units(pairs: Sequence[Pair], side: int) -> int:
    """The problems or clusters behind the model's side of a gap (0), or the baseline's (1)."""
    return sum(pair.gap.n if pair.is_paired else pair.arms[side].mean.n for pair in pairs)


def _replicate(every: Sequence[Answers], *, is_counted: bool) -> str:
    """The name of the independent unit."""
    if any(answers.clusters is not None for answers in every):
        return "cluster"
    return "problem" if is_counted else "test set"


def _obstacle(estimate: Estimate, of_unknown_noise: Sequence[Answers]) -> Message | None:
    """Why there is no interval, if there is none: the noise is zero, or those answers cannot show it."""
    if estimate.interval():
        return None
    if not of_unknown_noise:
        return Message("obstacle.same_gap")
    has_totals = any(answers.is_total for answers in of_unknown_noise)
    return Message("obstacle.no_noise" if has_totals else "obstacle.one_problem")
