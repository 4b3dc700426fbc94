"""What an IsoFLOP sweep says: each minimum, the gaps between them, and attention's part in those.

Nearly every estimate is a weighted sum of the profiles' minima, in 100 times the log of the loss.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric, group_by
from archbook.findings import words
from archbook.judge.loss_gaps import gap_quantity
from archbook.judge.model import Basis, Comparison, Quantity, Side, without_interval_if
from archbook.judge.scores import grain, side_by_side
from archbook.stats.estimate import Estimate, Floats, exponential
from archbook.stats.regression import through
from archbook.stats.valleys import FEWEST, best_size, blend, interpolating
from archbook.studies.scaling_law import sweep_audit
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.law_findings import law_quantity
from archbook.studies.scaling_law.profiles import Profile
from archbook.studies.scaling_law.sweep_audit import Weights

ISOFLOP_GAP, WITHOUT_ATTENTION = "isoflop_gap", "gap_without_attention"
_AT_BUDGETS = "at", "budgets"
_CHECKS = sweep_audit.edges, sweep_audit.retries, sweep_audit.equal_compute
_CLEAR = 5
"""A share of a gap is given only if the gap is this many standard errors from zero."""

ProfilePair = tuple[Profile, Profile]
"""A variant's profile and the baseline's, at one budget."""


@dataclass(frozen=True)
class Sweep:
    profiles: Sequence[Profile]
    baseline: str | None
    metric: Metric
    decisions: Decisions

    def comparisons(self) -> list[Comparison]:
        arms = group_by(self.profiles, lambda profile: profile.variant)
        comparisons: list[Comparison] = []
        if baseline := arms.pop(self.baseline or "", []):
            for profiles in arms.values():
                comparisons += self._against_baseline(profiles, baseline)
        comparisons += [self._lowest_loss(profile) for profile in self.profiles]
        comparisons += [self._attention_share(profile) for profile in self.profiles if profile.attention > 0]
        return comparisons

    def best_for(self, arm: Arm, flops: float) -> list[Comparison]:
        """The best size and tokens for a budget, from a line through the minima, if there is one."""
        profiles = [p for p in self.profiles if p.variant_or_none == arm.variant and p.valley.fit]
        budgets, wanted = np.log([profile.flops for profile in profiles]), np.log(flops)
        if len(profiles) < 2 and not np.isclose(budgets, wanted).any():
            return []
        shares = [through(budgets, row, np.array([wanted]), 1)[0] for row in np.eye(len(profiles))]
        weights = _weights(profiles, np.array(shares))
        size = best_size({profile.valley: weight for profile, weight in weights.items()})
        work = np.exp(sum(weight * np.log(profile.work) for profile, weight in weights.items()))
        beyond = not budgets.min() <= wanted <= budgets.max()
        params = Comparison(
            quantity=law_quantity("optimal_params"),
            variant=arm.variant,
            slice=f"{words.short(flops)} FLOPs",
            basis=self._basis(list(weights), profiles[0].variant),
            estimate=size,
            summary=Message("law.summary", beyond=beyond, is_count=True),
            obstacle=Message("obstacle.beyond_sweep") if beyond else None,
            checks=[partial(sweep_audit.edges, weights)],
            minor=True,
        )
        tokens = replace(
            params, quantity=law_quantity("optimal_tokens"), estimate=size.times(work / size.value**2)
        )
        return [params, tokens]

    def _against_baseline(
        self, variant: Sequence[Profile], baseline: Sequence[Profile]
    ) -> Iterator[Comparison]:
        """One variant's gap at each shared budget, the trend of those, and the gaps without attention."""
        pairs = [
            (first, second) for first, second in product(variant, baseline) if first.budget == second.budget
        ]
        quantity = _gap_quantity(ISOFLOP_GAP)
        if not pairs:
            name, obstacle = variant[0].variant, Message("obstacle.no_budget")
            basis = self._basis([*variant, *baseline], name)
            yield Comparison(quantity, name, None, basis, None, Message("any.summary"), obstacle)
        gaps = {}
        for pair in pairs:
            summary = Message("isoflop.gap", valleys=[profile.valley for profile in pair])
            gaps[pair] = self._weighted_sum(quantity, pair[0], _difference(pair), summary)
        yield from gaps.values()
        fitted = [pair for pair in pairs if gaps[pair].estimate]
        if len(fitted) > 1:
            yield self._trend(fitted)
        if any(profile.attention > 0 for profile in (*variant, *baseline)):
            for pair in pairs:
                yield from self._without_attention(gaps[pair], pair, variant, baseline)

    def _basis(self, profiles: Sequence[Profile], variant: str) -> Basis:
        return Basis(
            self.metric,
            side_by_side([profile.scores for profile in profiles if profile.variant == variant]),
            side_by_side([profile.scores for profile in profiles if profile.variant != variant]),
            decisions=self.decisions,
        )

    def _weighted_sum(
        self, quantity: Quantity, subject: Profile, weights: Weights, summary: Message
    ) -> Comparison:
        """A weighted sum of minima, as a finding about the variant and the budget of `subject`."""
        basis = self._basis(list(weights), subject.variant)
        estimate, obstacle, at_worst = None, None, None
        if all(profile.valley.fit for profile in weights):
            estimate = _blend(weights)
            at_worst = partial(_at_worst, estimate, weights, subject.variant)
        sizes = min(len(profile.sizes) for profile in weights)
        if sizes < FEWEST:
            obstacle = Message("obstacle.few_sizes", count=sizes, fewest=FEWEST)
        return Comparison(
            quantity=quantity,
            variant=subject.variant_or_none,
            slice=subject.budget,
            basis=basis,
            estimate=without_interval_if(obstacle, estimate),
            summary=summary,
            obstacle=obstacle,
            checks=[partial(check, weights) for check in _CHECKS],
            minor=True,
            grain=grain(*basis.arms, relative=True),
            at_worst=at_worst,
        )

    def _lowest_loss(self, profile: Profile) -> Comparison:
        name, summary = Message("isoflop.name"), Message("isoflop.summary", valley=profile.valley)
        quantity = Quantity(
            "isoflop_loss", name, None, "size", 0, _AT_BUDGETS, higher_is_better=False, alone=True
        )
        minimum = self._weighted_sum(quantity, profile, {profile: 1}, summary)
        loss = exponential(_blend({profile: 0.01})) if minimum.estimate else None
        return replace(
            minimum, estimate=without_interval_if(minimum.obstacle, loss), grain=None, at_worst=None
        )

    def _attention_share(self, profile: Profile) -> Comparison:
        name = Message("attention_share.name")
        return replace(
            self._lowest_loss(profile),
            quantity=Quantity("attention_share", name, "%", "size", 0, _AT_BUDGETS, alone=True),
            estimate=Estimate(
                100 * profile.attention, len(profile.sizes), "counted, and read at the best size"
            ),
            summary=Message("attention_share.summary"),
            obstacle=Message("obstacle.a_count"),
        )

    def _trend(self, pairs: Sequence[ProfilePair]) -> Comparison:
        """The least-squares slope of the gaps against the log of the budget."""
        budgets = np.log([variant.flops for variant, _ in pairs])
        weights: dict[Profile, float] = {}
        for (variant, baseline), weight in zip(pairs, np.linalg.pinv(np.vander(budgets, 2))[0], strict=True):
            weights |= {variant: weight, baseline: -weight}
        quantity = Quantity("gap_trend", Message("gap_trend.name"), "% per e-fold", "size")
        signs = {np.sign(variant.valley.lowest - baseline.valley.lowest) for variant, baseline in pairs}
        summary = Message("isoflop.trend", side=0 if len(signs) > 1 else signs.pop())
        return replace(self._weighted_sum(quantity, pairs[0][0], weights, summary), slice=None)

    def _without_attention(
        self, gap: Comparison, pair: ProfilePair, variant: Sequence[Profile], baseline: Sequence[Profile]
    ) -> Iterator[Comparison]:
        """The gap at equal FLOPs outside attention, and the share of the whole `gap` that attention explains.

        One arm's best run is held against the other's frontier, which is never extended. It is the baseline's
        run if the variant's frontier spans its cost, and else the variant's.
        """
        quantity = _gap_quantity(WITHOUT_ATTENTION)
        anchor, frontier, sign = pair[1], variant, 1
        if not _frontier_at(frontier, anchor.other_flops):
            anchor, frontier, sign = pair[0], baseline, -1
        shares = _frontier_at(frontier, anchor.other_flops)
        if not shares:
            beyond = Message("obstacle.beyond_budgets")
            yield replace(
                gap, quantity=quantity, estimate=None, summary=Message("any.summary"), obstacle=beyond
            )
            return

        weights = {anchor: -sign} | {profile: sign * share for profile, share in shares.items()}
        summary = Message("without_attention.summary", flops=anchor.other_flops, anchor=anchor.variant)
        rest = self._weighted_sum(quantity, pair[0], weights, summary)
        rest = replace(rest, checks=[*rest.checks, partial(sweep_audit.resized, weights, _fall(frontier))])
        if len(shares) == 2 and not rest.obstacle:  # a line through two budgets, whose bend is unknown
            obstacle = Message("obstacle.two_budgets")
            rest = replace(rest, estimate=without_interval_if(obstacle, rest.estimate), obstacle=obstacle)
        yield rest
        if gap.estimate and rest.estimate and abs(gap.estimate.value) > _CLEAR * gap.estimate.error:
            yield _attention_part(rest, _difference(pair), weights)


