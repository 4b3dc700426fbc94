"""What an IsoFLOP sweep says: each minimum, the gaps between them, and attention's part in those.

Nearly every estimate is a weighted sum of the profiles' minima, in 100 times the log of the loss.
"""

from collections.abc import Collection, Iterator, Sequence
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
from archbook.judge.scores import at_last, grain
from archbook.stats.estimate import Estimate, Floats, exponential
from archbook.stats.regression import through
from archbook.stats.valleys import FEWEST, best_size, blend, interpolating
from archbook.studies.scaling_law import audit
from archbook.studies.scaling_law.arms import Arm
from archbook.studies.scaling_law.audit import Weights
from archbook.studies.scaling_law.law_findings import law_quantity
from archbook.studies.scaling_law.profiles import Profile

ISOFLOP_GAP, WITHOUT_ATTENTION = "isoflop_gap", "gap_without_attention"
_AT_BUDGETS = "at", "budgets"
_CHECKS = audit.edges, audit.retries, audit.equal_compute
_CLEAR = 5
"""A share of a gap is given only if the gap is this many standard errors from zero."""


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
        profiles = [p for p in self.profiles if p.variant_or_none == arm.variant and p.fit]
        budgets, wanted = np.log([profile.flops for profile in profiles]), np.log(flops)
        if len(profiles) < 2 and not np.isclose(budgets, wanted).any():
            return []
        shares = [through(budgets, row, np.array([wanted]), 1)[0] for row in np.eye(len(profiles))]
        weights = _weights(profiles, np.array(shares))
        size = best_size(weights)
        # Parameters times tokens, at the best size.
        work = np.exp(sum(weights[p] * p.at_best(np.log(p.size * p.by_size("tokens"))) for p in weights))
        beyond = not budgets.min() <= wanted <= budgets.max()
        params = Comparison(
            quantity=law_quantity("optimal_params"),
            variant=arm.variant,
            slice=f"{words.short(flops)} FLOPs",
            basis=self._basis(weights, profiles[0].variant),
            estimate=size,
            summary=Message("law.summary", beyond=beyond, is_count=True),
            obstacle=Message("obstacle.beyond_sweep") if beyond else None,
            checks=[partial(audit.edges, weights)],
            minor=True,
        )
        tokens = replace(
            params, quantity=law_quantity("optimal_tokens"), estimate=size.times(work / size.value**2)
        )
        return [params, tokens]

    def _against_baseline(self, variant: list[Profile], baseline: list[Profile]) -> Iterator[Comparison]:
        """One variant's gap at each shared budget, the trend of those, and the gaps without attention."""
        pairs = {
            first: second for first, second in product(variant, baseline) if first.budget == second.budget
        }
        quantity = _gap_quantity(ISOFLOP_GAP)
        if not pairs:
            name, obstacle = variant[0].variant, Message("obstacle.no_budget")
            basis = self._basis(variant + baseline, name)
            yield Comparison(quantity, name, None, basis, None, Message("any.summary"), obstacle)
        has_attention = any(profile.attention > 0 for profile in variant + baseline)
        without_attention: list[Comparison] = []
        for profile, other in pairs.items():
            weights = {profile: 1.0, other: -1.0}
            gap = self._weighted_sum(quantity, profile, weights, Message("isoflop.gap", valleys=weights))
            yield gap
            if has_attention:
                without_attention += self._without_attention(gap, weights, variant, baseline)
        fitted = {profile: other for profile, other in pairs.items() if profile.fit and other.fit}
        if len(fitted) > 1:
            yield self._trend(fitted)
        yield from without_attention

    def _basis(self, profiles: Collection[Profile], variant: str) -> Basis:
        runs = [replace(run, slice=profile.budget) for profile in profiles for run in profile.runs]
        arm = at_last([run for run in runs if run.variant == variant])
        baseline_arm = at_last([run for run in runs if run.variant != variant])
        return Basis(self.metric, arm, baseline_arm, decisions=self.decisions)

    def _weighted_sum(
        self, quantity: Quantity, subject: Profile, weights: Weights, summary: Message
    ) -> Comparison:
        """A weighted sum of minima, as a finding about the variant and the budget of `subject`."""
        basis = self._basis(weights, subject.variant)
        estimate = blend(weights) if all(profile.fit for profile in weights) else None
        sizes = min(len(profile.sizes) for profile in weights)
        obstacle = Message("obstacle.few_sizes", count=sizes, fewest=FEWEST) if sizes < FEWEST else None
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
            at_worst=partial(_at_worst, estimate, weights, subject.variant) if estimate else None,
        )

    def _lowest_loss(self, profile: Profile) -> Comparison:
        name, summary = Message("isoflop.name"), Message("isoflop.summary", valley=profile)
        quantity = Quantity(
            "isoflop_loss", name, None, "size", 0, _AT_BUDGETS, higher_is_better=False, alone=True
        )
        minimum = self._weighted_sum(quantity, profile, {profile: 1}, summary)
        loss = exponential(blend({profile: 0.01})) if minimum.estimate else None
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

    def _trend(self, pairs: dict[Profile, Profile]) -> Comparison:
        """The least-squares slope of the gaps against the log of the budget."""
        slopes = np.linalg.pinv(np.vander(np.log([variant.flops for variant in pairs]), 2))[0]
        weights, signs = {}, set()
        for (variant, baseline), weight in zip(pairs.items(), slopes, strict=True):
            weights[variant], weights[baseline] = weight, -weight
            signs.add(np.sign(variant.lowest - baseline.lowest))
        quantity = Quantity("gap_trend", Message("gap_trend.name"), "% per e-fold", "size")
        summary = Message("isoflop.trend", side=0 if len(signs) > 1 else signs.pop())
        return replace(self._weighted_sum(quantity, next(iter(pairs)), weights, summary), slice=None)

    def _without_attention(
        self, gap: Comparison, whole: Weights, variant: list[Profile], baseline: list[Profile]
    ) -> Iterator[Comparison]:
        """The gap at equal FLOPs outside attention, and the share of the whole `gap` that attention explains.

        One arm's best run is held against the other's frontier, which is never extended. It is the baseline's
        run if the variant's frontier spans its cost, and else the variant's.
        """
        quantity = _gap_quantity(WITHOUT_ATTENTION)
        subject, other = whole
        anchor, frontier, sign = other, variant, 1
        if not _frontier_at(frontier, anchor.other_flops):
            anchor, frontier, sign = subject, baseline, -1
        shares = _frontier_at(frontier, anchor.other_flops)
        if not shares:
            beyond = Message("obstacle.beyond_budgets")
            yield replace(
                gap, quantity=quantity, estimate=None, summary=Message("any.summary"), obstacle=beyond
            )
            return

        weights = {anchor: -sign} | {profile: sign * share for profile, share in shares.items()}
        summary = Message("without_attention.summary", flops=anchor.other_flops, anchor=anchor.variant)
        rest = self._weighted_sum(quantity, subject, weights, summary)
        rest = replace(rest, checks=[*rest.checks, partial(audit.resized, weights, frontier)])
        if len(shares) == 2 and not rest.obstacle:  # a line through two budgets, whose bend is unknown
            obstacle = Message("obstacle.two_budgets")
            rest = replace(rest, estimate=without_interval_if(obstacle, rest.estimate), obstacle=obstacle)
        yield rest
        if gap.estimate and rest.estimate and abs(gap.estimate.value) > _CLEAR * gap.estimate.error:
            yield _attention_part(rest, whole, weights)


