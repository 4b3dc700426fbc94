"""Whether leaving out the runs that failed could have made the winner win.

This only raises concerns. `weigh`, in `judge/audit.py`, decides whether one withholds the verdict.
"""

from collections.abc import Iterator
from typing import Any

from archbook.judge.model import SIDES, Case, CheckResult, Concern, Side, other_side
from archbook.judge.scores import Scores


def failures(case: Case) -> Iterator[CheckResult | Concern]:
    basis = case.basis
    lost = [arm for arm in basis.arms if arm.failed]
    if not lost:
        if any(len(run.y) for run in basis.runs):  # models that were only evaluated cannot fail
            yield CheckResult("passed", "failures.none")
        return
    facts: dict[str, Any] = {
        "lost": lost,
        "kinds": dict.fromkeys(run.failure for run in basis.runs if run.failure),
    }
    concerns = []
    # One arm's own quantity with no better direction, such as an exponent, only describes its finished runs.
    only_describes = case.quantity.alone and case.quantity.higher_is_better is None
    for side in SIDES:
        if basis.arm(side).failed and not only_describes:
            concern = _survivor_bias(case, side, facts)
            if concern:
                concerns.append(concern)
    if concerns:
        yield from concerns
    else:  # the verdict is about the runs that finish, as its caveat says
        yield Concern("failures.some", favours="neither", **facts)


def _survivor_bias(case: Case, side: Side, facts: dict[str, Any]) -> Concern | None:
    """A concern if this arm's failed runs may have been its worst, and the other arm was not as unlucky."""
    arm, other = case.basis.arm(side), case.basis.arm(other_side(side))
    share_failed, share_diverged = _shares_lost(arm)
    others_failed, others_diverged = _shares_lost(other)
    at_worst = []  # the interval had the failed runs done as badly as any could, if the study can say
    if case.comparison.at_worst and case.estimate and case.is_decided:
        at_worst.append(case.shifted(case.comparison.at_worst(side) - case.estimate.value))

    # A run that was only cut off shows how it stood until then. So the arms are compared again at the last
    # point that all runs share, if every such run got far enough to have a say in it (`judge/reading.py`).
    stands_at_worst = any(not case.is_overturned_by(interval) for interval in at_worst)
    could_overturn = case.is_decided and case.rests_on(side) and not stands_at_worst
    has_unfinished = share_failed > share_diverged
    if could_overturn and has_unfinished and share_diverged <= others_diverged:
        earlier = case.with_keys({"at": "common"})
        if earlier and earlier.estimate and not _count_unfinished(earlier.basis.arm(side)):
            without = [case.interval_under(earlier)]  # without the bias: every run is in this interval
            return Concern(
                "failures.so_far", favours=side, without=without, rival=earlier.comparison, **facts
            )
    if share_diverged > others_diverged or share_failed > others_failed:
        return Concern("failures.flatters", favours=side, without=at_worst, flattered=arm.variant, **facts)
    return None


def _shares_lost(arm: Scores) -> tuple[float, float]:
    """The share of runs that failed; and of those that diverged or were unusable, and not merely cut off."""
    count = max(1, len(arm.runs))
    return arm.failed / count, (arm.failed - _count_unfinished(arm)) / count


def _count_unfinished(arm: Scores) -> int:
    return sum(run.failure == "unfinished" for run in arm.runs)
