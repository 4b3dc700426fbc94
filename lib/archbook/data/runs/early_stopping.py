"""Recognises runs that early stopping ended, so that `unfinished.py` does not take them as cut off.

Early stopping ends a run once it has gone some number of evaluations, its *patience*, without a new best.
Logs seldom record that, but the curves show it: the short runs end that many evaluations after their best,
and no run ever waited longer. The user can overrule this with `--choose short_runs=unfinished`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from archbook.common.choices import Decisions
from archbook.data.model import Run, group_by, without_failed
from archbook.data.runs.lengths import SAME_LENGTH
from archbook.data.runs.work import recorded_patience
from archbook.stats.estimate import Floats

_LIKELY_WAIT, _SURE_WAIT = 3, 6
"""Early stopping is likely, or sure, if the short runs together end on so many evaluations with no gain."""
_LEVELLED = 0.02
"""A curve has levelled off if its last stretch gained at most this share of all that it gained."""

Losses = dict[Run, Floats]
"""Each run's values of one metric, negated if need be so that lower is better."""


def mark_early_stops(runs: list[Run], watched: Iterable[Losses], decisions: Decisions) -> list[Run]:
    """Return the runs, with those that were trained under early stopping marked as complete.

    `watched` has each metric that early stopping may have watched, likeliest first.
    """
    curves = [run for run in without_failed(runs) if len(run.x) > 2 and run.state != "stopped"]
    patiences = _find_patiences(curves, watched, decisions)
    stopped = {run: patiences[_key(run)] for run in curves if _key(run) in patiences}
    for run in runs:  # a lone final result that falls short of its plan may record a patience
        if len(run.x) == 1 and run.complete is False and run.state != "stopped" and recorded_patience(run):
            stopped[run] = None
    marked = {
        run: replace(run, complete=True, planned=None, stopped_early=True, patience=patience)
        for run, patience in stopped.items()
    }
    return [marked.get(run, run) for run in runs]


def share_one_patience(runs: Sequence[Run]) -> bool:
    """Return whether all the runs were under early stopping with one patience, as shown or as recorded."""
    if len({run.patience for run in runs}) == 1 and runs[0].patience:
        return True
    recorded = {recorded_patience(run) for run in runs}
    return len(recorded) == 1 and None not in recorded and any(run.stopped_early for run in runs)


def has_levelled_off(losses: Floats, last: int) -> bool:
    """Return whether the `last` so many points of a curve gained next to nothing."""
    if not 0 < last < len(losses):
        return False
    return losses[:-last].min() - losses.min() <= _LEVELLED * (losses[0] - losses.min())


def _key(run: Run) -> tuple:
    """Return a key that a run has in all its slices, since stopping on one slice's metric ends them all."""
    return run.variant, run.size, run.seed, run.x[-1]


def _find_patiences(
    runs: list[Run], watched: Iterable[Losses], decisions: Decisions
) -> dict[tuple, int | None]:
    """Return the patience of each run that was trained under early stopping, by its `_key`."""
    patiences: dict[tuple, int | None] = {}
    all_short = _short_runs(runs)
    if not all_short:
        return patiences
    # All the runs of a slice may share a rule, or else those of one arm, where it takes two ends to show it.
    groups = []
    for same_slice in group_by(runs, lambda run: run.slice).values():
        groups.append((same_slice, 1))
        for arm in group_by(same_slice, lambda run: run.variant).values():
            groups.append((arm, 2))

    for losses in watched:
        for group, fewest_ends in groups:
            short = [run for run in group if run in all_short and _key(run) not in patiences]
            if not short or not all(np.isfinite(losses[run]).all() for run in group):
                continue
            patience = max(_longest_wait(losses[run]) for run in group)
            stopped = _stopped_by(patience, short, losses, fewest_ends, decisions)
            if stopped:
                patiences |= stopped
                # One that ran to the end had the same rule.
                patiences |= {_key(run): patience for run in group if run not in all_short}
    return patiences


def _stopped_by(
    patience: int, short: list[Run], losses: Losses, fewest_ends: int, decisions: Decisions
) -> dict[tuple, int | None]:
    """If at least half of the short runs end on so long a wait, return the patience of each stopped one."""
    waited = {run for run in short if len(losses[run]) - 1 - losses[run].argmin() >= patience}
    total_wait = len(waited) * patience
    ends = {run.x[-1] for run in waited}
    if total_wait < _LIKELY_WAIT or 2 * len(waited) < len(short) or len(ends) < fewest_ends:
        return {}
    # A rule that ignores small gains also stops a run that has only levelled off. That shows no patience.
    stopped = [run for run in short if run in waited or has_levelled_off(losses[run], patience)]
    reading = decisions.choose(
        "short_runs",
        "ended",
        *(run.name for run in stopped),
        open_to=[] if total_wait >= _SURE_WAIT else ["unfinished"],
        arms=[run.variant for run in stopped],
        facts={"patience": patience},
    )
    if reading != "ended":
        return {}
    return {_key(run): patience if run in waited else None for run in stopped}


def _short_runs(runs: list[Run]) -> set[Run]:
    """Return the runs that end before their plan, or before another run of the same model size."""
    short = {run for run in runs if run.complete is False}
    for same_size in group_by(runs, lambda run: None if run.has_only_design_labels else run.size).values():
        longest = max(run.x[-1] for run in same_size)
        short.update(run for run in same_size if run.x[-1] < SAME_LENGTH * longest)
    return short


def _longest_wait(curve: Floats) -> int:
    # A value that ties with the best may have been a new best before it was rounded.
    bests = np.flatnonzero(curve <= np.minimum.accumulate(curve))
    return int(np.diff(bests, append=len(curve)).max()) - 1
