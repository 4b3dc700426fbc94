"""Findings and scores as DataFrames."""

import math
from typing import Any

import pandas as pd

from archbook.comparison.scores import Score, at_last
from archbook.result import Result
from archbook.runs import MAIN
from archbook.runs.model import Run, group_by

_RANGES = {"interval": "", "simultaneous_interval": "simultaneous_", "region": "region_"}
_SCORES = ["variant", "slice", "size", "seed", "run", "at", "score", "runs", "failure"]


def findings(result: Result) -> pd.DataFrame:
    """The keys of findings.json, with each range as two columns of numbers."""
    rows = []
    for finding in result.findings:
        row: dict[str, Any] = {}
        for key, value in finding.to_dict().items():
            if key in _RANGES:
                ends = getattr(finding, key) or (math.nan, math.nan)
                row |= {f"{_RANGES[key]}low": ends[0], f"{_RANGES[key]}high": ends[1]}
            else:
                row[key] = value
        rows.append(row)
    return pd.DataFrame(rows).astype({"estimate": float, "n": "Int64"})


def scores(result: Result) -> pd.DataFrame:
    """A baseline's run comes again only where another variant has it read at another point."""
    runs, kinds = result.dataset.runs[MAIN], group_by(result.comparisons, lambda one: one.quantity.kind)
    variants = {run.variant for run in runs.runs}  # arms may be of a study's own making
    main = kinds.get("gap") or next(iter(kinds.values()))
    arms = [arm for one in main for arm in one.basis.arms if arm.runs and arm.variant in variants]

    def row(run: Run, score: Score | None) -> tuple[Any, ...]:
        at = float(score.x[-1]) if score and runs.axis and len(score.x) else None
        names = run.variant, run.slice, run.size, run.seed, run.source
        return *names, at, score and score.value, run.count, run.failure

    # Runs that nothing tells apart may tie, so a row is known by its place in its arm as well.
    rows: dict[tuple[Any, ...], None] = {}
    for arm in arms or [at_last(runs.runs)]:
        by_run = {score.run: score for score in arm.scores}
        rows |= dict.fromkeys(enumerate(row(run, by_run.get(run)) for run in arm.runs))
    return pd.DataFrame([own for _, own in rows], columns=_SCORES).astype({"at": float, "score": float})
