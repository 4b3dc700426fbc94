"""The checks that only a grid allows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from archbook.comparison.model import Case, Entry
from archbook.runs.grids import evenly_spaced
from archbook.runs.model import group_by, sound
from archbook.stats.surface_contrast import MOSTLY, PairedGap, matched_gaps
from archbook.studies.scaling_law.arms import FAR, Arm

_CHECKPOINTS = 8
"""So many evenly spaced budgets of one size are unlikely to be separate runs."""


def lengths(arms: Sequence[Arm], _: Case) -> Iterator[Entry]:
    """For arms that cannot be paired, where a run that was cut short would pass for a shorter one."""
    if any(len(run.x) > 1 and not run.complete for arm in arms for run in sound(arm.runs)):
        # A budget is familiar if the other arm has its tokens, or its tokens a parameter.
        one, other = (np.array([arm.grid.tokens, arm.grid.tokens / arm.grid.params]) for arm in arms)
        alike = np.logical_or(*np.isclose(one[:, :, None], other[:, None], rtol=0.02))
        if alike.size and min(alike.any(0).mean(), alike.any(1).mean()) < MOSTLY:
            yield Entry("failed", "budget.other_budgets")


def checkpoints(arms: Sequence[Arm], _: Case) -> Iterator[Entry]:
    for arm in arms:
        lone = [run for run in sound(arm.runs) if len(run.x) == 1]
        for runs in group_by(lone, lambda run: (run.key["params"], run.source)).values():
            if len(runs) >= _CHECKPOINTS and evenly_spaced(
                np.array([run.key["tokens"] for run in runs]), _CHECKPOINTS
            ):
                yield Entry("failed", "replicates.even_budgets", arm=arm.label)


def far_runs(arms: Sequence[Arm], case: Case) -> Iterator[Entry]:
    """A final loss alone cannot show that its run diverged, but the law can. No verdict may rest on such."""
    far = {arm: arm.misses > FAR for arm in arms}
    if not (counts := {arm.label: int(rows.sum()) for arm, rows in far.items() if rows.any()}):
        return
    places, gaps = matched_gaps(*(arm.grid.take(~rows) for arm, rows in far.items()))
    if case.comparison.quantity.kind == "gap" and len(gaps) and (estimate := case.comparison.estimate):
        rest = replace(PairedGap(places, gaps).mean, level=estimate.level)
        if case.is_overturned_by(rest.interval()):
            yield Entry("failed", "failures.far_decide", far=counts, limit=FAR, rest=rest)
    yield Entry("warning", "failures.far", far=counts, limit=FAR)
