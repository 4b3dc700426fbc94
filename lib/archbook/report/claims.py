"""A page's claims as a table, and its main intervals beside a margin that the reader moves."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.advice import unseen_failures
from archbook.findings.finding import Finding, caveats_of
from archbook.findings.result import Result
from archbook.judge.model import Quantity
from archbook.judge.verdicts import primary_claim
from archbook.plot.tables import row_names
from archbook.report import html
from archbook.report.finding_tables import primary_first
from archbook.report.html.margin import MOST_UNFOLDED_ROWS


def claims_table(result: Result) -> html.Block:
    """Each claim with its verdict and the reason; or, where nothing is claimed, the main findings."""
    claimed = [finding for finding in result.findings if finding.claim]
    if not claimed:
        return html.join(
            html.paragraphs(
                "Nothing is claimed. For a verdict, give --better, or list claims in dataset.yml."
            ),
            html.bullets(finding.summary for finding in result.main_findings),
        )
    declared = primary_first([finding for finding in claimed if not finding.implied])
    implied = [finding for finding in claimed if finding.implied]
    cautions = [*_caveats(result, claimed), *_cautions_on_the_claims(declared)]
    blocks = [_table(declared), html.paragraphs(" ".join(filter(None, cautions)))]
    if implied:
        blocks.append(html.folded("Each slice on its own interval (exploratory)", _table(implied)))
    return html.join(*blocks)


def _caveats(result: Result, claimed: Sequence[Finding]) -> list[str]:
    kinds = {finding.kind for finding in claimed}
    comparisons = [comparison for comparison in result.comparisons if comparison.quantity.kind in kinds]
    declared = [judgement for judgement in result.judgements if not judgement.implied]
    return [*caveats_of(result.dataset, comparisons), result.say(unseen_failures(declared))]


def _cautions_on_the_claims(declared: Sequence[Finding]) -> Iterator[str]:
    yield from dict.fromkeys(
        entry.detail for finding in declared for entry in finding.with_status("accepted")
    )
    is_post_hoc = [finding.post_hoc for finding in declared]
    if any(is_post_hoc):
        which = "These claims" if all(is_post_hoc) else "The claims marked post hoc"
        yield f"{which} and any margins in them were chosen after seeing the data."
    pointwise = [finding for finding in declared if finding.judged_on != "simultaneous"]
    kinds_and_variants = {(finding.kind, finding.variant) for finding in pointwise}
    if len(kinds_and_variants) > len({finding.kind for finding in pointwise}):
        which = "Each" if len(pointwise) == len(declared) else "Where an interval is not simultaneous, each"
        yield f"{which} variant is judged on its own, with no allowance for there being several."


def _table(findings: Sequence[Finding]) -> html.Block:
    marks_post_hoc = len({finding.post_hoc for finding in findings}) > 1
    estimates = words.estimate_column([(f.estimate, f.judged_interval, f.unit, f.region) for f in findings])
    rows: list[dict[str, str | None]] = []
    reasons_above: list[str] = []
    for finding, (estimate, _) in zip(findings, estimates, strict=True):
        reasons = [*finding._why, finding.next_step] if finding.next_step else list(finding._why)
        new_reasons = [sentence for sentence in reasons if sentence not in reasons_above]
        rows.append(
            {
                "Claim": _tagged_claim(finding, is_first=not rows, marks_post_hoc=marks_post_hoc),
                "Estimate": estimate or None,
                "Verdict": finding.verdict,
                "Why": " ".join(reasons if new_reasons == reasons else ["As above.", *new_reasons]),
            }
        )
        reasons_above = reasons
    return html.table(pd.DataFrame(rows).dropna(axis=1, how="all"), "")


def _tagged_claim(finding: Finding, *, is_first: bool, marks_post_hoc: bool) -> str | None:
    tags = []
    if finding.role == "primary" and not finding.implied:
        tags.append("primary" if is_first else "the same claim")
    if finding.role == "exploratory" and not finding.implied:
        tags.append("exploratory")
    if marks_post_hoc and finding.post_hoc:
        tags.append("post hoc")
    return f"{finding.claim} ({', '.join(tags)})" if tags else finding.claim


def margin_slider(result: Result, kinds: Sequence[str]) -> html.Block:
    """A slider for each unit among these kinds of finding, since one margin cannot serve two units."""
    by_unit = group_by(
        _quantities_to_slide(result, kinds), lambda quantity: (quantity.unit, quantity.no_effect)
    )
    sliders = [_slider(result, quantities) for quantities in by_unit.values()]
    return html.join(*filter(None, sliders))


def _quantities_to_slide(result: Result, kinds: Sequence[str]) -> list[Quantity]:
    """If the primary claim is about some other kind, that stands in for those that share its unit."""
    by_kind = {comparison.quantity.kind: comparison.quantity for comparison in result.comparisons}
    quantities = [quantity for kind, quantity in by_kind.items() if kind in kinds]
    claim = primary_claim(result.claims)
    claimed = by_kind.get(claim.kind) if claim else None
    if not claimed or claimed.kind in kinds or not claimed.is_comparison:
        return quantities
    replaced = [claimed if quantity.unit == claimed.unit else quantity for quantity in quantities]
    return list({quantity.kind: quantity for quantity in replaced}.values())


def _slider(result: Result, quantities: Sequence[Quantity]) -> html.Block | None:
    """None if no interval would pass the audit. The slider gives verdicts, so it shows no others."""
    findings = _findings_to_slide(result, quantities)
    intervals = [
        finding.judged_interval if finding.testable and not result.failures_of_a_margin(finding) else None
        for finding in findings
    ]
    if not any(intervals):
        return None
    rows = []
    for name, finding, interval in zip(row_names(result.dataset, findings), findings, intervals, strict=True):
        low, high = interval or (None, None)
        rows.append((name, finding.estimate or 0, low, high))
    unit, no_effect = quantities[0].unit or "", quantities[0].no_effect
    name = findings[0].quantity if len(quantities) == 1 else ""
    return html.margin_control(
        rows, unit, _claimed_margin(findings, no_effect), no_effect=no_effect, quantity=name
    )


def _findings_to_slide(result: Result, quantities: Sequence[Quantity]) -> list[Finding]:
    """Of very many, those of the primary claim's slice; or all, with its own above the fold."""
    findings = [finding for quantity in quantities for finding in result.of_kind(quantity.kind)]
    findings = [finding for finding in findings if finding.estimate is not None]
    if len(findings) <= MOST_UNFOLDED_ROWS:
        return findings
    claim = primary_claim(result.claims)
    if claim and claim.slice:
        findings = [finding for finding in findings if finding.slice in (claim.slice, None)]
    return primary_first(findings)


def _claimed_margin(findings: Sequence[Finding], no_effect: float) -> float | None:
    """The first margin that is claimed about no effect, which is where the slider starts."""
    for finding in primary_first(findings):
        low, high = finding.region or (-math.inf, math.inf)
        if math.isfinite(high) and math.isclose(high - no_effect, no_effect - low):
            return float(f"{high - no_effect:.12g}")
    return None
