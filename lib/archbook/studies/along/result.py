"""What a comparison along an axis returns: the stretch over which a claim holds, a headline and a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby

import pandas as pd

from archbook.common.notes import Message
from archbook.data import Claim
from archbook.data.model import group_by
from archbook.findings import words
from archbook.findings.result import Board, Result
from archbook.judge.model import ON_BENCHMARKS, Basis, Comparison, ComparisonKey, Quantity
from archbook.judge.scores import Scores
from archbook.judge.verdicts import Judge, Judgement, primary_claim
from archbook.stats.estimate import Estimate
from archbook.studies.along.axis import Axis, Place
from archbook.studies.shared import with_nones

_MOST_SENTENCES, _MOST_COLUMNS = 3, 8
_KINDS_AT_EACH_VALUE = "gap", "gap_average", "mean"


@dataclass(frozen=True, eq=False)
class Line:
    """One variant's gaps on one benchmark, or on the average of the benchmarks."""

    variant: str
    benchmark: str | None
    gaps: Mapping[float, Sequence[Comparison]]
    """By rising value. A heat map has several at each."""
    parts: Mapping[float, Sequence[Comparison]] = field(default_factory=dict)
    """For an average, the gaps that were averaged."""

    @property
    def comparisons(self) -> list[Comparison]:
        return [gap for at_value in self.gaps.values() for gap in at_value]


