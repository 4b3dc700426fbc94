"""Choose the few sentences that answer a dataset's question: what the runs did, then the verdict.

Their words are in `findings/sentences/answers.toml`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from archbook.common.notes import Message
from archbook.common.phrases import listed
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.advice import go_on_or_stop, unseen_failures
from archbook.findings.claims import claim_text, conditions
from archbook.findings.fairness import audit_lines
from archbook.findings.finding import FAMILY, Finding, caveats_of
from archbook.findings.highlights import highlights
from archbook.findings.result import Result
from archbook.findings.say import distinct
from archbook.judge.model import Comparison, Quantity, Status
from archbook.judge.verdicts import primary_claim, subjects
from archbook.stats.estimate import Verdict

Row = tuple[Verdict | None, str]

_SIDES = "clearly_above", "clearly_below", "above", "below", "unclear", "unfair"
"""Where a finding lies against no effect, in a headline's order. It is clear if its whole interval does."""
_LONGEST_NAMES = 50


@dataclass(frozen=True)
class Answer:
    """The box at the top of a page, as plain text."""

    verdict: Verdict | None
    """None where nothing is claimed, or the variants' verdicts differ."""
    headline: str
    claim: str | None
    """The primary claim in one sentence, however many variants it is about."""
    details: Sequence[str]
    """The claim, the reason for its verdict, and what to do next."""
    rows: Sequence[Row]
    """A line for each finding, where the answer rests on several."""
    remarks: Sequence[str]
    audit: Sequence[tuple[Status, str]]


def answer(result: Result, *, with_rows: bool = True) -> Answer:
    """The answer to the primary claim; or, where nothing is claimed, the study's main measurements.

    Without rows, as where a table takes their place, the sentence that explains them is left out too.
    """
    dataset, findings = result.dataset, result.leading_findings
    first = findings[0]
    comparisons = _comparisons_behind(result, findings)
    overview = overview_of(result)
    has_one_estimate = len(findings) == 1 and first.estimate is not None
    remarks = [
        *map(result.say, [*highlights(result), *standings_of(result), *result.remarks]),
        dataset.spec.caution,
        *caveats_of(dataset, comparisons),
        result.say(unseen_failures(result.primary_judgements)),
    ]
    if overview and result.is_fair and not has_one_estimate:
        headline = overview
    else:
        headline = _headline(result, findings, comparisons)
        if not isinstance(result.overview, Comparison):
            remarks.insert(0, overview)
    if dataset.spec.evidence == "described":
        headline = result.say(Message("headline.described", headline=headline))

    claim, primary = first.claim, primary_claim(result.claims)
    if primary and len(findings) > 1:
        claim = claim_text(dataset, subjects(primary, result.comparisons)[0], primary, "each variant")
        claim += conditions(dataset, comparisons)
    # A claim on another kind must not hide the audit of the same variants' and slices' main findings.
    places = {(comparison.variant, comparison.slice) for comparison in comparisons}
    beside = [f for f in result.main_findings if (f.variant, f.slice) in places and not f.claim]
    return Answer(
        verdict=first.verdict if all(finding.verdict == first.verdict for finding in findings) else None,
        headline=headline,
        claim=claim,
        details=distinct(_details(result, findings, comparisons, claim, with_rows)),
        rows=_rows(result, findings) if len(findings) > 1 else [],
        remarks=distinct(remarks),
        audit=audit_lines(dataset, findings, beside, result.findings),
    )


def overview_of(result: Result) -> str:
    """The study's own sentence on all its data. It is not audited, so it gets a warning if that is due."""
    if result.overview_text and not result.is_fair:
        return result.say(Message("headline.unfair", overview=result.overview_text))
    return result.overview_text


def standings_of(result: Result) -> Sequence[Message]:
    """The study's remarks on which arm does best, if the comparison is fair."""
    return result.standings if result.is_fair else ()


