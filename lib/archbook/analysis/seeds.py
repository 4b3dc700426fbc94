"""Arms that are compared by one score a run: the gap, each arm's own mean, and their sentences."""

import math

from archbook.analysis.audit import audited
from archbook.analysis.reading import Basis
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.runs import Dataset
from archbook.runs.model import Metric
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import erasing_deviation

NO_RUNS = Obstacle("one arm has no finished run.", "Run both arms to the end, with five seeds each.")
_ONE_RUN = Obstacle("there is only one run.", "Run five seeds, each from its own initialisation.")
NO_SPREAD = Obstacle(
    "every seed of each arm has the same result, so their noise is unknown.",
    "Check that the seeds are different runs, or use a score that has not saturated.",
)


def gap_quantity(metric: Metric, kind: str = "gap", score: str = "", replicate: str = "seed") -> Quantity:
    """`score` names what is compared; by default, the metric at the end."""
    score = score or f"final {metric.name}"
    worse = "lower" if metric.higher_is_better else "higher"
    return Quantity(
        kind,
        f"gap in {score}",
        "points" if metric.unit == "percent" else metric.unit,
        replicate,
        slices=("on", "benchmarks"),
        within="{score} with {variant} is within {margin} of {baseline}",
        above="{score} is higher with {variant} than with {baseline}",
        below="{score} is lower with {variant} than with {baseline}",
        no_worse=f"{{score}} is at most {{margin}} {worse} with {{variant}} than with {{baseline}}",
        words={"score": words.sentence("", score)},
        higher_is_better=metric.higher_is_better,
    )


def measure_gap(
    dataset: Dataset, quantity: Quantity, variant: str, where: str | None, gap: Estimate | None, basis: Basis
) -> Measurement:
    ours, theirs = dataset.label(variant), dataset.label(dataset.spec.baseline or "")
    if gap is None:
        summary = f"there are no finished runs to compare {ours} with {theirs}."
        return Measurement(quantity, variant, where, None, on(dataset, where, summary), NO_RUNS)
    change = words.higher_or_lower(gap.without_interval() if is_lopsided(gap) else gap, quantity.unit)
    score = quantity.name.removeprefix("gap in ")
    summary = f"{score} is {change} with {ours} than with {theirs}{lopsided_bounds(gap)}."
    obstacle = (
        None if gap.interval() else _obstacle(gap, quantity.unit, [len(arm.scores) for arm in basis.arms])
    )
    return Measurement(quantity, variant, where, gap, on(dataset, where, summary), obstacle)


def measure_mean(
    dataset: Dataset, variant: str, where: str | None, own: Estimate | None, basis: Basis
) -> Measurement:
    """`basis` has the variant's runs alone, as no baseline bears on a target."""
    metric = basis.runs.metric
    unit = "%" if metric.unit == "percent" else metric.unit
    name = f"mean final {metric.name}"
    quantity = Quantity(
        "mean", name, unit, "seed", slices=("on", "benchmarks"), higher_is_better=metric.higher_is_better
    )
    obstacle: Obstacle | None
    if own is None:
        summary, obstacle = f"no run of {dataset.label(variant)} finished.", NO_RUNS
    else:
        amount = words.amount(own.without_interval() if is_lopsided(own) else own, unit, signed=True)
        summary = f"the {name} of {dataset.label(variant)} is {amount}{lopsided_bounds(own)}."
        obstacle = None if own.interval() else _ONE_RUN if own.n == 1 else NO_SPREAD
    return audited(
        dataset, basis, Measurement(quantity, variant, where, own, on(dataset, where, summary), obstacle)
    )


def on(dataset: Dataset, where: str | None, rest: str) -> str:
    return words.sentence(f"On {dataset.label(where)}" if where else "", rest)


def is_lopsided(estimate: Estimate) -> bool:
    """Whether ± would misstate its interval."""
    low, high = estimate.interval() or (estimate.value, estimate.value)
    return not math.isclose(estimate.value - low, high - estimate.value, rel_tol=0.01, abs_tol=1e-12)


def lopsided_bounds(estimate: Estimate) -> str:
    interval = estimate.interval()
    return (
        f" ({100 * estimate.level:g}% interval {words.span(interval)})"
        if interval and is_lopsided(estimate)
        else ""
    )


def _obstacle(gap: Estimate, unit: str | None, seeds: list[int]) -> Obstacle:
    if min(seeds) > 1:
        return NO_SPREAD
    deviation = words.with_unit(words.number(erasing_deviation(gap.value)), unit)
    borrow = " Or take the other arms' noise for this one's: the study ablation has --shared-noise."
    return Obstacle(
        f"{'each' if max(seeds) == 1 else 'one'} arm has only one seed.",
        f"Run five seeds an arm, each from its own initialisation.{borrow if max(seeds) > 1 else ''}",
        f"A standard deviation of {deviation} between seeds would put a gap of this size within chance.",
    )
