"""What a grid's residuals say: how far each size strays from the law, and whether the law's form fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from archbook.stats.estimate import Floats
from archbook.stats.surface_grid import Grid, size_ranks

FEWEST_SIZES = 4
"""The law follows the sizes with three coefficients, so it takes a fourth size to show their errors."""
_FEWEST_SPARE = 3
_FALSE_ALARM = 0.002
"""The chance of a false alarm from one test. It is small, as a verdict may hang on several."""
_EXACT = 1e-6
_CLIP = 3
"""Residuals are winsorised at so many robust standard deviations."""


@dataclass(frozen=True, eq=False)
class Residuals:
    settings: Grid
    sizes: NDArray[np.intp]
    """Each setting's rank in size."""
    values: Floats
    """Measured less fitted, in ln L."""
    slopes: Floats
    """The derivatives of ln L in the law's coefficients: [coefficients, settings]."""

    @cached_property
    def _members(self) -> Floats:
        """Which settings each size has: [sizes, settings]."""
        return indicators(self.sizes)

    @property
    def hides_size_errors(self) -> bool:
        """Whether the law passes through so few sizes, however far each is off."""
        return 1 < len(self._members) < FEWEST_SIZES

    @cached_property
    def size_errors(self) -> Floats:
        """[sizes]. Their squares sum to the variance of an error that all the runs of one size share.

        That is by the method of moments: the sizes' total residuals, less what the runs' own noise explains.
        """
        totals = self._members @ self._unexplained(self._winsorised)[0]
        within, spare = self._unexplained(self._winsorised, self._members)
        if len(totals) >= FEWEST_SIZES and spare >= _FEWEST_SPARE:
            excess = totals @ totals - within @ within / spare * self._unabsorbed.sum()
            if excess > 0:
                return totals * np.sqrt(excess / (totals @ totals) / (self._unabsorbed**2).sum())
        return np.zeros(len(totals))

    @cached_property
    def size_df(self) -> float:
        if len(self._members) < FEWEST_SIZES:
            return len(self.values)  # no error is estimated, so any number will do
        return (self._unabsorbed**2).sum() ** 2 / (self._unabsorbed**4).sum()

    @cached_property
    def misfits(self) -> bool:
        """Whether the residuals bend, or go with the tokens a parameter."""
        x, y = self.settings.logs - self.settings.logs.mean(1, keepdims=True)
        bends = self.go_with(np.array([x * x, x * y, y * y]))
        return bends or self.go_with(indicators(size_ranks(self.settings.ratios)))

    def go_with(self, pattern: Floats) -> bool:
        """Whether an F test finds the `pattern`, which is [columns, settings], in the residuals."""
        before, spare = self._unexplained(self._winsorised)
        after, df = self._unexplained(self._winsorised, pattern)
        if not 0 < df < spare or np.abs(before).max() < _EXACT:
            return False
        ratio = (float(before @ before) / max(float(after @ after), 1e-300) - 1) * df / (spare - df)
        return bool(fdtrc(spare - df, df, ratio) < _FALSE_ALARM)

    @cached_property
    def _winsorised(self) -> Floats:
        """The residuals, with outliers pulled in towards the other runs of their size."""
        medians = [np.median(self.values[rows > 0]) if rows.sum() > 2 else 0 for rows in self._members]
        usual = medians @ self._members
        apart = np.abs(self.values - usual)
        limit = _CLIP * 1.4826 * np.median(apart[apart > 0]) if apart.any() else 0
        return np.clip(self.values, usual - limit, usual + limit)

    @cached_property
    def _unabsorbed(self) -> NDArray:
        """How much of each independent pattern of errors among the sizes the law leaves unabsorbed."""
        return np.linalg.eigvalsh(self._members @ self._unexplained(self._members.T)[0])

    def _unexplained(self, values: Floats, *more: Floats) -> tuple[Floats, int]:
        """What least squares on the law's slopes and `more` columns leaves, and its degrees of freedom."""
        columns = np.vstack([self.slopes, *more]).T
        solved, _, rank, _ = np.linalg.lstsq(columns, values, rcond=1e-7)
        return values - columns @ solved, len(values) - int(rank)


def indicators(groups: NDArray) -> Floats:
    """A row of 0s and 1s for each group: [groups, members]."""
    return 1.0 * (np.unique(groups)[:, None] == groups)
