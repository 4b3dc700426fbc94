"""Decides where two arms are compared, scores their runs there, and tells the audit of `budget` what it saw.

`Reading.place_and_budget` has the rule. `lengths.py` measures the arms, and `places.py` finds the points.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from archbook.common.choices import Choice, Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Run, Runs, failure_notes, without_failed
from archbook.data.runs.early_stopping import share_one_patience
from archbook.data.runs.lengths import SAME_LENGTH, mark_short_sizes
from archbook.judge import places
from archbook.judge.best_points import BestPoints
from archbook.judge.lengths import Lengths, arm_with_more, ratios_by_size
from archbook.judge.model import SIDES, Basis, CheckResult, Concern, Favoured
from archbook.judge.own_scores import rescored
from archbook.judge.places import Place
from archbook.judge.scores import Score, Scores, aligned, at_stop

Budget = CheckResult | Concern
"""What the arms' lengths mean for the audit."""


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
    at, given_window = (spec.at, spec.final_window or 0) if table == MAIN else (None, 0)
    reading = Reading(
        runs=runs,
        arms=mark_short_sizes(variant, baseline),
        axis=dataset.titles.get("step", "step") if runs.axis == "step" else runs.axis,
        at=at,
        given_window=given_window,
        window=given_window or window,
        follows_law=follows_law,
        on_a_grid=on_a_grid,
        decisions=Decisions(spec.choose),
    )
    basis = reading.basis()
    if dataset.per_run and table == MAIN:
        basis = rescored(basis, dataset.per_run)
    notes = failure_notes(basis.runs)
    if not follows_law and at != "best":
        notes += _notes_on_unread_steps(basis)
    return replace(basis, notes=notes, on_a_grid=on_a_grid)


def _notes_on_unread_steps(basis: Basis) -> list[Message]:
    notes = []
    for arm in basis.arms:
        last_read = arm.span[1]
        for score in arm.scores:
            if score.run.x[-1] > last_read and "params" not in score.run.points:
                notes.append(score.run.note(Message("note.unread", step=last_read)))
    return notes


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