def verdicts_by_slice(result: Result) -> dict[str, list[Row]]:
    """Where the answer is about one slice, what is claimed of each slice, by its label. Otherwise empty.

    A reader who chooses another slice on a figure must not take the answer's verdict for that slice's.
    """
    primary = result.leading_findings[0]
    if not primary.claim or not primary.slice:
        return {}
    verdicts: dict[str, list[Row]] = {}
    for finding in result.of_kind(primary.kind):
        rows = verdicts.setdefault(result.dataset.label(finding.slice or ""), [])
        if finding.claim:
            rows.append((finding.verdict, result.say(Message("answer.of_this_slice", finding=finding))))
    for label, rows in verdicts.items():
        if not rows:
            unclaimed = Message("answer.of_another_slice", chosen=label, claimed=primary.slice)
            rows.append((None, result.say(unclaimed)))
    return verdicts


def _comparisons_behind(result: Result, findings: Sequence[Finding]) -> list[Comparison]:
    """The comparisons that these findings are about. A finding with no slice is about them all."""
    keys = {(finding.kind.removesuffix(FAMILY), finding.variant, finding.slice) for finding in findings}
    return [
        comparison
        for comparison in result.comparisons
        if comparison.key in keys or (comparison.quantity.kind, comparison.variant, None) in keys
    ]


def _headline(result: Result, leading: list[Finding], comparisons: list[Comparison]) -> str:
    """The headline for the findings that an answer leads with."""
    first = leading[0]
    quantity = comparisons[0].quantity
    places = {(comparison.variant, comparison.slice) for comparison in comparisons}
    # A finding about all slices at once has no estimate, so those of its slices stand in.
    members = [f for f in result.of_kind(quantity.kind) if (f.variant, f.slice) in places]
    if len(leading) > 1:
        return result.say(_tally(result, quantity, first, members))
    if first.withheld:
        return result.say(Message("headline.withheld", finding=first))
    return f"{first.summary} {result.say(_who_leads(result, quantity, first, members))}".strip()


def _side_of(finding: Finding, no_effect: float, judged: Finding, sign: int) -> str:
    """Return the entry of `_SIDES` that says where a finding lies against no effect.

    A `sign` of -1 swaps above and below. The simultaneous interval is used if `judged` rests on one.
    A finding that cannot be tested is placed by its estimate alone, and is never clear.
    """
    interval = finding.interval
    if judged.judged_on == "simultaneous":
        interval = finding.simultaneous_interval or interval
    is_tested = finding.testable and interval
    leads = sign * (np.array(interval if is_tested else finding.estimate) - no_effect)
    if leads.min() > 0:
        return "clearly_above" if is_tested else "above"
    if leads.max() < 0:
        return "clearly_below" if is_tested else "below"
    return "unclear"


def _tally(result: Result, quantity: Quantity, first: Finding, members: Sequence[Finding]) -> Message:
    """For several variants or slices: how many lie on each side of no effect."""
    is_one_a_variant = len({finding.variant for finding in members}) == len(members)
    facts = {"quantity": first.quantity, "noun": "variants" if is_one_a_variant else "comparisons"}
    estimated = [finding for finding in members if finding.estimate is not None]
    if not quantity.is_comparison or not estimated:
        return Message("headline.each_is_given", count=len(members), **facts)

    sign = first._sign if first.baseline else 0

    def side_of(finding: Finding) -> str:
        return "unfair" if finding._unfair else _side_of(finding, quantity.no_effect, first, sign or 1)

    by_side = group_by(estimated, side_of)
    if not sign:
        edge = words.plain(quantity.no_effect) if quantity.no_effect else "zero"
        groups = [
            result.say(Message(f"estimates_are.{side}", edge=edge, count=len(on_it)))
            for side, on_it in by_side.items()
        ]
        return Message("headline.by_side", count=len(estimated), groups=groups, **facts)
    groups = []
    for side in sorted(by_side, key=_SIDES.index):
        count = len(by_side[side])
        who = listed(result.dataset.label(finding.variant or "") for finding in by_side[side])
        if not is_one_a_variant or len(who) > _LONGEST_NAMES:
            who = result.say(Message("headline.so_many", count=count, total=len(members), **facts))
        groups.append(result.say(Message("headline.group", who=who, count=count, side=side)))
    return Message("headline.by_standing", baseline=first.baseline, groups=groups, **facts)


