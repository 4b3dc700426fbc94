"""One model on one question set, item by item: ΔP by group, the probe's quality, and the three tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit

from archbook.findings import words
from archbook.findings.checks import Check, Status
from archbook.findings.types import Measurement, Obstacle, Quantity
from archbook.phrases import counted
from archbook.runs.identity import beyond_chance
from archbook.stats import items
from archbook.stats.auc import auc, auc_difference
from archbook.stats.bands import FEWEST_FOR_BAND, simultaneous_band
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.items import Codes, Mask

Q_ANCHORED, A_ANCHORED = "Q-Anchored", "A-Anchored"
_EVERY = "for every model and question set"
AUC_EFFECT = Quantity(
    "auc_effect",
    "AUC effect",
    "points",
    "subject",
    slices=("for", "cases"),
    every=_EVERY,
    below="Blocking the question lowers the probes' AUC more than blocking random tokens does",
    above="Blocking the question lowers the probes' AUC less than blocking random tokens does",
)
KNOCKOUT_EFFECT = Quantity(
    "knockout_effect",
    "knockout effect",
    "points",
    "subject",
    slices=("for", "cases"),
    every=_EVERY,
    below="Blocking the question lowers the probe's confidence more than blocking random tokens does",
    above="Blocking the question lowers the probe's confidence less than blocking random tokens does",
)
RELIANCE_GAP = Quantity(
    "reliance_gap",
    "reliance gap",
    "points",
    "subject",
    slices=("for", "cases"),
    every=_EVERY,
    below="With another question patched in, Q-Anchored items lose more confidence than others",
    above="With another question patched in, Q-Anchored items lose less confidence than others",
)

FEWEST_PER_CLASS = 30
_MOST_COPIES = 0.05
"""Fewer would narrow an interval by under 5%."""
_CERTAIN = 1e-7
_LOPSIDED = Obstacle("too few items fall in one of the two groups.", "Run more questions.")
_UNGRADED = Obstacle(
    "an AUC needs to know which answers are right.", "Give each item a column called correct, of 1 or 0."
)
_INDEPENDENCE = "The reliance gap assumes that the knockout and the patch disturb the probe independently."
_UNCHECKED = "Without a column called correct, the probes could not be checked against chance."


@dataclass(frozen=True)
class Knockouts:
    """Probabilities that the answer is correct: [items, layers]. A patch may be NaN for a whole item."""

    name: str
    layers: Floats
    clean: Floats
    after: dict[str, Floats]
    subjects: Codes
    correct: Mask | None = None

    @cached_property
    def replicates(self) -> Check:
        """Subjects are the units, so one question under two of them would count twice."""
        _, first, kinds = np.unique(self.clean, axis=0, return_index=True, return_inverse=True)
        repeats = np.flatnonzero(self.subjects != self.subjects[first[kinds.ravel()]])
        count = sum(beyond_chance(self.clean[item], is_loss=False) for item in repeats)
        if not count:
            return Check("replicates", "passed", "No item is a copy of another subject's.")
        detail = f"In {self.name}, {counted(count, 'item')} of {len(self.clean):,} repeat another subject's."
        status: Status = "failed" if count > _MOST_COPIES * len(self.clean) else "warning"
        return Check("replicates", status, detail, "Keep one of each, or give copies the same subject.")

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

    def auc_effect(self) -> Measurement:
        if not {"question", "random"} <= self.after.keys():
            return untested(AUC_EFFECT, self.name, _missing("question and random"))
        if self.correct is None:
            return untested(AUC_EFFECT, self.name, _UNGRADED)
        obstacle = self._obstacle()
        if obstacle and self.auc is None:
            return untested(AUC_EFFECT, self.name, obstacle)
        effect = auc_difference(self.after["question"], self.after["random"], self.correct, self.subjects)
        summary = (
            f"For {self.name}, the probes' AUC is {words.higher_or_lower(effect, 'points')} when the "
            "question is blocked than when as many random tokens are."
        )
        return Measurement(AUC_EFFECT, None, self.name, effect, summary, obstacle)

    def knockout_effect(self) -> Measurement:
        if not {"question", "random"} <= self.after.keys():
            return untested(KNOCKOUT_EFFECT, self.name, _missing("question and random"))
        effect = items.mean_over_layers(self.delta_p("question") - self.delta_p("random"), self.subjects)
        summary = (
            f"For {self.name}, ΔP is {words.higher_or_lower(effect, 'points')} when the question is blocked "
            "than when as many random tokens are."
        )
        caveat = _UNCHECKED if self.correct is None else None
        return Measurement(KNOCKOUT_EFFECT, None, self.name, effect, summary, self._obstacle(), caveat)

    def reliance_gap(self) -> Measurement:
        if not {"question", "random", "patch"} <= self.after.keys():
            return untested(RELIANCE_GAP, self.name, _missing("question, random and patch"))
        outcome = self.delta_p("patch") - self.delta_p("random")
        kept = ~np.isnan(outcome).any(axis=1)
        flipped, subjects = self.flipped("question")[kept], self.subjects[kept]
        gap = items.group_coefficient(outcome[kept], flipped, _logit(self.clean[kept]), subjects)
        fewest = min(len(np.unique(subjects[group.any(axis=1)])) for group in (flipped, ~flipped))
        if gap is None:
            return untested(RELIANCE_GAP, self.name, _LOPSIDED)
        obstacle = self._obstacle()
        if fewest < FEWEST_FOR_BAND:
            gap, obstacle = gap.without_interval(), obstacle or _LOPSIDED
        summary = (
            f"For {self.name}, ΔP under patching, less the control, is "
            f"{words.higher_or_lower(gap, 'points')} for Q-Anchored items than for equally sure others."
        )
        return Measurement(RELIANCE_GAP, None, self.name, gap, summary, obstacle, _INDEPENDENCE)

    def _obstacle(self) -> Obstacle | None:
        total = len(self.clean)
        right = total // 2 if self.correct is None else int(self.correct.sum())
        if (fewest := min(right, total - right)) < FEWEST_PER_CLASS:
            more = "Use questions that the model gets both right and wrong."
            if fewest:
                more = f"Run about {float(f'{1.1 * total * FEWEST_PER_CLASS / fewest:.2g}'):,.0f} questions."
            right_ones = "" if self.correct is None else f", of which the model gets {right:,} right"
            return Obstacle(
                f"a probe needs {FEWEST_PER_CLASS} right answers and as many wrong ones.",
                more,
                f"There are {total:,} items{right_ones}.",
            )
        if self.auc and (interval := self.auc[1].interval()) and interval[0] <= 0.5:
            return Obstacle(
                "the probes are not clearly better than chance, so their flips mean nothing.",
                "Train the probes on more questions, or use a stronger model.",
                f"Their mean AUC is {words.amount(self.auc[1], None)}.",
            )
        return None


def untested(quantity: Quantity, name: str, obstacle: Obstacle) -> Measurement:
    summary = f"For {name}, these data give no estimate of the {quantity.name}."
    return Measurement(quantity, None, name, None, summary, obstacle)


def _missing(conditions: str) -> Obstacle:
    return Obstacle(f"it needs the {conditions} conditions.", "Run every condition, as the lab does.")


def _logit(p: Floats) -> Floats:
    return logit(np.clip(p, _CERTAIN, 1 - _CERTAIN))
