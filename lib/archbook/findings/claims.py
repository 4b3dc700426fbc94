"""Judging a dataset's claims against a study's measurements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.checks import AuditEntry, resolve, with_status, worst
from archbook.findings.claim_text import claim_region, claim_text, slices_text
from archbook.findings.need import need_for, need_text
from archbook.findings.types import Finding, Measurement, Role
from archbook.phrases import listed, nearest
from archbook.runs import Claim, Dataset
from archbook.runs.model import group_by
from archbook.stats.estimate import Interval, Verdict, verdict

FAMILY = "_family"
"""Ends the kind of a finding about all slices at once."""
_MOST_LISTED = 3
_PLACES = {
    "supported": "lies inside the claimed range",
    "contradicted": "lies wholly outside the claimed range",
    "undecided": "is only partly inside the claimed range",
}


def primary_claim(claims: Sequence[Claim]) -> Claim | None:
    return next((claim for claim in claims if claim.primary), claims[0] if claims else None)


def judge(dataset: Dataset, measurements: Sequence[Measurement], claims: Sequence[Claim]) -> list[Finding]:
    """A finding for each measurement and claim about it, then one for each claim about a family of slices."""
    sizes = Counter((m.quantity.kind, m.variant) for m in measurements)
    unclaimed = {
        m: _unclaimed(dataset, m, m.family * sizes[m.quantity.kind, m.variant]) for m in measurements
    }
    declared: dict[Measurement, list[Finding]] = {}
    implied: dict[Measurement, list[Finding]] = {}
    families = []
    for claim in claims:
        role: Role = "primary" if claim is primary_claim(claims) else "secondary"
        for members in subjects(claim, measurements):
            if len(members) > 1:
                families.append(_judge_family(dataset, members, claim, role))
                for m in members:
                    finding = _judge_one(dataset, unclaimed[m], m, claim, "exploratory")
                    implied.setdefault(m, [replace(finding, implied=True, expected=None)])
            else:
                (m,) = members
                picked = role != "primary" and sizes[claim.kind, m.variant] > 1
                finding = _judge_one(dataset, unclaimed[m], m, claim, "exploratory" if picked else role)
                declared.setdefault(m, []).append(finding)
    return [
        finding
        for m in measurements
        for finding in declared.get(m) or implied.get(m) or [_audited(unclaimed[m], _audit(dataset, m))]
    ] + families


def subjects(claim: Claim, measurements: Sequence[Measurement]) -> list[list[Measurement]]:
    """The measurements that a claim speaks of, a list for each variant."""
    for key in ("kind", "variant", "slice"):
        if (wanted := getattr(claim, key)) is not None:
            names = [getattr(m.quantity if key == "kind" else m, key) for m in measurements]
            if wanted not in names:
                raise _no_such(key, wanted, [name for name in dict.fromkeys(names) if name])
            measurements = [m for m, name in zip(measurements, names, strict=True) if name == wanted]
    return list(group_by(measurements, lambda m: m.variant).values())


def _no_such(key: str, wanted: str, names: list[str]) -> InputError:
    mend = nearest(wanted, names) if names else f"Take `{key}` out of the claim."
    return InputError(f"claims: these data give no {key} '{wanted}' to judge. {mend}")


def _unclaimed(dataset: Dataset, measurement: Measurement, family: int) -> Finding:
    estimate, obstacle = measurement.estimate, measurement.obstacle
    interval = estimate.interval() if estimate else None
    return Finding(
        study=dataset.study,
        dataset=dataset.name,
        variant=measurement.variant,
        baseline=None if measurement.quantity.alone else dataset.spec.baseline,
        slice=measurement.slice,
        kind=measurement.quantity.kind,
        quantity=measurement.quantity.name,
        estimate=estimate.value if estimate else None,
        unit=measurement.quantity.unit,
        interval=interval,
        simultaneous_interval=estimate.interval(family) if estimate and family > 1 else None,
        level=dataset.spec.level_of(measurement.quantity.kind),
        n=estimate.n if estimate else None,
        method=estimate.method if estimate else None,
        failed_runs=measurement.failed_runs,
        summary=measurement.summary,
        compared=measurement.compared,
        caveat=" ".join(filter(None, (dataset.spec.caution, measurement.caveat))) or None,
        testable=bool(interval and not obstacle),
        inputs=dataset.inputs,
        reason=f"This design cannot test it: {obstacle.reason} {obstacle.detail}".strip()
        if obstacle
        else None,
        next_step=obstacle.next_step if obstacle else None,
    )


def _audit(
    dataset: Dataset, m: Measurement, region: Interval | None = None, family: int = 1
) -> tuple[AuditEntry, ...]:
    judged = None
    if region and m.estimate and not m.obstacle:
        judged = m.estimate, region, verdict(m.estimate.interval(family), region)
    return resolve(m.checks or (), dataset.spec.accept, judged)


def _audited(finding: Finding, audit: tuple[AuditEntry, ...]) -> Finding:
    """A failed entry keeps the estimate and its interval, and withholds the verdict."""
    accepted = [entry.detail for entry in with_status(audit, "accepted")]
    finding = replace(
        finding, audit=audit, caveat=" ".join(filter(None, (finding.caveat, *accepted))) or None
    )
    if not (failed := with_status(audit, "failed")) or not finding.testable:
        return finding
    return replace(
        finding,
        verdict=finding.verdict and "undecided",
        testable=False,
        need=None,
        reason=f"The comparison is unfair: it fails the audit of {listed(entry.name for entry in failed)}.",
        next_step=" ".join(entry.detail for entry in failed),
    )


def _claimed(
    dataset: Dataset, finding: Finding, members: list[Measurement], claim: Claim, role: Role
) -> Finding:
    return replace(
        finding,
        claim=claim_text(dataset, members, claim),
        region=claim_region(claim, members[0].quantity),
        role=role,
        post_hoc=claim.post_hoc,
        judged_on="simultaneous" if _family(members, claim) > 1 else "pointwise",
        expected=claim.expect,
        verdict="undecided",
    )


def _judge_one(
    dataset: Dataset, finding: Finding, measurement: Measurement, claim: Claim, role: Role
) -> Finding:
    finding = _claimed(dataset, finding, [measurement], claim, role)
    region, family = claim_region(claim, measurement.quantity), _family([measurement], claim)
    if not measurement.obstacle:
        finding = _placed(dataset, finding, measurement, region, family)
    return _audited(finding, _audit(dataset, measurement, region, family))


def _family(members: Sequence[Measurement], claim: Claim) -> int:
    """How many intervals must hold at once. A claim that names its variant was not picked from the others."""
    return len(members) * (1 if claim.variant else members[0].family)


def _placed(dataset: Dataset, finding: Finding, m: Measurement, region: Interval, family: int) -> Finding:
    if not m.estimate or (interval := m.estimate.interval(family)) is None:
        return replace(finding, reason="There is no interval to judge.", next_step="Add more runs.")
    outcome, span = (
        verdict(interval, region),
        words.span(interval, finding.unit, words.decimals(m.estimate.value, interval, region)),
    )
    name = f"{100 * finding.level:g}% interval"
    name = name if family == 1 else f"simultaneous {name} over {family} variants"
    reason = f"{name}, {span}, {_PLACES[outcome]} ({words.region(region, finding.unit)})."
    if outcome == "undecided":
        return _with_need(dataset, replace(finding, reason=f"Too noisy: the {reason}"), [m], region, family)
    return replace(finding, verdict=outcome, reason=f"The {reason}")


def _with_need(
    dataset: Dataset, finding: Finding, members: Sequence[Measurement], region: Interval, family: int
) -> Finding:
    need = need_for(members, region, family)
    return replace(finding, need=need, next_step=need_text(dataset, members, need))


def _judge_family(dataset: Dataset, members: list[Measurement], claim: Claim, role: Role) -> Finding:
    """The audit is of the slices that the verdict rests on: those outside the region, or else all."""
    finding, region = _place_family(dataset, members, claim, role), claim_region(claim, members[0].quantity)
    audits = {m: _audit(dataset, m, region, _family(members, claim)) for m in members}
    if finding.verdict == "contradicted":
        outside = [m for m in members if _outcome(m, region, _family(members, claim)) == "contradicted"]
        members = [m for m in outside if not with_status(audits[m], "failed")] or outside
    return _audited(finding, worst(audits[m] for m in members))


def _outcome(m: Measurement, region: Interval, family: int) -> Verdict:
    return verdict(m.estimate.interval(family) if m.estimate and not m.obstacle else None, region)


def _place_family(dataset: Dataset, members: list[Measurement], claim: Claim, role: Role) -> Finding:
    """Supported if every simultaneous interval is inside the region; contradicted if any is outside."""
    size, quantity = len(members), members[0].quantity
    region = claim_region(claim, quantity)
    groups: dict[Verdict, list[Measurement]] = {"supported": [], "contradicted": [], "undecided": []}
    for m in members:
        groups[_outcome(m, region, _family(members, claim))].append(m)
    blocked = {m: m.obstacle for m in members if m.obstacle}
    caveat = " ".join(dict.fromkeys(m.caveat for m in members if m.caveat)) or None
    failed = max(m.failed_runs for m in members)
    compared = {m.compared for m in members}
    whole = Measurement(
        quantity,
        members[0].variant,
        None,
        None,
        _extent(dataset, members),
        None,
        caveat,
        failed,
        compared.pop() if len(compared) == 1 else None,
    )
    finding = _claimed(dataset, _unclaimed(dataset, whole, 1), members, claim, role)
    finding = replace(finding, kind=claim.kind + FAMILY, testable=len(blocked) < size)

    def placed(outcome: Verdict) -> str:
        where = slices_text(dataset, groups[outcome], size)
        name = f"{100 * finding.level:g}% interval, widened to hold for all at once,"
        return f"{name} {_PLACES[outcome]} ({words.region(region, quantity.unit)}) {where}."

    if groups["contradicted"] or not groups["undecided"]:
        outcome: Verdict = "contradicted" if groups["contradicted"] else "supported"
        return replace(finding, verdict=outcome, reason=f"The {placed(outcome)}")
    held = f"It holds {slices_text(dataset, groups['supported'], size)}. " if groups["supported"] else ""
    if not blocked:
        reason = f"{held}Too noisy: the {placed('undecided')}"
        return _with_need(dataset, replace(finding, reason=reason), members, region, _family(members, claim))
    obstacle = next(iter(blocked.values()))
    alike = [m for m, other in blocked.items() if other.reason == obstacle.reason]
    where = f" {slices_text(dataset, alike, size)}" if len(alike) < size else ""
    rest = [m for m in groups["undecided"] if m not in alike]
    also = f" It is also undecided {slices_text(dataset, rest, size)}." if rest else ""
    reason = f"{held}This design cannot test it{where}: {obstacle.reason}{also}"
    return replace(finding, reason=reason, next_step=obstacle.next_step)


def _extent(dataset: Dataset, members: list[Measurement]) -> str:
    quantity, variant = members[0].quantity, members[0].variant
    subject = f"{quantity.name} for {dataset.label(variant)}" if variant else quantity.name
    found = [(m.estimate.value, slices_text(dataset, [m], len(members))) for m in members if m.estimate]
    if not found:
        return f"These data give no estimate of the {subject}."
    places = words.decimals_apart(value for value, _ in found)
    each = {where: words.with_unit(words.number(value, places), quantity.unit) for value, where in found}
    if len(found) <= _MOST_LISTED:
        return f"The {subject} is {listed(f'{amount} {where}' for where, amount in each.items())}."
    # Not "from ... to ...", which would pass for an interval.
    (_, low), (_, high) = min(found), max(found)
    return f"The {subject} is lowest {low} ({each[low]}) and highest {high} ({each[high]})."
