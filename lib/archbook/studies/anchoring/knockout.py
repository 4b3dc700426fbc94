"""One model on one question set, item by item: ΔP by group, the probe's quality, and the three tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from archbook.comparison.model import Basis, Case, Comparison, Entry, Quantity
from archbook.comparison.scores import Score, Scores
from archbook.notes import Said
from archbook.runs.copies import COPY, chance_of_agreeing
from archbook.runs.model import Metric, Run
from archbook.stats import items
from archbook.stats.auc import auc, auc_difference
from archbook.stats.bands import FEWEST_FOR_BAND, simultaneous_band
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.items import Codes, Mask

Q_ANCHORED, A_ANCHORED = "Q-Anchored", "A-Anchored"
AUC_EFFECT, KNOCKOUT_EFFECT, RELIANCE_GAP = (
    Quantity(
        kind,
        Said("anchoring.name", kind=kind),
        "points",
        "subject",
        slices=("for", "cases"),
        every=Said("anchoring.every"),
    )
    for kind in ("auc_effect", "knockout_effect", "reliance_gap")
)
FEWEST_PER_CLASS = 30
_MOST_COPIES = 0.05
"""Fewer would narrow an interval by under 5%."""
_CERTAIN = 1e-7
_METRIC, _SUMMARY = Metric("ΔP", "ΔP", "percent"), Said("anchoring.summary")
_LOPSIDED = Said("obstacle.lopsided")


@dataclass(frozen=True)
class Knockouts:
    """Probabilities that the answer is correct: [items, layers]. A patch may be NaN for a whole item."""

    name: str
    layers: Floats
    clean: Floats
    after: dict[str, Floats]
    subjects: Codes
    correct: Mask | None = None
    incomplete: int = 0
    """Further items, which lacked a value."""

    @cached_property
    def _copies(self) -> int:
        _, first, kinds = np.unique(self.clean, axis=0, return_index=True, return_inverse=True)
        repeats = np.flatnonzero(self.subjects != self.subjects[first[kinds.ravel()]])
        return sum(chance_of_agreeing(self.clean[item]) < COPY for item in repeats)

    def _check(self, _: Case) -> Iterator[Entry]:
        """Subjects are the units, so one question under two of them would count twice."""
        if count := self._copies:
            many = count > _MOST_COPIES * len(self.clean)
            yield Entry(
                "failed" if many else "warning", "replicates.copied_items", count=count, total=len(self.clean)
            )
        if self.incomplete:
            yield Entry("warning", "failures.items", count=self.incomplete)
        yield Entry("passed", "replicates.distinct_items")

    def delta_p(self, condition: str) -> Floats:
        """The change, in points, in the probability of the class that the probe first predicted."""
        return 100 * self._towards_prediction * (self.after[condition] - self.clean)

    def flipped(self, condition: str) -> Mask:
        return (self.after[condition] >= 0.5) != (self.clean >= 0.5)

    def logit_shift(self, condition: str) -> Floats:
        return self._towards_prediction * (_logit(self.after[condition]) - _logit(self.clean))

    @property
    def _towards_prediction(self) -> Floats:
        return np.where(self.clean >= 0.5, 1.0, -1.0)

    @cached_property
    def auc(self) -> tuple[Floats, Estimate] | None:
        if self.correct is None or self.correct.all() or not self.correct.any():
            return None
        return auc(self.clean, self.correct, self.subjects)

    def curves(self, condition: str) -> pd.DataFrame:
        """Mean ΔP by layer of the items that flip under a condition, and of the rest."""
        values, flipped, frames = self.delta_p(condition), self.flipped(condition), []
        for group, members in ((Q_ANCHORED, flipped), (A_ANCHORED, ~flipped)):
            band = simultaneous_band(values, members, self.subjects, np.random.default_rng(0))
            columns = {"delta_p": band.mean, "low": band.low, "high": band.high, "n": band.count}
            frames.append(pd.DataFrame({"group": group, "layer": self.layers, **columns}))
        return pd.concat(frames, ignore_index=True).assign(share=lambda f: 100 * f["n"] / len(self.clean))

    def auc_effect(self) -> Comparison:
        obstacle = self._lacks("question", "random") or (
            Said("obstacle.ungraded") if self.correct is None else None
        )
        if obstacle or self.correct is None or self.auc is None:
            return untested(AUC_EFFECT, self.name, obstacle or self._obstacle())
        effect = auc_difference(self.after["question"], self.after["random"], self.correct, self.subjects)
        return self._compared(AUC_EFFECT, "question", effect, self._obstacle())

    def knockout_effect(self) -> Comparison:
        if obstacle := self._lacks("question", "random"):
            return untested(KNOCKOUT_EFFECT, self.name, obstacle)
        effect = items.mean_over_layers(self.delta_p("question") - self.delta_p("random"), self.subjects)
        caveat = Said("caveat.unchecked") if self.correct is None else None
        return self._compared(KNOCKOUT_EFFECT, "question", effect, self._obstacle(), caveat)

    def reliance_gap(self) -> Comparison:
        if obstacle := self._lacks("question", "random", "patch"):
            return untested(RELIANCE_GAP, self.name, obstacle)
        outcome = self.delta_p("patch") - self.delta_p("random")
        kept = ~np.isnan(outcome).any(axis=1)
        flipped, subjects = self.flipped("question")[kept], self.subjects[kept]
        gap = items.group_coefficient(outcome[kept], flipped, _logit(self.clean[kept]), subjects)
        if gap is None:
            return untested(RELIANCE_GAP, self.name, _LOPSIDED)
        obstacle = self._obstacle()
        if (
            min(len(np.unique(subjects[group.any(axis=1)])) for group in (flipped, ~flipped))
            < FEWEST_FOR_BAND
        ):
            gap, obstacle = gap.without_interval(), obstacle or _LOPSIDED
        return self._compared(RELIANCE_GAP, "patch", gap, obstacle, Said("caveat.independence"))

    def _compared(
        self,
        quantity: Quantity,
        condition: str,
        estimate: Estimate,
        obstacle: Said | None,
        caveat: Said | None = None,
    ) -> Comparison:
        """The arms are a condition and its control, with each item's ΔP over the layers."""
        arms, none = [], np.empty(0)
        for name in (condition, "random"):
            run, places = (
                Run(name, self.name, None, None, none, none),
                np.arange(len(self.clean), dtype=float),
            )
            arms.append(Scores([run], [Score(run, places, self.delta_p(name).mean(axis=1), self.subjects)]))
        return Comparison(
            *(
                quantity,
                None,
                self.name,
                Basis(_METRIC, arms[0], arms[1]),
                estimate,
                _SUMMARY,
                obstacle,
                [caveat],
            ),
            checks=[self._check],
            ceiling=100,
            units={"all": estimate.n},
        )

    def _lacks(self, *conditions: str) -> Said | None:
        return (
            None if self.after.keys() >= {*conditions} else Said("obstacle.conditions", conditions=conditions)
        )

    def _obstacle(self) -> Said | None:
        total, right = len(self.clean), None if self.correct is None else int(self.correct.sum())
        if (rarer := total // 2 if right is None else min(right, total - right)) < FEWEST_PER_CLASS:
            wanted = rarer and float(f"{1.1 * total * FEWEST_PER_CLASS / rarer:.2g}")
            return Said(
                "obstacle.few_answers", fewest=FEWEST_PER_CLASS, wanted=wanted, total=total, right=right
            )
        if self.auc and (interval := self.auc[1].interval()) and interval[0] <= 0.5:
            return Said("obstacle.chance", auc=self.auc[1])
        return None


def untested(quantity: Quantity, name: str, obstacle: Said | None) -> Comparison:
    return Comparison(quantity, None, name, Basis(_METRIC, Scores()), None, _SUMMARY, obstacle)


def _logit(p: Floats) -> Floats:
    return logit(np.clip(p, _CERTAIN, 1 - _CERTAIN))
