"""What a variant costs beside the baseline: in all, and to reach a target."""

from dataclasses import replace

from archbook.analysis.scores import Scores
from archbook.analysis.seeds import NO_RUNS, on
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.phrases import counted, listed
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import as_ratio

_UNVARYING = Obstacle(
    "the cost's noise is unknown, as an arm has one run or the cost never varies.",
    "If it is a count, such as tokens, the ratio is exact. If it is a time, run more seeds.",
)


def cost_name(dataset: Dataset) -> str:
    return dataset.spec.labels.get("cost") or dataset.titles.get("cost", "cost")


def cost_quantity(dataset: Dataset, replicate: str, target: float | None = None) -> Quantity:
    name = cost_name(dataset)
    cost = f"total {name}" if target is None else f"{name} to reach {words.plain(target)}"
    return Quantity(
        "cost_ratio" if target is None else "cost_to_target",
        f"ratio of {cost}",
        "×",
        replicate,
        no_effect=1,
        slices=("on", "benchmarks"),
        above="The {cost} is higher with {variant} than with {baseline}",
        below="The {cost} is lower with {variant} than with {baseline}",
        words={"cost": cost},
        higher_is_better=False,
    )


def measure_cost(
    dataset: Dataset, quantity: Quantity, variant: str, where: str | None, logs: Estimate | None
) -> Measurement:
    ours, theirs = dataset.label(variant), dataset.label(dataset.spec.baseline or "")
    if logs is None:
        summary = f"these runs give no {quantity.name} for {ours}."
        return Measurement(quantity, variant, where, None, on(dataset, where, summary), NO_RUNS)
    ratio = as_ratio(logs)
    interval = ratio.interval()
    places = max(3, words.decimals(interval[1] - interval[0]) - 1) if interval else 3
    bounds = f" ({100 * ratio.level:g}% interval {words.span(interval, places=places)})" if interval else ""
    times = f"{words.number(ratio.value, places)} times that of {theirs}{bounds}"
    summary = on(dataset, where, f"the {quantity.words['cost']} of {ours} is {times}.")
    return Measurement(quantity, variant, where, ratio, summary, None if interval else _UNVARYING)


def with_censored(dataset: Dataset, measurement: Measurement, crossings: list[Scores]) -> Measurement:
    """Runs that never reach the target are the costliest, so a ratio of the others alone would mislead."""
    short = [
        f"{arm.failed} of {counted(len(arm.runs), 'run')} of {dataset.label(arm.runs[0].variant)}"
        for arm in crossings
        if arm.failed
    ]
    if not short:
        return measurement
    obstacle = Obstacle(
        "some runs never reach the target, and their cost to reach it is unknown.",
        "Train until every run crosses it, or choose a target that they all reach.",
    )
    summary = f"there is no {measurement.quantity.name}: {listed(short)} never reached it."
    return replace(
        measurement,
        estimate=None,
        summary=on(dataset, measurement.slice, summary),
        obstacle=obstacle,
        failed_runs=sum(arm.failed for arm in crossings),
    )
