"""The law L = E + A / N^α + B / D^β, with an interval for anything that follows from it.

A quantity is computed for the fit and for each refit of a bootstrap at once, as an array whose first entry
is the fit's. `estimate` turns such `draws` into an interval. The first refits weigh the settings anew, and
the last give each size a new error of its own.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from archbook.stats import surface_fit
from archbook.stats.estimate import (
    LARGEST_LOG,
    Estimate,
    Floats,
    Interval,
    Mask,
    exponential,
    satterthwaite,
    t_quantile,
)
from archbook.stats.surface_grid import Grid, size_ranks
from archbook.stats.surface_residuals import Residuals

DRAWS = 400
METHOD = "summed Huber loss on ln L, bootstrap of settings and of sizes, t interval"
OUTLIER = 4
"""A run is an outlier beyond so many robust standard deviations of the residuals."""
_MOST_LEFT_OUT = 300


@dataclass(frozen=True, eq=False)
class Surface:
    """A fitted law. Where the runs lie on a line, it has one term, in N × D, and holds only along it."""

    grid: Grid
    mixing: Floats
    """[terms, 2]: from the logs of N and D to each term's x."""
    theta: Floats
    """The fitted coefficients, as surface_fit.py orders them."""
    draws: int
    nudged: Floats | None = None
    """Coefficients to stand in for the bootstrap's, so as to see how a quantity follows them."""

    @property
    def has_two_terms(self) -> bool:
        return len(self.mixing) == 2

    @property
    def df(self) -> int:
        """The residual df. Seeds of one setting share the law's misfit there, so settings are the units."""
        return len(self.grid.cells[0]) - len(self.theta)

    @cached_property
    def thetas(self) -> Floats:
        """[1 + draws, coefficients]. A setting has the same weights in every arm, which pairs the arms."""
        if self.nudged is not None:
            return np.vstack([self.theta, self.nudged])
        cells, cell_of_run = self.grid.cells
        weights = [np.random.default_rng([*(cell % 2**32)]).exponential(size=self.draws) for cell in cells]
        by_setting = self._refits(np.transpose(weights)[:, cell_of_run])
        return np.vstack([self.theta, by_setting, self._size_refits()])

    def _size_refits(self) -> Floats:
        """Refit with a new error at each size. Arms get the same draws, so a shared one cancels in a gap."""
        count, errors = self.draws // 4, self.scatter.size_errors
        if not errors.any():
            return np.tile(self.theta, (count, 1))
        shape = len(errors), count
        shifts = np.array(
            [errors @ np.random.default_rng(size).normal(size=shape) for size in range(len(errors))]
        )
        return self._refits(np.ones((count, 1)), shifts[self.grid.sizes].T)

    def log_loss(self, params: ArrayLike, tokens: ArrayLike) -> Floats:
        """ln L as [1 + draws, points]. The points are [points], or [1 + draws, points] if they differ."""
        return surface_fit.log_loss(self.thetas, self._x(params, tokens)) + self._mean_log_loss

    def loss(self, params: ArrayLike, tokens: ArrayLike) -> Floats:
        """The loss that the fit predicts, without the bootstrap."""
        return np.exp(surface_fit.log_loss(self.theta, self._x(params, tokens)) + self._mean_log_loss)

    def slopes(self, runs: Grid) -> Floats:
        """The derivatives of ln L in the coefficients: [coefficients, runs]."""
        return surface_fit.with_slopes(self.theta, self._x(runs.params, runs.tokens))[1]

    @property
    def floor(self) -> Floats:
        """The draws of E, the irreducible loss."""
        return self.thetas[:, 0] * math.exp(self._mean_log_loss)

    @property
    def exponents(self) -> Floats:
        """The draws of α and β: [terms, 1 + draws]."""
        return self.thetas[:, -len(self.mixing) :].T

    @property
    def log_scales(self) -> Floats:
        """ln A and ln B: [terms, 1 + draws]."""
        centres = self.mixing @ self.grid.logs.mean(1)
        return (
            self.thetas[:, 1 : 1 + len(centres)].T + self.exponents * centres[:, None] + self._mean_log_loss
        )

    @property
    def scales(self) -> Floats:
        """The fitted A and B."""
        return np.exp(self.log_scales[:, 0])

    @property
    def allocation(self) -> Floats:
        """The draws of the exponent with which the best size grows in compute."""
        return self.exponents[1] / self.exponents.sum(0)

    def best_params(self, flops: Floats | float) -> Floats:
        """The size with the least loss for this compute, where αA / N^α = βB / D^β."""
        (alpha, beta), (log_a, log_b) = self.exponents, self.log_scales
        logs = (np.log(alpha / beta) + log_a - log_b + beta * np.log(flops / self.grid.cost)) / (alpha + beta)
        return np.exp(np.clip(logs, -LARGEST_LOG, 2 * LARGEST_LOG))

    def best_run(self, flops: float) -> tuple[Estimate, Estimate]:
        """The parameters and the tokens of the run with the least loss for this compute."""
        logs = np.log(self.best_params(flops))
        log_tokens = np.log(flops / self.grid.cost) - logs
        return self.estimate(logs, in_logs=True), self.estimate(log_tokens, in_logs=True)

    @cached_property
    def pinned(self) -> Mask:
        """For each term, whether the runs show its exponent: it bends over three levels, above the noise."""
        exponents = self.theta[-len(self.mixing) :]
        low, high = surface_fit.EXPONENTS
        has_levels = [_has_levels(values) for values in np.exp(self._runs_x)]
        falls = np.ptp(surface_fit.terms_at(self.theta, self._runs_x), axis=1)
        return (1.01 * low < exponents) & (exponents < 0.99 * high) & has_levels & (falls > self.noise)

    @cached_property
    def residuals(self) -> Floats:
        """Each run's measured ln L less its fitted one."""
        return np.log(self.grid.loss / self.loss(self.grid.params, self.grid.tokens))

    @cached_property
    def outliers(self) -> Mask:
        # The fit all but passes through as many runs as it has coefficients.
        sizes = np.abs(self.residuals)
        usual = 1.4826 * np.median(np.sort(sizes)[len(self.theta) :])
        return sizes > OUTLIER * max(usual, surface_fit.DELTA)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of ln L about the law, outliers apart."""
        usual = self.residuals[~self.outliers]
        return math.sqrt((usual**2).sum() / max(1, len(usual) - len(self.theta)))

    @cached_property
    def scatter(self) -> Residuals:
        """The residuals of the settings, with their seeds merged."""
        settings, cell_of_run = self.grid.merged, self.grid.cells[1]
        sizes = np.zeros(len(settings), np.intp)
        sizes[cell_of_run] = self.grid.sizes
        residuals = np.log(settings.loss / self.loss(settings.params, settings.tokens))
        return Residuals(settings, sizes, residuals, self.slopes(settings))

    def tells_apart(self, groups: Floats) -> bool:
        """Whether the residuals differ between these [groups, runs]."""
        return Residuals(self.grid, self.grid.sizes, self.residuals, self.slopes(self.grid)).go_with(groups)

    def errors(self, draws: Floats) -> Floats:
        """The standard errors that come from the settings and from the sizes."""
        by_setting, by_size = np.split((draws[1:] - draws[0]) ** 2, [self.draws])
        return np.sqrt([by_setting.mean() * self._variance_correction, by_size.mean()])

    @cached_property
    def _variance_correction(self) -> float:
        """A fit hugs its runs, so the bootstrap's variance is short by about the share of coefficients.

        Within δ the fit is least squares, which hugs the grid's corners harder. The 3 is from simulation.
        """
        fitted, share = len(self.theta), len(self.theta) / len(self.grid.cells[0])
        squared = np.mean(np.sort(np.abs(self.residuals))[fitted:] < surface_fit.DELTA)
        return float((1 + 3 * squared * share) / (1 - share))

    def estimate(self, draws: Floats, *, in_logs: bool = False) -> Estimate:
        """An estimate from its draws, which may be `in_logs`."""
        estimate = from_errors(draws[0], self.errors(draws), [self.df, self.scatter.size_df], len(self.grid))
        return exponential(estimate) if in_logs else estimate

    def prediction(self, params: float, tokens: float) -> Estimate:
        """For one new run: the law's own error, a new size's, and a run's scatter, outliers included."""
        draws = self.log_loss(params, tokens)[:, 0]
        errors = np.hypot(self.errors(draws), [0, math.hypot(*self.scatter.size_errors)])

        def bounds(level: float) -> Interval:
            scatter = max(t_quantile(level, self.df) * self.noise, np.quantile(np.abs(self.residuals), level))
            half = math.hypot(_half_width(errors, [self.df, self.scatter.size_df], level), scatter)
            return draws[0] - half, draws[0] + half

        method = "prediction interval: the law's bootstrap error, and the runs' scatter about it"
        return exponential(Estimate(draws[0], len(self.grid), method, bounds, self.df))

    @cached_property
    def shifts(self) -> Floats:
        """How far each exponent moves without each run: [runs, terms]. NaN for the least telling of many."""
        leverage = (np.linalg.qr(self.slopes(self.grid).T)[0] ** 2).sum(1)
        rows = np.argsort(-leverage - self.outliers, kind="stable")[:_MOST_LEFT_OUT]
        terms = len(self.mixing)
        shifts = np.full((len(self.grid), terms), np.nan)
        refits = self._refits(1.0 * (rows[:, None] != np.arange(len(self.grid))))
        shifts[rows] = (refits - self.theta)[:, -terms:]
        return shifts

    def _refits(self, weights: Floats, shifts: Floats | float = 0) -> Floats:
        starts = np.tile(self.theta, (len(weights), 1))
        y = np.log(self.grid.loss) - self._mean_log_loss + shifts
        return surface_fit.descend(
            starts, self._runs_x, y, 3 * np.abs(self.residuals + shifts).mean(), weights
        )

    @cached_property
    def _mean_log_loss(self) -> float:
        return float(np.log(self.grid.loss).mean())

    @cached_property
    def _runs_x(self) -> Floats:
        return self._x(self.grid.params, self.grid.tokens)

    def _x(self, params: ArrayLike, tokens: ArrayLike) -> Floats:
        logs = np.log(np.stack(np.broadcast_arrays(np.atleast_1d(params), tokens), axis=-2))
        return self.mixing @ (logs - self.grid.logs.mean(1, keepdims=True))


