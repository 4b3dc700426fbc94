"""Whether a comparison is fair. An interval only says how noisy it is."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archbook.analysis.independence import check_replicates
from archbook.analysis.reading import Basis
from archbook.analysis.training import check_settings, check_tuning
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.checks import Check
from archbook.findings.types import Measurement, Quantity
from archbook.phrases import counted, listed, nearest
from archbook.runs import Dataset
from archbook.runs.model import group_by
from archbook.stats.estimate import Estimate, Interval, Verdict, verdict
from archbook.stats.rounding import rounding_unit

SURE_TREND = 10
"""A trend alone withholds a verdict only if it would stand among this many, lest the audit cry wolf."""


def audited(
    dataset: Dataset, basis: Basis, measurement: Measurement, *more: Check | None, grain: float | None = None
) -> Measurement:
    """With its checks, its failed runs and what was compared.

    `grain` is what one unit of rounding in the scores is worth in the estimate; by default, just that unit.
    """
    lost = [
        f"{arm.failed} of {counted(len(arm.runs), 'run')} of {dataset.label(arm.runs[0].variant)}"
        for arm in basis.arms
        if arm.failed
    ]
    caveat = f"This speaks only for runs that finished: {listed(lost)} did not." if lost else None
    checks = (
        basis.budget,
        _check_failures(dataset, basis, measurement.quantity, listed(lost)),
        check_replicates(dataset, basis, measurement.quantity),
        _check_resolution(basis, measurement, grain),
        check_settings(dataset, basis),
        check_tuning(dataset, measurement.variant),
        *more,
    )
    return replace(
        measurement,
        caveat=" ".join(filter(None, (caveat, measurement.caveat))) or None,
        failed_runs=sum(arm.failed for arm in basis.arms),
        compared=basis.reading.text or None,
        checks=[check for check in checks if check],
        units=measurement.units or _units(basis, measurement.quantity),
    )


def _units(basis: Basis, quantity: Quantity) -> dict[str, int]:
    return {
        arm.runs[0].variant: len(arm.by_size() if quantity.replicate == "size" else arm.scores)
        for arm in basis.arms
        if arm.scores
    }


def relative_grain(basis: Basis) -> float:
    """What a unit of rounding is worth in a gap of per cent."""
    values = _values(basis)
    return 100 * rounding_unit(values) / max(np.abs(values).mean(), 1e-300) if len(values) else 0


def check_trend(
    gap: Estimate | None, trend: Estimate | None, reach: Interval, name: str = "gap"
) -> Check | None:
    """`reach` is the way from the middle to the smallest and largest sizes."""
    if not (gap and trend and (middle := gap.interval()) and (slope := trend.interval())):
        return None
    ends = [gap.value + trend.value * way for way in reach]
    if slope[0] <= 0 <= slope[1] or abs(ends[1] - ends[0]) < 1e-6:
        return Check("trend", "passed", f"The {name} does not clearly change with size.")
    small, large = (words.with_unit(words.number(end), "%") for end in ends)
    detail = f"The {name} changes with size, from {small} at the smallest to {large} at the largest."
    sure = (strict := trend.interval(SURE_TREND)) and not strict[0] <= 0 <= strict[1]

    def objection(_: Estimate, region: Interval, outcome: Verdict) -> str | None:
        for end, way in zip(ends, reach, strict=True):
            half = 0 if sure else math.hypot(middle[1] - gap.value, way * (slope[1] - trend.value))
            if outcome == "supported" and verdict((end - half, end + half), region) == "contradicted":
                return f"{detail} The claim holds on average, but not at one end."
        return None

    mend = "Claim it for a narrower range of sizes, with --where, or claim the trend itself."
    return Check("trend", "warning", detail, mend, objection)


def with_controls(dataset: Dataset, measurements: Sequence[Measurement]) -> list[Measurement]:
    """In a control slice the change should do nothing, so a gap there has another cause."""
    slices = [name for name in dict.fromkeys(m.slice for m in measurements) if name]
    for name in (name for name in dataset.spec.control if name not in slices):
        choices = nearest(name, slices) if slices else "These data have no slices."
        raise InputError(f"control: there is no slice '{name}'. {choices}")
    controls = group_by(
        (m for m in measurements if m.slice in dataset.spec.control), lambda m: (m.quantity.kind, m.variant)
    )
    checks = {key: _check_control(dataset, found) for key, found in controls.items()}
    return [
        replace(m, checks=[*(m.checks or ()), check])
        if (check := checks.get((m.quantity.kind, m.variant)))
        else m
        for m in measurements
    ]


def _check_control(dataset: Dataset, controls: Sequence[Measurement]) -> Check:
    quantity = controls[0].quantity
    intervals = {
        dataset.label(m.slice or ""): interval
        for m in controls
        if m.estimate and (interval := m.estimate.interval(len(controls)))
    }
    if not intervals:
        return Check("control", "warning", "The control slice has no interval, so it shows nothing.")
    said = listed(f"{words.span(span, quantity.unit)} in {name}" for name, span in intervals.items())
    detail = f"Where the change should do nothing, the {quantity.name} is {said}."
    none = quantity.no_effect

    def objection(estimate: Estimate, region: Interval, outcome: Verdict) -> str | None:
        margin = max(abs(edge - none) for edge in region if math.isfinite(edge))
        reach = margin or abs(estimate.value - none) / 2  # a claim of direction alone has no margin
        if all(verdict(span, (none - reach, none + reach)) != "contradicted" for span in intervals.values()):
            return None
        beyond = "outside the claim's margin" if margin else "over half the size of the effect"
        return f"{detail} That is {beyond}."

    quiet = all(low <= none <= high for low, high in intervals.values())
    mend = "Something else differs between the arms: find it, remove it, and run them again."
    return Check("control", "passed" if quiet else "warning", detail, mend, objection)


def _check_failures(dataset: Dataset, basis: Basis, quantity: Quantity, lost: str) -> Check:
    if not lost:
        return Check("failures", "passed", "No run failed.")
    ours, theirs = (arm.failed / max(1, len(arm.runs)) for arm in basis.arms)
    kinds = listed(dict.fromkeys(run.failure for run in basis.all_runs if run.failure), last="or")
    detail = f"Left out as {kinds}: {lost}."

    def objection(estimate: Estimate, region: Interval, outcome: Verdict) -> str | None:
        if ours == theirs:
            return None
        says_higher = estimate.value >= region[1] if outcome == "contradicted" else math.isinf(region[1])
        as_good = outcome == "supported" and math.isfinite(region[1] - region[0])
        if not as_good and quantity.higher_is_better is not None:
            favours_variant = says_higher == quantity.higher_is_better
            if favours_variant != (ours > theirs):
                return None
        name = dataset.label(basis.arms[theirs > ours].runs[0].variant)
        return f"{detail} Its survivors alone would flatter {name}, which lost the larger share."

    mend = "Find why they failed and run them again. If the cause was not the method, say so under `accept`."
    return Check("failures", "warning", detail, mend, objection)


def _values(basis: Basis) -> np.ndarray:
    """As logged: a score between two points of a curve is not."""
    ends = [
        s.y if not len(s.x) or s.x[0] in s.run.x else s.run.y[-1:] for arm in basis.arms for s in arm.scores
    ]
    return np.concatenate([np.empty(0), *(values[-20:] for values in ends)])


def _check_resolution(basis: Basis, measurement: Measurement, grain: float | None) -> Check | None:
    interval = measurement.estimate.interval() if measurement.estimate else None
    if interval is None or not len(values := _values(basis)):
        return None
    scale = math.inf
    if grain is None:
        unit = basis.runs.metric.unit
        scale = (
            100 if unit == "percent" else 1 if not unit and values.min() >= 0 and values.max() <= 1 else scale
        )
        grain = rounding_unit(values)
    coarse = interval[1] - interval[0] <= grain and grain > 0
    worth = words.with_unit(words.short(grain), measurement.quantity.unit)
    rounded = f"The interval is no wider than the rounding of the values, which is worth {worth}."

    def objection(_: Estimate, region: Interval, outcome: Verdict) -> str | None:
        if math.isfinite(scale) and region[0] <= -scale and scale <= region[1]:
            return f"Scores lie within 0 to {scale}, so no gap could pass this margin. Check its unit."
        widened = interval[0] - grain, interval[1] + grain
        return f"{rounded} Log more digits." if coarse and verdict(widened, region) != outcome else None

    if coarse:
        return Check("resolution", "warning", rounded, objection=objection)
    return Check(
        "resolution", "passed", "The values have enough digits for this interval.", objection=objection
    )
