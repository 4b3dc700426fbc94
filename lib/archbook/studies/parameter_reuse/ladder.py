"""The design with one model at each size. The arms share a curve, or the baseline is a published law."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data.spec import Law
from archbook.findings.words import short
from archbook.judge.loss_gaps import NO_RUNS, design_obstacle, gap_quantity, loss_gap, ratio_quantity
from archbook.judge.model import Basis, CheckResult, Comparison, Concern, without_interval_if
from archbook.judge.sizes import Contrast, Point
from archbook.stats.equal_loss import LOGS, Curve, crossing
from archbook.stats.estimate import Estimate
from archbook.stats.regression import centred_line, through
from archbook.stats.scaling import Arm, Gaps, SharedCurve, against_law, shared_curve
from archbook.studies.parameter_reuse.models import COUNTS, OTHER_BUDGET, have_equal_tokens
from archbook.studies.parameter_reuse.worth import BEYOND_THE_SIZES, worth_of_each_model

_NEAR = 1.1
"""Sizes or token counts within this factor are about the same."""


@dataclass(frozen=True)
class Ladder:
    """One variant's `models` against the baseline's `plain` ones. No other variant can move its gap."""

    variant: str
    models: pd.DataFrame
    plain: pd.DataFrame
    law: Law | None
    basis: Basis

    @cached_property
    def gaps(self) -> list[Comparison]:
        """Per stored parameter, per unrolled parameter and at equal training FLOPs, as the data allow."""
        return [self._gap(kind, count) for kind, count in self._counts.items()] + self._at_equal_flops()

    def gap_of_each_model(self) -> pd.DataFrame:
        frames = [
            self.models.assign(kind=kind, gap=self._each_gap(count)) for kind, count in self._counts.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def derived_from_gaps(self) -> list[Comparison]:
        """The variant's effective size: its worth per parameter, at the middle of its sizes."""
        gap = self.gaps[0]
        arm, plain = self._arms("params")
        ratio = None
        if self.law and gap.estimate:
            ratio = _ratio_along_a_law(gap.estimate, self.law.exponent)
        elif arm and plain and (curve := shared_curve(arm, plain)):
            ratio = ratio_along_a_curve(curve)
        size = replace(
            gap, quantity=ratio_quantity("effective_params"), estimate=None, grain=None, trend=None
        )
        if not (ratio and arm):
            return [replace(size, summary=Message("any.summary"), obstacle=gap.obstacle or BEYOND_THE_SIZES)]
        suffix = Message("worth.tokens", grows=self.tokens_grow, ratio=ratio.value)
        summary = Message(
            "ratio.matched",
            spent=f"{short(arm.middle)} parameters",
            needed=ratio.value * arm.middle,
            suffix=suffix,
        )
        return [replace(size, estimate=without_interval_if(gap.obstacle, ratio), summary=summary)]

    @cached_property
    def plain_sizes(self) -> list[Estimate | None]:
        """For each model, the baseline's size at the same loss."""
        curve, arm = plain_curve(self.plain, self.law), _arm(self.models, "params")
        return curve.sizes_matching(arm) if curve and arm else [None] * len(self.models)

    def worth(self) -> list[Comparison]:
        summary = Message("worth.summary", grows=self.tokens_grow)
        return worth_of_each_model(
            self.gaps[0], self.models, list(self.models["size"]), self.plain_sizes, summary
        )

    @property
    def tokens_grow(self) -> bool:
        """Whether the baseline's larger models also read more."""
        tokens = self.plain["tokens"]
        return not self.law and len(tokens) > 1 and bool(tokens.iloc[-1] > _NEAR * tokens.iloc[0])

    @cached_property
    def mixed_budgets(self) -> Message | None:
        """A note, unless the tokens follow one power of either size: constant, say, or in proportion."""
        both = pd.concat([self.models, self.plain]).query("tokens > 0")
        if both.empty:
            return None
        for count in self._counts.values():
            sizes, tokens = np.log(both[count].to_numpy()), np.log(both["tokens"].to_numpy())
            if line := centred_line(sizes, tokens):
                tokens = tokens - line.coefficients[1] * sizes
            if np.ptp(tokens) < OTHER_BUDGET:
                return None
        ratios = both["tokens"] / both["params"]
        return Message("note.mixed_budgets", ratios=(ratios.min(), ratios.max()))

    @property
    def _counts(self) -> dict[str, str]:
        return {kind: count for kind, count in COUNTS.items() if count in self.models}

    def _arms(self, count: str) -> tuple[Arm | None, Arm | None]:
        """The variant's losses and the baseline's, against that count of parameters."""
        return _arm(self.models, count), _arm(self.plain, count)

    def _gap(self, kind: str, count: str) -> Comparison:
        quantity = gap_quantity(kind, axis=kind.removeprefix("gap_"))
        arm, plain = self._arms(count)
        obstacle: Message | None = NO_RUNS
        if arm and (plain or self.law):
            obstacle = design_obstacle(arm, None if self.law else plain)
        if not obstacle and self.mixed_budgets:
            obstacle = Message("obstacle.mixed_budgets")
        gap = loss_gap(quantity, self.variant, None, self.basis, self._fit(count), obstacle)
        if not self.law:
            return gap
        # A published law can be trusted only as far as its stated error.
        check = CheckResult("passed", "law.stated_error") if self.law.error else Concern("law.no_error")
        caveats = [Message("caveat.law_error")] if self.law.error else []
        return replace(gap, checks=[lambda _: [check]], caveats=caveats, advice=Message("advice.law_error"))

    def _fit(self, count: str) -> Gaps | None:
        arm, plain = self._arms(count)
        if arm and self.law:
            return against_law(arm, (self.law.scale / arm.size) ** self.law.exponent, self.law.error or 0)
        if arm and plain and (curve := shared_curve(arm, plain)):
            return curve.compare()
        return None

    def _each_gap(self, count: str) -> np.ndarray | float:
        """Each model's gap to a curve through the baseline alone, which no variant can bend."""
        fit, (arm, plain) = self._fit(count), self._arms(count)
        if not (fit and arm):
            return np.nan
        if self.law or not plain:
            return fit.gaps
        is_within_the_runs = (plain.size.min() / _NEAR <= arm.size) & (arm.size <= plain.size.max() * _NEAR)
        return np.where(is_within_the_runs, arm.y - through(plain.x, plain.y, arm.x, 2), np.nan)

    def _at_equal_flops(self) -> list[Comparison]:
        """Where models read different numbers of tokens, equal compute per token is not equal compute."""
        if "params_unrolled" not in self.models or self.law or self.mixed_budgets:
            return []
        both = pd.concat([self.models, self.plain])
        if self.models.empty or self.plain.empty or not (both["tokens"] > 0).all() or have_equal_tokens(both):
            return []
        contrast = Contrast(self.variant, None, _points(self.models), _points(self.plain), False, self.basis)
        return [replace(contrast.comparisons()[0], quantity=gap_quantity("gap_compute"))]