@dataclass(frozen=True)
class Reading:
    """Two arms, and the settings that say where to read them. `read` explains those."""

    runs: Runs
    arms: tuple[list[Run], list[Run]]
    axis: str | None
    """What the runs' x counts, as the files call it."""
    at: str | float | None
    given_window: float
    """The user's window, which holds even where each run is read at its own end."""
    window: float
    """The user's, or else the study's."""
    follows_law: bool
    on_a_grid: bool
    decisions: Decisions

    def basis(self) -> Basis:
        """Score both arms, and record the choices that it took."""
        if self.at:
            stated = f"{self.at:g}" if isinstance(self.at, float) else self.at
            self.decisions.record(Choice("at", stated, "stated"))
        place, budget = self.place_and_budget()
        reader = partial(
            at_stop,
            stop=place.stop,
            share=place.window,
            origin=places.origin_of(self.lengths.runs),
            counts_unfinished=place.counts_unfinished,
            between=self.decisions.stated.get("between_points", "interpolated"),
        )
        variant, baseline = map(reader, self.arms)
        for score in (*variant.scores, *baseline.scores):
            self._record_interpolation(score)
        if place.window:
            variant, baseline = aligned(variant, baseline, place.stop, place.window, self.decisions)
        description = self._describe(place, [variant, baseline])
        if budget:
            budget.facts |= {"lengths": self.lengths.describe(self._noun), "place": description}
        return Basis(self.runs.metric, variant, baseline, description, budget, self.decisions, reader=reader)

    def place_and_budget(self) -> tuple[Place, Budget | None]:
        """Where to read the runs, and whether that is fair to both arms."""
        if isinstance(self.at, float):
            place = places.given_step(
                self.at, self._all_runs, self.runs.axis, self.window, in_compute=self.follows_law
            )
            return place, self._at_one_step()
        if self.at == "best":
            return self._at_best_points()
        if self.on_a_grid and self.at != "common":
            return places.own_ends(self.lengths, self.given_window), CheckResult("passed", "budget.on_a_grid")
        lacks_last_scores = any(run.sampled for run in self.lengths.runs)
        wants_common = self.at == "common" or (not self.at and lacks_last_scores)
        if wants_common and self._ends_apart and self._common:
            return self._common, self._at_one_step()
        return self._unequally_long() if self.lengths.differ else self._equally_long()

    @cached_property
    def lengths(self) -> Lengths:
        """The lengths of the finished runs. If the user names a place, unfinished ones stand in for none."""
        names_a_place = self.at not in (None, "end", "best")
        arms = []
        for arm in self.arms:
            runs = without_failed(arm)
            if not runs and names_a_place:
                runs = [run for run in arm if run.failure == "unfinished" and len(run.x)]
            arms.append(runs)
        return Lengths(arms, self.axis, self.follows_law)

    @property
    def _all_runs(self) -> list[Run]:
        return [run for arm in self.arms for run in arm]

    @cached_property
    def _unfinished(self) -> list[Run]:
        """The unfinished runs that have a say in the last shared point: none, unless the user asks for it."""
        return places.far_enough(self._all_runs, self.lengths) if self.at == "common" else []

    @property
    def _ends_apart(self) -> bool:
        runs = [*self.lengths.runs, *self._unfinished]
        return self.lengths.differ or not places.end_together(runs, self.lengths.equal_column)

    @cached_property
    def _common(self) -> Place | None:
        """The last point that the runs share."""
        return places.last_shared(self.lengths, self._unfinished, self.window)

    def _equally_long(self) -> tuple[Place, Budget | None]:
        if any(run.size for run in self._all_runs):
            place = places.own_ends(self.lengths, self.given_window)
        else:
            place = places.final_window(self.lengths, self.window)
        if not self.lengths.ratios:
            return place, None
        if all(run.complete is False for run in self.lengths.runs):
            # Both were cut at one point, and the verdict is about that point.
            return place, self._unequal_schedules() or Concern("budget.none_finished", favours="neither")
        if any(run.stopped_early for run in self.lengths.runs):
            return place, CheckResult("passed", "budget.alike")
        return place, CheckResult("passed", "budget.equal")

    def _unequally_long(self) -> tuple[Place, Budget]:
        runs, ends = self.lengths.runs, places.own_ends(self.lengths, self.given_window)
        if self.at == "end":
            # The user's question is about each arm as it was run, its length included.
            return ends, Concern("budget.own_ends", favours="neither")
        if share_one_patience(runs):
            return ends, CheckResult("passed", "budget.one_rule")
        if self.lengths.saw_the_same_data:
            return ends, CheckResult("passed", "budget.same_data")
        if self._common and not all(run.complete for run in runs):
            return self._on_both_readings(ends, self._common)
        if self.follows_law and not self.at:
            return ends, CheckResult("passed", "budget.along_law")
        return ends, self._one_arm_longer()

    def _at_one_step(self) -> Budget:
        return self._unequal_schedules() or CheckResult("passed", "budget.stated")

    def _unequal_schedules(self) -> Concern | None:
        """At one step, the arm with the shorter plan is further down its learning rate's decay."""
        if not all(self.lengths.arms) or not all(run.planned for run in self.lengths.runs):
            return None
        ratios = ratios_by_size(self.lengths.arms, lambda run: 1 / (run.planned or 1))
        shorter = arm_with_more(ratios.values())
        return None if shorter == "neither" else Concern("budget.other_schedules", favours=shorter)

    def _on_both_readings(self, ends: Place, common: Place) -> tuple[Place, Budget]:
        """Take one of the two places, and leave the other open, so that the audit tries it too."""
        concern = Concern("budget.unequal", favours="neither")
        if any(run.size or run.stopped_early for run in self.lengths.runs):
            self._leave_open("end", "common")
            return ends, concern
        self._leave_open("common", "end")
        return common, concern

    def _one_arm_longer(self) -> Concern:
        """More training helps, as a rule. But it may overfit, so a win of the shorter arm is tested too."""
        longer = self.lengths.longer
        if self._common and longer in SIDES:
            self._leave_open("end", "common", helps=self.arms[SIDES.index(longer)][0].variant)
        return Concern("budget.longer", favours=longer, has_curves=bool(self._common))

    def _leave_open(self, taken: str, other: str, helps: str | None = None) -> None:
        choice = Choice(
            "at", taken, "open", {other: {"at": other}}, {"at": taken}, audit="budget", helps=helps
        )
        self.decisions.record(choice)

    def _at_best_points(self) -> tuple[Place, Budget]:
        best = BestPoints(self.lengths, self.runs.metric, self.decisions)
        place = Place(best.stop, description=Message("place.best"))
        is_longer = self.lengths.differ and not share_one_patience(self.lengths.runs)
        gain = best.gain_from_noise()
        if is_longer:
            gain += best.gain_from_length()
        if not gain:
            return place, CheckResult("passed", "budget.best_alike")
        favours: Favoured = "variant" if gain > 0 else "baseline"
        return place, Concern("budget.best", favours=favours, gain=abs(gain), is_longer=is_longer)

    @property
    def _noun(self) -> str:
        """What a sentence calls one unit of the axis."""
        return self.axis if self.axis and "step" not in self.axis.lower() else "step"

    def _describe(self, place: Place, arms: Sequence[Scores]) -> Message | None:
        """Where the scores come from, as in "averaged over steps 90 to 112"."""
        scores = [score for arm in arms for score in arm.scores]
        if not scores or not self.axis:
            return None
        span = {"first": min(score.x[0] for score in scores), "last": max(score.x[-1] for score in scores)}
        if any(score.x[0] < score.x[-1] for score in scores):
            return Message(
                "place.window", noun=self._noun, share=place.window, within=place.description, **span
            )
        description = place.description or Message("place.points", **span)
        return Message(description.code, noun=self._noun, **description.facts)

    def _record_interpolation(self, score: Score) -> None:
        """If the score lies between two logged points, record that. Distant ones are readings to try too."""
        if len(score.x) != 1:
            return
        x, logged = score.x[0], score.run.x
        following = np.searchsorted(logged, x)
        if logged[following] == x:
            return
        before, after = logged[following - 1], logged[following]
        are_far = after - before > (1 - SAME_LENGTH) * abs(x)
        self.decisions.choose(
            "between_points",
            "interpolated",
            open_to=["before", "after"] if are_far else [],
            arms=[score.run.variant],
            facts={"noun": self._noun, "before": before, "after": after},
        )
