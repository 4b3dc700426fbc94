"""A claim as a range of numbers, and as words."""

import math
from collections.abc import Sequence

from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement, Quantity
from archbook.phrases import listed
from archbook.runs import Claim, Dataset
from archbook.stats.estimate import Interval


def claim_region(claim: Claim, quantity: Quantity) -> Interval:
    if claim.margin is not None:
        return quantity.no_effect - claim.margin, quantity.no_effect + claim.margin
    if claim.above is None and claim.below is None:
        if quantity.higher_is_better is None:
            raise InputError(
                f"claims: nothing says which way the {quantity.name} is better. "
                "Claim that it is `above` or `below` a value."
            )
        slack = (claim.no_worse or 0) * (-1 if quantity.higher_is_better else 1)
        edge = quantity.no_effect + slack if claim.target is None else claim.target
        return (edge, math.inf) if quantity.higher_is_better else (-math.inf, edge)
    return -math.inf if claim.above is None else claim.above, math.inf if claim.below is None else claim.below


def claim_text(
    dataset: Dataset, members: Sequence[Measurement], claim: Claim, variant: str | None = None
) -> str:
    """`members` are one variant's slices. `variant` stands in for its name."""
    quantity = members[0].quantity
    variant = variant or dataset.label(members[0].variant or "")
    low, high = claim_region(claim, quantity)

    def amount(value: float) -> str:
        return words.with_unit(words.plain(value), quantity.unit)

    if claim.margin is not None:
        template, bounds = quantity.within, f"between {words.plain(low)} and {amount(high)}"
    elif claim.no_worse is not None:
        template, bounds = (
            quantity.no_worse,
            f"above {amount(low)}" if math.isinf(high) else f"below {amount(high)}",
        )
    elif math.isinf(high):
        template, bounds = quantity.above if low == quantity.no_effect else None, f"above {amount(low)}"
    else:
        template, bounds = quantity.below if high == quantity.no_effect else None, f"below {amount(high)}"
    text = f"The {quantity.name}{variant and f' for {variant}'} is {bounds}"
    if template:
        baseline = dataset.label(dataset.spec.baseline or "the baseline")
        margin = amount(claim.margin or claim.no_worse or 0)
        text = template.format(variant=variant, baseline=baseline, margin=margin, **quantity.words)
    where = slices_text(dataset, members, len(members))
    return f"{text} {where}" if where else text


def slices_text(dataset: Dataset, chosen: Sequence[Measurement], total: int) -> str:
    """As in `at 18k-20k`, `on all 3 benchmarks` or `for 5 of the 8 pairs`."""
    preposition, plural = chosen[0].quantity.slices
    if chosen[0].slice is None:
        return ""
    if len(chosen) == total > 1 and chosen[0].quantity.every:
        return chosen[0].quantity.every
    if len(chosen) > 3 or len(chosen) == total > 1:
        preposition = preposition.replace("at", "in")  # at 18k-20k, but in all 16 slices
    if len(chosen) == total > 1:
        return f"{preposition} {'both' if total == 2 else f'all {total}'} {plural}"
    if len(chosen) > 3:
        return f"{preposition} {len(chosen)} of the {total} {plural}"
    return f"{preposition} {slice_names(dataset, [m.slice or '' for m in chosen])}"


def slice_names(dataset: Dataset, slices: Sequence[str]) -> str:
    """With the dataset's word for its slices, if it has one: `positions 18k-20k`."""
    word = dataset.spec.labels.get("slice", "")
    return f"{word.lower() if word.istitle() else word} {listed(map(dataset.label, slices))}".strip()
