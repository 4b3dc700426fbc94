"""Settle a score's unit, which way is better, and the unit that its claims were typed in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from archbook.choices import Choice, Ledger
from archbook.errors import InputError
from archbook.phrases import column_key, quoted
from archbook.runs import names
from archbook.runs.dataset import TableSchema
from archbook.runs.model import Metric, Runs
from archbook.runs.sheet import Sheet
from archbook.runs.spec import DatasetSpec
from archbook.runs.wording import mend, number, words
from archbook.stats.estimate import Floats

_SPELLINGS = {"%": "percent", "per cent": "percent", "percentage": "percent", "pct": "percent"}
_PLAINLY = 0.8
"""Curves show a direction if this share of the runs move one way, by more than they wander."""
_TINY_MARGIN = 0.1
"""In points. Beside fractions, a smaller margin may well have been meant as a fraction too."""
_WITHIN_REACH = 3
"""A target is beside the scores if it lies within this factor of them."""


def unit_in_files(
    table: pd.DataFrame, score: str, spec: DatasetSpec, title: str, *, marked: bool
) -> str | None:
    """`marked` says that the files' cells carried a per cent sign."""
    unit = _SPELLINGS.get(spec.unit.lower(), spec.unit) if spec.unit else None
    scores = table[score].where(np.isfinite(table[score]))
    low, high = scores.min(), scores.max()
    if unit is None and (marked or (names.SHARES & set(words(title)) and low >= 0 and high <= 100)):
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
    scaled = [run.rescaled(100) for run in runs.runs]
    columns = {name: 100 * table[name] for name in (score, "stderr") if name in table}
    return table.assign(**columns), replace(runs, runs=scaled)


def typed_as_fractions(spec: DatasetSpec, percents: pd.Series, unit: str, ledger: Ledger) -> set[str]:
    """The kinds of claim whose numbers up to 1 were typed as fractions, and not in points."""
    kinds = set()
    targets = [bound for claim in spec.claims if claim.kind == "mean" for bound in claim.bounds]
    if small := [target for target in targets if 0 < target <= 1]:
        as_points = percents[np.isfinite(percents)].median() < _WITHIN_REACH * max(small)
        usual, other = ("fraction", "points") if unit == "fraction" else ("points", "fraction")
        doubt = [other] * bool(as_points == (unit == "fraction"))
        if ledger.choose("target_unit", usual, open_to=doubt, facts={"typed": small[0]}) == "fraction":
            kinds.add("mean")
    gaps = ("gap", "gap_average")
    margins = [abs(bound) for claim in spec.claims if claim.kind in gaps for bound in claim.bounds if bound]
    if "margin_unit" in spec.choose or (unit == "fraction" and min(margins, default=1) < _TINY_MARGIN):
        doubt, facts = ["fraction"] * (not spec.unit), {"typed": min(margins, default=0)}
        if ledger.choose("margin_unit", "points", open_to=doubt, facts=facts) == "fraction":
            kinds.update(gaps)
    return kinds


def settle_metric(schema: TableSchema, title: str, spec: DatasetSpec | None, sheet: Sheet) -> Metric:
    """`spec` speaks for the main table alone. Its unit is settled later, from the values."""
    stated, named = spec.higher_is_better if spec else None, names.higher_is_better(title)
    if schema.measured == "loss":
        if stated:
            raise InputError(
                f"This study compares losses, where lower is better, so '{title}' cannot be a score "
                "where higher is better. Use the study ablation, which takes any score."
            )
        return Metric("loss", title, None, False, "opposed" if named and stated is None else "stated", True)
    known = {"stated": stated, "recorded": _recorded_direction(sheet, title), "named": named}
    source = next((source for source, way in known.items() if way is not None), None)
    name = (spec and spec.labels.get(schema.measured or "")) or title
    higher = known[source] if source else None
    return Metric(
        name, title, spec.unit if spec else None, higher, source, higher is False and names.is_loss(title)
    )


def with_direction(metric: Metric, curves: Sequence[Floats], schema: TableSchema, ledger: Ledger) -> Metric:
    """Where nothing says which way is better, training does: it moves a score the right way."""
    if metric.direction is None and schema.score:
        # A clock rises whatever happens.
        moves = [] if "time" in words(metric.title) else [_move(y) for y in curves if len(y) > 2]
        if len(moves) > 1 and abs(np.mean(moves)) >= _PLAINLY:
            metric = replace(metric, higher_is_better=bool(np.mean(moves) > 0), direction="trained")
        else:
            metric = replace(metric, higher_is_better=True, direction="assumed")
    if schema.score and metric.direction != "stated":
        higher, assumed = bool(metric.higher_is_better), metric.direction == "assumed"
        ways = ["lower", "higher"]
        choice = Choice(
            "direction",
            ways[higher],
            "open" if assumed else "stated" if metric.direction == "recorded" else "evident",
            {ways[not higher]: {"higher_is_better": not higher}} if assumed else {},
            demands="nothing",
            facts={"metric": metric},
        )
        ledger.record(choice)
    return metric


def _move(y: Floats) -> float:
    """1 if it plainly rises, −1 if it plainly falls, and else 0."""
    y = y[np.isfinite(y)]
    if len(y) < 3:
        return 0
    tenth = max(1, len(y) // 10)
    change, wander = y[-tenth:].mean() - y[:tenth].mean(), np.median(np.abs(np.diff(y, 2))) / np.sqrt(tenth)
    return float(np.sign(change) * (abs(change) > wander))


def _recorded_direction(sheet: Sheet, title: str) -> bool | None:
    """Hugging Face's Trainer records it for the metric that chooses its best checkpoint."""
    columns = sheet.find("metric_for_best_model"), sheet.find("greater_is_better")
    if not all(columns):
        return None
    metrics, ways = (sheet[column or ""].as_text().used() for column in columns)
    own = {column_key(name).removeprefix("eval").lstrip("/") for name in (title, *metrics)}
    return ways[0].casefold() in ("1", "true") if len(own) == len(metrics) == len(ways) == 1 else None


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
