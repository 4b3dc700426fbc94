"""A variant against the baseline: the gap, where it holds, and what it is worth in compute and in size."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from archbook.analysis.loss_gaps import EFFECTIVE_PARAMS, gap_quantity, gap_sentence
from archbook.analysis.scaling_findings import MULTIPLIER
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity, limited_by
from archbook.phrases import listed
from archbook.runs import Dataset
from archbook.stats.estimate import Estimate, verdict
from archbook.stats.surface_contrast import Contrast, Match, PairedGap, paired_gap, same_settings
from archbook.stats.surface_grid import Grid, rungs, shared
from archbook.studies.scaling_law.arms import Arm, place
from archbook.studies.scaling_law.grid_audit import audited_pair, check_lengths, check_trend
from archbook.studies.scaling_law.law_findings import ON_A_LINE, doubt, no_law, stated, unfit

GAP = replace(gap_quantity("gap", "loss gap"), replicate="run")
CORNER_GAP = replace(
    GAP, kind="corner_gap", name="loss gap at a corner of the grid", slices=("at", "corners")
)
COMPUTE = replace(MULTIPLIER, replicate="run")
EFFECTIVE = replace(EFFECTIVE_PARAMS, replicate="run")

_APART = Obstacle(
    "the two arms' runs cover no common range of size and tokens.",
    "Run both arms at the same sizes and token budgets.",
)
_FEW_PAIRS = Obstacle(
    "an interval needs 3 settings that both arms ran.",
    "Run both arms at more sizes or token budgets. To compare seeds of one model, use the study ablation.",
)
_UNREACHED = Obstacle(
    "the baseline would reach this loss outside the range of its runs.",
    "Run the baseline at more sizes, on both sides of the variant's.",
)
_MOST_NAMED = 6


@dataclass(frozen=True, eq=False)
class Pair:
    ours: Arm
    theirs: Arm

    @cached_property
    def common(self) -> Grid:
        return shared(self.ours.grid, self.theirs.grid) if self._has_runs else self.ours.grid.take([])

    @cached_property
    def paired(self) -> PairedGap | None:
        return paired_gap(self.ours.grid, self.theirs.grid, self.common) if self._has_runs else None

    @cached_property
    def contrast(self) -> Contrast | None:
        ours, theirs = self.ours.law, self.theirs.law
        return Contrast(ours, theirs, self.common) if ours and theirs and len(self.common) else None

    @property
    def obstacle(self) -> Obstacle | None:
        """To reading either law away from its own runs."""
        if self._has_runs and not len(self.common):
            return _APART
        return unfit(self.ours, along_a_line=True) or unfit(self.theirs, along_a_line=True)

    @property
    def has_a_map(self) -> bool:
        """At settings that both arms ran, even a law that cannot be read elsewhere gives a gap."""
        return bool(self.contrast and (self.paired or not self.obstacle))

    @cached_property
    def corners(self) -> dict[str, Estimate]:
        """The laws' gap at the shortest and longest runs of the smallest and largest sizes."""
        if not (self.contrast and self.has_a_map):
            return {}
        common, draws = self.common, self.contrast.gaps()
        return {
            place(common.params[i], common.tokens[i]): self.contrast.estimate(draws[:, i])
            for i in common.corners()
        }

    @cached_property
    def changes(self) -> list[Estimate]:
        """How the gap moves across the grid: by the measured gaps if they can say, and else by the laws."""
        if self.paired and self.paired.drifts:
            return self.paired.drifts
        if not (self.contrast and self.corners):
            return []
        draws = self.contrast.gaps()[:, self.common.corners()].T
        return [self.contrast.estimate(one - other) for one, other in combinations(draws, 2)]

    @property
    def where_it_holds(self) -> str | None:
        """The measured gap at two sizes, where it clearly changes with size."""
        if not (self.paired and (drifts := self.paired.drifts)) or self.ours.approximate:
            return None
        if (
            verdict(drifts[0].interval(len(drifts)), (0, np.inf)) == "undecided"
            or abs(drifts[0].value) < 1e-3
        ):
            return None
        params = self.paired.places.params
        sizes = [rungs(params) == rank for rank in range(rungs(params).max() + 1)]
        # Of the sizes that were run most, since the extremes of lone runs are largely noise.
        sizes = [rows for rows in sizes if 2 * rows.sum() >= max(map(sum, sizes))]
        if len(sizes) < 2:
            return None
        small, large = (
            f"{words.number(self.paired.gaps[rows].mean())}% at {words.short(np.median(params[rows]))}"
            for rows in (sizes[0], sizes[-1])
        )
        return f"The gap of {self.ours.label} changes with size: it is {small} parameters, and {large}."

    @property
    def _has_runs(self) -> bool:
        return bool(len(self.ours.grid) and len(self.theirs.grid))


