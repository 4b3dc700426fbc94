"""The audit, with what only a grid can show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from archbook.analysis.audit import SURE_TREND, audited, relative_grain
from archbook.analysis.reading import Basis, Reading
from archbook.analysis.scores import Scores
from archbook.findings import words
from archbook.findings.checks import Check
from archbook.findings.types import Measurement
from archbook.phrases import counted, listed
from archbook.runs import MAIN, Dataset
from archbook.runs.grids import evenly_spaced
from archbook.runs.model import group_by, sound
from archbook.stats.estimate import Estimate, Interval, Verdict, verdict
from archbook.stats.surface_contrast import MOSTLY, PairedGap, matched_gaps
from archbook.studies.scaling_law.arms import Arm

_DIVERGED = 25
"""Per cent above the law. A final loss this far off is likelier a failed run than a result."""
_CHECKPOINTS = 8
"""So many evenly spaced budgets of one size are unlikely to be separate runs."""


def audited_alone(dataset: Dataset, arm: Arm, measurement: Measurement) -> Measurement:
    """With no second arm, there is none for lost runs to flatter, and no setting to differ."""
    basis = Basis(dataset.runs[MAIN], Reading(arm.scores, Scores([], []), ""), None)
    found = _with(audited(dataset, basis, measurement, grain=0), _check_checkpoints(arm))
    kept = [check for check in found.checks or () if check.name in ("failures", "replicates")]
    return replace(found, checks=[replace(check, objection=None) for check in kept])


def audited_pair(
    dataset: Dataset, ours: Arm, theirs: Arm, m: Measurement, *more: Check | None
) -> Measurement:
    basis = Basis(dataset.runs[MAIN], Reading(ours.scores, theirs.scores, ""), None)
    m = audited(dataset, basis, m, *more, grain=relative_grain(basis) if m.quantity.unit == "%" else 0)
    return _with(m, _check_checkpoints(ours, theirs), _check_far_runs(ours, theirs, m))


def check_lengths(ours: Arm, theirs: Arm) -> Check | None:
    """For arms that cannot be paired, where a run that was cut short would pass for a shorter one."""
    if not any(len(run.x) > 1 and not run.complete for arm in (ours, theirs) for run in sound(arm.runs)):
        return None
    # A budget is familiar if the other arm has its tokens, or its tokens a parameter.
    one, other = (np.array([arm.grid.tokens, arm.grid.tokens / arm.grid.params]) for arm in (ours, theirs))
    alike = np.logical_or(*np.isclose(one[:, :, None], other[:, None], rtol=0.02))
    if not alike.size or min(alike.any(0).mean(), alike.any(1).mean()) >= MOSTLY:
        return None
    detail = "The arms' curves end at different budgets, and their logs do not show that they were finished."
    mend = "Give each run's planned_steps, or a table of the finished models alone."
    return Check("budget", "failed", detail, mend)


def check_trend(corners: Mapping[str, Estimate], changes: Sequence[Estimate]) -> Check | None:
    if len(corners) < 2:
        return None

    def differ(among: int) -> bool:
        spans = [change.interval(among * len(changes)) for change in changes if abs(change.value) > 1e-3]
        return any(span and not span[0] <= 0 <= span[1] for span in spans)

    least, *_, most = sorted(corners, key=lambda where: corners[where].value)
    low, high = (f"{words.number(corners[where].value)}% at {where}" for where in (least, most))
    detail = f"The gap changes across the grid: by the laws, from {low} to {high}."

    def objection(_: Estimate, region: Interval, outcome: Verdict) -> str | None:
        for where, gap in corners.items() if outcome == "supported" else ():
            span = (gap.value, gap.value) if differ(SURE_TREND) else gap.interval(len(corners))
            if verdict(span, region) == "contradicted":
                return f"{detail} The claim holds on average, but not at {where}."
        return None

    mend = "Claim it for a narrower range of sizes or tokens, with --where."
    if differ(1):
        return Check("trend", "warning", detail, mend, objection)
    return Check("trend", "passed", "The gap does not clearly change across the grid.", mend, objection)


def _with(measurement: Measurement, *checks: Check | None) -> Measurement:
    """Each check takes the place of the general one of its name, unless that has failed."""
    found = {check.name: check for check in measurement.checks or ()}
    found |= {c.name: c for c in checks if c and (c.name not in found or found[c.name].status != "failed")}
    return replace(measurement, checks=[*found.values()])


def _check_checkpoints(*arms: Arm) -> Check | None:
    for arm in arms:
        lone = [run for run in sound(arm.runs) if len(run.x) == 1]
        models = group_by(lone, lambda run: (run.points["params"][0], run.source))
        if any(
            evenly_spaced(np.hstack([run.points["tokens"] for run in runs]), _CHECKPOINTS)
            for runs in models.values()
        ):
            detail = f"The evenly spaced budgets of {arm.label} look like checkpoints of one run."
            mend = "Give finished models. If these are, give each a name of its own in a `run` column."
            return Check("replicates", "failed", detail, mend)
    return None


def _check_far_runs(ours: Arm, theirs: Arm, m: Measurement) -> Check | None:
    """A final loss alone cannot show that its run diverged, but the law can. No verdict may rest on such."""
    far = {arm: arm.misses > _DIVERGED for arm in (ours, theirs)}
    if not any(rows.any() for rows in far.values()):
        return None
    general = next(check for check in m.checks or () if check.name == "failures")
    named = listed(
        f"{counted(int(rows.sum()), 'run')} of {arm.label}" for arm, rows in far.items() if rows.any()
    )
    detail = f"Kept, though over {_DIVERGED}% above the law, as if diverged: {named}."
    detail = detail if general.status == "passed" else f"{general.detail} {detail}"
    places, gaps = matched_gaps(*(arm.grid.take(~rows) for arm, rows in far.items()))
    rest = PairedGap(places, gaps).mean if m.quantity.kind == "gap" and len(gaps) else None

    def objection(estimate: Estimate, region: Interval, outcome: Verdict) -> str | None:
        if rest and verdict(replace(rest, level=estimate.level).interval(), region) != outcome:
            gap = words.amount(rest, "%", signed=True)
            return f"{detail} The verdict rests on them: without them, the gap is {gap}."
        return general.objection(estimate, region, outcome) if general.objection else None

    mend = "Find why they failed and run them again. If they are sound, say so under `accept`."
    return Check("failures", "warning", detail, mend, objection)
