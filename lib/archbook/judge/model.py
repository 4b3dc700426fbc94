"""The types that pass between a study, the audit and the verdict.

A study returns a `Comparison`: an estimate of one `Quantity`, with the `Basis` of scores that it rests on.
The audit pairs it with a claim as a `Case`, and each check answers with a `CheckResult` or a `Concern`.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from archbook.common.choices import Choice, Decisions, SpecKeys
from archbook.common.errors import InputError
from archbook.common.notes import Message
from archbook.data import Claim, Dataset
from archbook.data.model import Metric, Run, Setting
from archbook.judge.scores import Scores, at_last
from archbook.stats.estimate import Estimate, Interval, verdict

Status = Literal["passed", "warning", "accepted", "failed"]
"""The outcome of a check, from best to worst."""
Side = Literal["variant", "baseline"]
Favoured = Literal["variant", "baseline", "either", "neither"]
ComparisonKey = tuple[str, str | None, str | None]
"""The kind of quantity, the variant and the slice."""

SIDES: tuple[Side, Side] = "variant", "baseline"
ON_BENCHMARKS = "on", "benchmarks"
"""A `Quantity.slices` for slices that are benchmarks."""
TEST_ITEMS = "document", "problem"
"""Units on which finished models are evaluated."""


def other_side(side: Side) -> Side:
    return "baseline" if side == "variant" else "variant"


class Refusal(InputError):
    """Bad input, as a code under `[refusal]` in findings/sentences/ and its facts."""

    def __init__(self, code: str, /, **facts: Any) -> None:
        self.message = Message(f"refusal.{code}", **facts)


class CheckResult(Message):
    """What one check found. Its `name` is its audit's, which by default is the first part of its code."""

    def __init__(self, status: Status, code: str, /, *, audit: str = "", **facts: Any) -> None:
        super().__init__(code, **facts)
        self.status = status
        self.name = audit or code.partition(".")[0]


class Concern(Message):
    """Something amiss that a check noticed. The audit decides whether it could have made the winner win.

    `favours` is the arm that it could have flattered: "either" if that is unknown, and "neither" if it can
    move neither the estimate nor the interval. Where its effect can be worked out, `without` has the
    intervals that the comparison might have without it, and the verdict stands if they all give it too.
    """

    def __init__(
        self,
        code: str,
        /,
        *,
        favours: Favoured = "either",
        without: Sequence[Interval | None] = (),
        **facts: Any,
    ) -> None:
        super().__init__(code, **facts)
        self.favours, self.without = favours, without


Budget = CheckResult | Concern
"""What the arms' lengths mean for the audit."""


@dataclass(frozen=True)
class Quantity:
    """What is estimated, such as the gap in final loss, and how to speak of it."""

    kind: str
    """The key by which claims and findings.json name it."""
    name: str | Message
    """Plain text; or a code `TABLE.name` in findings/sentences/, where `TABLE.claim` words its claims."""
    unit: str | None
    replicate: str
    """The independent unit that `n` counts, in the singular: size, seed or subject."""
    no_effect: float = 0.0
    """Its value where the arms do not differ: 0 for a gap, and 1 for a ratio."""
    slices: tuple[str, str] = ("at", "slices")
    """The preposition that a slice takes, and the word for several."""
    within: str | None = None
    """How a claim of a margin reads, with {variant}, {baseline} and {margin}. No verdict depends on it."""
    above: str | None = None
    """Likewise for a claim that it is above `no_effect`."""
    below: str | None = None
    """Likewise for a claim that it is below `no_effect`."""
    words: Mapping[str, str] = field(default_factory=dict)
    """Further {names} for those wordings. Their values may be a user's text."""
    higher_is_better: bool | None = None
    """Whether a higher value favours the variant. If unknown, failed runs count against any verdict."""
    no_worse: str | None = None
    """How a claim of `no_worse` reads, as `within` does."""
    alone: bool = False
    """Whether it describes one arm alone, as a fitted exponent does, and so has no baseline."""
    every: str | Message | None = None
    """How "in all the slices" reads, where their count and name would not be plain."""

    @property
    def is_comparison(self) -> bool:
        """Whether it sets the variant against the baseline, so that `no_effect` means something."""
        # An arm's own mean is not `alone`, since its stored finding names the baseline.
        return not self.alone and self.kind != "mean"

    def region(self, claim: Claim) -> Interval:
        """The range of values in which the claim is true."""
        if claim.margin is not None:
            return self.no_effect - claim.margin, self.no_effect + claim.margin
        if claim.above is not None:
            return claim.above, math.inf
        if claim.below is not None:
            return -math.inf, claim.below
        if self.higher_is_better is None:
            raise Refusal("no_direction", quantity=self)
        edge = self.no_effect if claim.target is None else claim.target
        slack = claim.no_worse or 0
        if self.higher_is_better:
            return edge - slack, math.inf
        return -math.inf, edge + slack


