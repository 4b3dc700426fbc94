"""Where two arms are compared: each run at its own end, or both at the last point that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from archbook.analysis.scores import Scores, Stop, reduce
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.checks import Check
from archbook.notes import Note
from archbook.runs import Dataset
from archbook.runs.model import Run, Runs, group_by, sound
from archbook.runs.status import SAME_LENGTH, cut_short
from archbook.stats.estimate import Estimate, Interval, Verdict, verdict
from archbook.stats.regression import centred_line

Lengths = dict[str | None, float]
"""By size."""

_CHOOSE = (
    "If each run finished its own schedule, give --at end; to compare at equal training, give --at common "
    "(in dataset.yml, at: end or at: common)."
)


@dataclass(frozen=True)
class Design:
    """What a study does with two arms' scores."""

    gap: Callable[[Scores, Scores], Estimate | None]
    unit: str | None = None
    window: float = 0.0
    """The last share of equally long runs that is averaged, unless the dataset gives one."""
    follows_law: bool = False
    """The gap is corrected for unequal compute, so final points need no second reading."""


@dataclass(frozen=True)
class Reading:
    ours: Scores
    theirs: Scores
    text: str
    """As in `at their last steps, 1,415 and 1,480`."""


@dataclass(frozen=True)
class Basis:
    """What one comparison rests on."""

    runs: Runs
    reading: Reading
    budget: Check | None

    @property
    def arms(self) -> tuple[Scores, Scores]:
        return self.reading.ours, self.reading.theirs

    @property
    def all_runs(self) -> list[Run]:
        return [run for arm in self.arms for run in arm.runs]


def read(dataset: Dataset, table: str, ours: Sequence[Run], theirs: Sequence[Run], design: Design) -> Basis:
    """The dataset's `at` and `final_window` speak of its main table."""
    runs, spec = dataset.runs[table], dataset.spec
    at, window = (spec.at, spec.final_window) if table == "main" else (None, None)
    title = dataset.titles.get("step", "step") if runs.axis == "step" else runs.axis or "step"
    noun = "step" if "step" in title.lower() else title
    pair = _Pair(cut_short(ours, theirs), runs.axis, noun, design, window, asked=at not in (None, "end"))
    reading, budget = pair.choose(at)
    return Basis(runs, reading, budget)


def unread_steps(basis: Basis) -> list[Note]:
    return [
        score.run.note(f"Steps after {words.plain(arm.span[1])} were left out of a comparison")
        for arm in basis.arms
        for score in arm.scores
        if score.run.x[-1] > arm.span[1]
    ]


