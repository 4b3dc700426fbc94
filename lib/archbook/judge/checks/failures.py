"""Whether leaving out the runs that failed could have made the winner win."""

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
    concerns = [_flattered_by_survivors(case, side, facts) for side in SIDES if basis.arm(side).failed]
    # One arm's own quantity with no better direction, such as an exponent, only describes its finished runs.
    only_describes = case.quantity.alone and case.quantity.higher_is_better is None
    if any(concerns) and not only_describes:
        yield from filter(None, concerns)
    else:  # the verdict is about the runs that finish, as its caveat says
        yield Concern("failures.some", favours="neither", **facts)


def _flattered_by_survivors(case: Case, side: Side, facts: dict[str, Any]) -> Concern | None:
    """A concern if this arm's failed runs may have been its worst, and the other arm was not as unlucky."""
    arm, other = case.basis.arm(side), case.basis.arm(other_side(side))
    share_failed, share_broken = _shares_lost(arm)
    others_failed, others_broken = _shares_lost(other)
    at_worst = []  # the interval had the failed runs done as badly as any could, if the study can say
    if case.comparison.at_worst and case.estimate and case.is_decided:
        at_worst.append(case.shifted(case.comparison.at_worst(side) - case.estimate.value))

    # A run that was only cut off shows how it stood until then, if all such runs reach a shared point.
    matters = case.is_decided and case.rests_on(side) and all(map(case.is_overturned_by, at_worst))
    if matters and share_failed > share_broken and share_broken <= others_broken:
        earlier = case.with_keys({"at": "common"})
        if (
            earlier
            and earlier.estimate
            and all(run.failure != "unfinished" for run in earlier.basis.arm(side).runs)
        ):
            without = [case.interval_under(earlier)]
            return Concern(
                "failures.so_far", favours=side, without=without, rival=earlier.comparison, **facts
            )
    if share_broken > others_broken or share_failed > others_failed:
        return Concern("failures.flatters", favours=side, without=at_worst, flattered=arm.variant, **facts)
    return None


def _shares_lost(arm: Scores) -> tuple[float, float]:
    """The share of runs that failed; and of those that diverged or were unusable, and not merely cut off."""
    count, unfinished = max(1, len(arm.runs)), sum(run.failure == "unfinished" for run in arm.runs)
    return arm.failed / count, (arm.failed - unfinished) / count