@dataclass(frozen=True)
class Tried:
    """One arm at one setting."""

    variant: str
    cell: str | None
    """The size, budget or task, where each is tuned by itself."""
    settings: Mapping[str, Setting]
    name: str
    regret: float
    """How much worse it scored than the setting that was chosen. NaN if it has no sound result."""
    error: float = 0
    """The standard error of its score, where seeds show one."""
    hidden_lead: float = 0
    """By how much it would have beaten the chosen one, but for seeds that collapsed."""
    is_chosen: bool = False
    is_unseen: bool = False
    """Whether its runs were all cut off before they showed anything."""


@dataclass(frozen=True, eq=False)
class Basis:
    """The scores that a comparison rests on, and how they were read."""

    metric: Metric
    variant_arm: Scores
    baseline_arm: Scores = field(default_factory=Scores)
    place: str | Message | None = None
    """Where the runs were read, as in "at step 2,000"."""
    budget: Budget | None = None
    """What reading the runs showed about how long each arm trained."""
    decisions: Decisions = field(default_factory=Decisions)
    notes: Sequence[Message | str] = ()
    grid: Sequence[Tried] = ()
    """Where the arms were tuned, each setting that they tried."""
    reader: Callable[[Sequence[Run]], Scores] = field(default=at_last)
    """Scores other runs at the same place."""
    on_a_grid: bool = False
    """Whether each size was run to several token budgets, and counts once."""

    @property
    def arms(self) -> tuple[Scores, Scores]:
        """The variant's scores, then the baseline's."""
        return self.variant_arm, self.baseline_arm

    def arm(self, side: Side) -> Scores:
        return self.variant_arm if side == "variant" else self.baseline_arm

    @property
    def runs(self) -> list[Run]:
        """The runs of both arms, including those that failed."""
        return [*self.variant_arm.runs, *self.baseline_arm.runs]

    @property
    def has_summaries(self) -> bool:
        """Whether some runs are known only by their mean and standard deviation."""
        return any(run.summary for run in self.runs)

    @property
    def usual_score(self) -> float:
        """The mean size of both arms' scores."""
        return fmean([abs(value) for arm in self.arms for value in arm.values] or [math.nan])

    @property
    def trained_runs(self) -> list[list[Run]]:
        """Each arm's runs that have a score. Finished models that were only evaluated are left out."""
        return [[score.run for score in arm.scores if len(score.run.y)] for arm in self.arms]


@dataclass(frozen=True)
class Trend:
    """How a gap varies over its range: its value at each named end, and estimates of its change."""

    ends: Sequence[tuple[str | Message, Estimate]]
    changes: Sequence[Estimate]


@dataclass(frozen=True, eq=False)
class Comparison:
    """One quantity for one variant and slice, before any claim is made about it."""

    quantity: Quantity
    variant: str | None
    slice: str | None
    basis: Basis
    estimate: Estimate | None
    summary: str | Message
    """One sentence on what the runs did."""
    obstacle: Message | None = None
    """Why the design cannot test any claim about it."""
    caveats: Sequence[str | Message | None] = ()

    # For the audit.
    checks: Sequence["Check"] = ()
    """The study's own checks, beside those that every comparison gets."""
    grain: float | None = None
    """What one unit of rounding in the scores is worth in the estimate, where that is known."""
    ceiling: float = math.inf
    """The top of the scale, where the estimate is in the unit of scores that run from zero to it."""
    trend: Trend | None = None
    lost: int = 0
    """The number of failed runs, where the basis does not show them all."""
    at_worst: Callable[[Side], float] | None = None
    """The estimate, had a side's failed runs done as badly as any could."""
    family: int = 1
    """How many variants are judged at once, on simultaneous intervals."""

    # For advice on what to run next.
    units: Mapping[str, int] = field(default_factory=dict)
    """How many independent units each arm has, by the arm's name, where its scores do not show that."""
    runs_per_arm: Sequence[int] = ()
    """The same counts, but only where the units are runs or pairs of them, and so may arrive one by one."""
    path: Callable[[int], Estimate | None] | None = None
    """Given a count, the estimate from that many of each arm's first runs."""
    untuned: Estimate | None = None
    """Where settings were chosen on these runs: the estimate without the allowance for that."""
    advice: Message | None = None
    """What to do about noise, where more units would not narrow the interval as usual."""

    minor: bool = False
    """Whether a brief answer leaves it out, unless it is claimed or of the study's main kind."""

    @property
    def key(self) -> ComparisonKey:
        return self.quantity.kind, self.variant, self.slice

    @property
    def failed_runs(self) -> int:
        return max(self.lost, sum(arm.failed for arm in self.basis.arms))

    def interval(self, family: int = 1) -> Interval | None:
        """The interval that a verdict may rest on; None if there is an obstacle."""
        if self.obstacle or not self.estimate:
            return None
        return self.estimate.interval(family)

    def choices(self, dataset: Dataset) -> list[Choice]:
        """The choices that bear on it: the dataset's about its two arms, then those made in reading them."""
        arms = {self.variant, dataset.spec.baseline, ""}
        relevant = [choice for choice in dataset.decisions.choices if not choice.arms or choice.arms & arms]
        return relevant + self.basis.decisions.choices


