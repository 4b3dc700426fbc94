"""A variant against the baseline: the gap, where it holds, and what it is worth in compute and in size."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric
from archbook.findings import words
from archbook.judge.loss_gaps import FEWEST_SIZES, gap_quantity, ratio_quantity
from archbook.judge.model import Basis, Check, Comparison, Trend, without_interval_if
from archbook.judge.scores import grain
from archbook.stats.estimate import Estimate, verdict
from archbook.stats.surface_contrast import Contrast, PairedGap, paired_gap, same_settings
from archbook.stats.surface_grid import Grid, shared, size_ranks
from archbook.studies.scaling_law import grid_audit
from archbook.studies.scaling_law.arms import OTHER_COST, Arm
from archbook.studies.scaling_law.law_findings import ON_A_LINE, law_obstacle, why_no_law


@dataclass(frozen=True, eq=False)
class Pair:
    """A variant's arm and the baseline's."""

    arm: Arm
    baseline: Arm

    @property
    def arms(self) -> tuple[Arm, Arm]:
        return self.arm, self.baseline

    @cached_property
    def common(self) -> Grid:
        """The settings of size and tokens in the range that both cover."""
        return shared(self.arm.grid, self.baseline.grid) if self._has_runs else self.arm.grid.take([])

    @cached_property
    def paired(self) -> PairedGap | None:
        """The gaps that are measured, where both arms ran the same settings."""
        return paired_gap(self.arm.grid, self.baseline.grid, self.common) if self._has_runs else None

    @cached_property
    def contrast(self) -> Contrast | None:
        """The two fitted laws, over their common range."""
        if self.arm.law and self.baseline.law and len(self.common):
            return Contrast(self.arm.law, self.baseline.law, self.common)
        return None

    @property
    def obstacle(self) -> Message | None:
        """Why the laws cannot be compared away from their own runs."""
        if self._has_runs and not len(self.common):
            return Message("obstacle.grids_apart")
        return law_obstacle(self.arm, along_a_line=True) or law_obstacle(self.baseline, along_a_line=True)

    @property
    def usable_contrast(self) -> Contrast | None:
        """At settings that both arms ran, even laws that cannot be read elsewhere give a gap."""
        return self.contrast if self.paired or not self.obstacle else None

    @property
    def cost_ratio(self) -> float | None:
        """The variant's compute over the baseline's at equal size and tokens, unless they are alike."""
        ratio = self.arm.grid.cost / self.baseline.grid.cost
        return ratio if abs(np.log(ratio)) > OTHER_COST else None

    @cached_property
    def corners(self) -> dict[str, Estimate]:
        """The laws' gap at the shortest and longest runs of the smallest and largest sizes."""
        contrast, common = self.usable_contrast, self.common
        if not contrast:
            return {}
        draws = contrast.gaps()
        return {
            words.model(common.params[row], common.tokens[row]): contrast.estimate(draws[:, row])
            for row in common.corners()
        }

    @cached_property
    def changes(self) -> list[Estimate]:
        """How the gap moves across the grid: by the measured gaps if they can say, and else by the laws."""
        if self.paired and self.paired.drifts:
            return self.paired.drifts
        if not (self.contrast and self.corners):
            return []
        draws = self.contrast.gaps()[:, self.common.corners()].T
        return [self.contrast.estimate(first - second) for first, second in combinations(draws, 2)]

    @property
    def _has_runs(self) -> bool:
        return bool(len(self.arm.grid) and len(self.baseline.grid))


def compare_arms(metric: Metric, pair: Pair, decisions: Decisions) -> list[Comparison]:
    """The gap, the compute multiplier, the effective size, and the gap at each corner."""
    basis = Basis(metric, pair.arm.scores, pair.baseline.scores, decisions=decisions)
    checks: list[Check] = [partial(grid_audit.checkpoints, pair.arms)]
    if not pair.paired:
        checks.append(partial(grid_audit.lengths, pair.arms))
    held_equal = "" if pair.cost_ratio is None else "size"
    # Each finding fills in one of these two blanks. What is read from the laws has their checks too.
    measured = Comparison(
        quantity=gap_quantity("gap", equal=held_equal),
        variant=pair.arm.variant,
        slice=None,
        basis=basis,
        estimate=None,
        summary=Message("loss_gap.summary"),
        checks=checks,
        grain=grain(*basis.arms, relative=True),
        units={arm.variant or "": len(np.unique(size_ranks(arm.grid.params))) for arm in pair.arms},
    )
    by_laws = replace(measured, checks=[*checks, partial(grid_audit.laws, pair.arms, is_a_loss=True)])

    gap = _measured_gap(pair, pair.paired, measured) if pair.paired else _gap_of_laws(pair, by_laws)
    if len(pair.corners) > 1:
        gap = replace(gap, trend=Trend(list(pair.corners.items()), pair.changes))
    at_a_corner = replace(gap_quantity("corner_gap", equal=held_equal), slices=("at", "corners"))
    corners = [
        replace(by_laws, quantity=at_a_corner, slice=name, estimate=estimate)
        for name, estimate in pair.corners.items()
    ]
    return [gap, _compute_multiplier(pair, by_laws), _effective_params(pair, by_laws), *corners]


