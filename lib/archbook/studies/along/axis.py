"""Turns runs that are labelled with a value, such as a length, into a slice for each value and benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from archbook.common.notes import Message
from archbook.data import MAIN, Dataset
from archbook.data.along import values_of
from archbook.data.model import Run, group_by
from archbook.data.text import words

Values = Mapping[str, Mapping[str, float]]
"""For the column of each axis, the number that each of its labels stands for."""

_NO_POINTS = np.empty(0)
_BASELINE_END = {"budget": max, "kept": max, "density": max, "window": max, "sparsity": min, "loops": min}
"""Where the axis is a variant's setting: by a word of its name, the end that is most like the baseline."""


@dataclass(frozen=True)
class Place:
    """Where a slice lies: its benchmark, and its value on each axis."""

    benchmark: str | None
    along: float | None = None
    across: float | None = None
    """On the second axis of a heat map."""


@dataclass(frozen=True)
class Axis:
    titles: Sequence[str]
    """Of the axis and of any second one. A table of finished models has neither."""
    texts: Sequence[Mapping[float, str]]
    """For each axis, how its values are written, in rising order."""
    constant_arms: Sequence[str]
    """The arms that have no value, and so have the same results at each."""
    places: dict[str | None, Place]
    """By slice, in order."""

    @cached_property
    def in_doublings(self) -> bool:
        """Whether a slope is for each doubling of the value, and not for each unit."""
        return min(self.texts[0]) > 0

    @cached_property
    def benchmarks(self) -> set[str | None]:
        return {place.benchmark for place in self.places.values()}

    @cached_property
    def all_places(self) -> dict[str | None, Place]:
        """Those of the slices, and of their averages over benchmarks."""
        averages = (replace(place, benchmark=None) for place in self.places.values())
        return {self.name(place): place for place in averages} | self.places

    def name(self, place: Place) -> str | None:
        """The slice's name, as in `4k` or `4k, depth 25 on qa`."""
        if place.along is None:
            return place.benchmark
        name = self.texts[0][place.along]
        if place.across is not None:
            name += f", {self.titles[1]} {self.texts[1][place.across]}"
        return f"{name} on {place.benchmark}" if place.benchmark else name

    def slices_of(self, variant: str, place: Place) -> list[str | None]:
        """The slices that a result counts in: one, or for a constant arm, all those of its benchmark."""
        if variant not in self.constant_arms:
            return [self.name(place)]
        return [
            name
            for name, other in self.places.items()
            if other.benchmark == place.benchmark and place.across in (None, other.across)
        ]


def in_slices(dataset: Dataset) -> tuple[Dataset, Axis]:
    """The dataset with a slice for each value and benchmark, and the axis that says where each lies."""
    spec, runs = dataset.spec, dataset.runs[MAIN]
    if not spec.along:
        return dataset, Axis([], [], [], {benchmark: Place(benchmark) for benchmark in runs.slices})
    values = {column: values_of(run.labels[column] for run in runs.runs) for column in spec.along}
    places = {run: _place(run.slice, run.labels, values) for run in runs.runs}
    axis = _axis(dataset, places, values)
    sliced_runs = _slice_runs(places, axis, spec.along)
    arms = {run.variant for run in sliced_runs}
    labels = {name: f"{axis.titles[0]} {name}" for name in axis.all_places if name and name not in arms}
    sliced = replace(
        dataset,
        spec=spec.model_copy(update={"labels": labels | spec.labels}),
        tables={**dataset.tables, MAIN: _slice_table(dataset.table, axis, values)},
        runs={**dataset.runs, MAIN: replace(runs, runs=sliced_runs)},
    )
    return sliced, axis


def run_identity(run: Run) -> str:
    """What tells an arm's runs apart, and is the same for one run at every value."""
    return repr((run.labels, run.seed))


def _place(benchmark: str | None, labels: Mapping[str, str], values: Values) -> Place:
    return Place(benchmark, *(numbers.get(labels[column]) for column, numbers in values.items()))


