"""Do these models differ on these problems?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from archbook.analysis.result import Result, baseline_and_variants
from archbook.analysis.schema import VARIANT
from archbook.analysis.seeds import gap_quantity, is_lopsided, lopsided_bounds, on
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.notes import Note, Notes, worded
from archbook.phrases import counted, listed
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.runs.model import Metric
from archbook.stats import problems
from archbook.stats.estimate import Estimate
from archbook.studies.benchmarks.arms import Arm, Pair, read_arms
from archbook.studies.benchmarks.audit import checks

_IDS = ("doc_id", "item_id", "problem", "problem_id", "question_id", "example_id", "instance_id", "qid", "id")
TABLES = {
    MAIN: TableSchema(
        (
            replace(
                VARIANT, aliases=("model", "model_name", "system", "checkpoint", "method", "agent", "arch")
            ),
            Column(
                "score",
                "number",
                required=True,
                aliases=("acc", "accuracy", "correct", "exact_match", "passed"),
            ),
            Column("item", "label", aliases=_IDS),
            Column("cluster", "label", aliases=("cluster_id",)),
            Column("benchmark", "label", aliases=("task", "dataset", "eval")),
            Column("stderr", "number", aliases=("se", "sem", "std_err", "standard_error")),
            Column("n_problems", "number", aliases=("n", "n_items", "n_questions")),
            Column("prompt_hash", "label"),
        ),
        value="score",
        curve=("variant", "benchmark"),
        scored=True,
        problems=True,
    )
}
MARGIN_KINDS = ("gap", "gap_average")
UNUSED = ("law", "at", "final_window")

THESE_MODELS = (
    "This is about these models, not the method behind them: training either again with another seed "
    "would give another model."
)
_NOTHING_SHARED = Obstacle(
    "the two models have no benchmark in common.", "Evaluate both on the same benchmarks."
)
_NO_NOISE = Obstacle(
    "a score has no standard error, and is not a share of a known number of problems.",
    "Give each problem's score with `item`; or `stderr`; or `n_problems`, with --unit percent or fraction.",
)
_ONE_UNIT = Obstacle("there is only one problem or cluster.", "Evaluate on more, or give --map cluster=.")
_NO_SPREAD = Obstacle(
    "the gap is the same on every problem, so its noise is unknown.", "Evaluate on problems that vary more."
)


@dataclass(frozen=True, kw_only=True)
class Benchmarks(Result):
    baseline: str
    metric: Metric
    pairs: Mapping[str, Sequence[Pair]]
    """For each variant, the benchmarks that it shares with the baseline."""
    means: Mapping[Arm, Estimate]
    """Each model's own score, on all the problems that it has."""


def analyse(dataset: Dataset) -> Benchmarks:
    baseline, variants = baseline_and_variants(dataset)
    runs, notes = dataset.runs[MAIN], Notes()
    metrics = [name.strip() for name in runs.metric.name.split("|")]
    metric = replace(runs.metric, name="score") if metrics[1:] else runs.metric
    arms = read_arms(dataset, notes)
    pairs: dict[str, list[Pair]] = {variant: [] for variant in variants}
    for variant in variants:
        for where in runs.slices:
            ours, theirs = arms.get((variant, where)), arms.get((baseline, where))
            if ours and theirs:
                pairs[variant].append(Pair(ours, theirs))
            elif ours or theirs:
                notes.append(
                    Note("dropped", f"Not compared with {baseline}, as only one has a score", variant, where)
                )
    gaps = [_gap(dataset, metric, [pair], len(variants)) for own in pairs.values() for pair in own]
    gaps += [_no_gap(dataset, metric, variant) for variant, own in pairs.items() if not own]
    averages = [_gap(dataset, metric, own, len(variants)) for own in pairs.values() if own[1:]]
    means = {arm: arm.mean.estimate("mean over problems", _limits(arm, 0)) for arm in arms.values()}
    targets = []
    if any(claim.kind == "mean" for claim in dataset.spec.claims):
        targets = [_mean(dataset, metric, arm, own) for arm, own in means.items() if arm.variant != baseline]
    remarks = [f"For {metric.name}, lower is better."] if metric.higher_is_better is False else []
    if metrics[1:]:
        remarks.append(f"The score is each benchmark's {listed(metrics, last='or')}.")
    if len({tuple(pair.ours.benchmark for pair in own) for own in pairs.values() if own[1:]}) > 1:
        remarks.append("The variants' averages are over different benchmarks, so do not rank them by those.")
    return Benchmarks(
        dataset=dataset,
        measurements=[*gaps, *averages, *targets],
        notes=worded(notes, len(runs.slices)),
        remarks=remarks,
        baseline=baseline,
        metric=metric,
        pairs=pairs,
        means=means,
    )


