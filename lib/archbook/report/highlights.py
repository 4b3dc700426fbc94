"""What belongs beside the primary claim's answer, though that claim is about something else."""

from collections.abc import Iterator

from archbook.comparison.model import Comparison
from archbook.comparison.verdicts import primary_claim
from archbook.notes import Said
from archbook.result import Result


def highlights(result: Result) -> Iterator[Said]:
    """The cost that was paid for a score, and the benchmarks whose gap an average hides."""
    claim = primary_claim(result.claims)
    if not claim or claim.kind not in ("gap", "gap_average") or result.dataset.spec.separate_runs:
        return
    if (ratios := _fairly_measured(result, "cost_ratio")) and isinstance(
        name := ratios[0].quantity.name, Said
    ):
        yield Said("remark.costs", cost=name.facts["cost"], ratios=ratios)
    gaps = [one for one in result.comparisons if one.quantity.kind == "gap"]
    if claim.kind == "gap_average" and len({one.variant for one in gaps}) == 1:
        spans = {one: one.interval(len(gaps)) for one in _fairly_measured(result, "gap")}
        if clear := [one for one, span in spans.items() if span and not span[0] <= 0 <= span[1]]:
            yield Said("remark.clear_slices", count=len(gaps), gaps=clear)


def _fairly_measured(result: Result, kind: str) -> list[Comparison]:
    fair = {(f.variant, f.slice) for f in result.of_kind(kind) if f.testable and f.estimate is not None}
    return [one for one in result.comparisons if one.quantity.kind == kind and one.key[1:] in fair]
