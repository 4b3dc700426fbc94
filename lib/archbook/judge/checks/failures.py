"""Whether leaving out the runs that failed could have made the winner win."""

from collections.abc import Iterator
from typing import Any

from archbook.judge.model import SIDES, Case, CheckResult, Comparison, Concern, Side, other_side
from archbook.judge.scores import Scores
from archbook.stats.estimate import Interval


def failures(case: Case) -> Iterator[CheckResult | Concern]:
    basis, quantity = case.basis, case.comparison.quantity
    if not any(arm.failed for arm in basis.arms):
        if any(len(run.y) for run in basis.runs):  # models that were only evaluated cannot fail
            yield CheckResult("passed", "failures.none")
        return
    concerns = []
    # One arm's own quantity with no better direction, such as an exponent, only describes its finished runs.
    if not (quantity.alone and quantity.higher_is_better is None):
        for side in SIDES:
            if concern := _flattered_by_survivors(case, side):
                concerns.append(concern)
    # Where the arms lose equal shares, the verdict is about the runs that finish, as its caveat says.
    yield from concerns or [Concern("failures.some", favours="neither", **_what_failed(case))]


def _what_failed(case: Case) -> dict[str, Any]:
    """The facts that each sentence on failures opens with."""
    kinds = dict.fromkeys(run.failure for run in case.basis.runs if run.failure)
    return {"lost": [arm for arm in case.basis.arms if arm.failed], "kinds": kinds}


def _flattered_by_survivors(case: Case, side: Side) -> Concern | None:
    """A concern if this arm's failed runs may have been its worst, and the other arm was not as unlucky."""
    arm, other = case.basis.arm(side), case.basis.arm(other_side(side))
    if not arm.failed:
        return None
    broke_more = _share_broken(arm) > _share_broken(other)
    at_worst = _interval_at_worst(case, side)
    stands_at_worst = bool(at_worst) and not case.is_overturned_by(at_worst[0])

    # A run that was only cut off shows how it stood until then.
    if _count_unfinished(arm) and not broke_more and not stands_at_worst:
        earlier = _with_unfinished_runs(case, side)
        if earlier:
            interval, rival = earlier
            return Concern(
                "failures.so_far", favours=side, without=[interval], rival=rival, **_what_failed(case)
            )
    if broke_more or _share_failed(arm) > _share_failed(other):
        return Concern(
            "failures.flatters", favours=side, without=at_worst, flattered=arm.variant, **_what_failed(case)
        )
    return None


def _with_unfinished_runs(case: Case, side: Side) -> tuple[Interval | None, Comparison] | None:
    """The interval and comparison at the last shared point, if the arm's unfinished runs all got that far."""
    estimate = case.comparison.estimate
    if not (estimate and case.is_decided and case.rests_on(side)):
        return None
    earlier = case.with_keys({"at": "common"})
    if not (earlier and earlier.comparison.estimate) or _count_unfinished(earlier.basis.arm(side)):
        return None
    # Cutting one size may leave a design with no interval. This case's is then moved to its estimate.
    interval = earlier.interval or case.shifted(earlier.comparison.estimate.value - estimate.value)
    return interval, earlier.comparison


def _interval_at_worst(case: Case, side: Side) -> list[Interval | None]:
    """The interval had the arm's failed runs done as badly as any could; empty if the study cannot say."""
    at_worst, estimate = case.comparison.at_worst, case.comparison.estimate
    if not (at_worst and estimate and case.is_decided):
        return []
    return [case.shifted(at_worst(side) - estimate.value)]


def _count_unfinished(arm: Scores) -> int:
    return sum(run.failure == "unfinished" for run in arm.runs)


def _share_failed(arm: Scores) -> float:
    return arm.failed / max(1, len(arm.runs))


def _share_broken(arm: Scores) -> float:
    """The share of runs that diverged or were unusable, and were not merely cut off."""
    return (arm.failed - _count_unfinished(arm)) / max(1, len(arm.runs))
