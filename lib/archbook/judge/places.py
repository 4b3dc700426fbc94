"""The places at which runs can be read, and the score of each run there.

A place is each run's own end, the last point that the runs share, a given step, or each run's best point.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from statistics import fmean, median

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric, Run
from archbook.data.runs.early_stopping import share_one_patience
from archbook.data.runs.lengths import NEARLY_AS_LONG, SAME_LENGTH
from archbook.judge.lengths import Lengths, by_size, end
from archbook.judge.model import Budget, CheckResult, Concern, Refusal, Side
from archbook.judge.scores import Score, Scores
from archbook.stats.estimate import Floats
from archbook.stats.regression import group_means
from archbook.stats.seeds import expected_maximum, welch

Stop = Callable[[Run], float]
"""Gives the x at which to read a run."""

_TOLERANCE = 1e-9
"""Relative slack, so that a step on the very edge of a window counts as inside it."""
_SAME_CENTRE = 0.005
"""Two arms' points lie alike in a window if their centres are within this share of it."""
_FEWEST_POINTS = 6
"""With fewer points, a curve's noise cannot be told from its shape."""
_WITHIN_REACH = 3
"""A point so many standard deviations of noise from the best might have been the best."""
_CLEARLY = 2
"""One arm is the noisier if it is so by this many standard errors."""


@dataclass(frozen=True)
class Place:
    """Where to read each run."""

    stop: Stop
    window: float = 0
    """The last share of the way to the stop that is averaged."""
    description: Message | None = None
    """How a sentence names it; None where the steps themselves say enough."""
    counts_unfinished: bool = False
    """Whether an unfinished run counts if it reaches the stop."""

    def read(self, lengths: Lengths, decisions: Decisions, runs: Sequence[Run]) -> Scores:
        """Score each run by its mean over the window. A run that has no score there is marked as failed."""
        marked, scores, stops = [], [], []
        for run in runs:
            if self.counts_unfinished and is_cut_off(run) and run.x[-1] >= self.stop(run):
                run = replace(run, failure=None, why=None)
            if not run.failure:
                stop = self.stop(run)
                if score := self._score(run, stop, lengths, decisions):
                    scores.append(score)
                    stops.append(stop)
                else:
                    run = run.failed("unfinished", Message("why.no_result_there"))
            marked.append(run)
        stops = stops or [np.nan]
        return Scores(marked, scores, (self._start(min(stops), lengths), max(stops)))

    def aligned(self, arms: Sequence[Scores], decisions: Decisions) -> list[Scores]:
        """The two arms, averaged over the same steps of their window, since a curve falls within it."""
        replacements: dict[Score, Score] = {}
        variant, baseline = (arm.by_size() for arm in arms)
        for size in variant:
            if size not in baseline:
                continue
            scores = [
                [score for score in arm[size] if self.stop(score.run) > 0] for arm in (variant, baseline)
            ]
            if all(scores):
                replacements |= self._on_common_steps(scores, decisions)
        return [replace(arm, scores=[replacements.get(score, score) for score in arm.scores]) for arm in arms]

    def _start(self, stop: float, lengths: Lengths) -> float:
        """Where the window begins."""
        return stop - (self.window + _TOLERANCE) * (stop - lengths.origin)

    def _score(self, run: Run, stop: float, lengths: Lengths, decisions: Decisions) -> Score | None:
        if not np.isfinite(stop):
            return None
        first = np.searchsorted(run.x, self._start(stop, lengths))
        following = np.searchsorted(run.x, stop + _TOLERANCE * abs(stop), "right")
        if first < following:
            return Score(run, run.x[first:following], run.y[first:following])
        if not run.x[0] < stop < run.x[-1]:
            return None

        # The stop lies between two logged points. If they are far apart, each is a reading to try.
        before, after = run.x[following - 1 : following + 1]
        neighbours = {"before": run.y[following - 1], "after": run.y[following]}
        reading = decisions.choose(
            "between_points",
            "interpolated",
            open_to=list(neighbours) if after - before > (1 - SAME_LENGTH) * abs(stop) else [],
            arms=[run.variant],
            facts={"noun": lengths.noun, "before": before, "after": after},
        )
        value = neighbours.get(reading, np.interp(stop, run.x, run.y))
        return Score(run, np.array([stop]), np.array([value]))

    def _on_common_steps(self, arms: list[list[Score]], decisions: Decisions) -> dict[Score, Score]:
        """What to replace each of one size's scores by. Empty if they stay as they are."""
        positions = {score: (score.x / self.stop(score.run)).round(7) for arm in arms for score in arm}
        if len({steps.tobytes() for steps in positions.values()}) == 1:
            return {}
        shared = reduce(np.intersect1d, positions.values())
        sparsest = min(map(np.unique, positions.values()), key=len)
        lag = welch(*(np.array([positions[score].mean() for score in arm]) for arm in arms))
        if 2 * len(shared) >= len(sparsest):
            usual = "shared"
        elif abs(lag.value) > _SAME_CENTRE * self.window and not lag.low < 0 < lag.high:
            usual = "interpolated"  # as one arm's points lie clearly later in the window
        else:
            usual = "own"
        reading = decisions.choose("window", usual)

        replacements = {}
        for score, steps in positions.items():
            run = score.run
            if reading == "shared" and len(shared):
                kept = np.isin(steps, shared)
                replacements[score] = Score(run, score.x[kept], score.y[kept])
            elif reading != "own":
                x = sparsest * self.stop(run)
                replacements[score] = Score(run, x, np.interp(x, run.x, run.y))
        return replacements


