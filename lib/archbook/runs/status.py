"""Whether a run diverged, and whether it finished. No study has rules of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from archbook.notes import Notes
from archbook.phrases import counted
from archbook.runs.model import Metric, Run, group_by, sound
from archbook.runs.wording import number
from archbook.stats.estimate import Floats

SAME_LENGTH = 0.99
"""Runs are equally long if the shorter reaches this share of the longer."""
_FINISHED = 0.9
"""With no plan to go by, a seed is unfinished if it stops short of this share of its siblings' length."""
_FAR = np.log(1.25)
_JITTERS = 8
"""How far a noisy loss must rise to have blown up, in its usual upward steps."""


def judged(runs: Sequence[Run], metric: Metric, notes: Notes) -> list[Run]:
    """The runs with their finite points alone, each marked if it failed."""
    marked: dict[Run, Run] = {}
    # Where no run at all is as long as planned, the plan is not what ends them.
    ended = group_by((run for run in runs if run.complete is not False and len(run.x)), lambda run: run.size)
    arms = {size: group_by(own, lambda run: run.variant) for size, own in ended.items()}
    lengths = {
        size: {variant: float(np.median([run.x[-1] for run in own])) for variant, own in found.items()}
        for size, found in arms.items()
    }
    for arm in group_by(runs, lambda run: (run.variant, run.slice)).values():
        sizes = group_by(arm, lambda run: run.size).values()
        for seeds in sizes:
            ends = {run.x[-1] for run in seeds if len(run.x) and np.isfinite(run.y[-1])}
            marked |= {run: _finite(run, ends, metric, notes) for run in seeds}
        if metric.higher_is_better is False:
            kin = sound(marked[run] for run in arm)
            blown = _blown_up(kin, metric)
            why = f"the {metric.name} ends far above its own best and the other runs'"
            marked |= {run: marked[run].failed("diverged", why) for run in arm if marked[run] in blown}
        for seeds in sizes:
            alive = [run for run in seeds if not marked[run].failure]
            finished = _finished([marked[run] for run in alive], lengths.get(seeds[0].size, {}), bool(ended))
            marked |= zip(alive, finished, strict=True)
    return [marked[run] for run in runs]


def nan_as_zero(values: Floats, signs: Sequence[np.ndarray]) -> Floats:
    """Trainer and Megatron log a NaN loss as 0. `signs` mark the rows where other columns show a NaN."""
    hidden = (values == 0) & np.logical_or.reduce(signs)
    return np.where(hidden, np.nan, values) if hidden.any() else values


def on_log_axes(run: Run, column: str, notes: Notes) -> Run:
    """Without the points that cannot be drawn or fitted in logs."""
    for name in (column, "loss"):
        if not (kept := (run.points[name] > 0) & np.isfinite(run.points[name])).all():
            rows = counted(int((~kept).sum()), "row")
            notes.append(run.note(f"Left out of log axes and fits, {rows} with {name} of zero or less"))
            run = run if kept[-1] else run.failed("unusable", "the last row cannot go on a log axis")
            run = run.keep(kept)
    return run