def _axis(dataset: Dataset, places: Mapping[Run, Place], values: Values) -> Axis:
    spec = dataset.spec
    constant_arms = _constant_arms(places, spec.baseline, spec.along[0])
    benchmarks = dataset.runs[MAIN].slices
    measured = sorted(
        {place for run, place in places.items() if run.variant not in constant_arms},
        key=lambda place: (benchmarks.index(place.benchmark), place.along or 0, place.across or 0),
    )
    titles = [spec.labels.get(column, column) for column in values]
    axis = Axis(titles, [_texts(numbers) for numbers in values.values()], constant_arms, {})
    return replace(axis, places={axis.name(place): place for place in measured})


def _constant_arms(places: Mapping[Run, Place], baseline: str | None, column: str) -> list[str]:
    """The arms with no value; and a baseline that has just one, if the axis is a setting of the variants."""
    values: dict[str, set[float | None]] = {}
    for run, place in places.items():
        values.setdefault(run.variant, set()).add(place.along)
    constant = [arm for arm in values if values[arm] == {None}]
    if not baseline or baseline in constant or len(values[baseline]) > 1:
        return constant

    (baseline_value,) = values.pop(baseline)
    variant_values = [value for value in set().union(*values.values()) if value is not None]
    if baseline_value not in variant_values:
        return [*constant, baseline]
    # At one of the variants' several lengths, say, the baseline may only have failed at the rest.
    ends = [end(variant_values) for word, end in _BASELINE_END.items() if word in words(column)]
    return [*constant, baseline] if baseline_value in ends else constant


def _texts(numbers: Mapping[str, float]) -> dict[float, str]:
    """Each value as it was typed, except that 4096 and 131072 read better as 4k and 128k."""
    texts = {numbers[text]: text for text in sorted(numbers, key=lambda text: numbers[text])}
    are_binary = all(text.isdigit() and value > 0 and value % 1024 == 0 for value, text in texts.items())
    if not (are_binary and any(value % 1000 for value in texts)):
        return texts
    return {value: f"{value / 2**10:g}k" if value % 2**20 else f"{value / 2**20:g}M" for value in texts}


def _slice_runs(places: Mapping[Run, Place], axis: Axis, columns: Sequence[str]) -> list[Run]:
    """The runs with their values moved from their labels to their slices, in the axis's order."""
    runs = []
    for run, place in places.items():
        labels = {name: text for name, text in run.labels.items() if name not in columns}
        size = ", ".join(labels.values()) or None
        runs += [
            replace(run, slice=name, labels=labels, size=size) for name in axis.slices_of(run.variant, place)
        ]
    if any(len(run.y) for run in runs):
        for arm in group_by(runs, lambda run: (run.variant, axis.places[run.slice].benchmark)).values():
            runs += _absent_runs(arm, axis)
    order = {name: number for number, name in enumerate(axis.places)}
    return sorted(runs, key=lambda run: order[run.slice])


def _absent_runs(arm: Sequence[Run], axis: Axis) -> list[Run]:
    """A failed run for each value that one of an arm's runs lacks.

    A run that is out of memory often leaves no row at all, and only the survivors would then be averaged.
    """
    by_identity = group_by(arm, run_identity).values()
    if all(len({axis.places[run.slice].along for run in results}) == 1 for results in by_identity):
        return []  # each value has separate runs
    slices = dict.fromkeys(run.slice for run in arm)
    absent = []
    for results in by_identity:
        points = dict.fromkeys(results[0].points, _NO_POINTS)
        empty = replace(results[0], x=_NO_POINTS, y=_NO_POINTS, points=points, summary=None, failure=None)
        failed = empty.failed("unfinished", Message("why.no_result_there"))
        present = {run.slice for run in results}
        absent += [replace(failed, slice=name) for name in slices if name not in present]
    return absent


def _slice_table(table: pd.DataFrame, axis: Axis, values: Values) -> pd.DataFrame:
    """The table with each row's slice as its `benchmark`. A constant arm's rows are repeated."""
    keys = ["variant", *table.columns.intersection(["benchmark"]), *values]
    row_groups, slices = [], []
    for rows in table.groupby(keys, observed=True, dropna=False).indices.values():
        labels = {key: table[key].iloc[rows[0]] for key in keys}
        for name in axis.slices_of(labels["variant"], _place(labels.get("benchmark"), labels, values)):
            row_groups.append(rows)
            slices += [name] * len(rows)
    sliced = table.iloc[np.concatenate(row_groups)].drop(columns=list(values)).reset_index(drop=True)
    sliced["benchmark"] = pd.Categorical(slices, list(axis.places))
    return sliced
