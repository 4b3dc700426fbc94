"""Decides where two arms are compared, scores their runs there, and tells the audit of `budget` what it saw.

`read` has the rule. `lengths.py` measures the arms, and `places.py` finds the points.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from archbook.common.choices import Choice, Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Run, failure_notes, without_failed
from archbook.data.runs.early_stopping import share_one_patience
from archbook.data.runs.lengths import SAME_LENGTH
from archbook.data.runs.unfinished import mark_short_sizes
from archbook.judge import places
from archbook.judge.lengths import Arms, Lengths, arm_with_more, by_size, end, ratios_by_size
from archbook.judge.model import SIDES, Basis, Budget, CheckResult, Concern
from archbook.judge.own_scores import rescored
from archbook.judge.places import Place
from archbook.judge.scores import Scores

_FAR_ENOUGH = 0.15
"""An unfinished run that got this share of the way has a say in the last point that the runs share."""


def read(
    dataset: Dataset,
    variant: Sequence[Run],
    baseline: Sequence[Run],
    *,
    table: str = MAIN,
    window: float = 0,
    follows_law: bool = False,
    on_a_grid: bool = False,
) -> Basis:
    """Score two arms' runs at the place where they can be compared.

    Args:
        table: The table that the runs are from. The dataset's `at` and `final_window` are about the main one.
        window: The last share of equally long runs that the study averages, unless the dataset gives one.
        follows_law: Whether the study corrects the gap for unequal compute, and audits that itself.
        on_a_grid: Whether the study finds each run's rival by its tokens, so runs need not be equally long.
    """
    runs, spec = dataset.runs[table], dataset.spec
    decisions = Decisions(spec.choose)
    at, given_window = (spec.at, spec.final_window or 0) if table == MAIN else (None, 0)
    if at:
        decisions.record(_stated_place(at))
    window = given_window or window
    arms = mark_short_sizes(variant, baseline)
    all_runs = [*arms[0], *arms[1]]
    axis = dataset.titles.get("step", "step") if runs.axis == "step" else runs.axis
    lengths = Lengths(_measured_runs(arms, at), axis, follows_law)

    budget: Budget | None
    if isinstance(at, float):
        place = places.given_step(at, all_runs, runs.axis, window, in_compute=follows_law)
        budget = _at_one_step(lengths)
    elif at == "best":
        place, budget = places.at_best_points(lengths, runs.metric, decisions)
    elif on_a_grid and at != "common":
        place, budget = places.own_ends(lengths, given_window), CheckResult("passed", "budget.on_a_grid")
    elif common := _common_place_if_wanted(lengths, all_runs, at, window):
        place, budget = common, _at_one_step(lengths)
    elif lengths.differ:
        ends = places.own_ends(lengths, given_window)
        place, budget = _unequally_long(lengths, at, ends, window, decisions)
    elif any(run.size for run in all_runs):
        place, budget = places.own_ends(lengths, given_window), _equally_long(lengths)
    else:
        place, budget = places.final_window(lengths, window), _equally_long(lengths)

    reader = partial(place.read, lengths, decisions)
    scores = [reader(arm) for arm in arms]
    if place.window:
        scores = place.aligned(scores, decisions)
    description = _describe(place, scores, lengths)
    if budget:
        budget.facts |= {"lengths": lengths.describe(), "place": description}
    basis = Basis(runs.metric, scores[0], scores[1], description, budget, decisions, reader=reader)
    if dataset.per_run and table == MAIN:
        basis = rescored(basis, dataset.per_run)
    notes = _notes(basis, tells_of_unread_steps=not follows_law and at != "best")
    return replace(basis, notes=notes, on_a_grid=on_a_grid)


def most_serious(budgets: Iterable[Budget | None]) -> Budget | None:
    """The one that speaks for a comparison which rests on several, such as an average over benchmarks."""
    known = [budget for budget in budgets if budget]
    concerns = [budget for budget in known if isinstance(budget, Concern)]
    favouring = [concern for concern in concerns if concern.favours != "neither"]
    if not favouring:
        return next(iter(concerns or known), None)
    worst = max(favouring, key=lambda concern: concern.facts.get("gain", np.inf))
    if all(concern.favours == worst.favours for concern in favouring):
        return worst
    return Concern(worst.code, favours="either", **worst.facts)


def _stated_place(at: str | float) -> Choice:
    return Choice("at", f"{at:g}" if isinstance(at, float) else at, "stated")


def _measured_runs(arms: Arms, at: str | float | None) -> Arms:
    """Each arm's finished runs. If the user names a place, an arm that has none gives its unfinished ones."""
    if at in (None, "end", "best"):
        return [without_failed(arm) for arm in arms]
    return [without_failed(arm) or [run for run in arm if places.is_cut_off(run)] for arm in arms]