def cut_short(ours: Sequence[Run], theirs: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """An arm may be cheaper at every size; a size whose ratio of lengths stands out was cut short."""
    ends = [
        {run.size: run.end for run in sorted(sound(arm), key=lambda run: run.end)} for arm in (ours, theirs)
    ]
    sizes = [size for size, end in ends[0].items() if end > 0 and ends[1].get(size, 0) > 0]
    if len(sizes) < 3:
        return list(ours), list(theirs)
    ratios = np.log([ends[0][size] / ends[1][size] for size in sizes])
    usual = 0 if np.sum(np.abs(ratios) < 1 - SAME_LENGTH) > 1 else np.median(ratios)
    excess = dict(zip(sizes, ratios - usual, strict=True))
    limit = max(_FAR, 4 * np.median(np.abs([*excess.values()])))

    def marked(run: Run, side: int) -> Run:
        # Only a curve can show that it stopped early: a lone row is the final point that it claims to be.
        short = side * excess.get(run.size, 0) > limit and len(run.x) > 1 and not run.complete
        return run.failed("unfinished", "it stops well before the other arm at that size") if short else run

    return [marked(run, -1) for run in ours], [marked(run, 1) for run in theirs]


def _finite(run: Run, sound_ends: set[float], metric: Metric, notes: Notes) -> Run:
    finite = np.isfinite(run.y)
    if not finite.all():
        places = np.flatnonzero(finite)
        gaps = np.diff(places, prepend=-1)
        between = gaps[1:-1] if len(gaps) > 2 else gaps[-1:]
        filler = len(places) and between.min() > 1 and not np.isinf(run.y).any()
        overdue = not filler or len(run.y) - places[-1] > gaps.max() or run.x[-1] in sound_ends
        if not finite[-1] and overdue:
            run = run.failed("diverged", f"the last {metric.name} is not finite")
        elif filler:
            notes.append(run.note(f"NaN was taken to fill the steps at which {metric.name} was not measured"))
        else:
            points = counted(int((~finite).sum()), "point")
            notes.append(run.note(f"Left out {points} whose {metric.name} is not finite"))
        run = run.keep(finite)
    if metric.is_loss and len(run.y) and run.y[-1] == 0:
        before = run.y[run.y > 0]
        if len(before) and before[-1] > before[0] / 10:
            return run.failed("diverged", f"the {metric.name} drops at once to exactly 0, as a NaN is logged")
    return run


def _blown_up(kin: Sequence[Run], metric: Metric) -> set[Run]:
    """Of one arm's runs, those that end far above their own best and their siblings, which stay down."""
    logs = {run: np.log(run.y) for run in kin if len(run.y) > 1 and run.y.min() > 0}
    rises = {run: y[-1] - y.min() for run, y in logs.items()}
    blown = set()
    for run in (run for run, rise in rises.items() if rise > _FAR):
        others = [other for other in logs if other is not run]
        if others and (metric.is_loss or logs[run].argmin() > 0):
            jitters = [max(0, np.quantile(np.diff(logs[other]), 0.75)) for other in others]
            far = max(_FAR, _JITTERS * np.quantile(jitters, 0.5, method="lower"))
            siblings = [logs[other][-1] for other in others if other.size == run.size]
            above = logs[run][-1] - min(siblings, default=-np.inf)
            if min(rises[run] - min(rises[other] for other in others), above) > far:
                blown.add(run)
    return blown


def _finished(seeds: Sequence[Run], arms: Mapping[str, float], plans_hold: bool) -> list[Run]:
    """One model's seeds, by their plan or else by each other. `arms` has each arm's length at this size."""
    lengths = {
        plan: _usual_end(runs, arms) for plan, runs in group_by(seeds, lambda run: run.planned).items()
    }

    def done(run: Run) -> float:
        return arms.get(run.variant) or float(np.median([*arms.values()] or [np.inf]))

    def marked(run: Run) -> Run:
        end, usual = run.x[-1], lengths[run.planned]
        if run.complete is False and plans_hold and (run.planned or end < SAME_LENGTH * done(run)):
            short = f"it stops short of its {number(run.planned)} steps" if run.planned else "it did not end"
            return run.failed("unfinished", short)
        if run.complete and not run.planned:
            return run
        next_due = 2 * end - run.x[-2] if len(run.x) > 1 else end
        if end < _FINISHED * usual and (next_due <= usual or end < 0.8 * usual):
            return run.failed("unfinished", "it stops well before another seed")
        if run.planned and end < SAME_LENGTH * usual:
            return run.failed("unfinished", "it has no result at its planned end")
        return replace(run, cut=usual) if usual < _FINISHED * end else run

    return list(map(marked, seeds))


def _usual_end(seeds: Sequence[Run], arms: Mapping[str, float]) -> float:
    """The furthest seed's end, unless it ran on past every other arm and several that ended together."""
    *others, furthest = sorted(float(run.x[-1]) for run in seeds)
    together = [end for end in others if end >= SAME_LENGTH * others[-1]]
    if len(together) <= len(seeds) / 2 or seeds[0].planned or others[-1] >= _FINISHED * furthest:
        return furthest
    return furthest if max(arms.values(), default=0) >= _FINISHED * furthest else others[-1]
