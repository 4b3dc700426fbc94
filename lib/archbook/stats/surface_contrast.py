"""One variant's grid against the baseline's. Gaps are 100 (ln L_variant − ln L_baseline)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from archbook.stats.estimate import Estimate, Floats, Mask, exponential
from archbook.stats.regression import Fit, centred_line, group_means, least_squares
from archbook.stats.surface import Surface, from_errors
from archbook.stats.surface_grid import Grid
from archbook.stats.surface_residuals import indicators

_SAME = 0.005
"""Sizes or budgets whose logs differ by more than this have losses that differ for that reason."""
MOSTLY = 0.8
"""The share of the common settings that both arms must have run, for a paired gap."""
_REACH, _HALVINGS = np.log(1e4), 40


def same_settings(variant: Grid, baseline: Grid) -> Mask:
    """Which runs of the two arms have the same size and tokens: [variant's runs, baseline's runs]."""
    return np.abs(variant.logs[:, :, None] - baseline.logs[:, None]).max(0, initial=0) < _SAME


def matched_gaps(variant: Grid, baseline: Grid) -> tuple[Grid, Floats]:
    """The settings at which both arms were run, and the measured gap at each."""
    variant, baseline = variant.merged, baseline.merged
    rows, baseline_rows = np.nonzero(same_settings(variant, baseline))
    return variant.take(rows), 100 * np.log(variant.loss[rows] / baseline.loss[baseline_rows])


@dataclass(frozen=True)
class PairedGap:
    """Measured gaps, which need no law. The runs of one size may share an error, so sizes are the units."""

    places: Grid
    gaps: Floats

    @property
    def mean(self) -> Estimate:
        """The mean gap over the settings, so a size counts as often as it was run."""
        shares, fit = np.bincount(self.places.sizes) / len(self.gaps), self._between_sizes
        error = np.sqrt(len(shares) * fit.covariance[0, 0] * (shares**2).sum())
        method = "paired differences, with a t interval over the sizes"
        return Estimate.from_t(self.gaps.mean(), error, fit.dfs[0], len(shares), method)

    @property
    def by_size(self) -> Estimate | None:
        """The gap's slope in log size."""
        fit = self._between_sizes
        return fit.estimate(1, "slope") if len(fit.coefficients) > 1 else None

    @cached_property
    def by_length(self) -> Estimate | None:
        """The gap's slope in log tokens, within a size."""
        levels = indicators(self.places.sizes)
        varies = len(self.gaps) > len(levels) + 2 and not self.places.on_a_line
        fit = least_squares([*levels, np.log(self.places.ratios)], self.gaps) if varies else None
        return fit.estimate(-1, "slope") if fit else None

    @property
    def drifts(self) -> list[Estimate]:
        return [*filter(None, (self.by_size, self.by_length))]

    @cached_property
    def _between_sizes(self) -> Fit:
        """A fit to each size's mean gap: a line where sizes suffice to tell drift from noise, else a mean."""
        gaps = self.gaps - (self.by_length.value * np.log(self.places.ratios) if self.by_length else 0)
        x, y = group_means(self.places.logs[0], self.places.sizes), group_means(gaps, self.places.sizes)
        tilted = centred_line(x, y) if len(x) > 3 else None
        return cast(Fit, tilted or least_squares([np.ones(len(y))], y))


def paired_gap(variant: Grid, baseline: Grid, common: Grid) -> PairedGap | None:
    """The measured gaps; None unless most of the `common` settings were run in both arms."""
    places, gaps = matched_gaps(variant, baseline)
    return PairedGap(places, gaps) if len(gaps) >= max(1, MOSTLY * len(common)) else None


@dataclass(frozen=True)
class Match:
    """A ratio at which the baseline reaches the variant's loss, and the two runs that it speaks of."""

    log_ratio: Floats
    variant_run: Floats
    baseline_run: Floats
    """Parameters and tokens."""


@dataclass(frozen=True)
class Contrast:
    """Two laws, over the settings that lie among the runs of both."""

    variant: Surface
    baseline: Surface
    common: Grid

    def gaps(self) -> Floats:
        """The draws of the gap between the laws at each common setting: [1 + draws, settings]."""
        places = self.common.params, self.common.tokens
        return 100 * (self.variant.log_loss(*places) - self.baseline.log_loss(*places))

    def estimate(self, draws: Floats, *, in_logs: bool = False) -> Estimate:
        """An estimate from its draws. Its df are the thinner arm's settings, and the sizes of both."""
        laws = self.variant, self.baseline
        thinner = min(laws, key=lambda law: law.df)
        dfs = [thinner.df, sum(law.scatter.size_df for law in laws)]
        sizes = min(len(set(law.grid.sizes)) for law in laws)
        estimate = from_errors(draws[0], thinner.errors(draws), dfs, sizes)
        return exponential(estimate) if in_logs else estimate

    def holds(self, match: Match) -> bool:
        """Whether both runs of the match lie among their arms' runs, so that it is no extrapolation."""
        return bool(
            self.variant.grid.covers(*match.variant_run) and self.baseline.grid.covers(*match.baseline_run)
        )

    def effective_params(self) -> Match:
        """The baseline's size over the variant's at equal loss, at the middle of the shared settings."""
        params, tokens = run = np.exp(self.common.logs.mean(1))
        wanted = self.variant.log_loss(params, tokens)
        ratio = _solve(lambda logs: self.baseline.log_loss(params * np.exp(logs), tokens), wanted)
        return Match(ratio, run, run * [np.exp(ratio[0]), 1])

    def compute_multiplier(self) -> Match:
        """The baseline's compute over the variant's at equal loss, each at its best size, mid-range."""
        work = np.exp(self.common.logs.sum(0).mean()) * np.ones((len(self.variant.thetas), 1))
        variant_run = self._best_shape(self.variant, work)
        ratio = _solve(
            lambda logs: self.baseline.log_loss(*self._best_shape(self.baseline, work * np.exp(logs))),
            self.variant.log_loss(*variant_run),
        )
        baseline_run = self._best_shape(self.baseline, work * np.exp(ratio[:, None]))
        log_cost_ratio = np.log(self.baseline.grid.cost / self.variant.grid.cost)
        return Match(ratio + log_cost_ratio, variant_run[:, 0, 0], baseline_run[:, 0, 0])

    def _best_shape(self, law: Surface, work: Floats) -> Floats:
        """The parameters and tokens that make this N × D, among the shapes that the runs have tried."""
        for arm in (self.variant, self.baseline):
            if not arm.has_two_terms:  # its runs lie on a line, so both arms are read along that
                logs = arm.grid.logs
                params = np.exp(np.polyval(np.polyfit(logs.sum(0), logs[0], 1), np.log(work)))
                return np.array([params, work / params])
        grid, ratios = law.grid, self.common.ratios
        params = law.best_params(grid.cost * work[:, 0])[:, None]
        params = np.clip(params, work / grid.tokens.max(), work / grid.tokens.min())
        params = np.clip(params, grid.params.min(), grid.params.max())
        params = np.clip(params, np.sqrt(work / ratios.max()), np.sqrt(work / ratios.min()))
        return np.array([params, work / params])


def _solve(falling: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """Where `falling` reaches `wanted`, by bisection for each draw. One that never does ends far off."""
    logs = np.zeros_like(wanted)
    for step in _REACH / 2 ** np.arange(1, _HALVINGS):
        logs += step * np.sign(falling(logs) - wanted)
    return logs[:, 0]