def _who_leads(
    result: Result, quantity: Quantity, judged: Finding, members: Sequence[Finding]
) -> Message | None:
    """For one variant. `members` are the finding that is judged, or all its slices."""
    can_say = quantity.is_comparison and judged._sign and judged.variant and judged.baseline
    if not can_say or any(finding.estimate is None for finding in members):
        return None
    if audits := dict.fromkeys(audit for finding in (judged, *members) for audit in finding._unfair):
        return Message("who_leads.unfair", audits=audits)
    clear_leads = []
    for arm, sign in ((judged.variant, judged._sign), (judged.baseline, -judged._sign)):
        sides = [_side_of(finding, quantity.no_effect, judged, sign) for finding in members]
        if set(sides) <= {"clearly_above", "above"}:
            return Message("who_leads.untested" if "above" in sides else "who_leads.clear", arm=arm)
        if count := sides.count("clearly_above"):
            clear_leads.append(result.say(Message("who_leads.in_so_many", arm=arm, count=count)))
    if clear_leads:
        return Message("who_leads.in_some", count=len(members), leads=clear_leads)
    return Message("who_leads.neither")


def _details(
    result: Result, findings: list[Finding], comparisons: list[Comparison], claim: str | None, with_rows: bool
) -> list[str | None]:
    first = findings[0]
    plan = result.say(go_on_or_stop(result.dataset.spec, result.judgements))
    if claim:
        opening = result.say(Message("answer.stated", text=claim, post_hoc=first.post_hoc))
    else:
        opening = result.say(Message("answer.no_claim"))
    if len(findings) == 1:
        if not claim:
            return [opening, None if first.testable else first.reason, plan]
        # Of a verdict that is withheld, the headline gives the reason, and the audit the next step.
        return [opening, plan] if first.withheld else [opening, first.reason, plan, first.next_step]

    key = []
    if with_rows and first.claim:
        key.append(Message("answer.claimed_range", finding=first))
    if with_rows and any(finding.estimate is not None and finding.interval for finding in findings):
        level, simultaneous = f"{100 * first.level:g}%", first.judged_on == "simultaneous"
        key.append(Message("answer.brackets", level=level, simultaneous=simultaneous))
    obstacles = list(_obstacles(result, comparisons))
    if not (obstacles or first.testable or first.withheld):
        obstacles = [first.reason or ""]
    return [opening, " ".join(map(result.say, key)), plan, *obstacles]


def _obstacles(result: Result, comparisons: list[Comparison]) -> Iterator[str]:
    """Why the design cannot test the claim: each reason once, with its variants unless it holds for all."""

    def in_words(comparison: Comparison) -> tuple[str, ...]:
        return tuple(result.say(comparison.obstacle, comparison, part) for part in ("", "next"))

    for (reason, step), alike in group_by(comparisons, in_words).items():
        if reason:
            names = dict.fromkeys(comparison.variant or comparison.slice for comparison in alike)
            named = names if len(alike) < len(comparisons) else None
            yield result.say(Message("answer.untestable", names=named, reason=reason, step=step))


def _rows(result: Result, findings: Sequence[Finding]) -> list[Row]:
    keys = [key for key in ("variant", "slice") if len({getattr(f, key) for f in findings}) > 1]
    texts = words.estimate_column([(f.estimate, f.judged_interval, f.unit, f.region) for f in findings])
    rows = []
    for finding, (estimate, interval) in zip(findings, texts, strict=True):
        name = ", ".join(result.dataset.label(getattr(finding, key) or "") for key in keys)
        rows.append((finding.verdict, f"{name}: {estimate} ({interval})" if estimate else finding.summary))
    return rows
