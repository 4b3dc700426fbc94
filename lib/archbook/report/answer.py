"""The few sentences that answer a dataset's question: what the runs did, then the verdict on the claim."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from archbook.analysis.result import Result
from archbook.findings import words
from archbook.findings.claim_text import claim_text
from archbook.findings.claims import FAMILY, primary_claim, subjects
from archbook.findings.fairness import audit_lines, unfair
from archbook.findings.types import Finding, Measurement
from archbook.phrases import listed
from archbook.runs import Claim
from archbook.stats.estimate import Verdict

_MOST_SUMMARIES = 2


@dataclass(frozen=True)
class Answer:
    verdict: Verdict | None
    headline: str
    details: Sequence[str]


def answer(result: Result) -> Answer:
    """From the primary claim; or, where nothing is claimed, from the study's main measurements."""
    claim = primary_claim(result.claims)
    shown = [finding for finding in result.findings if finding.role == "primary"] or result.main_findings
    headline = _headline(result, shown)
    verdicts = {finding.verdict for finding in shown}
    details = [
        *(_on_the_claim(result, claim, shown) if claim else _on_no_claim(shown)),
        result.overview if result.overview != headline else None,
        *result.remarks,
        result.dataset.spec.caution,
        *(measurement.caveat for measurement in _behind(result, shown)),
        *audit_lines(result.dataset, shown),
    ]
    return Answer(shown[0].verdict if len(verdicts) == 1 else None, headline, _distinct(details))


def _behind(result: Result, shown: Sequence[Finding]) -> list[Measurement]:
    return [
        m
        for m in result.measurements
        for f in shown
        if (f.kind.removesuffix(FAMILY), f.variant) == (m.quantity.kind, m.variant)
        and f.slice in (None, m.slice)
    ]


def _headline(result: Result, shown: Sequence[Finding]) -> str:
    if result.overview and (len(shown) > 1 or shown[0].estimate is None):
        return result.overview
    if len(shown) <= _MOST_SUMMARIES:
        return " ".join(finding.summary for finding in shown)
    kind = shown[0].kind.removesuffix(FAMILY)
    no_effect = next(m.quantity.no_effect for m in result.measurements if m.quantity.kind == kind)
    findings = shown if kind == shown[0].kind else result.of_kind(kind)
    sides = Counter(_side(finding, no_effect) for finding in findings)
    tally = listed(f"{side} in {count}" for side, count in sides.most_common())
    return f"In {len(findings)} comparisons, the {shown[0].quantity} is {tally}."


def _side(finding: Finding, no_effect: float) -> str:
    if not (finding.testable and finding.interval):
        return "untestable"
    low, high = finding.interval
    where = "clearly above" if low > no_effect else "clearly below" if high < no_effect else "not clear of"
    return f"{where} {words.plain(no_effect) if no_effect else 'zero'}"


def _on_the_claim(result: Result, claim: Claim, primary: Sequence[Finding]) -> list[str | None]:
    late = ", chosen after seeing the data" if claim.post_hoc else ""
    if len(primary) == 1:
        (finding,) = primary
        explained = finding.verdict == "undecided" or finding.judged_on == "simultaneous"
        why = [finding.reason, None if unfair(finding) else finding.next_step] if explained else []
        return [f"The claim{late}: “{finding.claim}.”", *why]
    names: dict[Verdict | None, list[str]] = {}
    for finding in primary:
        names.setdefault(finding.verdict, []).append(result.dataset.label(finding.variant or ""))
    tally = "; ".join(f"{verdict} for {listed(found)}" for verdict, found in names.items())
    wording = claim_text(result.dataset, subjects(claim, result.measurements)[0], claim, "each variant")
    return [f"The claim{late}: “{wording}.”", f"It is {tally}."]


def _on_no_claim(main: Sequence[Finding]) -> list[str | None]:
    obstacle = None if any(finding.testable for finding in main) else main[0].reason
    return ["No claim was made, so there is no verdict.", obstacle]


def _distinct(sentences: Iterable[str | None]) -> list[str]:
    return [sentence for sentence in dict.fromkeys(sentences) if sentence]
