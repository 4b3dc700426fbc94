"""What a study measures, and what a claim makes of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from archbook.findings.checks import AuditEntry, Check
from archbook.runs import InputFile
from archbook.stats.estimate import LEVEL, Estimate, Interval, Verdict

Role = Literal["primary", "secondary", "exploratory"]


@dataclass(frozen=True)
class Quantity:
    """A kind of finding."""

    kind: str
    name: str
    unit: str | None
    replicate: str
    """The independent unit that `n` counts, in the singular: size, seed or subject."""
    no_effect: float = 0.0
    slices: tuple[str, str] = ("at", "slices")
    """The preposition that a slice takes, and the word for several."""
    within: str | None = None
    above: str | None = None
    below: str | None = None
    """How claims read, with {variant}, {baseline} and {margin}; `above` and `below` are about no effect."""
    words: Mapping[str, str] = field(default_factory=dict)
    """Further names for those wordings, which may be a user's text."""
    higher_is_better: bool | None = None
    """For the variant. Where it is not known, failed runs in either arm count against any verdict."""
    no_worse: str | None = None
    """How a claim of `no_worse` reads, as `within` does."""
    alone: bool = False
    """It is of one arm's runs, and has no baseline."""
    every: str | None = None
    """How all the slices read, where their count and name would not be plain."""

    @property
    def is_comparison(self) -> bool:
        """Whether `no_effect` means anything, as it does not for an arm's own mean or a fitted exponent."""
        return bool(self.within or self.above or self.below or self.no_effect or "gap" in self.kind)


@dataclass(frozen=True)
class Obstacle:
    """Why a design cannot test any claim about a measurement, and what to run so that it can."""

    reason: str
    next_step: str
    detail: str = ""
    """A further sentence, for what differs from one slice to the next."""


def limited_by(obstacle: Obstacle | None, estimate: Estimate) -> Estimate:
    """The estimate, less its interval if the design allows none."""
    return estimate.without_interval() if obstacle else estimate


@dataclass(frozen=True, eq=False)
class Measurement:
    """One quantity for one variant and slice, before any claim is made about it."""

    quantity: Quantity
    variant: str | None
    slice: str | None
    estimate: Estimate | None
    summary: str
    """One sentence on what the runs did."""
    obstacle: Obstacle | None = None
    caveat: str | None = None
    failed_runs: int = 0
    compared: str | None = None
    """Where the runs were read, as in `averaged over steps 90 to 112`."""
    checks: Sequence[Check] | None = None
    """The audit. The result makes one for a measurement that has none."""
    family: int = 1
    """How many variants are judged at once, on simultaneous intervals."""
    units: Mapping[str, int] = field(default_factory=dict)
    """How many independent units each arm has: the variant, then the baseline."""
    untuned: Estimate | None = None
    """Where settings were chosen on these runs: the estimate that fresh runs would be judged as."""


@dataclass(frozen=True)
class Need:
    """The further units, for each arm, that would settle a claim with this chance."""

    unit: str
    more: dict[str, int]
    power: float


@dataclass(frozen=True)
class Finding:
    """One row of `findings.json`; docs/reference.md explains each field."""

    study: str
    dataset: str | None
    variant: str | None
    baseline: str | None
    slice: str | None
    kind: str
    quantity: str
    estimate: float | None
    unit: str | None
    interval: Interval | None
    simultaneous_interval: Interval | None
    n: int | None
    method: str | None
    failed_runs: int
    summary: str
    caveat: str | None
    testable: bool
    inputs: tuple[InputFile, ...]
    level: float = LEVEL
    claim: str | None = None
    region: Interval | None = None
    role: Role | None = None
    implied: bool = False
    post_hoc: bool = False
    judged_on: Literal["pointwise", "simultaneous"] | None = None
    verdict: Verdict | None = None
    expected: Verdict | None = None
    reason: str | None = None
    next_step: str | None = None
    compared: str | None = None
    audit: tuple[AuditEntry, ...] = ()
    need: Need | None = None

    @property
    def judged_interval(self) -> Interval | None:
        """The one that its verdict rests on."""
        return (self.judged_on == "simultaneous" and self.simultaneous_interval) or self.interval

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an open end is null. Ten digits hide what differs between processors."""
        return {key: _jsonable(value) for key, value in asdict(self).items()}


def _jsonable(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_jsonable(part) for part in value]
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value
