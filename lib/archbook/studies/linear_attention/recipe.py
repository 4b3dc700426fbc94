"""Does a variant end its training with the baseline's score?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from archbook.analysis import scaling
from archbook.analysis.columns import SEED, VARIANT
from archbook.analysis.loss_gaps import gap_quantity
from archbook.analysis.result import APPROXIMATE, Result, baseline_and_variants
from archbook.analysis.runs import (
    Ledger,
    Run,
    check_finite,
    failure_caveat,
    final_window,
    group_by,
    split_runs,
)
from archbook.analysis.scaling import Scaling, analyse_scaling
from archbook.analysis.scaling_findings import measure
from archbook.errors import InputError
from archbook.findings import words
from archbook.findings.types import Measurement, Obstacle, Quantity, unless
from archbook.phrases import listed
from archbook.runs import MAIN, Column, Dataset, TableSchema
from archbook.stats.estimate import Estimate, Floats
from archbook.stats.seeds import erasing_deviation, welch, wilson

TABLES = {
    MAIN: TableSchema(
        (
            VARIANT,
            Column("step", "number", required=True, aliases=("checkpoint_step",)),
            Column("accuracy", "number", required=True, aliases=("acc", "score", "reward", "return")),
            Column("benchmark", "label", aliases=("task", "game", "env", "dataset")),
            SEED,
            Column("n_problems", "number"),
        ),
        value="accuracy",
        curve=("variant", "benchmark", "seed"),
        progress="step",
    ),
    "scaling": scaling.SCHEMA,
    "laws": scaling.PRINTED_LAWS,
    "speed": TableSchema(
        (
            VARIANT,
            Column("metric", "label"),
            Column("length", "number", required=True),
            Column("value", "number", required=True),
            Column("unit", "label"),
        )
    ),
}
MARGIN_KINDS = ("gap",)

SCALING_GAP = gap_quantity("scaling_gap", "loss gap in the scaling runs", "In the scaling runs")
_WINDOW = 0.2
_NO_RUNS = Obstacle("one arm has no finished run.", "Run both arms to the end, with five seeds each.")
_NO_SPREAD = Obstacle(
    "every seed of each arm has the same result, so their noise is unknown.",
    "Check that the seeds are different runs, or use a score that has not saturated.",
)


@dataclass(frozen=True, kw_only=True)
class LinearAttention(Result):
    baseline: str
    variants: Sequence[str]
    benchmarks: Sequence[str | None]
    score: str
    """The score's name on the page."""
    runs: Sequence[Run]
    finals: pd.DataFrame
    """A row a comparison and arm: benchmark, compared, variant, seeds, failed, start, end, mean, sd, and
    for a share of problems n_problems with Wilson's low and high."""
    scaling: Scaling | None
    speed: pd.DataFrame | None


def analyse(dataset: Dataset) -> LinearAttention:
    baseline, variants = baseline_and_variants(dataset)
    table = dataset.table
    benchmarks: list[str | None] = list(table["benchmark"].cat.categories) if "benchmark" in table else [None]
    ledger = Ledger(len(benchmarks))
    score = dataset.spec.labels.get("accuracy") or dataset.titles.get("accuracy", "score")
    runs = [
        check_finite(run, ledger, score)
        for run in split_runs(table, "step", "accuracy", {"slice": "benchmark"})
    ]
    arms = group_by(runs, lambda run: (run.variant, run.slice))

    measurements, finals = [], []
    for variant in variants:
        for benchmark in benchmarks:
            pair = {name: arms.get((name, benchmark), []) for name in (variant, baseline)}
            start, end = _window(pair, dataset.spec.final_window or _WINDOW, ledger)
            pair = {
                name: [_check_finished(run, start, end, ledger) for run in arm] for name, arm in pair.items()
            }
            results = {name: _results(arm, start, end) for name, arm in pair.items()}
            measurements.append(_measure(dataset, score, benchmark, pair, results))
            finals += [
                {"benchmark": benchmark, "compared": variant, "variant": name, "start": start, "end": end}
                | _describe(dataset, arm, results[name])
                for name, arm in pair.items()
            ]

    notes, fitted, speed = ledger.notes(), None, None
    remarks = [f"For {score}, lower is better."] if dataset.spec.higher_is_better is False else []
    if "scaling" in dataset.tables:
        fitted = analyse_scaling(dataset, "scaling", None)
        for contrast in fitted.contrasts:
            gap, _, multiplier = measure(dataset, contrast)
            measurements += [replace(gap, quantity=SCALING_GAP), multiplier]
            if multiplier.estimate and len(fitted.contrasts) == 1:
                value = words.number(multiplier.estimate.value)
                remarks.append(f"Separate scaling runs give a compute multiplier of {value}.")
        notes += [f"Scaling runs. {note}" for note in fitted.notes]
    if "speed" in dataset.tables:
        speed = _speed(dataset.tables["speed"], notes)
    return LinearAttention(
        dataset=dataset,
        measurements=measurements,
        notes=notes,
        remarks=remarks,
        baseline=baseline,
        variants=variants,
        benchmarks=benchmarks,
        score=score,
        runs=runs,
        finals=pd.DataFrame(finals),
        scaling=fitted,
        speed=speed,
    )


