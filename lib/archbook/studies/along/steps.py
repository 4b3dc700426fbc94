"""The steps from each run's scores to the gap and its slope, each from a frame to a frame."""

from collections.abc import Iterator

import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.stats import along
from archbook.stats.estimate import LEVEL, Estimate, Floats, numbers_of
from archbook.stats.seeds import mean, welch
from archbook.studies.shared import arms_of, estimates_frame, variants_of


def mean_scores(scores: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """Each arm's mean score in each slice, with the interval that its runs give.

    Args:
        scores: A row for each run and slice, as from `report.scores_frame()`.
        level: That of the intervals, or None for none.

    Returns:
        `variant`, `slice`, any `benchmark`, `along` and `across`; then `score`, `low`, `high` and `n`.

    Example:
        >>> ruler = ab.load("sparse-attention", "data/sparse-attention/minference-ruler").compare()
        >>> ab.along.mean_scores(ruler.scores_frame()).query("along == 4096")["score"].tolist()
        [97.7, 97.2]
    """
    scores = _scored(scores).drop_duplicates(["variant", "slice", "size", "seed"])
    keys = list(scores.columns.intersection(["variant", "slice", "benchmark", "along", "across"]))
    rows = [
        (*key, *numbers_of(mean(runs["score"].to_numpy(), "t"), level))
        for key, runs in scores.groupby(keys, sort=False, dropna=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, "score", "low", "high", "n"])


def gap_at_each_value(
    scores: pd.DataFrame, baseline: str, pair: str | None = None, level: float | None = LEVEL
) -> pd.DataFrame:
    """Each variant's mean less the baseline's, with the interval that the runs give, taken alone.

    Args:
        scores: A row for each run and slice, as from `report.scores_frame()`.
        baseline: The name of the arm that the others are compared with.
        pair: The column on which runs are matched, if any.
        level: That of the intervals, or None for none.

    Returns:
        `kind`, `variant`, `slice`, `estimate`, `low`, `high` and `n`.

    Example:
        >>> ruler = ab.load("sparse-attention", "data/sparse-attention/minference-ruler").compare()
        >>> ab.along.gap_at_each_value(ruler.scores_frame(), "full")["estimate"].round(1).tolist()
        [0.5, -0.6, 1.2, 4.2, 4.9, 5.4]
    """
    gaps = []
    for variant, name, runs, baseline_runs in _beside_the_baseline(scores, baseline, "slice"):
        if pair:
            differences = (_by_run(runs, pair) - _by_run(baseline_runs, pair)).dropna()
            if differences.empty:
                continue
            gap = mean(differences.to_numpy().ravel(), "t on the differences")
        else:
            gap = welch(runs["score"].to_numpy(), baseline_runs["score"].to_numpy())
        gaps.append((("gap", variant, name), gap))
    return estimates_frame(gaps, level)


def gap_slopes(
    scores: pd.DataFrame, baseline: str, pair: str | None = None, level: float | None = LEVEL
) -> pd.DataFrame:
    """The change in each gap for each doubling of `along`; or for each unit, if a value is not positive.

    Where a run is scored at every value, it gives one slope, and those are compared.

    Args:
        scores, baseline, pair, level: As for `gap_at_each_value`.

    Returns:
        `kind`, `variant`, the benchmark as `slice`, `estimate`, `low`, `high` and `n`.

    Example:
        >>> ruler = ab.load("sparse-attention", "data/sparse-attention/minference-ruler").compare()
        >>> ab.along.gap_slopes(ruler.scores_frame(), "full")["estimate"].round(2).tolist()
        [1.26]
    """
    require_columns(scores, ["along", "benchmark"])
    slopes = []
    for variant, benchmark, runs, baseline_runs in _beside_the_baseline(scores, baseline, "benchmark"):
        slices_a_value = runs["across"].nunique() if "across" in runs else 1
        slices = runs[runs["slice"].isin(baseline_runs["slice"])].groupby("along")["slice"].unique()
        slices = slices[slices.map(len) == slices_a_value]  # only the values at which both arms have them all
        if len(slices) > 1:
            first, second = (_by_run(arm, pair)[list(slices.explode())] for arm in (runs, baseline_runs))
            weights = along.slope_weights(list(slices.index), in_doublings=scores["along"].min() > 0)
            slopes.append((("gap_slope", variant, benchmark), slope_between(first, second, weights, pair)))
    return estimates_frame(slopes, level)


def slope_between(
    variant: pd.DataFrame, baseline: pd.DataFrame, weights: Floats, pair: str | None
) -> Estimate | None:
    """The slope of the gap. Each arm has a row for each run or pair, and its slices in the axis's order."""
    arms = [variant - baseline] if pair else [variant, -baseline]
    return along.gap_slope([arm.to_numpy(float) for arm in arms], weights)


def _scored(scores: pd.DataFrame) -> pd.DataFrame:
    require_columns(scores, ["variant", "slice", "size", "seed", "score"])
    return scores.dropna(subset="score")


def _beside_the_baseline(scores: pd.DataFrame, baseline: str, column: str) -> Iterator[tuple]:
    """Yield a variant, a value of the column, and its rows and the baseline's there, where both have some."""
    for value, rows in _scored(scores).groupby(column, sort=False, dropna=False):
        for variant in variants_of(rows, baseline):
            runs, baseline_runs = arms_of(rows, variant, baseline)
            if len(baseline_runs):
                yield variant, None if pd.isna(value) else value, runs, baseline_runs


def _by_run(rows: pd.DataFrame, pair: str | None) -> pd.DataFrame:
    """A row for each run or pair, and a column for each slice."""
    return rows["score"].groupby([rows[pair or "seed"].fillna(""), rows["slice"].fillna("")]).mean().unstack()
