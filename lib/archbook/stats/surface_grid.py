"""Finished models as points in parameters and tokens, and what their layout can show."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from archbook.stats.estimate import Floats, Mask
from archbook.stats.regression import group_means

FLOPS_PER_USE = 6.0
"""The FLOPs for each parameter and token, where the runs do not give their own cost."""
_CELL = 0.02
_NEAR = np.log(1.1)
_LINE = np.log(1.25)
_ANGLES = np.radians(range(360))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


@dataclass(frozen=True, eq=False)
class Grid:
    """One variant's runs: [runs] each."""

    params: Floats
    tokens: Floats
    loss: Floats
    cost: float = FLOPS_PER_USE

    def __len__(self) -> int:
        return len(self.loss)

    def take(self, rows: NDArray | list[int]) -> Self:
        return replace(self, params=self.params[rows], tokens=self.tokens[rows], loss=self.loss[rows])

    @cached_property
    def logs(self) -> Floats:
        """The logs of the parameters and of the tokens: [2, runs]."""
        return np.log([self.params, self.tokens])

    @property
    def flops(self) -> Floats:
        return self.cost * self.params * self.tokens

    @property
    def ratios(self) -> Floats:
        """Tokens a parameter."""
        return self.tokens / self.params

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """Each run's rank in size."""
        return size_ranks(self.params)

    @cached_property
    def cells(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The distinct settings, [cells, 2], in steps of 2% in size and tokens; and the cell of each run."""
        return np.unique(np.round(self.logs.T / _CELL).astype(np.int64), axis=0, return_inverse=True)

    @cached_property
    def merged(self) -> Self:
        """One run for each setting: its seeds' mean, in logs."""
        params, tokens, loss = (
            np.exp(group_means(np.log(values), self.cells[1]))
            for values in (self.params, self.tokens, self.loss)
        )
        return replace(self, params=params, tokens=tokens, loss=loss)

    @cached_property
    def _across(self) -> Floats:
        """The direction in which the runs spread least, on log axes."""
        return np.linalg.eigh(np.cov(self.logs, bias=True))[1][:, 0]

    @property
    def on_a_line(self) -> bool:
        """Whether size and tokens move together, as at one number of tokens a parameter, or one is fixed."""
        return bool(np.ptp(self._across @ self.logs) < _LINE)

    def in_line_with(self, params: float, tokens: float) -> bool:
        """Whether this point lies on the line along which the runs spread."""
        return bool(abs(self._across @ (np.log([params, tokens]) - self.logs.mean(1))) < _LINE / 2)

    def covers(self, params: Floats | float, tokens: Floats | float) -> Mask:
        """Whether each point lies among the runs, and is no larger or smaller than all of them."""
        logs = np.log(np.stack([params, tokens], axis=-1))
        within = (self.logs.min(1) - _CELL <= logs) & (logs <= self.logs.max(1) + _CELL)
        return self.is_near(params, tokens) & within.all(-1)

    def is_near(self, params: Floats | float, tokens: Floats | float) -> Mask:
        """Whether each point lies in the runs' convex hull on log axes, give or take 10%."""
        reach = (_DIRECTIONS @ self.logs).max(1, initial=-np.inf) + _NEAR
        return (np.log(np.stack([params, tokens], axis=-1)) @ _DIRECTIONS.T <= reach).all(-1)

    def corners(self) -> list[int]:
        """The rows of the shortest and the longest run of the smallest size, then of the largest."""
        corners = []
        for size in (0, self.sizes.max()):
            rows = np.flatnonzero(self.sizes == size)
            corners += [rows[self.tokens[rows].argmin()], rows[self.tokens[rows].argmax()]]
        return list(dict.fromkeys(corners))


def size_ranks(values: Floats) -> NDArray[np.intp]:
    """Each value's rank, from 0, where those within 10% of a rank's least count as equal."""
    logs, floors = np.log(values), [-np.inf]
    for value in np.unique(logs):
        if value > floors[-1] + _NEAR:
            floors.append(value)
    return np.searchsorted(floors, logs, "right") - 2


def shared(variant: Grid, baseline: Grid) -> Grid:
    """The variant's settings that lie among the baseline's runs; or the baseline's, if those are more."""

    def among(settings: Grid, runs: Grid) -> Grid:
        return settings.take(runs.is_near(settings.params, settings.tokens))

    return max(among(variant.merged, baseline), among(baseline.merged, variant), key=len)
