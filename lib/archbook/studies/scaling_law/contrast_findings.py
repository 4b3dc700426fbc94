"""A variant against the baseline: the gap, where it holds, and what it is worth in compute and in size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, permutations

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric
from archbook.findings import words
from archbook.judge.loss_gaps import FEWEST_SIZES, gap_quantity, ratio_quantity
from archbook.judge.model import Basis, Check, Comparison, Trend, without_interval_if
from archbook.judge.scores import grain
from archbook.stats.estimate import Estimate, verdict
from archbook.stats.surface_contrast import Contrast, Match, PairedGap, paired_gap, same_settings
from archbook.stats.surface_grid import Grid, shared, size_ranks
from archbook.studies.scaling_law import audit
from archbook.studies.scaling_law.arms import OTHER_COST, Arm
from archbook.studies.scaling_law.law_findings import ON_A_LINE, law_obstacle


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
        return shared(self.arm.grid, self.baseline.grid)

    @cached_property
    def paired(self) -> PairedGap | None:
        """The gaps that are measured, where both arms ran the same settings."""
        return paired_gap(self.arm.grid, self.baseline.grid, self.common)

    @cached_property
    def contrast(self) -> Contrast | None:
        """The two fitted laws, over their common range."""
        if self.arm.law and self.baseline.law and len(self.common):
            return Contrast(self.arm.law, self.baseline.law, self.common)
        return None

    @property
    def obstacle(self) -> Message | None:
        """Why the laws cannot be compared away from their own runs."""
        if self.arm.finished and self.baseline.finished and not len(self.common):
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


def pairs_of(arms: Sequence[Arm], baseline: str | None) -> list[Pair]:
    """Each other arm with the baseline, if there is one."""
    return [
        Pair(arm, other) for arm, other in permutations(arms, 2) if baseline and other.variant == baseline
    ]


def compare_arms(metric: Metric, pair: Pair, decisions: Decisions) -> list[Comparison]:
    """The gap, the compute multiplier, the effective size, and the gap at each corner."""
    basis = Basis(metric, pair.arm.scores, pair.baseline.scores, decisions=decisions)
    checks: list[Check] = [partial(audit.laws, pair.arms, is_a_loss=True)]
    if not pair.paired:
        checks.append(partial(audit.lengths, pair.arms))
    held_equal = "size" if pair.cost_ratio else ""
    mean_gap = pair.contrast.estimate(pair.contrast.gaps().mean(1)) if pair.contrast else None
    by_laws = Comparison(
        quantity=gap_quantity("gap", equal=held_equal),
        variant=pair.arm.variant,
        slice=None,
        basis=basis,
        estimate=without_interval_if(pair.obstacle, mean_gap),
        summary=Message("loss_gap.by_laws", cost=pair.cost_ratio),
        obstacle=pair.obstacle,
        checks=checks,
        grain=grain(*basis.arms, relative=True),
        units={arm.variant or "": len(set(arm.grid.sizes)) for arm in pair.arms},
    )
    gap = _measured_gap(pair, pair.paired, by_laws) if pair.paired else by_laws

    corners, changes = _corners(pair)
    if len(corners) > 1:
        gap = replace(gap, trend=Trend(corners, changes))
    quantity = replace(gap_quantity("corner_gap", equal=held_equal), slices=("at", "corners"))
    at_a_corner = replace(by_laws, quantity=quantity, summary=Message("loss_gap.summary"), obstacle=None)
    at_corners = [replace(at_a_corner, slice=name, estimate=estimate) for name, estimate in corners]
    return [gap, *_ratios(pair, by_laws), *at_corners]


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
    if not paired or not paired.by_size:
        return None
    is_clear = verdict(paired.by_size.interval(len(paired.drifts)), (0, np.inf)) != "undecided"
    if not is_clear or abs(paired.by_size.value) < 1e-3:
        return None
    params, sizes = paired.places.params, paired.places.sizes
    counts = np.bincount(sizes)
    # Only of the sizes that were run most, since the extremes of lone runs are largely noise.
    well_run = np.flatnonzero(2 * counts >= counts.max())
    if len(well_run) < 2:
        return None
    small, large = [
        (paired.gaps[sizes == size].mean(), np.median(params[sizes == size])) for size in well_run[[0, -1]]
    ]
    return Message("law.drifts", arm=pair.arm.label, small=small, large=large)


def _measured_gap(pair: Pair, paired: PairedGap, by_laws: Comparison) -> Comparison:
    gap, obstacle = paired.mean, None
    if gap.n < FEWEST_SIZES:
        obstacle = Message("obstacle.few_sizes", count=gap.n, fewest=FEWEST_SIZES)
    return replace(
        by_laws,
        estimate=without_interval_if(obstacle, gap),
        summary=Message("loss_gap.paired", settings=len(paired.gaps), cost=pair.cost_ratio),
        obstacle=obstacle,
        checks=[partial(audit.checkpoints, pair.arms)],
        units=dict.fromkeys(by_laws.units, gap.n),
    )


def _corners(pair: Pair) -> tuple[list[tuple[str, Estimate]], list[Estimate]]:
    """The laws' gap at each corner of the grid, and how the gap moves: as measured, or else by the laws."""
    contrast, common = pair.usable_contrast, pair.common
    if not contrast:
        return [], []
    gaps = contrast.gaps()
    draws = {words.model(common.params[row], common.tokens[row]): gaps[:, row] for row in common.corners()}
    corners = [(name, contrast.estimate(draws[name])) for name in draws]
    if pair.paired and pair.paired.drifts:
        return corners, pair.paired.drifts
    return corners, [contrast.estimate(first - second) for first, second in combinations(draws.values(), 2)]


def _ratios(pair: Pair, by_laws: Comparison) -> list[Comparison]:
    """The baseline's compute over the variant's at equal loss, each at its best size; then its parameters."""
    blank = replace(by_laws, estimate=None, summary=Message("any.summary"), grain=None)
    checks: list[Check] = [*blank.checks, partial(audit.mean_cost, *pair.arms)]
    multiplier = replace(blank, quantity=ratio_quantity("compute_multiplier"), checks=checks)
    size = replace(blank, quantity=ratio_quantity("effective_params"))
    contrast = pair.contrast
    if pair.obstacle or not contrast:
        return [multiplier, size]

    def matched(blank: Comparison, match: Match, amount: float, **facts: str) -> Comparison:
        if not contrast.holds(match):
            return replace(blank, obstacle=Message("obstacle.beyond_size"))
        ratio = contrast.estimate(match.log_ratio, in_logs=True)
        return replace(
            blank, estimate=ratio, summary=Message("ratio.matched", needed=amount * ratio.value, **facts)
        )

    match = contrast.compute_multiplier()
    flops = pair.arm.grid.cost * match.variant_run.prod()
    multiplier = matched(multiplier, match, flops, spent=f"{words.short(flops)} FLOPs", suffix="")
    # A law along a line will do only if the line is one token budget, so that size is all that changes.
    if law_obstacle(pair.baseline) and size_ranks(pair.baseline.grid.tokens).any():
        return [multiplier, replace(size, obstacle=ON_A_LINE)]
    match = contrast.effective_params()
    params, tokens = match.variant_run
    return [multiplier, matched(size, match, params, spent=words.model(params, tokens), suffix=" parameters")]