def is_cut_off(run: Run) -> bool:
    """Whether the run is unfinished, but has some points."""
    return run.failure == "unfinished" and len(run.x) > 0


def own_ends(lengths: Lengths, window: float) -> Place:
    """Each run at its own end."""
    if lengths.differ and not any(run.size or run.stopped_early for run in lengths.runs):
        return Place(end, window, Message("place.last", ends=lengths.usual_ends))
    return Place(end, window, Message("place.own_ends"))


def final_window(lengths: Lengths, window: float) -> Place:
    """The end of equally long runs. Those that log at different steps end a little apart, and none is cut."""
    runs = lengths.runs
    if not window or all(len(run.x) == 1 for run in runs):
        return Place(end)
    ends = [run.end for run in runs]
    if min(ends) < NEARLY_AS_LONG * max(ends) and any(run.stopped_early for run in runs):
        return own_ends(lengths, window)
    reach = min(lengths.usual_ends)
    slack = max(window / 4, 1 - SAME_LENGTH) * (reach - lengths.origin)
    stop = max(step for step in ends if step <= reach + slack)
    return Place(lambda run: stop, window)


def last_shared(lengths: Lengths, unfinished: Sequence[Run], window: float) -> Place | None:
    """The last point that the runs share; None if some run has no point that early, as in a final table."""
    runs = [*lengths.runs, *unfinished]
    if lengths.are_sized:
        if None in lengths.ratios:
            stop = _last_shared_at_all_sizes(lengths, unfinished)
        else:
            stop = _last_shared_at_each_size(runs, lengths.equal_column)
        if any(stop(run) < run.x[0] for run in lengths.runs):
            return None
        return Place(stop, window, Message("place.shorter"), counts_unfinished=True)

    last = min(run.end for run in runs)
    starts = [run.x[0] for run in runs]
    halfway = (min(starts) + last) / 2
    late_steps = {run: run.x[(halfway < run.x) & (run.x <= last)] for run in runs}
    if max(starts) > last or not len(late_steps[max(runs, key=end)]):
        return None
    shared = reduce(np.intersect1d, late_steps.values())
    step = float(shared[-1]) if len(shared) else last
    return Place(lambda run: step, window, counts_unfinished=True)


def _last_shared_at_each_size(runs: Sequence[Run], column: str | None) -> Stop:
    """Cut each size to its shortest run, as measured in that column."""
    limits = by_size(runs, min, partial(end, column=column))

    def stop(run: Run) -> float:
        limit = limits.get(run.size, np.inf)
        return float(np.interp(limit, run.points[column], run.x, -np.inf, np.inf)) if column else limit

    return stop


def _last_shared_at_all_sizes(lengths: Lengths, unfinished: Sequence[Run]) -> Stop:
    """Cut every size to the same share of its length, where one curve is fitted through them all."""
    longest, ratio = by_size(lengths.runs, max), lengths.ratios[None]
    share_done = min([1, *(run.end / longest[run.size] for run in unfinished)])
    finished = {arm[0].variant: by_size(arm, max) for arm in lengths.arms}
    variant, baseline = finished
    shares = {}
    if lengths.longer != "neither" and not lengths.equal_column:
        shares = {variant: 1 / ratio} if ratio > 1 else {baseline: ratio}

    def stop(run: Run) -> float:
        full_length = finished[run.variant].get(run.size) or longest.get(run.size, np.inf)
        limit = share_done * shares.get(run.variant, 1) * full_length
        return min(limit, run.end) if run.end >= NEARLY_AS_LONG * limit else limit

    return stop


