"""Judges a dataset's claims. Every comparison is audited here, so that no study can forget to."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from archbook.common.choices import SpecKeys
from archbook.data import Claim, Dataset
from archbook.data.model import group_by
from archbook.judge.audit import audit, failed, worst
from archbook.judge.looks import is_spent
from archbook.judge.model import Case, CheckResult, Comparison, ComparisonKey, Refusal
from archbook.judge.need import Need, need_for
from archbook.stats.estimate import Interval, Verdict, verdict

Role = Literal["primary", "secondary", "exploratory"]

_WORST_FIRST = "contradicted", "undecided", "supported"
_CURED_BY_MORE_RUNS = {
    "obstacle.no_interval",
    "obstacle.no_runs",
    "obstacle.one_run",
    "obstacle.one_seed",
    "obstacle.no_spread",
    "obstacle.few_pairs",
    "obstacle.too_early",
    "obstacle.few_racers",
    "obstacle.few_trials",
    "obstacle.few_sizes",
}


@dataclass
class Judgement:
    """The verdict on one claim: about one comparison, or about all of a variant's slices at once."""

    outcomes: Mapping[Comparison, Verdict]
    """The verdict that each comparison's interval alone gives."""
    family: int
    """How many intervals hold at once."""
    audits: Mapping[Case, Sequence[CheckResult]]
    """The audit of each slice that the verdict rests on."""
    claim: Claim | None = None
    region: Interval | None = None
    role: Role | None = None
    implied: bool = False
    """Whether it is on one slice of a claim that was made about all of them."""
    up_to: int | None = None
    """The most runs an arm that were planned."""
    failures_of_the_lead: Sequence[str] = ()
    """The audits that would withhold a claim that one arm is ahead, whatever was claimed instead."""

    def __post_init__(self) -> None:
        self.members = list(self.outcomes)
        self.audit = worst(result for results in self.audits.values() for result in results)
        """The worst results of each audit, over all the slices."""
        self.outcome: Verdict = min(self.outcomes.values(), key=_WORST_FIRST.index)
        """The verdict before the audit. One slice can contradict a claim, but it takes all to support it."""
        intervals = [member.interval() for member in self.members]
        self.is_testable = any(intervals)
        """Whether the design gives any slice an interval."""
        self.has_all_intervals = all(intervals)
        failures = failed(self.audit) if self.is_testable else []
        self.withheld = tuple(dict.fromkeys(result.name for result in failures))
        """The audits that it fails. It keeps its estimate and its interval."""
        self.verdict: Verdict | None = None
        """The verdict after the audit; None if nothing was claimed."""
        if self.claim:
            self.verdict = "undecided" if self.withheld else self.outcome
        self.is_spent = all(is_spent(member, self.up_to) for member in self.members)
        """Whether it has had all the runs that were planned."""

    @property
    def can_go_on(self) -> bool:
        """Whether it is undecided, and more runs could change that."""
        if self.verdict != "undecided" or self.withheld or self.is_spent:
            return False
        return all(member.obstacle.code in _CURED_BY_MORE_RUNS for member in self.members if member.obstacle)

    @cached_property
    def need(self) -> Need | None:
        """The further units that would settle it, if only noise is in the way and no other advice applies."""
        is_too_noisy = self.outcome == "undecided" and self.has_all_intervals and not self.withheld
        if is_too_noisy and self.region and not self.members[0].advice:
            return need_for(self.members, self.region, self.family)
        return None


