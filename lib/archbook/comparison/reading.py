"""Where two arms are compared: at their own ends, at the last point that they share, or at their best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from archbook.choices import Choice, Ledger
from archbook.comparison.model import Basis, Entry, Refusal, Status
from archbook.comparison.scores import Scores, Stop, aligned, reduce
from archbook.notes import Said
from archbook.runs import MAIN, Dataset
from archbook.runs.lengths import SAME_LENGTH, cut_short
from archbook.runs.model import Run, Runs, failure_notes, group_by, sound
from archbook.stats.estimate import Estimate
from archbook.stats.regression import centred_line
from archbook.stats.seeds import welch

Lengths = dict[str | None, float]
"""By size."""

_NEARLY_TOGETHER = 0.9
"""Runs that end within this share of each other have one final window."""
_BEYOND_SCATTER = 0.99
"""Where ends scatter, the arms differ in length only with this confidence."""


def read(
    dataset: Dataset,
    ours: Sequence[Run],
    theirs: Sequence[Run],
    *,
    table: str = MAIN,
    window: float = 0,
    follows_law: bool = False,
) -> Basis:
    """The dataset's `at` and `final_window` speak of its main table.

    `window` is the last share of equally long runs that the study averages, unless the dataset gives one.
    A gap that `follows_law` is corrected for unequal compute, so final points need no second reading.
    """
    runs, spec = dataset.runs[table], dataset.spec
    at, given = (spec.at, spec.final_window or 0) if table == MAIN else (None, 0)
    title = dataset.titles.get("step", "step") if runs.axis == "step" else runs.axis or "step"
    noun = "step" if "step" in title.lower() else title
    arms = cut_short(ours, theirs)
    basis = _Pair(runs, arms, noun, at, given, given or window, follows_law, Ledger(spec.choose)).basis()
    unread = [
        score.run.note(Said("note.unread", step=arm.span[1]))
        for arm in basis.arms
        for score in arm.scores
        if score.run.x[-1] > arm.span[1] and not (follows_law or "params" in score.run.points or at == "best")
    ]
    return replace(basis, notes=[*failure_notes(basis.runs), *unread])


@dataclass(frozen=True)
class _Way:
    """One way to read runs. With no `place`, the points that it gives say where that is."""

    stop: Stop
    share: float
    place: Said | None = None


@dataclass(frozen=True)
class _Pair:
    runs: Runs
    arms: tuple[list[Run], list[Run]]
    noun: str
    at: str | float | None
    given_window: float
    window: float
    follows_law: bool
    ledger: Ledger = field(repr=False)

    def basis(self) -> Basis:
        at = self.at
        if at:
            self.ledger.record(Choice("at", f"{at:g}" if isinstance(at, float) else at, "stated"))
        if isinstance(at, float):
            return self._read(self._at_number(at), "passed", "budget.stated")
        if at == "best":
            return self._read(self._at_best(), "warning", "budget.best", differ=self._differ)
        if not self._differ:
            return self._equally_long()
        ends, common = self._at_ends(), self._at_common()
        if at == "end" or (not at and all(run.complete for run in self._live_runs)):
            if not at:
                self.ledger.note("at", "end")
            return self._read(ends, "warning", "budget.own_ends", asked=bool(at))
        if common is None and self.follows_law and not at:
            return self._read(ends, "warning", "budget.along_law")
        if common is None:
            return self._read(ends, "failed", "budget.nothing_shared")
        if at:
            return self._read(common, "warning", "budget.unequal", asked=True)
        by_ends = self._sized or any(run.stopped_early for run in self._live_runs)
        taken, other = ("end", "common") if by_ends else ("common", "end")
        self.ledger.record(Choice("at", taken, "open", {other: {"at": other}}, {"at": taken}, audit="budget"))
        return self._read(ends if by_ends else common, "warning", "budget.unequal", asked=False)

    def _equally_long(self) -> Basis:
        way = self._at_ends() if self._sized else self._together()
        if not self._ratios:
            return replace(self._read(way, "passed", "budget.equal"), budget=None)
        if all(run.complete is False for run in self._live_runs):
            return self._read(way, "warning", "budget.none_finished")
        if len(self._counts) > 1 and _unequal(times := self._excess("params")):
            return self._read(way, "warning", "budget.grows_unrolled", times=times)
        loose = any(run.stopped_early for run in self._live_runs)
        return self._read(way, "passed", "budget.alike" if loose else "budget.equal")

    def _read(self, way: _Way, status: Status, code: str, **facts: Any) -> Basis:
        between = self.ledger.stated.get("between_points", "interpolated")
        reader = partial(
            reduce, stop=way.stop, share=way.share, origin=self._origin, asked=self._asked, between=between
        )
        arms = [*map(reader, self.arms)]
        self._record_interpolation(arms)
        ours, theirs = aligned(arms[0], arms[1], way.stop, way.share, self.ledger) if way.share else arms
        place, scores = way.place, [*ours.scores, *theirs.scores]
        if scores and self.runs.axis:
            first, last = min(score.x[0] for score in scores), max(score.x[-1] for score in scores)
            if any(score.x[0] < score.x[-1] for score in scores):
                place = Said("place.window", share=way.share, within=place, first=first, last=last)
            place = place or Said("place.points", first=first, last=last)
            place = Said(place.code, noun=self.noun, **place.facts)
        else:
            place = None
        lengths = self._lengths_said if self._ratios else None
        budget = Entry(status, code, lengths=lengths, place=place, sized=self._sized, **facts)
        return Basis(self.runs.metric, ours, theirs, place, budget, self.ledger, reader=reader)

    def _record_interpolation(self, arms: Sequence[Scores]) -> None:
        """Neighbours that lie close by tell no more than the noise does, and are no other reading."""
        for score in (score for arm in arms for score in arm.scores if len(score.x) == 1):
            x, logged = score.x[0], score.run.x
            if (after := logged[place := np.searchsorted(logged, x)]) != x:
                doubt = ["before", "after"] * bool(after - logged[place - 1] > (1 - SAME_LENGTH) * abs(x))
                facts = {"noun": self.noun, "before": logged[place - 1], "after": after}
                self.ledger.choose(
                    "between_points", "interpolated", open_to=doubt, arms=[score.run.variant], facts=facts
                )

    @property
    def _asked(self) -> bool:
        return self.at not in (None, "end", "best")

    @cached_property
    def _live(self) -> list[list[Run]]:
        """The runs that set each arm's length."""
        return [
            sound(arm) or [run for run in arm if self._asked and run.failure == "unfinished" and len(run.x)]
            for arm in self.arms
        ]

    @cached_property
    def _live_runs(self) -> list[Run]:
        return [run for arm in self._live for run in arm]

    @cached_property
    def _sized(self) -> bool:
        return any(run.size for arm in self.arms for run in arm)

    @cached_property
    def _origin(self) -> float:
        return 0 if self._sized else min((run.x[0] for run in self._live_runs), default=0)

    def _lengths(self, column: str | None = None) -> list[Lengths]:
        return [
            {
                size: float(np.median([run.at(column, run.end) if column else run.end for run in seeds]))
                for size, seeds in group_by(arm, lambda run: run.size).items()
            }
            for arm in self._live
        ]

    @cached_property
    def _ratios(self) -> Lengths:
        return self._ratios_in(None) if self.runs.axis and all(self._live) else {}

    def _ratios_in(self, column: str | None) -> Lengths:
        """The variant's length over the baseline's at each size, or under None at all of them."""
        ours, theirs = self._lengths(column)
        if not all(length > 0 for length in (*ours.values(), *theirs.values())):
            return {}
        matched = {size: ours[size] / theirs[size] for size in ours if size in theirs}
        if (self.follows_law and matched) or not self._counts:
            return matched
        # Training may grow with either count of parameters, and the arms need share no size.
        return {
            None: min((self._excess(count, column) for count in self._counts), key=lambda r: abs(np.log(r)))
        }

    @property
    def _counts(self) -> list[str]:
        runs = self._live_runs
        known = all("params" in run.points and run.points["params"][-1] > 0 for run in runs)
        return [name for name in ("params", "params_unrolled") if known and name in runs[0].points]

    def _excess(self, count: str, column: str | None = None) -> float:
        """How many times as long the variant trains as the baseline would at its size."""
        (x, y), (their_x, their_y) = (
            np.log([(run.at(name, run.end), run.at(column, run.end) if column else run.end) for run in arm]).T
            for arm, name in zip(self._live, (count, "params"), strict=True)
        )
        line = centred_line(their_x, their_y)
        expected = their_y.mean() + (line.coefficients[1] * (x - their_x.mean()) if line else 0)
        return float(np.exp(np.nan_to_num(np.median(y - expected), nan=np.inf)))

    @cached_property
    def _differ(self) -> bool:
        if not any(map(_unequal, self._ratios.values())):
            return False
        if self.follows_law:  # a cheaper variant may end at less compute, and yet train as long
            for column in {"step", "tokens"} & self._live[0][0].points.keys():
                if (ratios := self._ratios_in(column)) and not any(map(_unequal, ratios.values())):
                    return False
        # Ends that scatter alike in both arms only add to the noise, which the interval has.
        shortfall = self._shortfall
        low, high = (shortfall and shortfall.bounds and shortfall.bounds(_BEYOND_SCATTER)) or (0, 0)
        return not low < 0 < high

    @property
    def _shortfall(self) -> Estimate | None:
        """In logs, from the ends of the runs about those of their size. Both arms must have some scatter."""
        usual, arms = self._lengths()[1], self._live
        if any(run.size not in usual or run.end <= 0 for run in self._live_runs):
            return None
        ours, theirs = (np.log([run.end / usual[run.size] for run in arm]) for arm in arms)
        return welch(ours, theirs) if min(np.ptp(ours), np.ptp(theirs)) > 0 else None

    @property
    def _lengths_said(self) -> Said:
        if self._sized:
            shares = [100 * ratio for ratio in self._ratios.values()]
            return Said("lengths.sized", shares=(min(shares), max(shares)), noun=self.noun)
        return Said("lengths.plain", ends=[lengths[None] for lengths in self._lengths()], noun=self.noun)

    def _at_ends(self) -> _Way:
        place = Said("place.own_ends")
        if self._differ and not self._sized and not any(run.stopped_early for run in self._live_runs):
            place = Said("place.last", ends=[lengths[None] for lengths in self._lengths()])
        return _Way(lambda run: run.end, self.given_window, place)

    def _together(self) -> _Way:
        """Runs that log at different steps end a little apart, which is no reason to cut any of them."""
        ends = [run.end for run in self._live_runs]
        if not self.window or all(len(run.x) == 1 for run in self._live_runs):
            return _Way(lambda run: run.end, 0)
        if min(ends) < _NEARLY_TOGETHER * max(ends) and any(run.stopped_early for run in self._live_runs):
            return replace(self._at_ends(), share=self.window)
        reach = min(lengths[None] for lengths in self._lengths() if lengths)
        slack = max(self.window / 4, 1 - SAME_LENGTH) * (reach - self._origin)
        stop = max(end for end in ends if end <= reach + slack)
        return _Way(lambda run: stop, self.window)

    def _at_common(self) -> _Way | None:
        if self._sized:
            lengths = dict(zip((arm[0].variant for arm in self._live), self._lengths(), strict=True))

            def stop(run: Run) -> float:
                ratio = self._ratios.get(run.size) or self._ratios.get(None, 1)
                ratio = 1 / ratio if run.variant == self._live[0][0].variant else ratio
                return min(run.end, lengths[run.variant].get(run.size, np.inf) * ratio)

            if any(stop(run) < run.x[0] for run in self._live_runs):
                return None
            return _Way(stop, self.window, Said("place.shorter"))
        shorter, longer = sorted(self._live, key=lambda arm: np.median([run.end for run in arm]))
        end = min(run.end for run in self._live_runs)
        before = longer[0].x[longer[0].x <= end]
        if not len(before) or before[-1] - self._origin <= (end - self._origin) / 2:
            return None
        last = float(before[-1]) if before[-1] in shorter[0].x else end
        return None if last < shorter[0].x[0] else _Way(lambda run: last, self.window)

    def _at_number(self, at: float) -> _Way:
        runs, axis = [run for arm in self.arms for run in arm if len(run.x)], self.runs.axis
        in_steps = axis != "step" and all("step" in run.points for run in runs)
        if not axis or (self.follows_law and axis != "step" and not in_steps):
            raise Refusal("no_steps", at=at)

        def stop(run: Run) -> float:
            x = np.interp(at, run.points["step"], run.x, -np.inf, np.inf) if in_steps else at
            # A window would otherwise give a result to a run that ended inside it.
            return float(x if x <= run.x[-1] else run.x[-1] if SAME_LENGTH * x <= run.x[-1] else np.inf)

        return _Way(
            stop, self.window, Said("place.stated", at=at, in_steps=in_steps) if self._sized else None
        )

    def _at_best(self) -> _Way:
        """The best of more evaluations is better by luck, so each run is looked at as seldom as any."""

        def spacing(run: Run) -> float:
            return float(np.median(np.diff(np.unique(run.x)))) if run.x[0] < run.x[-1] else 0

        sizes = group_by(self._live_runs, lambda run: run.size)
        widest = {size: max(map(spacing, runs)) for size, runs in sizes.items()}

        def stop(run: Run) -> float:
            steps, places = np.unique(run.x, return_inverse=True)
            values = np.bincount(places, run.y) / np.bincount(places)
            every = max(1, round(widest.get(run.size, 0) / (spacing(run) or np.inf)))
            if every > 1:
                self.ledger.note("best_of", "thinned", arms=[run.variant])
            best = np.argmax if self.runs.metric.higher_is_better else np.argmin
            return float(steps[::-every][best(values[::-every])])

        return _Way(stop, 0, Said("place.best"))


def _unequal(ratio: float) -> bool:
    return not SAME_LENGTH <= ratio <= 1 / SAME_LENGTH