def _common_place_if_wanted(lengths: Lengths, runs: list[Run], at: str | None, window: float) -> Place | None:
    """The last shared point, if the runs end apart and it is asked for, or some lack their last scores."""
    unfinished = []
    if at == "common":
        longest = by_size(lengths.runs, max)
        cut_off = [run for run in runs if places.is_cut_off(run)]
        unfinished = [run for run in cut_off if run.end >= _FAR_ENOUGH * longest.get(run.size, np.inf)]
    elif at or not any(run.lacks_last_scores for run in lengths.runs):
        return None
    length = partial(end, column=lengths.equal_column)
    counted = [*lengths.runs, *unfinished]
    least, most = by_size(counted, min, length), by_size(counted, max, length)
    if lengths.differ or any(least[size] < SAME_LENGTH * most[size] for size in most):
        return places.last_shared(lengths, unfinished, window)
    return None


def _at_one_step(lengths: Lengths) -> Budget:
    return _unequal_schedules(lengths) or CheckResult("passed", "budget.stated")


def _unequal_schedules(lengths: Lengths) -> Concern | None:
    """At one step, the arm with the shorter plan is further down its learning rate's decay."""
    if not all(run.planned for run in lengths.runs):
        return None
    shorter = arm_with_more(ratios_by_size(lengths.arms, lambda run: 1 / (run.planned or 1)).values())
    return None if shorter == "neither" else Concern("budget.other_schedules", favours=shorter)


def _equally_long(lengths: Lengths) -> Budget | None:
    if not lengths.ratios:
        return None
    if all(run.complete is False for run in lengths.runs):
        # Both were cut at one point, and the verdict is about that point.
        return _unequal_schedules(lengths) or Concern("budget.none_finished", favours="neither")
    stopped_early = any(run.stopped_early for run in lengths.runs)
    return CheckResult("passed", "budget.alike" if stopped_early else "budget.equal")


def _unequally_long(
    lengths: Lengths, at: str | None, ends: Place, window: float, decisions: Decisions
) -> tuple[Place, Budget]:
    """The runs' own `ends` or their last shared point. The other is left open, for the audit to try."""

    def leave_open(taken: str, other: str, helps: str | None = None) -> None:
        alternatives = {other: {"at": other}}
        decisions.record(
            Choice("at", taken, "open", alternatives, {"at": taken}, audit="budget", helps=helps)
        )

    runs = lengths.runs
    if at == "end":  # the user's question is about each arm as it was run, its length included
        return ends, Concern("budget.own_ends", favours="neither")
    if share_one_patience(runs):
        return ends, CheckResult("passed", "budget.one_rule")
    if lengths.saw_the_same_data():
        return ends, CheckResult("passed", "budget.same_data")
    common = None if at == "common" else places.last_shared(lengths, [], window)
    if common and not all(run.complete for run in runs):
        concern = Concern("budget.unequal", favours="neither")
        if any(run.size or run.stopped_early for run in runs):
            leave_open("end", "common")
            return ends, concern
        leave_open("common", "end")
        return common, concern
    if lengths.follows_law and not at:
        return ends, CheckResult("passed", "budget.along_law")
    # More training helps, as a rule. But it may overfit, so a win of the shorter arm is tested too.
    if common and lengths.longer in SIDES:
        leave_open("end", "common", helps=lengths.arms[SIDES.index(lengths.longer)][0].variant)
    return ends, Concern("budget.longer", favours=lengths.longer, has_curves=bool(common))


def _describe(place: Place, arms: Sequence[Scores], lengths: Lengths) -> Message | None:
    """Where the scores come from, as in "averaged over steps 90 to 112"."""
    steps = [score.x for arm in arms for score in arm.scores]
    if not steps or not lengths.axis:
        return None
    facts = {"noun": lengths.noun, "first": min(x[0] for x in steps), "last": max(x[-1] for x in steps)}
    if any(x[0] < x[-1] for x in steps):
        return Message("place.window", share=place.window, within=place.description, **facts)
    if place.description:
        return Message(place.description.code, noun=lengths.noun, **place.description.facts)
    return Message("place.points", **facts)


def _notes(basis: Basis, tells_of_unread_steps: bool) -> list[Message]:
    notes = failure_notes(basis.runs)
    for arm in basis.arms:
        for score in arm.scores:
            if tells_of_unread_steps and score.run.x[-1] > arm.span[1] and "params" not in score.run.points:
                notes.append(score.run.note(Message("note.unread", step=arm.span[1])))
    return notes
