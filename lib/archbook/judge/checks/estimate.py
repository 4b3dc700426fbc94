"""Whether the estimate can bear the claim: its digits, its trend, and its control."""

import math
from collections.abc import Iterator

from archbook.judge.model import Case, CheckResult, Concern, Trend
from archbook.stats.estimate import Interval, verdict

_NEGLIGIBLE = 1e-4


def resolution(case: Case) -> Iterator[CheckResult | Concern]:
    """Is the claim in the scores' unit, and are those logged with enough digits for the interval?"""
    grain = case.comparison.grain
    interval = case.estimate.interval() if case.estimate else None
    if not interval:
        return
    if case.is_decided and _is_vacuous(case):
        yield CheckResult("failed", "resolution.vacuous", ceiling=case.comparison.ceiling)
    if grain is None:
        return
    if grain > 0 and grain >= interval[1] - interval[0]:
        yield Concern("resolution.coarse", without=[case.shifted(-grain), case.shifted(grain)], grain=grain)
    else:
        yield CheckResult("passed", "resolution.fine")


def _is_vacuous(case: Case) -> bool:
    """Whether every result on the score's scale would get the same verdict."""
    most, is_one_sided = case.comparison.ceiling, math.isinf(case.region[1] - case.region[0])
    # A loss has no ceiling, but a margin wider than the loss itself is still in the wrong unit.
    if math.isinf(most) or (case.basis.metric.is_loss and is_one_sided):
        return False
    least = -most if case.quantity.is_comparison else 0
    return verdict((least + _NEGLIGIBLE, most - _NEGLIGIBLE), case.region) != "undecided"


def trend(case: Case) -> Iterator[CheckResult | Concern]:
    """A claim that holds on average may not hold at one end of the range."""
    gaps = case.comparison.trend
    if not gaps:
        return
    by_value = sorted(gaps.ends, key=lambda end: end[1].value)
    extremes = [end for end in gaps.ends if end is by_value[0] or end is by_value[-1]]
    is_clear = _clearly_changes(gaps)
    if case.claim and case.outcome == "supported":
        for where, gap in gaps.ends:
            # With a clear trend, the estimate at one end is enough to break the claim.
            interval = (gap.value, gap.value) if is_clear else gap.interval(len(gaps.ends))
            if verdict(interval, case.region) == "contradicted":
                yield Concern("trend.breaks", ends=extremes, end=where)
                return
    if is_clear:  # every end bears the claim out, or else it fails on average, and so somewhere
        yield Concern("trend.changes", favours="neither", ends=extremes)
    else:
        yield CheckResult("passed", "trend.flat")


def _clearly_changes(gaps: Trend) -> bool:
    for change in gaps.changes:
        interval = change.interval(len(gaps.changes))
        if abs(change.value) > _NEGLIGIBLE and interval and not interval[0] <= 0 <= interval[1]:
            return True
    return False


def control(case: Case) -> Iterator[CheckResult | Concern]:
    """In a control slice the change should do nothing, so a gap there has another cause."""
    if not case.controls:
        return
    spans = _control_intervals(case)
    if not spans:
        yield Concern("control.unknown")
        return
    no_effect = case.quantity.no_effect
    offsets = [(low + high) / 2 - no_effect for low, high in spans.values() if not low <= no_effect <= high]
    margin = max(abs(edge - no_effect) for edge in case.region if math.isfinite(edge))
    tolerance = margin
    if not margin and case.estimate:  # a claim such as `better` tolerates half the size of the effect
        tolerance = abs(case.estimate.value - no_effect) / 2
    tolerated = no_effect - tolerance, no_effect + tolerance
    if not offsets:
        yield CheckResult("passed", "control.measured", spans=spans)
    elif case.claim and any(verdict(span, tolerated) == "contradicted" for span in spans.values()):
        yield Concern("control.shares_it", spans=spans, margin=margin)
    else:
        yield Concern("control.measured", without=[case.shifted(-offset) for offset in offsets], spans=spans)


def _control_intervals(case: Case) -> dict[str | None, Interval]:
    """The interval of each control slice that has an estimate. One with no interval gets a single point."""
    intervals = {}
    for comparison in case.controls:
        gap = comparison.estimate
        if gap and math.isfinite(gap.value):
            intervals[comparison.slice] = gap.interval(len(case.controls)) or (gap.value, gap.value)
    return intervals