@dataclass
class Judge:
    """Holds a dataset's claims against a study's comparisons."""

    dataset: Dataset
    comparisons: Sequence[Comparison]
    claims: Sequence[Claim]
    again: "Callable[[SpecKeys], Judge | None]"
    """Reads and compares the same data with further keys of dataset.yml; None if they cannot be read so."""

    def __post_init__(self) -> None:
        self.by_key = {comparison.key: comparison for comparison in self.comparisons}
        self.slice_counts = Counter(comparison.key[:2] for comparison in self.comparisons)
        """How many slices there are, by kind and variant."""

    def judge(self) -> list[Judgement]:
        """A judgement for each comparison and claim about it, then for each claim about several slices."""
        slices = list(dict.fromkeys(comparison.slice for comparison in self.comparisons if comparison.slice))
        for name in self.dataset.spec.control:
            if name not in slices:
                raise Refusal("no_control", name=name, names=slices)

        claimed: dict[Comparison, list[Judgement]] = {}
        implied: dict[Comparison, Claim] = {}
        families = []
        for claim in self.claims:
            for members in subjects(claim, self.comparisons):
                role: Role = "primary" if claim is primary_claim(self.claims) else "secondary"
                if len(members) > 1:
                    families.append(self._judgement(members, claim, role))
                    for member in members:
                        implied.setdefault(member, claim)
                    continue
                if role == "secondary" and self.slice_counts[members[0].key[:2]] > 1:
                    role = "exploratory"  # as its slice was picked from several
                claimed.setdefault(members[0], []).append(self._judgement(members, claim, role))

        judgements = []
        for comparison in self.comparisons:
            if comparison in claimed:
                judgements += claimed[comparison]
            elif comparison in implied:
                judgement = self._judgement([comparison], implied[comparison], "exploratory")
                judgements.append(replace(judgement, implied=True))
            else:
                judgements.append(self._judgement([comparison], None, None))
        return judgements + families

    def where_supported(self, members: Sequence[Comparison], claim: Claim) -> set[Comparison]:
        """Those of one variant's slices that support the claim: on intervals for all at once, and audited."""
        cases = self._cases(members, claim)
        return {case.comparison for case in cases if case.outcome == "supported" and not failed(audit(case))}

    def failures_of_a_margin(self, key: ComparisonKey, room: float) -> list[CheckResult]:
        """The failures that the audit would find in a claim of `room` times the least margin that holds."""
        comparison = self.by_key.get(key)
        if not comparison or not comparison.quantity.is_comparison:
            return []
        ends = comparison.interval(comparison.family) or ()
        margin = room * max((abs(end - comparison.quantity.no_effect) for end in ends), default=0)
        if not 0 < margin < math.inf:
            return []
        return failed(audit(self._case(comparison, Claim(margin=margin), comparison.family)))

    def _case(self, comparison: Comparison, claim: Claim | None, family: int) -> Case:
        def with_keys(keys: SpecKeys) -> Case | None:
            other = self.again(keys)
            if not other or comparison.key not in other.by_key:
                return None
            # Another reading may restate the dataset's claims, as in another unit.
            restated = (new for old, new in zip(self.claims, other.claims, strict=False) if old is claim)
            return other._case(other.by_key[comparison.key], next(restated, claim), family)

        keys = [(*comparison.key[:2], name) for name in self.dataset.spec.control]
        controls = [self.by_key[key] for key in keys if key in self.by_key]
        return Case(self.dataset, comparison, claim, family, controls, with_keys)

    def _cases(self, members: Sequence[Comparison], claim: Claim | None) -> list[Case]:
        """A case for each slice, on intervals that hold for all that the claim is about."""
        family = len(members)
        if claim and not claim.variant:
            family *= members[0].family  # a claim that names no variant is about each of them
        return [self._case(member, claim, family) for member in members]

    def _judgement(self, members: Sequence[Comparison], claim: Claim | None, role: Role | None) -> Judgement:
        cases = self._cases(members, claim)
        audits = {case: audit(case) for case in cases}
        # The verdict rests on the slices that contradict the claim (fairly, if any do), or else on all.
        contradicting = [case for case in cases if case.outcome == "contradicted"]
        fair = [case for case in contradicting if not failed(audits[case])]
        failures_of_the_lead = []
        for case in cases:
            failures_of_the_lead += self._failures_of_the_lead(case, audits[case])
        return Judgement(
            outcomes={case.comparison: case.outcome for case in cases},
            family=cases[0].family,
            audits={case: audits[case] for case in fair or contradicting or cases},
            claim=claim,
            region=cases[0].region if claim else None,
            role=role,
            up_to=self.dataset.spec.up_to,
            failures_of_the_lead=failures_of_the_lead,
        )

    def _failures_of_the_lead(self, case: Case, results: Sequence[CheckResult]) -> list[str]:
        """The audits that a claim of "this arm is ahead" would fail. An answer says that, claimed or not."""
        comparison, estimate, no_effect = case.comparison, case.estimate, case.quantity.no_effect
        choices = comparison.choices(self.dataset)
        is_open = any(choice.footing == "open" and choice.demands != "nothing" for choice in choices)
        is_amiss = any(result.status in ("warning", "failed") for result in results)
        if not (estimate and case.quantity.is_comparison and (is_open or is_amiss)):
            return []
        if not case.interval and estimate.value != no_effect:
            # An answer then says who is ahead in these runs, so the bare estimate is judged.
            point = replace(estimate, bounds=lambda _: (estimate.value, estimate.value))
            comparison = replace(comparison, estimate=point, obstacle=None)
        outcome = verdict(comparison.interval(case.family), (no_effect, math.inf))
        if outcome == "undecided":
            return []
        lead = Claim(above=no_effect) if outcome == "supported" else Claim(below=no_effect)
        return [result.name for result in failed(audit(self._case(comparison, lead, case.family)))]


def exit_status(judgements: Sequence[Judgement]) -> int | None:
    """The primary claim's status: 0 supported, 3 contradicted, 4 open to more runs, 5 undecided for good."""
    primary = [judgement for judgement in judgements if judgement.role == "primary"]
    verdicts = {judgement.verdict for judgement in primary}
    if "contradicted" in verdicts:
        return 3
    if "undecided" in verdicts:
        return 4 if any(judgement.can_go_on for judgement in primary) else 5
    return 0 if primary else None


def primary_claim(claims: Sequence[Claim]) -> Claim | None:
    """The claim that is marked as primary, or else the first."""
    return max(claims, key=lambda claim: claim.primary, default=None)


def subjects(claim: Claim, comparisons: Sequence[Comparison]) -> list[list[Comparison]]:
    """The comparisons that a claim is about, as a list for each variant. An unknown name is refused."""
    for position, key in enumerate(("kind", "variant", "slice")):
        wanted = getattr(claim, key)
        if wanted is None:
            continue
        names = dict.fromkeys(comparison.key[position] for comparison in comparisons)
        if wanted not in names:
            raise Refusal("no_subject", key=key, name=wanted, names=[name for name in names if name])
        comparisons = [comparison for comparison in comparisons if comparison.key[position] == wanted]
    return list(group_by(comparisons, lambda comparison: comparison.variant).values())
