"""What the studies of loss share: the wording of a gap, and when a design cannot test one."""

import math

from archbook.findings import words
from archbook.findings.types import Obstacle, Quantity
from archbook.phrases import counted
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate
from archbook.stats.scaling import Arm

FEWEST_SIZES = 3
_NEARLY_PER_CENT = 5
NO_RUNS = Obstacle(
    "one arm has no finished run to compare.", "Run both arms to the end, at three sizes or more."
)
OUT_OF_RANGE = Obstacle(
    "the comparison falls outside the range that the baseline's runs cover.",
    "Run the baseline at sizes on both sides of the variant's.",
)
EFFECTIVE_PARAMS = Quantity(
    "effective_params",
    "effective size",
    "×",
    "size",
    no_effect=1.0,
    above="Equal loss takes fewer parameters with {variant} than with {baseline}",
    below="Equal loss takes more parameters with {variant} than with {baseline}",
    higher_is_better=True,
)


def gap_quantity(kind: str, name: str, opening: str = "") -> Quantity:
    return Quantity(
        kind,
        name,
        "%",
        "size",
        within=words.sentence(opening, "loss with {variant} is within {margin} of {baseline}"),
        above=words.sentence(opening, "loss is higher with {variant} than with {baseline}"),
        below=words.sentence(opening, "loss is lower with {variant} than with {baseline}"),
        higher_is_better=False,
        no_worse=words.sentence(opening, "loss with {variant} is at most {margin} above {baseline}"),
    )


def design_obstacle(variant: Arm, baseline: Arm | None) -> Obstacle | None:
    """With no baseline arm, the baseline is a published law."""
    fewest = min(len(arm.size) for arm in (variant, baseline) if arm)
    if fewest < FEWEST_SIZES:
        return Obstacle(
            f"an interval needs {FEWEST_SIZES} sizes, and an arm has only {fewest}.",
            f"Run at least {counted(FEWEST_SIZES - fewest, 'more size')}."
            + " To compare seeds at one size, use the study ablation." * (fewest == 1),
        )
    return None if baseline is None or baseline.spans(variant.middle) else OUT_OF_RANGE


def gap_sentence(dataset: Dataset, variant: str, gap: Estimate | None, opening: str) -> str:
    ours, theirs = dataset.label(variant), dataset.label(dataset.spec.baseline or "the baseline")
    if gap is None:
        return words.sentence(opening, f"these runs give no estimate of the gap between {ours} and {theirs}.")
    # A small gap in logs is the percentage that it reads as. A large one is not.
    ratio = f" (on a log scale; it is {words.number(math.exp(min(gap.value / 100, 700)))} times as large)"
    said = f"loss is {words.higher_or_lower(gap, '%')} with {ours} than with {theirs}"
    return words.sentence(opening, f"{said}{ratio if abs(gap.value) > _NEARLY_PER_CENT else ''}.")
