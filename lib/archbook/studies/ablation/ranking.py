"""The arms in order of merit, and those that may be the best."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from archbook.analysis.scores import Scores
from archbook.stats.seeds import may_be_best
from archbook.studies.ablation.design import Estimator


def rank(
    arms: Mapping[str, Scores], tried: Mapping[str, int], estimator: Estimator, sign: int, level: float
) -> pd.DataFrame:
    """A row an arm that has a result, the best first. `sign` is 1 where higher is better."""
    arms = {name: arm for name, arm in arms.items() if arm.scores}
    if estimator.pair:
        # Only what every arm has, lest an arm gain from lacking a hard pair.
        values = list(
            pd.DataFrame({name: estimator.by_pair(arm) for name, arm in arms.items()}).dropna().to_numpy().T
        )
    else:
        values = [arm.values for arm in arms.values()]
    if not values or not len(values[0]):
        return pd.DataFrame(columns=["variant", "mean", "sd", "runs", "failed", "may_be_best"])
    counts = np.array([len(own) for own in values], float)
    means = np.array([own.mean() for own in values])
    variances = np.array([own.var(ddof=1) if len(own) > 1 else np.nan for own in values])
    with np.errstate(divide="ignore", invalid="ignore"):
        if estimator.pair:
            between = np.cov(values).reshape(len(values), -1) if counts[0] > 1 else np.nan
            errors = np.sqrt(np.maximum(variances + variances[:, None] - 2 * between, 0) / counts[0])
            dfs = np.full(errors.shape, counts[0] - 1)
        elif estimator.noise is not None:
            own = estimator.mean(next(iter(arms.values())))
            deviation, df = (own.spreads[0][0], own.df) if own and own.spreads else (np.nan, 1)
            errors = deviation * np.sqrt(1 / counts + 1 / counts[:, None])
            dfs = np.full(errors.shape, df)
        else:
            shares = variances / counts
            errors = np.sqrt(shares + shares[:, None])
            dfs = errors**4 / (shares**2 / (counts - 1) + (shares**2 / (counts - 1))[:, None])
    failed = np.array([arm.failed for arm in arms.values()])
    errors[:, failed > 0] = np.nan  # survivors beat nobody
    settings = np.array([tried[name] for name in arms], float)
    best = may_be_best(
        sign * (means - means[:, None]), errors, dfs, np.maximum(settings.sum() - settings, 1), level
    )
    columns = {"mean": means, "sd": np.sqrt(variances), "runs": counts, "failed": failed, "may_be_best": best}
    return pd.DataFrame({"variant": [*arms], **columns}).sort_values(
        "mean", ascending=sign < 0, ignore_index=True
    )
