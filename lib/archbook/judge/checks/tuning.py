"""Whether the loser might have done as well, had it been tuned further or as much."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from archbook.data.dataset import SEARCH
from archbook.data.model import Setting, group_by
from archbook.data.names import is_bookkeeping, is_outcome
from archbook.judge.model import SIDES, Case, CheckResult, Concern, Side, Tried, other_side

Grids = Mapping[str | None, Sequence[Tried]]
"""The settings that one arm tried, by the size, budget or task that was tuned by itself."""
_TURNS = 1 / 3
"""If the last step gains under this share of the one before, a parabola has its minimum inside the grid."""
_MOST_STEPS = 3
"""Beyond an edge, the score is taken to improve by no more than so many times the last step."""


def tuning(case: Case) -> Iterator[CheckResult | Concern]:
    """Audit the settings that were compared, or else the table of those that were tried."""
    comparison = case.comparison
    tried = case.basis.grid or _from_search_table(case)
    # What a run cost does not depend on whether another setting would have scored better.
    if not tried or case.quantity.kind == "cost_ratio":
        return
    # Where slices were tuned by themselves, only this one's grids count.
    relevant = [trial for trial in tried if trial.cell and trial.cell == comparison.slice] or tried
    names = dict(zip(SIDES, (comparison.variant, case.spec.baseline), strict=True))
    grids: dict[Side, Grids] = {}
    concerns: list[Concern | CheckResult] = []
    for side, name in names.items():
        grids[side] = group_by(
            (trial for trial in relevant if trial.variant == name), lambda trial: trial.cell
        )
        # An arm that was held back favours the other.
        concerns += _lost_settings(case, grids[side], other_side(side))
        concerns += _at_edges(case, grids[side], other_side(side), name)

    tuned = {name for trial in tried for name in trial.settings}
    if not grids["variant"] and tuned <= set(case.spec.hold):
        # The user's question is how the variant does with the baseline's own recipe.
        yield CheckResult("passed", "tuning.held", names=sorted(tuned))
    elif case.basis.baseline_arm.runs:
        for side in SIDES:
            other = other_side(side)
            if gain := _gain_over_the_rival(grids[side], grids[other]):
                counts = {names[arm]: max(map(len, grids[arm].values()), default=1) for arm in (side, other)}
                without = case.without_gain(side, _in_scores(case, gain))
                concerns.append(Concern("tuning.unequal", favours=side, without=without, counts=counts))
    yield from concerns or [CheckResult("passed", "tuning.inside")]


def _lost_settings(case: Case, grids: Grids, favours: Side) -> Iterator[Concern]:
    """Settings that might have been the best, but were cut off or had seeds that collapsed."""
    unseen = [trial for grid in grids.values() for trial in grid if trial.is_unseen]
    if unseen and "tuning" not in case.spec.choose:
        yield Concern("tuning.unseen", favours=favours, runs=unseen)

    unstable = [max(grid, key=lambda trial: trial.hidden_lead) for grid in grids.values()]
    if any(trial.hidden_lead for trial in unstable):
        without = case.without_gain(favours, fmean(trial.hidden_lead for trial in unstable))
        runs = [trial for trial in unstable if trial.hidden_lead]
        yield Concern("tuning.collapsed", favours=favours, without=without, runs=runs)


def _at_edges(case: Case, grids: Grids, favours: Side, arm: str | None) -> Iterator[Concern]:
    """Best settings that are the highest or lowest tried, where the score was still improving."""
    edges, gain = defaultdict(list), 0.0
    for grid in grids.values():
        chosen = next((trial.settings for trial in grid if trial.is_chosen), {})
        for name, value in chosen.items():
            if beyond := _gain_beyond(grid, name, value):
                edges[name].append(value)
                gain += beyond / len(grids)
    if edges:
        without = case.without_gain(favours, _in_scores(case, gain))
        yield Concern("tuning.edge", favours=favours, without=without, arm=arm, edges=edges, cells=len(grids))


def _gain_over_the_rival(grids: Grids, rival_grids: Grids) -> float:
    """What one arm gained by trying more settings. An arm with no grid took the other's, and so tried one."""
    gain = 0.0
    for cell, grid in grids.items():
        rival = rival_grids.get(cell) or max(rival_grids.values(), key=len, default=[])
        if len(grid) > max(1, len(rival)):
            gain += _gain_from_more_tries(grid, rival) / len(grids)
    return gain


