"""How a gap changes along an axis."""

from collections.abc import Sequence

import numpy as np

from archbook.stats.estimate import Estimate, Floats, satterthwaite
from archbook.stats.problems import Mean, errors_by_cluster
from archbook.stats.seeds import ARITHMETIC_ERROR, sum_of_means


def slope_weights(values: Sequence[float], *, in_doublings: bool) -> Floats:
    """Weights such that the weighted sum of the results at these values is their least-squares slope."""
    x = np.log2(values) if in_doublings else np.array(values, float)
    centred = x - x.mean()
    return centred / (centred @ centred)


def gap_slope(arms: Sequence[Floats], weights: Floats) -> Estimate | None:
    """The slope of the gap, as the sum of the slopes of the `arms`.

    Those are the variant's scores and minus the baseline's; or, for pairs, just their differences. Each is
    [runs, slices], with the slices of one value side by side, and NaN where a run has no result.
    """
    method = "t on each run's own slope" if len(arms) > 1 else "t on each pair's own slope"
    samples = []  # independent, and the slope is the sum of their means
    for arm in arms:
        results = arm.reshape(len(arm), len(weights), -1).mean(axis=2)
        is_known = ~np.isnan(results)
        if is_known.sum(axis=1).max() > 1:  # the same runs recur, so the values are not independent
            samples.append(results[is_known.all(axis=1)] @ weights)
        else:
            method = "t on a line through the means of separate runs"
            samples += [column[~np.isnan(column)] for column in (results * weights).T]
    if not all(map(len, samples)):
        return None
    slope = sum_of_means(samples, method)
    # Parallel curves have slopes that differ only by the error of arithmetic on their scores.
    if not slope.bounds or max(map(np.ptp, samples)) <= ARITHMETIC_ERROR * np.nanmax(abs(arms[0])):
        return Estimate(slope.value, slope.n, "line through the gaps")
    return slope


def weighted_sum(gaps: Sequence[Mean], weights: Floats) -> Mean:
    """A weighted sum of gaps on problems. Where all have `errors`, shared problems move together."""
    value = float(weights @ [gap.value for gap in gaps])
    allowance = float(max(weights**2 * [gap.allowance for gap in gaps]))
    errors = errors_by_cluster(gaps, weights)
    if errors is not None:
        return Mean(value, len(errors), float(errors @ errors), min(gap.df for gap in gaps), allowance)
    variances = weights**2 * [gap.variance for gap in gaps]
    df = satterthwaite(variances, np.array([gap.df for gap in gaps], float))
    return Mean(value, sum(gap.n for gap in gaps), float(variances.sum()), df, allowance)
