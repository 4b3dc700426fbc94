"""Compares arms along an axis: the gap at each value, its average over benchmarks, and its slope."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from archbook.common.choices import Decisions
from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.model import group_by
from archbook.data.names import summaries
from archbook.findings.result import Result
from archbook.judge import scores
from archbook.judge.model import (
    ON_BENCHMARKS,
    Basis,
    Case,
    CheckResult,
    Comparison,
    Concern,
    Quantity,
    Refusal,
    baseline_and_variants,
)
from archbook.judge.reading import most_serious
from archbook.stats.along import slope_weights
from archbook.studies.along.axis import Axis, in_slices
from archbook.studies.along.replicates import Replicates, RunReplicates
from archbook.studies.along.result import AlongResult, Line
from archbook.studies.registry import Study, sections_in

_INCOMPATIBLE = "tune", "tune_within", "trials", "faster", "separate_runs", "normalize"


def allowing_an_axis(study: Study, replicates: Callable[[Dataset], Replicates] = RunReplicates) -> Study:
    """The same study, except that a dataset that sets `along` or `finished` is analysed and drawn here."""

    def analyse_either(dataset: Dataset) -> Result:
        if dataset.spec.along or dataset.spec.finished:
            return analyse(dataset, replicates)
        return study.analyse(dataset)

    def sections(result: Result) -> Mapping:
        if isinstance(result, AlongResult):
            return sections_in("archbook.studies.along.figures")(result, study.baseline_colour)
        return study.sections(result)

    return replace(study, analyse=analyse_either, sections=sections)


def analyse(dataset: Dataset, make_replicates: Callable[[Dataset], Replicates]) -> AlongResult:
    for key in _INCOMPATIBLE:
        if getattr(dataset.spec, key):
            raise Refusal("two_designs", one="along", other=key)
    dataset, axis = in_slices(dataset)
    _, variants = baseline_and_variants(dataset)
    replicates = make_replicates(dataset)

    gaps: list[Comparison] = []
    averages, lines, remarks, means = [], [], [], []
    for variant in variants:
        variant_gaps = _gaps(dataset, axis, replicates, variant)
        gaps += variant_gaps
        by_benchmark = group_by(variant_gaps, lambda gap: axis.places[gap.slice].benchmark)
        lines += [Line(variant, name, _by_value(axis, part)) for name, part in by_benchmark.items()]
        if len(by_benchmark) > 1 and not summaries(by_benchmark):
            if averaged := _averages(axis, replicates, variant, variant_gaps, len(by_benchmark)):
                averages += averaged
                lines.append(
                    Line(variant, None, _by_value(axis, averaged), parts=_by_value(axis, variant_gaps))
                )
            else:
                remarks.append(Message("along.not_averaged", arm=variant))
        if any(claim.kind == "mean" for claim in dataset.spec.claims):
            means += [_worded_by_value(mean, axis) for mean in replicates.means(variant)]
    slopes = [_slope(axis, replicates, line) for line in lines if axis.titles]

    if axis.constant_arms:
        remarks.append(Message("along.level", arms=axis.constant_arms, axis=axis.titles[0]))
    notes = list(replicates.notes)
    if dataset.spec.tables:
        notes.append(Message("along.unused_tables", names=list(dataset.spec.tables)))
    return AlongResult(
        dataset=dataset,
        measurements=[*gaps, *averages, *filter(None, slopes), *means],
        notes=notes,
        remarks=[*remarks, *_missing_results(axis, gaps)],
        axis=axis,
        lines=lines,
    )


def _gaps(dataset: Dataset, axis: Axis, replicates: Replicates, variant: str) -> list[Comparison]:
    """The gap wherever either arm was run. A value with no result stays, so that no claim can skip it."""
    runs, baseline, gaps = dataset.runs[MAIN], dataset.spec.baseline, []
    for name in axis.places:
        baseline_was_run = baseline not in axis.constant_arms and runs.arm(baseline, name)
        if not (runs.arm(variant, name) or baseline_was_run):
            continue
        gap = _worded_by_value(replicates.gap(variant, name), axis)
        if not gap.estimate and (arms := _arms_without_scores(dataset, gap)):
            obstacle, summary = Message("along.no_result", arms=arms), Message("along.no_gap", arms=arms)
            gap = replace(gap, obstacle=obstacle, summary=summary)
        gaps.append(gap)
    return gaps


def _arms_without_scores(dataset: Dataset, gap: Comparison) -> list[str | None]:
    scored = {arm.variant for arm in gap.basis.arms if arm.scores}
    if gap.slice and not gap.basis.runs:  # scores on problems are in the table, and not in runs
        rows = dataset.table[dataset.table["benchmark"] == gap.slice]
        scored = set(rows.dropna(subset="score")["variant"])
    return [arm for arm in (gap.variant, dataset.spec.baseline) if arm not in scored]


def _worded_by_value(comparison: Comparison, axis: Axis) -> Comparison:
    """The same comparison, whose sentences speak of values and not of benchmarks."""
    if not axis.titles:
        return comparison
    on_each = len(axis.benchmarks) > 1 and comparison.quantity.kind != "gap_average"
    every = Message("along.every", titles=axis.titles, on_each=on_each)
    return replace(comparison, quantity=replace(comparison.quantity, slices=("at", "values"), every=every))


def _by_value(axis: Axis, gaps: list[Comparison]) -> dict[float, list[Comparison]]:
    return dict(sorted(group_by(gaps, lambda gap: axis.all_places[gap.slice].along or 0).items()))


def _averages(
    axis: Axis, replicates: Replicates, variant: str, gaps: list[Comparison], count: int
) -> list[Comparison]:
    """The mean gap over `count` benchmarks at each value. It is empty if any gap is missing.

    An average of different benchmarks at different values would jump about.
    """
    groups = group_by((gap.slice for gap in gaps), lambda name: replace(axis.places[name], benchmark=None))
    if min(map(len, groups.values())) < count or not all(gap.estimate for gap in gaps):
        return []
    return [
        replace(_worded_by_value(replicates.average(variant, slices), axis), slice=axis.name(place))
        for place, slices in groups.items()
    ]


def _slope(axis: Axis, replicates: Replicates, line: Line) -> Comparison | None:
    """The slope over the values that have all their gaps. Its audit sees the runs at every value."""
    by_value = line.parts or line.gaps
    gaps = [gap for at_value in by_value.values() for gap in at_value]
    gaps_a_value = len({replace(axis.places[gap.slice], along=None) for gap in gaps})
    values = [
        value for value in by_value if sum(bool(gap.estimate) for gap in by_value[value]) == gaps_a_value
    ]
    if len(values) < 2:
        return None
    slices = [[gap.slice for gap in by_value[value]] for value in values]
    estimate = replicates.slope(line.variant, slices, slope_weights(values, in_doublings=axis.in_doublings))

    first, texts = by_value[values[0]][0], axis.texts[0]
    left_out = [texts[value] for value in by_value if value not in values]
    name = Message("along.slope", axis=axis.titles[0], in_doublings=axis.in_doublings)
    unit, replicate = first.quantity.unit, first.quantity.replicate
    return Comparison(
        quantity=Quantity("gap_slope", name, unit, replicate, slices=ON_BENCHMARKS),
        variant=line.variant,
        slice=line.benchmark,
        basis=_joined_basis(gaps, first),
        estimate=estimate,
        summary=Message(
            "along.slope_summary", first=texts[values[0]], last=texts[values[-1]], line=line, lost=left_out
        ),
        obstacle=None if estimate and estimate.interval() else _slope_obstacle(first),
        caveats=first.caveats,
        checks=[partial(_check_slope, gaps, left_out)],
        family=first.family,
        units=first.units,
        runs_per_arm=first.runs_per_arm,
    )


def _slope_obstacle(gap: Comparison) -> Message:
    """Why a slope has no interval, from why one of its gaps has none."""
    if not gap.obstacle:
        return Message("obstacle.no_interval")
    return Message("along.lone_runs") if gap.obstacle.code == "obstacle.one_seed" else gap.obstacle


def _joined_basis(gaps: Sequence[Comparison], first: Comparison) -> Basis:
    """The scores of all these gaps side by side, with every choice that was made in reading them."""
    decisions = Decisions()
    for gap in gaps:
        decisions.take(gap.basis.decisions.choices)
    return Basis(
        first.basis.metric,
        scores.side_by_side([gap.basis.arms[0] for gap in gaps]),
        scores.side_by_side([gap.basis.arms[1] for gap in gaps]),
        budget=most_serious(gap.basis.budget for gap in gaps),
        decisions=decisions,
    )


def _check_slope(gaps: list[Comparison], left_out: list[str], case: Case) -> Iterator[CheckResult | Concern]:
    """Run the gaps' checks for a slope. Whatever could move the gap at one value could tilt it either way."""
    for gap in gaps:
        gap_case = replace(case, comparison=gap, claim=None)
        for check in gap.checks:
            for outcome in check(gap_case):
                if isinstance(outcome, Concern):
                    is_harmless = outcome.favours == "neither" or set(outcome.without) == {gap_case.interval}
                    outcome = Concern(
                        outcome.code, favours="neither" if is_harmless else "either", **outcome.facts
                    )
                yield outcome
    if left_out:
        yield Concern("failures.values", values=left_out)


def _missing_results(axis: Axis, gaps: list[Comparison]) -> list[Message]:
    """For each arm, a remark on the slices where it has no result though the other arm does."""
    missing = defaultdict(list)
    for gap in gaps:
        if gap.slice and gap.obstacle and gap.obstacle.code == "along.no_result":
            for arm in gap.obstacle.facts["arms"]:
                missing[arm].append(gap.slice)
    on = "at" if axis.titles else "on"
    return [Message("along.lacks", arm=arm, slices=dict.fromkeys(missing[arm]), on=on) for arm in missing]
