"""The checks that only an IsoFLOP sweep allows. Each is given the weight of every profile in the estimate."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import ndtri

from archbook.comparison.model import Case, Entry
from archbook.stats.valleys import REACH, Valley
from archbook.studies.scaling_law.profiles import Profile, size_of

Weights = Mapping[Profile, float]

_LESS_VARIED = 1.3
"""The best of a few tries varies about so many times less than one does, and so understates the noise."""
_SAME_COMPUTE = 0.03
_STEEPEST = 10
"""Per cent of loss for each e-fold of compute. Language models gain less."""


def edges(weights: Weights, _: Case) -> Iterator[Entry]:
    if open_ended := [profile for profile in weights if profile.valley.is_at_an_edge]:
        yield Entry("failed", "tuning.edge_size", profiles=open_ended)
    elif all(profile.valley.fit for profile in weights):
        yield Entry("passed", "tuning.valleys")


def retries(weights: Weights, case: Case) -> Iterator[Entry]:
    """The best of several tries is lucky, even if the setting does nothing."""
    tries = {p: np.array(p.tries)[p.valley.near] for p in weights if p.valley.fit}
    counts = {p.variant: int(own.max()) for p, own in sorted(tries.items(), key=lambda item: item[1].max())}
    luck = sum(
        weights[p] * p.valley.scatter * ndtri((own - 0.375) / (own + 0.25)).mean() for p, own in tries.items()
    )
    if len(counts) > 1 and case.is_overturned_by(case.shifted(_LESS_VARIED * luck)):
        lucky = max(tries, key=lambda profile: tries[profile].mean())
        yield Entry("failed", "tuning.more_tries", arm=lucky.variant)
    if len(set(counts.values())) > 1:
        yield Entry("warning", "tuning.unequal", counts=counts)


def compute(weights: Weights, case: Case) -> Iterator[Entry]:
    """By the runs' own FLOPs, where they have them."""
    spent = {profile: profile.at_best("flops") / profile.flops for profile in weights}
    if len(spent) < 2 or not all(share > 0 for share in spent.values()):
        return
    excess = sum(weights[profile] * np.log(share) for profile, share in spent.items())
    if abs(excess) <= _SAME_COMPUTE:
        yield Entry("passed", "budget.same_flops")
    else:
        matters = case.is_overturned_by(case.shifted(_STEEPEST * excess))
        yield Entry("failed" if matters else "warning", "budget.other_flops", spent=spent)


def lost_to_failures(profile: Profile) -> float:
    """How much higher the minimum would be, had each failed run been as bad as the worst that was fitted."""
    valley, lost = profile.valley, [run for run in profile.runs if run.failure]
    if not valley.fit:
        return 0
    worst, losses = valley.loss[valley.near].max(), dict(zip(valley.size, valley.loss, strict=True))
    for size in {
        size_of(run) for run in lost if abs(np.log(size_of(run) / valley.best_size)) < np.log(REACH)
    }:
        seeds = profile.sizes.get(size, [])
        # A setting that lost to another at its size is no part of the profile.
        failed = sum(size_of(run) == size and (not seeds or run.labels == seeds[0].labels) for run in lost)
        losses[size] = np.average([losses.get(size, worst), worst], weights=[len(seeds), failed])
    return max(0, Valley(np.array([*losses]), np.array([*losses.values()])).lowest - valley.lowest)