def plain_curve(plain: pd.DataFrame, law: Law | None) -> Curve | None:
    """The baseline's loss against stored parameters."""
    if law:
        return Curve.of_a_law(law.scale, law.exponent, law.error or 0)
    arm = _arm(plain, "params")
    return Curve.through(arm) if arm else None


def _arm(models: pd.DataFrame, count: str) -> Arm | None:
    return Arm(models[count].to_numpy(), models["loss"].to_numpy()) if len(models) else None


def _points(models: pd.DataFrame) -> dict[str, Point]:
    """Each model's loss against its training compute, under a number."""
    rows = models[["params_unrolled", "tokens", "loss"]].to_numpy()
    return {
        str(number): Point(unrolled * tokens, loss, tokens, unrolled)
        for number, (unrolled, tokens, loss) in enumerate(rows)
    }


def ratio_along_a_curve(curve: SharedCurve) -> Estimate | None:
    """How far the size must grow along the arms' shared curve to make up the variant's offset from it."""
    middle, fit = curve.variant.x.mean() - curve.centre, curve.fit
    powers = np.arange(curve.degree + 1)
    # For each ratio that is tried: the curve's change over it, less the offset.
    contrasts = np.column_stack([(middle + LOGS[:, None]) ** powers - middle**powers, -np.ones(len(LOGS))])
    errors = np.sqrt(np.einsum("ij,jk,ik->i", contrasts, fit.covariance, contrasts))
    method = "the shared curve in log size, inverted, with Fieller's interval"
    ratio = crossing(contrasts @ fit.coefficients, errors, fit.df(-1), len(curve.variant.size), method)
    return ratio if ratio and curve.baseline.spans(ratio.value * curve.variant.middle) else None


def _ratio_along_a_law(gap: Estimate, exponent: float) -> Estimate:
    def ratio(percent: float) -> float:
        return math.exp(min(-percent / 100 / exponent, 700))

    method = f"{gap.method}, along that law"
    return gap.map_interval(
        lambda low, high: (ratio(high), ratio(low)), value=ratio(gap.value), method=method
    )
