"""The checks that only a grid of sizes and tokens, or an IsoFLOP sweep, allows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from archbook.data.model import group_by
from archbook.data.runs.grids import evenly_spaced
from archbook.judge.model import Case, CheckResult, Concern, Favoured
from archbook.stats.surface_contrast import MOSTLY
from archbook.stats.valleys import REACH, Valley
from archbook.studies.scaling_law.arms import OTHER_COST, Arm
from archbook.studies.scaling_law.profiles import Profile, size_of

_CHECKPOINTS = 8
"""This many evenly spaced budgets of one size are unlikely to be separate runs."""
_WRONG_FORM = 2
"""Among the runs, a law of the wrong form is off by less than this many half-widths, in simulations."""
_LESS_VARIED = 1.3
"""The best of a few tries varies about this many times less than one try, so it understates the noise."""
_SAME_COMPUTE = 0.03
_STEEPEST = 10
"""Per cent of loss for each e-fold of compute. Language models gain less."""

Weights = Mapping[Profile, float]
"""The weight of each profile's minimum in an estimate."""


# On a grid


def lengths(arms: Sequence[Arm], _: Case) -> Iterator[CheckResult]:
    """Where arms cannot be paired, a run that was cut short would pass for a shorter one.

    So unless the runs are known to be complete, each arm must mostly have budgets that the other has too.
    """
    if all(len(run.x) <= 1 or run.complete for arm in arms for run in arm.finished):
        return
    grid, other = (arm.grid for arm in arms)
    same_tokens = np.isclose(grid.tokens[:, None], other.tokens, rtol=0.02)
    same_ratio = np.isclose(grid.ratios[:, None], other.ratios, rtol=0.02)
    alike = same_tokens | same_ratio
    if alike.size and min(alike.any(0).mean(), alike.any(1).mean()) < MOSTLY:
        yield CheckResult("failed", "budget.other_budgets")


def checkpoints(arms: Sequence[Arm], _: Case) -> Iterator[CheckResult]:
    """Notice rows that pass for finished models, but look like checkpoints of one run."""
    for arm in arms:
        single_rows = [run for run in arm.finished if len(run.x) == 1]
        for runs in group_by(single_rows, lambda run: (run.key["params"], run.source)).values():
            tokens = np.array([run.key["tokens"] for run in runs])
            if len(runs) >= _CHECKPOINTS and evenly_spaced(tokens, _CHECKPOINTS):
                yield CheckResult("failed", "replicates.even_budgets", arm=arm.label)


def laws(arms: Sequence[Arm], case: Case, *, is_a_loss: bool) -> Iterator[CheckResult | Concern]:
    """Check the runs, and the fitted laws that an estimate was read from.

    A loss among the runs, or a ratio at equal loss, is held in place by those runs even if the form is wrong.
    A coefficient or a best size is not.
    """
    yield from checkpoints(arms, case)
    estimate = case.comparison.estimate
    if not estimate:
        return
    for arm in arms:
        if arm.mixture:
            yield Concern("law.mixture", arm=arm, name=arm.mixture)
        if arm.law and arm.law.scatter.hides_size_errors:
            yield Concern("law.few_sizes", arm=arm)
    if misfits := [arm for arm in arms if arm.misfits or arm.misses_the_largest]:
        without = []
        if is_a_loss and case.interval:
            low, high = (estimate.value + _WRONG_FORM * (end - estimate.value) for end in case.interval)
            without = [(low, high)]
        yield Concern("law.misfit", arms=misfits, is_a_loss=is_a_loss, without=without)
    yield CheckResult("passed", "law.fits")


def mean_cost(variant: Arm, baseline: Arm, case: Case) -> Iterator[Concern]:
    """A compute multiplier takes each arm's FLOPs as one multiple of N D. It must stand at any run's own."""
    uneven = [arm for arm in (variant, baseline) if np.ptp(np.log(arm.costs)) > OTHER_COST]
    if uneven and case.interval:
        costs, baseline_costs = variant.costs / variant.grid.cost, baseline.costs / baseline.grid.cost
        low, high = case.interval
        widest = low * baseline_costs.min() / costs.max(), high * baseline_costs.max() / costs.min()
        yield Concern("budget.mean_cost", arms=uneven, without=[widest])