@dataclass(frozen=True)
class _Pair:
    arms: tuple[list[Run], list[Run]]
    axis: str | None
    noun: str
    design: Design
    window: float | None
    asked: bool

    def choose(self, at: str | float | None) -> tuple[Reading, Check | None]:
        if isinstance(at, float):
            reading = self._at_number(at)
            return reading, Check("budget", "passed", f"The comparison is of results {reading.text}.")
        if not self._differ:
            reading = self._at_ends() if self._sized else self._together()
            return reading, self._equal(reading)
        ends, common = self._at_ends(), self._at_common()
        lengths = self._lengths_text
        if at == "common" and common is None:
            raise InputError(f"at: common needs a point that both arms logged, and there is none. {lengths}")
        if at or all(run.complete for arm in self._live for run in arm):
            reading = common if common and at == "common" else ends
            if reading is ends and not self._sized:  # its text has both lengths
                lengths = (
                    "The arms differ in length." if at else "The arms finished schedules of unequal length."
                )
            detail = f"{lengths} The comparison is of results {reading.text}{', as asked' if at else ''}."
            return reading, Check("budget", "warning", detail)
        if common is None and self.design.follows_law:
            return ends, Check(
                "budget", "warning", f"{lengths} The gap is corrected along the baseline's law."
            )
        if common is None:
            mend = "If each run finished its own schedule, give --at end (in dataset.yml, at: end)."
            return ends, Check("budget", "failed", f"{lengths} They share no point to compare at.", mend)
        first, second = (ends, common) if self._sized else (common, ends)
        return first, self._conflict(first, second)

    @cached_property
    def _live(self) -> list[list[Run]]:
        """The runs that set each arm's length."""
        return [
            sound(arm) or [run for run in arm if self.asked and run.failure == "unfinished" and len(run.x)]
            for arm in self.arms
        ]

    @cached_property
    def _sized(self) -> bool:
        return any(run.size for arm in self.arms for run in arm)

    @cached_property
    def _origin(self) -> float:
        return 0 if self._sized else min((run.x[0] for arm in self._live for run in arm), default=0)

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
        return self._ratios_in(None) if self.axis and all(self._live) else {}

    def _ratios_in(self, column: str | None) -> Lengths:
        """The variant's length over the baseline's at each size, or under None at all of them."""
        ours, theirs = self._lengths(column)
        if not all(length > 0 for length in (*ours.values(), *theirs.values())):
            return {}
        matched = {size: ours[size] / theirs[size] for size in ours if size in theirs}
        if (self.design.follows_law and matched) or not self._counts:
            return matched
        # Training may grow with either count of parameters, and the arms need share no size.
        return {
            None: min((self._excess(count, column) for count in self._counts), key=lambda r: abs(np.log(r)))
        }

    @property
    def _counts(self) -> list[str]:
        runs = [run for arm in self._live for run in arm]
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
        if self.design.follows_law:  # a cheaper variant may end at less compute, and yet train as long
            for column in {"step", "tokens"} & self._live[0][0].points.keys():
                if (ratios := self._ratios_in(column)) and not any(map(_unequal, ratios.values())):
                    return False
        ends = [[run.end for run in arm] for arm in self._live]
        lone = not self._sized and all(len(run.x) == 1 for arm in self._live for run in arm)
        return not (lone and max(map(min, ends)) <= min(map(max, ends)))

    @property
    def _lengths_text(self) -> str:
        if self._sized:
            shares = [100 * ratio for ratio in self._ratios.values()]
            span = words.span((min(shares), max(shares)), "%", 0)
            return f"The variant's runs are {span} as long as the baseline's, in {self._plural}."
        ours, theirs = (words.plain(lengths[None]) for lengths in self._lengths())
        return f"The variant ends at {self.noun} {ours}, and the baseline at {theirs}."

    @property
    def _plural(self) -> str:
        return "steps" if self.noun == "step" else self.noun

    def _read(self, stop: Stop, share: float, place: str) -> Reading:
        """`place` words the stops of sized runs; others are worded from the points that they give."""
        ours, theirs = (reduce(arm, stop, share, self._origin, asked=self.asked) for arm in self.arms)
        scores = [*ours.scores, *theirs.scores]
        if any(score.x[0] < score.x[-1] for score in scores):
            first = words.plain(min(score.x[0] for score in scores))
            over = f"the last {share:.0%} of each run, {place}" if place else f"{self._plural} {first} to "
            place = (
                f"averaged over {over}{'' if place else words.plain(max(score.x[-1] for score in scores))}"
            )
        elif not place and scores:
            points = [score.x[0] for score in scores]
            ends = dict.fromkeys(map(words.plain, (min(points), max(points))))
            place = f"at {self._plural if len(ends) > 1 else self.noun} {' to '.join(ends)}"
        return Reading(ours, theirs, place if self.axis and scores else "")

    def _at_ends(self) -> Reading:
        place = "at each run's own end"
        if self._differ and not self._sized:
            ours, theirs = (words.plain(lengths[None]) for lengths in self._lengths())
            place = f"at their last {self._plural}, {ours} and {theirs}"
        return self._read(lambda run: run.end, self.window or 0, place)

    def _together(self) -> Reading:
        """Runs that log at different steps end a little apart, which is no reason to cut any of them."""
        ends = [run.end for arm in self._live for run in arm]
        share = self.window or self.design.window
        if not share or all(len(run.x) == 1 for arm in self._live for run in arm):
            return self._read(lambda run: run.end, 0, "")
        reach = min(lengths[None] for lengths in self._lengths() if lengths)
        stop = max(
            end for end in ends if end <= reach + max(share / 4, 1 - SAME_LENGTH) * (reach - self._origin)
        )
        return self._read(lambda run: stop, share, "")

    def _at_common(self) -> Reading | None:
        share = self.window or self.design.window
        if self._sized:
            lengths = dict(zip((arm[0].variant for arm in self._live), self._lengths(), strict=True))

            def stop(run: Run) -> float:
                ratio = self._ratios.get(run.size) or self._ratios.get(None, 1)
                ratio = 1 / ratio if run.variant == self._live[0][0].variant else ratio
                return min(run.end, lengths[run.variant].get(run.size, np.inf) * ratio)

            if any(stop(run) < run.x[0] for arm in self._live for run in arm):
                return None
            return self._read(stop, share, "where the shorter arm ends")
        shorter, longer = sorted(self._live, key=lambda arm: np.median([run.end for run in arm]))
        end = min(lengths[None] for lengths in self._lengths())
        before = longer[0].x[longer[0].x <= end]
        if not len(before) or before[-1] - self._origin <= (end - self._origin) / 2:
            return None
        last = float(before[-1]) if before[-1] in shorter[0].x else end
        return None if last < shorter[0].x[0] else self._read(lambda run: last, share, "")

    def _at_number(self, at: float) -> Reading:
        runs = [run for arm in self.arms for run in arm if len(run.x)]
        in_steps = self.axis != "step" and all("step" in run.points for run in runs)
        if not self.axis or (self.design.follows_law and self.axis != "step" and not in_steps):
            raise InputError(f"at: {at:g} needs a step column, and these runs have none. Give end or common.")

        def stop(run: Run) -> float:
            x = np.interp(at, run.points["step"], run.x, -np.inf, np.inf) if in_steps else at
            # A window would otherwise give a result to a run that ended inside it.
            return float(x if x <= run.x[-1] else run.x[-1] if SAME_LENGTH * x <= run.x[-1] else np.inf)

        place = f"at {'step' if in_steps else self.noun} {words.plain(at)}"
        return self._read(stop, self.window or self.design.window, place if self._sized else "")

    def _equal(self, reading: Reading) -> Check | None:
        if not self._ratios:
            return None
        if all(run.complete is False for arm in self._live for run in arm):
            detail = f"No run reached its planned end. The comparison is of results {reading.text}."
            return Check("budget", "warning", detail)
        if len(self._counts) > 1 and _unequal(times := self._excess("params")):
            detail = "Training grows with the unrolled count, so at equal stored size the variant trains"
            return Check("budget", "warning", f"{detail} {words.number(times)} times as long.")
        return Check(
            "budget", "passed", f"The arms trained equally long. The comparison is of results {reading.text}."
        )

    def _conflict(self, first: Reading, second: Reading) -> Check:
        used, other = (self.design.gap(reading.ours, reading.theirs) for reading in (first, second))
        if not (used and other):
            return Check(
                "budget", "warning", f"{self._lengths_text} The comparison is of results {first.text}."
            )
        amounts = [words.amount(gap, self.design.unit, signed=True) for gap in (used, other)]
        detail = f"{self._lengths_text} The gap is {amounts[0]} {first.text}, and {amounts[1]} {second.text}."
        one, two = used.interval(), other.interval()
        if one and two and max(one[0], two[0]) - min(one[1], two[1]) > 1e-9 * max(1, abs(used.value)):
            return Check("budget", "failed", detail, _CHOOSE)

        def objection(estimate: Estimate, region: Interval, outcome: Verdict) -> str | None:
            opposed = verdict((other.value, other.value), region) != outcome
            return detail if opposed and np.isclose(estimate.value, used.value) else None

        return Check("budget", "warning", detail, _CHOOSE, objection)


def _unequal(ratio: float) -> bool:
    return not SAME_LENGTH <= ratio <= 1 / SAME_LENGTH