def _attention_part(without_attention: Comparison, whole: Weights, rest: Weights) -> Comparison:
    """The share of the `whole` gap that goes when attention is not counted, and only the `rest` is left."""
    gap = blend(whole).value
    kept = blend(rest).value / gap
    # The share's derivative by each minimum. The two gaps have minima in common, so their errors are joint.
    gradient = {p: 100 * (kept * whole.get(p, 0) - rest.get(p, 0)) / gap for p in {**whole, **rest}}
    noise, method = blend(gradient), "one less the ratio of the two gaps, delta method"
    estimate = Estimate.from_t(100 * (1 - kept), noise.error, noise.df, noise.n, method)
    return replace(
        without_attention,
        quantity=Quantity("attention_part", Message("attention_part.name"), "%", "size", slices=_AT_BUDGETS),
        estimate=without_interval_if(without_attention.obstacle, estimate),
        summary=Message("attention_part.summary"),
        checks=[partial(audit.edges, gradient)],
        grain=None,
        at_worst=partial(_at_worst, estimate, gradient, without_attention.variant),
    )


def _frontier_at(profiles: Sequence[Profile], flops: float) -> Weights:
    """Weights that interpolate an arm's minima at these FLOPs outside attention; none if out of range."""
    profiles = [profile for profile in profiles if profile.other_flops > 0]
    shares = interpolating(np.log([profile.other_flops for profile in profiles]), np.log(flops))
    return {} if shares is None else _weights(profiles, shares)


def _weights(profiles: Sequence[Profile], shares: Floats) -> Weights:
    """Without the profiles that play no part, whose faults must not count."""
    return {profile: share for profile, share in zip(profiles, shares, strict=True) if abs(share) > 1e-9}


def _at_worst(estimate: Estimate, weights: Weights, variant: str | None, side: Side) -> float:
    """The estimate, had the failed runs of one side done badly."""
    profiles = [profile for profile in weights if (profile.variant == variant) == (side == "variant")]
    return estimate.value + sum(weights[profile] * audit.lost_to_failures(profile) for profile in profiles)


def _gap_quantity(kind: str) -> Quantity:
    return replace(gap_quantity(kind), slices=_AT_BUDGETS, every=Message("isoflop.every"))
