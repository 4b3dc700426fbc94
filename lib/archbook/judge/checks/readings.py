"""Whether the verdict survives every other way of reading the data."""

from collections.abc import Iterator

from archbook.common.choices import Choice
from archbook.data.runs.direction import needs_direction
from archbook.judge.model import SIDES, Case, CheckResult, Side
from archbook.stats.estimate import verdict


def direction(case: Case) -> Iterator[CheckResult]:
    """Is it known which way is better, where the claim or the design depends on that?"""
    metric, claim = case.basis.metric, case.claim
    if metric.direction == "opposed":
        yield CheckResult("failed", "direction.opposed")
    elif metric.direction == "unknown":
        claims_a_side = claim and claim.is_of_better and case.quantity.kind != "cost_ratio"
        if claims_a_side or needs_direction(case.spec):
            yield CheckResult("failed", "direction.unknown")


def reading(case: Case) -> Iterator[CheckResult]:
    """Make the comparison again under each alternative of each open choice, one choice at a time."""
    survived = []
    for choice in case.comparison.choices(case.dataset):
        if choice.footing != "open":
            continue
        if choice.demands == "an answer":
            yield CheckResult("failed", "reading.unsettled", choice=choice)
        elif _could_matter(case, choice):
            agreeing = []
            for keys in choice.alternatives.values():
                rival = case.with_keys(keys)
                if rival and _disagrees(case, rival, choice):
                    yield CheckResult(
                        "failed", "reading.differs", audit=choice.audit, choice=choice, keys=keys, rival=rival
                    )
                    break
                if rival:
                    agreeing.append(keys)
            else:
                survived += agreeing
    if survived:
        yield CheckResult("passed", "reading.survives", tried=survived)


def _could_matter(case: Case, choice: Choice) -> bool:
    """Whether another reading could change what the answer says. Trying one costs a whole comparison."""
    says_something = case.claim or case.quantity.is_comparison
    if choice.demands == "nothing" or not (case.interval and says_something):
        return False
    if case.outcome == "undecided":
        return case.claim is not None and choice.demands == "agreement"
    if choice.helps:  # the alternatives can only improve that arm, which matters if the other one won
        other: Side = "baseline" if choice.helps == case.comparison.variant else "variant"
        return case.rests_on(other)
    return True


def _disagrees(case: Case, rival: Case, choice: Choice) -> bool:
    """Whether the rival reading's verdict conflicts with the case's."""
    losing_more = [side for side in SIDES if rival.basis.arm(side).failed > case.basis.arm(side).failed]
    if case.outcome == "undecided" and any(rival.rests_on(side) for side in losing_more):
        return False  # the rival's verdict rests on survivors, and would itself be withheld
    interval = case.interval_under(rival)
    outcome = verdict(interval, rival.region)
    if choice.demands == "no opposition":
        return case.is_decided and outcome not in (case.outcome, "undecided")
    if outcome == case.outcome == "contradicted" and interval and case.interval:
        return (interval[0] >= rival.region[1]) != (case.interval[0] >= case.region[1])  # on opposite sides
    return outcome != case.outcome