def unpaired_settings(pair: Pair) -> list[Message]:
    """Notes on the settings that a measured gap leaves out, as only one arm ran them."""
    if not pair.paired:
        return []
    rule, notes = Message("note.unpaired", arm=pair.arm.label), []
    for arm, other in ((pair.arm, pair.baseline), (pair.baseline, pair.arm)):
        grid = arm.grid.merged
        for row in np.flatnonzero(~same_settings(grid, other.grid.merged).any(1)):
            notes.append(rule.about(f"{arm.label} ({words.model(grid.params[row], grid.tokens[row])})"))
    return notes


def change_with_size(pair: Pair) -> Message | None:
    """A remark with the measured gap at a small and a large size, if it clearly changes with size."""
    paired = pair.paired
    if not paired or not paired.by_size or pair.arm.approximate:
        return None
    is_clear = verdict(paired.by_size.interval(len(pair.changes)), (0, np.inf)) != "undecided"
    if not is_clear or abs(paired.by_size.value) < 1e-3:
        return None
    params = paired.places.params
    sizes, counts = size_ranks(params), np.bincount(size_ranks(params))
    # Only of the sizes that were run most, since the extremes of lone runs are largely noise.
    well_run = np.flatnonzero(2 * counts >= counts.max())
    if len(well_run) < 2:
        return None
    small, large = [
        (paired.gaps[sizes == size].mean(), np.median(params[sizes == size])) for size in well_run[[0, -1]]
    ]
    return Message("law.drifts", arm=pair.arm.label, small=small, large=large)


def _gap_of_laws(pair: Pair, blank: Comparison) -> Comparison:
    gap = pair.contrast.estimate(pair.contrast.gaps().mean(1)) if pair.contrast else None
    summary = Message("loss_gap.by_laws", cost=pair.cost_ratio)
    return replace(
        blank, estimate=without_interval_if(pair.obstacle, gap), summary=summary, obstacle=pair.obstacle
    )


def _measured_gap(pair: Pair, paired: PairedGap, blank: Comparison) -> Comparison:
    gap, obstacle = paired.mean, None
    if gap.n < FEWEST_SIZES:
        obstacle = Message("obstacle.few_sizes", count=gap.n, fewest=FEWEST_SIZES)
    return replace(
        blank,
        estimate=without_interval_if(obstacle, gap),
        summary=Message("loss_gap.paired", settings=len(paired.gaps), cost=pair.cost_ratio),
        obstacle=obstacle,
        units={arm.variant or "": gap.n for arm in pair.arms},
    )


def _compute_multiplier(pair: Pair, blank: Comparison) -> Comparison:
    """The baseline's compute over the variant's at equal loss, with each at its best size."""
    checks: list[Check] = [*blank.checks, partial(grid_audit.mean_cost, *pair.arms)]
    blank = replace(blank, quantity=ratio_quantity("compute_multiplier"), grain=None, checks=checks)
    if pair.obstacle or not pair.contrast:
        return _no_ratio(blank, pair.obstacle or why_no_law(pair.arm))
    match = pair.contrast.compute_multiplier()
    if not pair.contrast.holds(match):
        return _no_ratio(blank, Message("obstacle.beyond_size"))
    spent, needed = (
        pair.arm.grid.cost * np.prod(match.variant_run),
        pair.baseline.grid.cost * np.prod(match.baseline_run),
    )
    summary = Message("ratio.matched", spent=f"{words.short(spent)} FLOPs", needed=needed, suffix="")
    return replace(blank, estimate=pair.contrast.estimate(match.log_ratio, in_logs=True), summary=summary)


def _effective_params(pair: Pair, blank: Comparison) -> Comparison:
    """The baseline's parameters over the variant's, at equal loss and tokens."""
    blank = replace(blank, quantity=ratio_quantity("effective_params"), grain=None)
    if pair.obstacle or not pair.contrast:
        return _no_ratio(blank, pair.obstacle or why_no_law(pair.arm))
    # A law along a line will do only if the line is one token budget, so that size is all that changes.
    if law_obstacle(pair.baseline) and size_ranks(pair.baseline.grid.tokens).any():
        return _no_ratio(blank, ON_A_LINE)
    match = pair.contrast.effective_params()
    if not pair.contrast.holds(match):
        return _no_ratio(blank, Message("obstacle.beyond_size"))
    summary = Message(
        "ratio.matched",
        spent=words.model(*match.variant_run),
        needed=match.baseline_run[0],
        suffix=" parameters",
    )
    return replace(blank, estimate=pair.contrast.estimate(match.log_ratio, in_logs=True), summary=summary)


def _no_ratio(blank: Comparison, obstacle: Message) -> Comparison:
    return replace(blank, summary=Message("any.summary"), obstacle=obstacle)
