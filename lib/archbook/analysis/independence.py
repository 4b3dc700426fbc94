"""The audit of replicates: whether the units that an interval counts are independent."""

import re
from collections.abc import Sequence

import numpy as np

from archbook.analysis.reading import Basis
from archbook.findings.checks import Check
from archbook.findings.types import Quantity
from archbook.phrases import listed
from archbook.runs import Dataset
from archbook.runs.identity import beyond_chance
from archbook.runs.model import Run, group_by
from archbook.stats.rounding import is_ratio

_CHECKPOINT = r"(?i)(step|checkpoint|ckpt|epoch|iter|revision)"
_WORK = re.compile(r"(?i)token|compute|flop")
_MANY_VALUES = 20


def check_replicates(dataset: Dataset, basis: Basis, quantity: Quantity) -> Check | None:
    arms = [[score.run for score in arm.scores] for arm in basis.arms]
    if not arms[0]:
        return None
    is_loss, mend = (
        basis.runs.metric.is_loss,
        "Check that each is a run of its own, and keep one of any copies.",
    )
    for arm in arms:
        for twins in group_by(arm, _content).values():
            if twins[1:] and beyond_chance(twins[0].y, is_loss):
                detail = f"{listed(run.name for run in twins)} have exactly the same values."
                return Check("replicates", "failed", detail, mend)
        if _are_checkpoints(arm, dataset.titles.get(dataset.spec.pair or "size", "")):
            detail = f"The sizes of {dataset.label(arm[0].variant)} look like checkpoints of one run."
            mend = (
                "Give separately trained models. If these are, give each a name of its own in a `run` column."
            )
            return Check("replicates", "failed", detail, mend)
    theirs = set(map(_content, arms[1]))
    copies = [run for run in arms[0] if len(run.y) and _content(run) in theirs]
    whole = len(copies) == len(arms[0]) == len(arms[1])
    # Round numbers may well agree between two arms, as when a change does nothing.
    groups = [np.concatenate([run.y for run in copies])] if whole else [run.y for run in copies]
    if any(beyond_chance(values, is_loss) and _are_fine(values) for values in groups):
        detail = f"The baseline has exactly the values of {listed(run.name for run in copies)}."
        return Check(
            "replicates", "failed", detail, "Check that the change took effect, and that no log was copied."
        )
    if whole:
        return Check("replicates", "warning", "The two arms have exactly the same values.")
    counts = [
        len({run.size for run in arm}) if quantity.replicate == "size" else len(arm) for arm in arms if arm
    ]
    if min(counts) <= 2:
        few = f"2 {quantity.replicate}s" if min(counts) == 2 else f"1 {quantity.replicate}"
        return Check("replicates", "warning", f"An arm has only {few}.")
    return Check("replicates", "passed", "No run is a copy of another.")


def _content(run: Run) -> tuple[str | None, bytes]:
    return run.size, run.y.tobytes()


def _are_fine(values: np.ndarray) -> bool:
    distinct = np.unique(values).tolist()
    return len(distinct) >= _MANY_VALUES or not all(is_ratio(value, 1000, 1e-7) for value in distinct)


def _are_checkpoints(arm: Sequence[Run], size_column: str) -> bool:
    if len({run.size for run in arm}) < 2:
        return False
    if re.search(_CHECKPOINT, size_column) or all(
        re.match(rf"{_CHECKPOINT}s?.?\d", run.size or "") for run in arm
    ):
        return True
    for runs in group_by(arm, lambda run: (run.source, run.seed)).values():
        if len(runs) > 1 and "params" in runs[0].points:
            if len({run.points["params"][-1] for run in runs}) == 1:
                return True
        elif len(runs) > 1 and (
            _WORK.search(size_column) or (runs[0].named and runs[0].source != runs[0].variant)
        ):
            return True
    return False
