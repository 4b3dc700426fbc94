"""Whether a run finished. Lengths that differ are no failures by themselves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from archbook.choices import Ledger
from archbook.notes import Said
from archbook.runs.model import Metric, Run, group_by, sound
from archbook.stats.estimate import Floats

SAME_LENGTH = 0.99
"""Runs are equally long if the shorter reaches this share of the longer."""

_FINISHED, _FAR_SHORT = 0.9, 0.8
"""With no plan to go by, a seed is unfinished short of this share of its siblings' length. If it logs
too seldom to have come nearer, it takes the second."""
_OTHER_LENGTH = np.log(1.25)
_LEVELLED = 0.02
"""A curve has levelled off if its last stretch gained at most this share of all that it gained."""
_FEWEST_WAITED = 3
"""Evaluations without a gain, over all the runs that stop so, for early stopping to be the cause."""
_STRAYS = 6
"""Among ends that scatter, one so many median deviations short was cut off."""

Watched = Callable[[], Iterable[Sequence[Floats]]]
"""For each metric that early stopping might watch, each run's curve of it, with lower better."""


def judged(runs: Sequence[Run], metric: Metric, watched: Watched, ledger: Ledger) -> list[Run]:
    """Each marked if it is unfinished, or if it was stopped on purpose."""
    runs = _with_early_stops(runs, metric, watched, ledger)
    ended = group_by((run for run in runs if run.complete is not False and len(run.x)), lambda run: run.size)
    lengths = {
        size: {name: _median_end(arm) for name, arm in group_by(own, lambda run: run.variant).items()}
        for size, own in ended.items()
    }
    marked: dict[Run, Run] = {}
    for (_, size), cell in group_by(sound(runs), lambda run: (run.slice, run.size)).items():
        loose = _without_common_end(cell, metric, ledger)
        marked |= loose
        for seeds in group_by((run for run in cell if run not in loose), lambda run: run.variant).values():
            # Where no run at all is as long as planned, the plan is not what ends them.
            marked |= zip(seeds, _by_siblings(seeds, lengths.get(size, {}), bool(ended)), strict=True)
    return [marked.get(run, run) for run in runs]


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
    limit = max(_OTHER_LENGTH, 4 * np.median(np.abs([*excess.values()])))

    def marked(run: Run, side: int) -> Run:
        # Only a curve can show that it stopped early: a lone row is the final point that it claims to be.
        short = side * excess.get(run.size, 0) > limit and len(run.x) > 1 and not run.complete
        return run.failed("unfinished", Said("why.before_other_arm")) if short else run

    return [marked(run, -1) for run in ours], [marked(run, 1) for run in theirs]


def _median_end(runs: Iterable[Run]) -> float:
    return float(np.median([run.x[-1] for run in runs]))


def _as_loss(run: Run, metric: Metric) -> Floats:
    return -run.y if metric.higher_is_better else run.y


def _on_purpose(run: Run) -> Run:
    return replace(run, complete=True, planned=None, stopped_early=True)


def _with_early_stops(runs: Sequence[Run], metric: Metric, watched: Watched, ledger: Ledger) -> list[Run]:
    """Runs that stop as many evaluations after their best as any ever waited were stopped on purpose."""
    live = [run for run in sound(runs) if len(run.x) > 2 and run.state is not False]
    cells = group_by(live, lambda run: None if run.is_of_a_design else run.size)
    longest = {run: end for cell in cells.values() for end in [max(r.x[-1] for r in cell)] for run in cell}
    short = {run for run in live if run.x[-1] < SAME_LENGTH * longest[run] or run.complete is False}
    stopped: set[tuple[object, ...]] = set()

    def key(run: Run) -> tuple[object, ...]:
        """It stops in all its slices at once."""
        return run.variant, run.size, run.seed, run.x[-1]

    for values in watched() if short else ():
        curves = dict(zip(runs, values, strict=True))
        for together in group_by(live, lambda run: run.slice).values():
            # The arms may have had other rules, and then it takes two runs of one to show its own.
            arms = group_by(together, lambda run: run.variant).values()
            for group, fewest in [(together, 1), *((arm, 2) for arm in arms)]:
                waiting = [run for run in group if run in short and key(run) not in stopped]
                patience, waited = _patience({run: curves[run] for run in group}, waiting)
                if len({run.x[-1] for run in waited}) < fewest:
                    continue
                own = [run for run in waiting if run in waited or _has_levelled(curves[run], patience)]
                taken = ledger.choose(
                    "short_runs",
                    "ended",
                    *(run.name for run in own),
                    open_to=["unfinished"] * (len(waited) * patience < 2 * _FEWEST_WAITED),
                    arms=(run.variant for run in own),
                    facts={"patience": patience},
                )
                if taken == "ended":
                    stopped |= {key(run) for run in group if run in own or run not in short}
    return [_on_purpose(run) if run in longest and key(run) in stopped else run for run in runs]


