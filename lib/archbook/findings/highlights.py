"""Remarks that belong beside the primary claim's answer, though they are about other findings."""

from collections.abc import Iterator, Sequence

from archbook.common.notes import Message
from archbook.findings.result import Result
from archbook.judge.model import Comparison
from archbook.judge.slices import clear_gaps, gaps_of
from archbook.judge.verdicts import primary_claim

_MOST_VARIANTS = 3


def highlights(result: Result) -> Iterator[Message]:
    """The cost that was paid for a score, and the benchmarks whose gap an average hides."""
    yield from opposite_gaps(result)
    claim = primary_claim(result.claims)
    if not claim or claim.kind not in ("gap", "gap_average") or result.dataset.spec.separate_runs:
        return
    ratios = _fair_and_tested(result, [c for c in result.comparisons if c.quantity.kind == "cost_ratio"])
    if ratios and isinstance(ratios[0].quantity.name, Message):
        yield Message("remark.costs", cost=ratios[0].quantity.name.facts["cost"], ratios=ratios)
    variants = {finding.variant for finding in result.of_kind("gap")}
    if claim.kind == "gap_average" and not result.dataset.spec.along and len(variants) == 1:
        gaps = gaps_of(variants.pop(), result.comparisons)
        above, below = _fair_clear_gaps(result, gaps)
        if bool(above) != bool(below):
            yield Message("remark.clear_slices", count=len(gaps), gaps=above or below)


def opposite_gaps(result: Result) -> list[Message]:
    """A remark for each variant whose average is of clear gaps with opposite signs."""
    remarks = []
    for average in result.of_kind("gap_average"):
        if average.slice:
            continue
        above, below = _fair_clear_gaps(result, gaps_of(average.variant, result.comparisons))
        if above and below:
            remarks.append(Message("remark.opposite", variant=average.variant, above=above, below=below))
    return remarks[:_MOST_VARIANTS]


def _fair_clear_gaps(result: Result, gaps: Sequence[Comparison]) -> list[list[Comparison]]:
    return [_fair_and_tested(result, side) for side in clear_gaps(gaps)]


def _fair_and_tested(result: Result, comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Those that have an interval, and whose lead the audit lets stand."""
    fair = {(f.kind, f.variant, f.slice) for f in result.findings if f.testable and not f._unfair}
    return [comparison for comparison in comparisons if comparison.key in fair and comparison.estimate]
