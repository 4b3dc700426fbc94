"""How many more units would settle a claim that is undecided only for noise."""

from collections.abc import Sequence
from dataclasses import dataclass

from archbook.judge.model import Comparison
from archbook.stats.estimate import Interval, verdict
from archbook.stats.power import MOST_GROWTH, POWER, standard_error, units_to_settle


@dataclass(frozen=True)
class Need:
    """The further units, for each arm, that would settle a claim with the chance `power`."""

    unit: str
    more: dict[str, int]
    power: float
    rough: tuple[int, int | None] = (1, None)
    """The same for the arm that needs most, were the truth a standard error further from the claim's edge,
    or nearer. The second is None where that would reach the edge."""


def need_for(members: Sequence[Comparison], region: Interval, family: int) -> Need | None:
    """What a claim about these slices needs; None if it is out of reach.

    One slice that falls outside the region settles the claim. Otherwise every slice must come inside.
    """
    undecided = {
        member: member.untuned or member.estimate
        for member in members
        if member.estimate and verdict(member.interval(family), region) == "undecided"
    }
    outside = [
        member for member, estimate in undecided.items() if not region[0] <= estimate.value <= region[1]
    ]
    power = POWER if outside else POWER ** (1 / len(undecided))
    plans = {}
    for member in outside or undecided:
        counts = list(units_of(member).values())
        if totals := units_to_settle(undecided[member], region, counts, family, power):
            plans[member] = _plan(member, totals)
    if outside and plans:
        deciding = min(plans, key=lambda member: sum(plans[member].values()))
        more = plans[deciding]
    elif len(plans) == len(undecided):
        first = next(iter(plans))
        more = {arm: max(plan[arm] for plan in plans.values()) for arm in plans[first]}
        deciding = next((member for member in plans if plans[member] == more), first)
    else:
        return None
    neediest = max(more, key=lambda arm: more[arm])
    estimate = undecided[deciding]
    distance = min(abs(estimate.value - edge) for edge in region) / standard_error(estimate)
    rough = _rough_range(_kept(deciding)[neediest], more[neediest], distance)
    return Need(deciding.quantity.replicate, more, POWER, rough)


def units_of(comparison: Comparison) -> dict[str, int]:
    """How many independent units each arm has, by its name: the variant, then the baseline."""
    if comparison.units:
        return dict(comparison.units)
    arms = [arm for arm in comparison.basis.arms if arm.scores]
    if not arms:
        return {comparison.variant or "all": comparison.estimate.n if comparison.estimate else 0}
    if comparison.quantity.replicate == "size":
        return {arm.variant: len(arm.by_size()) for arm in arms}
    return {arm.variant: len(arm.scores) for arm in arms}


def _kept(comparison: Comparison) -> dict[str, int]:
    """The units that count towards a plan. Runs that chose a setting do not, as the plan replaces them."""
    return {arm: 0 if comparison.untuned else count for arm, count in units_of(comparison).items()}


def _plan(comparison: Comparison, totals: Sequence[int]) -> dict[str, int]:
    """The further units that bring each arm to its total; one each, if they have that many."""
    plan = {arm: total - kept for (arm, kept), total in zip(_kept(comparison).items(), totals, strict=False)}
    return plan if any(plan.values()) else dict.fromkeys(plan, 1)


def _rough_range(kept: int, more: int, distance: float) -> tuple[int, int | None]:
    """`Need.rough`, to one digit. The units needed go as 1 / (the standard errors to the claim's edge)²."""

    def needed_at(other_distance: float) -> float:
        return (kept + more) * (distance / other_distance) ** 2 - kept

    fewest = max(1, min(_one_digit(needed_at(distance + 1)), more))
    if distance <= 1 or needed_at(distance - 1) >= MOST_GROWTH * max(kept, more):
        return fewest, None
    return fewest, max(_one_digit(needed_at(distance - 1)), more)


def _one_digit(count: float) -> int:
    return int(float(f"{count:.1g}"))
