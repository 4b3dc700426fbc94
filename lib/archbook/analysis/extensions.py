"""What every measurement gets from the result, though its study did nothing about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archbook.analysis.audit import audited, relative_grain
from archbook.analysis.reading import Basis, Design, Reading, read
from archbook.analysis.scores import Score, Scores
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle
from archbook.notes import worded
from archbook.runs import MAIN, Dataset
from archbook.runs.model import Run, sound
from archbook.stats.estimate import Estimate
from archbook.stats.seeds import mean, welch

APPROXIMATE = Obstacle(
    "the values are approximate readings of a figure, and get no interval.",
    "Get the measured values behind the figure, or run the experiment.",
)


def as_described(dataset: Dataset, measurement: Measurement) -> Measurement:
    """Approximate readings give an estimate, and no interval, in a finding or in its sentence."""
    if measurement.estimate is None:
        return measurement
    estimate, quantity = measurement.estimate.without_interval(), measurement.quantity
    names = ", ".join(map(dataset.label, filter(None, (measurement.variant, measurement.slice))))
    summary = f"the {quantity.name} is about {words.amount(estimate, quantity.unit, signed=True)}."
    summary = words.sentence(names and f"For {names}", summary)
    return replace(measurement, estimate=estimate, summary=summary, obstacle=APPROXIMATE, checks=[])


def with_plain_audit(dataset: Dataset, measurement: Measurement) -> Measurement:
    """For a study that read the table itself. A plain gap between the runs stands in for its estimator."""
    runs = dataset.runs.get(MAIN)
    if measurement.checks is not None or not runs or not runs.arm_of(measurement.variant, measurement.slice):
        return measurement
    if dataset.spec.at not in (None, "end"):
        raise InputError(
            f"at: {dataset.study} reads its runs itself, so only `end` can be given. "
            "To compare earlier, keep fewer rows, as in --where 'step<=1000'."
        )
    ours, theirs = (
        runs.arm_of(name, measurement.slice) for name in (measurement.variant, dataset.spec.baseline)
    )
    if runs.axis:
        basis = read(dataset, MAIN, ours, theirs, Design(_plain_gap))
    else:
        basis = Basis(runs, Reading(_as_logged(ours), _as_logged(theirs), ""), None)
    quantity = measurement.quantity
    if quantity.kind == "gap" and quantity.higher_is_better is None:
        quantity = replace(quantity, higher_is_better=runs.metric.higher_is_better)
    grain = (
        relative_grain(basis)
        if quantity.unit == "%"
        else relative_grain(basis) / 100
        if quantity.no_effect
        else None
    )
    found = audited(dataset, basis, replace(measurement, quantity=quantity), grain=grain)
    return replace(
        measurement,
        checks=found.checks,
        units=measurement.units or found.units,
        failed_runs=max(measurement.failed_runs, found.failed_runs),
    )


def unseen_failures(dataset: Dataset, measurements: Sequence[Measurement]) -> list[str]:
    """Notes on the failed runs of a study that read the table itself."""
    if MAIN not in dataset.runs or any(m.checks is not None for m in measurements):
        return []
    runs = dataset.runs[MAIN]
    failed = (run.note(f"Counted as {run.failure} ({run.why})") for run in runs.runs if run.failure)
    return worded(failed, len(runs.slices))


def _as_logged(runs: list[Run]) -> Scores:
    return Scores(runs, [Score(run, run.x, run.y) for run in sound(runs)])


def _plain_gap(ours: Scores, theirs: Scores) -> Estimate | None:
    if not (ours.scores and theirs.scores):
        return None
    one, other = (
        {size: np.mean([score.value for score in seeds]) for size, seeds in arm.by_size().items()}
        for arm in (ours, theirs)
    )
    gaps = np.array([one[size] - other[size] for size in one if size in other])
    return mean(gaps, "t on the gaps at each size") if len(gaps) > 1 else welch(ours.values, theirs.values)