def _from_search_table(case: Case) -> list[Tried]:
    """The settings in the table `search`. It has a loss of its own, so regrets are shares of the best."""
    if SEARCH not in case.dataset.runs or case.quantity.alone:
        return []
    tried = []
    grids = group_by(case.dataset.runs[SEARCH].runs, lambda run: (run.variant, run.size))
    for (variant, size), runs in grids.items():
        seeds = defaultdict(list)
        for run in runs:
            chosen = [name for name in run.settings if not (is_bookkeeping(name) or is_outcome(name))]
            settings = tuple((name, run.settings[name]) for name in chosen)
            seeds[settings].append(math.nan if run.failure else run.y[-1])
        losses = [fmean(values) for values in seeds.values()]
        lowest = np.fmin.reduce(losses)  # of those that are not NaN
        for index, (settings, loss) in enumerate(zip(seeds, losses, strict=True)):
            is_chosen = loss == lowest and lowest not in losses[:index]
            regret = (loss - lowest) / (abs(lowest) or 1)
            tried.append(Tried(variant, size, dict(settings), "", regret, is_chosen=is_chosen))
    return tried


def _in_scores(case: Case, gain: float) -> float:
    """A gain in the unit of the compared scores. From the table `search`, that is known only for a loss."""
    if case.basis.grid:
        return gain
    return gain * case.basis.usual_score if case.basis.metric.is_loss else math.inf


def _gain_from_more_tries(more: Sequence[Tried], fewer: Sequence[Tried]) -> float:
    """How much worse the arm with `more` settings would have done with the other's, or with as few."""
    rival_settings = [tried.settings for tried in fewer]
    shared = [tried for tried in more if tried.settings in rival_settings]
    at_shared = min(_sorted_regrets(shared), default=0)
    if len(shared) == len(fewer) > 1:
        return at_shared
    regrets = _sorted_regrets(more)
    if not regrets:
        return 0
    # Each setting weighs as the number of ways in which it is the best of `count` drawn at random.
    count = min(max(1, len(fewer)), len(regrets))
    ways = [math.comb(len(regrets) - 1 - rank, count - 1) for rank in range(len(regrets))]
    return max(at_shared, float(np.average(regrets, weights=ways)))


def _sorted_regrets(grid: Sequence[Tried]) -> list[float]:
    return sorted(max(0, tried.regret) for tried in grid if not math.isnan(tried.regret))


def _gain_beyond(grid: Sequence[Tried], name: str, best: Setting) -> float:
    """What the score might still gain beyond an edge, if its steps shrink as they did towards that edge."""
    numeric = [tried for tried in grid if isinstance(tried.settings.get(name), float)]
    values = {tried.settings[name] for tried in numeric}
    if len(values) < 2 or best not in (min(values), max(values)) or best == 0:  # no rate goes below zero
        return 0
    sound = [tried for tried in numeric if not math.isnan(tried.regret)]
    by_value = group_by(sound, lambda tried: float(tried.settings[name]))
    inwards = sorted(by_value, reverse=best == max(values))[:3]
    if len(inwards) < 2:
        return math.inf
    regrets = [min(tried.regret for tried in by_value[value]) for value in inwards]
    noise = math.sqrt(2 * np.median([tried.error**2 for value in inwards for tried in by_value[value]]))
    last_gain = max(0, regrets[1] - regrets[0] - noise)
    if len(inwards) == 2:
        return _MOST_STEPS * last_gain

    widths = np.abs(np.diff(np.log(inwards) if min(inwards) > 0 else inwards))
    gain_before = (regrets[2] - regrets[1]) * widths[0] / widths[1]
    if last_gain <= _TURNS * gain_before:
        return 0
    if last_gain >= gain_before:
        return _MOST_STEPS * last_gain
    return last_gain * min(_MOST_STEPS, last_gain / (gain_before - last_gain))  # a geometric series