def _patience(curves: Mapping[Run, Floats], short: Sequence[Run]) -> tuple[int, set[Run]]:
    """The longest wait for a new best, and the runs that end on it, if they are enough to show a rule."""
    if not short or not all(len(curve) and np.isfinite(curve).all() for curve in curves.values()):
        return 0, set()
    # A value that ties when rounded may have been a new best, or not.
    bests = (np.flatnonzero(np.append(y <= np.minimum.accumulate(y), True)) for y in curves.values())
    patience = max(int(np.diff(places).max()) - 1 for places in bests)
    waited = {run for run in short if len(curves[run]) - 1 - curves[run].argmin() >= patience}
    shown = len(waited) * patience >= _FEWEST_WAITED and 2 * len(waited) >= len(short)
    return patience, waited if shown else set()


def _has_levelled(y: Floats, last: int) -> bool:
    return len(y) > last > 0 and y[:-last].min() - y.min() <= _LEVELLED * (y[0] - y.min())


def _without_common_end(cell: Sequence[Run], metric: Metric, ledger: Ledger) -> dict[Run, Run]:
    """Runs that were given no one length, so that falling short of each other says nothing."""
    cell = [run for run in cell if run.complete is None]
    ends = np.array([run.x[-1] for run in cell])
    if not cell or ends.min() >= SAME_LENGTH * ends.max():
        return {}
    short = [run for run in cell if run.x[-1] < SAME_LENGTH * ends.max()]
    arms = [[run.x[-1] for run in arm] for arm in group_by(cell, lambda run: run.variant).values()]
    varied = [min(own) < SAME_LENGTH * max(own) for own in arms if own[1:]]
    if not any(varied) or (2 * np.sum(ends == np.median(ends)) > len(ends) and len(short[0].x) > 1):
        return {}
    if all(len(run.x) == 1 for run in cell):
        doubtful = 2 * len(short) < len(cell) and _lags(short, cell, metric)
        if _chosen(short, ledger, doubtful) == "unfinished":
            return {}
        return {run: replace(_on_purpose(run), complete=2 * len(short) > len(cell) or None) for run in cell}
    levelled = all(_has_levelled(_as_loss(run, metric), max(2, len(run.y) // 5)) for run in short)
    scattered = (ends == ends.max()).sum() == 1 or levelled
    if not (scattered and 2 * len(short) >= len(cell) and 2 * sum(varied) > len(varied)):
        return {}
    middle = np.median(ends)
    least = 0 if levelled else min(_FAR_SHORT * middle, middle - _STRAYS * np.median(np.abs(ends - middle)))
    if _chosen([run for run in short if run.x[-1] >= least], ledger, False) == "unfinished":
        return {}
    return {
        run: run.failed("unfinished", Said("why.before_siblings"))
        if run.x[-1] < least
        else replace(run, stopped_early=True, complete=levelled or None)
        for run in cell
    }


def _chosen(short: Sequence[Run], ledger: Ledger, doubtful: bool) -> str:
    names, arms = [run.name for run in short], [run.variant for run in short]
    return ledger.choose("short_runs", "ended", *names, open_to=["unfinished"] * doubtful, arms=arms)


def _lags(short: Sequence[Run], cell: Sequence[Run], metric: Metric) -> bool:
    """Whether a short row is far worse than its arm's full ones, as that of a run that was cut off is."""
    full = group_by(set(cell) - set(short), lambda run: run.variant)
    scores = {name: [_as_loss(run, metric)[-1] for run in own] for name, own in full.items()}
    return any(
        _as_loss(run, metric)[-1] > max(own) + np.ptp(own)
        for run in short
        if (own := scores.get(run.variant))
    )


def _by_siblings(seeds: Sequence[Run], arms: Mapping[str, float], plans_hold: bool) -> list[Run]:
    """One model's seeds, by their plan or else by each other. `arms` has each arm's length at this size."""
    plans = group_by(seeds, lambda run: run.planned)
    lengths = {plan: _usual_end(runs, arms) for plan, runs in plans.items()}
    if None in lengths and len(lengths) > 1:  # one that died before it logged its plan had a sibling's
        lengths[None] = max(lengths[None], min(end for plan, end in lengths.items() if plan))
    done = arms.get(seeds[0].variant) or float(np.median([*arms.values()] or [np.inf]))

    def marked(run: Run) -> Run:
        end, usual = run.x[-1], lengths[run.planned]
        if run.complete is False and plans_hold and (run.planned or end < SAME_LENGTH * done):
            return run.failed("unfinished", Said("why.before_plan", planned=run.planned))
        if run.complete and not run.planned:
            return run
        next_due = 2 * end - run.x[-2] if len(run.x) > 1 else end
        if end < _FINISHED * usual and (next_due <= usual or end < _FAR_SHORT * usual):
            return run.failed("unfinished", Said("why.before_siblings"))
        if run.planned and end < SAME_LENGTH * usual:
            return run.failed("unfinished", Said("why.no_result_at_plan"))
        return replace(run, cut=usual) if usual < _FINISHED * end else run

    return list(map(marked, seeds))


def _usual_end(seeds: Sequence[Run], arms: Mapping[str, float]) -> float:
    """The furthest seed's end, unless it ran on past every other arm and several that ended together."""
    *others, furthest = sorted(float(run.x[-1]) for run in seeds)
    together = [end for end in others if end >= SAME_LENGTH * others[-1]]
    if len(together) <= len(seeds) / 2 or seeds[0].planned or others[-1] >= _FINISHED * furthest:
        return furthest
    return furthest if max(arms.values(), default=0) >= _FINISHED * furthest else others[-1]
