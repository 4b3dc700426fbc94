"""Reading each run at its best point, and how much that flatters an arm that is longer or noisier."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean, median

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data.model import Metric, Run
from archbook.data.runs.early_stopping import share_one_patience
from archbook.judge.lengths import Lengths, by_size, end
from archbook.judge.model import Budget, CheckResult, Concern, Side
from archbook.judge.places import Place
from archbook.stats.estimate import Floats
from archbook.stats.regression import group_means
from archbook.stats.seeds import expected_maximum

_FEWEST_POINTS = 6
"""With fewer points, a curve's noise cannot be told from its shape."""
_WITHIN_REACH = 3
"""A point so many standard deviations of noise from the best might have been the best."""
_CLEARLY = 2
"""One arm is the noisier if it is so by this many standard errors."""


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
        ends, usual_end, gains = by_size(other, median), median(map(end, other)), []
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
