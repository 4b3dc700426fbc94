"""Which arm reaches a target soonest. A run that never does has not failed: it only needs longer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Run
from archbook.judge.model import (
    ON_BENCHMARKS,
    Basis,
    Comparison,
    Quantity,
    Refusal,
    baseline_and_variants,
    without_interval_if,
)
from archbook.judge.scores import Scores, at_last
from archbook.stats.estimate import FIRST_LOOK, Estimate, Floats
from archbook.stats.quantiles import FEWEST_FOR_A_MEDIAN, censored_median, difference
from archbook.stats.seeds import as_ratio, unbeaten_arms

_SPARSER = 1.5
"""An arm whose evaluations are so many times as far apart has its crossings guessed more roughly."""


@dataclass(frozen=True)
class Crossing:
    """Bounds on the cost at which a run reaches the target. They are equal where it is seen to cross."""

    run: Run
    earliest: float
    latest: float
    spacing: float = math.nan
    """The distance in x between the evaluations on either side of the crossing."""
    falls_back: bool = False
    """Whether the run is later worse than the target again."""


class Field:
    """The crossings of one arm's runs."""

    def __init__(self, crossings: Sequence[Crossing]) -> None:
        self.crossings = crossings
        earliest, latest = np.array([(crossing.earliest, crossing.latest) for crossing in crossings]).T
        self.crossed = np.isfinite(latest).sum()
        """How many runs are seen to reach the target."""
        self.median = float(np.median(latest))
        """The median cost, which is infinite unless most runs cross."""
        self.at_least = float(np.median(earliest))
        """A lower bound on the median cost."""
        spacings = [crossing.spacing for crossing in crossings if crossing.spacing > 0]
        self.spacing = float(np.median(spacings or math.nan))
        """The median distance between evaluations around a crossing."""
        with np.errstate(divide="ignore"):
            logs = censored_median(np.log(earliest), np.log(latest))
        self.logs = logs if logs.n >= FIRST_LOOK else logs.without_interval()
        """The log of the median cost."""
        self.scores = at_last([replace(crossing.run, failure=None) for crossing in crossings])
        """The runs for the audit. Each counts in the median, so none is marked as failed."""


def speedup(variant: Field, baseline: Field) -> Estimate:
    """The baseline's median cost over the variant's."""
    return replace(as_ratio(difference(baseline.logs, variant.logs)), value=baseline.median / variant.median)