def given_step(at: float, runs: Sequence[Run], axis: str | None, window: float, *, in_compute: bool) -> Place:
    """The user's own place. It is in steps wherever the logs have them, whatever the study's `axis`."""
    in_steps = axis != "step" and all("step" in run.points for run in runs if len(run.x))
    if not axis or (in_compute and axis != "step" and not in_steps):
        raise Refusal("no_steps", at=at)

    def stop(run: Run) -> float:
        x = np.interp(at, run.points["step"], run.x, -np.inf, np.inf) if in_steps else at
        # A window would otherwise give a result to a run that ended inside it.
        return float(min(x, run.x[-1])) if SAME_LENGTH * x <= run.x[-1] else np.inf

    description = Message("place.stated", at=at, in_steps=in_steps) if any(run.size for run in runs) else None
    return Place(stop, window, description, counts_unfinished=True)


def at_best_points(lengths: Lengths, metric: Metric, decisions: Decisions) -> tuple[Place, Budget]:
    """The place of each run's best point, and a concern if one arm gains more by that than the other."""
    widest_spacings = by_size(lengths.runs, max, _spacing)

    @cache
    def evaluations(run: Run) -> tuple[Floats, Floats]:
        """The run's steps and losses, as sparse as any run's, since more chances give a luckier best."""
        steps = np.unique(run.x)
        losses = group_means(metric.as_loss(run.y), run.x)
        every = max(1, round(widest_spacings.get(run.size, 0) / (_spacing(run) or np.inf)))
        if every > 1:
            decisions.note("best_of", "thinned", arms=[run.variant])
        first = (len(steps) - 1) % every  # so that the last point is kept
        return steps[first::every], losses[first::every]

    def stop(run: Run) -> float:
        """The step of the run's best point; the last, if several tie."""
        steps, losses = evaluations(run)
        return float(steps[::-1][losses[::-1].argmin()])

    def late_gain(arm: Sequence[Run], other: Sequence[Run]) -> float:
        """How much the arm's best improved after the other arm's runs had ended."""
        ends = by_size(other, median)
        usual_end = median(run.end for run in other)
        gains = []
        for run in arm:
            steps, losses = evaluations(run)
            gains.append(losses[steps <= ends.get(run.size, usual_end)].min(initial=np.inf) - losses.min())
        return fmean(gains)

    gain = _gain_from_noise([[evaluations(run)[1] for run in arm] for arm in lengths.arms])
    is_longer = lengths.differ and not share_one_patience(lengths.runs)
    if is_longer:
        variant, baseline = lengths.arms
        gain += late_gain(variant, baseline) - late_gain(baseline, variant)
    place = Place(stop, description=Message("place.best"))
    if not gain:
        return place, CheckResult("passed", "budget.best_alike")
    favours: Side = "variant" if gain > 0 else "baseline"
    return place, Concern("budget.best", favours=favours, gain=abs(gain), is_longer=is_longer)


def _spacing(run: Run) -> float:
    """The median distance between the run's evaluations."""
    return float(np.median(np.diff(np.unique(run.x)))) if run.x[0] < run.x[-1] else 0


def _noise_samples(losses: Floats) -> Floats:
    """Values whose mean is the standard deviation of a curve's noise, from its later second differences."""
    if len(losses) < _FEWEST_POINTS:
        return np.empty(0)
    later = losses[-max(_FEWEST_POINTS - 1, len(losses) // 2) :]
    return np.abs(np.diff(later, 2)) * np.sqrt(np.pi / 12)


def _gain_from_noise(arms: list[list[Floats]]) -> float:
    """How much more the variant's best points owe to luck than the baseline's, given each run's losses."""
    if all(arms):
        samples = [np.concatenate([*map(_noise_samples, curves)]) for curves in arms]
        if not all(map(len, samples)):
            return 0
        low, high = sorted(arm.mean() for arm in samples)
        if high <= low * np.exp(_CLEARLY * np.sqrt(sum(1 / len(arm) for arm in samples))):
            return 0
    variant, baseline = (fmean([*map(_luck, curves)] or [0]) for curves in arms)
    return variant - baseline


def _luck(losses: Floats) -> float:
    """By how much the best of the points within its reach is expected to beat their mean."""
    samples = _noise_samples(losses)
    noise = samples.mean() if len(samples) else 0
    rivals = np.sum(losses <= losses.min() + _WITHIN_REACH * noise)
    return float(noise * expected_maximum(int(rivals)))