def from_errors(value: float, errors: Floats, dfs: list[float], n: int) -> Estimate:
    """An estimate whose error has independent parts, each with its own degrees of freedom."""

    def bounds(level: float) -> Interval:
        half = _half_width(errors, dfs, level)
        return float(value) - half, float(value) + half

    df = satterthwaite(errors**2, np.array(dfs))
    return Estimate(float(value), n, METHOD, bounds, df, error=math.hypot(*errors))


def _half_width(errors: Floats, dfs: list[float], level: float) -> float:
    """Each error takes its own t. Satterthwaite's one t is too narrow beside so few sizes."""
    return math.hypot(*(t_quantile(level, df) * error for error, df in zip(errors, dfs, strict=True)))


def settings_needed(grid: Grid) -> int:
    """The fewest settings that a law can be fitted to: one more than it has coefficients."""
    return 4 if not len(grid) or grid.on_a_line else 6


def fit_surface(grid: Grid, draws: int = DRAWS) -> Surface | None:
    """Fit the law. None with too few settings, or where they lie on a line of equal compute."""
    if len(grid.cells[0]) < settings_needed(grid) or (grid.on_a_line and not _has_levels(grid.flops)):
        return None
    return _fit(np.array([grid.params, grid.tokens, grid.loss], float).tobytes(), grid.cost, draws)


