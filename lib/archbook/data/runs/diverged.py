"""How a run comes to be called diverged. The rules are the same for every study.

`mark_diverged` goes by each run's own curve. A run diverged if:

1. `why.not_finite`: its last value is NaN or infinite, unless the log merely writes NaN between evaluations.
2. `why.zero`: its loss jumps to exactly 0, which is how some tools log a NaN.
3. `why.blown_up`: its loss ends far above both its own best and its siblings' ends, and it is no spike.

`mark_blow_ups` goes by the other runs' results. They are all there is in a table of final results, or for a
run that never trained at all.

4. `why.above_the_others`: its best loss is far above its siblings', or its arm's trend with size.
"""

from collections.abc import Iterator
from statistics import median_low

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message, Note
from archbook.common.phrases import counted
from archbook.data.model import Metric, Run, group_by, without_failed
from archbook.data.runs.lengths import NEARLY_AS_LONG
from archbook.data.runs.outliers import FAR, trend_outliers
from archbook.data.schema import TableSchema

_JITTERS = 8
"""A noisy loss has blown up only if it rose by so many of the arm's usual upward steps."""
_LIKE_A_SPIKE = 1.5
"""A rise is like a spike that the arm recovered from if, in logs, it is at most so many times as high."""
_SMALL_SETBACK = 0.25
"""A brief rise that gives back less than this share of the run's progress may be only a spike."""
_VERY_FAR = np.log(2)
_SOME_GAPS, _MANY_GAPS = 15, 40
"""A loss may have blown up if it is `FAR` above its siblings, and also by `_SOME_GAPS` times the usual gap
between two seeds. It plainly did if that is `_VERY_FAR`, and `_MANY_GAPS`."""


def mark_diverged(runs: list[Run], metric: Metric, decisions: Decisions) -> list[Run]:
    """Return the runs with only their finite points, and with those that diverged marked."""
    finite_ends = {(run.variant, run.slice, run.size, run.x[-1]) for run in runs if np.isfinite(run.y[-1])}
    runs = [_mark_drop_to_zero(_finite_part(run, finite_ends, metric, decisions), metric) for run in runs]
    if metric.higher_is_better is not False:
        return runs
    curves = [run for run in without_failed(runs) if len(run.y) > 1 and run.y.min() > 0]
    blown_up: set[Run] = set()
    for arm in group_by(curves, lambda run: (run.variant, run.slice)).values():
        blown_up.update(_ending_blown_up(arm, metric, decisions))
    why = Message("why.blown_up", metric=metric.name)
    return [run.failed("diverged", why) if run in blown_up else run for run in runs]


def _finite_part(run: Run, finite_ends: set[tuple], metric: Metric, decisions: Decisions) -> Run:
    """Return the run without its points that are not finite, marked as diverged if it ends on one.

    `finite_ends` has the variant, slice, size and last step of each run that ends on a finite value.
    """
    finite = np.isfinite(run.y)
    if finite.all():
        return run
    positions = np.flatnonzero(finite)
    gaps = np.diff(positions, prepend=-1)
    # NaN is filler between evaluations if no two finite values are neighbours, except at either end.
    inner_gaps = gaps[1:-1] if len(gaps) > 2 else gaps[-1:]
    is_filler = len(positions) > 0 and inner_gaps.min() > 1 and not np.isinf(run.y).any()
    a_sibling_ends_there = (run.variant, run.slice, run.size, run.x[-1]) in finite_ends
    last_was_due = not is_filler or len(run.y) - positions[-1] > gaps.max() or a_sibling_ends_there

    dropped = len(run.y) - len(positions)
    if not finite[-1] and last_was_due:
        run = run.failed("diverged", Message("why.not_finite", metric=metric.name))
    elif is_filler:
        decisions.note("nan", "filler", run.name, arms=[run.variant], metric=metric.name)
    else:
        text = f"Left out {counted(dropped, 'point')} whose {metric.name} is not finite"
        decisions.notes.append(Note("dropped", text, run.name, run.slice))
    decisions.set_aside("not_finite", dropped)
    return run.keep(finite)


def _mark_drop_to_zero(run: Run, metric: Metric) -> Run:
    """Mark a loss that ends at exactly 0, though it had not first fallen to a tenth of where it began."""
    if metric.is_loss and len(run.y) and run.y[-1] == 0:
        positive = run.y[run.y > 0]
        if len(positive) and positive[-1] > positive[0] / 10:
            return run.failed("diverged", Message("why.zero", metric=metric.name))
    return run


def _ending_blown_up(arm: list[Run], metric: Metric, decisions: Decisions) -> Iterator[Run]:
    """Yield the runs whose rise at the end is not noise, nor overfitting that all share, nor a spike."""
    rises = np.log([run.y[-1] / run.y.min() for run in arm])
    if len(arm) < 2 or rises.max() <= FAR:
        return
    curves = [np.log(run.y) for run in arm]
    jitters = [np.quantile(np.diff(curve), 0.75) for curve in curves]
    highest, longest = np.max([_largest_recovered_spike(curve) for curve in curves], axis=0)

    for index in np.flatnonzero(rises > FAR):
        run = arm[index]
        threshold = max(FAR, _JITTERS * median_low(np.delete(jitters, index)))
        sibling_ends = [other.y[-1] for other in arm if other is not run and other.size == run.size]
        rose_more = rises[index] - np.delete(rises, index).min() > threshold
        ends_higher = not sibling_ends or np.log(run.y[-1] / min(sibling_ends)) > threshold
        may_only_grow = not metric.is_loss and run.y.argmin() == 0  # as a cost does, from the start
        looks_blown_up = rose_more and ends_higher and not may_only_grow
        if looks_blown_up and not _is_spike(run, highest, longest, decisions):
            yield run


