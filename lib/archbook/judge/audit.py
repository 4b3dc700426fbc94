"""Whether a comparison is fair. An interval only says how noisy it is.

A check takes a `Case`, and yields a `Concern` for whatever it finds amiss. `weigh` then asks whether that
could have made the winner win. To add a check, list it in `CHECKS`, and word it in findings/sentences/.
"""

from collections.abc import Iterable
from typing import get_args

from archbook.data.model import group_by
from archbook.data.spec import Audit
from archbook.judge.checks.budget import budget, plans, work
from archbook.judge.checks.estimate import control, resolution, trend
from archbook.judge.checks.failures import failures
from archbook.judge.checks.inherited import inherited
from archbook.judge.checks.readings import direction, reading
from archbook.judge.checks.replicates import replicates
from archbook.judge.checks.settings import settings
from archbook.judge.checks.tuning import tuning
from archbook.judge.looks import looks
from archbook.judge.model import Case, CheckResult, Concern, Status

CHECKS = (
    budget,
    work,
    plans,
    failures,
    replicates,
    resolution,
    trend,
    settings,
    control,
    tuning,
    direction,
    reading,
    inherited,
    looks,
)


def audit(case: Case) -> list[CheckResult]:
    """Run the study's checks and everyone's, and keep the worst results of each audit."""
    if case.spec.evidence == "described":
        return []  # approximate readings of a figure get no verdict to withhold
    results = []
    for check in (*case.comparison.checks, *CHECKS):
        for result in check(case):
            results.append(weigh(result, case) if isinstance(result, Concern) else result)
    return [_accepted_if_asked(result, case) for result in worst(results)]


def weigh(concern: Concern, case: Case) -> CheckResult:
    """A concern that could have made the winner win withholds the verdict. Any other is a warning."""
    status: Status = "failed" if _could_overturn(concern, case) else "warning"
    return CheckResult(status, concern.code, **concern.facts)


def _could_overturn(concern: Concern, case: Case) -> bool:
    if not case.is_decided or concern.favours == "neither":
        return False
    if concern.favours != "either" and not case.rests_on(concern.favours):
        return False  # it worked against the winner, who won all the same
    if concern.without:
        return any(case.is_overturned_by(interval) for interval in concern.without)
    return True


def _accepted_if_asked(result: CheckResult, case: Case) -> CheckResult:
    if result.status == "failed" and result.name in case.spec.accept:
        return CheckResult("accepted", result.code, audit=result.name, **result.facts)
    return result


def worst(results: Iterable[CheckResult]) -> list[CheckResult]:
    """For each audit in turn, its results of the worst status, and of those the first of each code."""
    by_audit = group_by(results, lambda result: result.name)
    kept = []
    for name in get_args(Audit):
        if name in by_audit:
            by_status = group_by(by_audit[name], lambda result: result.status)
            most_serious = by_status[max(by_status, key=get_args(Status).index)]
            kept += [alike[0] for alike in group_by(most_serious, lambda result: result.code).values()]
    return kept


def failed(results: Iterable[CheckResult]) -> list[CheckResult]:
    """The results that withhold a verdict."""
    return [result for result in results if result.status == "failed"]
