"""A band that covers a whole curve at once, by the studentised bootstrap over subjects."""

from dataclasses import dataclass

import numpy as np

from archbook.stats.estimate import LEVEL, Floats
from archbook.stats.items import Codes, Mask

FEWEST_FOR_BAND = 20
_BATCH = 100


@dataclass(frozen=True)
class Band:
    """[layers] each. An empty group has a NaN mean; one of few subjects, NaN ends."""

    mean: Floats
    low: Floats
    high: Floats
    count: Codes


def simultaneous_band(
    values: Floats, members: Mask, subjects: Codes, rng: np.random.Generator, draws: int = 1000
) -> Band:
    """The mean at each layer of those `values` [items, layers] that are `members`."""
    _, owner = np.unique(subjects, return_inverse=True)
    n = owner.max() + 1
    sums, counts = np.zeros((2, n, values.shape[1]))
    np.add.at(sums, owner, np.where(members, values, 0))
    np.add.at(counts, owner, members)
    terms = np.concatenate([sums, counts, sums**2, sums * counts, counts**2], axis=1)

    mean, se = _mean_and_se(terms.sum(axis=0))
    enough = (counts > 0).sum(axis=0) >= FEWEST_FOR_BAND
    varying = enough & (se > 1e-9)
    largest = []
    for _ in range(draws // _BATCH):
        picks = rng.integers(n, size=(_BATCH, n)) + n * np.arange(_BATCH)[:, None]
        weights = np.bincount(picks.ravel(), minlength=_BATCH * n).reshape(_BATCH, n)
        means, errors = _mean_and_se(weights.astype(float) @ terms)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.abs(means - mean) / errors
        largest.append(np.nan_to_num(t[:, varying], nan=0, posinf=1e6).max(axis=1, initial=0))
    half = np.where(enough, np.quantile(np.concatenate(largest), LEVEL) * se, np.nan)
    return Band(mean, mean - half, mean + half, members.sum(axis=0))


def _mean_and_se(totals: Floats) -> tuple[Floats, Floats]:
    sums, counts, sum_squares, products, count_squares = np.split(totals, 5, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sums / counts
        return mean, np.sqrt(
            np.maximum(sum_squares - 2 * mean * products + mean**2 * count_squares, 0)
        ) / counts
