"""A finding: a judgement in plain numbers and words, as a row of `findings.json`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, is_dataclass
from typing import Any, cast

from archbook.common.choices import Choice, Footing
from archbook.common.notes import Message
from archbook.data import Dataset, InputFile
from archbook.data.model import group_by
from archbook.data.spec import Audit
from archbook.findings.advice import unseen_failures
from archbook.findings.claims import (
    by_slice,
    claim_text,
    conditions,
    context_of,
    family_summary,
    reasons,
)
from archbook.findings.say import capital, distinct, flags, say
from archbook.judge.model import Case, CheckResult, Comparison, Status
from archbook.judge.need import Need
from archbook.judge.verdicts import Judgement, Role
from archbook.stats.estimate import Estimate, Interval, Verdict

FAMILY = "_family"
"""Ends the kind of a finding about all slices at once."""


@dataclass(frozen=True)
class AuditEntry:
    """What one audit found."""

    name: str
    status: Status
    detail: str
    code: str


@dataclass(frozen=True)
class Chosen:
    """A choice that a finding rests on, with the flags that give each other reading."""

    name: str
    taken: str
    footing: Footing
    alternatives: tuple[dict[str, str], ...]


@dataclass(frozen=True)
class Finding:
    """One estimate, with its interval, audit and any verdict. docs/reference.md explains each field."""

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
    judged_on: str | None
    verdict: Verdict | None
    expected: Verdict | None
    reason: str | None
    next_step: str | None
    compared: str | None
    audit: tuple[AuditEntry, ...]
    need: Need | None
    withheld: tuple[str, ...]
    choices: tuple[Chosen, ...]
    _runs: tuple[int, ...]
    """Each arm's number of runs, where those are its units."""
    _unfair: tuple[str, ...]
    """The audits that withhold its verdict, or that could explain one arm's lead."""
    _sign: int
    """1 where higher is better, −1 where lower is, and 0 where nothing says."""
    _preposition: str
    """The preposition that its slices take."""
    _why: tuple[str, ...]
    """The reason, sentence by sentence."""
    _obstacle: str | None
    """The code of why the design cannot test it."""

    @property
    def judged_interval(self) -> Interval | None:
        """The interval that its verdict rests on."""
        if self.judged_on == "simultaneous" and self.simultaneous_interval:
            return self.simultaneous_interval
        return self.interval

    def with_status(self, status: Status) -> list[AuditEntry]:
        """The entries of its audit that have this status."""
        return [entry for entry in self.audit if entry.status == status]

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON, where an open end is null. Ten digits hide what differs between processors."""
        return _jsonable(self)


def finding(dataset: Dataset, judgement: Judgement, slices: int) -> Finding:
    """Put a judgement into numbers and words. `slices` is how many its variant has of this kind."""
    members, claim, spec = judgement.members, judgement.claim, dataset.spec
    first = members[0]
    quantity = first.quantity
    context = context_of(dataset, first)
    if len(members) > 1:  # a finding about several slices has no estimate of its own
        kind, where, estimate = quantity.kind + FAMILY, None, None
        summary = family_summary(dataset, members)
    else:
        kind, where, estimate = quantity.kind, first.slice, first.estimate
        summary = summary_of(dataset, first)
    judged_on = "simultaneous" if judgement.family > 1 else "pointwise"

    audit = tuple(_audit_entries(dataset, judgement))
    why, next_step = reasons(dataset, judgement)
    if judgement.withheld:  # the next step is then to mend what the audit found
        next_step = " ".join(_details(audit, "failed"))
    unseen = say(unseen_failures([judgement]), context)
    place, *other_places = {say(member.basis.place, context) for member in members}
    return Finding(
        study=dataset.study,
        dataset=dataset.name,
        variant=first.variant,
        baseline=None if quantity.alone else spec.baseline,
        slice=where,
        kind=kind,
        quantity=say(quantity.name, context),
        unit=quantity.unit,
        **_estimate_fields(estimate, first.family * slices),
        failed_runs=max(member.failed_runs for member in members),
        summary=summary,
        caveat=_joined([spec.caution, *caveats_of(dataset, members), unseen, *_details(audit, "accepted")]),
        testable=judgement.is_testable and not judgement.withheld,
        inputs=dataset.inputs,
        level=spec.level_of(quantity.kind),
        claim=claim_text(dataset, members, claim) + conditions(dataset, members) if claim else None,
        region=judgement.region,
        role=judgement.role,
        implied=judgement.implied,
        post_hoc=bool(claim and claim.post_hoc),
        judged_on=judged_on if claim else None,
        verdict=judgement.verdict,
        expected=claim.expect if claim and not judgement.implied else None,
        reason=_joined(why),
        next_step=next_step or None,
        compared=place if place and not other_places else None,
        audit=audit,
        need=judgement.need,
        withheld=judgement.withheld,
        choices=tuple(_choices(dataset, members)),
        _runs=tuple(first.runs_per_arm),
        _unfair=tuple(distinct([*judgement.withheld, *judgement.failures_of_the_lead])),
        _sign=sign_of(first),
        _preposition=quantity.slices[0],
        _why=tuple(filter(None, why)),
        _obstacle=next((member.obstacle.code for member in members if member.obstacle), None),
    )


def summary_of(dataset: Dataset, comparison: Comparison) -> str:
    """One sentence on what the comparison's runs did."""
    if isinstance(comparison.summary, Message):
        return capital(say(comparison.summary, context_of(dataset, comparison)))
    return comparison.summary


