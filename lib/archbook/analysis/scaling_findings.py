"""A scaling comparison as measurements: the gap, its trend and the compute multiplier."""

from dataclasses import replace

import numpy as np

from archbook.analysis.audit import audited, check_trend, relative_grain
from archbook.analysis.loss_gaps import NO_RUNS, design_obstacle, gap_quantity, gap_sentence
from archbook.analysis.reading import Basis
from archbook.analysis.scaling import Contrast, arm
from archbook.findings import words
from archbook.findings.claim_text import slice_names
from archbook.findings.types import Measurement, Obstacle, Quantity, limited_by
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate

GAP = gap_quantity("gap", "loss gap")
TREND = Quantity(
    "gap_trend",
    "trend of the loss gap",
    "% per e-fold",
    "size",
    above="The loss gap between {variant} and {baseline} rises with compute",
    below="The loss gap between {variant} and {baseline} falls with compute",
)
MULTIPLIER = Quantity(
    "compute_multiplier",
    "compute multiplier",
    "×",
    "size",
    no_effect=1.0,
    above="Equal loss takes less compute with {variant} than with {baseline}",
    below="Equal loss takes more compute with {variant} than with {baseline}",
    higher_is_better=True,
)

_FLAT = Obstacle(
    "the baseline's loss does not clearly fall with compute, so the multiplier has no bound.",
    "Run sizes that span a wider range of compute.",
)
_BEYOND = Obstacle(
    "the baseline would reach this loss outside the range of its runs.",
    "Run the baseline over a wider range of compute.",
)


def measure(dataset: Dataset, contrast: Contrast, basis: Basis) -> list[Measurement]:
    """The gap, the trend and the multiplier."""
    gap, trend, multiplier = _measure(dataset, contrast)
    grain, found = relative_grain(basis), contrast.comparison
    width, slope = (np.ptp(found.reach), abs(found.slope)) if found else (0, 0)
    times = multiplier.estimate.value if multiplier.estimate else 0
    return [
        audited(
            dataset,
            basis,
            gap,
            check_trend(gap.estimate, trend.estimate, found.reach) if found else None,
            grain=grain,
        ),
        audited(dataset, basis, trend, grain=width and grain / width),
        audited(dataset, basis, multiplier, grain=slope and times * grain / slope),
    ]


def _measure(dataset: Dataset, contrast: Contrast) -> tuple[Measurement, Measurement, Measurement]:
    opening = f"At {slice_names(dataset, [contrast.slice])}" if contrast.slice else ""
    ours, theirs = dataset.label(contrast.variant), dataset.label(dataset.spec.baseline or "")
    missing = gap_sentence(dataset, contrast.variant, None, opening)
    base = Measurement(GAP, contrast.variant, contrast.slice, None, missing, NO_RUNS)
    if contrast.ours and contrast.theirs:
        base = replace(base, obstacle=design_obstacle(arm(contrast.ours), arm(contrast.theirs)))
    comparison = contrast.comparison
    if comparison is None:
        return base, replace(base, quantity=TREND), replace(base, quantity=MULTIPLIER)

    def measured(quantity: Quantity, estimate: Estimate | None, summary: str) -> Measurement:
        return replace(base, quantity=quantity, estimate=estimate, summary=words.sentence(opening, summary))

    gap = limited_by(base.obstacle, comparison.gap)
    trend = comparison.trend and limited_by(base.obstacle, comparison.trend)
    middle = arm(contrast.ours).middle
    multiplier, obstacle = comparison.multiplier, base.obstacle
    if not obstacle and not (multiplier and multiplier.interval()):
        obstacle = _FLAT
    if not obstacle and multiplier and not arm(contrast.theirs).spans(multiplier.value * middle):
        obstacle = _BEYOND
    multiplier = multiplier and limited_by(obstacle, multiplier)
    return (
        replace(base, estimate=gap, summary=gap_sentence(dataset, contrast.variant, gap, opening)),
        measured(TREND, trend, _trend_sentence(trend, f"the gap between {ours} and {theirs}")),
        replace(
            measured(MULTIPLIER, multiplier, _multiplier_sentence(multiplier, ours, theirs, middle)),
            obstacle=obstacle,
        ),
    )


def _trend_sentence(trend: Estimate | None, gap: str) -> str:
    if trend is None:
        return f"these runs give no estimate of how {gap} moves with compute."
    change = words.amount(trend, "percentage points")
    interval = trend.interval()
    doubt = ", which cannot be told from no change" if interval and interval[0] <= 0 <= interval[1] else ""
    moves = "falls" if trend.value < 0 else "rises"
    return f"{gap} {moves} by {change} each time compute grows 2.7 times{doubt}."


def _multiplier_sentence(multiplier: Estimate | None, ours: str, theirs: str, middle: float) -> str:
    if multiplier is None:
        return f"these runs give no compute multiplier for {ours}."
    interval = multiplier.interval()
    value, ends = words.estimate_texts(multiplier.value, interval, None, [1])
    bounds = f" ({100 * multiplier.level:g}% interval {ends})" if interval else ""
    spent, needed = (words.compute(times * middle, middle) for times in (1, multiplier.value))
    return (
        f"the compute multiplier is {value}{bounds}: to match the loss of {ours} at "
        f"{spent}, {theirs} would need {needed}."
    )