def _limits(arm: Arm, lowest: int) -> tuple[float, float]:
    return (lowest * arm.whole, arm.whole) if arm.whole else (-math.inf, math.inf)


def _gap(dataset: Dataset, metric: Metric, pairs: Sequence[Pair], family: int) -> Measurement:
    """On one benchmark, or the average over several."""
    first, is_average = pairs[0], len(pairs) > 1
    mean = problems.average([pair.gap for pair in pairs]) if is_average else first.gap
    estimate = mean.estimate(_method(pairs), _limits(first.ours, -1))
    name = f"average {metric.name}" if is_average else metric.name
    quantity = gap_quantity(metric, "gap_average" if is_average else "gap", name, _replicate(pairs))
    ours, theirs = (dataset.label(arm.variant) for arm in (first.ours, first.theirs))
    change = words.higher_or_lower(
        estimate.without_interval() if is_lopsided(estimate) else estimate, quantity.unit
    )
    rest = f"{name} is {change} with {ours} than with {theirs}{lopsided_bounds(estimate)}."
    where = None if is_average else first.ours.benchmark
    summary = (
        words.sentence(f"Over {counted(len(pairs), 'benchmark')}", rest)
        if is_average
        else on(dataset, where, rest)
    )
    units = [
        sum(pair.gap.n if pair.values else (pair.ours, pair.theirs)[side].mean.n for pair in pairs)
        for side in (0, 1)
    ]
    return Measurement(
        quantity,
        first.ours.variant,
        where,
        estimate,
        summary,
        None if estimate.interval() else _obstacle(pairs),
        THESE_MODELS,
        checks=checks(dataset, pairs, estimate),
        family=family,
        units=dict(zip((first.ours.variant, first.theirs.variant), units, strict=True)),
    )


def _no_gap(dataset: Dataset, metric: Metric, variant: str) -> Measurement:
    summary = f"There are no scores on which to compare {dataset.label(variant)} with the baseline."
    return Measurement(
        gap_quantity(metric, "gap", metric.name, "problem"),
        variant,
        None,
        None,
        summary,
        _NOTHING_SHARED,
        checks=[],
    )


def _mean(dataset: Dataset, metric: Metric, arm: Arm, own: Estimate) -> Measurement:
    unit = "%" if metric.unit == "percent" else metric.unit
    replicate = "cluster" if arm.clusters is not None else "problem" if arm.count >= 1 else "test set"
    quantity = Quantity(
        "mean",
        metric.name,
        unit,
        replicate,
        slices=("on", "benchmarks"),
        higher_is_better=metric.higher_is_better,
    )
    amount = words.amount(own.without_interval() if is_lopsided(own) else own, unit, signed=True)
    summary = f"the {metric.name} of {dataset.label(arm.variant)} is {amount}{lopsided_bounds(own)}."
    obstacle = (
        None
        if own.interval()
        else _NO_NOISE
        if arm.values is None
        else _ONE_UNIT
        if own.n < 2
        else _NO_SPREAD
    )
    return Measurement(
        quantity,
        arm.variant,
        arm.benchmark,
        own,
        on(dataset, arm.benchmark, summary),
        obstacle,
        THESE_MODELS,
        checks=[],
    )


def _replicate(pairs: Sequence[Pair]) -> str:
    if any(pair.ours.clusters is not None for pair in pairs):
        return "cluster"
    return "problem" if all(pair.ours.count >= 1 or pair.theirs.count >= 1 for pair in pairs) else "test set"


def _method(pairs: Sequence[Pair]) -> str:
    designs = dict.fromkeys(
        "independent scores"
        if not pair.values
        else "paired by problem"
        if pair.clusters is None
        else "paired by problem, in clusters"
        for pair in pairs
    )
    allowance = (
        ", with an allowance for unseen differences" if any(pair.gap.allowance for pair in pairs) else ""
    )
    return f"{'mean of the gaps on each benchmark: ' if pairs[1:] else ''}{', or '.join(designs)}{allowance}"


def _obstacle(pairs: Sequence[Pair]) -> Obstacle:
    unknown = next((pair for pair in pairs if math.isnan(pair.gap.variance)), None)
    if unknown is None:
        return _NO_SPREAD
    return _NO_NOISE if unknown.ours.values is None or unknown.theirs.values is None else _ONE_UNIT
