"""What every study returns. Its comparisons become findings here, which is the only way to a verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from archbook.common.choices import Choice, Decisions, SpecKeys
from archbook.common.notes import Message, to_sentences
from archbook.data import MAIN, Claim, Dataset
from archbook.findings.claims import context_of
from archbook.findings.fairness import what_was_chosen, what_was_read
from archbook.findings.finding import Finding, finding, summary_of
from archbook.findings.say import say
from archbook.judge.looks import estimates_by_look, for_every_look
from archbook.judge.model import CheckResult, Comparison
from archbook.judge.outside import Measurement, as_comparison, notes_on_failures
from archbook.judge.slices import with_advice_on_opposites
from archbook.judge.verdicts import Judge, Judgement

BASELINE = "baseline"
"""What a board has in place of the baseline's verdict."""


@dataclass(frozen=True)
class Board:
    """A table that ranks the arms."""

    rows: Sequence[Mapping[str, str]]
    """A row for each arm, the best first, as ready text."""
    caption: str

    @property
    def frame(self) -> pd.DataFrame:
        """The rows, without the columns that are blank throughout."""
        frame = pd.DataFrame(self.rows)
        return frame.loc[:, (frame != "").any()]


@dataclass(frozen=True, kw_only=True)
class Result:
    """A study's comparisons. Studies add the tables that their charts draw."""

    dataset: Dataset
    measurements: Sequence[Comparison | Measurement]
    """What the study measured. The first one's kind is its main kind."""
    notes: Sequence[Message | str] = ()
    """Notes on every run or row that the study itself left out."""
    overview: str | Message | Comparison | None = None
    """One sentence on all the data, which heads the page where no single finding can."""
    remarks: Sequence[str | Message | Comparison | None] = ()
    """Sentences that belong in the answer, beside the primary claim. A comparison stands for its summary."""
    standings: Sequence[Message] = ()
    """Remarks on which arm does best. They are made only if the comparison `is_fair`."""
    asides: Sequence[Message | None] = ()
    """Sentences for the terminal, on what a page shows in its figures."""
    default_claims: Sequence[Claim] = ()
    """The claims to judge when the dataset makes none of its own."""
    _again: Callable[[SpecKeys], Judge | None] = field(default=lambda _: None, repr=False)
    """Runs the study on the same data with further keys, so that the audit can try other readings."""

    @property
    def claims(self) -> Sequence[Claim]:
        return self._judge.claims

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The measurements, ready to be judged."""
        finished = [self._finished(measurement) for measurement in self.measurements]
        return [with_advice_on_opposites(comparison, finished) for comparison in finished]

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.dataset, self.comparisons, self.dataset.claims or self.default_claims, self._again)

    @cached_property
    def judgements(self) -> list[Judgement]:
        return self._judge.judge()

    @cached_property
    def findings(self) -> list[Finding]:
        return [
            finding(self.dataset, judgement, self._judge.slice_counts[judgement.members[0].key[:2]])
            for judgement in self.judgements
        ]

    @cached_property
    def choices(self) -> list[Choice]:
        """Every choice made in reading the data and in comparing them."""
        decisions = Decisions()
        decisions.take(self.dataset.decisions.choices)
        for comparison in self.comparisons:
            decisions.take(comparison.basis.decisions.choices)
        return decisions.choices

    @property
    def main_kind(self) -> str:
        return self.measurements[0].quantity.kind

    @property
    def read(self) -> str:
        """Sentences on what was read."""
        main = [comparison for comparison in self.comparisons if comparison.quantity.kind == self.main_kind]
        return what_was_read(self.dataset, main)

    @cached_property
    def chosen(self) -> list[str]:
        """A sentence for each choice."""
        return what_was_chosen(self.dataset, self.choices)

    @cached_property
    def worded_notes(self) -> list[str]:
        """Sentences on every row or run that was left out or changed."""
        notes = [note for comparison in self.comparisons for note in comparison.basis.notes]
        notes += self.notes
        if isinstance(self.measurements[0], Measurement):
            notes += notes_on_failures(self.dataset)
        return [*self.dataset.notes, *to_sentences(notes, len(self.dataset.runs[MAIN].slices), self.say)]

    def say(
        self, message: str | Message | Comparison | None, of: Comparison | None = None, part: str = ""
    ) -> str:
        """A message in words, which may be `of` one comparison. A comparison stands for its summary."""
        if isinstance(message, Comparison):
            return summary_of(self.dataset, self._finished(message))
        return say(message, context_of(self.dataset, of) if of else {"spec": self.dataset.spec}, part)

    @property
    def overview_text(self) -> str:
        """The overview, in words."""
        return self.say(self.overview)

    def with_places(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add to a frame that has a `slice` whatever more the design knows of where each slice lies."""
        return frame

    def board(self) -> Board | None:
        """The table that answers a design whose findings are too many to list."""
        return None

    def leaderboard(self) -> Board | None:
        """The arms in order of merit."""
        return self.board()

    def titles(self) -> Mapping[str, str]:
        """What to call the columns of its frames and steps, on an axis or over a table."""
        return {}

    def frames(self) -> Mapping[str, Callable[[], pd.DataFrame]]:
        """What only the analysis knows and a chapter draws, by name."""
        return {"looks": lambda: looks_frame(self)}

    @property
    def main_findings(self) -> list[Finding]:
        return self.of_kind(self.main_kind)

    @property
    def primary_judgements(self) -> list[Judgement]:
        return [judgement for judgement in self.judgements if judgement.role == "primary"]

    @property
    def leading_findings(self) -> list[Finding]:
        """The findings of the primary claim; or, where nothing is claimed, the main ones."""
        return [finding for finding in self.findings if finding.role == "primary"] or self.main_findings

    @property
    def is_fair(self) -> bool:
        """Whether the audit lets an answer say who is ahead."""
        findings = *self.leading_findings, *self.main_findings, *self.of_kind("gap_average")
        return not any(finding._unfair for finding in findings)

    def failures_of_a_margin(self, finding: Finding, room: float = 2) -> list[CheckResult]:
        """What the audit would hold against an unclaimed margin, of `room` times the least that holds."""
        return self._judge.failures_of_a_margin((finding.kind, finding.variant, finding.slice), room)

    def of_kind(self, kind: str) -> list[Finding]:
        """One finding for each comparison of a kind: the primary claim's, or else its first."""
        chosen: dict[tuple[str | None, str | None], Finding] = {}
        for candidate in self.findings:
            key = candidate.variant, candidate.slice
            if candidate.kind == kind and (key not in chosen or candidate.role == "primary"):
                chosen[key] = candidate
        return list(chosen.values())

    def opening_slice(self, kind: str) -> str | None:
        """The slice that a page opens on: the primary claim's, or else the first."""
        findings = self.of_kind(kind)
        return next((finding for finding in findings if finding.role == "primary"), findings[0]).slice

    def _finished(self, measurement: Comparison | Measurement) -> Comparison:
        """The measurement at the level of its claims and looks. Readings of a figure lose their interval."""
        spec = self.dataset.spec
        if isinstance(measurement, Measurement):
            measurement = as_comparison(self.dataset, measurement)
        comparison = for_every_look(measurement, spec)
        if not comparison.estimate:
            return comparison
        estimate = replace(comparison.estimate, level=spec.level_of(comparison.quantity.kind))
        if spec.evidence != "described":
            return replace(comparison, estimate=estimate)
        summary = Message("any.described") if math.isfinite(estimate.value) else comparison.summary
        obstacle = Message("obstacle.described")
        return replace(comparison, estimate=estimate.without_interval(), summary=summary, obstacle=obstacle)


def looks_frame(result: Result) -> pd.DataFrame:
    """The primary claim's estimates, or else the main kind's, as the runs came in. Empty without `up_to`."""
    spec, rows = result.dataset.spec, []
    main = [
        judgement for judgement in result.judgements if judgement.members[0].quantity.kind == result.main_kind
    ]
    for judgement in result.primary_judgements or main:
        for member in judgement.members:
            labels = member.variant, member.slice, result.say(member.quantity.name, member)
            region = judgement.region or (member.quantity.no_effect, math.inf)
            for count, estimate in estimates_by_look(member, spec):
                interval = estimate.interval(judgement.family) or (math.nan, math.nan)
                rows.append((*labels, count, estimate.value, *interval, *region))
    numbers = ["runs", "estimate", "low", "high", "region_low", "region_high"]
    return pd.DataFrame(rows, columns=["variant", "slice", "quantity", *numbers]).assign(up_to=spec.up_to)