@lru_cache(maxsize=64)
def _fit(numbers: bytes, cost: float, draws: int) -> Surface:
    """Cached, as the verdict and each step fit the same runs, and the bootstrap is slow.

    So the law is shared, and its arrays must never be changed in place.
    """
    params, tokens, loss = np.frombuffer(numbers).reshape(3, -1)
    grid = Grid(params, tokens, loss, cost)
    mixing = np.ones((1, 2)) if grid.on_a_line else np.eye(2)
    x, y = mixing @ (grid.logs - grid.logs.mean(1, keepdims=True)), np.log(loss)
    return Surface(grid, mixing, surface_fit.best_fit(x, y - y.mean()), draws)


def _has_levels(values: Floats) -> bool:
    """Whether there are three clearly different values, as it takes to see a bend."""
    return size_ranks(values).max() >= 2


@dataclass(frozen=True)
class Backtest:
    """The largest runs, as a law that never saw them predicts them."""

    held: Grid
    predictions: list[Estimate]

    @property
    def errors(self) -> Floats:
        """Predicted over measured, less 1, in per cent."""
        return 100 * (np.array([prediction.value for prediction in self.predictions]) / self.held.loss - 1)

    @property
    def holds(self) -> bool:
        """Whether most runs lie in their intervals, widened so that they should all do so at once."""
        return bool(self.inside(len(self.held)).mean() > 2 / 3)

    def inside(self, family: int = 1) -> Mask:
        """For each held-out run, whether its loss lies in its prediction's interval."""
        low, high = np.transpose(
            [prediction.interval(family) or (0, np.inf) for prediction in self.predictions]
        )
        return (low <= self.held.loss) & (self.held.loss <= high)


def backtest(surface: Surface) -> Backtest | None:
    """Hold out the largest sizes, up to a fifth of the runs; or else the costliest, if too few would stay."""
    grid = surface.grid
    for values in (grid.params, grid.flops):
        ranks = size_ranks(values)
        first = min(ranks.max(), np.sort(ranks)[-1 - len(grid) // 5] + 1)
        refit = fit_surface(grid.take(ranks < first), surface.draws)
        if refit and refit.has_two_terms == surface.has_two_terms and all(refit.pinned >= surface.pinned):
            held = grid.take(ranks >= first)
            return Backtest(held, list(map(refit.prediction, held.params, held.tokens)))
    return None