class Race:
    """Every arm's crossings of the dataset's one target, and the comparisons between them."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.runs = dataset, dataset.runs[MAIN]
        self.baseline, self.variants = baseline_and_variants(dataset)
        if len(dataset.targets) != 1:
            raise Refusal("no_target")
        if not self.runs.axis or all(len(run.x) < 2 for run in self.runs.runs):
            raise Refusal("no_curves")
        (self.target,) = dataset.targets
        axis = "cost" if "cost" in dataset.table else "step"
        self.cost = dataset.spec.labels.get(axis) or dataset.titles.get(axis, axis)
        """What to call the cost."""
        self.fields: dict[tuple[str, str | None], Field] = {}
        """The crossings, by arm and benchmark."""
        total_cost = dict.fromkeys((self.baseline, *self.variants), 0.0)
        for arm in total_cost:
            for where in self.runs.slices:
                if runs := self.runs.arm(arm, where):
                    self.fields[arm, where] = self._field(runs)
                    total_cost[arm] += self.fields[arm, where].median
        self.variants.sort(key=lambda arm: total_cost[arm])

    def speedup(self, variant: str, where: str | None) -> Comparison:
        """How many times sooner than the baseline the variant reaches the target."""
        name = Message("speedup.name", cost=self.cost, target=self.target)
        quantity = Quantity("speedup", name, "×", "seed", 1, ON_BENCHMARKS, higher_is_better=True)
        if (variant, where) not in self.fields or (self.baseline, where) not in self.fields:
            basis, obstacle = Basis(self.runs.metric, Scores()), Message("obstacle.no_runs")
            return Comparison(quantity, variant, where, basis, None, Message("any.summary"), obstacle)
        decisions = Decisions(self.dataset.spec.choose)
        fields = [self.fields[variant, where], self.fields[self.baseline, where]]
        new, old = self._read_alike(fields, decisions)
        basis = Basis(self.runs.metric, new.scores, old.scores, decisions=decisions)
        summary = Message("speedup.summary", variant_field=new, baseline_field=old)
        comparison = Comparison(quantity, variant, where, basis, None, summary, family=len(self.variants))
        return self._with_estimate(comparison, speedup(new, old), FIRST_LOOK)

    def cost_at_target(self, arm: str, where: str | None) -> Comparison:
        """One arm's median cost to reach the target."""
        field, name = self.fields[arm, where], Message("crossing.name", cost=self.cost, target=self.target)
        quantity = Quantity(
            "cost_at_target", name, None, "seed", 0, ON_BENCHMARKS, higher_is_better=False, alone=True
        )
        basis, summary = Basis(self.runs.metric, field.scores), Message("crossing.summary", field=field)
        comparison = Comparison(quantity, arm, where, basis, None, summary)
        estimate = replace(as_ratio(field.logs), value=field.median)
        return self._with_estimate(comparison, estimate, FEWEST_FOR_A_MEDIAN)

    def may_be_fastest(self, where: str | None) -> list[str]:
        """The arms that no other clearly beats, the fastest first."""
        fields = {arm: field for (arm, benchmark), field in self.fields.items() if benchmark == where}
        fastest_first = sorted(fields, key=lambda arm: fields[arm].median)

        def log_ratio(rival: str, arm: str) -> Estimate:
            return difference(fields[rival].logs, fields[arm].logs)

        spec, tries = self.dataset.spec, dict.fromkeys(fastest_first, 1)
        return unbeaten_arms(tries, log_ratio, sign=-1, level=spec.level_of("speedup"), up_to=spec.up_to)

    def _with_estimate(self, comparison: Comparison, estimate: Estimate, fewest_runs: int) -> Comparison:
        """Add the estimate, and any obstacle to its interval."""
        if not 0 < estimate.value < math.inf:
            estimate = replace(estimate, value=math.nan)
        counts = [len(arm.runs) for arm in comparison.basis.arms if arm.runs]
        low, high = estimate.interval(comparison.family) or (0, math.inf)
        obstacle = None
        if not any(field.crossed for field in self.fields.values()):
            sign, scores = self.runs.metric.sign, np.concatenate([run.y for run in self.runs.runs])
            obstacle = Message("obstacle.out_of_reach", best=sign * np.max(sign * scores))
        elif min(counts) < fewest_runs:
            obstacle = Message("obstacle.few_racers", fewest=fewest_runs)
        elif low == high:
            obstacle = Message("obstacle.no_spread")
        elif (low, high) == (0, math.inf):
            obstacle = Message("obstacle.seldom_seen")
        is_bounded = math.isfinite(estimate.value) and low > 0 and high < math.inf
        return replace(
            comparison,
            estimate=without_interval_if(obstacle, estimate),
            obstacle=obstacle,
            advice=None if is_bounded else Message("advice.train_on"),
            runs_per_arm=counts,
        )

    def _read_alike(self, fields: list[Field], decisions: Decisions) -> list[Field]:
        """Record how crossings are read, and if the user chose so, thin one arm to the other's evaluations.

        A curve bends between its points, and one that is noisier or seen more often crosses sooner.
        """
        dense, sparse = sorted(fields, key=lambda field: field.spacing)
        other_readings = []
        if sparse.spacing > _SPARSER * dense.spacing:
            other_readings.append("alike")
        if any(crossing.falls_back for field in fields for crossing in field.crossings):
            other_readings.append("trend")
        reading = decisions.choose("crossings", "own", open_to=other_readings)
        if reading != "alike" or "alike" not in other_readings:
            return fields
        steps = max((crossing.run.x for crossing in sparse.crossings), key=len)
        thinned = self._field([_thinned(crossing.run, steps) for crossing in dense.crossings])
        return [thinned if field is dense else field for field in fields]

    def _field(self, runs: Sequence[Run]) -> Field:
        crossings = []
        for run in runs:
            leads = self.runs.metric.sign * (run.y - self.target)
            if self.dataset.spec.choose.get("crossings") == "trend":
                leads = _rising_fit(leads)
            crossings.append(_crossing(run, leads))
            if crossings[-1].latest <= 0:
                raise Refusal("met_at_once", run=run, target=self.target)
        return Field(crossings)


def _thinned(run: Run, steps: Floats) -> Run:
    """The run with only its first and last points, the next after each of `steps`, and those beyond them."""
    if not len(run.x):
        return run
    kept = run.x > steps[-1]
    kept[[0, -1]] = True
    kept[np.searchsorted(run.x, steps[steps <= run.x[-1]])] = True
    return run.keep(kept)


def _rising_fit(leads: Floats) -> Floats:
    """An isotonic fit up to the stretch where the run is best, and level after it, where it may overfit."""
    from scipy.optimize import isotonic_regression  # slow to load, and seldom needed

    width = len(leads) // 5
    if not width:
        return leads
    end = width + int(np.argmax(np.convolve(leads, np.ones(width), "valid")))
    return np.pad(isotonic_regression(leads[:end]).x, (0, len(leads) - end), "edge")


def _crossing(run: Run, leads: Floats) -> Crossing:
    """Where the run first reaches the target. `leads` is how far each of its points is ahead of that."""
    costs = run.points.get("cost", run.x)
    has_cost = np.isfinite(costs)
    steps, costs = run.x[has_cost], costs[has_cost]
    has_reached = leads >= 0
    if not (len(costs) and has_reached.any()):
        if run.failure == "diverged":
            return Crossing(run, math.inf, math.inf)
        spent = max(0, costs[-1]) if len(costs) else 0
        return Crossing(run, spent, math.inf)
    first = np.argmax(has_reached)
    if first == 0:
        return Crossing(run, 0, costs[0])
    around = slice(first - 1, first + 1)
    x = np.interp(0, leads[around], run.x[around])
    # Outside the steps at which the cost is logged, the nearest is only a bound.
    earliest, latest = np.interp(x, steps, costs, left=0), np.interp(x, steps, costs, right=math.inf)
    return Crossing(run, earliest, latest, np.ptp(run.x[around]), falls_back=not has_reached[first:].all())