def compared(dataset: Dataset, pair: Pair) -> list[Measurement]:
    """The gap, the compute multiplier, the effective size, and the gap at each corner."""
    arms, trend = (pair.ours, pair.theirs), check_trend(pair.corners, pair.changes)
    lengths = None if pair.paired else check_lengths(*arms)
    return [
        audited_pair(dataset, *arms, _gap(dataset, pair), trend, lengths),
        *(audited_pair(dataset, *arms, _ratio(pair, ratio), lengths) for ratio in (COMPUTE, EFFECTIVE)),
        *(audited_pair(dataset, *arms, corner, lengths) for corner in _corners(dataset, pair)),
    ]


def unpaired(pair: Pair) -> str | None:
    """A note on the settings that the mean gap leaves out."""
    if not pair.paired:
        return None
    alone = [
        f"{arm.label} ({place(grid.params[row], grid.tokens[row])})"
        for arm, other in ((pair.ours, pair.theirs), (pair.theirs, pair.ours))
        for grid in [arm.grid.merged]
        for row in np.flatnonzero(~same_settings(grid, other.grid.merged).any(1))
    ]
    said = f"In the laws, but not in the mean gap of {pair.ours.label}, as only one arm ran them"
    return f"{said}: {listed(alone, _MOST_NAMED)}." if alone else None


def _gap(dataset: Dataset, pair: Pair) -> Measurement:
    ours, theirs, contrast = pair.ours, pair.theirs, pair.contrast
    caveat, units = None, {}
    gap: Estimate | None
    if pair.paired:
        gap = pair.paired.mean
        obstacle = _FEW_PAIRS if gap.n < 3 else None
        opening = (
            f"Over the {gap.n} settings of size and tokens that both ran"
            if gap.n > 1
            else "At the one setting that both ran"
        )
        units = {arm.variant or "": gap.n for arm in (ours, theirs)}
    else:
        gap, caveat = contrast.estimate(contrast.gaps().mean(1)) if contrast else None, doubt(ours, theirs)
        obstacle, opening = pair.obstacle, "Over the range that both cover" if gap else ""
    gap = gap and limited_by(obstacle, gap)
    summary = gap_sentence(dataset, ours.variant or "", gap, opening)
    return Measurement(GAP, ours.variant, None, gap, summary, obstacle, caveat, units=units)


def _ratio(pair: Pair, quantity: Quantity) -> Measurement:
    ours, theirs, contrast, obstacle = pair.ours, pair.theirs, pair.contrast, pair.obstacle
    # Along a line of one token budget, size is all that changes.
    if quantity is EFFECTIVE and not obstacle and unfit(theirs) and rungs(theirs.grid.tokens).any():
        obstacle = ON_A_LINE
    match = None
    if contrast and not obstacle:
        match = contrast.compute_multiplier() if quantity is COMPUTE else contrast.effective_params()
        obstacle = None if contrast.holds(match) else _UNREACHED
    if obstacle or not (contrast and match):
        summary = f"These runs give no {quantity.name} for {ours.label}."
        return Measurement(quantity, ours.variant, None, None, summary, obstacle or no_law(ours))
    ratio = contrast.estimate(match.log_ratio, in_logs=True)
    summary = f"For {ours.label}, the {quantity.name} is {stated(ratio)}: {_matching(pair, match, quantity)}."
    return Measurement(quantity, ours.variant, None, ratio, summary, None, doubt(ours, theirs))


def _matching(pair: Pair, match: Match, quantity: Quantity) -> str:
    ours, theirs = pair.ours, pair.theirs
    if quantity is EFFECTIVE:
        need = f"{words.short(match.theirs[0])} parameters"
        return f"to match it at {place(*match.ours)}, {theirs.label} would need {need}"
    spent, need = (
        words.short(arm.grid.cost * np.prod(run)) for arm, run in ((ours, match.ours), (theirs, match.theirs))
    )
    return f"to match it at {spent} FLOPs, {theirs.label} would need {need}"


def _corners(dataset: Dataset, pair: Pair) -> list[Measurement]:
    variant, caveat = pair.ours.variant or "", doubt(pair.ours, pair.theirs)
    return [
        Measurement(
            CORNER_GAP, variant, where, gap, gap_sentence(dataset, variant, gap, f"At {where}"), caveat=caveat
        )
        for where, gap in pair.corners.items()
    ]