def _is_spike(run: Run, highest: float, longest: float, decisions: Decisions) -> bool:
    """Return whether the run would have come back from its last rise, as its arm did from spikes."""
    rise = np.log(run.y / run.y.min())
    points_raised = np.argmax(rise[::-1] <= rise[-1] / 2)
    is_like_earlier = rise[-1] <= _LIKE_A_SPIKE * highest and points_raised <= longest
    is_small = run.y[-1] - run.y.min() < _SMALL_SETBACK * (run.y[0] - run.y.min())
    if not (is_like_earlier or (is_small and points_raised <= max(1, longest))):
        return False
    others = [] if is_like_earlier else ["diverged"]
    return decisions.choose("spikes", "counted", run.name, open_to=others, arms=[run.variant]) == "counted"


def _largest_recovered_spike(log_losses: np.ndarray) -> tuple[float, int]:
    """Return the height of the highest spike that a curve came back from, and the length of the longest."""
    rise = log_losses - np.minimum.accumulate(log_losses)
    calm = np.flatnonzero(rise <= FAR / 2)
    return rise[: calm[-1] + 1].max(), np.diff(calm).max(initial=1) - 1


def mark_blow_ups(runs: list[Run], metric: Metric, schema: TableSchema, decisions: Decisions) -> list[Run]:
    """Return the runs, with those that plainly blew up marked. For one that may have, the choice is open."""
    if metric.higher_is_better is not False:
        return runs
    # An arm's loss follows a law of size alone, unless each size was trained on several budgets.
    follows_size = {"size", "params"} & set(schema.curve) and {"tokens", "budget"}.isdisjoint(schema.curve)
    positive = [run for run in without_failed(runs) if not run.summary and run.y.min() > 0]
    suspects: list[tuple[Run, bool]] = []
    for same_slice in group_by(positive, lambda run: run.slice).values():
        suspects += _above_their_siblings(same_slice)
        if follows_size:
            suspects += _above_other_sizes(same_slice)

    plain = {run for run, is_plain in suspects if is_plain and metric.is_loss}
    marked = {}
    for run in dict.fromkeys(run for run, _ in suspects):
        usual, others = ("diverged", []) if run in plain else ("counted", ["diverged"])
        if decisions.choose("blow_ups", usual, run.name, open_to=others, arms=[run.variant]) == "diverged":
            marked[run] = run.failed("diverged", Message("why.above_the_others", metric=metric.name))
    return [marked.get(run, run) for run in runs]


def _above_their_siblings(runs: list[Run]) -> Iterator[tuple[Run, bool]]:
    """Yield each run that lies beyond a wide gap among its sibling seeds, and whether it plainly blew up."""
    # A run's best loss stands for it, as a spike at its end has been dealt with.
    log_loss = {run: np.log(run.y.min()) for run in runs}
    siblings = group_by(sorted(runs, key=lambda run: log_loss[run]), lambda run: (run.variant, run.size))
    gaps = [np.diff([log_loss[run] for run in seeds]) for seeds in siblings.values()]
    if np.concatenate(gaps).max(initial=0) <= FAR:
        return
    usual_gap = median_low(np.concatenate(gaps))
    # Where one seed alone learnt the task, the others did not blow up: they are at the usual loss.
    usual_loss = {
        size: np.quantile([log_loss[run] for run in same_size], 0.25, method="lower")
        for size, same_size in group_by(runs, lambda run: run.size).items()
    }
    for (best, *others), seed_gaps in zip(siblings.values(), gaps, strict=True):
        for run, widest_gap in zip(others, np.maximum.accumulate(seed_gaps), strict=True):
            had_time = run.x[-1] >= NEARLY_AS_LONG * best.x[-1]
            is_apart = widest_gap > max(FAR, _SOME_GAPS * usual_gap)
            if had_time and is_apart and log_loss[run] - usual_loss[run.size] > FAR:
                yield run, widest_gap > max(_VERY_FAR, _MANY_GAPS * usual_gap)


def _above_other_sizes(runs: list[Run]) -> Iterator[tuple[Run, bool]]:
    """Yield each run far above its arm's trend with size, and whether a model no larger did far better."""
    column = "compute" if "compute" in runs[0].points else "params"
    runs = [run for run in runs if column in run.points and 0 < run.points[column][-1] < np.inf]
    sizes = np.array([run.points[column][-1] for run in runs])
    losses = np.array([run.y.min() for run in runs])
    for arm in group_by(range(len(runs)), lambda index: runs[index].variant).values():
        if len({runs[index].size for index in arm}) > 1:
            for index in np.array(arm)[trend_outliers(sizes[arm], losses[arm])]:
                best_no_larger = losses[sizes <= sizes[index]].min()
                yield runs[index], np.log(losses[index] / best_no_larger) > _VERY_FAR
