"""Settle a score's unit, and which way is better."""

import numpy as np
import pandas as pd

from archbook.errors import InputError
from archbook.phrases import quoted
from archbook.runs.spec import DatasetSpec
from archbook.runs.wording import mend, number, words

SCORE = "accuracy"
"""The one measured column whose unit and direction vary between datasets."""

_SHARES = {"acc", "accuracy", "correct", "em", "exact", "pass", "pct", "percent", "success", "top"}
_COSTS = {
    "bpb",
    "bpc",
    "cer",
    "err",
    "error",
    "loss",
    "mae",
    "mse",
    "nll",
    "perplexity",
    "ppl",
    "rmse",
    "wer",
}
_SPELLINGS = {"%": "percent", "per cent": "percent", "percentage": "percent", "pct": "percent"}


def unit_in_files(table: pd.DataFrame, spec: DatasetSpec, title: str, *, marked: bool) -> str | None:
    """`marked` says that the files' cells carried a per cent sign."""
    unit = _SPELLINGS.get(spec.unit.lower(), spec.unit) if spec.unit else None
    scores = table[SCORE].where(np.isfinite(table[SCORE]))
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


def in_percent(table: pd.DataFrame, title: str, notes: list[str]) -> pd.DataFrame:
    notes.append(f"'{title}' is a fraction, shown in per cent. Gaps and margins are in percentage points.")
    return table.assign(**{SCORE: table[SCORE] * 100})


def settle_direction(spec: DatasetSpec, title: str, notes: list[str]) -> bool:
    if spec.higher_is_better is not None:
        return spec.higher_is_better
    if _COSTS & set(words(title)):
        notes.append(f"Lower '{title}' was taken to be better, from its name.")
        return False
    return True


def _refuse_mixed_units(table: pd.DataFrame, scores: pd.Series, title: str) -> None:
    peaks = scores.groupby(table["variant"], observed=True).max()
    fractions = peaks.index[(peaks > 0.1) & (peaks <= 1)]
    if len(fractions) and peaks.max() > 10:
        raise InputError(
            f"'{title}' never passes 1 for {quoted(fractions)} but reaches {number(peaks.max())} for "
            f"'{peaks.idxmax()}', so fractions may be mixed with per cent. If all are per cent, say so with "
            f"{mend('unit', 'percent')}. If not, add "
            f"--derive '{SCORE}=100 * {SCORE} if {SCORE} <= 1 else {SCORE}'."
        )