@dataclass(eq=False)
class Case:
    """What a check is given: a comparison, a claim, and the verdict that the interval alone gives."""

    dataset: Dataset
    comparison: Comparison
    claim: Claim | None
    family: int
    """How many intervals must hold at once."""
    controls: Sequence[Comparison]
    """The same quantity, in the slices where the change should do nothing."""
    with_keys: Callable[[SpecKeys], "Case | None"]
    """The same case with further keys of dataset.yml; None if the data cannot be read that way."""

    def __post_init__(self) -> None:
        claim, comparison = self.claim, self.comparison
        self.spec = self.dataset.spec
        self.basis = comparison.basis
        self.quantity = comparison.quantity
        self.estimate = comparison.estimate
        self.region = self.quantity.region(claim) if claim else (self.quantity.no_effect, math.inf)
        """The claimed range. With no claim it is "above no effect", as an answer still says who is ahead."""
        self.interval = comparison.interval(self.family)
        self.outcome = verdict(self.interval, self.region)
        """The verdict before the audit."""
        self.is_decided = claim is not None and self.outcome != "undecided"
        """Whether there is a claim, and the interval supports or contradicts it."""

    def is_overturned_by(self, interval: Interval | None) -> bool:
        """Whether a decided claim would get another verdict from that interval."""
        return self.is_decided and verdict(interval, self.region) != self.outcome

    def interval_of(self, other: Estimate | None) -> Interval | None:
        """Another estimate's interval, at the level at which this case is judged."""
        return other.at(self.estimate.level_among(self.family)) if self.estimate and other else None

    def shifted(self, by: float) -> Interval | None:
        """The case's interval, moved by that much."""
        if self.interval is None:
            return None
        return self.interval[0] + by, self.interval[1] + by

    def interval_under(self, other: "Case") -> Interval | None:
        """The interval of another reading. If that leaves too few runs for one, it borrows this case's."""
        if other.interval or not (self.estimate and other.estimate):
            return other.interval
        return self.shifted(other.estimate.value - self.estimate.value)

    def without_gain(self, favoured: Favoured, gain: float) -> list[Interval | None]:
        """The interval, had that arm scored worse by `gain`. Empty where that is unknown, as for a ratio."""
        kind, metric = self.quantity.kind, self.basis.metric
        is_in_scores = ("gap" in kind and kind != "gap_trend") or kind in ("mean", "iqm")
        if self.quantity.no_effect or not is_in_scores:
            return []
        shift = gain * metric.sign
        if self.quantity.unit == "%" and metric.unit != "percent":
            shift *= 100 / (self.basis.usual_score or math.nan)
        if not math.isfinite(shift):
            return []
        if favoured == "variant":
            return [self.shifted(-shift)]
        if favoured == "baseline":
            return [self.shifted(shift)]
        return [self.shifted(-shift), self.shifted(shift)]

    def rests_on(self, side: Side) -> bool:
        """Whether the verdict could fall if that arm were worse than it seems, as the winner's could."""
        higher_is_better = self.quantity.higher_is_better
        if higher_is_better is None or self.basis.metric.direction == "unknown" or not self.interval:
            return True
        floor, ceiling = self.region
        if self.outcome == "supported" and math.isfinite(ceiling - floor):
            return True  # either arm could move the gap out of a margin
        is_higher = self.interval[0] >= ceiling if self.outcome == "contradicted" else math.isinf(ceiling)
        winner = "variant" if is_higher == higher_is_better else "baseline"
        return side == winner


Check = Callable[[Case], Iterable[CheckResult | Concern]]


def without_interval_if(obstacle: Message | None, estimate: Estimate | None) -> Estimate | None:
    """The estimate, without its interval if there is an obstacle."""
    return estimate.without_interval() if obstacle and estimate else estimate


def baseline_and_variants(
    dataset: Dataset, table: str = "main", *, has_a_law_instead: bool = False
) -> tuple[str, list[str]]:
    """The name of the baseline and those of the other arms. A table that lacks either is refused."""
    names = [str(name) for name in dataset.tables[table]["variant"].cat.categories]
    baseline = dataset.spec.baseline or ""
    if baseline not in names and not has_a_law_instead:
        raise Refusal("no_baseline", table=table, names=names)
    if names == [baseline]:
        raise Refusal("no_variant", table=table)
    return baseline, [name for name in names if name != baseline]