def _window(pair: dict[str, list[Run]], share: float, ledger: Ledger) -> tuple[float, float]:
    """The last share of the steps that both arms reached. One seed that ran on does not move it."""
    arms = {name: sound for name, arm in pair.items() if (sound := [run for run in arm if not run.failure])}
    if not arms:
        return np.nan, np.nan
    runs = [run for arm in arms.values() for run in arm]
    first = min(run.x[0] for run in runs)
    reach = min(sorted(run.x[-1] for run in arm)[-2 if len(arm) > 2 else -1] for arm in arms.values())
    # Runs that log at different steps end a little apart, which is no reason to cut any of them.
    end = max(run.x[-1] for run in runs if run.x[-1] <= reach + share / 4 * (reach - first))
    for run in runs:
        if run.x[-1] > end:
            remark = f"Steps after {words.plain(end)} were left out of a comparison, as other runs end there"
            ledger.note(remark, run.name, run.slice)
    return final_window(first, end, share), float(end)


def _check_finished(run: Run, start: float, end: float, ledger: Ledger) -> Run:
    """A run must reach the middle of the window, or at least have been due to log nothing more."""
    if run.failure:
        return run
    next_due = 2 * run.x[-1] - run.x[-2] if len(run.x) > 1 else run.x[-1]
    if run.x[-1] < start or (run.x[-1] < (start + end) / 2 and next_due <= end):
        return ledger.fail(
            run, "unfinished", f"it stops at step {words.plain(run.x[-1])} of {words.plain(end)}"
        )
    if not len(_inside(run, start, end)):
        return ledger.fail(run, "unusable", "it logs nothing in the final window")
    return run


def _inside(run: Run, start: float, end: float) -> Floats:
    return run.y[np.searchsorted(run.x, start) : np.searchsorted(run.x, end, "right")]


def _results(arm: list[Run], start: float, end: float) -> Floats:
    return np.array([_inside(run, start, end).mean() for run in arm if not run.failure])


def _describe(dataset: Dataset, arm: list[Run], results: Floats) -> dict[str, float]:
    row = {"seeds": len(results), "failed": len(arm) - len(results), "mean": np.nan, "sd": np.nan}
    if len(results):
        row |= {"mean": results.mean(), "sd": results.std(ddof=1) if len(results) > 1 else np.nan}
        if "n_problems" in dataset.table and dataset.spec.unit == "percent" and 0 <= row["mean"] <= 100:
            problems = dataset.table["n_problems"].iloc[arm[0].row]
            if 1 <= problems < np.inf and dataset.spec.evidence != "described":
                low, high = wilson(row["mean"] / 100, problems)
                row |= {"n_problems": problems, "low": 100 * low, "high": 100 * high}
    return row


def _measure(
    dataset: Dataset,
    score: str,
    benchmark: str | None,
    pair: dict[str, list[Run]],
    results: dict[str, Floats],
) -> Measurement:
    unit = "points" if dataset.spec.unit == "percent" else dataset.spec.unit
    quantity = Quantity(
        "gap",
        f"gap in final {score}",
        unit,
        "seed",
        slices=("on", "benchmarks"),
        within="Final {score} with {variant} is within {margin} of {baseline}",
        above="Final {score} is higher with {variant} than with {baseline}",
        below="Final {score} is lower with {variant} than with {baseline}",
        words={"score": score},
    )
    variant = next(iter(pair))
    ours, theirs = map(dataset.label, pair)
    opening = f"On {dataset.label(benchmark)}" if benchmark else ""
    failed, caveat = failure_caveat(run for arm in pair.values() for run in arm)
    reached = [max((run.x[-1] for run in arm if not run.failure), default=np.nan) for arm in pair.values()]
    if min(reached) < 0.9 * max(reached):
        shorter = f"One arm ends at step {words.plain(min(reached))}, so both are compared there."
        caveat = f"{caveat} {shorter}" if caveat else shorter
    if not all(map(len, results.values())):
        summary = words.sentence(opening, f"there are no finished runs to compare {ours} with {theirs}.")
        return Measurement(quantity, variant, benchmark, None, summary, _NO_RUNS, caveat, failed)
    gap = welch(*results.values())
    obstacle = _obstacle(dataset, gap, unit, [len(seeds) for seeds in results.values()])
    gap = unless(obstacle, gap)
    summary = f"final {score} is {words.higher_or_lower(gap, unit)} with {ours} than with {theirs}."
    return Measurement(
        quantity, variant, benchmark, gap, words.sentence(opening, summary), obstacle, caveat, failed
    )


def _obstacle(dataset: Dataset, gap: Estimate, unit: str | None, seeds: list[int]) -> Obstacle | None:
    if dataset.spec.evidence == "described":
        return APPROXIMATE
    if min(seeds) == 1:
        deviation = words.with_unit(words.number(erasing_deviation(gap.value)), unit)
        return Obstacle(
            f"{'each' if max(seeds) == 1 else 'one'} arm has only one seed.",
            "Run five seeds an arm, each from its own initialisation.",
            f"A standard deviation of {deviation} between seeds would put a gap of this size within chance.",
        )
    return None if gap.interval() else _NO_SPREAD


def _speed(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The median of any repeats, for each metric, variant and length."""
    table = table.assign(**{name: "" for name in ("metric", "unit") if name not in table})
    drawable = (
        table[["length", "value"]].apply(lambda column: column.between(0, np.inf, "neither")).all(axis=1)
    )
    if not drawable.any():
        raise InputError("the speed table has no row whose length and value are both above zero.")
    if not drawable.all():
        rows = listed(f"{row.variant} at length {row.length:g}" for row in table[~drawable].itertuples())
        notes.append(f"Left out of the speed figure, as log axes need values above zero: {rows}.")
    keys = ["metric", "unit", "variant", "length"]
    table = table[drawable].astype(dict.fromkeys(keys[:3], object)).fillna({"metric": "", "unit": ""})
    return table.groupby(keys, as_index=False, sort=False)[["value"]].median()
