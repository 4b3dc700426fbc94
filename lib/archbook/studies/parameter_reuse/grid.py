"""The design with several token budgets at each size.

Each reuse model is compared with a plain rival, whose loss is interpolated between the baseline's models.
A size's budgets often branch from one run, and share its luck. So each size gives one number.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.findings.words import short
from archbook.judge.loss_gaps import FEWEST_SIZES, NO_RUNS, loss_gap
from archbook.judge.model import Basis, Comparison, Quantity, Trend, without_interval_if
from archbook.stats.estimate import Estimate, Floats, exponential, satterthwaite
from archbook.stats.interpolation import LossSurface
from archbook.stats.regression import centred_line, group_means
from archbook.stats.scaling import Gaps
from archbook.stats.seeds import mean
from archbook.studies.parameter_reuse.worth import worth_of_each_model

_SHARES_ON_SIZE = np.linspace(0, 1, 41)
"""Of the extra compute, in logs, that a plain rival may spend on size. The rest goes on tokens."""
_UNBOUNDED = 100
"""An interval that reaches this many times its estimate says nothing."""


@dataclass(frozen=True)
class Grid:
    """One variant's `models` against the baseline's `plain` ones."""

    variant: str
    models: pd.DataFrame
    plain: pd.DataFrame
    basis: Basis

    @cached_property
    def gaps(self) -> list[Comparison]:
        """At equal stored parameters and tokens, equal compute for each token and equal training compute."""
        return [self._gap(kind, rows.dropna(subset="gap")) for kind, rows in self._beside_rivals.items()]

    def gap_of_each_model(self) -> pd.DataFrame:
        return pd.concat(self._beside_rivals.values(), ignore_index=True)

    def derived_from_gaps(self) -> list[Comparison]:
        """How the gap at equal stored parameters moves with each doubling of size, and of tokens."""
        gap, line = self.gaps[0], _line_through_sizes(self._twins)
        slopes = {"size": line.trend if line else None, "tokens": _slope_along_tokens(self._twins)}
        trends = []
        for axis, slope in slopes.items():
            quantity = Quantity(
                f"{axis}_trend", Message("grid_trend.name", of=axis), "% per doubling", "size"
            )
            estimate = without_interval_if(gap.obstacle, slope.times(math.log(2))) if slope else None
            summary = Message("grid_trend.summary")
            trends.append(
                replace(gap, quantity=quantity, estimate=estimate, summary=summary, grain=None, trend=None)
            )
        return trends

    @cached_property
    def plain_sizes(self) -> list[Estimate | None]:
        """For each model, the baseline's size at the same loss and tokens."""
        surface, count = self._surface("params"), self._twins["params"].nunique()
        noise, df = _noise_of_one_gap(self._twins)
        method = "the interpolated baseline, inverted at one model's loss and tokens, t interval in logs"
        sizes: list[Estimate | None] = []
        for loss, tokens in self.models[["loss", "tokens"]].to_numpy():
            size = surface.size_matching(loss, tokens)
            fall = -100 * surface.slope(size, tokens)  # in per cent of the loss, for an e-fold of size
            if not fall > 0:
                sizes.append(None)
                continue
            estimate = exponential(Estimate.from_t(math.log(size), noise / fall, df, count, method))
            sizes.append(estimate if estimate.high < _UNBOUNDED * size else estimate.without_interval())
        return sizes

    def worth(self) -> list[Comparison]:
        names = [
            f"{short(params)} on {short(tokens)} tokens"
            for params, tokens in self.models[["params", "tokens"]].to_numpy()
        ]
        return worth_of_each_model(
            self.gaps[0], self.models, names, self.plain_sizes, Message("worth.at_equal_tokens")
        )

    @cached_property
    def _beside_rivals(self) -> dict[str, pd.DataFrame]:
        """For each kind of gap, the models with their rivals. Beyond the baseline's runs, a gap is blank."""
        stored, tokens = self.models["params"].to_numpy(), self.models["tokens"].to_numpy()
        rivals = {"gap_stored": (stored, tokens, self._surface("params").loss(stored, tokens))}
        if "params_unrolled" in self.models:
            unrolled, surface = self.models["params_unrolled"].to_numpy(), self._surface("params_unrolled")
            rivals["gap_unrolled"] = unrolled, tokens, surface.loss(unrolled, tokens)
            rivals["gap_compute"] = _best_at_equal_compute(surface, stored, unrolled, tokens)
        return {
            kind: self.models.assign(
                kind=kind,
                baseline_params=rival_params,
                baseline_tokens=rival_tokens,
                baseline_loss=rival_loss,
                gap=100 * np.log(self.models["loss"] / rival_loss),
            )
            for kind, (rival_params, rival_tokens, rival_loss) in rivals.items()
        }

    @cached_property
    def _twins(self) -> pd.DataFrame:
        """The models that have a rival at equal stored parameters and tokens."""
        return self._beside_rivals["gap_stored"].dropna(subset="gap")

    def _surface(self, count: str) -> LossSurface:
        return LossSurface.through(*self.plain[[count, "tokens", "loss"]].to_numpy().T)

    def _gap(self, kind: str, covered: pd.DataFrame) -> Comparison:
        """The mean gap of the models whose rivals are `covered` by the baseline's runs."""
        quantity = Quantity(kind, Message("grid_gap.name", kind=kind), "%", "size", higher_is_better=False)
        obstacle, twins = self._obstacle(covered), _line_through_sizes(self._twins)

        def gap_of(rows: pd.DataFrame) -> Comparison:
            line = _line_through_sizes(rows)
            if line and twins and kind != "gap_stored":
                line = replace(line, gap=_no_surer_than(line.gap, twins.gap))
            return loss_gap(quantity, self.variant, None, self.basis, line, obstacle)

        summary = Message("grid_gap.summary", covered=len(covered), total=len(self.models))
        gap = replace(gap_of(covered), summary=summary)
        if not gap.trend:
            return gap
        # A claim that holds on average is also put to the four corners of the grid.
        corners, changes = [], list(gap.trend.changes)
        by_size = covered.groupby("params")
        for budget, rows in (("fewest", by_size.head(1)), ("most", by_size.tail(1))):
            if edge := gap_of(rows).trend:
                corners += [
                    (Message("place.corner", size=size, budget=budget), end) for size, end in edge.ends
                ]
        if along_tokens := _slope_along_tokens(covered):
            changes.append(along_tokens)
        return replace(gap, trend=Trend(corners, changes))

    def _obstacle(self, covered: pd.DataFrame) -> Message | None:
        if self.models.empty:
            return NO_RUNS
        sizes = min(self.models["params"].nunique(), self.plain["params"].nunique())
        if sizes < FEWEST_SIZES:
            return Message("obstacle.few_sizes", count=sizes, fewest=FEWEST_SIZES)
        if covered["params"].nunique() < FEWEST_SIZES:
            return Message("obstacle.off_the_grid", count=covered["params"].nunique(), fewest=FEWEST_SIZES)
        return None


