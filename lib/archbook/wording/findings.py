"""A judgement as a row of `findings.json`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from archbook.choices import Choice, Footing
from archbook.comparison.model import Comparison, Entry, Status
from archbook.comparison.need import Need
from archbook.comparison.verdicts import Judgement, Role
from archbook.notes import Said
from archbook.phrases import listed
from archbook.runs import Dataset, InputFile
from archbook.runs.model import group_by
from archbook.stats.estimate import Interval, Verdict
from archbook.wording.claims import about, claim_text, extent, reasons
from archbook.wording.say import capital, flags, say

FAMILY = "_family"
"""Ends the kind of a finding about all slices at once."""


@dataclass(frozen=True)
class AuditEntry:
    name: str
    status: Status
    detail: str
    code: str


@dataclass(frozen=True)
class Chosen:
    name: str
    taken: str
    footing: Footing
    alternatives: tuple[dict[str, str], ...]


@dataclass(frozen=True)
class Finding:
    """docs/reference.md explains each field."""

    study: str
    dataset: str | None
    variant: str | None
    baseline: str | None
    slice: str | None
    kind: str
    quantity: str
    estimate: float | None
    unit: str | None
    interval: Interval | None
    simultaneous_interval: Interval | None
    n: int | None
    method: str | None
    failed_runs: int
    summary: str
    caveat: str | None
    testable: bool
    inputs: tuple[InputFile, ...]
    level: float
    claim: str | None
    region: Interval | None
    role: Role | None
    implied: bool
    post_hoc: bool
    judged_on: Literal["pointwise", "simultaneous"] | None
    verdict: Verdict | None
    expected: Verdict | None
    reason: str | None
    next_step: str | None
    compared: str | None
    audit: tuple[AuditEntry, ...]
    need: Need | None
    withheld: tuple[str, ...]
    choices: tuple[Chosen, ...]
    _of_runs: bool
    """Its units may arrive one by one, so that a look after each is a risk."""
    _why: tuple[str, ...]
    """The reason, sentence by sentence."""
    _obstacle: str | None
    """The code of why the design cannot test it."""

    @property
    def judged_interval(self) -> Interval | None:
        """The one that its verdict rests on."""
        return (self.judged_on == "simultaneous" and self.simultaneous_interval) or self.interval

    def with_status(self, status: Status) -> list[AuditEntry]:
        return [entry for entry in self.audit if entry.status == status]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an open end is null. Ten digits hide what differs between processors."""
        return {key: _jsonable(value) for key, value in asdict(self).items() if not key.startswith("_")}


def finding(dataset: Dataset, judged: Judgement, slices: int) -> Finding:
    """`slices` is how many the variant has of this kind."""
    members, claim, spec = judged.members, judged.claim, dataset.spec
    first, quantity, context = members[0], members[0].quantity, about(dataset, members[0])
    estimate, family = None if members[1:] else first.estimate, first.family * slices
    audit = tuple(_entry(dataset, first, own) for own in group_by(judged.audit, lambda e: e.name).values())
    why, step = reasons(dataset, judged)
    if judged.withheld:
        why = [f"The comparison is unfair: it fails the audit of {listed(judged.withheld)}."]
        step = " ".join(entry.detail for entry in audit if entry.status == "failed")
    elif claim and first.basis.metric.direction == "assumed" and any(e.name == "direction" for e in audit):
        why.append("Higher was taken to be better; if it is not, give --lower-is-better.")
    accepted = (entry.detail for entry in audit if entry.status == "accepted")
    caveats = [spec.caution, *(text for one in members for text in caveats_of(dataset, one)), *accepted]
    places = {say(one.basis.place, context) for one in members}
    choices = {(c.name, c.taken): _chosen(c) for one in members for c in one.choices(dataset)}
    return Finding(
        study=dataset.study,
        dataset=dataset.name,
        variant=first.variant,
        baseline=None if quantity.alone else spec.baseline,
        slice=None if members[1:] else first.slice,
        kind=quantity.kind + FAMILY * (len(members) > 1),
        quantity=say(quantity.name, context),
        estimate=estimate.value if estimate and math.isfinite(estimate.value) else None,
        unit=quantity.unit,
        interval=estimate.interval() if estimate else None,
        simultaneous_interval=estimate.interval(family) if estimate and family > 1 else None,
        n=estimate.n if estimate else None,
        method=estimate.method if estimate else None,
        failed_runs=max(one.failed_runs for one in members),
        summary=extent(dataset, members) if members[1:] else summary_of(dataset, first),
        caveat=_joined(caveats),
        testable=judged.is_testable and not judged.withheld,
        inputs=dataset.inputs,
        level=spec.level_of(quantity.kind),
        claim=claim_text(dataset, members, claim) if claim else None,
        region=judged.region,
        role=judged.role,
        implied=judged.implied,
        post_hoc=bool(claim and claim.post_hoc),
        judged_on=None if not claim else "simultaneous" if judged.family > 1 else "pointwise",
        verdict=judged.verdict,
        expected=claim.expect if claim and not judged.implied else None,
        reason=_joined(why),
        next_step=step or None,
        compared=(places.pop() or None) if len(places) == 1 else None,
        audit=audit,
        need=judged.need,
        withheld=judged.withheld,
        choices=tuple(choices.values()),
        _why=tuple(filter(None, why)),
        _of_runs=bool(first.runs_an_arm),
        _obstacle=next((one.obstacle.code for one in members if one.obstacle), None),
    )


def summary_of(dataset: Dataset, found: Comparison) -> str:
    return (
        capital(say(found.summary, about(dataset, found)))
        if isinstance(found.summary, Said)
        else found.summary
    )


def caveats_of(dataset: Dataset, found: Comparison) -> list[str]:
    lost = [arm for arm in found.basis.arms if arm.failed]
    said = [Said("caveat.survivors", lost=lost)] * bool(lost) + [*filter(None, found.caveats)]
    return [say(caveat, about(dataset, found)) for caveat in said]


def choice_text(choice: Choice, context: dict[str, Any]) -> str:
    facts = {**vars(choice), "subjects": [*dict.fromkeys(choice.subjects)], **choice.facts}
    return say(Said(f"choice.{choice.name}", **facts), context)


def _entry(dataset: Dataset, found: Comparison, alike: Sequence[Entry]) -> AuditEntry:
    name, status, context = alike[0].name, alike[0].status, about(dataset, found)
    said = []
    for entry in alike:
        own = (
            context | {"choice_said": choice_text(entry.facts["choice"], context)}
            if "choice" in entry.facts
            else context
        )
        said += [say(entry, own), say(entry, own, "mend") if status == "failed" else ""]
    if status == "accepted":
        reason = next(reason for audit, reason in dataset.spec.accept.items() if audit == name)
        said.append(f"The author accepts this: {reason.removesuffix('.')}.")
    return AuditEntry(name, status, _joined(said) or "", alike[0].code)


def _chosen(choice: Choice) -> Chosen:
    others = ({"reading": name, "flags": " ".join(flags(keys))} for name, keys in choice.alternatives.items())
    return Chosen(choice.name, choice.taken, choice.footing, tuple(others))


def _joined(sentences: Iterable[str | None]) -> str | None:
    return " ".join(filter(None, dict.fromkeys(sentences))) or None


def _jsonable(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_jsonable(part) for part in value]
    if isinstance(value, dict):
        return {key: _jsonable(part) for key, part in value.items()}
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value
