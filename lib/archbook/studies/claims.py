"""Judging a dataset's claims against a study's measurements."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from archbook.datasets import Claim, Dataset
from archbook.errors import InputError
from archbook.stats.estimate import Interval, Verdict, units_to_settle, verdict
from archbook.studies import words
from archbook.studies.findings import Finding, Measurement, Quantity, Role

FAMILY = "_family"
_PLACES = {"supported": "lies inside", "contradicted": "lies wholly outside", "undecided": "is partly inside"}


def judge(dataset: Dataset, measurements: Sequence[Measurement], claims: Sequence[Claim]) -> list[Finding]:
    """A finding for each measurement and claim about it, then one for each claim about a family of slices."""
    family_sizes = Counter((m.quantity.kind, m.variant) for m in measurements)
    primary = next((claim for claim in claims if claim.primary), claims[0] if claims else None)
    declared: dict[int, list[Finding]] = {}
    implied: dict[int, list[Finding]] = {}
    families = []
    for position, claim in enumerate(claims, 1):
        for indices in _subjects(claim, position, measurements):
            members = [measurements[index] for index in indices]
            size = family_sizes[claim.kind, members[0].variant]
            role: Role = "primary" if claim is primary else "secondary"
            if len(members) > 1:
                families.append(_judge_family(dataset, members, claim, role))
            if size > 1 and (len(members) > 1 or role != "primary"):
                role = "exploratory"
            for index, member in zip(indices, members, strict=True):
                finding = _judge_one(dataset, member, size, claim, role)
                if len(members) > 1:
                    implied.setdefault(index, [replace(finding, implied=True, expected=None)])
                else:
                    declared.setdefault(index, []).append(finding)

    findings = []
    for index, m in enumerate(measurements):
        unclaimed = _unclaimed(dataset, m, family_sizes[m.quantity.kind, m.variant])
        findings += declared.get(index) or implied.get(index) or [unclaimed]
    return findings + families


def _subjects(claim: Claim, position: int, measurements: Sequence[Measurement]) -> list[list[int]]:
    """The measurements that a claim speaks of, a list for each variant."""
    chosen = dict(enumerate(measurements))
    for key, name_of in (
        ("kind", lambda m: m.quantity.kind),
        ("variant", lambda m: m.variant),
        ("slice", lambda m: m.slice),
    ):
        if (wanted := getattr(claim, key)) is not None:
            _require(position, key, wanted, map(name_of, chosen.values()))
            chosen = {index: m for index, m in chosen.items() if name_of(m) == wanted}
    by_variant: dict[str | None, list[int]] = {}
    for index, measurement in chosen.items():
        by_variant.setdefault(measurement.variant, []).append(index)
    return list(by_variant.values())


def _require(position: int, key: str, wanted: str, found: Iterable[str | None]) -> None:
    names = [name for name in dict.fromkeys(found) if name is not None]
    if wanted not in names:
        nearest = "".join(f" Did you mean '{name}'?" for name in get_close_matches(wanted, names, 1))
        mend = f"Choose from: {', '.join(names)}." if names else f"Take `{key}` out of the claim."
        raise InputError(f"claim {position}: the data give no {key} '{wanted}' to judge.{nearest} {mend}")


def _unclaimed(dataset: Dataset, measurement: Measurement, family: int) -> Finding:
    estimate, obstacle = measurement.estimate, measurement.obstacle
    return Finding(
        study=dataset.study,
        dataset=dataset.name,
        variant=measurement.variant,
        baseline=dataset.spec.baseline,
        slice=measurement.slice,
        kind=measurement.quantity.kind,
        quantity=measurement.quantity.name,
        estimate=estimate and estimate.value,
        unit=measurement.quantity.unit,
        interval=estimate and estimate.interval(),
        simultaneous_interval=estimate.interval(family) if estimate and family > 1 else None,
        n=estimate and estimate.n,
        method=estimate and estimate.method,
        failed_runs=measurement.failed_runs,
        summary=measurement.summary,
        caveat=measurement.caveat,
        testable=bool(not obstacle and estimate and estimate.interval()),
        inputs=dataset.inputs,
        reason=obstacle and f"This design cannot test it: {obstacle.reason}",
        next_step=obstacle and obstacle.next_step,
    )


def _claimed(
    dataset: Dataset, measurement: Measurement, family: int, claim: Claim, role: Role, where: str
) -> Finding:
    wording = _wording(dataset, measurement, claim)
    return replace(
        _unclaimed(dataset, measurement, family),
        claim=f"{wording} ({where})" if where else wording,
        region=_region(claim, measurement.quantity),
        role=role,
        post_hoc=claim.post_hoc,
        expected=claim.expect,
        verdict="undecided",
    )


def _judge_one(dataset: Dataset, measurement: Measurement, family: int, claim: Claim, role: Role) -> Finding:
    where = dataset.label(measurement.slice) if measurement.slice else ""
    finding = replace(_claimed(dataset, measurement, family, claim, role, where), judged_on="pointwise")
    if measurement.obstacle:
        return finding
    if finding.interval is None:
        return replace(finding, reason="There is no interval to judge.", next_step="Add more runs.")
    outcome = verdict(finding.interval, _region(claim, measurement.quantity))
    places = words.decimals(finding.estimate or 0, finding.interval)
    interval = words.span(finding.interval, finding.unit, places)
    reason = f"95% interval, {interval}, {_PLACES[outcome]} the claimed range."
    if outcome == "undecided":
        return replace(finding, reason=f"Too noisy: the {reason}", next_step=_more(claim, [measurement], 1))
    return replace(finding, verdict=outcome, reason=f"The {reason}")


def _judge_family(dataset: Dataset, members: list[Measurement], claim: Claim, role: Role) -> Finding:
    """Supported if every simultaneous interval is inside the region; contradicted if any is outside."""
    size, region = len(members), _region(claim, members[0].quantity)
    groups: dict[Verdict, list[Measurement]] = {"supported": [], "contradicted": [], "undecided": []}
    for m in members:
        groups[verdict(m.estimate.interval(size) if m.estimate and not m.obstacle else None, region)].append(
            m
        )
    blocked = [m for m in groups["undecided"] if m.obstacle]
    whole = Measurement(
        members[0].quantity,
        members[0].variant,
        None,
        None,
        _range_of(dataset, members),
        caveat=" ".join(dict.fromkeys(m.caveat for m in members if m.caveat)) or None,
        failed_runs=max(m.failed_runs for m in members),
    )
    finding = replace(
        _claimed(dataset, whole, 1, claim, role, f"all {size} at once"),
        kind=claim.kind + FAMILY,
        judged_on="simultaneous",
        testable=len(blocked) < size,
    )

    def names(chosen: list[Measurement]) -> str:
        if len(chosen) == size:
            return f"all {size}"
        return (
            words.listed(dataset.label(m.slice or "") for m in chosen)
            if len(chosen) < 4
            else f"{len(chosen)} of the {size}"
        )

    for outcome in ("contradicted", "supported"):
        if groups[outcome] and (outcome == "contradicted" or not groups["undecided"]):
            reason = f"The simultaneous 95% interval {_PLACES[outcome]} the claimed range for {names(groups[outcome])}."
            return replace(finding, verdict=outcome, reason=reason)
    held = f" The claim holds for {names(groups['supported'])}." if groups["supported"] else ""
    if blocked and (obstacle := blocked[0].obstacle):
        alike = all(m.obstacle == obstacle for m in blocked)
        example = "" if alike else f"in {dataset.label(blocked[0].slice or '')}, for one, "
        reason = f"This design cannot test it for {names(blocked)}: {example}{obstacle.reason}{held}"
        return replace(finding, reason=reason, next_step=obstacle.next_step)
    reason = f"Too noisy: the simultaneous 95% interval is partly inside the claimed range for {names(groups['undecided'])}."
    return replace(finding, reason=reason + held, next_step=_more(claim, members, size))


def _range_of(dataset: Dataset, members: list[Measurement]) -> str:
    quantity = members[0].quantity
    values = sorted((m.estimate.value, dataset.label(m.slice or "")) for m in members if m.estimate)
    whose = f" of {dataset.label(members[0].variant)}" if members[0].variant else ""
    if not values:
        return f"These data give no estimate of the {quantity.name}{whose}."
    ends = [f"{words.with_unit(words.number(value), quantity.unit)} ({name})" for value, name in values]
    extent = f"runs from {ends[0]} to {ends[-1]}" if len(ends) > 1 else f"is {ends[0]}"
    return f"The {quantity.name}{whose} {extent}."


def _more(claim: Claim, members: list[Measurement], family: int) -> str:
    """One slice outside the region settles a family; otherwise every slice must come inside."""
    quantity = members[0].quantity
    low, high = region = _region(claim, quantity)
    inside: list[float] = []
    outside: list[float] = []
    for estimate in filter(None, (m.estimate for m in members)):
        if verdict(estimate.interval(family), region) == "undecided":
            need = units_to_settle(estimate, region, family) or math.inf
            (inside if low <= estimate.value <= high else outside).append(need)
    needed = min(outside) if outside else max(inside, default=math.inf)
    if math.isinf(needed):
        return f"The estimate is so near the edge of the claim that more {quantity.replicate}s are unlikely to settle it."
    more = words.count(int(float(f"{needed:.2g}")), f"more {quantity.replicate}")
    return f"About {more} would settle it, if the estimate and its noise stay as they are."


def _region(claim: Claim, quantity: Quantity) -> Interval:
    if claim.margin is not None:
        return quantity.no_effect - claim.margin, quantity.no_effect + claim.margin
    return -math.inf if claim.above is None else claim.above, math.inf if claim.below is None else claim.below


def _wording(dataset: Dataset, measurement: Measurement, claim: Claim) -> str:
    quantity = measurement.quantity
    variant = dataset.label(measurement.variant or "")
    low, high = _region(claim, quantity)

    def amount(value: float) -> str:
        return words.with_unit(words.plain(value), quantity.unit)

    if claim.margin is not None:
        template, generic = quantity.within, f"between {words.plain(low)} and {amount(high)}"
    elif claim.above is not None:
        template, generic = quantity.above if low == quantity.no_effect else None, f"above {amount(low)}"
    else:
        template, generic = quantity.below if high == quantity.no_effect else None, f"below {amount(high)}"
    if template is None:
        return f"The {quantity.name}{variant and f' of {variant}'} is {generic}"
    baseline = dataset.label(dataset.spec.baseline or "the baseline")
    return template.format(
        variant=variant, baseline=baseline, margin=amount(claim.margin or 0), **quantity.words
    )