def _best_at_equal_compute(
    surface: LossSurface, stored: Floats, unrolled: Floats, tokens: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each model, the size, tokens and loss of the best plain one between its stored and unrolled sizes.

    It is chosen on the smoothed surface, as the lowest of many noisy readings would be a lucky one.
    """
    sizes = stored[:, None] * (unrolled / stored)[:, None] ** _SHARES_ON_SIZE
    budgets = (unrolled * tokens)[:, None] / sizes
    losses = surface.smoothed().loss(sizes.ravel(), budgets.ravel()).reshape(sizes.shape)
    best = np.arange(len(sizes)), np.nan_to_num(losses, nan=np.inf).argmin(axis=1)
    return sizes[best], budgets[best], surface.loss(sizes[best], budgets[best])


def _line_through_sizes(models: pd.DataFrame) -> Gaps | None:
    """Fit a line through each size's mean gap, against log size."""
    if models.empty:
        return None
    sizes = models["params"].to_numpy()
    x, gaps = np.log(np.unique(sizes)), group_means(models["gap"].to_numpy(), sizes)
    line = centred_line(x, gaps)
    if not line:
        return Gaps(gaps, Estimate(float(gaps.mean()), 1, "the mean gap to the interpolated baseline"))
    method = "each size's mean gap to the interpolated baseline, regressed on log size, t interval"
    reach = x[0] - x.mean(), x[-1] - x.mean()
    return Gaps(gaps, line.estimate(0, method), line.estimate(1, method), reach=reach)


def _no_surer_than(gap: Estimate, twins: Estimate) -> Estimate:
    """Widen a gap's interval to the noise between twins, as interpolated rivals share theirs and hide it."""
    wider = Estimate.from_t(gap.value, twins.error * math.sqrt(twins.n / gap.n), twins.df, gap.n, gap.method)
    return wider if wider.high > gap.high else gap


def _slope_along_tokens(models: pd.DataFrame) -> Estimate | None:
    """The mean over sizes of the gap's slope, for each e-fold of tokens."""
    slopes = []
    for _, rows in models.groupby("params"):
        if line := centred_line(np.log(rows["tokens"].to_numpy()), rows["gap"].to_numpy()):
            slopes.append(line.coefficients[1])
    return mean(np.array(slopes), "each size's slope on log tokens, t interval") if slopes else None


def _noise_of_one_gap(models: pd.DataFrame) -> tuple[float, float]:
    """One model's standard deviation, between sizes and within them, and its degrees of freedom."""
    line, count = _line_through_sizes(models), models["params"].nunique()
    if not line or count < FEWEST_SIZES:
        return math.nan, 0
    logs = models.assign(tokens=np.log(models["tokens"]))
    within = logs[["tokens", "gap"]] - logs.groupby("params")[["tokens", "gap"]].transform("mean")
    residuals = within["gap"]
    if slope := _slope_along_tokens(models):
        residuals = residuals - slope.value * within["tokens"]
    variances = np.array([count * line.gap.error**2, np.mean(residuals**2)])
    return math.sqrt(variances.sum()), satterthwaite(variances, np.array([count - 2, count - 1]))
