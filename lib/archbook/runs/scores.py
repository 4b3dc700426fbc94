"""Settle a score's unit, and which way is better."""

from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.notes import Notes
from archbook.phrases import quoted
from archbook.runs.dataset import TableSchema
from archbook.runs.model import Metric, Runs
from archbook.runs.spec import DatasetSpec
from archbook.runs.wording import mend, number, words

_SHARES = {"acc", "accuracy", "correct", "em", "exact", "pass", "pct", "percent", "success", "top"}
_LOSSES = {"bpb", "bpc", "loss", "mae", "mse", "nll", "perplexity", "ppl", "rmse"}
_ERRORS = {"cer", "err", "error", "wer"}
_SPELLINGS = {"%": "percent", "per cent": "percent", "percentage": "percent", "pct": "percent"}


def unit_in_files(
    table: pd.DataFrame, score: str, spec: DatasetSpec, title: str, *, marked: bool
) -> str | None:
    """`marked` says that the files' cells carried a per cent sign."""
    unit = _SPELLINGS.get(spec.unit.lower(), spec.unit) if spec.unit else None
    scores = table[score].where(np.isfinite(table[score]))
    low, high = scores.min(), scores.max()
    if unit is None and (marked or (_SHARES & set(words(title)) and low >= 0 and high <= 100)):
        unit = "fraction" if high <= 1 and not marked else "percent"
        if unit == "percent" and low <= 1:
            _refuse_mixed_units(table, scores, title)
    if unit == "fraction" and (low < 0 or high > 1):
        raise InputError(
            f"The unit is fraction, but '{title}' runs from {number(low)} to {number(high)}. "
            f"Give the right one with {mend('unit', 'percent')}."
        )
    return unit


def in_percent(table: pd.DataFrame, score: str, runs: Runs) -> tuple[pd.DataFrame, Runs]:
    scaled = [replace(run, y=100 * run.y) for run in runs.runs]
    columns = {name: 100 * table[name] for name in (score, "stderr") if name in table}
    return table.assign(**columns), replace(runs, runs=scaled)


def settle_metric(schema: TableSchema, title: str, spec: DatasetSpec | None, notes: Notes) -> Metric:
    """`spec` speaks for the main table alone. Its unit is settled later, from the values."""
    if schema.measured == "loss":
        if spec and spec.higher_is_better:
            raise InputError(
                f"This study compares losses, where lower is better, so '{title}' cannot be a score "
                "where higher is better. Use the study ablation, which takes any score."
            )
        return Metric("loss", None, higher_is_better=False, is_loss=True)
    higher = spec.higher_is_better if spec else None
    if higher is None and (_LOSSES | _ERRORS) & set(words(title)):
        higher = False
        notes.append(f"Lower '{title}' was taken to be better, from its name.")
    elif higher is None and schema.score:
        higher = True
    name = (spec and spec.labels.get(schema.measured or "")) or title
    return Metric(
        name, spec.unit if spec else None, higher, higher is False and bool(_LOSSES & set(words(title)))
    )


def _refuse_mixed_units(table: pd.DataFrame, scores: pd.Series, title: str) -> None:
    peaks = scores.groupby(table["variant"], observed=True).max()
    fractions = peaks.index[(peaks > 0.1) & (peaks <= 1)]
    if len(fractions) and peaks.max() > 10:
        raise InputError(
            f"'{title}' never passes 1 for {quoted(fractions)} but reaches {number(peaks.max())} for "
            f"'{peaks.idxmax()}', so fractions may be mixed with per cent. If all are per cent, say so with "
            f"{mend('unit', 'percent')}. If not, add "
            f"--derive '{scores.name}=100 * {scores.name} if {scores.name} <= 1 else {scores.name}'."
        )