def _attention_part(without_attention: Comparison, whole: Weights, rest: Weights) -> Comparison:
    """The share of the `whole` gap that goes when attention is not counted, and only the `rest` is left."""
    gap = _blend(whole).value
    kept = _blend(rest).value / gap
    # The share's derivative by each minimum. The two gaps have minima in common, so their errors are joint.
    gradient = {p: 100 * (kept * whole.get(p, 0) - rest.get(p, 0)) / gap for p in {**whole, **rest}}
    noise, method = _blend(gradient), "one less the ratio of the two gaps, delta method"
    estimate = Estimate.from_t(100 * (1 - kept), noise.error, noise.df, noise.n, method)
    return replace(
        without_attention,
        quantity=Quantity("attention_part", Message("attention_part.name"), "%", "size", slices=_AT_BUDGETS),
        estimate=without_interval_if(without_attention.obstacle, estimate),
        summary=Message("attention_part.summary"),
        checks=[partial(sweep_audit.edges, gradient)],
        grain=None,
        at_worst=partial(_at_worst, estimate, gradient, without_attention.variant),
    )


def _frontier_at(profiles: Sequence[Profile], flops: float) -> Weights:
    """Weights that interpolate an arm's minima at these FLOPs outside attention; none if out of range."""
    profiles = [profile for profile in profiles if profile.other_flops > 0]
    shares = interpolating(np.log([profile.other_flops for profile in profiles]), np.log(flops))
    return {} if shares is None else _weights(profiles, shares)


