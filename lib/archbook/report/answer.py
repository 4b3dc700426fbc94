"""The few sentences that answer a dataset's question."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from archbook.stats.estimate import Verdict
from archbook.studies import words
from archbook.studies.result import Result

_MOST_SUMMARIES = 3
POST_HOC = "The claim was chosen after seeing the data."


@dataclass(frozen=True)
class Answer:
    verdict: Verdict | None
    headline: str
    details: Sequence[str]


def answer(result: Result) -> Answer:
    """From the primary claim; or, where nothing is claimed, from the study's main measurements."""
    primary = [finding for finding in result.findings if finding.role == "primary"]
    shown = primary or result.of_kind(result.findings[0].kind)
    caveats = _distinct(finding.caveat for finding in shown)
    summaries = [finding.summary for finding in shown]
    if len(shown) > _MOST_SUMMARIES:
        summaries = []

    if not primary:
        headline = " ".join(summaries) or f"There are {len(shown)} estimates of the {shown[0].quantity}."
        unclaimed = "No claim was made, so there is no verdict; sameness needs a margin."
        obstacles = (
            _distinct(finding.reason for finding in shown)[:1] if not any(f.testable for f in shown) else []
        )
        return Answer(None, headline, [unclaimed, *obstacles, *result.remarks, *caveats])

    post_hoc = [POST_HOC] if primary[0].post_hoc else []
    if len(primary) == 1:
        (finding,) = primary
        why = [finding.reason, finding.next_step] if finding.verdict == "undecided" else []
        details = _distinct(
            [
                finding.summary if finding.n or finding.testable else None,
                *result.remarks,
                *why,
                *caveats,
                *post_hoc,
            ]
        )
        return Answer(finding.verdict, f"Claim: {finding.claim}.", details)

    by_verdict: dict[Verdict | None, list[str]] = {}
    for finding in primary:
        by_verdict.setdefault(finding.verdict, []).append(result.dataset.label(finding.variant or ""))
    tally = "; ".join(f"{verdict} for {words.listed(names)}" for verdict, names in by_verdict.items())
    wording = (primary[0].claim or "").replace(
        result.dataset.label(primary[0].variant or ""), "the variant", 1
    )
    verdict = primary[0].verdict if len(by_verdict) == 1 else None
    return Answer(
        verdict, f"Claim: {wording}.", [f"This is {tally}.", *result.remarks, *summaries, *caveats, *post_hoc]
    )


def _distinct(sentences: Iterable[str | None]) -> list[str]:
    return [sentence for sentence in dict.fromkeys(sentences) if sentence]
