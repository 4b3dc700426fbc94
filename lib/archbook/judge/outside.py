"""Studies from outside the package read their tables themselves. This makes comparisons of their results."""

import math
from dataclasses import dataclass, replace

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import Run, without_failed
from archbook.judge.model import Basis, Comparison, Concern, Quantity, Refusal
from archbook.judge.reading import read
from archbook.judge.scores import Score, Scores, ceiling, grain
from archbook.stats.estimate import Estimate


@dataclass(frozen=True)
class Obstacle:
    """Why a design cannot test any claim about a measurement, and what to run so that it can."""

    reason: str
    next_step: str
    detail: str = ""
    """A further sentence, for what differs from one slice to the next."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """One quantity for one variant and slice, as a study of your own gives it."""

    quantity: Quantity
    variant: str | None
    slice: str | None
    """The part of the evaluation, as a sentence should name it: "batch 8". None if there is only one."""
    estimate: Estimate | None
    summary: str
    """One sentence on what the runs did. An answer about several slices has its own in place of it."""
    obstacle: Obstacle | None = None
    caveat: str | None = None
    failed_runs: int = 0
    compared: str | None = None
    """Where the runs were read, as in `averaged over steps 90 to 112`."""
    family: int = 1
    """How many variants are judged at once, on simultaneous intervals."""


def as_comparison(dataset: Dataset, measurement: Measurement) -> Comparison:
    """The measurement as a comparison, with the table's runs for the audit where it has any."""
    runs, quantity = dataset.runs[MAIN], measurement.quantity
    if quantity.kind == "gap" and quantity.higher_is_better is None:
        quantity = replace(quantity, higher_is_better=runs.metric.higher_is_better)
    basis = Basis(runs.metric, Scores())
    rounding = None
    top = math.inf
    arms = [
        runs.arm_or_all_runs(name, measurement.slice) for name in (measurement.variant, dataset.spec.baseline)
    ]
    if arms[0]:
        basis = _read_to_the_end(dataset, arms)
        rounding = grain(*basis.arms, relative=bool(quantity.no_effect) or quantity.unit == "%")
        if quantity.no_effect:  # a ratio
            rounding /= 100
        elif quantity.unit != "%":
            top = ceiling(runs.metric, *basis.arms)
    return Comparison(
        quantity,
        measurement.variant,
        measurement.slice,
        replace(basis, place=measurement.compared, notes=()),
        measurement.estimate,
        measurement.summary,
        Message("obstacle.given", obstacle=measurement.obstacle) if measurement.obstacle else None,
        caveats=[measurement.caveat],
        grain=rounding,
        ceiling=top,
        family=measurement.family,
        lost=measurement.failed_runs,
    )


def notes_on_failures(dataset: Dataset) -> list[Message]:
    """A note on each run that failed, which a study that reads its own table may well have counted."""
    failed = (run for run in dataset.runs[MAIN].runs if run.failure)
    return [run.note(Message("note.counted", how=run.failure, why=run.why)) for run in failed]


def _read_to_the_end(dataset: Dataset, arms: list[list[Run]]) -> Basis:
    """Such a study cannot be told where to read its runs, so nothing can test lengths that differ."""
    runs = dataset.runs[MAIN]
    if dataset.spec.at not in (None, "end"):
        raise Refusal("reads_its_own_runs", study=dataset.study)
    if not runs.axis:
        variant, baseline = (
            Scores(arm, [Score(run, run.x, run.y) for run in without_failed(arm)]) for arm in arms
        )
        return Basis(runs.metric, variant, baseline)
    basis = read(replace(dataset, spec=dataset.spec.with_keys({"at": "end"})), *arms)
    if dataset.spec.at or not basis.budget or basis.budget.code != "budget.own_ends":
        return basis
    return replace(basis, budget=Concern("budget.unread", **basis.budget.facts), decisions=Decisions())
