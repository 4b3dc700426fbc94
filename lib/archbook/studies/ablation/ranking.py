"""The arms in order of merit, and those that may be the best."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from archbook.comparison.estimator import Estimator
from archbook.comparison.scores import Scores, average
from archbook.comparison.seeds import Seeds
from archbook.stats.seeds import may_be_best


def ranking(study: Seeds) -> tuple[pd.DataFrame, dict[str, Scores], bool]:
    """Also its scores, and whether all arms were read alike, without which none can be ruled out."""
    shared, spec = study.shared(*study.variants), study.dataset.spec
    bases = {variant: study.viewed(variant, shared, average) for variant in study.variants if shared}
    baselines = [basis.theirs for basis in bases.values()]
    arms = {name: basis.ours for name, basis in bases.items()} | dict(
        zip([study.baseline], baselines, strict=False)
    )
    choices = [*study.dataset.ledger.choices, *(c for basis in bases.values() for c in basis.ledger.choices)]
    fair = all(np.array_equal(scores.values, baselines[0].values) for scores in baselines)
    fair &= not any(basis.budget and basis.budget.status == "failed" for basis in bases.values())
    fair &= not any(choice.footing == "open" and choice.demands == "agreement" for choice in choices)
    tried = {variant: len(own) for variant, own in study.trials.items()}
    order = _rank(
        arms, tried, study.estimator(shared), 1 if study.metric.higher_is_better else -1, spec.level
    )
    return order, arms, fair and spec.evidence != "described"


def _rank(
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
    if estimator.folds:
        errors *= np.sqrt(1 + counts / (estimator.folds - 1))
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