def _fall(profiles: Sequence[Profile]) -> float:
    """The per cent by which an arm's lowest loss falls, for an e-fold of FLOPs outside attention."""
    points = np.array([(np.log(p.other_flops), p.valley.lowest) for p in profiles if p.other_flops > 0])
    return -np.polyfit(points[:, 0], points[:, 1], 1)[0]


def _weights(profiles: Sequence[Profile], shares: Floats) -> Weights:
    """Without the profiles that play no part, whose faults must not count."""
    return {profile: share for profile, share in zip(profiles, shares, strict=True) if abs(share) > 1e-9}


def _difference(pair: ProfilePair) -> Weights:
    return {pair[0]: 1, pair[1]: -1}


def _at_worst(estimate: Estimate, weights: Weights, variant: str | None, side: Side) -> float:
    """The estimate, had the failed runs of one side done badly."""
    profiles = [profile for profile in weights if (profile.variant == variant) == (side == "variant")]
    return estimate.value + sum(
        weights[profile] * sweep_audit.lost_to_failures(profile) for profile in profiles
    )


def _blend(weights: Weights) -> Estimate:
    return blend({profile.valley: weight for profile, weight in weights.items()})


def _gap_quantity(kind: str) -> Quantity:
    return replace(gap_quantity(kind), slices=_AT_BUDGETS, every=Message("isoflop.every"))