@dataclass(frozen=True, kw_only=True)
class AlongResult(Result):
    """A stretch follows from the verdicts at each value, so it is added after the rest have been judged."""

    axis: Axis
    lines: Sequence[Line]

    @cached_property
    def _judge(self) -> Judge:
        comparisons = [self._finished(measurement) for measurement in self.measurements]
        return Judge(self.dataset, comparisons, self.dataset.claims, self._again)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [*self._judge.comparisons, *self._stretches]

    @cached_property
    def judgements(self) -> list[Judgement]:
        stretches = [Judgement({stretch: "undecided"}, 1, {}) for stretch in self._stretches]
        return [*self._judge.judge(), *stretches]

    @cached_property
    def _claim(self) -> Claim | None:
        """The first claim that is made of every value."""
        return primary_claim([c for c in self.claims if c.kind in _KINDS_AT_EACH_VALUE and not c.slice])

    @cached_property
    def _by_key(self) -> dict[ComparisonKey, Comparison]:
        return {comparison.key: comparison for comparison in self._judge.comparisons}

    @cached_property
    def _families(self) -> dict[tuple[str, str | None], list[Comparison]]:
        """By kind and variant, the comparisons that are judged together."""
        return group_by(self._judge.comparisons, lambda member: (member.quantity.kind, member.variant))

    @cached_property
    def _has_intervals(self) -> bool:
        return any(map(Comparison.interval, self._judge.comparisons))

    # The stretch over which the claim holds

    @cached_property
    def _supported_values(self) -> dict[Line, list[float]]:
        """For each line that the claim is about, the longest unbroken run of values that support it."""
        claim = self._claim
        if not (claim and self.axis.titles):
            return {}

        @cache
        def supported(kind: str, variant: str) -> set[str | None]:
            members = self._families.get((kind, variant))
            passing = self._judge.where_supported(members, claim) if members else []
            return {member.slice for member in passing}

        stretches = {}
        for line in self.lines:
            if claim.variant not in (None, line.variant) or (line.parts and claim.kind == "mean"):
                continue
            kind = "mean" if claim.kind == "mean" else line.comparisons[0].quantity.kind
            slices = supported(kind, line.variant)
            holds = {value: all(gap.slice in slices for gap in gaps) for value, gaps in line.gaps.items()}
            unbroken = [list(values) for is_held, values in groupby(holds, holds.get) if is_held]
            stretches[line] = max(unbroken, key=len, default=[])
        return stretches

    @cached_property
    def _stretches(self) -> list[Comparison]:
        return [self._stretch(line, values) for line, values in self._supported_values.items()]

    def _stretch(self, line: Line, values: list[float]) -> Comparison:
        """A finding whose interval runs from the first of these values to the last."""
        method = "the longest stretch that supports the claim, on intervals that hold for all values at once"
        ends = (values[0], values[-1]) if values else None
        name = Message("along.stretch", axis=self.axis.titles[0])
        return Comparison(
            quantity=Quantity("holds_between", name, None, "value", slices=ON_BENCHMARKS, alone=True),
            variant=line.variant,
            slice=line.benchmark,
            basis=Basis(line.comparisons[0].basis.metric, Scores()),
            estimate=Estimate(math.nan, len(line.gaps), method, lambda _: ends),
            summary=Message("along.stretch_summary", line=line, held=self._texts(line)),
        )

    def _texts(self, line: Line) -> tuple[str, ...]:
        """The values of its stretch, as they are written."""
        return tuple(self.axis.texts[0][value] for value in self._supported_values[line])

    # The headline

    @property
    def overview_text(self) -> str:
        """A sentence for each of the first few variants, or only for the variant that the claim names."""
        if not self.axis.titles or self.dataset.spec.evidence == "described":
            return ""
        by_variant = group_by(filter(self._estimated_gaps, self.lines), lambda line: line.variant)
        variants = list(by_variant)[:_MOST_SENTENCES]
        if self._claim and self._claim.variant in by_variant:  # the verdict stands beside this sentence
            variants = [self._claim.variant]
        sentences = [self._sum_up_variant(by_variant[variant]) for variant in variants]
        if others := len(by_variant) - len(variants):
            sentences.append(self.say(Message("along.more_variants", count=others)))
        return " ".join(sentences)

    def _sum_up_variant(self, lines: Sequence[Line]) -> str:
        averages = [line for line in lines if line.parts]
        benchmarks = [line for line in lines if not line.parts]
        if not (self._claim and self._has_intervals and benchmarks[0] in self._supported_values):
            return self._describe_gaps(averages or benchmarks)
        is_of_the_average = averages and self._claim.kind == "gap_average"
        return self._describe_claim(averages if is_of_the_average else benchmarks, self._claim)

    def _describe_claim(self, lines: list[Line], claim: Claim) -> str:
        """Say where the claim holds on these lines, and give their worst gap."""
        by_stretch = group_by(lines, self._texts)
        unsupported = by_stretch.pop((), [])
        gaps = self._estimated_gaps(*lines)
        metric = gaps[0].basis.metric
        worst = min(gaps, key=lambda gap: metric.sign * _value(gap))
        if metric.direction == "unknown" or claim.margin:  # a gap of either sign counts against the claim
            worst = max(gaps, key=lambda gap: abs(_value(gap)))
        every_gap = [gap for line in lines for gap in line.comparisons]
        message = Message(
            "along.answer",
            lines=lines,
            claim=claim,
            axis=self.axis.titles[0],
            held=list(by_stretch.items()),
            unheld=unsupported,
            lost=[gap.slice for gap in every_gap if gap.failed_runs or not gap.estimate],
            gap=self._as_judged(worst),
        )
        return self.say(message, worst)

    def _describe_gaps(self, lines: Sequence[Line]) -> str:
        """Give the gap at the two ends of one curve; or, of several curves, the lowest and the highest."""
        gaps = self._estimated_gaps(*lines)
        is_a_range = len(gaps) > 1 and (len(lines) > 1 or len(self.axis.titles) > 1)
        if is_a_range:
            gaps.sort(key=_value)
        ends = [(gap.slice, self._as_judged(gap)) for gap in dict.fromkeys([gaps[0], gaps[-1]])]
        return self.say(Message("along.sizes", lines=lines, ends=ends, is_a_range=is_a_range), gaps[0])

    def _estimated_gaps(self, *lines: Line) -> list[Comparison]:
        return [self._by_key[gap.key] for line in lines for gap in line.comparisons if gap.estimate]

    def _as_judged(self, gap: Comparison) -> Estimate:
        """A gap's estimate. Under a claim, its interval is the one that holds for all values at once."""
        assert gap.estimate
        if not self._claim:
            return gap.estimate
        family = len(self._families[gap.quantity.kind, gap.variant])
        if not self._claim.variant:
            family *= gap.family
        return replace(gap.estimate, level=gap.estimate.level_among(family), up_to=None)

    # Frames and the table

    def with_places(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add each row's `benchmark` and `along`, and for a heat map its `across`."""
        if not self.axis.titles:
            return frame
        places = []
        for name, kind in with_nones(frame, "slice", "kind"):
            is_a_benchmark = kind in ("gap_slope", "holds_between")
            places.append(Place(name) if is_a_benchmark else self.axis.all_places.get(name, Place(None)))
        columns = pd.DataFrame(map(vars, places), frame.index).astype({"along": float, "across": float})
        return frame.assign(**columns.iloc[:, : 1 + len(self.axis.titles)])

    def board(self) -> Board | None:
        """A row for each line. It has a column for each value, as in a paper, unless those are too many."""
        if not self.axis.titles:
            return None
        is_wide = len(self.axis.titles) == 1 and len(self.axis.texts[0]) <= _MOST_COLUMNS
        caption = Message(
            "along.board",
            is_wide=is_wide,
            has_intervals=self._has_intervals,
            axis=self.axis.titles[0],
            in_doublings=self.axis.in_doublings,
            claim=self._claim,
        )
        rows = [self._row(line, is_wide) for line in self.lines]
        return Board(rows, self.say(caption, self._judge.comparisons[0]))

    def _row(self, line: Line, is_wide: bool) -> dict[str, str]:
        row = {"Arm": self.dataset.label(line.variant)}
        row["Benchmark"] = "average" if line.parts else self.dataset.label(line.benchmark or "")
        if is_wide:
            row |= dict.fromkeys(self.axis.texts[0].values(), "")
            for value, (gap,) in line.gaps.items():
                row[self.axis.texts[0][value]] = self._cell(self._by_key[gap.key])
        else:
            row |= {"Lowest": "no result", "Highest": "no result"}
            if gaps := sorted(self._estimated_gaps(line), key=_value):
                for heading, gap in (("Lowest", gaps[0]), ("Highest", gaps[-1])):
                    place = replace(self.axis.all_places[gap.slice], benchmark=None)
                    row[heading] = f"{self._cell(gap)} at {self.axis.name(place)}"
        slope = self._by_key.get(("gap_slope", line.variant, line.benchmark))
        row["Slope"] = words.amount(slope.estimate, None, True) if slope and slope.estimate else ""
        return row

    def _cell(self, gap: Comparison) -> str:
        if not gap.estimate:
            return "no result"
        text = words.amount(self._as_judged(gap), None, True)
        return f"{text} ({gap.failed_runs} failed)" if gap.failed_runs else text


def _value(gap: Comparison) -> float:
    return gap.estimate.value if gap.estimate else math.nan
