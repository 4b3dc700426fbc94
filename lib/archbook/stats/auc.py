"""How well scores tell right answers from wrong ones. Scores are [items, layers]."""

import math

import numpy as np

from archbook.stats.estimate import Codes, Estimate, Floats, Mask


def auc(scores: Floats, correct: Mask, subjects: Codes) -> tuple[Floats, Estimate]:
    """The AUC at each layer, and its mean over layers. There must be both right and wrong answers."""
    placements = _placements(scores, correct)
    return placements[correct].mean(axis=0), _delong(placements, correct, subjects, "mean AUC over layers")


def auc_difference(
    tested: tuple[Floats, Floats], control: tuple[Floats, Floats], correct: Mask, subjects: Codes
) -> Estimate:
    """The change in AUC under the tested condition less that under the control, in points.

    Each condition is its scores (before, after). The result is averaged over layers.
    """
    change, control_change = (
        _placements(after, correct) - _placements(before, correct) for before, after in (tested, control)
    )
    return _delong(100 * (change - control_change), correct, subjects, "mean difference in AUC over layers")


def _placements(scores: Floats, correct: Mask) -> Floats:
    """The share of the other class that each item is rightly ordered against. Ties count as half."""
    placements = np.empty_like(scores)
    for members, signed in ((correct, scores), (~correct, -scores)):
        for layer, column in enumerate(signed.T):
            others, values = np.sort(column[~members]), column[members]
            below = others.searchsorted(values, "left") + others.searchsorted(values, "right")
            placements[members, layer] = below / (2 * len(others))
    return placements


def _delong(placements: Floats, correct: Mask, subjects: Codes, method: str) -> Estimate:
    """DeLong's interval. Most of the variance is the rarer class's, so its subjects set the df."""
    means = placements.mean(axis=1)
    value = means[correct].mean()
    subjects = np.unique(subjects, return_inverse=True)[1]
    influence, counts = np.empty(len(means)), []
    for members in (correct, ~correct):
        count = len(np.unique(subjects[members]))
        counts.append(count)
        influence[members] = (means[members] - value) / members.sum() * math.sqrt(count / max(1, count - 1))
    totals = np.bincount(subjects, influence)
    method = f"{method}; DeLong's t interval, clustered by subject"
    return Estimate.from_t(value, math.hypot(*totals), min(counts) - 1, len(totals), method)