def sign_of(comparison: Comparison) -> int:
    """1 where a higher value is better, −1 where a lower is, and 0 where nothing says."""
    quantity = comparison.quantity
    is_a_ratio = quantity.no_effect == 1  # of costs, which has a direction of its own, whatever the metric's
    if quantity.higher_is_better is None or (
        comparison.basis.metric.direction == "unknown" and not is_a_ratio
    ):
        return 0
    return 1 if quantity.higher_is_better else -1


def caveats_of(dataset: Dataset, comparisons: Sequence[Comparison]) -> list[str]:
    """The comparisons' caveats, each once, and with its slices unless it holds for them all."""
    caveats = []
    for slices in group_by(comparisons, lambda comparison: comparison.key[:2]).values():
        texts_by_code: dict[str, dict[str | None, str]] = {}
        for comparison in slices:
            lost = [arm for arm in comparison.basis.arms if arm.failed]
            survivors = Message("caveat.survivors", lost=lost) if lost else None
            for caveat in filter(None, [survivors, *comparison.caveats]):
                code = caveat.code if isinstance(caveat, Message) else caveat
                texts = texts_by_code.setdefault(code, {})
                texts[comparison.slice] = say(caveat, context_of(dataset, comparison))
        preposition = slices[0].quantity.slices[0]
        caveats += [by_slice(dataset, preposition, texts, len(slices)) for texts in texts_by_code.values()]
    return distinct(caveats)


def choice_text(choice: Choice, context: dict[str, Any]) -> str:
    """The sentence that tells of a choice."""
    facts = {**vars(choice), "subjects": list(dict.fromkeys(choice.subjects)), **choice.facts}
    return say(Message(f"choice.{choice.name}", **facts), context)


def _audit_entries(dataset: Dataset, judgement: Judgement) -> Iterator[AuditEntry]:
    """An entry for each audit, which joins the words of its worst results, and the mends of any failures."""
    for name, results in group_by(judgement.audit, lambda result: result.name).items():
        status, sentences = results[0].status, []
        for result in results:
            matches = [
                (case, other)
                for case, others in judgement.audits.items()
                for other in others
                if (other.name, other.status, other.code) == (name, status, result.code)
            ]
            first = matches[0][0]
            if status == "passed":
                sentences.append(_check_text(first, result))
                continue
            texts = {case.comparison.slice: _check_text(case, other) for case, other in matches}
            sentences.append(by_slice(dataset, first.quantity.slices[0], texts, len(judgement.members)))
            if status == "failed":
                sentences.append(_check_text(first, result, "mend"))
        if status == "accepted":
            reason = dataset.spec.accept[cast(Audit, name)]
            sentences.append(f"The author accepts this: {reason.removesuffix('.')}.")
        yield AuditEntry(name, status, _joined(sentences) or "", results[0].code)


def _check_text(case: Case, result: CheckResult, part: str = "") -> str:
    context = context_of(case.dataset, case.comparison)
    if "choice" in result.facts:
        context["choice_text"] = choice_text(result.facts["choice"], context)
    return say(result, context, part)


def _details(audit: Sequence[AuditEntry], status: Status) -> list[str]:
    return [entry.detail for entry in audit if entry.status == status]


def _estimate_fields(estimate: Estimate | None, family: int) -> dict[str, Any]:
    if not estimate:
        return dict.fromkeys(["estimate", "interval", "simultaneous_interval", "n", "method"])
    return {
        "estimate": estimate.value if math.isfinite(estimate.value) else None,
        "interval": estimate.interval(),
        "simultaneous_interval": estimate.interval(family) if family > 1 else None,
        "n": estimate.n,
        "method": estimate.method,
    }


def _choices(dataset: Dataset, members: Sequence[Comparison]) -> Iterator[Chosen]:
    choices = {
        (choice.name, choice.taken): choice for member in members for choice in member.choices(dataset)
    }
    for choice in choices.values():
        others = (
            {"reading": name, "flags": " ".join(flags(keys))} for name, keys in choice.alternatives.items()
        )
        yield Chosen(choice.name, choice.taken, choice.footing, tuple(others))


def _joined(sentences: Iterable[str | None]) -> str | None:
    """The sentences as one text, each once; None if there are none."""
    return " ".join(distinct(sentences)) or None


def _jsonable(value: Any) -> Any:
    if is_dataclass(value):
        return {key: _jsonable(part) for key, part in vars(value).items() if not key.startswith("_")}
    if isinstance(value, tuple):
        return list(map(_jsonable, value))
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return copy(value)
