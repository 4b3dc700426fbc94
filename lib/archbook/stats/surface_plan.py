"""Which further runs would most narrow a quantity, for the compute that they cost.

To first order, the quantity's variance is g' (J J')⁻¹ g, where g is its gradient in the laws' coefficients
and J has each run's gradient of ln L, over the noise. New runs add columns to J before any is trained.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from archbook.stats.estimate import Floats
from archbook.stats.surface import Surface
from archbook.stats.surface_fit import DELTA
from archbook.stats.surface_grid import Grid

GROWTH = 4
"""How far past the largest size and the longest training a planned run may go."""
_STEP = 1e-4
_RATIOS = 11
_LENGTHS = (30, 60, 120, 240)
"""The numbers of runs to try for a plan, where no limit is given."""
_PRICES = (0, *np.geomspace(0.01, 10, 10))
_WORTHWHILE = 1e-3
"""The share of the variance that a run must remove."""


def candidates(grid: Grid, ratio_count: int = _RATIOS) -> Grid:
    """The sizes that were run and larger ones, each at tokens a parameter within the range that was run."""
    sizes = [grid.params[grid.sizes == rank].min() for rank in np.unique(grid.sizes)]
    sizes += list(grid.params.max() * np.geomspace(1, GROWTH, 5)[1:])
    params, tokens = np.meshgrid(sizes, np.geomspace(grid.ratios.min(), grid.ratios.max(), ratio_count))
    params, tokens = params.ravel(), (params * tokens).ravel()
    kept = (tokens >= 0.99 * grid.tokens.min()) & (tokens <= GROWTH * grid.tokens.max())
    return Grid(params[kept], tokens[kept], np.ones(kept.sum()), grid.cost)


@dataclass(frozen=True)
class Planner:
    """Chooses runs to narrow one quantity. Its methods take and give runs as one grid for each law."""

    laws: Sequence[Surface]
    quantity: Callable[..., Floats]
    """From the laws to its draws."""

    def narrowing(self, runs: Sequence[Grid]) -> float:
        """The quantity's standard error with these runs, over what it is now."""
        return self._variance(self._slopes(runs)) ** 0.5

    def repeats(self, budget: float) -> float:
        """How many times over the budget would repeat the runs so far."""
        return float(budget / sum(law.grid.flops.sum() for law in self.laws))

    def by_repeats(self, budget: float) -> float:
        """The narrowing from spending the budget on repeats, if all the scatter were noise from seeds."""
        return (1 + self.repeats(budget)) ** -0.5

    def best(self, budget: float, most: int | None = None) -> list[Grid]:
        """The best plan of `most` runs; or with no limit, the shortest of a few plans that beats repeats."""
        if most:
            return self._of_length(budget, most)
        for length in _LENGTHS:
            plan = self._of_length(budget, length)
            if self.narrowing(plan) < self.by_repeats(budget):
                break
        return plan

    def _of_length(self, budget: float, most: int) -> list[Grid]:
        """Greedy choices at several prices for compute, each bettered by swaps; and then the best of those.

        No setting is chosen twice, since a repeat does nothing about the law's misfit there.
        """
        choices = [candidates(law.grid, max(_RATIOS, most // 3)) for law in self.laws]
        slopes, costs = self._slopes(choices), np.concatenate([grid.flops for grid in choices]) / budget
        plans = [self._search(slopes, costs, most, price) for price in _PRICES]
        chosen = np.isin(np.arange(len(costs)), min(plans, key=lambda plan: self._variance(slopes[:, plan])))
        parts = np.split(chosen, np.cumsum([*map(len, choices)])[:-1])
        return [grid.take(part) for grid, part in zip(choices, parts, strict=True)]

    def _search(self, slopes: Floats, costs: Floats, most: int, price: float) -> list[int]:
        """The candidates that a greedy search picks, where `costs` are shares of the budget."""

        def grown(plan: list[int], price: float) -> list[int]:
            if len(plan) == most:
                return plan
            covariance = self._covariance(slopes[:, plan])
            solved = covariance @ slopes
            # By how much each one further run would lower the variance (Sherman and Morrison).
            gains = (self._gradient @ solved) ** 2 / (1 + (slopes * solved).sum(0))
            gains[plan] = 0
            is_worthwhile = gains > _WORTHWHILE * self._gradient @ covariance @ self._gradient
            allowed = is_worthwhile & (costs <= 1 - costs[plan].sum())
            best = int(np.where(allowed, gains - price * costs, -np.inf).argmax())
            return [*plan, best] if allowed.any() else plan

        plan: list[int] = []
        while len(longer := grown(plan, price)) > len(plan):
            plan = longer
        for _ in range(3 * len(plan)):  # swap the oldest choice for up to two better ones
            plan = grown(grown(plan[1:], 0), 0) or plan
        return plan

    def _covariance(self, chosen: Floats) -> np.ndarray:
        """That of the coefficients, after runs with these slopes."""
        return np.linalg.inv(self._information + chosen @ chosen.T)

    def _variance(self, chosen: Floats) -> float:
        return float(self._gradient @ self._covariance(chosen) @ self._gradient)

    def _slopes(self, runs: Sequence[Grid]) -> Floats:
        pairs = zip(self.laws, runs, strict=True)
        return block_diag(*(law.slopes(grid) / max(law.noise, DELTA / 10) for law, grid in pairs))

    @cached_property
    def _information(self) -> Floats:
        slopes = self._slopes([law.grid for law in self.laws])
        return slopes @ slopes.T + 1e-8 * np.eye(len(slopes))

    @cached_property
    def _gradient(self) -> Floats:
        """The quantity's gradient in the coefficients, scaled so that its present variance is 1."""
        sizes = [len(law.theta) for law in self.laws]
        steps = np.split(_STEP * np.eye(sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
        pairs = zip(self.laws, steps, strict=True)
        draws = self.quantity(*(replace(law, nudged=law.theta + step) for law, step in pairs))
        gradient = draws[1:] - draws[0]
        return gradient / np.sqrt(gradient @ np.linalg.solve(self._information, gradient))
