"""What the studies share in handling frames and comparisons."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

from archbook.data.model import group_by
from archbook.judge.model import Comparison, ComparisonKey
from archbook.stats.estimate import Estimate, numbers_of


def with_nones(frame: pd.DataFrame, *columns: str) -> np.ndarray:
    """The rows of these columns, with None for a blank or a column that is missing."""
    cells = frame.reindex(columns=columns).astype(object)
    return cells.where(cells.notna(), None).to_numpy()


def variants_of(rows: pd.DataFrame, baseline: str) -> list[str]:
    return [name for name in rows["variant"].unique() if name != baseline]


def arms_of(rows: pd.DataFrame, variant: str, baseline: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The variant's rows, and the baseline's as they were read for it."""
    baseline_rows = rows[rows["variant"] == baseline]
    if "against" in rows:
        against = baseline_rows["against"]
        baseline_rows = baseline_rows[against.isna() | (against == variant)]
    return rows[rows["variant"] == variant], baseline_rows


def by_kind(comparisons: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    """The comparisons of each kind, in order of appearance. Any other kind gives an empty list."""
    return defaultdict(list, group_by(comparisons, lambda comparison: comparison.quantity.kind))


def sorted_by_kind(comparisons: Iterable[Comparison]) -> list[Comparison]:
    return list(chain(*by_kind(comparisons).values()))


def estimates_frame(
    estimates: Iterable[tuple[ComparisonKey, Estimate | None]], level: float | None
) -> pd.DataFrame:
    """A row for each estimate, under its kind, variant and slice."""
    rows = [(*key, *numbers_of(estimate, level), estimate.method) for key, estimate in estimates if estimate]
    frame = pd.DataFrame(rows, columns=["kind", "variant", "slice", "estimate", "low", "high", "n", "method"])
    return frame.astype({"estimate": float, "low": float, "high": float}).assign(level=level)


def comparisons_frame(comparisons: list[Comparison], level: float | None) -> pd.DataFrame:
    """A row for each comparison that has an estimate, with its `unit`."""
    frame = estimates_frame(((comparison.key, comparison.estimate) for comparison in comparisons), level)
    frame["unit"] = [comparison.quantity.unit for comparison in comparisons if comparison.estimate]
    return frame
