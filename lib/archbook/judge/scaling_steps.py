"""From pairs of sizes to estimates, as frames. Each goes through the `Contrast` that the verdict rests on."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from archbook.data.as_frame import require_columns
from archbook.data.model import Metric
from archbook.judge.loss_gaps import gap_at
from archbook.judge.model import Basis
from archbook.judge.scores import Scores
from archbook.judge.sizes import Contrast, contrast_of, rows_by_arm
from archbook.stats import laws
from archbook.stats.estimate import LEVEL, numbers_of
from archbook.stats.scaling import Arm

UNAUDITED = Basis(Metric("loss", "loss"), Scores())
"""The basis of these steps, which audit nothing, and so give no verdict."""
_POINTS_ON_A_LINE = 9


def gap_at_each_size(pairs: pd.DataFrame) -> pd.DataFrame:
    """Add the `gap`, in per cent, once the baseline has been moved to the variant's compute.

    Args:
        pairs: As from `pair_by_size`.

    Example:
        >>> gaps = sparse_attention.gap_at_each_size(pairs).query("slice == '18k-20k'")
        >>> gaps["gap"].round(1).tolist()
        [2.8, 4.1, 3.1, 1.9, 2.5]
    """
    gaps = {}
    for contrast in _contrasts(pairs):
        if contrast.fit:
            for size, gap in zip(contrast.variant_points, contrast.fit.gaps, strict=True):
                gaps[contrast.variant, contrast.slice, size] = gap
    slices = [None if pd.isna(name) else name for name in pairs["slice"]]
    keys = zip(pairs["variant"], slices, pairs["size"], strict=True)
    return pairs.assign(gap=np.array([gaps.get(key, math.nan) for key in keys], float))


def estimate_gaps(pairs: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """For each variant and slice: the gap at the middle of the range, its trend, and its worth in compute.

    Args:
        pairs: As from `pair_by_size`.
        level: The intervals' level, or None for no interval. Nor is there one from too few sizes.

    Returns:
        `estimate`, `low`, `high` and `n`, for the `kind`s gap, gap_trend and compute_multiplier.

    Example:
        >>> gap = sparse_attention.estimate_gaps(pairs).query("kind == 'gap' and slice == '18k-20k'")
        >>> gap[["estimate", "low", "high"]].round(2).values.tolist()
        [[2.87, 1.75, 4.0]]
    """
    rows = []
    for contrast in _contrasts(pairs):
        for comparison in contrast.comparisons():
            if comparison.estimate:
                quantity, numbers = comparison.quantity, numbers_of(comparison.estimate, level)
                rows.append((quantity.kind, contrast.variant, contrast.slice, *numbers, quantity.unit))
    columns = ["kind", "variant", "slice", "estimate", "low", "high", "n", "unit"]
    return pd.DataFrame(rows, columns=columns).assign(level=level)


def gap_lines(pairs: pd.DataFrame, level: float | None = LEVEL) -> pd.DataFrame:
    """The straight line through each variant's gaps, with its band: `compute`, `gap`, `low` and `high`.

    Args:
        pairs: As from `pair_by_size`.
        level: The band's level, or None for no band.

    Example:
        >>> line = sparse_attention.gap_lines(pairs).query("slice == '18k-20k'")
        >>> bool((line["low"] < line["gap"]).all())
        True
    """
    rows = []
    for contrast in _contrasts(pairs):
        gap, trend, _ = (comparison.estimate for comparison in contrast.comparisons())
        if gap is None:
            continue
        logs = contrast.arms[0].x
        for log in np.linspace(logs.min(), logs.max(), _POINTS_ON_A_LINE):
            here = gap_at(log - logs.mean(), gap, trend) if level and trend and trend.interval() else gap
            rows.append((contrast.variant, contrast.slice, math.exp(log), *numbers_of(here, level)[:3]))
    return pd.DataFrame(rows, columns=["variant", "slice", "compute", "gap", "low", "high"])


def fit_laws(
    finals: pd.DataFrame, level: float | None = LEVEL, printed: pd.DataFrame | None = None
) -> pd.DataFrame:
    """For each arm and slice, loss = `floor` + `coefficient` × compute ** `exponent`.

    The floor is 0 unless the points of every arm in that slice rule that out.

    Args:
        finals: As from `final_losses`.
        level: That of the exponent's interval, `low` to `high`.
        printed: A source's own laws, to put beside these as `printed_coefficient` and `printed_exponent`.

    Example:
        >>> laws = sparse_attention.fit_laws(finals, printed=paper.tables["laws"])
        >>> laws.query("slice == '18k-20k'")[["exponent", "printed_exponent"]].round(3).values.tolist()
        [[-0.1, -0.091], [-0.095, -0.087]]
    """
    require_columns(finals, ["variant", "slice", "size", "compute", "loss"])
    by_slice: dict[str | None, dict[str, Arm]] = defaultdict(dict)
    for (variant, where), rows in rows_by_arm(finals.drop_duplicates(["variant", "slice", "size"])).items():
        by_slice[where][variant] = Arm(*np.transpose([(row["compute"], row["loss"]) for row in rows]))
    printed_laws = {} if printed is None else rows_by_arm(printed)
    fitted = []
    for where, arms in by_slice.items():
        for variant, law in zip(arms, laws.fit_laws([*arms.values()]), strict=True):
            if law:
                source = printed_laws.get((variant, where), [{}])[-1]
                coefficients = law.floor, law.coefficient, *numbers_of(law.exponent, level)[:3]
                fitted.append(
                    (variant, where, *coefficients, source.get("coefficient"), source.get("exponent"))
                )
    numbers = ["floor", "coefficient", "exponent", "low", "high", "printed_coefficient", "printed_exponent"]
    return pd.DataFrame(fitted, columns=["variant", "slice", *numbers]).astype(dict.fromkeys(numbers, float))


def _contrasts(pairs: pd.DataFrame) -> Iterator[Contrast]:
    require_columns(
        pairs, ["variant", "slice", "size", "compute", "loss", "baseline_compute", "baseline_loss"]
    )
    for (variant, where), rows in rows_by_arm(pairs).items():
        yield contrast_of(variant, where, rows, UNAUDITED)