# In a sweep


def edges(weights: Weights, _: Case) -> Iterator[CheckResult | Concern]:
    """A minimum at the edge of the sizes is higher than the true one, which flatters the other arm."""
    at_an_edge = [profile for profile in weights if profile.is_at_an_edge]
    if at_an_edge:
        sides: set[Favoured] = {"baseline" if weights[profile] > 0 else "variant" for profile in at_an_edge}
        favoured = sides.pop() if len(sides) == 1 else "either"
        yield Concern("tuning.edge_size", favours=favoured, profiles=at_an_edge)
    elif all(profile.fit for profile in weights):
        yield CheckResult("passed", "tuning.valleys")


def retries(weights: Weights, case: Case) -> Iterator[Concern]:
    """The best of several tries is lucky, even if the setting does nothing."""
    tries = {profile: np.array(profile.tries)[profile.near] for profile in weights if profile.fit}
    if (
        len({profile.variant for profile in tries}) < 2
        or len({counts.mean() for counts in tries.values()}) < 2
    ):
        return
    luck = 0.0
    for profile, counts in tries.items():
        best_of_normals = ndtri((counts - 0.375) / (counts + 0.25))  # Blom's approximation
        luck += weights[profile] * profile.scatter * best_of_normals.mean()
    luckiest = max(tries, key=lambda profile: tries[profile].mean())
    yield Concern("tuning.more_tries", without=[case.shifted(_LESS_VARIED * luck)], arm=luckiest.variant)


def equal_compute(weights: Weights, case: Case) -> Iterator[CheckResult | Concern]:
    """Where the runs give their own FLOPs, the arms must have spent the same share of the budget."""
    spent = {profile: profile.read("flops") / profile.flops for profile in weights}
    if len(spent) < 2 or not all(share > 0 for share in spent.values()):
        return
    excess = sum(weights[profile] * np.log(share) for profile, share in spent.items())
    if abs(excess) <= _SAME_COMPUTE:
        yield CheckResult("passed", "budget.same_flops")
    else:
        yield Concern("budget.other_flops", without=[case.shifted(_STEEPEST * excess)], spent=spent)


def resized(weights: Weights, frontier: Sequence[Profile], case: Case) -> Iterator[Concern]:
    """The runs were sized with attention counted. Were it free, another size would be the best."""
    x, y = np.transpose([(np.log(p.other_flops), p.lowest) for p in frontier if p.other_flops > 0])
    slope = -np.polyfit(x, y, 1)[0]  # the per cent of loss that an e-fold of those FLOPs saves
    gain = sum(weight * _gain_by_resizing(profile, slope) for profile, weight in weights.items())
    if gain:
        yield Concern("budget.same_runs", without=[case.shifted(-gain)], gain=abs(gain))


def _gain_by_resizing(profile: Profile, slope: float) -> float:
    """How far the minimum falls when each size is moved to the best one's FLOPs outside attention."""
    outside = 1 - profile.attention_shares
    if not (profile.fit and (outside > 0).all()):
        return 0
    moved = profile.loss * (outside / (1 - profile.attention)) ** (slope / 100)
    return max(0, profile.lowest - Valley(profile.size, moved).lowest)


def lost_to_failures(profile: Profile) -> float:
    """How much higher the minimum would be, had each failed run been as bad as the worst that was fitted."""
    failed = [run for run in profile.runs if run.failure]
    if not profile.fit:
        return 0
    worst, losses = profile.loss[profile.near].max(), dict(zip(profile.size, profile.loss, strict=True))
    for size in set(map(size_of, failed)):
        if not abs(np.log(size / profile.best_size)) < np.log(REACH):
            continue
        seeds = profile.sizes.get(size, [])
        # A setting that lost to another at its size is no part of the profile.
        count = sum(size_of(run) == size and (not seeds or run.labels == seeds[0].labels) for run in failed)
        losses[size] = np.average([losses.get(size, worst), worst], weights=[len(seeds), count])
    return max(0, Valley(np.array(list(losses)), np.array(list(losses.values()))).lowest - profile.lowest)
