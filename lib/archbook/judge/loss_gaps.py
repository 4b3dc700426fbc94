"""What the studies of loss share: the gap, its trend, what it is worth, and when a design cannot test it."""

import math
from dataclasses import replace

import numpy as np

from archbook.common.notes import Message
from archbook.judge.model import Basis, Comparison, Quantity, Trend, without_interval_if
from archbook.judge.scores import grain
from archbook.stats.estimate import Estimate, Interval
from archbook.stats.scaling import Arm, Gaps

FEWEST_SIZES = 3
NO_RUNS = Message("obstacle.no_sizes")


def gap_quantity(kind: str, replicate: str = "size", axis: str | None = None, equal: str = "") -> Quantity:
    """A gap in log loss, in per cent. `equal` is what it holds equal, if in doubt: compute or size."""
    name = Message("loss_gap.name", kind=kind, axis=axis, equal=equal)
    return Quantity(kind, name, "%", replicate, higher_is_better=False)


def ratio_quantity(kind: str) -> Quantity:
    """The baseline's compute or size over the variant's, at equal loss."""
    return Quantity(kind, Message("ratio.name", kind=kind), "×", "size", 1.0, higher_is_better=True)


def design_obstacle(variant: Arm, baseline: Arm | None) -> Message | None:
    """Why these sizes cannot test a gap, if they cannot. With no baseline arm, it is a published law."""
    fewest = min(len(arm.size) for arm in (variant, baseline) if arm)
    if fewest < FEWEST_SIZES:
        return Message("obstacle.few_sizes", count=fewest, fewest=FEWEST_SIZES)
    if baseline and not baseline.spans(variant.middle):
        return Message("obstacle.out_of_range")
    return None


def loss_gap(
    quantity: Quantity,
    variant: str,
    where: str | None,
    basis: Basis,
    fit: Gaps | None,
    obstacle: Message | None,
) -> Comparison:
    """The fitted gap as a comparison, with its values at the smallest and the largest size for the audit."""
    gap, trend = without_interval_if(obstacle, fit.gap if fit else None), None
    if fit and fit.trend and gap and gap.interval() and fit.trend.interval():
        smallest, largest = (gap_at(distance, gap, fit.trend) for distance in fit.reach)
        trend = Trend(
            [(Message("place.smallest"), smallest), (Message("place.largest"), largest)], [fit.trend]
        )
    summary, rounding = Message("loss_gap.summary"), grain(*basis.arms, relative=True)
    return Comparison(quantity, variant, where, basis, gap, summary, obstacle, grain=rounding, trend=trend)


def trend_and_multiplier(gap: Comparison, fit: Gaps | None, variant: Arm, baseline: Arm) -> list[Comparison]:
    """The two comparisons that follow from the same fit as the `gap`."""
    blank = replace(gap, estimate=None, trend=None, summary=Message("any.summary"))
    trend = replace(blank, quantity=Quantity("gap_trend", Message("gap_trend.name"), "% per e-fold", "size"))
    multiplier = replace(blank, quantity=ratio_quantity("compute_multiplier"))
    if not fit:
        return [trend, multiplier]
    ratio = fit.multiplier
    rounding = gap.grain or 0
    width = float(np.ptp(fit.reach))
    obstacle = gap.obstacle
    if not (ratio and ratio.interval()):
        obstacle = obstacle or Message("obstacle.flat")
    elif not baseline.spans(ratio.value * variant.middle):
        obstacle = obstacle or Message("obstacle.beyond_compute")
    return [
        replace(
            trend,
            estimate=without_interval_if(gap.obstacle, fit.trend),
            summary=Message("gap_trend.summary"),
            grain=rounding / width if width else 0,
        ),
        replace(
            multiplier,
            estimate=without_interval_if(obstacle, ratio),
            summary=Message("ratio.compute", middle=variant.middle),
            obstacle=obstacle,
            grain=ratio.value * rounding / abs(fit.slope) if ratio and fit.slope else 0,
        ),
    ]


def gap_at(distance: float, gap: Estimate, trend: Estimate) -> Estimate:
    """The gap at this distance in log size from the middle. Its error and the trend's are independent."""
    value = gap.value + distance * trend.value

    def bounds(level: float) -> Interval | None:
        middle, slope = gap.at(level), trend.at(level)
        if not (middle and slope):
            return None
        half = math.hypot(middle[1] - gap.value, distance * (slope[1] - trend.value))
        return value - half, value + half

    return replace(gap, value=value, bounds=bounds)
