"""The three tests of one model on one question set, as comparisons to be judged."""

from dataclasses import replace
from functools import partial

import numpy as np

from archbook.common.notes import Message
from archbook.data.model import Metric, Run
from archbook.judge.model import Basis, Check, Comparison, Quantity
from archbook.judge.scores import Score, Scores
from archbook.stats.bands import FEWEST_FOR_BAND
from archbook.studies.anchoring import audit
from archbook.studies.anchoring.knockout import CONDITIONS, KNOCKOUTS, Knockouts

_FEWEST_PER_CLASS = 30
_METRIC = Metric("ΔP", "ΔP", "percent")
_LOPSIDED = Message("obstacle.lopsided")
TESTS: dict[str, audit.Estimator] = {
    "auc_effect": Knockouts.auc_effect,
    "knockout_effect": Knockouts.knockout_effect,
    "reliance_gap": Knockouts.patch_gap,
}
"""By the kind of their findings."""


def untested(kind: str, name: str, obstacle: Message) -> Comparison:
    """Stands for a test that these data do not allow."""
    quantity = Quantity(
        kind,
        Message("anchoring.name", kind=kind),
        "points",
        "subject",
        slices=("for", "cases"),
        every=Message("anchoring.every"),
    )
    return Comparison(
        quantity, None, name, Basis(_METRIC, Scores()), None, Message("anchoring.summary"), obstacle
    )


def compare(kind: str, measured: Knockouts) -> Comparison:
    """Make one of the `TESTS`, on the items that have all its conditions at every layer."""
    if kind == "auc_effect" and measured.correct is None and measured.has_both_knockouts:
        return untested(kind, measured.name, Message("obstacle.ungraded"))
    is_patched = kind == "reliance_gap"
    conditions = CONDITIONS if is_patched else KNOCKOUTS
    if not measured.after.keys() >= set(conditions) or not measured.has(*conditions).any():
        return untested(kind, measured.name, Message("obstacle.conditions", conditions=conditions))
    kept, estimator = measured.keep(measured.has(*conditions)), TESTS[kind]
    estimate, obstacle = estimator(kept), _probe_obstacle(kept)
    blank = untested(kind, measured.name, obstacle or _LOPSIDED)
    if estimate is None:
        return blank

    caveats = [Message("caveat.unchecked")] if kept.correct is None else []
    checks: list[Check] = [
        partial(audit.copies, kept, estimator),
        partial(audit.clean_passes, kept, conditions, estimator),
        partial(audit.left_out, measured, conditions),
        partial(audit.only_flips, kept),
    ]
    if is_patched:
        flipped = kept.flipped("question")
        subjects = [len(set(kept.subjects[group.any(axis=1)])) for group in (flipped, ~flipped)]
        if min(subjects) < FEWEST_FOR_BAND:
            estimate, obstacle = estimate.without_interval(), blank.obstacle
        else:
            caveats.append(Message("caveat.same_items"))
            checks.append(partial(audit.shared_noise, kept))
    tested = "patch" if is_patched else "question"
    return replace(
        blank,
        basis=Basis(_METRIC, _item_scores(kept, tested), _item_scores(kept, "random")),
        estimate=estimate,
        obstacle=obstacle,
        caveats=caveats,
        checks=checks,
        ceiling=100,
        units={"all": estimate.n},
    )


def _item_scores(kept: Knockouts, condition: str) -> Scores:
    """Each item's ΔP, averaged over the layers, in the form that the shared checks take."""
    run = Run(condition, kept.name, None, None, np.empty(0), np.empty(0))
    numbers = np.arange(len(kept.subjects), dtype=float)
    return Scores([run], [Score(run, numbers, kept.delta_p(condition).mean(axis=1), kept.subjects)])


def _probe_obstacle(kept: Knockouts) -> Message | None:
    """Why the probes cannot be trusted: too few right or wrong answers, or no better than a guess."""
    total = len(kept.subjects)
    right, rarer = None, total // 2
    if kept.correct is not None:
        right = int(kept.correct.sum())
        rarer = min(right, total - right)
    if rarer < _FEWEST_PER_CLASS:
        wanted = float(f"{1.1 * total * _FEWEST_PER_CLASS / rarer:.2g}") if rarer else 0
        return Message(
            "obstacle.few_answers", fewest=_FEWEST_PER_CLASS, wanted=wanted, total=total, right=right
        )
    if kept.auc:
        _, mean_auc = kept.auc
        if mean_auc.low <= 0.5:
            return Message("obstacle.chance", auc=100 * mean_auc.value)
    return None
